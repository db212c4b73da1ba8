"""Growing labels by a length."""

import numpy as np

from ..jit import kernel
from ..tiles.fields import Field
from ..tiles.grid import Array
from ..tiles.space import Space

#: A squared distance is held as a share of the squared length in these steps, above the label's 31 bits.
_STEPS, _LABEL_BITS = 1 << 28, 31


def expanded(space: Space, labels: Field, length: float) -> Field:
    """Each pixel takes the nearest label within `length`; of several as near, the least."""
    grid = space.grid
    reach = tuple(int(min(length / step * (1 + 1e-9), n - 1)) for step, n in zip(grid.steps, grid.extent, strict=True))
    too_far = np.int64(_STEPS + 2) << _LABEL_BITS  # a little over the length, for rounding

    def expand(values: Array) -> Array:
        keys = np.where(values > 0, values, too_far)
        for axis in grid.axes.values():
            costs = np.rint((np.arange(reach[axis] + 1) * grid.steps[axis] / length) ** 2 * _STEPS).astype(np.int64)
            lines = keys.reshape(-1, keys.shape[axis], int(np.prod(keys.shape[axis + 1 :])))
            keys = keys.copy()
            _spread(lines.reshape(len(lines), -1), lines.shape[2], costs << _LABEL_BITS, keys.reshape(len(lines), -1))
        return np.where(keys < too_far, keys & ((1 << _LABEL_BITS) - 1), 0)

    return space.compute(expand, labels, dtype=np.int32, halo=reach)


@kernel
def _spread(keys: Array, stride: int, costs: Array, out: Array) -> None:
    """out = the least of (keys shifted by d strides along a row) + costs[d], in pieces that stay in the cache."""
    length = keys.shape[1]
    for row in range(len(keys)):
        source, result = keys[row], out[row]
        for first in range(0, length, 1024):
            for distance in range(1, len(costs)):
                for shift in (-distance * stride, distance * stride):
                    begin, end = max(first, -shift), min(first + 1024, length, length - shift)
                    here, there, cost = np.uint64(begin), np.uint64(begin + shift), costs[distance]
                    for at in range(np.uint64(max(end - begin, 0))):
                        result[here + at] = min(result[here + at], source[there + at] + cost)
