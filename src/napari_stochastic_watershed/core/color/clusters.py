"""The robust fusion: concordance cells are grouped by their colors, so it does not matter how they are numbered.

Everything here works on a sample of colors, float32 (C, n), and on class centers, float64 (classes, C).
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..tiles.grid import Array
from .centers import class_means, nearest, separations
from .histograms import blur

MOST_AUTOMATIC = 8
_SPARE = 3  # groups beyond the class count, so that a color without a mode of its own can still become a class
_MOST_CELLS = 32  # joining pairs takes time with the cube of their number
_FIT = 2.0  # the weight of a tight fit against that of few, large classes
_STEPS, _FEW_STEPS = 20, 3  # of k-means: for a result, and on the way to one
_TRIES = 3  # pairs that may settle in the last step, since the cheapest at first often is not in the end

_CLOSEST = 0.05  # classes that are closer are never apart, or else single gray levels would be
_NARROW = 0.13  # a deviation, as a share of the distance to another class
_BEYOND_CHANCE, _VISIBLE = 0.9, 0.12  # a valley's least depth in the root of the counts, and as a share of its peak

_POWERS = (4, 2, 1)  # of a plane's contrast, tried in turn as its weight
_TOLERANCE = 1.05  # by how much weights may raise the overlap


class _Fit(NamedTuple):
    centers: Array
    sizes: Array
    scatter: float  # the summed squared distances to the centers

    @property
    def cost(self) -> float:
        """Unlike scatter alone, it would sooner rejoin the halves of a wide class than give up a rare one."""
        return _FIT * math.log(self.scatter) + float(_entropy(self.sizes / self.sizes.sum()).sum())


def group_cells(sample: Array, cells: Array, classes: int | None, redundancy: float = 1.0) -> Array:
    """The centers of `classes` groups of the concordance cells; fewer only if the sample has fewer colors.

    With None, of the most groups that valleys in the color density keep apart, and two if there is no valley.
    """
    most = classes or MOST_AUTOMATIC
    groups = most + _SPARE
    centers, sizes = _means(sample, cells.astype(np.int32), int(cells.max()) + 1)
    if len(centers) > max(_MOST_CELLS, groups):  # the small cells join the nearest large one
        largest = np.argsort(-sizes, kind="stable")[: max(_MOST_CELLS, groups)]
        centers, sizes, _ = _settle(sample, centers[largest], 1)
    while len(centers) > groups:
        centers, sizes = _join(centers, sizes, divmod(int(_ward_costs(centers, sizes).argmin()), len(centers)))
    for _ in range(groups - len(centers)):
        centers = _split(sample, centers)
    fit = _settle(sample, centers, _FEW_STEPS)
    while len(fit.centers) > most or not (classes or len(fit.centers) <= 2 or apart(sample, fit.centers, redundancy)):
        fit = _fuse_one(sample, fit, final=len(fit.centers) <= most + 1)
    return fit.centers


def overlap(sample: Array, labels: Array, centers: Array, weights: Array) -> float:
    """How mixed the worst pair of classes is: a class's deviation toward its nearest rival, over their distance."""
    distances, worst = separations(centers * weights), 0.0
    for label, rival in enumerate(distances.argmin(1)):
        members = sample.take(np.flatnonzero(labels == label), 1)
        if members.size and rival != label:
            along = ((centers[rival] - centers[label]) * weights**2).astype(np.float32) @ members
            worst = max(worst, float(along.std()) / distances[label, rival] ** 2)
    return worst


def plane_weights(raw: Array, sample: Array, centers: Array) -> Array | None:
    """Favor the planes in which the classes stand furthest apart for their spread, unless that mixes some pair more.

    A plane keeps at least the share of its variance that the best plane does not repeat.
    `raw` holds the unsmoothed colors of the same pixels as `sample`.
    """
    even = np.ones(len(sample))
    labels, _ = nearest(sample, centers)
    if len(centers) < 2 or len(sample) < 2:
        return None
    squares = _means((sample - centers.astype(np.float32).T.take(labels, 1)) ** 2, labels, len(centers))[0]
    contrast = np.ptp(centers, axis=0) / np.sqrt(squares.mean(0) + 1e-4)
    allowed = _TOLERANCE * overlap(raw, labels, centers, even)
    covariance, best = np.cov(sample), contrast.argmax()
    repeated = covariance[best] ** 2 / (np.diag(covariance) * covariance[best, best] + 1e-30)
    for power in _POWERS:
        weights = np.maximum((contrast / contrast[best]) ** power, 1 - repeated)
        if overlap(raw, labels, centers, weights) < allowed:
            return weights
    return None


def refine(sample: Array, centers: Array) -> Array:
    """Let the centers settle among the colors, unless that would leave one with none."""
    settled = _settle(sample, centers, _STEPS)[0]
    return settled if len(settled) == len(centers) else centers


def _fuse_one(sample: Array, fit: _Fit, *, final: bool) -> _Fit:
    """Join the two groups that cost least. A `final` step lets several pairs settle before it chooses."""
    shares = fit.sizes / fit.sizes.sum()
    costs = _FIT * np.log1p(_ward_costs(fit.centers, fit.sizes) / fit.scatter)
    costs += _entropy(shares[:, None] + shares) - _entropy(shares)[:, None] - _entropy(shares)
    pairs = sorted(combinations(range(len(shares)), 2), key=lambda pair: costs[pair])[: _TRIES if final else 1]
    fits = [_settle(sample, _join(fit.centers, fit.sizes, pair)[0], _STEPS if final else _FEW_STEPS) for pair in pairs]
    return min(fits, key=lambda fit: fit.cost)


def _entropy(shares: Array) -> Array:
    return -shares * np.log(shares)


def _means(sample: Array, labels: Array, count: int) -> tuple[Array, Array]:
    """The centers and sizes of the groups that are not empty."""
    centers, sizes = class_means(sample, labels, count - 1)
    return centers[sizes > 0], sizes[sizes > 0]


def _settle(sample: Array, centers: Array, steps: int) -> _Fit:
    """Move each center to the mean of the colors nearest to it."""
    for _ in range(steps):
        labels, squares = nearest(sample, centers)
        before, (centers, sizes) = centers, _means(sample, labels, len(centers))
        if len(before) == len(centers) and np.abs(centers - before).max() < 1e-3:
            break
    return _Fit(centers, sizes, float(squares.sum()) + 1e-9 * len(squares))


def _ward_costs(centers: Array, sizes: Array) -> Array:
    """The scatter that joining each pair would add."""
    return separations(centers) ** 2 * np.outer(sizes, sizes) / (sizes[:, None] + sizes)


def _join(centers: Array, sizes: Array, which: tuple[int, int]) -> tuple[Array, Array]:
    pair = list(which)
    center = sizes[pair] @ centers[pair] / sizes[pair].sum()
    return np.vstack([np.delete(centers, pair, 0), center]), np.append(np.delete(sizes, pair), sizes[pair].sum())


def _split(sample: Array, centers: Array) -> Array:
    """Halve the most scattered group along its longest axis, unless each group is a single color."""
    labels, squares = nearest(sample, centers)
    widest = np.bincount(labels, squares).argmax()
    members = np.flatnonzero(labels == widest)
    offsets = sample.take(members, 1) - centers[widest, :, None]
    along = np.linalg.eigh(offsets @ offsets.T)[1][:, -1] @ offsets
    labels[members[along > along.mean()]] = len(centers)
    return _means(sample, labels, len(centers) + 1)[0] if np.ptp(along) > 1e-6 else centers


def apart(sample: Array, centers: Array, redundancy: float = 1.0) -> bool:
    """Whether, for each two classes, the histogram of their colors along the line between them has a real valley.

    Objects of uneven brightness fade into their background with no valley, so the largest class only has to be narrow.
    `redundancy` is the number of sampled pixels that are worth one independent pixel.
    """
    distances = separations(centers)
    if distances.min() < _CLOSEST:
        return False
    labels, _ = nearest(sample, centers)
    members = [sample.compress(labels == label, 1) for label in range(len(centers))]
    by_size = sorted(range(len(centers)), key=lambda label: -members[label].size)
    for a, b in combinations(by_size, 2):
        line = (centers[b] - centers[a]) / distances[a, b] ** 2
        own, other = (line @ (members[label] - centers[a, :, None]) for label in (a, b))
        if a == by_size[0] and own.std() < _NARROW:
            continue
        counts = np.histogram(np.append(own, other), 24, (-0.25, 1.25))[0]
        roots = np.sqrt(blur(counts / redundancy, 1.0))
        valley = 6 + int(roots[6:18].argmin())  # in the middle three quarters of the way
        lower_peak = min(roots[:valley].max(), roots[valley:].max())
        if lower_peak - roots[valley] < max(_BEYOND_CHANCE, _VISIBLE * lower_peak):
            return False
    return True
