"""Catchment basins: one for each regional minimum, numbered in the raster order of their minima."""

from typing import NamedTuple

import numpy as np

from ..feedback import InputError, stage
from ..jit import Integer, inline, kernel, list_flagged
from ..tiles.fields import Field, MappedField, Window
from ..tiles.grid import Array
from ..tiles.reductions import label_sums, look_up
from ..tiles.runs import distinct
from ..tiles.space import Space
from ..union_find import unite
from .descent import CODE_BITS, FLAT, OUTSIDE, PIT, find_descent, way_on

_NO_MINIMUM = np.iinfo(np.int64).max
_BYTES_PER_PIECE = 64


class Labeling(NamedTuple):
    labels: Field  #: int32: 1..n, and 0 outside
    areas: Array  #: the pixel count of each label; 0 for label 0


class _Pieces(NamedTuple):
    """What one tile found. A piece is the part of a basin that drains to one minimum in the tile or to one exit."""

    areas: Array
    minima: Array  #: where each piece's minimum begins; _NO_MINIMUM for a piece that drains to another tile
    linked: Array  #: pieces that continue in another tile...
    targets: Array  #: ...at these positions


@stage("Finding basins")
def find_basins(space: Space, relief: Field, offsets: Array) -> Labeling:
    """Label the basins of a float32 relief, in which NaN is outside."""
    descent = find_descent(space, relief, offsets)
    tiles, extent = space.tiles, space.grid.extent

    def label_tile(tile: int, labels: Array) -> _Pieces:
        window = Window.around(tiles[tile], extent)
        codes = descent.codes.read(window.outer)
        has_flats = descent.flats[tile] > 0
        routes = descent.routes.read(tiles[tile]) if has_flats else np.empty((0, 0, 0), np.uint32)
        links = np.empty((2, (codes.size - labels.size) * (max(1, len(offsets) // 2) if has_flats else 1)), np.int64)
        moves = np.zeros(1 << CODE_BITS, np.int32)
        moves[: len(offsets)] = offsets @ (np.array(labels.strides) // labels.itemsize)
        _point(codes, routes, window, offsets, moves, labels)
        links = links[:, : _cut_at_seams(codes, window, offsets, labels, links)]
        _shorten(labels.reshape(-1).view(np.uint32))
        minima = np.empty(labels.size, np.int64)
        minima = minima[: _number_roots(codes, window, labels, minima)].copy()
        areas = np.zeros(len(minima) + 1, np.int64)
        _inherit(labels.reshape(-1), areas)
        return _Pieces(areas[1:], minima, labels.reshape(-1)[links[0]], links[1].copy())

    labels, pieces = space.fill(np.int32, label_tile)
    if len(pieces) == 1:
        return Labeling(labels, np.append(0, pieces[0].areas))
    return _join(space, labels, pieces)


def _join(space: Space, labels: Field, pieces: list[_Pieces]) -> Labeling:
    starts = np.cumsum([0, *(len(piece.areas) for piece in pieces)])
    space.require(_BYTES_PER_PIECE * starts[-1], f"Joining {starts[-1]:,} pieces of basins")
    areas, minima, linked, targets = map(np.concatenate, zip(*pieces, strict=True))
    linked = linked + np.repeat(starts[:-1], [len(piece.linked) for piece in pieces])
    beyond = starts[space.tile_indices(targets)] + np.concatenate([labels.take(piece.targets) for piece in pieces])
    groups = np.arange(starts[-1], dtype=np.int32)
    order = np.argsort(minima[: _collect(groups, linked - 1, beyond - 1, minima, areas)], kind="stable")
    ids = np.empty(len(order), np.int32)
    ids[order] = np.arange(1, len(order) + 1, dtype=np.int32)

    def renumber(tile: int, values: Array) -> None:
        look_up(np.append(np.int32(0), look_up(ids, groups[starts[tile] : starts[tile + 1]])), values, values)

    return Labeling(space.update(labels, renumber)[0], np.append(0, areas[order]))


def find_components(space: Space, inside: Field, offsets: Array) -> Labeling:
    """Label the connected parts of a boolean field: they are the basins of a flat relief."""
    flat = MappedField(lambda mask: np.where(mask, np.float32(0), np.float32("nan")), inside, dtype=np.float32)
    return find_basins(space, flat, offsets)


def adopt_basins(space: Space, given: Field, relief: Field) -> Labeling:
    """Renumber the user's partition 1..n in the order of its labels, leaving out 0 and what is outside the relief."""
    inside = MappedField(lambda ids, heights: np.where(np.isnan(heights), 0, ids), given, relief, dtype=given.dtype)
    ids = np.unique(np.concatenate([[0], *space.gather(distinct, inside)]))
    if ids[0] < 0 or np.any(ids != np.floor(ids)):
        raise InputError(
            "basins must be a label image: whole numbers, 0 outside. It has negative or fractional values."
        )
    labels = space.compute(ids.searchsorted, inside, dtype=np.int32)
    areas = label_sums(space, labels, len(ids) - 1)
    areas[0] = 0
    return Labeling(labels, areas)


@kernel
def _point(codes: Array, routes: Array, window: Window, offsets: Array, moves: Array, labels: Array) -> None:
    """Write the index of each pixel's parent. The pixels of a flat minimum lead to its first one.

    In each row, routes first replace the codes of flat pixels that drain. Those that stay flat point to the one before
    in their run, and runs join those that they touch in earlier rows, where they first touch.
    """
    (depth, height, width), corner = window.shape, window.corner
    parents, code_at, route_at, size = labels.ravel(), codes.ravel(), routes.ravel(), np.uint64(width)
    touches, begins, places = np.empty(width + 1, np.uint8), np.empty(width, np.uint8), np.empty(width + 1, np.int32)
    touches[0], one = 0, np.uint64(1)
    for z in range(depth):
        for y in range(height):
            start, flats = (z * height + y) * width, np.uint8(0)
            row = ((z + corner[0]) * codes.shape[1] + y + corner[1]) * codes.shape[2] + corner[2]
            here, out = np.uint64(row), np.uint64(start)
            for x in range(size if len(routes) else np.uint64(0)):
                code_at[here + x] = code = way_on(route_at[out + x], code_at[here + x])
                flats |= np.uint8(code == FLAT)
            for x in range(size):
                parents[out + x] = start + np.int64(x) + moves[code_at[here + x]]
            if not flats:
                continue
            for x in range(size - one):
                follows = (code_at[here + x] == FLAT) & (code_at[here + x + one] == FLAT)
                parents[out + x + one] -= np.int32(follows)
            for k in range(len(offsets) // 2 - 1):
                dz, dy, dx = offsets[k, 0], offsets[k, 1], offsets[k, 2]
                if z + dz >= 0 and 0 <= y + dy < height:
                    begin, count = max(0, -dx), np.uint64(width - abs(dx))
                    own = here + np.uint64(begin)
                    other = np.uint64(row + begin + (dz * codes.shape[1] + dy) * codes.shape[2] + dx)
                    for x in range(count):
                        touches[x + one] = (code_at[own + x] == FLAT) & (code_at[other + x] == FLAT)
                    for x in range(count):
                        begins[x] = touches[x + one] > touches[x]
                    for i in range(list_flagged(begins, count, places)):
                        unite(parents, start + begin + places[i], start + begin + places[i] + moves[k])


@inline
def _position(window: Window, z: int, y: int, x: int) -> int:
    """The flat position in the image of a pixel of the array that was read."""
    origin, extent = window.origin, window.extent
    return ((z + origin[0]) * extent[1] + y + origin[1]) * extent[2] + x + origin[2]


@kernel
def _cut_at_seams(codes: Array, window: Window, offsets: Array, labels: Array, links: Array) -> int:
    """Make a root of each pixel that drains to another tile; list those, and flat minima that cross a seam."""
    (depth, height, width), corner, count = window.shape, window.corner, 0
    for z in range(depth):
        for y in range(height):
            on_face = (z == 0 or z == depth - 1) and len(codes) > depth
            on_face |= (y == 0 or y == height - 1) and codes.shape[1] > height
            for x in range(0, width, 1 if on_face else max(1, width - 1)):
                code: Integer = np.int64(codes[z + corner[0], y + corner[1], x + corner[2]])
                first, stop = (len(offsets) // 2, len(offsets)) if code == FLAT else (code, min(code + 1, len(offsets)))
                for k in range(first, stop):
                    nz, ny, nx = z + offsets[k, 0], y + offsets[k, 1], x + offsets[k, 2]
                    if 0 <= nz < depth and 0 <= ny < height and 0 <= nx < width:
                        continue
                    nz, ny, nx = nz + corner[0], ny + corner[1], nx + corner[2]
                    index = (z * height + y) * width + x
                    if code != FLAT:
                        labels[z, y, x] = index
                    elif not (nz < len(codes) and 0 <= ny < codes.shape[1] and 0 <= nx < codes.shape[2]):
                        continue
                    if code != FLAT or codes[nz, ny, nx] == FLAT:
                        links[0, count], links[1, count] = index, _position(window, nz, ny, nx)
                        count += 1
    return count


@kernel
def _shorten(parents: Array) -> None:
    """Bring nearly every pixel next to its root by sweeps without branches, which cost less than following paths."""
    last = np.uint64(len(parents) - 1)
    for i in range(np.uint64(len(parents))):
        parents[i] = parents[parents[i]]
    for i in range(np.uint64(len(parents))):
        parents[last - i] = parents[parents[parents[last - i]]]


@kernel
def _number_roots(codes: Array, window: Window, labels: Array, minima: Array) -> int:
    """Replace each root's pointer by the complement of its label."""
    (depth, height, width), corner, count = window.shape, window.corner, 0
    is_root, places = np.empty(width, np.uint8), np.empty(width + 1, np.int64)
    for z in range(depth):
        for y in range(height):
            start, row = (z * height + y) * width, labels[z, y]
            nz, ny = z + corner[0], y + corner[1]
            for at in range(width):
                is_root[at] = row[at] == start + at
            for x in places[: list_flagged(is_root, width, places)]:
                code = codes[nz, ny, x + corner[2]]
                if code == OUTSIDE:
                    row[x] = ~0
                    continue
                minima[count] = _position(window, nz, ny, x + corner[2]) if code in (FLAT, PIT) else _NO_MINIMUM
                count += 1
                row[x] = ~count
    return count


@kernel
def _inherit(labels: Array, areas: Array) -> None:
    """Give each pixel its root's label, and count the pixels."""
    for i in range(len(labels)):
        label = labels[i]
        if label >= 0:
            node = label
            label = labels[np.uint32(node)]
            if label >= 0:
                while label >= 0:
                    label = labels[np.uint32(label)]
                while node >= 0:  # no path is walked twice
                    following = labels[np.uint32(node)]
                    labels[np.uint32(node)] = label
                    node = following
            labels[i] = label
        areas[np.uint32(~label)] += 1
    for i in range(len(labels)):
        labels[i] = ~labels[i]


@kernel
def _collect(groups: Array, first: Array, second: Array, minima: Array, areas: Array) -> int:
    """Join pairs of pieces, number the groups, and gather each group's minimum and area at its number."""
    for link in range(len(first)):
        unite(groups, first[link], second[link])
    count = 0
    for piece in range(len(groups)):
        if groups[piece] == piece:
            groups[piece], minima[count], areas[count] = count, minima[piece], areas[piece]
            count += 1
        else:
            group = groups[piece] = groups[groups[piece]]
            minima[group] = min(minima[group], minima[piece])
            areas[group] += areas[piece]
    return count
