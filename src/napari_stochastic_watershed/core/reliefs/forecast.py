"""Foreseeing, from a few samples, that an image has too many basins for the memory."""

import numpy as np

from ..context import Context
from ..feedback import stage
from ..hierarchy.basins import find_basins
from ..hierarchy.partition import require_tables
from ..intensity.samples import Sample, spread_boxes
from ..tiles.space import Space
from .relief import Relief

_WORTH_A_FORECAST, _FEW_TILES = 1 << 27, 8
#: Samples overcount, since their edges cut basins; and a wrong refusal is worse than a late one.
_FORECAST_MARGIN = 0.6


@stage("Checking the memory")
def forecast_basins(relief: Relief, context: Context, connectivity: int) -> None:
    """Refuse at once what would fail after a pass over the whole image. The true count is checked again later."""
    grid, plain = context.grid, relief.for_samples()
    # A sample says little about a mask or a foreground.
    if len(context.space.tiles) <= _FEW_TILES or grid.size <= _WORTH_A_FORECAST or context.mask or plain is None:
        return
    densities = []
    for box in spread_boxes(grid):
        samples = [Sample.of(channel.read(box), grid.steps) for channel in context.intensity.channels]
        space = Space(samples[0].grid)
        heights = plain.compute(Context(space, [sample.field for sample in samples], object_size=context.object_size))
        basins = find_basins(space, heights, space.grid.neighbors(connectivity))
        densities.append((len(basins.areas) - 1) / space.grid.size)
    fewest = _FORECAST_MARGIN * float(np.mean(densities)) * grid.size
    require_tables(context.space, fewest, whole_graph=context.dissimilarity != "pass")
