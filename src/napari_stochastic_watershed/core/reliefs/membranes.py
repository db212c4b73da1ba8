"""The reliefs for cells with bright or dark outlines."""

from functools import partial
from typing import ClassVar, Self

from ..context import Context
from ..intensity.channels import Intensity
from ..intensity.noise import noise_gain
from ..settings import setting
from ..tiles.fields import Field
from .relief import ROBUST, Filtered
from .walls import Walls, equalized, survey_walls

#: Without walls, all that the image holds is noise: far more than its range.
_ALL_NOISE = 10.0


class BrightMembranes(Filtered):
    """The smoothed image, for cells with bright outlines."""

    kind: str = "bright-membranes"
    title = "Bright membranes"
    metric = "variation of information"
    inverted: ClassVar[bool] = False

    equalize: bool = setting(
        False, "Even out the brightness", "Even out the illumination, and bring insides near 0 and membranes near 1."
    )
    robust: bool = ROBUST

    def object_size(self, context: Context) -> float:
        return self._walls(context).cell_size

    def resolve(self, context: Context) -> Self:
        return self.replace(sigma=self._walls(context).sigma) if self.sigma == "auto" else self

    def compute(self, context: Context) -> Field:
        bright, sigma = self._bright(context), float(self.sigma)
        if not self.equalize:
            return bright.smoothed(sigma)
        noise = bright.noise.deviation * noise_gain(context.grid, sigma) if self._walls(context).found else _ALL_NOISE
        return equalized(context.space, bright.smoothed(sigma), context.size(), noise, bright.views.box)

    def for_samples(self) -> Self:
        return self.replace(equalize=False)

    def _bright(self, context: Context) -> Intensity:
        image = context.specimen_intensity() if self.robust else context.intensity
        gray = context.estimate("gray", lambda: image.gray(inverted=self.inverted), image, self.inverted)
        return context.estimate("clipped", gray.without_outliers, gray) if self.equalize else gray

    def _walls(self, context: Context) -> Walls:
        own = self._bright(context)
        survey = partial(survey_walls, own.views.window, own.noise, context.grid.size, by_noise=self.robust)
        return context.estimate("walls", survey, own, self.robust)


class DarkMembranes(BrightMembranes):
    """The smoothed negative, for cells with dark outlines."""

    kind: str = "dark-membranes"
    title = "Dark membranes"
    inverted = True
