"""Fields on a finer or coarser grid that covers the same space."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ..jit import kernel
from ..tiles.fields import ArrayField, Box, Field, kernel_ready, whole
from ..tiles.grid import Array, Triple

Shape = Callable[[Array], Array]


def triangle(distances: Array) -> Array:
    return np.maximum(1 - distances, 0)


def cubic(distances: Array) -> Array:
    """Catmull-Rom. With a triangle, a relief's ridges would snap to the coarse pixels and give staircases."""
    near, far = (1.5 * distances - 2.5) * distances**2 + 1, ((2.5 - 0.5 * distances) * distances - 4) * distances + 2
    return np.where(distances < 1, near, np.where(distances < 2, far, 0))


def resized(field: Field, extent: Triple, shape: Shape = triangle) -> Field:
    """Of a float32 field without NaN. The filter's unit is a pixel of the coarser grid, so nothing aliases."""
    return field if field.extent == extent else _Resized(field, extent, shape)


def resized_array(values: Array, extent: Triple) -> Array:
    """`resized` for an array with three axes."""
    return resized(ArrayField(kernel_ready(values, np.float32)), extent).read(whole(extent))


class _Resized(Field):
    def __init__(self, field: Field, extent: Triple, shape: Shape) -> None:
        self.field, self.extent, self.shape, self.dtype = field, extent, shape, np.dtype(np.float32)

    def read(self, box: Box) -> Array:
        old, new = self.field.extent, self.extent
        taps = [[own[box[axis]] for own in _taps(old[axis], new[axis], self.shape)] for axis in range(3)]
        values = self.field.read(tuple(slice(int(at[0]), int(at[-1]) + weights.shape[1]) for at, weights in taps))
        # The last axis does not vectorize, so its turn comes when the array is smallest.
        for axis in [a for a in (0, 1, 2) if new[a] < old[a]] + [a for a in (2, 1, 0) if new[a] > old[a]]:
            (firsts, weights), shape = taps[axis], values.shape
            out = np.empty((math.prod(shape[:axis]), len(firsts), math.prod(shape[axis + 1 :])), np.float32)
            _mix(values.reshape(len(out), shape[axis], -1), firsts - firsts[0], weights, out)
            values = out.reshape(*shape[:axis], -1, *shape[axis + 1 :])
        return values


@lru_cache(64)
def _taps(old: int, new: int, shape: Shape) -> tuple[Array, Array]:
    """For each new pixel, the first old one that counts, and the weights from there on."""
    unit = max(old / new, 1)
    reach = unit * (2 if shape is cubic else 1)
    count, centers = 1 if old == new else min(math.ceil(2 * reach), old), (np.arange(new) + 0.5) * old / new - 0.5
    firsts = np.arange(new) if old == new else (np.floor(centers - reach).astype(int) + 1).clip(0, old - count)
    weights = shape(abs(firsts[:, None] + np.arange(count) - centers[:, None]) / unit)
    return firsts.astype(np.uint64), (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@kernel
def _mix(values: Array, firsts: Array, weights: Array, out: Array) -> None:
    """Resample the middle axis. Each sum runs in one order, wherever the box begins."""
    count, inner = np.uint64(weights.shape[1]), out.shape[2]
    for outer in range(len(out)):
        if inner == 1:
            line, result = values[outer].reshape(-1), out[outer].reshape(-1)
            for at in range(len(firsts)):
                total = np.float32(0)
                for tap in range(count):
                    total += weights[at, tap] * line[firsts[at] + tap]
                result[at] = total
            continue
        for at in range(len(firsts)):
            result = out[outer, at]
            for x in range(inner):
                result[x] = 0
            for tap in range(count):
                line, weight = values[outer, firsts[at] + tap], weights[at, tap]
                for x in range(inner):
                    result[x] += weight * line[x]
