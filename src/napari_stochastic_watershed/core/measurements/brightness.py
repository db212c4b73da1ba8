"""Each object's values in each channel."""

import numpy as np

from ..tiles.fields import Box
from ..tiles.grid import Array
from ..tiles.runs import sum_over_runs
from .measurement import MeasuredObjects, Measurement


class Brightness(Measurement):
    """Its mean in each channel"""

    place = 50

    def columns(self, objects: MeasuredObjects) -> dict[str, Array]:
        channels = list(objects.channels.values())

        def terms(box: Box, starts: Array, lengths: Array) -> list[Array]:
            return [each for channel in channels for each in _finite_sums(channel.read(box).ravel(), starts, lengths)]

        sums = sum_over_runs(objects.space, objects.labels, terms)[1] if channels else []
        named = zip(objects.channels, sums[::2], sums[1::2], strict=True)
        return {f"mean_{name}": total / np.where(count > 0, count, np.nan) for name, total, count in named}


def _finite_sums(values: Array, starts: Array, lengths: Array) -> list[Array]:
    """Each run's sum of finite values, and their number."""
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        values, lengths = np.where(finite, values, 0), np.add.reduceat(finite, starts, dtype=np.int64)
    return [np.add.reduceat(values, starts, dtype=np.float64), lengths]
