"""The space whose tiles are blocks on dask, and whose fields are on disk."""

import shutil
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..core.feedback import InputError, TooLargeError
from ..core.memory import available_memory, gigabytes, require_memory
from ..core.tiles.fields import Field, block_runs, box_shape
from ..core.tiles.grid import Array, Grid
from ..core.tiles.lazy import LazyImage
from ..core.tiles.space import Space
from ..core.tiles.threads import map_threads, thread_count, using_threads
from .cluster import Cluster
from .scratch import DiskField, Folder

Result = TypeVar("Result")

#: What a task holds at its peak, halo and temporaries included.
_TASK_BYTES_PER_PIXEL = 32
_LARGEST_BLOCK = 1 << 24
_MOST_BLOCKS = 1 << 20


@dataclass(frozen=True)
class Blocks:
    """How to run an image block by block.

    Parameters
    ----------
    memory : int, optional
        The budget in bytes; by default what is available.
    side : int, optional
        The side of a block in pixels; by default the largest power of two that suits the budget.
    scheduler : str, optional
        The address of a dask.distributed scheduler; by default local threads.
    scratch : path, optional
        Where blocks are kept meanwhile; by default the temporary folder. A cluster's workers must see it too.
    """

    memory: int | None = None
    side: int | None = None
    scheduler: str | None = None
    scratch: Path | None = None

    def __post_init__(self) -> None:
        if self.side is not None and self.side < 1:
            raise InputError(f"The side of a block is {self.side}. Give a whole number of pixels, at least 1.")


class BlockSpace(Space):
    """Only tables over the basins are held whole."""

    in_blocks = True

    def __init__(self, grid: Grid, blocks: Blocks) -> None:
        self.budget = blocks.memory or available_memory()
        side = blocks.side or _side_within(grid, self.budget)
        block = int(np.prod([min(side, length) for length in grid.extent]))
        if grid.size > block * _MOST_BLOCKS or block > 1 << 30:
            raise InputError(
                f"Blocks of side {side} do not suit an image of shape {grid.shape}. Try 256, or 2048 in 2D."
            )
        require_memory(block * _TASK_BYTES_PER_PIXEL, f"A block of side {side}", "Use smaller blocks.", self.budget)
        super().__init__(grid, block_runs(grid.extent, (side,) * 3))
        self.workers = max(1, min(thread_count(), self.budget // 2 // (block * _TASK_BYTES_PER_PIXEL)))
        self.scratch = Folder(blocks.scratch)
        self.cluster = None if blocks.scheduler is None else Cluster(blocks.scheduler)
        self.block_shape = tuple(min(side, length) for length in grid.shape)

    def require(self, needed: float, work: str) -> None:
        way_on = "The basins are held whole even in blocks: smooth more, so that there are fewer, or allow more memory."
        require_memory(needed, work, way_on, self.budget)

    def require_pixels(self, bytes_per_pixel: float) -> None:
        needed, free = bytes_per_pixel * self.grid.size, shutil.disk_usage(self.scratch.path).free
        if needed > free:
            raise TooLargeError(
                f"In blocks, this image needs about {gigabytes(needed)} on disk in {self.scratch.path.parent}, "
                f"and {gigabytes(free)} is free. Free some space, use a folder on another disk, or crop the image."
            )

    def map(self, task: Callable[[int], Result], tiles: Sequence[int] | None = None) -> list[Result]:
        return self.run_tasks(task, range(len(self.tiles)) if tiles is None else tiles)

    def run_tasks(self, task: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
        if self.cluster is not None:
            return self.cluster.map(task, items)
        with using_threads(self.workers):
            return map_threads(task, items)

    def blank(self, dtype: DTypeLike) -> Field:
        return DiskField(self.slices, np.dtype(dtype), {})

    def fill(self, dtype: DTypeLike, task: Callable[[int, Array], Result]) -> tuple[Field, list[Result]]:
        return self.update(self.blank(dtype), task)

    def update(
        self, field: Field, task: Callable[[int, Array], Result], tiles: Sequence[int] | None = None
    ) -> tuple[Field, list[Result]]:
        assert isinstance(field, DiskField)
        boxes, folder = self.tiles, Folder(self.scratch)
        chosen = range(len(boxes)) if tiles is None else tiles

        def edit(tile: int) -> tuple[bool, Result]:
            values = field.read(boxes[tile]) if tile in field.folders else np.zeros(box_shape(boxes[tile]), field.dtype)
            result = task(tile, values)
            if saved := tile in field.folders or bool(values.view(np.uint8).max()):
                folder.save(tile, values)
            return saved, result

        outcomes = self.map(edit, chosen)
        written = {tile: folder for tile, (saved, _) in zip(chosen, outcomes, strict=True) if saved}
        return DiskField(self.slices, field.dtype, field.folders | written), [result for _, result in outcomes]

    def result(self, field: Field) -> Any:
        """A dask array that reads the field as it is sliced, and keeps the scratch files for as long as it lives."""
        import dask.array

        return dask.array.from_array(
            LazyImage(field, self.grid),
            chunks=self.block_shape,
            name=f"stochastic-watershed-{uuid.uuid4().hex}",
            fancy=False,
            meta=np.empty((0,) * len(self.block_shape), field.dtype),
        )


def _side_within(grid: Grid, budget: int) -> int:
    """Half the budget goes to the blocks that are worked on at once, and half to the tables."""
    pixels = min(_LARGEST_BLOCK, budget // 2 // (thread_count() * _TASK_BYTES_PER_PIXEL))
    side = 32
    while side < max(grid.extent) and np.prod([min(2 * side, length) for length in grid.extent]) <= pixels:
        side *= 2
    return side
