"""Where each pixel drains: to its lowest neighbor, or across a plateau to the nearest way down."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from ..jit import Integer, inline, kernel
from ..tiles.fields import Box, Field, Window, box_corner, box_shape, relative
from ..tiles.grid import Array, Triple
from ..tiles.space import Space

# A pixel's code is the index of its lowest neighbor, or one of these.
FLAT = 29  # no lower neighbor, but an equal one
PIT = 30  # all neighbors are higher
OUTSIDE = 31
CODE_BITS = 5


class Descent(NamedTuple):
    codes: Field
    #: For a flat pixel that drains: its steps to the way down, shifted left by CODE_BITS, plus the neighbor to follow.
    routes: Field
    #: For each tile, its number of flat pixels.
    flats: list[int]


def find_descent(space: Space, relief: Field, offsets: Array) -> Descent:
    """Ties go to the first neighbor, so the result does not depend on the order of any search."""
    tiles, extent = space.tiles, space.grid.extent

    def point_down(tile: int, codes: Array) -> int:
        window = Window.around(tiles[tile], extent)
        return _point_down(relief.read(window.outer), window, offsets, np.empty(codes.shape[2], np.float32), codes)

    codes, flats = space.update(space.blank(np.uint8), point_down)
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
        codes, routes = descent.codes.read(window.outer), descent.routes.read(window.outer)
        seams = _seams(inner, window.span)
        before = [routes[seam].copy() for seam in seams]
        queue, queued = np.empty(descent.flats[tile] + 1, np.uint32), 0
        if first:
            ways = np.empty(window.shape[2], np.uint8)
            queued = _seed_ways_down(relief.read(window.outer), codes, routes, window, offsets, ways, queue)
        seeds, count = np.empty(sum(face.size for face in before), np.int64), 0
        for seam in seams:
            count += _seed_seam(codes, routes, window, offsets, box_corner(seam), box_shape(seam), seeds[count:])
        _spread(codes, routes, window, offsets, np.sort(seeds[:count]), queue, queued)
        out[...] = routes[inner]
        return any(not np.array_equal(old, routes[seam]) for old, seam in zip(before, seams, strict=True))

    return space.update(descent.routes, cross, pending)


def _seams(inner: Box, shape: Triple) -> list[Box]:
    """The faces of a tile that touch another tile."""
    return [
        (*inner[:axis], slice(at, at + 1), *inner[axis + 1 :])
        for axis, side in enumerate(inner)
        for at, shared in ((side.start, side.start > 0), (side.stop - 1, side.stop < shape[axis]))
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


@kernel
def _seed_ways_down(
    relief: Array, codes: Array, routes: Array, window: Window, offsets: Array, ways: Array, seeds: Array
) -> int:
    """Route the flat pixels beside an equal one that drains, and list them."""
    shape, corner, (depth, height, width), _, _ = window
    heights, code_at, route_at, size, count = relief.ravel(), codes.ravel(), routes.ravel(), np.uint64(shape[2]), 0
    for z in range(corner[0], corner[0] + shape[0]):
        for y in range(corner[1], corner[1] + shape[1]):
            start, flats = (z * height + y) * width + corner[2], np.uint8(0)
            for x in range(size):
                ways[x] = 0
                flats |= np.uint8(code_at[np.uint64(start) + x] == FLAT)
            if not flats:
                continue
            for k in range(len(offsets) - 1, -1, -1):
                dz, dy, dx = offsets[k, 0], offsets[k, 1], offsets[k, 2]
                if 0 <= z + dz < depth and 0 <= y + dy < height:
                    begin, end = max(0, -dx - corner[2]), min(shape[2], width - dx - corner[2])
                    first, here, route = np.uint64(begin), np.uint64(start + begin), np.uint8((1 << CODE_BITS) + k)
                    there = np.uint64(start + begin + (dz * height + dy) * width + dx)
                    for x in range(np.uint64(end - begin)):
                        way, equal = ways[first + x], heights[here + x] == heights[there + x]
                        drains = (code_at[here + x] == FLAT) & (code_at[there + x] != FLAT) & equal
                        ways[first + x] = route if drains else way
            listed = count
            for i in range(shape[2]):
                seeds[np.uint64(count)] = start + i
                count += ways[i] != 0
            for seed in seeds[listed:count]:
                route_at[seed] = ways[seed - start]
    return count


@kernel
def _seed_seam(
    codes: Array, routes: Array, window: Window, offsets: Array, first: Triple, size: Triple, seeds: Array
) -> int:
    """Offer a seam's flat pixels the routes of other tiles; list those that take one as steps << 32 | index."""
    shape, corner, (depth, height, width), _, _ = window
    count = 0
    for z in range(first[0], first[0] + size[0]):
        for y in range(first[1], first[1] + size[1]):
            for x in range(first[2], first[2] + size[2]):
                if codes[z, y, x] != FLAT:
                    continue
                best = known = np.int64(routes[z, y, x])
                for k in range(len(offsets)):
                    nz, ny, nx = z + offsets[k, 0], y + offsets[k, 1], x + offsets[k, 2]
                    exists = 0 <= nz < depth and 0 <= ny < height and 0 <= nx < width
                    if exists and not _within(nz, ny, nx, corner, shape) and routes[nz, ny, nx] != 0:
                        route = (((np.int64(routes[nz, ny, nx]) >> CODE_BITS) + 1) << CODE_BITS) + k
                        best = route if best == 0 else min(best, route)
                if best != known:
                    routes[z, y, x] = best
                    seeds[count] = (best >> CODE_BITS << 32) + (z * height + y) * width + x
                    count += 1
    return count


@kernel
def _spread(
    codes: Array, routes: Array, window: Window, offsets: Array, seeds: Array, queue: Array, tail: Integer
) -> None:
    """Breadth-first search from `queue[:tail]`, which takes in each sorted seed when the front reaches its distance."""
    shape, corner, (depth, height, width), _, _ = window
    code_at, route_at, moves = codes.ravel(), routes.ravel(), np.empty(len(offsets), np.uint64)
    for k in range(len(offsets)):
        moves[k] = (offsets[k, 0] * height + offsets[k, 1]) * width + offsets[k, 2]
    rim = int(depth > 1), int(height > 1)
    inner_corner = corner[0] + rim[0], corner[1] + rim[1], corner[2] + 1
    inner_shape = shape[0] - 2 * rim[0], shape[1] - 2 * rim[1], shape[2] - 2
    head = seed = 0
    while head < tail or seed < len(seeds):
        if seed < len(seeds) and (head == tail or seeds[seed] >> 32 <= route_at[queue[head]] >> CODE_BITS):
            index = np.uint64(seeds[seed] & 0xFFFFFFFF)
            seed += 1
        else:
            index = np.uint64(queue[head])
            head += 1
        line = np.int64(index // np.uint64(width))
        z = np.int64(np.uint64(line) // np.uint64(height))
        y, x = line - z * height, np.int64(index) - line * width
        is_inner = _within(z, y, x, inner_corner, inner_shape)
        last = (np.int64(route_at[index]) | ((1 << CODE_BITS) - 1)) + len(offsets)  # a step further, by the last offset
        for k in range(len(offsets)):
            if is_inner or _within(z + offsets[k, 0], y + offsets[k, 1], x + offsets[k, 2], corner, shape):
                # Without branches, since plateaus are ragged. Neighbors that both have no lower one are equal.
                other = index + moves[k]
                known, is_flat = np.int64(route_at[other]), np.int64(code_at[other] == FLAT)
                worst = (known - 1) & 0xFFFFFFFF  # no route yet is worse than any
                route_at[other] = is_flat * (min(worst, last - k - 1) + 1)
                queue[np.uint64(tail)] = other
                tail += is_flat & np.int64(worst >= last)
