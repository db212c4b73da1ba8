"""Measuring objects in a trial segmentation, from which a relief estimates their size."""

import numpy as np

from ..filters.distance import distance_map
from ..hierarchy.build import find_partition, link_partition
from ..hierarchy.hierarchy import Hierarchy
from ..intensity.samples import Sample
from ..steps.extinction import Extinction
from ..tiles.fields import ArrayField, Field
from ..tiles.reductions import keep_with_range
from ..tiles.space import Space

#: In pixels: depths are measured to the centers of the pixels outside, which lie about this far beyond the outline.
_OVERSHOOT = 0.35


def thickness(sample: Sample) -> float | None:
    """The diameter of balls whose pixels lie as deep, on average, as a mask's. None for an empty or full mask."""
    mask, space = sample.values > 0, Space(sample.grid)
    if mask.all() or not mask.any():
        return None
    depths = space.result(distance_map(space, ArrayField(mask), sample.side / 2))
    depth = float(depths.sum(dtype=float)) / int(np.count_nonzero(mask)) - _OVERSHOOT * sample.grid.finest_step
    return 2 * (sample.grid.ndim + 1) * depth


def by_dynamics(space: Space, relief: Field) -> Hierarchy:
    kept, heights = keep_with_range(space, relief)
    partition = find_partition(space, kept, heights, 1)
    return link_partition(partition, "pass").reevaluate(Extinction())


def median_diameter(hierarchy: Hierarchy, strength: float, *, power: float) -> float | None:
    """Of the regions at this level, each weighted by this power of its diameter. None if there is none."""
    partition, grid = hierarchy.partition, hierarchy.partition.grid
    sizes = np.bincount(hierarchy.lazy_cut(strength=strength).table, partition.areas)[1:] * grid.pixel_size
    diameters = grid.diameter(np.sort(sizes))
    weights = diameters**power
    return float(np.interp(weights.sum() / 2, np.cumsum(weights) - weights / 2, diameters)) if len(sizes) else None
