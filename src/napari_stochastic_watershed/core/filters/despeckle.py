"""Removing hot and dead pixels."""

import numpy as np

from ..jit import inline, kernel
from ..tiles.fields import Field, MappedField
from ..tiles.grid import Array


class Despeckled(MappedField):
    """A float32 field in which no pixel is above or below all four of its neighbors in the plane."""

    def __init__(self, field: Field) -> None:
        is_stack = field.extent[1] > 1

        def despeckle(values: Array) -> Array:
            planes = values if is_stack else values.reshape(1, len(values), -1)
            out = planes.copy()
            if min(field.extent[is_stack], field.extent[2]) >= 3:
                _clip_to_neighbors(planes, out)
            return out.reshape(values.shape)

        super().__init__(despeckle, field, dtype=field.dtype, halo=(int(not is_stack), 1, 1))


@kernel
def _clip_to_neighbors(planes: Array, out: Array) -> None:
    """Past the edge of a plane, the neighbor on the other side counts twice."""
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
