"""What a relief is, and computing one by itself."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic

from ..context import Context
from ..feedback import InputError, stage
from ..hierarchy.build import BYTES_PER_PIXEL
from ..intensity.opacity import image_channels
from ..settings import Amount, Auto, Part, setting
from ..tiles.fields import Field
from ..tiles.grid import Array, Grid, Spacing, as_array, spatial_shape
from ..tiles.space import Space

Metric = Literal["F1", "variation of information", "covering", "mean IoU"]

Sensitivity = Annotated[float, pydantic.Field(ge=-1, le=1)]
#: A setting of every relief that has a background.
SENSITIVITY = setting(0.0, "Fainter objects", "From -1 to 1. Higher finds fainter objects, and lower drops dim ones.")


class Relief(Part):
    """How an image becomes a landscape. In `resolve` and `compute`, the context holds the object size."""

    #: Whether it is NaN on a background between the objects.
    has_background: ClassVar[bool] = False
    #: Whether it makes use of several channels, and does not just take their mean.
    uses_channels: ClassVar[bool] = False
    #: By which its results are compared with true labels.
    metric: ClassVar[Metric]

    @property
    def may_grow_from_nuclei(self) -> bool:
        return not self.has_background

    @abstractmethod
    def object_size(self, context: Context) -> float:
        """An estimate of the objects' diameter."""

    @abstractmethod
    def resolve(self, context: Context) -> "Relief":
        """With a number for every "auto"; or another relief, if the image calls for that."""

    @abstractmethod
    def compute(self, context: Context) -> Field: ...

    def own_chain(self, context: Context) -> dict[str, Any]:
        """The recipe's settings that suit it, for when it takes the place of a preset's relief."""
        return {}

    def for_samples(self) -> Self | None:
        """What gives as many basins on a small sample; None if a sample cannot tell."""
        return None if self.has_background else self

    def is_dark(self, guess: bool) -> bool:
        """Whether the objects are darker than their surroundings; the guess, if it does not know."""
        return guess


class Filtered(Relief):
    """A relief that filters make."""

    sigma: Amount | Auto = setting("auto", "Smoothing", "More of it hides noise, and fine contours too.", unit="length")


ROBUST = setting(True, "Ignore outliers", "Estimates leave out blank borders, masked pixels and very bright specks.")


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
    kind : {"edges", "bright-membranes", "dark-membranes", "objects", "learned"}
        The last two are NaN on the background, which `build_hierarchy` takes as outside the mask.
    sigma : float
        The smoothing, in the units of `spacing`.
    channel_axis : int, optional
        "edges" takes Di Zenzo's gradient of the channels; the others take their mean.
    **options
        The kind's other settings in a recipe.
    """
    if kind not in Relief.kinds:
        raise InputError(f"There is no relief {kind!r}. Use one of {', '.join(Relief.kinds)}.")
    relief = Relief.kinds[kind](kind=kind, **options, **({} if sigma == "auto" else {"sigma": sigma}))
    image = as_array(image)
    space = Space(Grid.of(spatial_shape(image.shape, channel_axis), spacing))
    space.require_pixels(BYTES_PER_PIXEL)
    with stage("Computing the relief"):
        context = Context(space, image_channels(image, space, channel_axis))
        context = replace(context, object_size=relief.object_size(context))
        return space.result(relief.resolve(context).compute(context))
