"""Weighing each doubtful pixel's own color against its neighbors' classes, for flat colors under pixel noise.

The growth lets one neighbor decide, which frays a noisy border, and smoothing leaves thin parts without seeds. Here a
pixel takes the class of least (color − mean)² / 2σ² − β × (share of its neighbors in that class): a Potts model.
"""

import numpy as np

from ..jit import kernel
from ..tiles.grid import Array
from ..tiles.threads import map_threads, shares, split
from .clusters import nearest
from .growth import borders
from .pixels import squared_distances
from .planes import Planes
from .seeds import transition_spans

_BETA = 7.0
_SUSPICION = 1.1  # times the vote of all neighbors
_SWEEPS = 2


def polish(planes: Planes, labels: Array, seeds: Array, means: Array, markers: Array | None) -> None:
    """Relabel the flat `labels` in place, and withdraw the `seeds` that are overruled. Markers stay.

    Row k of `means` is class k's color, or infinite. Pixels whose label has no such row neither change nor vote.
    """
    grid, values = planes.grid, planes.values
    variance = float(nearest(values.take(planes.picks, 1), means)[1].mean()) / len(values)
    vote, doubtful = np.float32(2 * variance * _BETA), np.empty(grid.size, bool)

    def find(run: slice) -> None:
        _doubt(values, labels, means, vote, run.start, np.empty((3, 1024), np.float32), doubtful[run])

    map_threads(find, shares(grid.size))
    pixels = np.flatnonzero(doubtful | borders(labels, grid.extent))
    if markers is not None:
        pixels = pixels[markers.reshape(-1)[pixels] == 0]
    before, sampled, moves = labels[pixels], labels[planes.picks], grid.neighbors(2)
    present = np.isfinite(means[:, 0])
    blends = present.copy()
    blends[present] = np.isfinite(transition_spans(means[present]))

    def sweep(slab: slice) -> None:
        start, stop = np.searchsorted(pixels, np.array([slab.start, slab.stop]) * (grid.size // grid.extent[0]))
        votes = np.zeros(len(means) + 32, np.float32)  # padded, so that no two threads share a cache line
        _sweep(values, labels, grid.extent, moves, means, blends, vote / len(moves), pixels[start:stop], votes)

    slabs = split(grid.extent[0], min(32, 1 + (grid.size >> 16)))
    for apart in [slabs[::2], slabs[1::2]] * _SWEEPS:  # slabs that run together do not touch
        map_threads(sweep, apart)
    erased = np.isin(before, np.setdiff1d(sampled, labels[planes.picks]))  # the user asked for these classes too
    labels[pixels[erased]] = before[erased]
    seeds[pixels[seeds[pixels] != labels[pixels]]] = 0


@kernel
def _doubt(
    values: Array, labels: Array, means: Array, vote: np.float32, first: int, scratch: Array, out: Array
) -> None:
    """Mark the pixels whose color could outweigh most of their neighbors."""
    squares, least, own = scratch[0], scratch[1], scratch[2]
    for start in range(0, len(out), len(own)):
        block, held = out[start : start + len(own)], labels[first + start :]
        for i in range(len(block)):
            least[i], own[i] = np.inf, 0
        for label in range(1, len(means)):
            squared_distances(values, first + start, len(block), means[label], squares)
            for i in range(len(block)):
                square, before = squares[i], own[i]
                least[i], own[i] = min(least[i], square), square if held[i] == label else before
        for i in range(len(block)):
            block[i] = own[i] - least[i] > vote * np.float32(0.75)


@kernel
def _sweep(
    values: Array,
    labels: Array,
    shape: tuple[int, ...],
    moves: Array,
    means: Array,
    blends: Array,
    vote: np.float32,
    pixels: Array,
    votes: Array,
) -> None:
    for pixel in pixels:
        if not 0 < labels[pixel] < len(means):
            continue
        row = np.int64(np.uint32(pixel) // np.uint32(shape[2]))
        z = np.int64(np.uint32(row) // np.uint32(shape[1]))
        y, x = row - z * shape[1], pixel - row * shape[2]
        for move in range(len(moves)):  # past the image's edge, the nearest pixel votes
            a = min(max(z + moves[move, 0], 0), shape[0] - 1)
            b = min(max(y + moves[move, 1], 0), shape[1] - 1)
            c = min(max(x + moves[move, 2], 0), shape[2] - 1)
            voter = labels[np.uint64((a * shape[1] + b) * shape[2] + c)]
            votes[np.uint64(voter if 0 < voter < len(means) else 0)] += vote
        best, least = labels[pixel], np.float32(np.inf)
        on_border = votes[best] < vote * (len(moves) - 0.5)
        for label in range(1, len(means)):
            suspect = blends[label] and on_border and not votes[label]  # more likely a soft edge than a new patch
            cost, votes[label] = suspect * _SUSPICION * vote * len(moves) - votes[label], 0
            for channel in range(len(values)):
                difference = values[channel, np.uint64(pixel)] - means[label, channel]
                cost += difference * difference
            if cost < least:
                best, least = label, cost
        labels[pixel] = best
