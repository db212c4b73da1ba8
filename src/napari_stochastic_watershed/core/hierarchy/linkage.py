"""Merging the cheapest pair of neighboring regions again and again, with costs that follow the merges."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from ..jit import Integer, inline, kernel
from ..tiles.grid import Array
from .graph import LENGTH, TOTAL, basin_pairs

_NONE = -1
#: Histograms of one surface differ by about this much.
_ALIKE = 0.02
#: A border no stronger than this share of the mean relief, such as one across a ramp, keeps a twentieth of its cost.
_USUAL, _DISCOUNT = 0.8, 20
#: A border is queued at this share of its cost, so that small falls need no new entry.
_SLACK = 0.9


class Looks(NamedTuple):
    """What regions look like, for a cost that also grows with their difference and their size."""

    roots: Array  #: the square root of each region's histogram
    areas: Array
    unit: float  #: the area of one object
    size_power: float


class _Graph(NamedTuple):
    """Border b has the ends 2b and 2b + 1. It is gone once its length is 0."""

    ends: Array  #: the region at each end
    totals: Array
    lengths: Array
    lowest: Array  #: the first of the given borders that each has taken in
    changed: Array  #: a list of the borders whose costs are out of date
    first_end: Array  #: a linked list of each region's ends...
    next_end: Array
    degrees: Array  #: ...and its length
    buckets: Array  #: a chained hash table from two regions to their border
    chained: Array


def average_linkage(borders: Array, basins: int) -> tuple[Array, Array]:
    """`merge_cheapest` for a region graph in the order of its passes, by the mean along each whole border."""
    return merge_cheapest(basin_pairs(borders), borders[:, TOTAL], borders[:, LENGTH], basins + 1)


def merge_cheapest(
    pairs: Array, totals: Array, lengths: Array, regions: int, looks: Looks | None = None
) -> tuple[Array, Array]:
    """Return the first of the given borders in each merge, and the merge's cost, raised to that of any earlier one.

    A border costs its total over its length, which is average linkage. With `looks`, which are used up, the totals are
    in multiples of the mean relief.
    """
    ends, count, costs = pairs.astype(np.int32).reshape(-1), len(pairs), totals / lengths
    degrees = np.bincount(ends, minlength=regions)
    lists = np.full(regions, _NONE, np.int32), np.empty_like(ends), degrees
    hashes = np.full(2 << count.bit_length(), _NONE, np.int32), np.empty(count, np.int32)
    graph = _Graph(ends, totals.copy(), lengths.copy(), np.arange(count), np.arange(count), *lists, *hashes)
    waiting = np.argsort(costs, kind="stable")[: count if looks is None else 0]
    queued = costs if looks is None else np.full(count, np.inf)
    kept, paid = np.empty(regions, np.int64), np.empty(regions)
    merges = _merge(graph, looks, waiting, costs[waiting], queued, kept, paid)
    return kept[:merges], np.maximum.accumulate(paid[:merges])


@inline
def _bucket(a: int, b: int, buckets: int) -> int:
    mixed = np.uint64(np.int64(max(a, b)) << 32 | min(a, b)) * np.uint64(0x9E3779B97F4A7C15)
    return int(np.int64(mixed >> np.uint64(32)) & (buckets - 1))


@inline
def _cost(looks: Looks | None, a: int, b: int, strength: float) -> float:
    """The border's strength; with `looks`, times the regions' Hellinger distance and a power of their size."""
    if looks is None:
        return strength
    roots, areas, unit, size_power = looks
    shared = 0.0
    for i in range(roots.shape[1]):
        shared += roots[a, i] * roots[b, i]
    distance = math.sqrt(max(1 - shared / math.sqrt(areas[a] * areas[b]), 0) + _ALIKE)
    size = areas[a] * areas[b] / (areas[a] + areas[b]) / unit
    return max(strength - _USUAL, strength / _DISCOUNT) * distance * size**size_power


@inline
def _heap_key(looks: Looks | None, lowest: Array, border: Integer) -> Integer:
    """What orders borders of equal cost. Its low 32 bits are the border."""
    return border if looks is None else lowest[border] << 32 | border


@kernel
def _merge(
    graph: _Graph, looks: Looks | None, waiting: Array, waiting_costs: Array, queued: Array, kept: Array, paid: Array
) -> int:
    """The region with fewer borders hands them to the other; the hash table finds the ones that both have.

    Untouched borders wait in order, so only changed ones need the heap. Without `looks`, those are the ones that both
    regions had. With them, all of the new region's change, and of equal costs the lowest border goes first.

    A background has thousands of borders, which each merge changes a little. So a border's entry, whose cost is in
    `queued`, need only be no higher than its true cost. When it comes up too early, it is put back.
    """
    ends, totals, lengths, lowest, changed, first_end, next_end, degrees, buckets, chained = graph
    for end in range(len(ends)):
        next_end[end], first_end[ends[end]] = first_end[ends[end]], end
    for border in range(len(lengths)):
        bucket = _bucket(ends[2 * border], ends[2 * border + 1], len(buckets))
        chained[border], buckets[bucket] = buckets[bucket], border
    heap: list[tuple[float, Integer]] = [(np.inf, 1 << 62)]
    served, count, changes = 0, 0, len(lengths) - len(waiting)
    while changes or served < len(waiting) or len(heap) > 1:
        for i in range(changes):
            border = changed[i]
            cost = _cost(looks, ends[2 * border], ends[2 * border + 1], totals[border] / lengths[border])
            if cost <= queued[border]:
                queued[border] = cost if looks is None else cost * _SLACK
                heapq.heappush(heap, (queued[border], _heap_key(looks, lowest, border)))
        if served < len(waiting) and (waiting_costs[served], waiting[served]) < heap[0]:
            cost, key = waiting_costs[served], waiting[served]
            served += 1
        else:
            cost, key = heapq.heappop(heap)
        border, changes = key & 0xFFFFFFFF, 0
        if lengths[border] == 0 or cost != queued[border]:  # gone, or a later entry stands for it
            continue
        small, large = ends[2 * border], ends[2 * border + 1]
        queued[border] = _cost(looks, small, large, totals[border] / lengths[border])
        if queued[border] != cost:
            heapq.heappush(heap, (queued[border], _heap_key(looks, lowest, border)))
            continue
        kept[count], paid[count], lengths[border] = lowest[border], cost, 0
        count += 1
        if degrees[small] > degrees[large]:
            small, large = large, small
        following = first_end[small]
        while following != _NONE:
            end, following = following, next_end[following]
            moved, neighbor = np.int64(end >> 1), ends[end ^ 1]
            if lengths[moved] == 0:
                continue
            bucket = _bucket(large, neighbor, len(buckets))
            twin = np.int64(buckets[bucket])
            while twin != _NONE:
                a, b = ends[2 * twin], ends[2 * twin + 1]
                if (a == large and b == neighbor) or (a == neighbor and b == large):
                    break
                twin = chained[twin]
            if twin != _NONE:
                totals[twin] += totals[moved]
                lengths[twin] += lengths[moved]
                lowest[twin], lengths[moved] = min(lowest[twin], lowest[moved]), 0
                changed[changes], changes = twin, changes + 1
                continue
            old = _bucket(small, neighbor, len(buckets))
            if buckets[old] == moved:
                buckets[old] = chained[moved]
            else:
                before = buckets[old]
                while chained[before] != moved:
                    before = chained[before]
                chained[before] = chained[moved]
            chained[moved], buckets[bucket] = buckets[bucket], moved
            ends[end], next_end[end], first_end[large] = large, first_end[large], end
            degrees[large] += 1
        if looks is not None:
            looks.areas[large] += looks.areas[small]
            for i in range(looks.roots.shape[1]):
                looks.roots[large, i] = math.sqrt(looks.roots[large, i] ** 2 + looks.roots[small, i] ** 2)
            following, changes = first_end[large], 0
            while following != _NONE:
                if lengths[following >> 1]:
                    changed[changes], changes = following >> 1, changes + 1
                following = next_end[following]
    return count
