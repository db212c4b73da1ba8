"""The region graph: a table with a row for each border between two basins.

Its int64 columns:

PAIR    the two basin ids, as two int32
HEIGHT  the pass: the least (higher value, lower value) of a pixel pair across the border, as a sortable key
PLACE   where the first such pair lies. (HEIGHT, PLACE) is the total order that settles all ties
TOTAL   if asked for: the fixed-point sum of the higher values along the border...
LENGTH  ...and the number of pixel pairs
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..feedback import stage
from ..jit import Integer, inline, kernel, list_flagged
from ..tiles.fields import Field, Window
from ..tiles.grid import Array, Triple
from ..tiles.reductions import Range, fixed_point_one
from ..tiles.space import Space
from ..tiles.threads import map_slices
from .basins import Labeling
from .sorting import row_order, take_rows
from .tree import Tree, merge_in_order, spanning_forest

PAIR, HEIGHT, PLACE, TOTAL, LENGTH = range(5)

_ROWS_PER_BASIN = 16
#: With less than one crossing in so many pixels, entering them all is quicker than sifting them: in a plane, and in a
#: volume, where there are twice as many sides to sift by.
_FEW_CROSSINGS = 18, 8


class _Table(NamedTuple):
    """The borders of a tile while it is scanned."""

    borders: Array
    recent: Array  #: a two-way cache from a pair of basins to its row. A border that drops out gets a second row
    flags: Array  #: room for one line: whether each pixel pair is to be entered...
    crossings: Array  #: ...and the places of those that are


def basin_pairs(borders: Array, rows: Array | None = None) -> Array:
    """(m, 2) int32, of all rows or of those given."""
    pairs = np.ascontiguousarray(borders[:, PAIR]) if rows is None else take_rows(borders, rows, PAIR + 1)
    return pairs.view(np.int32).reshape(-1, 2)


def pass_values(borders: Array) -> Array:
    """The relief at each border's pass."""
    values = np.empty(len(borders))

    def decode(batch: slice) -> None:
        key = (borders[batch, HEIGHT] >> 32).astype(np.int32)
        values[batch] = (key ^ ((key >> 31) & 0x7FFFFFFF)).view(np.float32)

    map_slices(decode, len(borders))
    return values


def pass_pixels(borders: Array, extent: Triple, offsets: Array) -> Array:
    """(m, 2) flat positions of the pixels on either side of each pass."""
    forward = _forward(offsets)
    rest, x = np.divmod(borders[:, PLACE], extent[2])
    line, k = np.divmod(rest, len(forward))
    first = line * extent[2] + x
    return np.stack([first, first + forward[k] @ (extent[1] * extent[2], extent[2], 1)], axis=1)


def border_one(space: Space, offsets: Array) -> float:
    """What stands for the relief's whole range in TOTAL."""
    return fixed_point_one(space.grid.size * len(offsets))


@stage("Finding borders")
def find_pass_forest(space: Space, basins: Labeling, relief: Field, offsets: Array) -> tuple[Array, Tree]:
    """The minimum spanning forest's borders in order, and its tree. What a tile's own forest rejects is not in it."""
    scan = _scanner(space, basins, relief, offsets)
    borders = scan(0) if len(space.tiles) == 1 else _concatenate(space.map(lambda tile: _lightest_forest(scan(tile))))
    order = row_order(borders, range(HEIGHT, PLACE + 1))
    kept, children = merge_in_order(basin_pairs(borders, order), len(basins.areas) - 1)
    borders = take_rows(borders, order[kept])
    return borders, Tree(basin_pairs(borders), basins.areas, children)


@stage("Finding borders")
def find_borders(space: Space, basins: Labeling, relief: Field, offsets: Array, heights: Range) -> Array:
    """Every border once, with its sums, in the order of the passes."""
    scan = _scanner(space, basins, relief, offsets, heights)
    parts = space.map(lambda tile: _one_row_each(scan(tile)))
    borders = parts[0] if len(parts) == 1 else _one_row_each(_concatenate(parts))
    return take_rows(borders, row_order(borders, range(HEIGHT, PLACE + 1)))


def _concatenate(parts: list[Array]) -> Array:
    """Empties the list, so that the parts are freed before the whole is sorted."""
    joined = np.concatenate(parts)
    parts.clear()
    return joined


def _lightest_forest(borders: Array) -> Array:
    order = row_order(borders, range(HEIGHT, PLACE + 1))
    return take_rows(borders, order[spanning_forest(basin_pairs(borders, order))])


def _one_row_each(borders: Array) -> Array:
    borders = take_rows(borders, row_order(borders, range(PAIR, PLACE + 1)))
    firsts = np.flatnonzero(np.diff(borders[:, PAIR], prepend=-1))
    merged = borders.take(firsts, axis=0)
    merged[:, TOTAL:] = np.add.reduceat(borders[:, TOTAL:], firsts, axis=0)
    return merged


def _forward(offsets: Array) -> Array:
    return offsets[len(offsets) // 2 :]


def _scanner(
    space: Space, basins: Labeling, relief: Field, offsets: Array, heights: Range | None = None
) -> Callable[[int], Array]:
    """The task that lists a tile's borders, some more than once. With `heights`, it also sums along them."""
    tiles, labels, forward = space.tiles, basins.labels, _forward(offsets)
    density = min(_ROWS_PER_BASIN * len(basins.areas) / space.grid.size, len(forward))
    columns = TOTAL if heights is None else LENGTH + 1
    scale = (0.0, 1.0, 0.0) if heights is None else (heights.low, heights.span, border_one(space, offsets))

    def scan(tile: int) -> Array:
        window = Window.around(tiles[tile], labels.extent)
        (depth, height, width), ids, values = window.shape, labels.read(window.outer), relief.read(window.outer)
        # Generous, since pages that stay untouched cost nothing, and growing the table costs a copy.
        borders = np.empty((int(ids.size * density) + width * len(forward) + 1, columns), np.int64)
        borders[0] = -1  # what an empty slot of `recent` points to
        recent = np.zeros(1 << min(20, max(13, (height * width).bit_length())), np.uint32)
        table, done = _Table(borders, recent, np.empty(width, np.uint8), np.empty(width + 1, np.uint32)), (0, 1)
        while (done := _scan(ids, values, window, forward, scale, done, table))[0] < depth * height:
            borders.resize((2 * len(borders), columns), refcheck=False)
        return borders[1 : done[1]]

    return scan


@inline
def _key(value: float) -> int:
    bits = np.int64(np.float32(value + np.float32(0)).view(np.int32))
    return int(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@inline
def _drop_bypassed(
    ids: Array, heights: Array, here: Integer, there: Integer, shift: int, flags: Array, first: int, stop: int
) -> None:
    """Clear the flags of pixel pairs that the parallel pair at `shift` shows to be in no minimum spanning forest.

    That is so if the way around their square is lower all along, or if the other pair is on the same border and comes
    first in the total order.
    """
    start, is_earlier = np.uint64(first), shift < 0
    p, q, r, s = here + start, there + start, here + start + np.uint64(shift), there + start + np.uint64(shift)
    for x in range(np.uint64(max(stop - first, 0))):
        a, b, c, d = heights[p + x], heights[q + x], heights[r + x], heights[s + x]
        same_c, same_d = ids[p + x] == ids[r + x], ids[q + x] == ids[s + x]
        is_lower = ((c < a) | (c < b)) & ((d < a) | (d < b)) & (same_c | (c < b)) & (same_d | (d < a))
        flags[start + x] &= np.uint8(not (is_lower | (is_earlier & same_c & same_d & (c <= a) & (d <= b))))


@kernel
def _scan(
    labels: Array, relief: Array, window: Window, forward: Array, scale: tuple[float, ...], done: Triple, table: _Table
) -> tuple[int, int]:
    """Scan lines of pixels until the table may overflow. `done`, and the result, are the next line and the next row.

    For each line and direction, first list where the basin changes, and then enter each such pair in its border's row.
    Without sums, only pairs that may be in the forest matter.
    """
    shape, corner, (depth, height, width), origin, extent = window
    (borders, recent, flags, crossings), (first_line, count) = table, done
    ids, heights, slots = labels.ravel(), relief.ravel(), np.uint64(len(recent) - 1)
    for line in range(first_line, shape[0] * shape[1]):
        if count + shape[2] * len(forward) > len(borders):
            return line, count
        z, y = corner[0] + line // shape[1], corner[1] + line % shape[1]
        for k in range(len(forward)):
            dz, dy, dx = forward[k, 0], forward[k, 1], forward[k, 2]
            if not (z + dz < depth and 0 <= y + dy < height):
                continue
            begin, end = max(corner[2], -dx), min(corner[2] + shape[2], width - dx)
            here = np.uint64((z * height + y) * width + begin)
            there = np.uint64(((z + dz) * height + y + dy) * width + begin + dx)
            place = (((z + origin[0]) * extent[1] + y + origin[1]) * len(forward) + k) * extent[2] + begin + origin[2]
            found = np.uint32(0)
            for x in range(np.uint64(end - begin)):
                flags[x] = differs = ids[here + x] != ids[there + x]
                found = np.uint32(found + differs)
            if not found:
                continue
            for side in range(6 if _FEW_CROSSINGS[int(height > 1)] * found > end - begin and not scale[2] else 0):
                axis, step = side // 2, side % 2 * 2 - 1
                if forward[k, axis] == 0 and (axis == 2 or 0 <= (z, y, 0)[axis] + step < window.span[axis]):
                    first, stop = (
                        (max(0, -step - begin), min(end, width - step) - begin) if axis == 2 else (0, end - begin)
                    )
                    shift = step * (height * width, width, 1)[axis]
                    _drop_bypassed(ids, heights, here, there, shift, flags, first, stop)
            for i in range(list_flagged(flags, end - begin, crossings)):
                at = np.uint64(crossings[i])
                a, b = np.int64(ids[here + at]), np.int64(ids[there + at])
                if min(a, b) == 0:
                    continue
                pair = max(a, b) << 32 | min(a, b)
                first, second = _key(heights[here + at]), _key(heights[there + at])
                key = (max(first, second) << 32) + min(first, second) + (1 << 31)
                slot = (np.uint64(pair) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)) & slots
                row = recent[slot]
                if borders[row, PAIR] != pair:
                    other = slot ^ np.uint64(1)
                    evicted, row = row, recent[other]
                    if borders[row, PAIR] != pair:
                        row = np.uint32(count)
                        count += 1
                        borders[row, PAIR], borders[row, HEIGHT] = pair, key + 1
                        if scale[2]:
                            borders[row, TOTAL] = borders[row, LENGTH] = 0
                    recent[slot], recent[other] = row, evicted
                known = borders[row, HEIGHT]
                borders[row, PLACE] ^= (borders[row, PLACE] ^ (place + np.int64(at))) & -np.int64(key < known)
                borders[row, HEIGHT] = min(key, known)
                if scale[2]:
                    share = (max(heights[here + at], heights[there + at]) - scale[0]) / scale[1]
                    borders[row, TOTAL] += np.int64(share * scale[2] + 0.5)
                    borders[row, LENGTH] += 1
    return shape[0] * shape[1], count
