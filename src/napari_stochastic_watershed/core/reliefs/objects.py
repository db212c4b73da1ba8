"""The relief that splits touching objects on a background."""

from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

from ..context import Context
from ..feedback import InputError
from ..filters.coarse_grid import CoarseGrid
from ..filters.despeckle import Despeckled
from ..intensity.channels import Intensity
from ..intensity.samples import Views
from ..settings import Auto, Positive, Share, setting
from ..tiles.fields import Field, MappedField
from .foreground import Surroundings, estimate_size, foreground, objects_relief
from .relief import ROBUST, SENSITIVITY, Filtered, Sensitivity
from .sizes import thickness

#: In pixels: the size that is assumed where no object shows.
_USUAL_SIZE = 20
#: Where nothing stands out, only what spans much of the range can be an object.
_BRIGHTNESS_OF_NOTHING = 2.0
#: In a stack, a nucleus ends at half its brightness; in projection it fades toward its rim.
_OUTLINE_IN_STACKS, _OUTLINE_IN_PLANES = 0.5, 0.36
#: At the highest sensitivity, objects may be this many times as faint.
_MOST_SENSITIVE = 8


class Objects(Filtered):
    """A foreground with its distance map and intensity, to split touching objects."""

    kind: Literal["objects"] = "objects"
    title = "Touching objects"
    has_background = True
    metric = "F1"

    dark: bool = setting(False, "Dark objects", "The objects are darker than the background.")
    stain: bool = setting(False, "Nuclear stain only", "In a color image, dark objects are the blue or purple ones.")
    foreground: Literal["auto", "threshold", "mask"] = setting(
        "auto",
        "Objects are",
        "Find objects by their brightness, or split the mask. Auto splits a threshold or a color class.",
        choices={"threshold": "What stands out", "mask": "The mask"},
    )
    threshold: Annotated[Share, pydantic.Field(gt=0)] | Auto = setting(
        "auto", "Outline height", "As a share of the object's own brightness. Lower gives larger objects."
    )
    brightness: Positive | Auto = setting(
        "auto", "Object brightness", "How far a typical object stands out, as a share of the image's range."
    )
    faintest: Share = setting(0.2, "Faintest object", "As a share of a typical one. Anything fainter is background.")
    smallest: Share = setting(0.08, "Smallest speck", "As a share of a typical object. Anything smaller is background.")
    thinnest: Share = setting(0.0, "Thinnest part", "As a share of a typical object. Anything thinner is background.")
    blend: Share = setting(0.4, "Split at dim lines", "How much they count against necks in the outline, from 0 to 1.")
    sensitivity: Sensitivity = SENSITIVITY
    robust: bool = ROBUST

    def object_size(self, context: Context) -> float:
        mask = self._given_foreground(context)
        size = self._found_size(context) if mask is None else thickness(Views.of(context.space, mask).window)
        return size or _USUAL_SIZE * context.grid.finest_step

    def resolve(self, context: Context) -> Self:
        own, mask = self.replace(foreground="threshold"), self._given_foreground(context)
        if mask is not None:  # it shows by itself whether its objects are dark
            coarse, fields = CoarseGrid.of(context.grid, 0), (mask, *context.intensity.gray().channels)
            shares, gray = (coarse.means(context.space, field) for field in fields)
            own = self.replace(foreground="mask", dark=bool(np.sum((shares - shares.mean()) * gray, dtype=float) < 0))
        if own.brightness == "auto":
            is_empty = not own._found_size(context)
            own = own.replace(
                brightness=_BRIGHTNESS_OF_NOTHING if is_empty else max(own._around(context).contrast, 1e-9)
            )
        if own.sigma == "auto":
            own = own.replace(sigma=own._around(context).smoothing(float(own.brightness)))
        usual = _OUTLINE_IN_STACKS if context.grid.ndim == 3 else _OUTLINE_IN_PLANES
        return own.replace(threshold=usual) if own.threshold == "auto" else own

    def compute(self, context: Context) -> Field:
        space, size, sigma, threshold = context.space, context.size(), float(self.sigma), float(self.threshold)
        smoothed, least = self._bright(context).smoothed(sigma), self.faintest * float(self.brightness)
        least /= _MOST_SENSITIVE ** max(self.sensitivity, 0)
        relative = space.keep(self._around(context).relative(smoothed, sigma, threshold, least))
        del smoothed
        if (mask := self._given_foreground(context)) is None:
            inside = foreground(space, relative, threshold, size, smallest=self.smallest, thinnest=self.thinnest)
        else:
            inside = space.compute(np.asarray, mask, dtype=bool)
        if self.robust and context.nuclei is not None:
            inside = space.compute(np.logical_or, inside, context.nuclei, dtype=bool)
        return objects_relief(space, relative, inside, size, self.blend)

    def own_chain(self, context: Context) -> dict[str, Any]:
        germs = {"kind": "germs", "object_size": "auto", "measure": "volume", "gamma": 2, "contrast": 0.055}
        return {"steps": [{"kind": "extinction"}, {"kind": "roundness"}, germs]}

    def is_dark(self, guess: bool) -> bool:
        return self.dark

    def _given_foreground(self, context: Context) -> Field | None:
        """The mask as 0 and 1, if it is the objects to split."""
        mask = context.mask
        if mask is None and self.foreground == "mask":
            raise InputError(
                'The relief takes its foreground from the mask, but there is none. Give one, or use "auto".'
            )
        if mask is None or not (self.foreground == "mask" or (self.foreground == "auto" and mask.is_foreground)):
            return None
        return MappedField(lambda values: abs(values) > 0, mask.field(context), dtype=np.float32)

    def _bright(self, context: Context) -> Intensity:
        def brightness() -> Intensity:
            gray = image.stain() if dark and self.stain else image.gray(inverted=dark)
            gray = gray.without_highlights() if self.robust else gray
            return gray.showing(Despeckled(*gray.channels))

        is_whole, dark = not self.robust or self.foreground == "mask", self.dark and not context.is_density
        image = context.intensity if is_whole else context.specimen_intensity()
        return context.estimate("object brightness", brightness, image, dark, self.stain, self.robust)

    def _found_size(self, context: Context) -> float | None:
        bright = self._bright(context)
        return context.estimate("blob size", lambda: estimate_size(bright.views, bright.noise), bright)

    def _around(self, context: Context) -> Surroundings:
        bright, size = self._bright(context), context.size()
        compute = partial(Surroundings.of, context.space, bright.channels[0], size, bright.noise.deviation)
        return context.cache.get("surroundings", (bright, size), compute)
