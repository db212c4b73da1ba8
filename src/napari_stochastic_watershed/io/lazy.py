"""Parts and blocks of lazy arrays, which read nothing until they are sliced."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from ..core.feedback import InputError
from ..core.tiles.fields import Box, block_runs
from ..core.tiles.grid import Array
from ..core.tiles.lazy import LazyArray

BlockMap: TypeAlias = Callable[[Callable[[Box], int], Sequence[Box]], Iterable[int]]


class Lazy(LazyArray):
    """The array whose boxes `fetch` gives. It can be pickled if that can."""

    def __init__(self, fetch: Callable[[Box], Array], shape: Sequence[int], dtype: Any, chunks: Sequence[int]) -> None:
        self.fetch, self.shape, self.dtype, self.chunks = fetch, tuple(shape), np.dtype(dtype), tuple(chunks)

    def read(self, box: Box) -> Array:
        return self.fetch(box)


class Stack(LazyArray):
    """`part(0)`, `part(1)` and so on along a new first axis. Each is asked for only when it is needed."""

    def __init__(self, part: Callable[[int], Any], count: int, dtype: Any = None) -> None:
        self.part, first = part, part(0)
        self.shape, self.dtype = (count, *first.shape), np.dtype(dtype or first.dtype)
        self.chunks = (1, *chunk_shape(first))

    def read(self, box: Box) -> Array:
        return np.array([np.asarray(self.part(at)[box[1:]]) for at in range(box[0].start, box[0].stop)], self.dtype)


def take(data: Any, axis: int, pick: int | slice | None) -> Any:
    """Index one axis by a position or a slice, or insert one by None, without reading lazy data."""
    if isinstance(data, Stack) and axis == 0 and isinstance(pick, int):
        return data.part(range(data.shape[0])[pick])
    if isinstance(data, np.ndarray) or hasattr(data, "dask"):
        return data[(slice(None),) * axis + (pick,)]
    shape, chunks = list(data.shape), list(chunk_shape(data))
    picked = None if pick is None else range(shape[axis])[pick]
    if picked is None:
        shape[axis:axis] = chunks[axis:axis] = [1]
    else:
        shape[axis : axis + 1] = chunks[axis : axis + 1] = [len(picked)] if isinstance(picked, range) else []
    return Lazy(partial(_read_part, data, axis, picked), shape, data.dtype, chunks)


def _read_part(data: Any, axis: int, picked: int | range | None, box: Box) -> Array:
    if picked is None:
        return np.expand_dims(data[box[:axis] + box[axis + 1 :]], axis)
    if isinstance(picked, int):
        return np.asarray(data[(*box[:axis], picked, *box[axis:])])
    run = picked[box[axis]]
    along = slice(run.start, run.stop if run.stop >= 0 else None, run.step)
    return np.asarray(data[(*box[:axis], along, *box[axis + 1 :])])


def reshaped(data: Any, shape: Sequence[int]) -> Any:
    """Drop and insert axes of length 1, to give a shape that differs only by those."""
    for axis in reversed([axis for axis, length in enumerate(data.shape) if length == 1]):
        data = take(data, axis, 0)
    for axis in (axis for axis, length in enumerate(shape) if length == 1):
        data = take(data, axis, None)
    return data


def boxes(shape: Sequence[int], block: Sequence[int]) -> list[Box]:
    """Blocks that tile a shape, in raster order."""
    return list(product(*block_runs(shape, block)))


def chunk_shape(data: Any) -> tuple[int, ...]:
    """The blocks in which an array is best read: the whole, unless it names any."""
    return getattr(data, "chunksize", None) or getattr(data, "chunks", None) or data.shape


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
