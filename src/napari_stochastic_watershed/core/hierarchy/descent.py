"""Where each pixel drains: to its lowest neighbor, or across a plateau to the nearest way down."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from ..jit import Integer, address, inline, kernel, list_flagged, prefetch
from ..tiles.fields import Box, Field, Window, box_corner, box_shape, relative
from ..tiles.grid import Array, Triple
from ..tiles.space import Space

# A pixel's code is the index of its lowest neighbor, or one of these.
FLAT = 29  # no lower neighbor, but an equal one
PIT = 30  # all neighbors are higher
OUTSIDE = 31
CODE_BITS = 5
#: A route holds its steps from this bit on; below them the neighbor to follow; and in the last bit whether the pixel is
#: on a face of its tile, where neighbors may be missing.
_STEP_SHIFT = CODE_BITS + 1
_UNREACHED = 0xFFFFFFFE
#: Pixels in the queue: they lie anywhere in memory, so they are fetched before they are needed.
_AHEAD = 24


class Descent(NamedTuple):
    codes: Field
    #: For a flat pixel, its route to the nearest way down. 0 for the others.
    routes: Field
    #: For each tile, its number of flat pixels.
    flats: list[int]


def find_descent(space: Space, relief: Field, offsets: Array) -> Descent:
    """Ties go to the first neighbor, so the result does not depend on the order of any search."""
    tiles, extent = space.tiles, space.grid.extent

    def point_down(tile: int, codes: Array) -> int:
        window = Window.around(tiles[tile], extent)
        return _point_down(relief.read(window.outer), window, offsets, np.empty(codes.shape[2], np.float32), codes)

    codes, flats = space.fill(np.uint8, point_down)
    descent = Descent(codes, space.blank(np.uint32), flats)
    pending, first = {tile for tile, count in enumerate(flats) if count}, True
    while pending:  # tiles exchange their distances until none changes at a seam
        order = sorted(pending)
        routes, changed = _cross_plateaus(space, relief, descent, offsets, order, first)
        descent, first = descent._replace(routes=routes), False
        woken = space.around(list(compress(order, changed)))
        pending = {tile for tile in woken if flats[tile]}
    return descent


def _cross_plateaus(
    space: Space, relief: Field, descent: Descent, offsets: Array, pending: list[int], first: bool
) -> tuple[Field, list[bool]]:
    tiles, extent = space.tiles, space.grid.extent

    def cross(tile: int, out: Array) -> bool:
        window = Window.around(tiles[tile], extent)
        inner = relative(tiles[tile], window.outer)
        routes = descent.routes.read(window.outer)
        seams = _seams(inner, window.span)
        before = [routes[seam].copy() for seam, _ in seams]
        queue, queued = np.empty(descent.flats[tile] + 1, np.uint32), 0
        if first:
            ways = np.empty((2, window.shape[2]), np.uint8)
            codes = descent.codes.read(window.outer)
            queued = _seed_ways_down(relief.read(window.outer), codes, routes, window, offsets, ways, queue)
        seeds, count = np.empty(sum(face.size for face in before), np.int64), 0
        for seam, outward in seams:
            leaving = np.flatnonzero(offsets @ outward > 0)
            count += _seed_seam(routes, offsets, leaving, box_corner(seam), box_shape(seam), seeds[count:])
        moves = tuple((offsets @ routes.strides // routes.itemsize).tolist())  # the compiler unrolls a tuple
        _spread(routes, window, offsets, moves, np.sort(seeds[:count]), queue, queued)
        out[...] = routes[inner]
        return any(not np.array_equal(old, routes[seam]) for old, (seam, _) in zip(before, seams, strict=True))

    return space.update(descent.routes, cross, pending)


def _seams(inner: Box, shape: Triple) -> list[tuple[Box, Array]]:
    """The faces of a tile that touch another tile, each with the direction that leaves it."""
    return [
        ((*inner[:axis], slice(at, at + 1), *inner[axis + 1 :]), sign * np.eye(3)[axis])
        for axis, side in enumerate(inner)
        for at, sign, shared in ((side.start, -1, side.start > 0), (side.stop - 1, 1, side.stop < shape[axis]))
        if shared
    ]


@kernel
def _point_down(relief: Array, window: Window, offsets: Array, lowest: Array, codes: Array) -> int:
    """Write each pixel's code, and count the flat ones. A whole row meets one neighbor at a time, which vectorizes."""
    (depth, height, width), corner = window.span, window.corner
    heights, size, flats = relief.ravel(), codes.shape[2], 0
    for z in range(corner[0], corner[0] + codes.shape[0]):
        for y in range(corner[1], corner[1] + codes.shape[1]):
            row, start = codes[z - corner[0], y - corner[1]], (z * height + y) * width + corner[2]
            for x in range(np.uint64(size)):
                lowest[x] = heights[np.uint64(start) + x]
                row[x] = PIT if lowest[x] == lowest[x] else OUTSIDE
            for k in range(len(offsets)):
                dz, dy, dx = offsets[k, 0], offsets[k, 1], offsets[k, 2]
                if 0 <= z + dz < depth and 0 <= y + dy < height:
                    begin, end = max(0, -dx - corner[2]), min(size, width - dx - corner[2])
                    here, there = np.uint64(begin), np.uint64(start + (dz * height + dy) * width + dx + begin)
                    for x in range(np.uint64(end - begin)):
                        value, least, code = heights[there + x], lowest[here + x], row[here + x]
                        level = np.uint8(FLAT) if (value == least) & (code == PIT) else code
                        row[here + x] = np.uint8(k) if value < least else level
                        lowest[here + x] = value if value < least else least
            for x in range(size):
                flats += row[x] == FLAT
    return flats


@inline
def _within(z: Integer, y: Integer, x: Integer, corner: Triple, shape: Triple) -> bool:
    return (0 <= z - corner[0] < shape[0]) and (0 <= y - corner[1] < shape[1]) and (0 <= x - corner[2] < shape[2])


@inline
def way_on(route: Integer, code: Integer) -> Integer:
    """The neighbor that a pixel drains to, by its route if it has one, and else its code."""
    return np.uint8(route >> 1 & (1 << CODE_BITS) - 1) if 0 < route < _UNREACHED else code


@kernel
def _seed_ways_down(
    relief: Array, codes: Array, routes: Array, window: Window, offsets: Array, scratch: Array, seeds: Array
) -> int:
    """Give each flat pixel its first route: one step if it is beside an equal one that drains. List those."""
    shape, corner, (depth, height, width), _, _ = window
    heights, code_at, route_at, size, count = relief.ravel(), codes.ravel(), routes.ravel(), np.uint64(shape[2]), 0
    ways, flags = scratch[0], scratch[1]
    for z in range(corner[0], corner[0] + shape[0]):
        for y in range(corner[1], corner[1] + shape[1]):
            start, flats = (z * height + y) * width + corner[2], np.uint8(0)
            row = np.uint64(start)
            for x in range(size):
                ways[x] = 0
                flats |= np.uint8(code_at[row + x] == FLAT)
            if not flats:
                continue
            for k in range(len(offsets) - 1, -1, -1):
                dz, dy, dx = offsets[k, 0], offsets[k, 1], offsets[k, 2]
                if 0 <= z + dz < depth and 0 <= y + dy < height:
                    begin, end = max(0, -dx - corner[2]), min(shape[2], width - dx - corner[2])
                    first = np.uint64(begin)
                    here = np.uint64(start + begin)
                    route = np.uint8((1 << _STEP_SHIFT) + 2 * k)
                    there = np.uint64(start + begin + (dz * height + dy) * width + dx)
                    for x in range(np.uint64(end - begin)):
                        way, equal = ways[first + x], heights[here + x] == heights[there + x]
                        drains = (code_at[here + x] == FLAT) & (code_at[there + x] != FLAT) & equal
                        ways[first + x] = route if drains else way
            on_face = depth > 1 and not 0 < z - corner[0] < shape[0] - 1
            on_face |= height > 1 and not 0 < y - corner[1] < shape[1] - 1
            for x in range(size):
                own = np.uint32(ways[x]) if ways[x] else np.uint32(_UNREACHED)
                route_at[row + x] = (own | np.uint32(on_face)) * np.uint32(code_at[row + x] == FLAT)
                flags[x] = ways[x] != 0
            for edge in start, start + shape[2] - 1:
                route_at[edge] |= np.uint32(code_at[edge] == FLAT)
            listed = seeds[count:]
            for i in range(list_flagged(flags, size, listed)):
                listed[i] += np.uint32(start)
                count += 1
    return count


@kernel
def _seed_seam(routes: Array, offsets: Array, leaving: Array, first: Triple, size: Triple, seeds: Array) -> int:
    """Offer a seam's flat pixels the routes of other tiles; list those that take one as steps << 32 | index."""
    (depth, height, width), count = routes.shape, 0
    for z in range(first[0], first[0] + size[0]):
        for y in range(first[1], first[1] + size[1]):
            for x in range(first[2], first[2] + size[2]):
                best = known = np.int64(routes[z, y, x])
                for k in leaving:
                    nz, ny, nx = z + offsets[k, 0], y + offsets[k, 1], x + offsets[k, 2]
                    if 0 <= nz < depth and 0 <= ny < height and 0 <= nx < width:
                        other = np.int64(routes[nz, ny, nx])
                        best = min(best, (((other >> _STEP_SHIFT) + 1) << _STEP_SHIFT) + 2 * k + 1) if other else best
                if best != known:
                    routes[z, y, x] = best
                    seeds[count] = (best >> _STEP_SHIFT << 32) + (z * height + y) * width + x
                    count += 1
    return count


@kernel
def _spread(
    routes: Array, window: Window, offsets: Array, moves: tuple[int, ...], seeds: Array, queue: Array, tail: Integer
) -> None:
    """Breadth-first search from `queue[:tail]`, which takes in each sorted seed when the front reaches its distance.

    Neighbors that both have no lower one are equal, so the routes alone say where a plateau ends.
    """
    shape, corner, (_, height, width), _, _ = window
    route_at, base = routes.ravel(), address(routes)
    head, seed, reach = np.uint64(0), 0, 4 * np.int64(moves[-1])
    tail = np.uint64(tail)
    while head < tail or seed < len(seeds):
        if seed < len(seeds) and (head == tail or seeds[seed] >> 32 <= route_at[queue[head]] >> _STEP_SHIFT):
            index = np.uint64(seeds[seed] & 0xFFFFFFFF)
            seed += 1
        else:
            index, ahead = np.uint64(queue[head]), base + 4 * np.int64(queue[min(head + np.uint64(_AHEAD), tail)])
            head += np.uint64(1)
            for place in ahead - reach, ahead, ahead + reach:
                prefetch(place)
        route = np.int64(route_at[index])
        back = (((route >> _STEP_SHIFT) + 1) << _STEP_SHIFT) + 2 * (len(moves) - 1)
        if route & 1:
            line, x = divmod(int(np.int64(index)), width)
            z, y = divmod(line, height)
            for k in range(len(moves)):
                if _within(z + offsets[k, 0], y + offsets[k, 1], x + offsets[k, 2], corner, shape):
                    tail = _offer(route_at, index + np.uint64(moves[k]), back - 2 * k, queue, tail)
        else:
            for k in range(len(moves)):
                tail = _offer(route_at, index + np.uint64(moves[k]), back - 2 * k, queue, tail)


@inline
def _offer(routes: Array, pixel: Integer, route: Integer, queue: Array, tail: Integer) -> Integer:
    """Keep the better route, and queue the pixel if that is shorter. Without branches, since plateaus are ragged."""
    known = np.int64(routes[pixel])
    routes[pixel], queue[tail] = min(known, route + (known & 1)), pixel
    return tail + np.uint64(known >> _STEP_SHIFT > route >> _STEP_SHIFT)
