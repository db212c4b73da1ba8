"""Sharing one object's pixels between seeds, within the object's box."""

import heapq

import numpy as np

from ...core.distance import distance_map
from ...core.fields import Box, SourceField, box_shape, whole
from ...core.grid import Array, Grid
from ...core.jit import kernel
from ...core.space import Space
from ...core.tables import look_up
from .scene import Scene

#: A part is a sliver if it is under this share of a typical object, and also of the pixels nearest to its seeds.
_SLIVER = 0.4
#: Against climbing the object's whole relief, the cost of walking its diameter.
_WALK = 2.0


def share(scene: Scene, box: Box, mask: Array, seeds: Array) -> Array:
    """Give each pixel of the mask a seed's int32 label: along the hierarchy's contours if there are fitting ones."""
    parts = along_contours(scene, box, mask, seeds)
    labels, grid = np.unique(seeds[seeds > 0]), scene.grid
    if parts is None:
        return _by_distance(scene, box, mask, seeds)
    sizes = np.bincount(parts[mask])[labels]
    small = sizes * grid.pixel_size < _SLIVER * grid.ball_size(scene.object_size)
    if not small.any():
        return parts
    nearest = _by_distance(scene, box, mask, seeds)
    return nearest if np.any(small & (sizes < _SLIVER * np.bincount(nearest[mask])[labels])) else parts


def along_contours(scene: Scene, box: Box, mask: Array, seeds: Array) -> Array | None:
    """The hierarchy's marker cut within the mask; None if seeds share a basin, or a pixel is out of their reach."""
    tree, basins = scene.hierarchy.tree, scene.cut.basins.read(box)
    owners, inside, seeded = np.zeros(tree.basins + 1, np.int32), np.zeros(tree.basins + 1, bool), seeds > 0
    owners[basins[seeded]], inside[basins[mask]] = seeds[seeded], True
    if inside[0] or np.any(owners[basins[seeded]] != seeds[seeded]):
        return None
    near = tree.edges[inside[tree.edges[:, 0]]]
    parts = look_up(tree.grow_markers(near[inside[near[:, 1]]], owners), basins) * mask
    return parts if np.count_nonzero(parts) == np.count_nonzero(mask) else None


def _by_distance(scene: Scene, box: Box, mask: Array, seeds: Array) -> Array:
    """Each pixel goes to the seed with the cheapest path, which both length and climbing make dearer."""
    grid = scene.grid
    relief = scene.hierarchy.partition.relief().read(box)
    known = relief[mask & np.isfinite(relief)]
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    heights = np.nan_to_num((relief - low) / (high - low or 1), nan=1).astype(np.float32)
    offsets = grid.neighbors(2)
    diameter = (np.count_nonzero(mask) * grid.pixel_size / grid.ball_size(1)) ** (1 / max(grid.ndim, 1))
    lengths = np.linalg.norm(offsets * finite_steps(grid), axis=1) * _WALK / diameter
    parts = seeds.copy()
    _spread(heights, offsets, lengths, np.flatnonzero(seeds), np.where(mask & (seeds == 0), np.inf, 0), parts)
    if (lost := mask & (parts == 0)).any():  # parts of the object that hold no seed
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(parts == 0, finite_steps(grid), return_distances=False, return_indices=True)
        parts[lost] = parts[tuple(nearest[:, lost])]
    return parts


def counter_seeds(scene: Scene, box: Box, mask: Array, clicked: Array) -> Array:
    """The cores of what is not the clicked part of an object, as a mask. It is empty if all the object is clicked."""
    grid = scene.grid
    depths = inner_distances(scene, mask)
    click = np.unravel_index(np.argmax(depths * clicked), mask.shape)
    # The clicked part's body is the largest inscribed ball that holds the click well inside.
    from_click = distances_from(click, mask.shape, grid)
    center = np.unravel_index(np.argmax(depths * (from_click <= 0.7 * depths)), mask.shape)
    radius, from_center = depths[center], distances_from(center, mask.shape, grid)
    cores = _peaks(depths) & (from_center > radius + 0.3 * depths) & (depths > 0.4 * radius) & ~clicked
    if not cores.any():
        scores = np.where(mask & ~clicked, np.minimum(depths, from_click / 2), 0)
        cores.reshape(-1)[np.argmax(scores)] = scores.any()
    return cores


def inner_distances(scene: Scene, mask: Array) -> Array:
    """Each pixel's distance to the outside of the mask."""
    space = Space(Grid.of(mask.shape, finite_steps(scene.grid)))
    field = distance_map(space, SourceField(mask, space.grid), 2 * scene.object_size)
    return field.read(whole(field.extent)).reshape(mask.shape)


def distances_from(center: tuple[int, ...] | tuple[np.intp, ...], shape: tuple[int, ...], grid: Grid) -> Array:
    axes = zip(np.ogrid[whole(shape)], center, finite_steps(grid), strict=True)
    z, y, x = (((along - at) * step).astype(np.float32) ** 2 for along, at, step in axes)
    return np.sqrt(z + y + x)


def finite_steps(grid: Grid) -> Array:
    return np.nan_to_num(grid.steps, posinf=1)


def no_seeds(box: Box) -> Array:
    return np.zeros(box_shape(box), np.int32)


def _peaks(values: Array) -> Array:
    from scipy.ndimage import maximum_filter

    return (values == maximum_filter(values, [min(3, side) for side in values.shape])) & (values > 0)


@kernel
def _spread(heights: Array, offsets: Array, lengths: Array, seeds: Array, costs: Array, labels: Array) -> None:
    """Dijkstra's algorithm. Pixels whose cost is 0 at the start keep their label."""
    depth, height, width = labels.shape
    heap = [(0.0, seed) for seed in seeds]
    while len(heap):
        cost, index = heapq.heappop(heap)
        z, y, x = index // (height * width), index // width % height, index % width
        for k in range(len(offsets) if cost <= costs[z, y, x] else 0):
            nz, ny, nx = z + offsets[k, 0], y + offsets[k, 1], x + offsets[k, 2]
            if 0 <= nz < depth and 0 <= ny < height and 0 <= nx < width:
                offered = cost + lengths[k] + abs(heights[nz, ny, nx] - heights[z, y, x])
                if offered < costs[nz, ny, nx]:
                    costs[nz, ny, nx], labels[nz, ny, nx] = offered, labels[z, y, x]
                    heapq.heappush(heap, (offered, (nz * height + ny) * width + nx))
