"""The color watershed (eq. 5): seeds grow in order of f = (1 − α) × color distance + α × gradient.

A pixel next to a class is offered to it at the cost f of that moment, and keeps its cheapest offer. Costs are rounded
down to one of `LEVELS` steps and served first come, first served, so that the queue takes constant time a pixel.
"""

from typing import NamedTuple

import numpy as np

from ..feedback import report
from ..jit import Integer, address, inline, kernel, lowest_bit, prefetch
from ..tiles.grid import Array
from ..tiles.threads import map_slices
from .centers import class_means, nearest

_BITS = 10
LEVELS = 1 << _BITS
OUTSIDE = -1  # in a seed image: a pixel that no class may take

# While a pixel waits, its label holds its offer instead: -(class × LEVELS + level).
_AHEAD = 10  # entries: the queue leaps about the image, so memory is fetched before it is needed
_CHUNK = 256  # each level's queue is a chain of chunks, whose last slot names the next
_LINK = _CHUNK - 1
_BATCH = 1 << 20  # pixels between two progress reports
_FREE, _FRONT, _LEFT, _ITERATION = range(4)  # places in `counts`; _LEFT pixels remain in this iteration
_ALPHA, _SPENT, _RATIOS, _INITIAL = range(4)  # places in `sums`: α, V_k, the sum of V_k / V_0, and V_0


class Growth(NamedTuple):
    labels: Array  # 0 where no seed could reach, and OUTSIDE where the seeds had it
    alphas: Array  # the α of each iteration
    means: Array  # row k is class k's final color; infinite if it has no pixel


class _Image(NamedTuple):
    """Flat arrays, and what scales the two terms of f to 0..1."""

    colors: Array
    slopes: Array
    labels: Array
    shape: tuple[int, ...]
    scales: tuple[float, float]


class _Queue(NamedTuple):
    pool: Array  #: the chunks
    ends: Array  #: each level's head and tail in the pool
    filled: Array  #: a bit for each level that holds a pixel
    counts: Array


def grow(planes: Array, gradient: Array, seeds: Array, *, alpha: float | None = None) -> Growth:
    """Give every reachable pixel the class of a face neighbor, cheapest first, updating the class means on the way.

    `planes` is float32 (C, z, y, x) in 0..1, and `gradient` is float32 (z, y, x) in any unit. `seeds` is int32, with
    classes from 1 and 0 for the pixels to label. `alpha` is fixed, or None to adapt it.
    """
    labels = seeds.copy()
    flat, colors, slopes = labels.reshape(-1), planes.reshape(len(planes), -1), gradient.reshape(-1)
    means, sizes = class_means(colors, flat, max(int(flat.max()), 0))
    totals, waiting = np.column_stack([means * sizes[:, None], sizes]), int(sizes[0])
    means = means.astype(np.float32)
    means[0] = means[sizes == 0] = np.inf
    seeded = means[np.isfinite(means[:, 0])]
    if not waiting or not len(seeded):
        return Growth(labels, np.array([alpha or 0.0]), means)

    def distance_to_seeds(part: slice) -> float:
        squares = nearest(colors.take(part.start + np.flatnonzero(flat[part] == 0), 1), seeded)[1]
        return float(np.sqrt(squares).sum(dtype=float))

    steepest = float(slopes.max())
    image = _Image(colors, slopes, flat, seeds.shape, (len(planes) ** -0.5, 1 / steepest if steepest else 0.0))
    initial = sum(map_slices(distance_to_seeds, flat.size)) * image.scales[0] if alpha is None else 0.0
    sums, alphas = np.array([alpha or 0.0, 0.0, 0.0, initial]), np.empty(waiting + 1)
    alphas[0] = sums[_ALPHA]
    sides = 2 * sum(length > 1 for length in seeds.shape)
    # Room for the worst case. Only the pages that are used are ever touched.
    pool = np.empty(sides * waiting * 65 // 64 + 2 * LEVELS * _CHUNK, np.int32)
    ends, counts = np.repeat(np.arange(LEVELS) * _CHUNK, 2).reshape(LEVELS, 2), np.array([LEVELS, 0, 0, 0])
    queue = _Queue(pool, ends, np.zeros(LEVELS // 64, np.uint64), counts)
    shore, taken = np.flatnonzero(borders(flat == 0, seeds.shape) & (flat > 0)), 0
    while len(shore) or counts[_FRONT]:
        taken += _advance(image, queue, (totals, means), shore, _BATCH, sums, alphas)
        shore = shore[:0]
        report(taken / waiting)
    return Growth(labels, alphas[: max(counts[_ITERATION], 1)].copy(), means)


def borders(flat: Array, shape: tuple[int, ...]) -> Array:
    """Mark the pixels whose face neighbor has another value, and a few more where a row wraps to the next."""
    marked = np.zeros(len(flat), bool)
    for stride in {1, shape[2], shape[1] * shape[2]}:
        differs = flat[stride:] != flat[:-stride]
        marked[stride:] |= differs
        marked[:-stride] |= differs
    return marked


@inline
def _cost(image: _Image, pixel: Integer, means: Array, label: Integer, alpha: float) -> float:
    square = np.float32(0)
    for channel in range(len(image.colors)):
        difference = image.colors[channel, np.uint64(pixel)] - means[np.uint64(label), channel]
        square += difference * difference
    return (1 - alpha) * image.scales[0] * np.sqrt(square) + alpha * image.scales[1] * image.slopes[np.uint64(pixel)]


@kernel
def _advance(
    image: _Image, queue: _Queue, classes: tuple[Array, Array], shore: Array, batch: int, sums: Array, alphas: Array
) -> int:
    """Let the seeds in `shore` make their offers, then label up to `batch` pixels and return how many.

    Each turn pops the cheapest offer, gives its pixel to the class and moves that class's mean; then the pixel makes
    offers to its neighbors. Indices are unsigned where it counts, since those need no check for wrapping.
    """
    (colors, slopes, labels, shape, _), (pool, ends, filled, counts), (totals, means) = image, queue, classes
    front, left, alpha = counts[_FRONT], counts[_LEFT], sums[_ALPHA]
    width, area = shape[2], shape[1] * shape[2]
    steps = (-area, -width, -1, 1, width, area)
    at_labels, at_slopes, at_colors = address(labels), address(slopes), address(colors)
    offered = taken = 0
    while offered < len(shore) or (front and taken < batch):
        if offered < len(shore):
            pixel = shore[offered]
            label = np.int64(labels[pixel])
            offered += 1
        else:
            word = 0
            while not filled[word]:
                word += 1
            level = np.uint64(word * 64 + np.int64(lowest_bit(filled[word])))
            head = ends[level, 0]
            pixel = np.int64(pool[np.uint64(head)])
            soon = head + _AHEAD
            if soon < ends[level, 1]:  # past a chunk's end this fetches in vain, which is harmless
                for row in range(-1, 2):
                    offset = 4 * (pool[np.uint64(soon)] + row * area)
                    prefetch(at_labels + offset)
                    prefetch(at_slopes + offset)
                    for channel in range(len(colors)):
                        prefetch(at_colors + offset + 4 * channel * len(labels))
            head += 1
            if head & _LINK == _LINK:
                head = np.int64(pool[np.uint64(head)]) * _CHUNK
            ends[level, 0] = head
            filled[word] ^= np.uint64(head == ends[level, 1]) << (level & np.uint64(63))
            label = -np.int64(labels[np.uint64(pixel)]) >> _BITS
            if label <= 0:  # a cheaper offer came first
                continue

            if not left:  # an iteration begins
                if counts[_ITERATION] and sums[_INITIAL]:
                    sums[_RATIOS] += min(sums[_SPENT] / sums[_INITIAL], 1.0)
                    sums[_SPENT], alpha = 0.0, sums[_RATIOS] / (counts[_ITERATION] + 1)
                left, alphas[counts[_ITERATION]] = front, alpha
                counts[_ITERATION] += 1
            taken, front, left = taken + 1, front - 1, left - 1
            labels[np.uint64(pixel)] = label
            sums[_SPENT] += _cost(image, pixel, means, label, alpha)
            own = np.uint64(label)
            totals[own, len(colors)] += 1
            share = 1 / totals[own, len(colors)]
            for channel in range(len(colors)):
                totals[own, channel] += colors[channel, np.uint64(pixel)]
                means[own, channel] = totals[own, channel] * share

        x, place = np.uint32(pixel) % np.uint32(width), np.uint32(pixel) % np.uint32(area)
        exists = (pixel >= area, place >= width, x > 0, x + 1 < width, place + width < area, pixel + area < len(labels))
        wanting = 0  # a bit for each side, gathered without branches, which could not be predicted
        for side in range(6):
            held = -np.int64(labels[np.uint64(pixel + steps[side] * exists[side])])
            wanting |= ((held == 0) | ((held >= LEVELS) & (held >> _BITS != label))) << side
        while wanting:
            other = pixel + steps[np.uint64(lowest_bit(wanting))]
            wanting &= wanting - 1
            offer = min(int(_cost(image, other, means, label, alpha) * LEVELS), LEVELS - 1)
            held = -np.int64(labels[np.uint64(other)])
            if held == 0 or offer < held & (LEVELS - 1):
                front += held == 0
                labels[np.uint64(other)] = -(label * LEVELS + offer)
                level = np.uint64(offer)
                tail = ends[level, 1]
                pool[np.uint64(tail)] = other
                tail += 1
                if tail & _LINK == _LINK:
                    pool[np.uint64(tail)] = counts[_FREE]
                    tail = counts[_FREE] * _CHUNK
                    counts[_FREE] += 1
                ends[level, 1] = tail
                filled[offer >> 6] |= np.uint64(1) << np.uint64(offer & 63)
    counts[_FRONT], counts[_LEFT], sums[_ALPHA] = front, left, alpha
    return taken
