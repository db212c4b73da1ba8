"""The merge tree of a spanning forest. Nothing here touches pixels.

Nodes 1..n are the basins, node n+1+e is the region that edge e makes, and node 0 is the outside.
"""

from functools import cached_property

import numpy as np

from ..jit import address, kernel, prefetch
from ..tiles.grid import Array
from ..union_find import find_roots
from .sorting import take_rows

SUM, MINIMUM = range(2)

_AHEAD = 63  # edges: their ends lie anywhere in memory, so they are fetched before they are needed
_ONE_ZONE = np.empty(0, np.int32)


def spanning_forest(pairs: Array) -> Array:
    """The indices of the pairs, taken in order, that close no cycle."""
    if len(pairs) == 0:
        return np.empty(0, np.int64)
    least = pairs.min()  # a tile's basins span few of all the ids
    pairs = pairs - least if least > 1 else pairs
    return merge_in_order(pairs, int(pairs.max()))[0]


def grow_markers(edges: Array, owners: Array, zones: Array = _ONE_ZONE) -> tuple[Array, Array]:
    """Merge `edges` in order, never two owned sets. Return each node's owner, or 0, and the first node of its set.

    With int32 `zones`, only the edges within one zone above 0 merge.
    """
    owners, parents = owners.copy(), np.arange(len(owners), dtype=np.uint32)
    _grow_markers(edges.view(np.uint32), zones, parents, owners)
    return owners, parents.view(np.int32)


def merge_in_order(pairs: Array, basins: int) -> tuple[Array, Array]:
    """The indices of the pairs that close no cycle, and the two nodes that each of those joins."""
    most = min(len(pairs), basins)
    kept, children = np.empty(most, np.int64), np.empty((most, 2), np.int32)
    count = _kruskal(pairs.view(np.uint32), np.arange(basins + 1, dtype=np.uint32), kept, children)
    return kept[:count], children[:count]


class Tree:
    """The regions that appear as the edges of a forest merge in order."""

    def __init__(self, edges: Array, areas: Array, children: Array | None = None) -> None:
        self.edges = edges
        self.basins = len(areas) - 1
        self.basin_areas = areas
        #: (m, 2): the two nodes that each edge joins.
        self.children = merge_in_order(edges, self.basins)[1] if children is None else children
        self.size = self.basins + 1 + len(edges)

    def accumulate(self, values: Array, how: int = SUM) -> Array:
        """Combine, for each node, the values below it. They are given for the basins, or for all nodes."""
        totals = np.full(self.size, (0, np.inf)[how], np.float64)
        totals[: len(values)] = values
        _accumulate(self.children, totals, how)
        return totals

    def sides(self, values: Array) -> Array:
        """(m, 2): the values of the two nodes that each edge joins."""
        return take_rows(values, self.children.reshape(-1)).reshape(-1, 2)

    @cached_property
    def areas(self) -> Array:
        """The pixel count of each node."""
        return self.accumulate(self.basin_areas)

    @property
    def parents(self) -> Array:
        """The node above each; `size` above a root."""
        parents = np.full(self.size, self.size, np.int32)
        parents[self.children] = np.arange(self.basins + 1, self.size, dtype=np.int32)[:, None]
        return parents

    @cached_property
    def roots(self) -> Array:
        """The top node of each part of the forest."""
        if len(self.edges) == self.basins - 1:
            return np.array([self.size - 1])
        roots = np.flatnonzero(self.parents == self.size)[1:]
        if len(roots) < 2:
            return roots
        # In the order of their first basins, which no reevaluation changes.
        return roots[np.argsort(self.accumulate(np.arange(self.basins + 1), MINIMUM)[roots])]

    def region_ids(self, merged: int) -> Array:
        """The region of each node below the level at which the first `merged` edges have merged.

        Regions are numbered from the top down, and the larger side keeps its id at each split.
        """
        ids = np.zeros(self.size, np.int32)
        ids[self.roots] = np.arange(1, len(self.roots) + 1)
        _number(self.children, self.areas, merged, len(self.roots), ids)
        return ids

    def depth_first(self) -> tuple[Array, Array]:
        """Each basin's rank, 1..n, in depth-first order; and for each rank, the node that joins it to the next.

        Between two parts of the forest, and after the outside's rank 0, that node is `size`.
        """
        counts = self.accumulate(np.ones(self.basins + 1)).astype(np.int32)
        ranks = np.zeros(self.size, np.int32)
        ranks[self.roots] = np.cumsum(counts[self.roots]) - counts[self.roots] + 1
        joins = np.full(self.basins + 1, self.size, np.int32)
        _rank(self.children, counts, ranks, joins)
        return ranks[: self.basins + 1], joins


@kernel
def _kruskal(pairs: Array, parents: Array, kept: Array, children: Array) -> int:
    """A root's entry in `parents` is its region's node, which follows all basins. One array misses the cache less."""
    count, base = 0, address(parents)
    for i in range(len(pairs)):
        if i + _AHEAD < len(pairs):
            for end in range(2):
                prefetch(base + 4 * np.int64(pairs[i + _AHEAD, end]))
                later, sooner = pairs[i + _AHEAD * 2 // 3, end], pairs[i + _AHEAD // 3, end]
                sooner = min(sooner, parents[sooner])
                prefetch(base + 4 * np.int64(min(later, parents[later])))
                prefetch(base + 4 * np.int64(min(sooner, parents[sooner])))
        first, second = pairs[i, 0], pairs[i, 1]
        a, b = find_roots(parents, first, second)
        root = min(a, b)
        if a != b:
            kept[count], children[count, 0], children[count, 1] = i, parents[a], parents[b]
            parents[first] = parents[second] = parents[max(a, b)] = root
            parents[root] = len(parents) + count
            count += 1
    return count


@kernel
def _accumulate(children: Array, totals: Array, how: int) -> None:
    """From the basins up: children come before their parent."""
    first, base = len(totals) - len(children), address(totals)
    for edge in range(len(children)):
        for side in range(2):
            prefetch(base + 8 * np.int64(children[min(edge + _AHEAD, len(children) - 1), side]))
        own, left, right = totals[first + edge], totals[children[edge, 0]], totals[children[edge, 1]]
        totals[first + edge] = own + left + right if how == SUM else min(own, left, right)


@kernel
def _number(children: Array, areas: Array, merged: int, parts: int, ids: Array) -> None:
    """From the top down: both sides inherit the id, but at an unmerged edge the smaller gets a new one."""
    first, base = len(ids) - len(children), address(ids)
    for edge in range(len(children) - 1, -1, -1):
        for side in range(2):
            prefetch(base + 4 * np.int64(children[max(edge - _AHEAD, 0), side]))
        left, right = children[edge, 0], children[edge, 1]
        ids[left] = ids[right] = ids[first + edge]
        if edge >= merged:
            ids[left if areas[left] < areas[right] else right] = parts + len(children) - edge


@kernel
def _grow_markers(edges: Array, zones: Array, parents: Array, owners: Array) -> None:
    """A set's owner is kept at its root, and handed down to the members at the end."""
    for edge in range(len(edges)):
        first, second = edges[edge, 0], edges[edge, 1]
        if len(zones) == 0 or 0 < zones[first] == zones[second]:
            a, b = find_roots(parents, first, second)
            if (owners[a] == 0) | (owners[b] == 0):
                parents[first] = parents[second] = parents[max(a, b)] = root = min(a, b)
                owners[root] = owners[a] + owners[b]
    for node in range(len(owners)):
        root = parents[node] = parents[parents[node]]
        owners[node] = owners[root]


@kernel
def _rank(children: Array, counts: Array, ranks: Array, joins: Array) -> None:
    """From the top down: the left side takes its parent's first ranks, and the right side the rest."""
    first = len(ranks) - len(children)
    for edge in range(len(children) - 1, -1, -1):
        left, right = children[edge, 0], children[edge, 1]
        ranks[left] = ranks[first + edge]
        ranks[right] = ranks[left] + counts[left]
        joins[ranks[right] - 1] = first + edge
