"""Removing crumbs and holes from a mask."""

import math

import numpy as np

from ..hierarchy.tree import unite
from ..jit import kernel
from ..tiles.fields import Field
from ..tiles.grid import Array, Triple
from ..tiles.space import Space


def flip_small_parts(
    space: Space, mask: Field, value: bool, size: float, length: float, *, by_plane: bool = False
) -> Field:
    """Invert the connected parts where a boolean field has `value`, if smaller than `size` and shorter than `length`.

    The limit on the length lets a tile decide from its halo alone. `by_plane` takes a stack's planes one by one, and
    `size` as an area.
    """
    grid = space.grid
    longest = tuple(max(1, math.ceil(length / step)) for step in grid.steps)
    pixels, halo = size / grid.pixel_size, longest
    if by_plane := by_plane and grid.ndim == 3:
        pixels, halo = pixels * grid.steps[0], (0, *longest[1:])

    def flip(values: Array) -> Array:
        values = values.copy()
        flat = values.reshape(-1)
        changes = np.empty(flat.size + 1, bool)
        np.not_equal(flat[1:], flat[:-1], out=changes[1:-1])
        changes[:: values.shape[2]] = True
        bounds = np.flatnonzero(changes)
        chosen = np.flatnonzero(flat[bounds[:-1]] == value)
        starts, stops = bounds[chosen], bounds[chosen + 1]
        parts = np.empty((len(chosen), 7), np.int32)
        _flip(flat, values.shape, starts, stops, np.arange(len(chosen)), parts, pixels, longest, by_plane)
        return values

    return space.compute(flip, mask, dtype=bool, halo=halo)


@kernel
def _flip(
    flat: Array,
    shape: Triple,
    starts: Array,
    stops: Array,
    parents: Array,
    parts: Array,
    size: float,
    longest: Triple,
    by_plane: bool,
) -> None:
    """Join runs along x into parts. A row of `parts` holds the area, and the least and negated greatest z, y and x."""
    _, height, width = shape
    for stride in (width, height * width):
        first = 0
        for run in range(0 if by_plane and stride > width else len(starts)):
            if stride < height * width and starts[run] // width % height == 0:
                continue
            while stops[first] <= starts[run] - stride:
                first += 1
            other = first
            while starts[other] < stops[run] - stride:
                unite(parents, run, other)
                other += 1
    for run in range(len(starts)):
        root = parents[run] = parents[parents[run]]
        line, length = starts[run] // width, stops[run] - starts[run]
        z, y, x = line // height, line % height, starts[run] % width
        bounds = (z, y, x, -z, -y, 1 - x - length)
        parts[root, 0] = length if root == run else parts[root, 0] + length
        for i in range(6):
            parts[root, i + 1] = bounds[i] if root == run else min(parts[root, i + 1], bounds[i])
    for run in range(len(starts)):
        root = parents[run]
        small = parts[root, 0] < size
        for axis in range(3):
            small &= -parts[root, axis + 4] - parts[root, axis + 1] < longest[axis]
        for i in range(starts[run], stops[run] if small else 0):
            flat[i] = not flat[i]
