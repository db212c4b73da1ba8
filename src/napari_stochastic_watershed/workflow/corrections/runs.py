"""Sets of pixels as runs along the image's rows."""

from typing import NamedTuple

import numpy as np

from ...core.jit import kernel
from ...core.tiles.fields import Box, box_corner
from ...core.tiles.grid import Array, Triple


class Runs(NamedTuple):
    """Flat starts and lengths, both int64. No run leaves its row."""

    starts: Array
    lengths: Array

    @classmethod
    def of(cls, positions: Array, width: int) -> "Runs":
        """From increasing flat positions."""
        firsts = np.flatnonzero((np.diff(positions, prepend=-2) != 1) | (positions % width == 0))
        return cls(positions[firsts].astype(np.int64), np.diff(firsts, append=len(positions)))

    @classmethod
    def joined(cls, parts: "list[Runs]") -> "Runs":
        none = np.empty(0, np.int64)
        return cls(*map(np.concatenate, zip((none, none), *parts, strict=True)))

    def select(self, chosen: Array) -> "Runs":
        return Runs(self.starts[chosen], self.lengths[chosen])

    def positions(self) -> Array:
        before = np.cumsum(self.lengths) - self.lengths
        return np.repeat(self.starts - before, self.lengths) + np.arange(self.lengths.sum())

    def find(self, positions: Array) -> Array:
        """The run that holds each flat position, or -1."""
        order, found = np.argsort(positions, kind="stable"), np.full(len(positions), -1)
        if len(positions):
            _find(self.starts, self.lengths, positions[order].astype(np.int64), order, found)
        return found

    def ends(self) -> Array:
        """The first and last position of each run."""
        return np.append(self.starts, self.starts + self.lengths - 1)

    def paint(self, labels: Array, extent: Triple, box: Box, out: Array) -> None:
        """Write each run's int32 label into the array of a box."""
        _paint(self.starts, self.lengths, labels, extent, tuple(map(int, box_corner(box))), out)


@kernel
def _paint(starts: Array, lengths: Array, labels: Array, extent: Triple, corner: Triple, out: Array) -> None:
    depth, height, width = out.shape
    plane = extent[1] * extent[2]
    for run in range(len(starts)):
        if corner[0] * plane <= starts[run] < (corner[0] + depth) * plane:
            z, rest = divmod(starts[run], plane)
            y, x = divmod(rest, extent[2])
            if corner[1] <= y < corner[1] + height:
                for at in range(max(x - corner[2], 0), min(x + lengths[run] - corner[2], width)):
                    out[z - corner[0], y - corner[1], at] = labels[run]


@kernel
def _find(starts: Array, lengths: Array, positions: Array, order: Array, found: Array) -> None:
    """Search the sorted positions for each run: there are often far fewer of them, and the runs need no order."""
    for run in range(len(starts)):
        start, stop = starts[run], starts[run] + lengths[run]
        if start <= positions[-1] and stop > positions[0]:
            at, high = 0, len(positions)
            while at < high:
                middle = (at + high) >> 1
                at, high = (middle + 1, high) if positions[middle] < start else (at, middle)
            while at < len(positions) and positions[at] < stop:
                found[order[at]] = run
                at += 1
