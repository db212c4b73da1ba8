"""The maximum or minimum over a box around each pixel."""

import numpy as np

from ..tiles.grid import Array, Triple


def over_boxes(extreme: np.ufunc, values: Array, reach: Triple) -> Array:
    """`np.maximum` or `np.minimum`. Several times as fast as SciPy's filters: each pass doubles the reach."""
    for axis, wanted in enumerate(reach):
        done, values = 0, np.moveaxis(values, axis, 0)
        while (step := min(done + 1, wanted - done, len(values) - 1 - done)) > 0:
            source, values = values, np.empty_like(values)
            extreme(source[:-step], source[step:], out=values[:-step])
            values[-step:] = source[-step:]
            extreme(values[step:], source[:-step], out=values[step:])
            done += step
        values = np.moveaxis(values, 0, axis)
    return values
