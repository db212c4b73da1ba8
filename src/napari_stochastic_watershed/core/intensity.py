"""Channels brought to 0..1, and filters that keep NaN from spreading."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .fields import Field, MappedField
from .filters import gradient_field, smooth_field
from .grid import Array
from .space import Space
from .tables import rescaled, value_range

_NAN = np.float32("nan")


def _first_known(values: Array, fallback: Array) -> Array:
    return np.where(np.isnan(values), fallback, values)


class Intensity(NamedTuple):
    """Float32 channels in 0..1, with NaN for missing values unless `complete`."""

    space: Space
    channels: Sequence[Field]
    complete: bool

    @classmethod
    def of(cls, space: Space, channels: Sequence[Field]) -> "Intensity":
        """Shift and scale all channels by their common range, so that offset and bit depth change nothing."""
        values = value_range(space, *channels)
        return cls(space, [rescaled(channel, values.low, values.span) for channel in channels], values.finite)

    def gray(self, *, inverted: bool = False) -> "Intensity":
        """The mean of the channels, or 1 minus that."""
        gray = self.channels[0]
        if len(self.channels) > 1:
            gray = MappedField(lambda *parts: sum(parts[1:], parts[0]) / len(parts), *self.channels, dtype=np.float32)
        return self._replace(
            channels=[MappedField(lambda part: 1 - part, gray, dtype=np.float32) if inverted else gray]
        )

    def smoothed(self, sigma: float) -> Field:
        """The smoothed gray image, as a stored field."""
        (gray,) = self.gray().channels
        if self.complete:
            return smooth_field(self.space, gray, sigma)
        return self.space.keep(self._without_missing(self._mean_of_known(gray, sigma)))

    def gradient(self, sigma: float) -> Field:
        """The gradient magnitude of all channels, as a stored field."""
        if self.complete:
            return gradient_field(self.space, self.channels, sigma)
        reach = max(sigma, *(step for step in self.space.grid.steps if np.isfinite(step)), 0)
        filled = [
            MappedField(
                _first_known,
                channel,
                self._mean_of_known(channel, reach),
                dtype=np.float32,
            )
            for channel in self.channels
        ]
        return self.space.keep(self._without_missing(gradient_field(self.space, filled, sigma)))

    def _mean_of_known(self, channel: Field, sigma: float) -> Field:
        total = smooth_field(self.space, MappedField(np.nan_to_num, channel, dtype=np.float32), sigma)
        weight = smooth_field(self.space, MappedField(np.isfinite, channel, dtype=np.float32), sigma)
        return MappedField(lambda a, b: a / np.maximum(b, 1e-30), total, weight, dtype=np.float32)

    def _without_missing(self, field: Field) -> Field:
        def blank(values: Array, gray: Array) -> Array:
            return np.where(np.isnan(gray), _NAN, values)

        return MappedField(blank, field, *self.gray().channels, dtype=np.float32)
