"""The lowest region of a tree that holds a set of basins, for pairs of basins and for a footprint at every pixel.

With basins ranked in depth-first order, that region depends only on the least and the greatest rank in the set, and is
the highest of the nodes that join consecutive ranks between them.
"""

from dataclasses import dataclass

import numpy as np

from ..feedback import InputError
from ..jit import Integer, inline, kernel
from ..tiles.fields import Box, Field, Window
from ..tiles.grid import Array, Grid, Triple
from ..tiles.reductions import look_up
from .tree import Tree

_MOST_CHORDS = 20_000


def ball_chords(grid: Grid, radius: float) -> Array:
    """Rows (z, y, first x, length) that cover the offsets no longer than `radius`, as far as the image reaches."""
    radius *= 1 + 1e-9  # so that an offset of exactly that length is not lost to rounding
    steps = [step if length > 1 else 2 * radius + 1 for step, length in zip(grid.steps, grid.extent, strict=True)]
    reach = [int(min(radius / step, length - 1)) for step, length in zip(steps, grid.extent, strict=True)]
    _check_chords(np.pi * reach[0] * reach[1])
    z, y = np.mgrid[-reach[0] : reach[0] + 1, -reach[1] : reach[1] + 1].reshape(2, -1)
    left = radius**2 - (z * steps[0]) ** 2 - (y * steps[1]) ** 2
    half = np.minimum(np.sqrt(left[left >= 0]) / steps[2], reach[2]).astype(np.int64)
    return np.stack([z[left >= 0], y[left >= 0], -half, 2 * half + 1], axis=1)


def footprint_chords(grid: Grid, footprint: Array) -> Array:
    """The same for a boolean array, whose center is at half its shape, rounded down."""
    if footprint.ndim == grid.ndim:
        footprint = np.expand_dims(footprint, tuple(axis for axis in range(len(grid.shape)) if axis not in grid.axes))
    if footprint.ndim != len(grid.shape):
        raise InputError(f"The footprint has {footprint.ndim} axes, but the image has {grid.ndim}. Make them equal.")
    central = footprint[tuple(slice(None) if axis in grid.axes else n // 2 for axis, n in enumerate(footprint.shape))]
    return _chords(central.reshape(grid.per_kernel_axis(footprint.shape, 1)))


def _chords(footprint: Array) -> Array:
    changes = np.diff(footprint.astype(np.int8), prepend=0, append=0)
    starts, stops = np.argwhere(changes > 0), np.argwhere(changes < 0)
    _check_chords(len(starts))
    return np.column_stack([starts - np.array(footprint.shape) // 2, stops[:, 2] - starts[:, 2]])


def _check_chords(count: float) -> None:
    if count > _MOST_CHORDS:
        raise InputError(
            f"The germ spans about {count:,.0f} rows of pixels, and the limit is {_MOST_CHORDS:,}. "
            "Use a smaller one: a radius is in the units of the spacing."
        )


class Ancestors:
    """Range maxima over a tree's depth-first order. Where no region holds the set, the answer is `tree.size`."""

    def __init__(self, tree: Tree) -> None:
        self.ranks, joins = tree.depth_first()
        # Row 0 holds the basin of each rank; row k, the highest of 2^(k-1) consecutive joins.
        self.table = np.zeros((tree.basins.bit_length() + 2, tree.basins + 1), np.int32)
        self.table[0, self.ranks] = np.arange(tree.basins + 1)
        self.table[1] = joins
        for row in range(2, len(self.table) - 1):
            below, half = self.table[row - 1], 1 << (row - 2)
            np.maximum(below[:-half], below[half:], out=self.table[row, :-half])

    def of_pairs(self, pairs: Array) -> Array:
        ranks = self.ranks[pairs].view(np.uint32)
        nodes = np.empty(len(pairs), np.int32)
        _query(self.table, ranks.min(axis=1), ranks.max(axis=1), nodes)
        return nodes

    def under_footprint(self, labels: Field, chords: Array) -> Field:
        """For each pixel, the first region in which the footprint fits there. It is clipped at the image's edge."""
        return _AncestorField(self, labels, chords, skip_outside=False)

    def around_pixels(self, labels: Field, offsets: Array) -> Field:
        """For each pixel, the first region that holds it and all its neighbors inside the mask."""
        footprint = np.zeros((3, 3, 3), bool)
        footprint[1, 1, 1] = footprint[tuple(offsets.T + 1)] = True
        return _AncestorField(self, labels, _chords(footprint), skip_outside=True)


@dataclass(eq=False)
class _AncestorField(Field):
    ancestors: Ancestors
    labels: Field
    chords: Array
    skip_outside: bool

    def __post_init__(self) -> None:
        self.extent, self.dtype = self.labels.extent, np.dtype(np.int32)
        self.chords = np.ascontiguousarray(self.chords[np.argsort(-self.chords[:, 3], kind="stable")], np.int64)

    def read_into(self, box: Box, out: Array) -> None:
        z, y, x, length = self.chords.T
        halo = tuple(int(abs(reach).max()) for reach in (z, y, np.append(x, x + length - 1)))
        window = Window.around(box, self.extent, halo)
        ranks = look_up(self.ancestors.ranks, self.labels.read(window.outer)).view(np.uint32)
        rows = np.empty((4, out.shape[2] + length[0]), np.uint32)
        _span(ranks, window.corner, self.chords, np.uint32(self.skip_outside), self.ancestors.table, rows, out)


@inline
def _bit_length(value: Integer) -> int:
    return max(0, (int(np.float64(value).view(np.int64)) >> 52) - 1022)


@kernel
def _query(table: Array, least: Array, greatest: Array, nodes: Array) -> None:
    """Cover each range of ranks by two spans of the table that overlap, and take the higher node."""
    for i in range(len(nodes)):
        row = np.uint64(_bit_length(np.int32(greatest[i] - least[i])))
        nodes[i] = max(table[row, least[i]], table[row, greatest[i] - (np.uint64(1) << row >> np.uint64(1))])


@kernel
def _span(
    ranks: Array, corner: Triple, chords: Array, shift: np.uint32, table: Array, rows: Array, nodes: Array
) -> None:
    """Minimum and maximum filters by Horner's rule: fold in the longest chords, then filter down to the next length.

    A shift of 1 wraps the outside's rank 0 around, so that the minimum passes over it.
    """
    depth, height, width = ranks.shape
    flat, size = ranks.ravel(), nodes.shape[2]
    least, greatest, spare_least, spare_greatest = rows[0], rows[1], rows[2], rows[3]
    for z in range(corner[0], corner[0] + nodes.shape[0]):
        for y in range(corner[1], corner[1] + nodes.shape[1]):
            for i in range(len(least)):
                least[i], greatest[i] = 0xFFFFFFFF, 0
            for chord in range(len(chords)):
                nz, ny = z + chords[chord, 0], y + chords[chord, 1]
                first, length = corner[2] + chords[chord, 2], chords[chord, 3]
                begin, end = max(0, -first), min(size + length - 1, width - first)
                if 0 <= nz < depth and 0 <= ny < height and begin < end:
                    here, there = np.uint64(begin), np.uint64((nz * height + ny) * width + first + begin)
                    for x in range(np.uint64(end - begin)):
                        rank = flat[there + x]
                        least[here + x] = min(least[here + x], np.uint32(rank - shift))
                        greatest[here + x] = max(greatest[here + x], rank)
                wanted = length - (chords[chord + 1, 3] if chord + 1 < len(chords) else 1)
                widened = 0
                while widened < wanted:
                    step = min(widened + 1, wanted - widened)
                    widened += step
                    for x in range(np.uint64(size + length - 1 - widened)):
                        spare_least[x] = min(least[x], least[x + np.uint64(step)])
                        spare_greatest[x] = max(greatest[x], greatest[x + np.uint64(step)])
                    least, greatest, spare_least, spare_greatest = spare_least, spare_greatest, least, greatest
            own = ranks[z, y, corner[2] :]
            for i in range(size):
                least[i] = least[i] + shift if own[i] else 0
                greatest[i] = greatest[i] if own[i] else 0
            _query(table, least, greatest, nodes[z - corner[0], y - corner[1]])
