"""The merge tree of a spanning forest. Nothing here touches pixels.

Nodes 1..n are the basins, node n+1+e is the region that edge e makes, and node 0 is the outside.
"""

from functools import cached_property

import numpy as np

from ..jit import Integer, inline, kernel, prefetch
from ..tiles.grid import Array
from .sorting import take_rows

SUM, MINIMUM, MAXIMUM = range(3)

_AHEAD = 32


def spanning_forest(pairs: Array) -> Array:
    """The indices of the pairs, taken in order, that close no cycle."""
    if len(pairs) == 0:
        return np.empty(0, np.int64)
    least = pairs.min()  # a tile's basins span few of all the ids
    pairs = pairs - least if least > 1 else pairs
    kept, _ = _merge(pairs, int(pairs.max()))
    return kept


def _merge(pairs: Array, basins: int) -> tuple[Array, Array]:
    most = min(len(pairs), basins)
    kept, children = np.empty(most, np.int64), np.empty((most, 2), np.int32)
    count = _kruskal(pairs.view(np.uint32), np.arange(-1, -basins - 2, -1, dtype=np.int32), kept, children)
    return kept[:count], children[:count]


class Tree:
    """The regions that appear as the edges of a forest merge in order."""

    def __init__(self, edges: Array, areas: Array) -> None:
        self.edges = edges
        self.basins = len(areas) - 1
        self.basin_areas = areas
        #: (m, 2): the two nodes that each edge joins.
        self.children = _merge(edges, self.basins)[1]
        self.size = self.basins + 1 + len(edges)

    def accumulate(self, values: Array, how: int = SUM) -> Array:
        """Combine, for each node, the values below it. They are given for the basins, or for all nodes."""
        totals = np.full(self.size, (0, np.inf, -np.inf)[how], np.float64)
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

    @cached_property
    def roots(self) -> Array:
        """The top node of each part of the forest."""
        if len(self.edges) == self.basins - 1:
            return np.array([self.size - 1])
        is_root = np.ones(self.size, bool)
        is_root[0] = is_root[self.children] = False
        roots = np.flatnonzero(is_root)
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

    def grow_markers(self, edges: Array, owners: Array) -> Array:
        """Merge `edges` in order, refusing to join different owners; return each node's owner, 0 if it has none."""
        owners = owners.copy()
        _grow_markers(edges.view(np.uint32), np.arange(len(owners), dtype=np.uint32), owners)
        return owners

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


@inline
def _root(parents: Array, node: Integer) -> Integer:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inline
def unite(parents: Array, a: Integer, b: Integer) -> None:
    """Join two sets under the lower root, so that a root precedes its members."""
    a, b = _root(parents, a), _root(parents, b)
    parents[max(a, b)] = min(a, b)


@inline
def _top(links: Array, node: Integer) -> Integer:
    while links[node] >= 0:
        parent = np.uint32(links[node])
        if links[parent] < 0:
            return parent
        links[node] = links[parent]
        node = np.uint32(links[parent])
    return node


@kernel
def _kruskal(pairs: Array, links: Array, kept: Array, children: Array) -> int:
    """`links` holds each basin's parent, or for a root the complement of its region's node: one array misses less."""
    count, base = 0, np.int64(links.ctypes.data)
    for i in range(len(pairs)):
        if i + _AHEAD < len(pairs):
            prefetch(base + 4 * np.int64(pairs[i + _AHEAD, 0]))
            prefetch(base + 4 * np.int64(pairs[i + _AHEAD, 1]))
            prefetch(base + 4 * np.int64(links[pairs[i + _AHEAD // 2, 0]]))
            prefetch(base + 4 * np.int64(links[pairs[i + _AHEAD // 2, 1]]))
        a, b = _top(links, pairs[i, 0]), _top(links, pairs[i, 1])
        if a != b:
            kept[count], children[count, 0], children[count, 1] = i, ~links[a], ~links[b]
            # The region made later is usually the larger, so hanging the other below it keeps paths short.
            root = a if links[a] < links[b] else b
            links[a] = links[b] = root
            links[root] = ~(len(links) + count)
            count += 1
    return count


@kernel
def _accumulate(children: Array, totals: Array, how: int) -> None:
    first = len(totals) - len(children)
    for edge in range(len(children)):
        own, left, right = totals[first + edge], totals[children[edge, 0]], totals[children[edge, 1]]
        if how == SUM:
            totals[first + edge] = own + left + right
        else:
            totals[first + edge] = min(own, left, right) if how == MINIMUM else max(own, left, right)


@kernel
def _number(children: Array, areas: Array, merged: int, parts: int, ids: Array) -> None:
    first = len(ids) - len(children)
    for edge in range(len(children) - 1, -1, -1):
        left, right = children[edge, 0], children[edge, 1]
        ids[left] = ids[right] = ids[first + edge]
        if edge >= merged:
            ids[left if areas[left] < areas[right] else right] = parts + len(children) - edge


@kernel
def _grow_markers(edges: Array, parents: Array, owners: Array) -> None:
    for edge in range(len(edges)):
        a, b = _root(parents, edges[edge, 0]), _root(parents, edges[edge, 1])
        if owners[a] == 0 and (owners[b] != 0 or b < a):
            parents[a] = b
        elif owners[b] == 0:
            parents[b] = a
    for node in range(len(owners)):
        owners[node] = owners[_root(parents, np.uint32(node))]


@kernel
def _rank(children: Array, counts: Array, ranks: Array, joins: Array) -> None:
    first = len(ranks) - len(children)
    for edge in range(len(children) - 1, -1, -1):
        left, right = children[edge, 0], children[edge, 1]
        ranks[left] = ranks[first + edge]
        ranks[right] = ranks[left] + counts[left]
        joins[ranks[right] - 1] = first + edge
