"""From the planes' intervals to the concordance map, and the printed fusion of that map."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..jit import kernel
from ..tiles.grid import Array
from ..tiles.threads import map_slices
from .histograms import BINS


class PlaneIntervals(NamedTuple):
    """The histogram and the intervals of each plane."""

    limits: Array  # (C, 2) of the bins
    counts: list[Array]
    simplified: tuple[Array, ...]
    bounds: tuple[Array, ...]


def cut_planes(
    values: Array, limits: Array, classes: int, rule: Callable[[Array, int], tuple[Array, Array]]
) -> PlaneIntervals:
    """Count `values` (C, n) in bins between `limits`, and cut each histogram by the `rule`."""
    bins = interval_numbers(values, limits, [np.arange(BINS + 1)] * len(values))
    counts = [np.bincount(plane, minlength=BINS) for plane in bins]
    simplified, bounds = zip(*[rule(histogram, classes) for histogram in counts], strict=True)
    return PlaneIntervals(limits, counts, simplified, bounds)


def interval_numbers(values: Array, limits: Array, bounds: Sequence[Array]) -> Array:
    """The interval, counted from 0, of each of `values` (C, n) in its plane's histogram."""
    tables = np.array([np.repeat(np.arange(len(cuts) - 1), np.diff(cuts)) for cuts in bounds], np.uint8)
    numbers = np.empty(values.shape, np.uint8)
    lows, scales = limits[:, 0].astype(np.float32), (BINS / (limits[:, 1] - limits[:, 0])).astype(np.float32)

    def fill(part: slice) -> None:
        for plane, table in enumerate(tables):
            _look_up(values[plane, part], lows[plane], scales[plane], table, numbers[plane, part])

    map_slices(fill, values.shape[1])
    return numbers


@kernel
def _look_up(values: Array, low: np.float32, scale: np.float32, table: Array, out: Array) -> None:
    """Bins first, in a loop of their own that vectorizes, and then their intervals."""
    for pixel in range(len(values)):
        out[pixel] = np.int32(min(max((values[pixel] - low) * scale, np.float32(0)), np.float32(BINS - 1)))
    for pixel in range(len(values)):
        out[pixel] = table[out[pixel]]


def concordance(intervals: Array, mask: Array | None = None) -> Array:
    """Number the combinations of `intervals` (C, ...) that occur, from 1 in lexicographic order; 0 outside the mask."""
    cells = np.zeros(intervals.shape[1:], np.int32)
    inside = ... if mask is None else mask
    codes = cells[inside]
    for plane in intervals:  # renumbering after each plane keeps the codes small for any number of planes
        codes = codes.astype(np.int64) * (int(plane.max()) + 1) + plane[inside]
        codes = np.cumsum(np.bincount(codes.ravel()) > 0, dtype=np.int32)[codes]
    cells[inside] = codes
    return cells


def fuse(cells: Array, classes: int) -> Array:
    """Eq. 4: the `classes` greatest local maxima of the concordance histogram become seeds 1, 2, ...; the rest is 0."""
    areas = np.bincount(cells.ravel())
    areas[0] = 0
    around = np.pad(areas, 1)
    maxima = np.flatnonzero((areas > 0) & (areas >= around[:-2]) & (areas >= around[2:]))
    kept = np.sort(maxima[np.argsort(-areas[maxima], kind="stable")[:classes]])
    table = np.zeros(len(areas), np.int32)
    table[kept] = np.arange(1, len(kept) + 1)
    return table[cells]
