"""The relief of an image that is a map of boundaries already, as another program's network writes it."""

from typing import Any, Literal, Self

import numpy as np

from ..context import Context
from ..filters.gaussian import smooth_field
from ..intensity.channels import mean_of
from ..learning.inputs import normalized, usual_values
from ..learning.network import SUBJECTS, Network
from ..learning.object_size import voted_size
from ..settings import setting
from ..tiles.fields import Field, MappedField, masked
from ..tiles.grid import Array
from .relief import Filtered

#: Unlike a micrograph, a map has no highlights and no noise. Both are shares of its usual range.
_OVERSHOOT, _NOISE = 0.15, 0.05
#: Neighboring planes that correlate less than this have walls that do not join.
_THICK_SLICES = 0.75
#: In pixels: enough to round off a map's 256 steps.
_SMOOTHING = 0.6


class BoundaryMap(Filtered):
    """The image as it is, for the boundary probabilities of ilastik, PlantSeg and the like."""

    kind: Literal["boundary-map"] = "boundary-map"
    title = "A boundary map"
    metric = "variation of information"

    dark: bool = setting(False, "Dark boundaries", "The map is low on the boundaries.")

    def object_size(self, context: Context) -> float:
        network = Network("outlines-1", SUBJECTS["bright-membranes"], context.grid.ndim == 3)
        return voted_size(context.grid, [self._walls(context)], network)

    def resolve(self, context: Context) -> Self:
        sigma = 0.0 if self._has_thick_slices(context) else _SMOOTHING * context.grid.finest_step
        return self.replace(sigma=sigma) if self.sigma == "auto" else self

    def compute(self, context: Context) -> Field:
        relief = smooth_field(context.space, self._walls(context), float(self.sigma))
        return relief if context.specimen is None else masked(relief, context.specimen)

    def own_chain(self, context: Context) -> dict[str, Any]:
        """Through the gaps between thick slices every pass is low, so those need the borders' average."""
        germs = {"kind": "germs", "object_size": "auto", "measure": "volume", "gamma": 6, "contrast": 0.27}
        return {"steps": [germs], "dissimilarity": "average" if self._has_thick_slices(context) else "pass"}

    def suits(self, context: Context) -> bool:
        walls, roughness, _ = self._survey(context)
        return len(walls) > 1 and bool(np.median(roughness) < _NOISE and np.quantile(walls, 0.999) < 1 + _OVERSHOOT)

    def _has_thick_slices(self, context: Context) -> bool:
        walls, _, above = self._survey(context)
        is_stack = context.grid.ndim == 3 and len(walls) > 1 and walls.std() * above.std() > 0
        return bool(is_stack and np.corrcoef(walls, above)[0, 1] < _THICK_SLICES)

    def _walls(self, context: Context) -> Field:
        def scaled() -> Field:
            walls = [mean_of(context.chosen, negative=self.dark)]
            return normalized(usual_values(context.space, walls, context.specimen), walls, context.specimen)[0]

        return context.estimate("boundary map", scaled, self.dark, context.mask)

    def _survey(self, context: Context) -> Array:
        """Rows of samples: the map, its second difference along the rows, and the map one plane before."""

        def compute() -> Array:
            walls = self._walls(context)
            rough = MappedField(_second_differences, walls, dtype=np.float32, halo=(0, 0, 1))
            above = MappedField(lambda own: np.vstack([own[:1], own[:-1]]), walls, dtype=np.float32, halo=(1, 0, 0))
            return usual_values(context.space, [walls, rough, above], context.specimen)

        return context.estimate("boundary survey", compute, self.dark, context.mask)


def _second_differences(values: Array) -> Array:
    return abs(np.diff(np.pad(values, ((0, 0), (0, 0), (1, 1)), "edge"), 2))
