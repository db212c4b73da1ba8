"""The space in which the core works: a grid cut into tiles, a way to run them, and a place to keep fields.

Every pass over pixels is a task on one tile and its halo, and returns tables that merge exactly. So results do not
depend on the tiles, and slabs on threads and blocks on dask run the same code.
"""

import math
from collections.abc import Callable, Sequence
from copy import copy
from itertools import product
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..memory import require_memory
from .fields import ArrayField, Box, Field, MappedField, block_runs, kernel_ready
from .grid import Array, Grid, Triple
from .threads import map_threads, split, thread_count

Result = TypeVar("Result")

_SMALLEST_SLAB = 1 << 16
_USUAL_SLAB = 1 << 20
_LARGEST_SLAB = 1 << 30  # kernels index a tile with int32
_USUAL_THICKNESS = 32  # thinner slabs are mostly halo

IN_BLOCKS = (
    "Crop the image, or run it block by block: give it to `Recipe.run` as a dask or zarr array, "
    "or to `stochastic-watershed segment`."
)


def _slabs(grid: Grid) -> list[list[slice]]:
    """Cut the first axis, so that each tile is contiguous, into a few slabs for each thread."""
    threads = thread_count()
    rounds = max(1, min(grid.size // _USUAL_SLAB, grid.extent[0] // _USUAL_THICKNESS) // threads)
    count = max(min(threads * rounds, grid.size // _SMALLEST_SLAB), math.ceil(grid.size / _LARGEST_SLAB))
    return [split(grid.extent[0], count), [slice(0, grid.extent[1])], [slice(0, grid.extent[2])]]


class Space:
    """Fields in memory, tiles on threads."""

    in_blocks = False

    def __init__(self, grid: Grid, slices: list[list[slice]] | None = None) -> None:
        self.grid = grid
        #: For each axis, where the tiles lie along it.
        self.slices = slices or _slabs(grid)
        self.tiles: list[Box] = list(product(*self.slices))

    def resized(self, extent: Triple, sides: Sequence[int] | None = None) -> "Space":
        """A space of this kind over the same ground, with other pixels; and with tiles of these sides."""
        grid, other = self.grid, copy(self)
        shape = [extent[grid.axes[axis]] if axis in grid.axes else 1 for axis in range(len(grid.shape))]
        grid = Grid(tuple(shape), tuple((np.multiply(grid.spacing, grid.shape) / shape).tolist()))
        if sides is None and self.in_blocks:
            sides = [along[0].stop for along in self.slices]
        Space.__init__(other, grid, None if sides is None else block_runs(extent, sides))
        return other

    def tile_indices(self, positions: Array) -> Array:
        """The tile of each flat position."""
        where = zip(self.slices, np.unravel_index(positions, self.grid.extent), strict=True)
        along = [np.searchsorted([side.stop for side in sides], at, "right") for sides, at in where]
        return np.ravel_multi_index(tuple(along), [len(sides) for sides in self.slices])

    def around(self, tiles: Sequence[int]) -> set[int]:
        """The tiles that touch any of the given ones, each apart from itself."""
        counts = [len(sides) for sides in self.slices]
        near = np.array(np.unravel_index(np.array(tiles, int), counts)).T[:, None] + Grid.of((3, 3, 3)).neighbors(3)
        near = near[np.all((near >= 0) & (near < counts), axis=-1)]
        return set(np.ravel_multi_index(tuple(near.T), counts).tolist())

    def require(self, needed: float, work: str) -> None:
        """Refuse work whose tables would not fit."""
        require_memory(needed, work, "Smooth the image more, so that it has fewer basins, or crop it.")

    def require_pixels(self, bytes_per_pixel: float) -> None:
        """Refuse an image whose fields would not fit."""
        shape = "×".join(map(str, self.grid.shape))
        require_memory(bytes_per_pixel * self.grid.size, f"An image of {shape} pixels, held whole,", IN_BLOCKS)

    def map(self, task: Callable[[int], Result], tiles: Sequence[int] | None = None) -> list[Result]:
        """Run `task(tile index)` on all or the given tiles. It may run in another process, and more than once."""
        return map_threads(task, range(len(self.tiles)) if tiles is None else tiles)

    def blank(self, dtype: DTypeLike) -> Field:
        """A field of zeros, for `update`."""
        return ArrayField(np.zeros(self.grid.extent, dtype))

    def update(
        self, field: Field, task: Callable[[int, Array], Result], tiles: Sequence[int] | None = None
    ) -> tuple[Field, list[Result]]:
        """Let `task(tile index, values)` edit tiles in place. Use only the returned field afterwards."""
        assert isinstance(field, ArrayField)

        def edit(tile: int) -> Result:
            kept = field.array[self.tiles[tile]]
            values = kernel_ready(kept, field.dtype)
            result = task(tile, values)
            kept[...] = values  # free where it is the same memory
            return result

        return field, self.map(edit, tiles)

    def fill(self, dtype: DTypeLike, task: Callable[[int, Array], Result]) -> tuple[Field, list[Result]]:
        """`update` for a new field, of which the task writes every value."""
        return self.update(ArrayField(np.empty(self.grid.extent, dtype)), task)

    def compute(
        self, function: Callable[..., Array], *fields: Field, dtype: DTypeLike, halo: Triple = (0, 0, 0)
    ) -> Field:
        """Keep the result of an array function whose value at a pixel depends only on pixels within `halo`."""
        return self.keep(MappedField(function, *fields, dtype=dtype, halo=halo))

    def keep(self, field: Field) -> Field:
        """Store a field that is costly to read, unless it is stored already."""
        if field.stored:
            return field
        tiles = self.tiles
        return self.fill(field.dtype, lambda tile, out: field.read_into(tiles[tile], out))[0]

    def gather(self, function: Callable[..., Result], *fields: Field) -> list[Result]:
        """Apply a function to the arrays of each tile."""
        tiles = self.tiles
        return self.map(lambda tile: function(*(field.read(tiles[tile]) for field in fields)))

    def result(self, field: Field) -> Array:
        """A field as the user gets it, in the image's own shape."""
        kept = self.keep(field)
        assert isinstance(kept, ArrayField)
        return kept.array.reshape(self.grid.shape)
