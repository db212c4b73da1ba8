"""The relief for regions that differ in brightness or color."""

from typing import Literal, Self

from ..context import Context
from ..filters.despeckle import Despeckled
from ..settings import Amount, setting
from ..tiles.fields import Field
from .relief import Filtered

#: Such regions have no typical size, so this many fill the image...
_REGIONS_IN_IMAGE = 12
#: ...up to this many pixels across. At a larger scale, a field of cells is one even texture.
_LARGEST_REGION = 256
#: The automatic smoothing: a share of the regions' size, within bounds in pixels that keep fine contours.
_SMOOTHING, _LEAST_SMOOTHING, _MOST_SMOOTHING = 70, 1.5, 3


class Edges(Filtered):
    """The gradient magnitude, for regions that differ in brightness or color."""

    kind: Literal["edges"] = "edges"
    title = "Edges"
    uses_channels = True
    metric = "covering"

    despeckle: bool = setting(False, "Remove hot pixels", "Clip hot and dead pixels to their neighbors.")
    chroma: Amount | None = setting(
        None, "Weight of hue", "In a color image: how much hue counts against brightness.", unset="channels alike"
    )

    def object_size(self, context: Context) -> float:
        grid = context.grid
        share = grid.diameter(grid.size * grid.pixel_size / _REGIONS_IN_IMAGE)
        return min(share, _LARGEST_REGION * grid.finest_step)

    def resolve(self, context: Context) -> Self:
        step = context.grid.finest_step
        sigma = min(max(_LEAST_SMOOTHING * step, context.size() / _SMOOTHING), _MOST_SMOOTHING * step)
        return self.replace(sigma=sigma) if self.sigma == "auto" else self

    def compute(self, context: Context) -> Field:
        image = context.intensity
        if self.despeckle:
            image = image.showing(*map(Despeckled, image.channels))
        return (image if self.chroma is None else image.opponent(self.chroma)).gradient(float(self.sigma))
