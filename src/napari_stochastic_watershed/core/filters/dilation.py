"""The maximum over a box around each pixel."""

import numpy as np

from ..tiles.grid import Array, Triple


def box_maximum(values: Array, reach: Triple) -> Array:
    """As SciPy's `maximum_filter`, several times faster: each pass over the array doubles the reach."""
    for axis, wanted in enumerate(reach):
        done, values = 0, np.moveaxis(values, axis, 0)
        while (step := min(done + 1, wanted - done, len(values) - 1 - done)) > 0:
            source, values = values, np.empty_like(values)
            np.maximum(source[:-step], source[step:], out=values[:-step])
            values[-step:] = source[-step:]
            np.maximum(values[step:], source[:-step], out=values[step:])
            done += step
        values = np.moveaxis(values, 0, axis)
    return values
