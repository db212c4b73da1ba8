"""The unit of a recipe's lengths, which lets it run on files that are calibrated otherwise."""

from ..core.feedback import InputError
from ..core.settings import parts_of
from ..io import Image
from ..io.units import length_ratio, unit_symbol
from .recipe import AnyRecipe

PIXEL = "pixel"


def unit_of(image: Image) -> str | None:
    """What lengths on the image are in; None for a spacing whose unit nobody named."""
    return unit_symbol(image.unit) or (PIXEL if image.spacing is None or min(image.spacing) == 1 else None)


def with_unit(recipe: AnyRecipe, unit: str | None) -> AnyRecipe:
    """The recipe as it is stored: it names its unit if any length or size in it is a number."""
    return recipe.replace(unit=(recipe.unit or unit) if any(part.has_lengths for part in parts_of(recipe)) else None)


def spacing_in(unit: str | None, image: Image) -> tuple[float, ...] | None:
    """The image's spacing in a recipe's unit. A spacing without a unit is taken to be in that one."""
    if unit is None:
        return image.spacing
    if image.spacing is None:
        if unit_symbol(unit) is None:
            return None
        raise InputError(
            f"The recipe's lengths are in {unit}, but the image has no pixel size. Give it one (--spacing)."
        )
    if unit_symbol(unit) is None:
        steps = [step for step, length in zip(image.spacing, image.spatial_shape, strict=True) if length > 1]
        return tuple(step / min(steps, default=1.0) for step in image.spacing)
    ratio = length_ratio(image.unit or unit, unit)
    if ratio is None:
        raise InputError(f"The recipe's lengths are in {unit}, but the image's are in {image.unit}. Use one of them.")
    return tuple(step * ratio for step in image.spacing)
