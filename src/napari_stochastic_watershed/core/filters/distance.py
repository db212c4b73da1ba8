"""The Euclidean distance map, in physical units, up to a cap that bounds each tile's halo."""

import math

import numpy as np

from ..jit import kernel
from ..tiles.fields import Field
from ..tiles.grid import Array
from ..tiles.space import Space


def distance_map(space: Space, inside: Field, cap: float) -> Field:
    """Each pixel's distance to the nearest one that is not inside, at most `cap`. The image's edge is no border."""
    grid = space.grid
    reach = tuple(min(math.ceil(cap / step), length - 1) for step, length in zip(grid.steps, grid.extent, strict=True))

    def distances(mask: Array) -> Array:
        squares = (mask != 0) * np.float32(cap * cap)
        spare = np.empty_like(squares)
        for axis in reversed(grid.axes.values()):
            costs = ((np.arange(reach[axis] + 1) * grid.steps[axis]) ** 2).astype(np.float32)
            _sweep(squares, axis, costs, spare)
            squares, spare = spare, squares
        return np.sqrt(squares, out=squares)

    return space.compute(distances, inside, dtype=np.float32, halo=reach)


@kernel
def _sweep(squares: Array, axis: int, costs: Array, out: Array) -> None:
    """out = min over d of (squares shifted by d along the axis) + costs[d], for a short run of a row at a time.

    A run is done when the next cost exceeds all its values, so the time follows the distances, not the cap.
    """
    depth, height, width = squares.shape
    source, result = squares.ravel(), out.ravel()
    bits = result.view(np.int32)  # in the order of the values, and quicker to take a maximum of
    for line in range(depth * height):
        at, length, stride = (line // height, depth, height * width) if axis == 0 else (line % height, height, width)
        for first in range(0, width, 128):
            start, size = line * width + first, min(128, width - first)
            for x in range(np.uint64(size)):
                result[np.uint64(start) + x] = source[np.uint64(start) + x]
            for d in range(1, len(costs)):
                cost = costs[d]
                if d & 3 == 1:
                    highest = np.int32(0)
                    for x in range(np.uint64(size)):
                        highest = max(highest, bits[np.uint64(start) + x])
                    if np.int32(highest).view(np.float32) <= cost:
                        break
                for shift in (-d, d):
                    begin, end, offset = 0, size if 0 <= at + shift < length else 0, shift * stride
                    if axis == 2:
                        begin, end, offset = max(0, -shift - first), min(size, width - shift - first), shift
                    here, there = np.uint64(start + begin), np.uint64(start + begin + offset)
                    for x in range(np.uint64(max(0, end - begin))):
                        known, offered = result[here + x], source[there + x] + cost
                        result[here + x] = offered if offered < known else known
