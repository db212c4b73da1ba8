"""The kinds of relief that a recipe can name. Each resolves its own "auto" values and computes its field."""

from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

from ..core import objects
from ..core.build import BYTES_PER_PIXEL
from ..core.estimates import noise_gain, thickness
from ..core.feedback import InputError, stage
from ..core.fields import Field, MappedField, channel_fields
from ..core.grid import Array, Grid, Spacing, as_array, spatial_shape
from ..core.intensity import Intensity
from ..core.lattice import Lattice
from ..core.membranes import Walls, equalized, survey_walls
from ..core.sampling import Views
from ..core.space import Space
from ..core.specks import Despeckled
from .settings import Amount, Auto, Positive, Settings, Share

#: In pixels: the size that is assumed where no object shows.
_USUAL_SIZE = 20
#: In pixels: at a larger scale, a field of cells is one even texture.
_LARGEST_REGION = 256


def setting(default: Any, description: str) -> Any:
    """A field with the sentence that forms show for it."""
    return pydantic.Field(default, description=description)


class _Relief(Settings):
    sigma: Amount | Auto = setting("auto", "The smoothing, as a length. More of it hides noise, and fine contours too.")


class Edges(_Relief):
    """The gradient magnitude, for regions that differ in brightness or color."""

    kind: Literal["edges"] = "edges"
    despeckle: bool = setting(False, "Clip hot and dead pixels to their neighbors.")
    chroma: Amount | None = setting(
        None, "In a color image: how much a change of hue counts, against one of brightness."
    )

    def object_size(self, image: Intensity) -> float:
        """Such regions have no typical size, so a dozen fill the image, unless it is large."""
        grid = image.space.grid
        dozenth = (grid.size * grid.pixel_size / 12 / grid.ball_size(1)) ** (1 / max(grid.ndim, 1))
        return min(dozenth, _LARGEST_REGION * grid.finest_step)

    def resolve(self, image: Intensity, object_size: float) -> Self:
        step = image.space.grid.finest_step
        return self.replace(sigma=min(max(1.5 * step, object_size / 70), 3 * step)) if self.sigma == "auto" else self

    def compute(self, image: Intensity, object_size: float) -> Field:
        if self.despeckle:
            image = image.showing(*map(Despeckled, image.channels))
        return (image if self.chroma is None else image.opponent(self.chroma)).gradient(float(self.sigma))


class Membranes(_Relief):
    """The smoothed image or its negative, for cells with bright or dark outlines."""

    kind: Literal["bright-membranes", "dark-membranes"] = "bright-membranes"
    equalize: bool = setting(False, "Even out the illumination, and bring insides near 0 and membranes near 1.")

    def object_size(self, image: Intensity) -> float:
        return self._walls(image).cell_size

    def resolve(self, image: Intensity, object_size: float) -> Self:
        return self.replace(sigma=self._walls(image).sigma) if self.sigma == "auto" else self

    def compute(self, image: Intensity, object_size: float) -> Field:
        bright, sigma = self._bright(image), float(self.sigma)
        if not self.equalize:
            return bright.smoothed(sigma)
        # Without walls, all that the image holds is noise.
        noise = bright.grain.noise * noise_gain(image.space.grid, sigma) if self._walls(image).found else 10.0
        return equalized(image.space, bright.smoothed(sigma), object_size, noise, bright.views.box)

    def _bright(self, image: Intensity) -> Intensity:
        gray = image.once(self.kind, lambda: image.gray(inverted=self.kind == "dark-membranes"))
        return gray.once("clipped", gray.without_outliers) if self.equalize else gray

    def _walls(self, image: Intensity) -> Walls:
        bright = self._bright(image)
        return bright.once("walls", lambda: survey_walls(bright.views.window, bright.grain, image.space.grid.size))


class Objects(_Relief):
    """A foreground with its distance map and intensity, to split touching objects.

    In the methods, `mask` is the foreground to split, if the recipe gives one.
    """

    kind: Literal["objects"] = "objects"
    dark: bool = setting(False, "The objects are darker than the background.")
    stain: bool = setting(False, "In a color image, dark objects are those with a blue or purple nuclear stain.")
    foreground: Literal["auto", "threshold", "mask"] = setting(
        "auto", "Find objects by their brightness, or split the mask. Auto splits a threshold or a color class."
    )
    threshold: Annotated[Share, pydantic.Field(gt=0)] | Auto = setting(
        "auto", "Where an outline lies, as a share of the object's own brightness. Lower gives larger objects."
    )
    brightness: Positive | Auto = setting(
        "auto", "How far a typical object stands out from the background, as a share of the image's range."
    )
    faintest: Share = setting(0.2, "What is fainter than this share of a typical object is background.")
    smallest: Share = setting(0.08, "What is smaller than this share of a typical object is background.")
    thinnest: Share = setting(0.0, "What is thinner than this share of a typical object is background.")
    blend: Share = setting(0.4, "How much dips in brightness count, against necks in the outline, to split objects.")

    def object_size(self, image: Intensity, mask: Field | None = None) -> float:
        if mask is None:
            size = self._found_size(image)
        else:
            size = thickness(Views.of(image.space, MappedField(_is_set, mask, dtype=np.float32)).window)
        return size or _USUAL_SIZE * image.space.grid.finest_step

    def resolve(self, image: Intensity, object_size: float) -> Self:
        grid, sigma, brightness = image.space.grid, self.sigma, self.brightness
        if brightness == "auto":  # where nothing stands out, only what spans much of the range can be an object
            brightness = max(self._around(image, object_size).contrast, 1e-9) if self._found_size(image) else 2.0
        if sigma == "auto":
            sigma = self._around(image, object_size).smoothing(brightness)
        # In a stack, a nucleus ends at half its brightness; in projection it fades toward its rim.
        threshold = (0.5 if grid.ndim == 3 else 0.36) if self.threshold == "auto" else self.threshold
        return self.replace(sigma=sigma, brightness=brightness, threshold=threshold)

    def compute(self, image: Intensity, object_size: float, mask: Field | None = None) -> Field:
        space, bright, sigma, threshold = image.space, self._bright(image), float(self.sigma), float(self.threshold)
        around, least = self._around(image, object_size), self.faintest * float(self.brightness)
        relative = space.keep(around.relative(bright.smoothed(sigma), sigma, threshold, least))
        if mask is None:
            inside = objects.foreground(
                space, relative, threshold, object_size, smallest=self.smallest, thinnest=self.thinnest
            )
        else:
            inside = space.compute(_is_set, mask, dtype=bool)
        return objects.objects_relief(space, relative, inside, object_size, self.blend)

    def splitting(self, image: Intensity, mask: Field) -> Self:
        """These settings for a given foreground, which shows whether its objects are dark."""
        lattice, inside = Lattice.of(image.space.grid, 0), MappedField(_is_set, mask, dtype=np.float32)
        shares, gray = (lattice.means(image.space, field) for field in (inside, *image.gray().channels))
        return self.replace(foreground="mask", dark=bool(np.sum((shares - shares.mean()) * gray, dtype=float) < 0))

    def _bright(self, image: Intensity) -> Intensity:
        def brightness() -> Intensity:
            gray = image.stain() if self.dark and self.stain else image.gray(inverted=self.dark)
            return gray.showing(Despeckled(*gray.channels))

        return image.once((self.kind, self.dark, self.stain), brightness)

    def _found_size(self, image: Intensity) -> float | None:
        bright = self._bright(image)
        return bright.once("size", lambda: objects.object_size(bright.views, bright.grain))

    def _around(self, image: Intensity, size: float) -> objects.Surroundings:
        bright = self._bright(image)
        return bright.once(
            "around", lambda: objects.Surroundings.of(image.space, bright.channels[0], size, bright.grain.noise), size
        )


def _is_set(mask: Array) -> Array:
    return abs(mask) > 0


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
        size = relief.object_size(intensity) if kind == "objects" or options.get("equalize") else 0.0
        return space.result(relief.resolve(intensity, size).compute(intensity, size))
