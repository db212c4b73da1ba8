"""Parts and blocks of lazy arrays, which read nothing until they are sliced."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from ..core.feedback import InputError
from ..core.tiles.fields import Box, block_runs
from ..core.tiles.grid import Array
from ..core.tiles.lazy import LazyArray

BlockMap: TypeAlias = Callable[[Callable[[Box], int], Sequence[Box]], Iterable[int]]


@dataclass(eq=False)
class _Part(LazyArray):
    source: Any
    axis: int
    pick: int | slice

    def __post_init__(self) -> None:
        chunks = chunk_shape(self.source) or self.source.shape
        kept = (self.pick.stop - self.pick.start,) if isinstance(self.pick, slice) else ()
        self.shape = (*self.source.shape[: self.axis], *kept, *self.source.shape[self.axis + 1 :])
        self.chunks = (*chunks[: self.axis], *kept, *chunks[self.axis + 1 :])
        self.dtype = self.source.dtype

    def read(self, box: Box) -> Array:
        key: list[int | slice] = list(box)
        if isinstance(self.pick, slice):
            key[self.axis] = slice(self.pick.start + box[self.axis].start, self.pick.start + box[self.axis].stop)
        else:
            key.insert(self.axis, self.pick)
        return np.asarray(self.source[tuple(key)])


class Stack(LazyArray):
    """`part(0)`, `part(1)` and so on along a new first axis. Each is asked for only when it is needed."""

    def __init__(self, part: Callable[[int], Any], count: int, dtype: Any = None) -> None:
        self.part, first = part, part(0)
        self.shape, self.dtype = (count, *first.shape), np.dtype(dtype or first.dtype)
        self.chunks = (1, *(chunk_shape(first) or first.shape))

    def read(self, box: Box) -> Array:
        return np.array([np.asarray(self.part(at)[box[1:]]) for at in range(box[0].start, box[0].stop)], self.dtype)


def take(data: Any, axis: int, pick: int | slice) -> Any:
    """Index one axis by a position or a slice(start, stop), without reading lazy data."""
    if isinstance(data, Stack) and axis == 0 and not isinstance(pick, slice):
        return data.part(pick)
    if isinstance(data, np.ndarray) or hasattr(data, "dask"):
        return data[(slice(None),) * axis + (pick,)]
    return _Part(data, axis, pick)


def boxes(shape: Sequence[int], block: Sequence[int]) -> list[Box]:
    """Blocks that tile a shape, in raster order."""
    return list(product(*block_runs(shape, block)))


def cells(box: Box, chunks: Sequence[int]) -> Iterable[tuple[int, ...]]:
    """The grid positions of the chunks that a box touches."""
    return product(*(range(run.start // side, -(-run.stop // side)) for run, side in zip(box, chunks, strict=True)))


def chunk_shape(data: Any) -> tuple[int, ...] | None:
    """The blocks in which a lazy array is best read, if it names any."""
    return getattr(data, "chunksize", None) or getattr(data, "chunks", None)


def read_as(data: Any, box: Box, dtype: np.dtype[Any]) -> Array:
    """Read a box as a contiguous array of this type; labels that it cannot hold are refused, not wrapped around."""
    values = np.asarray(data[box])
    if dtype.kind == "u" and not np.can_cast(values.dtype, dtype):
        too_wide = values.dtype.itemsize > dtype.itemsize and values.max() > np.iinfo(dtype).max
        if values.dtype.kind == "f" or too_wide or values.min() < 0:
            raise InputError(f"Labels must be integers from 0 to {np.iinfo(dtype).max:,}. Renumber them.")
        if values.dtype.itemsize == dtype.itemsize and values.dtype.isnative:
            values = values.view(dtype)
    return np.ascontiguousarray(values, dtype)
