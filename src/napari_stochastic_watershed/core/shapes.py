"""A step that favors the contours which cut a clump into ellipses."""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from .fields import box_corner
from .grid import Array
from .hierarchy import Hierarchy
from .measure import compact, row_runs
from .partition import Partition

#: A misfit that true objects have too.
_USUAL_MISFIT = 0.025
_GREATEST_GAIN = 3.0


@dataclass(frozen=True)
class Roundness:
    """Multiply each weight by how much worse an ellipse or ellipsoid fits the union than it fits the two sides."""

    def apply(self, hierarchy: Hierarchy) -> Hierarchy:
        tree, misfits = hierarchy.tree, _misfits(hierarchy) + _USUAL_MISFIT
        apart = np.average(tree.sides(misfits), axis=1, weights=tree.sides(tree.areas))
        return hierarchy.reweighted(hierarchy.weights * np.minimum(misfits[tree.basins + 1 :] / apart, _GREATEST_GAIN))


def _misfits(hierarchy: Hierarchy) -> Array:
    """For each node, by what share it falls short of the ellipse with its second moments, which no shape exceeds."""
    tree, ndim = hierarchy.tree, hierarchy.partition.grid.ndim
    areas = np.maximum(tree.areas, 1)
    means = [tree.accumulate(sums) / areas for sums in _moments(hierarchy.partition)]
    spread = np.empty((tree.size, ndim, ndim))
    for (i, j), product in zip(combinations_with_replacement(range(ndim), 2), means[ndim:], strict=True):
        spread[:, i, j] = spread[:, j, i] = product - means[i] * means[j] + (i == j) / 12
    ellipses = hierarchy.partition.grid.ball_size(2 * math.sqrt(ndim + 2)) * np.sqrt(abs(np.linalg.det(spread)))
    return np.maximum(1 - (areas / ellipses) ** (2 / ndim), 0)


def _moments(partition: Partition) -> Array:
    """Rows of each basin's sums of its coordinates, then of their products. They are whole numbers, and so exact."""
    tiles, labels, axes = partition.space.tiles, partition.labels, list(partition.grid.axes.values())
    pairs = list(combinations_with_replacement(axes, 2))

    def tile_sums(tile: int) -> tuple[Array, Array]:
        values = labels.read(tiles[tile])
        starts, lengths = row_runs(values)
        inside = np.flatnonzero(values.reshape(-1)[starts])
        starts, lengths = starts[inside], lengths[inside].astype(float)
        ids, index = compact(values.reshape(-1)[starts])
        middles = np.add(np.unravel_index(starts, values.shape), np.array(box_corner(tiles[tile]), float)[:, None])
        middles[2] += (lengths - 1) / 2
        terms = [middles[axis] * lengths for axis in axes] + [middles[i] * middles[j] * lengths for i, j in pairs]
        terms[-1] += (lengths * lengths - 1) * lengths / 12  # the spread within a run
        return ids, np.stack([np.bincount(index, term) for term in terms])

    sums = np.zeros((len(axes) + len(pairs), partition.count + 1))
    for ids, part in partition.space.map(tile_sums):
        sums[:, ids] += part
    return sums
