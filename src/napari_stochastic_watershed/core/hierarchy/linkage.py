"""Average linkage on the region graph."""

import heapq

import numpy as np

from ..jit import Integer, inline, kernel
from ..tiles.grid import Array
from .graph import LENGTH, TOTAL, basin_pairs

_NONE = -1


def average_linkage(borders: Array, basins: int) -> tuple[Array, Array]:
    """Merge the two regions with the lowest mean along their whole border, again and again.

    `borders` is in the order of the passes. Returns the lowest border of each merge, and the merge's mean.
    """
    ends = basin_pairs(borders).reshape(-1).copy()  # border b has the ends 2b and 2b+1
    totals, lengths = borders[:, TOTAL].copy(), borders[:, LENGTH].copy()
    initial = totals / lengths
    adjacency = np.full(basins + 1, _NONE, np.int32), np.empty_like(ends), np.bincount(ends, minlength=basins + 1)
    index = np.full(2 << len(borders).bit_length(), _NONE, np.int32), np.empty(len(borders), np.int32)
    queue = initial, np.argsort(initial, kind="stable")
    kept, means = np.empty(basins, np.int64), np.empty(basins)
    count = _merge_lowest(ends, totals, lengths, np.arange(len(borders)), *adjacency, *index, *queue, kept, means)
    return kept[:count], np.maximum.accumulate(means[:count])


@inline
def _bucket(a: int, b: int, buckets: Array) -> int:
    mixed = np.uint64(np.int64(max(a, b)) << 32 | min(a, b)) * np.uint64(0x9E3779B97F4A7C15)
    return int(np.int64(mixed >> np.uint64(32)) & (len(buckets) - 1))


@kernel
def _merge_lowest(
    ends: Array,
    totals: Array,
    lengths: Array,
    lowest: Array,
    first_end: Array,
    next_end: Array,
    degrees: Array,
    buckets: Array,
    chained: Array,
    initial: Array,
    by_mean: Array,
    kept: Array,
    means: Array,
) -> int:
    """The region with fewer borders hands them to the other; a chained hash table finds the ones that both have.

    A border of length 0 is gone. Untouched borders wait in `by_mean`, so only changed ones need the heap.
    """
    for end in range(len(ends)):
        next_end[end], first_end[ends[end]] = first_end[ends[end]], end
    for border in range(len(lengths)):
        bucket = _bucket(ends[2 * border], ends[2 * border + 1], buckets)
        chained[border], buckets[bucket] = buckets[bucket], border
    heap: list[tuple[float, Integer]] = [(np.inf, len(lengths))]
    waiting = count = 0
    while waiting < len(by_mean) or len(heap) > 1:
        if waiting < len(by_mean) and (initial[by_mean[waiting]], by_mean[waiting]) < heap[0]:
            mean, border = initial[by_mean[waiting]], by_mean[waiting]
            waiting += 1
        else:
            mean, border = heapq.heappop(heap)
        if lengths[border] == 0 or totals[border] / lengths[border] != mean:
            continue
        kept[count], means[count], lengths[border] = lowest[border], mean, 0
        count += 1
        small, large = ends[2 * border], ends[2 * border + 1]
        if degrees[small] > degrees[large]:
            small, large = large, small
        following = first_end[small]
        while following != _NONE:
            end, following = following, next_end[following]
            moved, neighbor = np.int64(end >> 1), ends[end ^ 1]
            if lengths[moved] == 0:
                continue
            bucket = _bucket(large, neighbor, buckets)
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
                heapq.heappush(heap, (totals[twin] / lengths[twin], twin))
                continue
            old = _bucket(small, neighbor, buckets)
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
    return count
