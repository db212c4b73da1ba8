"""The table of the frame in view, as far as it is known, and the colors that follow from it."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from napari.utils.colormaps import ensure_colormap

from ...core.selection import Rule
from ...core.tiles.grid import Array
from ...workflow.series import Table
from ..layers.colors import colormap_of
from .rendering import Rendering

#: For objects that are not positive, and those that are. They suit color blindness.
_POSITIVE_COLORS = np.array([(0.25, 0.45, 0.9, 1), (1, 0.45, 0.1, 1)])


@dataclass(eq=False)
class Measured:
    shown: Table = field(default_factory=dict)
    #: With the objects that a rule drops.
    every_object: Table = field(default_factory=dict)
    #: A length of 1 in the recipe, in the table's unit.
    unit: float = 1.0
    color_by: str | None = None

    @classmethod
    def of(cls, result: Rendering) -> "Measured":
        scene, recipe, table = result.scene, result.scene.recipe, partial(result.series.table_of, number=result.frame)
        shown = every = table(scene)
        if recipe.keep.drop:
            every = table(scene.corrector.show(recipe.replace(keep=recipe.keep.replace(drop=())), scene.corrections))
        return cls(shown, every, scene.objects.context.table_unit)

    def positives(self, rule: Rule | None) -> Array | None:
        """It follows a moving threshold without measuring again."""
        return rule.holds(self.shown, self.unit) if rule and rule.column in self.shown else None

    def colormap(self, rule: Rule | None) -> Any:
        """By the chosen column, or else by being positive. None leaves the usual colors."""
        if self.color_by in self.shown and len(values := self.shown[str(self.color_by)]) and np.isfinite(values).any():
            low, high = np.nanquantile(values, [0.02, 0.98])
            colors = ensure_colormap("viridis").map(np.nan_to_num((values - low) / (high - low or 1)).clip(0, 1))
        elif (positive := self.positives(rule)) is not None and len(positive):
            colors = _POSITIVE_COLORS[positive.astype(int)]
        else:
            return None
        return colormap_of(self.shown["label"], colors)
