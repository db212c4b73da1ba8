"""Arrays that read only the box that an index asks for."""

import math
import operator
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .fields import Box, Field, box_shape
from .grid import Array, Grid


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


class LazyImage(LazyArray):
    """A field in the user's shape."""

    def __init__(self, field: Field, grid: Grid) -> None:
        self.field, self.grid = field, grid
        self.shape, self.dtype, self.chunks = grid.shape, field.dtype, tuple(min(256, n) for n in grid.shape)

    def read(self, box: Box) -> Array:
        return self.field.read(self.grid.per_kernel_axis(box, slice(0, 1))).reshape(box_shape(box))
