"""Weighing each doubtful pixel's own color against its neighbors' classes, for flat colors under pixel noise.

The growth lets one neighbor decide, which frays a noisy border, and smoothing leaves thin parts without seeds. Here a
pixel takes the class of least (color − mean)² / 2σ² − β × (share of its neighbors in that class): a Potts model.
"""

import numpy as np

from ..grid import Array, Grid
from ..jit import kernel
from ..threads import map_threads, shares

_BETA = 7.0
_SWEEPS = 3


def polish(values: Array, labels: Array, grid: Grid, means: Array, variance: float) -> Array:
    """Relabel the flat `labels` in place, and return the pixels that were in doubt.

    `values` is (C, pixels), and row k of `means` is class k's color: infinite for a class that may not be chosen.
    Pixels with a label under 1 neither change nor vote.
    """
    means, vote = means.astype(np.float32), np.float32(2 * variance * _BETA)
    moves = grid.neighbors(2)

    def find(run: slice) -> Array:
        doubtful = np.empty(run.stop - run.start, bool)
        _doubt(values, labels, means, vote, run.start, np.empty((3, 1024), np.float32), doubtful)
        for stride in {1, grid.extent[2], grid.extent[1] * grid.extent[2]}:
            for shift in (-stride, stride):  # wrapping past a row's end only puts a few more pixels in doubt
                start, stop = max(run.start, -shift), min(run.stop, grid.size - shift)
                if start < stop:
                    doubtful[start - run.start : stop - run.start] |= (
                        labels[start:stop] != labels[start + shift : stop + shift]
                    )
        return run.start + np.flatnonzero(doubtful)

    pixels = np.concatenate(map_threads(find, shares(grid.size)))
    for _ in range(_SWEEPS):
        _sweep(
            values,
            labels,
            grid.extent,
            moves,
            means,
            vote / np.float32(max(len(moves), 1)),
            pixels,
            np.zeros(len(means), np.float32),
        )
    return pixels


@kernel
def _doubt(
    values: Array, labels: Array, means: Array, vote: np.float32, first: int, scratch: Array, out: Array
) -> None:
    """Mark the pixels whose color could outweigh all their neighbors."""
    squares, least, own = scratch[0], scratch[1], scratch[2]
    for start in range(0, len(out), len(own)):
        block, held = out[start : start + len(own)], labels[first + start :]
        for i in range(len(block)):
            least[i], own[i] = np.inf, 0
        for label in range(1, len(means)):
            for i in range(len(block)):
                squares[i] = 0
            for channel in range(len(values)):
                row, mean = values[channel, first + start :], means[label, channel]
                for i in range(len(block)):
                    squares[i] += (row[i] - mean) * (row[i] - mean)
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
    vote: np.float32,
    pixels: Array,
    votes: Array,
) -> None:
    for pixel in pixels:
        if labels[pixel] < 1:
            continue
        row, x = divmod(pixel, shape[2])
        z, y = divmod(row, shape[1])
        for move in range(len(moves)):  # past the image's edge, the nearest pixel votes
            a = min(max(z + moves[move, 0], 0), shape[0] - 1)
            b = min(max(y + moves[move, 1], 0), shape[1] - 1)
            c = min(max(x + moves[move, 2], 0), shape[2] - 1)
            votes[np.uint64(max(labels[np.uint64((a * shape[1] + b) * shape[2] + c)], 0))] += vote
        best, least = labels[pixel], np.float32(np.inf)
        for label in range(1, len(means)):
            cost, votes[label] = -votes[label], 0
            for channel in range(len(values)):
                difference = values[channel, np.uint64(pixel)] - means[label, channel]
                cost += difference * difference
            if cost < least:
                best, least = label, cost
        labels[pixel] = best
