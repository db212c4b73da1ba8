"""Removing hot and dead pixels."""

import numpy as np

from ..jit import inline, kernel
from ..tiles.fields import Box, Field, kernel_ready, relative, widen
from ..tiles.grid import Array


class Despeckled(Field):
    """A float32 field in which no pixel is above or below all four of its neighbors in the plane."""

    def __init__(self, field: Field) -> None:
        self.field, self.extent, self.dtype = field, field.extent, field.dtype

    def read(self, box: Box) -> Array:
        is_stack = self.extent[1] > 1
        if min(self.extent[is_stack], self.extent[2]) < 3:
            return self.field.read(box)
        outer = widen(box, (int(not is_stack), 1, 1), self.extent)
        values = self.field.read(outer)
        planes = values if is_stack else values.reshape(1, len(values), -1)
        out = planes.copy()
        _clip_to_neighbors(planes, out)
        return kernel_ready(out.reshape(values.shape)[relative(box, outer)], self.dtype)


@kernel
def _clip_to_neighbors(planes: Array, out: Array) -> None:
    depth, height, width = planes.shape
    for z in range(depth):
        for y in range(height):
            row, result = planes[z, y], out[z, y]
            above, below = planes[z, abs(y - 1)], planes[z, y + 1 if y + 1 < height else y - 1]
            result[0] = _clip(row[0], above[0], below[0], row[1], row[1])
            for x in range(np.uint64(width - 2)):
                at = x + np.uint64(1)
                result[at] = _clip(row[at], above[at], below[at], row[x], row[x + np.uint64(2)])
            result[-1] = _clip(row[-1], above[-1], below[-1], row[-2], row[-2])


@inline
def _clip(value: float, a: float, b: float, c: float, d: float) -> float:
    """NaN stays, and does not spread."""
    low, high = min(min(a, b), min(c, d)), max(max(a, b), max(c, d))
    return low if value < low else high if value > high else value
