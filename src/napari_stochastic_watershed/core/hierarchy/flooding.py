"""Sharing a basin, pixel by pixel, between the different markers that lie in it."""

import heapq

import numpy as np

from ..jit import kernel
from ..tiles.fields import ArrayField, Box, box_around, box_shape, flat_positions, group_indices, whole, widen, within
from ..tiles.grid import Array
from .markers import MarkedPixels
from .partition import Partition


def flood_basins(partition: Partition, markers: MarkedPixels) -> tuple[Array, Array]:
    """Flood the markers' basins from them. Return increasing flat positions and their labels."""
    extent, relief = partition.grid.extent, partition.relief()

    def flood(box: Box, chosen: Array | slice) -> tuple[Array, Array]:
        seeds = np.ravel_multi_index(within(markers.positions[chosen], box, extent), box_shape(box))
        capacity = int(partition.areas[np.unique(markers.basins[chosen])].sum())
        pixels, labels = np.empty(capacity, np.int64), np.empty(capacity, np.int32)
        pixels[: len(seeds)], labels[: len(seeds)] = seeds, markers.labels[chosen]
        basins = partition.labels.read(box)
        seen = np.zeros(basins.size // 8 + 1, np.uint8)
        count = _flood(relief.read(box), basins, partition.offsets, len(seeds), seen, pixels, labels)
        return flat_positions(pixels[:count], box, extent), labels[:count]

    def flood_nearby(chosen: Array) -> tuple[Array, Array]:
        """Widen a box around the markers until it holds their whole basin."""
        core, reach = box_around(markers.positions[chosen], extent), 16
        while True:
            box = widen(core, (reach,) * 3, extent)
            positions, labels = flood(box, chosen)
            if len(positions) == partition.areas[markers.basins[chosen[0]]] or box == whole(extent):
                return positions, labels
            reach *= 2

    if isinstance(partition.labels, ArrayField):
        positions, labels = flood(whole(extent), slice(None))
    else:
        positions, labels = map(np.concatenate, zip(*map(flood_nearby, group_indices(markers.basins)), strict=True))
    order = np.argsort(positions)
    return positions[order], labels[order]


@kernel
def _flood(relief: Array, basins: Array, offsets: Array, count: int, seen: Array, pixels: Array, labels: Array) -> int:
    """Append to the first `count` pixels and labels. At one level the earlier goes first, which shares plateaus."""
    depth, height, width = basins.shape
    heap = [(np.float32(-np.inf), age) for age in range(count)]
    for age in range(count):
        seen[pixels[age] >> 3] |= 1 << (pixels[age] & 7)
    while len(heap):
        level, age = heapq.heappop(heap)
        line, x = divmod(pixels[age], width)
        z, y = divmod(line, height)
        for k in range(len(offsets)):
            nz, ny, nx = z + offsets[k, 0], y + offsets[k, 1], x + offsets[k, 2]
            if 0 <= nz < depth and 0 <= ny < height and 0 <= nx < width and basins[nz, ny, nx] == basins[z, y, x]:
                index = (nz * height + ny) * width + nx
                if not seen[index >> 3] >> (index & 7) & 1:
                    seen[index >> 3] |= 1 << (index & 7)
                    pixels[count], labels[count] = index, labels[age]
                    heapq.heappush(heap, (max(level, relief[nz, ny, nx]), count))
                    count += 1
    return count
