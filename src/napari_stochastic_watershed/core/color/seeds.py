"""The robust seeds: pixels whose smoothed color leaves no doubt, in patches too large for chance."""

from typing import NamedTuple

import numpy as np

from ..jit import kernel
from ..tiles.grid import Array
from ..tiles.runs import connect_runs, row_runs
from ..tiles.threads import map_slices
from .centers import nearest, separations, squared_distances

MOST_CLASSES = 100  # a grade must fit in a byte
_LIKELY = 0.9  # the greatest ratio of the distances to the nearest and the second nearest class
_SEEDED = 0.85  # the share of the pixels that should be sure, which also bounds the time of the growth
_BLOCK = 1024  # pixels whose distances stay in the cache
_RESCUE = 2.0  # times the least area of a sure patch
_TYPICAL = 0.1  # of the class's typical patch: the most that a least area may be
_BETWEEN = 1.15  # a blend lies on a path between two colors that is at most this much longer than the straight one


class _Rule(NamedTuple):
    """The arguments of `grade_pixels` as float32, with `sure` squared."""

    centers: Array
    steepest: Array
    sure: np.float32
    exact: np.float32


def transition_spans(centers: Array) -> Array:
    """For each class whose color is a blend of two others, the least distance between such a pair; else infinity."""
    distances = separations(centers)
    detours = distances[:, :, None] + distances[:, None, :]
    longer = np.maximum(distances[:, :, None], distances[:, None, :])
    between = (detours < _BETWEEN * distances) & (longer < distances)
    return np.where(between, distances, np.inf).min((1, 2))


def sure_ratio(sample: Array, centers: Array, least: float) -> float:
    """The `sure` of `grade_pixels`: `least`, or more where colors shade into each other and leave few seeds."""
    if len(centers) < 2:
        return least
    squares = np.array([nearest(sample[:, ::4], center[None])[1] for center in centers])
    squares.partition(1, axis=0)
    return float(np.clip(np.sqrt(np.quantile(squares[0] / (squares[1] + 1e-30), _SEEDED)), least, _LIKELY))


def grade_pixels(
    values: Array, gradient: Array, centers: Array, steepest: Array, *, sure: float, exact: float
) -> Array:
    """For each of `values` (C, n): 2k + 1 if it is surely of class k, counted from 1; 2k if likely; else 0.

    It is sure when its distance to the nearest center is at most `sure` times that to the second nearest. With a
    gradient above its class's `steepest`, it is a blurred edge between two other classes and gets 0, unless its
    squared distance is under `exact`.
    """
    grades = np.empty(values.shape[1], np.uint8)
    rule = _Rule(centers.astype(np.float32), steepest.astype(np.float32), np.float32(sure**2), np.float32(exact))

    def fill(part: slice) -> None:
        _grade(values, gradient, rule, part.start, np.empty((5, _BLOCK), np.float32), grades[part])

    map_slices(fill, len(grades))
    return grades


def keep_patches(grades: Array, least: Array) -> Array:
    """Turn `grades` (z, y, x) into seeds: the connected patches of sure pixels that reach their class's `least` area.

    That area is lowered for a class whose patches are all small. A large patch of likely pixels that would be left
    with no seed is kept whole, since its neighbors would otherwise swallow it.
    """
    runs = row_runs(grades)
    lengths, run_grades = runs.lengths, grades.reshape(-1)[runs.starts]
    classes, sure = run_grades >> 1, (run_grades & 1).astype(bool)
    patch, sure_patch = (connect_runs(runs, keys, grades.shape) for keys in (classes, classes * sure))
    sure_area = np.bincount(sure_patch, lengths * sure)[sure_patch]
    pixels = np.bincount(classes, lengths * sure, len(least) + 1)
    logs = np.bincount(classes, lengths * np.log(np.maximum(sure_area, 1)), len(pixels))
    typical = np.exp(logs / np.maximum(pixels, 1))
    needed = np.minimum(np.append(0, least), _TYPICAL * typical.round(6))[classes]
    kept = sure & (sure_area >= needed)
    kept |= (np.bincount(patch, kept) == 0)[patch] & (np.bincount(patch, lengths)[patch] >= _RESCUE * needed)
    return np.repeat((classes * kept).astype(np.int32), lengths).reshape(grades.shape)


@kernel
def _grade(values: Array, gradient: Array, rule: _Rule, first: int, scratch: Array, grades: Array) -> None:
    """A block of pixels meets one center at a time, and keeps its two least distances, so that the loops vectorize."""
    centers, steepest, sure, exact = rule
    squares, least, second, label, limit = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    likely = np.float32(_LIKELY**2)
    for start in range(0, len(grades), _BLOCK):
        out, slopes = grades[start : start + _BLOCK], gradient[first + start :]
        for i in range(len(out)):
            least[i] = second[i] = np.inf
        for k in range(len(centers)):
            squared_distances(values, first + start, centers[k], squares[: len(out)])
            own_label, own_limit = np.float32(2 * k + 2), steepest[k]
            for i in range(len(out)):
                square, best, runner_up = squares[i], least[i], second[i]
                label[i] = own_label if square < best else label[i]
                limit[i] = own_limit if square < best else limit[i]
                least[i], second[i] = min(best, square), min(runner_up, max(best, square))
        for i in range(len(out)):
            grade = np.int32(label[i]) + (least[i] <= sure * second[i])
            out[i] = grade * ((least[i] <= likely * second[i]) & ((slopes[i] <= limit[i]) | (least[i] < exact)))
