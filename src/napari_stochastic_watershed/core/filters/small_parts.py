"""Removing crumbs and holes from a mask."""

import math

import numpy as np

from ..tiles.fields import Field
from ..tiles.grid import Array
from ..tiles.runs import compact, connect_runs, row_runs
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
        runs = row_runs(values)
        chosen = values.reshape(-1)[runs.starts] == value
        parts = connect_runs(runs, chosen.view(np.uint8), values.shape, by_plane=by_plane)
        chosen &= (np.bincount(parts, runs.lengths) < pixels)[parts]
        small, (ids, parts) = runs.select(chosen), compact(parts[chosen])
        is_short, owners = np.ones(len(ids), bool), np.tile(parts, 2)
        for along, limit in zip(np.unravel_index(small.ends(), values.shape), longest, strict=True):
            least = np.full(len(ids), values.size)
            np.minimum.at(least, owners, along)
            is_short[owners[along - least[owners] >= limit]] = False
        flipped = values.copy()
        flipped.reshape(-1)[small.select(is_short[parts]).positions()] = not value
        return flipped

    return space.compute(flip, mask, dtype=bool, halo=halo)
