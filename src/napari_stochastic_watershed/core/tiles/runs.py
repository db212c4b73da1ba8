"""Runs of pixels along rows, which cost far less to store, connect and sum over than the pixels themselves."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from ..jit import kernel
from ..union_find import unite
from .fields import Box, Field, box_corner, box_shape
from .grid import Array, Triple
from .space import Space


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
        if len(positions):  # the positions are searched for each run, so that the runs need no order
            ordered, stops = positions[order], self.starts + self.lengths
            near = np.flatnonzero((self.starts <= ordered[-1]) & (stops > ordered[0]))
            firsts = ordered.searchsorted(self.starts[near])
            held = Runs(firsts, ordered.searchsorted(stops[near]) - firsts)
            found[order[held.positions()]] = np.repeat(near, held.lengths)
        return found

    def ends(self) -> Array:
        """The first and last position of each run."""
        return np.append(self.starts, self.starts + self.lengths - 1)

    def paint(self, labels: Array, extent: Triple, box: Box, out: Array) -> None:
        """Write each run's int32 label into the array of a box."""
        _paint(self.starts, self.lengths, labels, extent, tuple(map(int, box_corner(box))), out)


def row_runs(values: Array) -> Runs:
    """The runs of equal values along the last axis."""
    changes = np.empty(values.shape, bool)
    changes[..., 0] = True
    np.not_equal(values[..., 1:], values[..., :-1], out=changes[..., 1:])
    starts = np.flatnonzero(changes)
    return Runs(starts, np.diff(starts, append=values.size))


def connect_runs(runs: Runs, keys: Array, shape: Triple, *, by_plane: bool = False) -> Array:
    """For each of an array's `row_runs`, the first run of its part: runs that share a face and a uint8 key above 0."""
    rows, parents = np.searchsorted(runs.starts, np.arange(0, math.prod(shape) + 1, shape[2])), np.arange(len(keys))
    _connect(runs.starts + runs.lengths, keys, rows, shape, not by_plane, parents)
    return parents


def distinct(values: Array) -> Array:
    """`np.unique`, but quicker on labels, which come in runs."""
    values = values.reshape(-1)
    return np.unique(np.append(values[:1], values[1:][values[1:] != values[:-1]]))


def compact(ids: Array) -> tuple[Array, Array]:
    """The distinct ids in order and each one's index among them, without a sort where they lie close together."""
    if len(ids) == 0 or int(ids.max()) - int(ids.min()) > 8 * len(ids):
        return np.unique(ids, return_inverse=True)
    offsets = ids.astype(np.int64) - int(ids.min())
    present = np.bincount(offsets) > 0
    return (np.flatnonzero(present) + int(ids.min())).astype(ids.dtype), (np.cumsum(present) - 1)[offsets]


def sum_over_runs(
    space: Space, labels: Field, terms: Callable[[Box, Array, Array], list[Array]], least: int = 0
) -> tuple[Array, list[Array]]:
    """The labels above 0, and each one's sums of `terms(a tile, the starts of its runs, their lengths)`.

    Of the last `least` terms it gives the minima.
    """
    tiles = space.tiles

    def by_label(labels: Array, columns: Any) -> tuple[Array, Array]:
        ids, index = compact(labels)
        table, summed = np.full((len(columns), len(ids)), np.inf), len(columns) - least
        for at, (column, row) in enumerate(zip(columns, table, strict=True)):
            if at < summed:
                row[:] = np.bincount(index, column, len(ids))
            else:
                np.minimum.at(row, index, column)
        return ids, table

    def tile_sums(tile: int) -> tuple[Array, Array]:
        values = labels.read(tiles[tile])
        starts, lengths = row_runs(values)
        found = values.reshape(-1)[starts]
        return by_label(found[found > 0], terms(tiles[tile], starts[found > 0], lengths[found > 0]))

    ids, table = by_label(*map(np.hstack, zip(*space.map(tile_sums), strict=True)))
    return ids, list(table)


class Moments(NamedTuple):
    """For each label, sums over its pixels along the axes longer than 1. They are exact, whatever the tiles."""

    ids: Array
    pixels: Array
    #: Of each coordinate, and then of each product of two.
    sums: list[Array]

    @classmethod
    def of(cls, space: Space, labels: Field) -> "Moments":
        axes = list(space.grid.axes.values())

        def terms(box: Box, starts: Array, lengths: Array) -> list[Array]:
            middles = np.add(np.unravel_index(starts, box_shape(box)), np.array(box_corner(box), float)[:, None])
            middles[2] += (lengths - 1) / 2
            spread = (lengths * lengths - 1.0) * lengths / 12  # within a run
            pairs = combinations_with_replacement(axes, 2)
            products = [middles[i] * middles[j] * lengths + spread * (i == 2) for i, j in pairs]
            return [lengths, *(middles[axis] * lengths for axis in axes), *products]

        ids, (pixels, *sums) = sum_over_runs(space, labels, terms)
        return cls(ids, pixels, sums)


def covariances(means: Sequence[Array], ndim: int) -> Array:
    """(n, ndim, ndim) in pixels, taken as squares, from the means of what `Moments` sums."""
    spread = np.empty((len(means[0]), ndim, ndim))
    for (i, j), product in zip(combinations_with_replacement(range(ndim), 2), means[ndim:], strict=True):
        spread[:, i, j] = spread[:, j, i] = product - means[i] * means[j] + (i == j) / 12
    return spread


@kernel
def _paint(starts: Array, lengths: Array, labels: Array, extent: Triple, corner: Triple, out: Array) -> None:
    """Clip each run to the box at `corner`, and write its label."""
    depth, height, width = out.shape
    plane, row_start, z, y = extent[1] * extent[2], 0, 0, 0
    for run in range(len(starts)):
        if not 0 <= starts[run] - row_start < extent[2]:  # dividing is slow, and runs mostly come row by row
            row = starts[run] // extent[2]
            row_start, z, y = row * extent[2], starts[run] // plane, row % extent[1]
        if corner[0] <= z < corner[0] + depth and corner[1] <= y < corner[1] + height:
            x = starts[run] - row_start - corner[2]
            for at in range(max(x, 0), min(x + lengths[run], width)):
                out[z - corner[0], y - corner[1], at] = labels[run]


@kernel
def _connect(stops: Array, keys: Array, rows: Array, shape: Triple, across_planes: bool, parents: Array) -> None:
    """Walk each row beside the one before it, and the one a plane before: whichever run ends first steps on.

    Row r holds the runs `rows[r]` up to `rows[r + 1]`.
    """
    for row in range(len(rows) - 1):
        for run in range(rows[row] + 1, rows[row + 1]):
            if keys[run] == keys[run - 1]:
                parents[run] = parents[run - 1]
        for back in (1 if row % shape[1] else 0, shape[1] if across_planes and row >= shape[1] else 0):
            run, other = rows[row], rows[row - back]
            while back and run < rows[row + 1]:
                if keys[run] and keys[run] == keys[other]:
                    unite(parents, run, other)
                ahead = stops[run] - stops[other] - back * shape[2]
                run, other = run + (ahead <= 0), other + (ahead >= 0)
    for run in range(len(parents)):
        parents[run] = parents[parents[run]]
