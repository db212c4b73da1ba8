"""The unit of a recipe's lengths, which lets it run on files that are calibrated otherwise."""

from typing import Any

from ..core.feedback import InputError
from ..io import Image
from ..io.units import length_ratio, unit_symbol
from .recipe import Recipe
from .settings import Settings

PIXEL = "pixel"
_LENGTHS = {"sigma", "radius", "object_size", "size", "min_size", "max_size"}
#: Those of them that are areas or volumes.
_SIZES = ("size", "min_size", "max_size")


def has_lengths(part: Any) -> bool:
    """Whether any length or size in it is a number, and so holds only in one unit."""
    if not isinstance(part, Settings):
        return isinstance(part, tuple) and any(map(has_lengths, part))
    return any(has_lengths(value) or (name in _LENGTHS and value not in (None, "auto", 0)) for name, value in part)


def unit_of(spacing: tuple[float, ...] | None, unit: str | None) -> str | None:
    """What lengths on such an image are in; None for a spacing whose unit nobody named."""
    return unit_symbol(unit) or (PIXEL if spacing is None or min(spacing) == 1 else None)


def with_unit(recipe: Recipe, unit: str | None) -> Recipe:
    """The recipe as it is stored: it names its unit if it has lengths."""
    return recipe.replace(unit=(recipe.unit or unit) if has_lengths(recipe) else None)


def spacing_in(unit: str | None, image: Image) -> tuple[float, ...] | None:
    """The image's spacing in a recipe's unit. A spacing without a unit is taken to be in that one."""
    if unit is None:
        return image.spacing
    if image.spacing is None:
        if unit_symbol(unit) is None:
            return None
        raise InputError(
            f"The recipe's lengths are in {unit}, but the image has no pixel size. Give it with --spacing."
        )
    if unit_symbol(unit) is None:
        steps = [step for step, length in zip(image.spacing, image.spatial_shape, strict=True) if length > 1]
        return tuple(step / min(steps, default=1.0) for step in image.spacing)
    ratio = length_ratio(image.unit or unit, unit)
    if ratio is None:
        raise InputError(f"The recipe's lengths are in {unit}, but the image's are in {image.unit}. Use one of them.")
    return tuple(step * ratio for step in image.spacing)


def rescaled(part: Any, ratio: float, ndim: int) -> Any:
    """With each length `ratio` times as large, and each area or volume to match."""
    if not isinstance(part, Settings):
        return tuple(rescaled(each, ratio, ndim) for each in part) if isinstance(part, tuple) else part
    values = {name: rescaled(value, ratio, ndim) for name, value in part}
    for name, value in part:
        if name in _LENGTHS and isinstance(value, float):
            values[name] = float(f"{value * ratio ** (ndim if name in _SIZES else 1):.12g}")
    return part.replace(**values)
