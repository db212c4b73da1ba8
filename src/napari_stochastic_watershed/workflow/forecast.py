"""Foreseeing, from a few samples, that an image has too many basins for the memory."""

import numpy as np

from ..core.basins import find_basins
from ..core.feedback import stage
from ..core.intensity import Intensity
from ..core.partition import require_tables
from ..core.sampling import Sample, spread_boxes
from ..core.space import Space
from .recipe import Recipe
from .reliefs import Membranes, Objects

_WORTH_A_FORECAST = 1 << 27
#: Samples overcount, since their edges cut basins; and a wrong refusal is worse than a late one.
_FORECAST_MARGIN = 0.6


@stage("Checking the memory")
def forecast_basins(recipe: Recipe, image: Intensity) -> None:
    """Refuse at once what would fail after a pass over the whole image. The true count is checked again later."""
    whole, grid = image.space, image.space.grid
    if len(whole.tiles) <= 8 or grid.size <= _WORTH_A_FORECAST:
        return
    if recipe.mask is not None or isinstance(recipe.relief, Objects):  # a sample says little about a foreground
        return
    plain = recipe.relief.replace(equalize=False) if isinstance(recipe.relief, Membranes) else recipe.relief
    densities = []
    for box in spread_boxes(grid):
        samples = [Sample.of(channel.read(box), grid.steps) for channel in image.channels]
        space = Space(samples[0].grid)
        relief = plain.compute(Intensity.of(space, [sample.field for sample in samples]), float(recipe.object_size))
        basins = find_basins(space, relief, space.grid.neighbors(recipe.connectivity))
        densities.append((len(basins.areas) - 1) / space.grid.size)
    fewest = _FORECAST_MARGIN * float(np.mean(densities)) * grid.size
    require_tables(whole, fewest, whole_graph=recipe.dissimilarity != "pass")
