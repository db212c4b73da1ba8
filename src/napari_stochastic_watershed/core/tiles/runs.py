"""Runs of equal labels along rows, over which sums cost far less than over pixels."""

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from .fields import Box, Field, box_corner, box_shape
from .grid import Array
from .space import Space


def row_runs(values: Array) -> tuple[Array, Array]:
    """The flat start and the length of each run of equal values along the last axis."""
    changes = np.empty(values.shape, bool)
    changes[..., 0] = True
    np.not_equal(values[..., 1:], values[..., :-1], out=changes[..., 1:])
    starts = np.flatnonzero(changes)
    return starts, np.diff(starts, append=values.size)


def compact(ids: Array) -> tuple[Array, Array]:
    """The distinct ids in order and each one's index among them, without a sort where they lie close together."""
    if len(ids) == 0 or int(ids.max()) - int(ids.min()) > 8 * len(ids):
        return np.unique(ids, return_inverse=True)
    offsets = ids.astype(np.int64) - int(ids.min())
    present = np.bincount(offsets) > 0
    return (np.flatnonzero(present) + int(ids.min())).astype(ids.dtype), (np.cumsum(present) - 1)[offsets]


def sum_over_runs(
    space: Space, labels: Field, terms: Callable[[Box, Array, Array], list[Array]]
) -> tuple[Array, list[Array]]:
    """The labels above 0, and each one's sums of `terms(a tile, the starts of its runs, their lengths)`."""
    tiles = space.tiles

    def tile_sums(tile: int) -> tuple[Array, Array]:
        values = labels.read(tiles[tile])
        starts, lengths = row_runs(values)
        ids, index = compact(values.reshape(-1)[starts])
        return ids, np.stack([np.bincount(index, term) for term in terms(tiles[tile], starts, lengths)], axis=1)

    found, parts = map(np.concatenate, zip(*space.map(tile_sums), strict=True))
    ids, index = compact(found[found > 0])
    return ids, [np.bincount(index, column, len(ids)) for column in parts[found > 0].T]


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
