"""Arrays that are read box by box, and parts of them that read nothing until they are sliced."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from ..core.feedback import InputError
from ..core.grid import Array

Box: TypeAlias = tuple[slice, ...]
BlockMap: TypeAlias = Callable[[Callable[[Box], int], Sequence[Box]], Iterable[int]]


class LazyArray(ABC):
    """A read-only array whose pixels are fetched by `read`. It takes integers, slices and `...` as NumPy does."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: tuple[int, ...]
    """The shape of the least box that can be read; boxes aligned to it waste no reading."""

    @abstractmethod
    def read(self, box: Box) -> Array:
        """The pixels of a non-empty box within bounds, given as one slice(start, stop) for each axis."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> Array:
        keys = list(key) if isinstance(key, tuple) else [key]
        gap = next((at for at, item in enumerate(keys) if item is Ellipsis), len(keys))
        before, after = keys[:gap], keys[gap + 1 :]
        if len(before) + len(after) > self.ndim:
            raise IndexError(f"too many indices for an array of shape {self.shape}")
        keys = before + [slice(None)] * (self.ndim - len(before) - len(after)) + after
        picks: list[Any] = [
            range(length)[item if isinstance(item, slice) else operator.index(item)]
            for item, length in zip(keys, self.shape, strict=True)
        ]
        runs = [pick if isinstance(pick, range) else range(pick, pick + 1) for pick in picks]
        if all(runs):
            pixels = self.read(tuple(slice(min(run[0], run[-1]), max(run[0], run[-1]) + 1) for run in runs))
        else:
            pixels = np.empty([len(run) for run in runs], self.dtype)
            picks = [range(len(pick)) if isinstance(pick, range) else pick for pick in picks]
        return pixels[tuple(slice(None, None, pick.step) if isinstance(pick, range) else 0 for pick in picks)]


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


def take(data: Any, axis: int, pick: int | slice) -> Any:
    """Index one axis by a position or a slice(start, stop), without reading lazy data."""
    if isinstance(data, np.ndarray) or hasattr(data, "dask"):
        return data[(slice(None),) * axis + (pick,)]
    return _Part(data, axis, pick)


def boxes(shape: Sequence[int], block: Sequence[int]) -> list[Box]:
    """Blocks that tile a shape, in raster order."""
    runs = [
        [slice(start, min(start + side, length)) for start in range(0, length, side)]
        for length, side in zip(shape, block, strict=True)
    ]
    return list(product(*runs))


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
