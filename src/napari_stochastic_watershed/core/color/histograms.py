"""Cutting one plane's histogram into intervals around its modes.

Intervals are given by `bounds`: interval i holds the bins bounds[i] to bounds[i + 1] − 1.
"""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from ..tiles.grid import Array

BINS = 256
_SMOOTHING = 2.5  # bins
_SIGNIFICANT = 0.75  # the root of a smoothed count varies by about 0.17


@dataclass(frozen=True, eq=False)
class PlaneHistogram:
    """One plane's histogram and the intervals into which it was cut."""

    name: str
    edges: Array  # (BINS + 1,) in the plane's own units
    counts: Array  # (BINS,) pixels; estimated from a sample in the robust method
    simplified: Array  # (BINS,) the counts after reconstruction by h
    bounds: Array  # (intervals + 1,) bin numbers, from 0 to BINS

    @property
    def intervals(self) -> Array:
        """Each interval's (lower, upper) limits in the plane's own units."""
        return np.column_stack([self.edges[self.bounds[:-1]], self.edges[self.bounds[1:]]])


def paper_height(counts: Array) -> float:
    """Eq. 1: |σ − √max|, where σ is the standard deviation of the gray levels."""
    levels = np.arange(len(counts))
    variance = np.average((levels - np.average(levels, weights=counts)) ** 2, weights=counts)
    return float(abs(np.sqrt(variance) - np.sqrt(np.max(counts))))


def simplify(counts: Array, height: float) -> Array:
    """Reconstruct max(counts − height, 0) under the counts: peaks no more prominent than that are leveled."""

    def sweep(ceiling: list[float]) -> list[float]:
        return list(accumulate(ceiling, lambda level, top: min(top, max(level, top - height)), initial=0.0))[1:]

    values = np.asarray(counts, float).tolist()
    return np.maximum(sweep(values), sweep(values[::-1])[::-1])


def watershed_1d(counts: Array) -> Array:
    """The bounds of one interval for each peak. A valley's floor is shared evenly, and an odd bin goes to the left."""
    steps = np.diff(np.asarray(counts, float))
    moves = np.flatnonzero(steps)
    valleys = np.flatnonzero((steps[moves[:-1]] < 0) & (steps[moves[1:]] > 0))
    return np.array([0, *(moves[valleys] + moves[valleys + 1] + 3) // 2, len(counts)])


def merge_intervals(counts: Array, bounds: Array, classes: int) -> Array:
    """Join the interval with the fewest pixels to its neighbor of lower mean count (eq. 2), until `classes` are left.

    Ties go to the left.
    """
    bounds = np.asarray(bounds)
    while len(bounds) - 1 > classes:
        pixels = np.add.reduceat(counts, bounds[:-1])
        density = np.array([np.inf, *pixels / np.diff(bounds), np.inf])
        smallest = int(pixels.argmin())
        bounds = np.delete(bounds, smallest + int(density[smallest + 2] < density[smallest]))
    return bounds


def prominences(counts: Array) -> list[float]:
    """How far each peak but the highest stands above its pass to a higher one, largest first."""
    bounds = watershed_1d(counts)
    peaks = np.maximum.reduceat(counts, bounds[:-1]).tolist()
    passes = [min(counts[bound - 1], counts[bound]) for bound in bounds[1:-1]]
    found = []
    while passes:
        at = int(np.argmax(passes))
        found.append(peaks.pop(at + int(peaks[at + 1] < peaks[at])) - passes.pop(at))
    return sorted(found, reverse=True)


def blur(counts: Array, width: float) -> Array:
    """Gaussian smoothing over `width` bins."""
    radius = int(3 * width + 1)
    bell = np.exp(-0.5 * (np.arange(-radius, radius + 1) / width) ** 2)
    return np.convolve(np.pad(counts, radius, "symmetric"), bell / bell.sum(), "valid")


def cut_as_printed(counts: Array, classes: int) -> tuple[Array, Array]:
    """The simplified histogram and the bounds of at most `classes` intervals, by eq. 1 and 2."""
    simplified = simplify(counts, paper_height(counts))
    return simplified, merge_intervals(counts, watershed_1d(simplified), classes)


def cut_at_modes(counts: Array, classes: int) -> tuple[Array, Array]:
    """The same, with the least h that leaves `classes` modes at most and none that chance explains.

    It works on the root of the smoothed counts, whose noise is the same in a rare color as in a common one.
    """
    roots = np.sqrt(blur(counts, _SMOOTHING))
    gaps = [(kept + lost) / 2 for kept, lost in pairwise([roots.max(), *prominences(roots)])]
    simplified = simplify(roots, max([_SIGNIFICANT, *gaps[classes - 1 : classes]]))
    return simplified**2, merge_intervals(counts, watershed_1d(simplified), classes)
