"""Where each pixel drains: to its lowest neighbor, or across a plateau to the nearest way down."""

from typing import NamedTuple

import numpy as np

from .fields import Box, Field, box_corner, box_shape, grow, relative
from .grid import Array, Triple
from .jit import inline, kernel
from .space import Space

# A pixel's code is the index of its lowest neighbor, or one of these.
FLAT = 29  # no lower neighbor, but an equal one
PIT = 30  # all neighbors are higher
OUTSIDE = 31
CODE_BITS = 5

NEIGHBORS = (1, 1, 1)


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
        outer = grow(tiles[tile], NEIGHBORS, extent)
        corner = box_corner(relative(tiles[tile], outer))
        return _point_down(relief.read(outer), corner, offsets, np.empty(codes.shape[2], np.float32), codes)

    codes, flats = space.update(space.blank(np.uint8), point_down)
    descent = Descent(codes, space.blank(np.uint32), flats)
    pending, first = {tile for tile, count in enumerate(flats) if count}, True
    while pending:  # tiles exchange their distances until none changes at a seam
        order = sorted(pending)
        routes, changed = _cross_plateaus(space, relief, descent, offsets, order, first)
        descent, first = descent._replace(routes=routes), False
        pending = {
            tile for tile in space.around([t for t, moved in zip(order, changed, strict=True) if moved]) if flats[tile]
        }
    return descent


def _cross_plateaus(
    space: Space, relief: Field, descent: Descent, offsets: Array, pending: list[int], first: bool
) -> tuple[Field, list[bool]]:
    tiles, extent = space.tiles, space.grid.extent

    def cross(tile: int, out: Array) -> bool:
        outer = grow(tiles[tile], NEIGHBORS, extent)
        inner = relative(tiles[tile], outer)
        codes, routes = descent.codes.read(outer), descent.routes.read(outer)
        seams = _seams(inner, codes.shape)
        before = [routes[seam].copy() for seam in seams]
        corner, shape = box_corner(inner), box_shape(inner)
        seeds = np.empty(descent.flats[tile], np.int64)
        seeds = seeds[: _seed(relief.read(outer), codes, routes, corner, shape, offsets, first, seeds)]
        seeds.sort()
        _spread(codes, routes, corner, shape, offsets, seeds, np.empty(descent.flats[tile], np.uint32))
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
def _point_down(relief: Array, corner: Triple, offsets: Array, lowest: Array, codes: Array) -> int:
    depth, height, width = relief.shape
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
def _within(z: int, y: int, x: int, corner: Triple, shape: Triple) -> bool:
    return (0 <= z - corner[0] < shape[0]) and (0 <= y - corner[1] < shape[1]) and (0 <= x - corner[2] < shape[2])


@kernel
def _seed(
    relief: Array, codes: Array, routes: Array, corner: Triple, shape: Triple, offsets: Array, first: bool, seeds: Array
) -> int:
    """Route flat pixels that lie beside a way down or beside another tile's route; list them as steps << 32 | index."""
    depth, height, width = codes.shape
    count = 0
    for z in range(corner[0], corner[0] + shape[0]):
        for y in range(corner[1], corner[1] + shape[1]):
            on_face = z in (corner[0], corner[0] + shape[0] - 1) or y in (corner[1], corner[1] + shape[1] - 1)
            row = codes[z, y]
            for x in range(corner[2], corner[2] + shape[2], 1 if first or on_face else max(1, shape[2] - 1)):
                if row[np.uint64(x)] != FLAT:
                    continue
                best = known = np.int64(routes[z, y, x])
                for k in range(len(offsets)):
                    nz, ny, nx = z + offsets[k, 0], y + offsets[k, 1], x + offsets[k, 2]
                    if not (0 <= nz < depth and 0 <= ny < height and 0 <= nx < width):
                        continue
                    if codes[nz, ny, nx] != FLAT:
                        steps = 1 if relief[nz, ny, nx] == relief[z, y, x] else 0
                    elif _within(nz, ny, nx, corner, shape):
                        continue
                    else:
                        steps = int(np.int64(routes[nz, ny, nx])) >> CODE_BITS
                        steps += steps > 0
                    if steps and (best == 0 or (steps << CODE_BITS) + k < best):
                        best = np.int64((steps << CODE_BITS) + k)
                if best != known:
                    routes[z, y, x] = best
                    seeds[count] = (best >> CODE_BITS << 32) + (z * height + y) * width + x
                    count += 1
    return count


@kernel
def _spread(
    codes: Array, routes: Array, corner: Triple, shape: Triple, offsets: Array, seeds: Array, queue: Array
) -> None:
    """Breadth-first search, which takes in each sorted seed when the front reaches its distance."""
    height, width = codes.shape[1:]
    code_at, route_at = codes.ravel(), routes.ravel()
    head = tail = seed = 0
    while head < tail or seed < len(seeds):
        if seed < len(seeds) and (head == tail or seeds[seed] >> 32 <= route_at[queue[head]] >> CODE_BITS):
            index = seeds[seed] & 0xFFFFFFFF
            seed += 1
        else:
            index = np.int64(queue[head])
            head += 1
        line = np.int64(np.uint64(index) // np.uint64(width))
        z = np.int64(np.uint64(line) // np.uint64(height))
        y, x, steps = line - z * height, index - line * width, np.int64(route_at[index] >> CODE_BITS) + 1
        for k in range(len(offsets)):
            dz, dy, dx = offsets[k, 0], offsets[k, 1], offsets[k, 2]
            other = np.uint64(index + (dz * height + dy) * width + dx)
            # Neighbors that both have no lower neighbor are equal, so the codes say all.
            if _within(z + dz, y + dy, x + dx, corner, shape) and code_at[other] == FLAT:
                known, route = np.int64(route_at[other]), (steps << CODE_BITS) + len(offsets) - 1 - k
                if known == 0 or route < known:
                    route_at[other] = route
                    if known >> CODE_BITS != steps:
                        queue[tail] = other
                        tail += 1
