"""Estimates of levels, noise and size, which do not depend on the tiles."""

import math

import numpy as np

from .build import find_partition, link_partition
from .distance import distance_map
from .fields import ArrayField, Field, MappedField
from .grid import Array, Grid
from .hierarchy import Hierarchy
from .rankings import Extinction
from .sampling import Sample
from .space import Space
from .tables import label_sums, value_range

_BINS = 256
_MOST_VALUES = 1 << 16


def otsu_threshold(space: Space, values: Field) -> float:
    """The level that best separates a field in 0..1 into two classes; 1 if it has only one."""
    bins = MappedField(
        lambda part: np.nan_to_num(np.clip(part * _BINS, 0, _BINS - 1), nan=_BINS), values, dtype=np.int32
    )
    spread = _between_classes(np.arange(_BINS), label_sums(space, bins, _BINS)[:_BINS].astype(float))
    return float(np.flatnonzero(spread == spread.max()).mean() + 1) / _BINS if spread.any() else 1.0


def some_values(values: Array) -> Array:
    """Enough for a quantile, at an odd stride so that they do not line up in the columns of most images."""
    return values.ravel()[:: values.size // _MOST_VALUES | 1]


def two_classes(values: Array, *, outliers: float = 0.0) -> tuple[Array, Array]:
    """Otsu's classes of some of the values, in order and never empty, after clipping a share of them at each end."""
    ordered = np.sort(some_values(values)).astype(float)
    clipped = int(outliers * len(ordered))
    ordered = ordered.clip(ordered[clipped], ordered[-1 - clipped])
    lower = int(_between_classes(ordered - ordered[0], np.ones(len(ordered))).argmax()) + 1
    return ordered[:lower], ordered[min(lower, len(ordered) - 1) :]


def _between_classes(values: Array, counts: Array) -> Array:
    """Otsu's criterion for a split after each of the increasing values."""
    below, moment = np.cumsum(counts), np.cumsum(counts * values)
    return (moment[-1] * below - moment * below[-1]) ** 2 / np.maximum(below * (below[-1] - below), 1)


def noise_level(sample: Sample) -> float:
    """The deviation of white noise that would give the second differences of the median patch.

    Pixels are first binned by two in the plane, so that noise which resampling or the optics have blurred counts too.
    """
    plane = list(sample.grid.axes.values())[-2:]
    if not plane or min(sample.grid.extent[axis] for axis in plane) < 12:
        return 0.0
    rough = sample.pooled(tuple(2 if axis in plane else 1 for axis in range(3))).values
    for axis in plane:
        rough = np.diff(rough, 2, axis) * np.float32(math.sqrt(2 / 6))
    patches = Sample.of(rough * rough, sample.grid.steps).pooled(tuple(4 if axis in plane else 1 for axis in range(3)))
    return math.sqrt(np.median(patches.values))


def noise_gain(grid: Grid, sigma: float) -> float:
    """The share of white noise that Gaussian smoothing leaves."""
    spans = zip(grid.steps, grid.extent, strict=True)
    return math.prod(min(max(2 * math.sqrt(math.pi) * sigma / step, 1), length) for step, length in spans) ** -0.5


def thickness(sample: Sample) -> float | None:
    """The diameter of balls whose pixels lie as deep, on average, as a mask's. None for an empty or full mask."""
    mask, space = sample.values > 0, Space(sample.grid)
    if mask.all() or not mask.any():
        return None
    depths = space.result(distance_map(space, ArrayField(mask), sample.side / 2))
    depth = float(depths.sum(dtype=float)) / int(np.count_nonzero(mask)) - 0.35 * sample.grid.finest_step
    return 2 * (sample.grid.ndim + 1) * depth


def by_dynamics(space: Space, relief: Field) -> Hierarchy:
    kept = space.keep(relief)
    partition = find_partition(space, lambda: kept, value_range(space, kept), 1)
    return link_partition(partition, "pass").reevaluate(Extinction())


def median_diameter(hierarchy: Hierarchy, strength: float, *, power: float) -> float | None:
    """Of the regions at this level, each weighted by this power of its diameter. None if there is none."""
    partition, grid = hierarchy.partition, hierarchy.partition.grid
    sizes = np.bincount(hierarchy.lazy_cut(strength=strength).table, partition.areas)[1:] * grid.pixel_size
    diameters = np.sort(sizes / grid.ball_size(1)) ** (1 / max(grid.ndim, 1))
    weights = diameters**power
    return float(np.interp(weights.sum() / 2, np.cumsum(weights) - weights / 2, diameters)) if len(sizes) else None
