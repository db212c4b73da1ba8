"""The color watershed (eq. 5): seeds grow in order of f = (1 − α) × color distance + α × gradient.

A pixel next to a class is offered to it at the cost f of that moment, and keeps its cheapest offer. Costs are rounded
down to one of `LEVELS` steps and served first come, first served, so that the queue takes constant time a pixel.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..feedback import report
from ..grid import Array
from ..jit import inline, kernel
from ..threads import map_threads
from .pixels import Pixels, class_totals, fixed_runs

LEVELS = 1024
OUTSIDE = -1  # in a seed image: a pixel that no class may take

# While a pixel waits, its label holds its offer instead: -(class × LEVELS + level).
_CHUNK = 64  # each level's queue is a chain of chunks, whose last slot names the next
_BATCH = 1 << 20  # pixels between two progress reports
_FREE, _FRONT, _LEFT, _ITERATION, _SCANNED = range(5)
_ALPHA, _SPENT, _RATIOS, _INITIAL = range(4)


class Growth(NamedTuple):
    labels: Array  # 0 where no seed could reach, and OUTSIDE where the seeds had it
    alphas: Array  # the α of each iteration
    means: Array  # row k is class k's final color; infinite if it has no pixel


def grow(planes: Array, gradient: Array, seeds: Array, *, alpha: float | None = None) -> Growth:
    """Give every reachable pixel the class of a face neighbor, cheapest first, updating the class means on the way.

    `planes` is float32 (C, z, y, x) in 0..1, and `gradient` is float32 (z, y, x) in any unit. `seeds` is int32, with
    classes from 1 and 0 for the pixels to label. `alpha` is fixed, or None to adapt it.
    """
    labels = seeds.copy()
    flat, colors, slopes = labels.reshape(-1), planes.reshape(len(planes), -1), gradient.reshape(-1)
    totals = class_totals(Pixels.of(colors, 0), flat, max(int(flat.max()), 0))
    waiting = int(totals[0, -1])
    means = (totals[:, :-1] / np.maximum(totals[:, -1:], 1)).astype(np.float32)
    means[0] = means[totals[:, -1] == 0] = np.inf
    seeded = means[np.isfinite(means[:, 0])]
    if not waiting or not len(seeded):
        return Growth(labels, np.array([alpha or 0.0]), means)

    steepest = float(slopes.max())
    scales = (len(planes) ** -0.5, 1 / steepest if steepest else 0.0)
    sums = np.array([alpha or 0.0, 0.0, 0.0, 0.0])
    if alpha is None:
        distances = map_threads(
            lambda run: _sum_nearest(colors, flat, seeded, run.start, run.stop), fixed_runs(flat.size)
        )
        sums[_INITIAL] = sum(distances) * scales[0]

    # Room for the worst case. Only the pages that are used are ever touched.
    pool = np.empty(
        2 * np.count_nonzero(np.array(seeds.shape) > 1) * waiting * 33 // 32 + 2 * LEVELS * _CHUNK, np.int32
    )
    heads = np.arange(LEVELS, dtype=np.int64) * _CHUNK
    queue = (pool, heads, heads.copy(), np.zeros(LEVELS // 64, np.uint64))
    counts = np.array([LEVELS, 0, 0, 0, 0], np.int64)
    alphas = np.empty(waiting + 1)
    alphas[0] = sums[_ALPHA]
    taken = 0
    while True:
        taken += _advance(colors, slopes, flat, seeds.shape, scales, totals, means, queue, counts, sums, alphas)
        report(taken / waiting)
        if not counts[_FRONT]:
            return Growth(labels, alphas[: max(counts[_ITERATION], 1)].copy(), means)


@inline
def _squared_distance(colors: Array, pixel: int, means: Array, label: int) -> np.float32:
    total = np.float32(0)
    for channel in range(len(colors)):
        difference = colors[channel, np.uint64(pixel)] - means[np.uint64(label), channel]
        total += difference * difference
    return total


@kernel
def _sum_nearest(colors: Array, labels: Array, means: Array, start: int, stop: int) -> float:
    total = 0.0
    for pixel in range(start, stop):
        if labels[np.uint64(pixel)] == 0:
            least = np.float32(np.inf)
            for label in range(len(means)):
                least = min(least, _squared_distance(colors, pixel, means, label))
            total += np.sqrt(least)
    return total


@inline
def _cost(
    colors: Array, slopes: Array, pixel: int, means: Array, label: int, scales: tuple[float, float], alpha: float
) -> float:
    distance = np.sqrt(_squared_distance(colors, pixel, means, label))
    return (1 - alpha) * scales[0] * distance + alpha * scales[1] * slopes[np.uint64(pixel)]


@inline
def _neighbor(pixel: int, z: int, y: int, x: int, shape: tuple[int, ...], side: int) -> int:
    """The face neighbor on one of six sides, in raster order; the pixel itself where the image ends."""
    if side == 0:
        return pixel - shape[1] * shape[2] * (z > 0)
    if side == 1:
        return pixel - shape[2] * (y > 0)
    if side == 2:
        return pixel - (x > 0)
    if side == 3:
        return pixel + (x + 1 < shape[2])
    if side == 4:
        return pixel + shape[2] * (y + 1 < shape[1])
    return pixel + shape[1] * shape[2] * (z + 1 < shape[0])


@inline
def _offer(labels: Array, pixel: int, label: int, cost: float, queue: tuple[Array, ...], counts: Array) -> None:
    pool, _, tails, filled = queue
    level = min(int(cost * LEVELS), LEVELS - 1)
    held = -labels[np.uint64(pixel)]
    if held == 0 or level < held & (LEVELS - 1):
        counts[_FRONT] += held == 0
        labels[np.uint64(pixel)] = -(label * LEVELS + level)
        tail = tails[level]
        pool[tail] = pixel
        tail += 1
        if tail & (_CHUNK - 1) == _CHUNK - 1:
            pool[tail] = counts[_FREE]
            tail = counts[_FREE] * _CHUNK
            counts[_FREE] += 1
        tails[level] = tail
        filled[level >> 6] |= np.uint64(1) << np.uint64(level & 63)


@inline
def _pop(queue: tuple[Array, ...]) -> int:
    pool, heads, tails, filled = queue
    word = 0
    while not filled[word]:
        word += 1
    level = word * 64 + np.int64(trailing_zeros(filled[word]))
    head = heads[level]
    pixel = pool[head]
    head += 1
    if head & (_CHUNK - 1) == _CHUNK - 1:
        head = pool[head] * _CHUNK
    heads[level] = head
    filled[word] ^= np.uint64(head == tails[level]) << np.uint64(level & 63)
    return pixel


@kernel
def _advance(
    colors: Array,
    slopes: Array,
    labels: Array,
    shape: tuple[int, ...],
    scales: tuple[float, float],
    totals: Array,
    means: Array,
    queue: tuple[Array, ...],
    counts: Array,
    sums: Array,
    alphas: Array,
) -> int:
    """Label up to a batch of pixels and return how many. The first call queues the pixels that touch a seed."""
    alpha = sums[_ALPHA]
    if not counts[_SCANNED]:
        counts[_SCANNED] = 1
        pixel = 0
        for z in range(shape[0]):
            for y in range(shape[1]):
                for x in range(shape[2]):
                    if labels[np.uint64(pixel)] == 0:
                        for side in range(6):
                            label = labels[np.uint64(_neighbor(pixel, z, y, x, shape, side))]
                            if label > 0 and label != -labels[np.uint64(pixel)] >> 10:
                                cost = _cost(colors, slopes, pixel, means, label, scales, alpha)
                                _offer(labels, pixel, label, cost, queue, counts)
                    pixel += 1

    taken = 0
    while counts[_FRONT] and taken < _BATCH:
        pixel = _pop(queue)
        label = -labels[np.uint64(pixel)] >> 10
        if label <= 0:  # a cheaper offer came first
            continue
        if not counts[_LEFT]:
            counts[_LEFT] = counts[_FRONT]
            alphas[counts[_ITERATION]] = alpha
            counts[_ITERATION] += 1
        taken += 1
        counts[_FRONT] -= 1
        counts[_LEFT] -= 1
        labels[np.uint64(pixel)] = label
        sums[_SPENT] += _cost(colors, slopes, pixel, means, label, scales, alpha)
        totals[label, -1] += 1
        share = 1 / totals[label, -1]
        for channel in range(len(colors)):
            totals[label, channel] += colors[channel, np.uint64(pixel)]
            means[label, channel] = totals[label, channel] * share

        row, x = np.uint32(pixel) // np.uint32(shape[2]), np.uint32(pixel) % np.uint32(shape[2])
        z, y = np.uint32(row) // np.uint32(shape[1]), np.uint32(row) % np.uint32(shape[1])
        for side in range(6):
            other = _neighbor(pixel, np.int64(z), np.int64(y), np.int64(x), shape, side)
            held = -labels[np.uint64(other)]
            if held == 0 or (held >= LEVELS and held >> 10 != label):
                _offer(labels, other, label, _cost(colors, slopes, other, means, label, scales, alpha), queue, counts)

        if not counts[_LEFT] and sums[_INITIAL]:
            sums[_RATIOS] += min(sums[_SPENT] / sums[_INITIAL], 1.0)
            sums[_SPENT] = 0.0
            alpha = sums[_ALPHA] = sums[_RATIOS] / (counts[_ITERATION] + 1)
    return taken
