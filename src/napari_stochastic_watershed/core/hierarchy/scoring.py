"""Scores against true labels for every level of a hierarchy at once, from its tree rather than its pixels.

Each function returns one score for each number of merged edges that it is asked about.
"""

from typing import NamedTuple

import numpy as np

from ..jit import kernel
from ..tiles.fields import Field
from ..tiles.grid import Array
from ..tiles.runs import row_runs
from .ancestors import Ancestors
from .partition import Partition
from .tree import MAXIMUM, Tree

#: A region that overlaps a true one by less than this is taken not to cover it at all.
_LEAST_IOU = 0.002


class Overlaps(NamedTuple):
    """The pixel count of each pair of a region and a true object that occurs. Region 0 is outside the mask."""

    regions: Array
    objects: Array
    pixels: Array
    #: The pixel count of each true object, numbered from 0.
    sizes: Array

    @classmethod
    def of(cls, partition: Partition, truth: Field) -> "Overlaps":
        """For the basins, and int32 labels in which 0 is no object."""

        def count(basins: Array, labels: Array) -> tuple[Array, Array]:
            pairs = labels.astype(np.int64) << 32 | basins
            starts, lengths = row_runs(pairs)
            return pairs.reshape(-1)[starts], lengths

        pairs, lengths = map(np.concatenate, zip(*partition.space.gather(count, partition.labels, truth), strict=True))
        labeled = pairs >> 32 > 0
        pairs, index = np.unique(pairs[labeled], return_inverse=True)
        objects, pixels = np.unique(pairs >> 32, return_inverse=True)[1], np.bincount(index, lengths[labeled])
        return cls((pairs & 0xFFFFFFFF).astype(np.int32), objects, pixels, np.bincount(objects, pixels))


class Comparison:
    """A tree beside the truth.

    A true object's overlap changes only at the nodes where two of its pieces meet. With its basins in depth-first
    order, those are the lowest common ancestors of neighbors, so the pieces form a small tree of their own.
    """

    def __init__(self, tree: Tree, basins: Overlaps, kept: Array | None = None) -> None:
        ancestors = Ancestors(tree)
        order = np.argsort(basins.objects * (tree.basins + 1) + ancestors.ranks[basins.regions])
        regions, objects, pixels = (column[order] for column in basins[:3])
        left = np.flatnonzero(objects[1:] == objects[:-1])
        meetings = ancestors.of_pairs(np.stack([regions[left], regions[left + 1]], axis=1))
        by_time = np.argsort(meetings, kind="stable")[: np.count_nonzero(meetings < tree.size)]
        left, meetings = left[by_time], meetings[by_time]
        self.tree = tree
        self.pieces = Tree(np.stack([left + 1, left + 2], axis=1).astype(np.int32), np.append(0, pixels))
        #: A row for each node of `pieces` but its node 0.
        self.overlaps = Overlaps(
            np.append(regions, meetings), np.append(objects, objects[left]), self.pieces.areas[1:], basins.sizes
        )
        #: Whether each node would count as an object in the result.
        self.kept = np.arange(tree.size) > 0 if kept is None else kept

    def f1(self, merged: Array, iou: float = 0.5) -> Array:
        """Of objects that match by more than this intersection over union, which is at least one half."""
        nodes, objects, pixels, sizes = self.overlaps
        # A node matches if its area is below the limit that some overlap within it allows.
        limits = np.zeros(self.tree.size)
        np.maximum.at(limits, nodes, pixels * (1 + 1 / iou) - sizes[objects])
        matches = (self.tree.accumulate(limits, MAXIMUM) > self.tree.areas) & self.kept
        return 2 * _totals(self.tree, matches)[merged] / (_totals(self.tree, self.kept)[merged] + len(sizes))

    def variation_of_information(self, merged: Array) -> Array:
        """In bits, over the pixels of true objects."""
        nodes, _, pixels, sizes = self.overlaps
        leaves = self.pieces.basins
        areas = self.tree.accumulate(np.bincount(nodes[:leaves], pixels[:leaves], self.tree.basins + 1))
        joined = np.searchsorted(nodes[leaves:], self.tree.basins + 1 + merged)
        joint = _totals(self.pieces, _bits(self.pieces.areas))[joined]
        return (_totals(self.tree, _bits(areas))[merged] + _bits(sizes).sum() - 2 * joint) / sizes.sum()

    def best_overlaps(self, merged: Array, weights: Array) -> Array:
        """The weighted mean over true objects of the best intersection over union, for increasing `merged`."""
        tree, (nodes, _, _, sizes) = self.tree, self.overlaps
        ends = np.append(nodes, tree.size)[self.pieces.parents[1:] - 1]
        born = np.append(np.searchsorted(merged, np.arange(tree.size) - tree.basins), len(merged))
        best = np.zeros((len(sizes), len(merged)), np.float32)
        areas = np.where(self.kept, tree.areas, -1.0)
        _cover(self.overlaps, ends, tree.parents, areas, born, best)
        return weights @ best / weights.sum()


def _bits(counts: Array) -> Array:
    return counts * np.log2(np.maximum(counts, 1))


def _totals(tree: Tree, values: Array) -> Array:
    """The sum over the regions that exist after 0, 1, ... merges, of a value for each node."""
    values = values.astype(float)
    changes = values[tree.basins + 1 :] - tree.sides(values).sum(axis=1)
    return np.cumsum(np.append(values[: tree.basins + 1].sum(), changes))


@kernel
def _cover(overlaps: Overlaps, ends: Array, parents: Array, areas: Array, born: Array, best: Array) -> None:
    """Carry each overlap up the tree until it changes, and enter it at the levels at which each node is a region."""
    nodes, objects, pixels, sizes = overlaps
    for row in range(len(nodes)):
        node, own = nodes[row], objects[row]
        while node != ends[row] and pixels[row] > _LEAST_IOU * max(areas[node], sizes[own]):
            iou = pixels[row] / (areas[node] + sizes[own] - pixels[row]) if areas[node] > 0 else 0.0
            for level in range(born[node], born[parents[node]]):
                best[own, level] = max(best[own, level], iou)
            node = parents[node]
