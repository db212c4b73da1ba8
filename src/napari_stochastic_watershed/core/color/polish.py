"""Weighing each doubtful pixel's own color against its neighbors' classes, for flat colors under pixel noise.

The growth lets one neighbor decide, which frays a noisy border, and smoothing leaves thin parts without seeds. Here a
pixel takes the class of least (color − mean)² / 2σ² − β × (share of its neighbors in that class): a Potts model.
"""

from typing import NamedTuple

import numpy as np

from ..jit import kernel
from ..tiles.grid import Array
from ..tiles.threads import map_slices, map_threads, split
from .centers import nearest
from .growth import borders
from .planes import Planes
from .seeds import transition_spans

_BETA, _SWEEPS = 7.0, 2
#: Away from borders, a pixel is looked at only if its color could outweigh this share of its neighbors.
_DOUBT = 0.75
#: What a class between two others pays to appear on their border, as a multiple of the vote of all neighbors.
_SUSPICION = 1.1


class _Potts(NamedTuple):
    means: Array
    blends: Array  #: whether each class's color lies between two others
    moves: Array  #: to the neighbors
    vote: np.float32  #: of one neighbor, as a squared distance


def polish(planes: Planes, labels: Array, seeds: Array, means: Array, markers: Array | None) -> None:
    """Relabel the flat `labels` in place, and withdraw the `seeds` that are overruled. Markers stay.

    Row k of `means` is class k's color, or infinite. Pixels whose label has no such row neither change nor vote.
    """
    grid, values = planes.grid, planes.values
    variance = float(nearest(planes.sample, means)[1].mean()) / len(values)
    vote, doubtful = np.float32(2 * variance * _BETA), borders(labels, grid.extent)

    def doubt(part: slice) -> None:
        best, least = nearest(values[:, part], means)
        odd = np.flatnonzero((best != labels[part]) & ~doubtful[part])
        at = part.start + odd
        own = ((values.take(at, 1) - means.T.take(labels[at], 1, mode="clip")) ** 2).sum(0)
        doubtful[at] = own - least[odd] > vote * np.float32(_DOUBT)

    map_slices(doubt, grid.size, 1 << 15)
    pixels = np.flatnonzero(doubtful)
    if markers is not None:
        pixels = pixels[markers.reshape(-1)[pixels] == 0]
    before, sampled, moves = labels[pixels], labels[planes.picks], grid.neighbors(2)
    present = np.isfinite(means[:, 0])
    blends = present.copy()
    blends[present] = np.isfinite(transition_spans(means[present]))
    model = _Potts(means, blends, moves, vote / len(moves))

    def sweep(slab: slice) -> None:
        start, stop = np.searchsorted(pixels, np.array([slab.start, slab.stop]) * (grid.size // grid.extent[0]))
        votes = np.zeros(len(means) + 32, np.float32)  # padded, so that no two threads share a cache line
        _sweep(values, labels, grid.extent, model, pixels[start:stop], votes)

    slabs = split(grid.extent[0], min(32, 1 + (grid.size >> 16)))
    for apart in [slabs[::2], slabs[1::2]] * _SWEEPS:  # slabs that run together do not touch
        map_threads(sweep, apart)
    erased = np.isin(before, np.setdiff1d(sampled, labels[planes.picks]))  # the user asked for these classes too
    labels[pixels[erased]] = before[erased]
    seeds[pixels[seeds[pixels] != labels[pixels]]] = 0


@kernel
def _sweep(values: Array, labels: Array, shape: tuple[int, ...], model: _Potts, pixels: Array, votes: Array) -> None:
    """For each of the pixels in turn, count its neighbors' votes, and give it the class that costs least."""
    means, blends, moves, vote = model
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
