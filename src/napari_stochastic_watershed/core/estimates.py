"""Image-wide estimates, from tables that do not depend on the tiles."""

import numpy as np

from .basins import find_components
from .distance import distance_map
from .fields import Field, MappedField
from .space import Space
from .tables import label_minima, label_sums, value_range

_BINS = 256


def otsu_threshold(space: Space, values: Field) -> float:
    """The level that best separates a field in 0..1 into two classes; 1 if it has only one."""
    bins = MappedField(
        lambda part: np.nan_to_num(np.clip(part * _BINS, 0, _BINS - 1), nan=_BINS), values, dtype=np.int32
    )
    counts = label_sums(space, bins, _BINS)[:_BINS].astype(float)
    below, moment = np.cumsum(counts), np.cumsum(counts * np.arange(_BINS))
    spread = (moment[-1] * below - moment * below[-1]) ** 2 / np.maximum(below * (below[-1] - below), 1)
    return float(np.flatnonzero(spread == spread.max()).mean() + 1) / _BINS if spread.any() else 1.0


def typical_diameter(space: Space, inside: Field) -> float:
    """Twice the greatest inner distance of the part that holds the median pixel."""
    grid = space.grid
    cap, farthest = 32 * grid.finest_step, max(n * step for n, step in zip(grid.shape, grid.spacing, strict=True))
    while value_range(space, distances := distance_map(space, inside, cap)).high > 0.99 * cap and cap < farthest:
        cap *= 2
    parts, areas = find_components(space, inside, grid.neighbors(1))
    if len(areas) == 1:
        return 10 * grid.finest_step
    radii = -label_minima(space, parts, len(areas) - 1, MappedField(np.negative, distances, dtype=np.float32))
    return 2 * float(np.quantile(radii[1:], 0.5, weights=areas[1:], method="inverted_cdf"))
