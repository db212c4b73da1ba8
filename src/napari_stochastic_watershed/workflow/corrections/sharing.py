"""Sharing one object's pixels between seeds, within the object's box."""

import heapq

import numpy as np

from ...core.filters.distance import distance_map
from ...core.hierarchy.tree import grow_markers
from ...core.jit import kernel
from ...core.tiles.fields import Box, UserField, box_shape, whole, within
from ...core.tiles.grid import Array, Grid, Triple
from ...core.tiles.reductions import look_up
from ...core.tiles.space import Space
from .scene import Scene

#: A part is a sliver below these shares of both a typical object and the ball that fits around its seed.
_SLIVER_OF_OBJECT, _SLIVER_OF_BALL = 0.15, 0.4
#: Against climbing the object's whole relief, the cost of walking its diameter.
_WALK = 2.0
#: A seed starts ahead by this share of its depth, so that a bud does not take a bite of the body.
_LEAD = 0.5
#: The clicked part's body is the largest inscribed ball that has the click within this share of its radius.
_WELL_INSIDE = 0.55
#: Another core is at least this share of the body's size, and lies this share of its own radius beyond the body.
_CORE_SIZE, _CORE_GAP = 0.55, 0.3
#: A click is central from this share of the object's greatest depth on.
_CENTRAL = 0.6


def share(scene: Scene, box: Box, mask: Array, seeds: Array) -> Array:
    """Give each pixel of the mask a seed's int32 label: along the hierarchy's contours if there are fitting ones."""
    if seeds.max() == 1:
        return mask.astype(np.int32)
    parts = along_contours(scene, box, mask, seeds)
    return _by_distance(scene, box, mask, seeds) if parts is None or _has_sliver(scene, mask, seeds, parts) else parts


def _has_sliver(scene: Scene, mask: Array, seeds: Array, parts: Array) -> bool:
    grid = scene.grid
    sizes = np.bincount(parts.reshape(-1)) * grid.pixel_size
    small, radii = sizes < _SLIVER_OF_OBJECT * grid.ball_size(scene.object_size), np.zeros(len(sizes))
    if small[1:].any():
        np.maximum.at(radii, seeds[seeds > 0], _inner_distances(scene, mask)[seeds > 0])
    return bool(np.any(small & (sizes < _SLIVER_OF_BALL * grid.ball_size(1) * (2 * radii) ** grid.ndim)))


def along_contours(scene: Scene, box: Box, mask: Array, seeds: Array) -> Array | None:
    """The hierarchy's marker cut within the mask; None if seeds share a basin, or a pixel is out of their reach."""
    tree, basins = scene.hierarchy.tree, scene.cut.basins.read(box)
    owners, inside, seeded = np.zeros(tree.basins + 1, np.int32), np.zeros(tree.basins + 1, np.int32), seeds > 0
    owners[basins[seeded]], inside[basins[mask]] = seeds[seeded], 1
    if inside[0] or np.any(owners[basins[seeded]] != seeds[seeded]):
        return None
    parts = look_up(grow_markers(tree.edges, owners, inside)[0], basins) * mask
    return parts if np.count_nonzero(parts) == np.count_nonzero(mask) else None


def _by_distance(scene: Scene, box: Box, mask: Array, seeds: Array) -> Array:
    """Each pixel goes to the seed with the cheapest path, which both length and climbing make dearer."""
    grid = scene.grid
    relief = scene.hierarchy.partition.relief().read(box)
    known = relief[mask & np.isfinite(relief)]
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    heights = np.nan_to_num((relief - low) / (high - low or 1), nan=1).astype(np.float32)
    offsets = grid.neighbors(2)
    diameter = grid.diameter(np.count_nonzero(mask) * grid.pixel_size)
    lengths = np.linalg.norm(offsets * grid.finite_steps, axis=1) * _WALK / diameter
    starts = np.flatnonzero(seeds)
    leads = _inner_distances(scene, mask).reshape(-1)[starts].astype(float) * -_LEAD * _WALK / diameter
    parts = seeds.copy()
    _spread(heights, offsets, lengths, starts, leads, np.where(mask & (seeds == 0), np.inf, -np.inf), parts)
    if (lost := mask & (parts == 0)).any():  # parts of the object that hold no seed
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(parts == 0, grid.finite_steps, return_distances=False, return_indices=True)
        parts[lost] = parts[tuple(nearest[:, lost])]
    return parts


def counter_seeds(scene: Scene, box: Box, mask: Array, clicked: Array) -> tuple[Array, bool]:
    """The cores of what is not the clicked part of an object, as a mask; and whether the click is in its only core.

    The mask is empty only if all the object is clicked.
    """
    from scipy.ndimage import maximum_filter

    grid, depths = scene.grid, _inner_distances(scene, mask)
    click = np.unravel_index(np.argmax(depths * clicked), mask.shape)
    from_click = _distances_from(click, mask.shape, grid)
    center = np.unravel_index(np.argmax(depths * (from_click <= _WELL_INSIDE * depths)), mask.shape)
    radius, from_center = depths[center], _distances_from(center, mask.shape, grid)
    peaks = depths == maximum_filter(depths, [min(3, side) for side in depths.shape])
    cores = peaks & (from_center > radius + _CORE_GAP * depths) & (depths > _CORE_SIZE * radius) & ~clicked
    is_central = not cores.any() and depths[click] >= _CENTRAL * depths.max()
    if not cores.any():
        scores = np.where(mask & ~clicked, np.minimum(depths, from_click / 2), 0)
        cores.reshape(-1)[np.argmax(scores)] = scores.any()
        if not is_central and not clicked.flat[deepest := np.argmax(depths)]:  # a click near the rim leaves the middle
            cores.flat[deepest] = True
    return cores, bool(is_central)


def _inner_distances(scene: Scene, mask: Array) -> Array:
    """Each pixel's distance to the outside of the mask."""
    space = Space(Grid.of(mask.shape, scene.grid.finite_steps))
    field = distance_map(space, UserField(mask, space.grid), 2 * scene.object_size)
    return field.read(whole(field.extent)).reshape(mask.shape)


def _distances_from(center: tuple[int, ...] | tuple[np.intp, ...], shape: tuple[int, ...], grid: Grid) -> Array:
    axes = zip(np.ogrid[whole(shape)], center, grid.finite_steps, strict=True)
    z, y, x = (((along - at) * step).astype(np.float32) ** 2 for along, at, step in axes)
    return np.sqrt(z + y + x)


def seeds_in(box: Box, extent: Triple, positions: Array, strokes: Array) -> tuple[Array, list[int]]:
    """Seeds numbered from 1 in the array of a box, and the stroke of each number."""
    present, index = np.unique(strokes, return_inverse=True)
    seeds = np.zeros(box_shape(box), np.int32)
    seeds[within(positions, box, extent)] = index + 1
    return seeds, present.tolist()


@kernel
def _spread(
    heights: Array, offsets: Array, lengths: Array, seeds: Array, leads: Array, costs: Array, labels: Array
) -> None:
    """Dijkstra's algorithm. Pixels whose cost is minus infinity keep their label."""
    depth, height, width = labels.shape
    heap = [(leads[i], seeds[i]) for i in range(len(seeds))]
    heapq.heapify(heap)
    while len(heap):
        cost, index = heapq.heappop(heap)
        z, y, x = index // (height * width), index // width % height, index % width
        for k in range(len(offsets) if cost <= costs[z, y, x] or costs[z, y, x] == -np.inf else 0):
            nz, ny, nx = z + offsets[k, 0], y + offsets[k, 1], x + offsets[k, 2]
            if 0 <= nz < depth and 0 <= ny < height and 0 <= nx < width:
                offered = cost + lengths[k] + abs(heights[nz, ny, nx] - heights[z, y, x])
                if offered < costs[nz, ny, nx]:
                    costs[nz, ny, nx], labels[nz, ny, nx] = offered, labels[z, y, x]
                    heapq.heappush(heap, (offered, (nz * height + ny) * width + nx))
