"""The kinds of relief that a recipe can name. Each resolves its own "auto" values and computes its field."""

from typing import Annotated, Any, Literal, Self

import pydantic

from ..core.build import BYTES_PER_PIXEL
from ..core.estimates import otsu_threshold, typical_diameter
from ..core.feedback import InputError, stage
from ..core.fields import Field, MappedField, channel_fields
from ..core.grid import Array, Grid, Spacing, as_array, spatial_shape
from ..core.intensity import Intensity
from ..core.objects import objects_relief
from ..core.space import Space
from .settings import Amount, Auto, Settings, Share


class _Relief(Settings):
    #: The smoothing, in the units of the spacing.
    sigma: Amount | Auto = "auto"

    def object_size(self, image: Intensity) -> float:
        """Estimate the diameter of the objects."""
        return 30 * image.space.grid.finest_step

    def resolve(self, image: Intensity, object_size: float) -> Self:
        return self.replace(sigma=1.5 * image.space.grid.finest_step) if self.sigma == "auto" else self


class Edges(_Relief):
    """The gradient magnitude, for regions that differ in brightness or color."""

    kind: Literal["edges"] = "edges"

    def compute(self, image: Intensity, object_size: float) -> Field:
        return image.gradient(float(self.sigma))


class Membranes(_Relief):
    """The smoothed image or its negative, for cells with bright or dark outlines."""

    kind: Literal["bright-membranes", "dark-membranes"] = "bright-membranes"

    def compute(self, image: Intensity, object_size: float) -> Field:
        return image.gray(inverted=self.kind == "dark-membranes").smoothed(float(self.sigma))


class Objects(_Relief):
    """A foreground with its distance map and intensity, to split touching objects."""

    kind: Literal["objects"] = "objects"
    dark: bool = False
    threshold: Share | Auto = "auto"
    blend: Share = 0.5

    def object_size(self, image: Intensity) -> float:
        return typical_diameter(image.space, self.resolve(image, 0)._foreground(image)[1])

    def resolve(self, image: Intensity, object_size: float) -> Self:
        resolved = super().resolve(image, object_size)
        if self.threshold != "auto":
            return resolved
        return resolved.replace(threshold=otsu_threshold(image.space, resolved._smoothed(image)))

    def compute(self, image: Intensity, object_size: float) -> Field:
        return objects_relief(image.space, *self._foreground(image), object_size, self.blend)

    def _smoothed(self, image: Intensity) -> Field:
        return image.gray(inverted=self.dark).smoothed(float(self.sigma))

    def _foreground(self, image: Intensity) -> tuple[Field, Field]:
        smoothed, threshold = self._smoothed(image), self.threshold
        return smoothed, MappedField(lambda values: values > threshold, smoothed, dtype=bool)


Relief = Annotated[Edges | Membranes | Objects, pydantic.Field(discriminator="kind")]

RELIEFS: dict[str, type[Edges | Membranes | Objects]] = {
    "edges": Edges,
    "bright-membranes": Membranes,
    "dark-membranes": Membranes,
    "objects": Objects,
}


def compute_relief(
    image: Any,
    kind: str = "edges",
    *,
    sigma: float | Auto = "auto",
    spacing: Spacing = None,
    channel_axis: int | None = None,
    **options: Any,
) -> Array:
    """Turn an image into a float32 relief that is high on contours. The image's offset and bit depth change nothing.

    Parameters
    ----------
    kind : {"edges", "bright-membranes", "dark-membranes", "objects"}
        "objects" is NaN on the background, which `build_hierarchy` takes as outside the mask.
    sigma : float
        The smoothing, in the units of `spacing`.
    channel_axis : int, optional
        "edges" takes Di Zenzo's gradient of the channels; the others take their mean.
    **options
        The kind's other settings in a recipe.
    """
    if kind not in RELIEFS:
        raise InputError(f"There is no relief {kind!r}. Use one of {', '.join(RELIEFS)}.")
    relief = RELIEFS[kind](kind=kind, sigma=sigma, **options)
    image = as_array(image)
    space = Space(Grid.of(spatial_shape(image.shape, channel_axis), spacing))
    space.require_pixels(BYTES_PER_PIXEL)
    with stage("Computing the relief"):
        intensity = Intensity.of(space, channel_fields(image, space.grid, channel_axis))
        size = relief.object_size(intensity) if kind == "objects" or sigma == "auto" else 0.0
        return space.result(relief.resolve(intensity, size).compute(intensity, size))
