"""A dock shows a recipe's lengths in its layer's unit, so they are converted when they come from elsewhere."""

from typing import Any, NamedTuple

from ...core.feedback import InputError
from ...io.record import SPACE
from ...io.units import length_ratio, unit_symbol
from ...workflow.lengths import has_lengths, rescaled, unit_of
from ...workflow.recipe import Recipe
from ..layers.placement import Placement
from ..layers.roles import UNKNOWN, layer_shape


class Calibration(NamedTuple):
    """A layer's pixel size at its finest level, along the axes that are or may be spatial."""

    spacing: tuple[float, ...]
    #: As a recipe names it.
    unit: str | None
    #: Of the axes longer than 1.
    steps: tuple[float, ...]

    @classmethod
    def of(cls, layer: Any, roles: str) -> "Calibration":
        axes = [axis for axis, role in enumerate(roles) if role in SPACE + UNKNOWN] or [layer.ndim - 1]
        placement, shape = Placement.of(layer), layer_shape(layer)
        spacing = placement.spacing(axes)
        steps = tuple(step for axis, step in zip(axes, spacing, strict=True) if shape[axis] > 1)
        return cls(spacing, unit_of(spacing, placement.unit(axes[-1])), steps or (1.0,))

    def convert(self, recipe: Recipe, unit: str | None) -> Recipe:
        """From lengths in `unit` to the layer's. Lengths in a unit that nobody named stay as they are."""
        recipe = recipe.replace(unit=None)
        if unit in (None, self.unit) or not has_lengths(recipe):
            return recipe
        ratio = min(self.steps) if unit_symbol(unit) is None else length_ratio(unit, self.unit or unit)
        if ratio is None:
            raise InputError(f"The recipe's sizes are in {unit}, but the layer has no such pixel size. Give it one.")
        return rescaled(recipe, ratio, len(self.steps))
