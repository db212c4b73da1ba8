"""Channels brought to 0..1, and filters that keep NaN from spreading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..filters.coarse_grid import without_nan
from ..filters.despeckle import Despeckled
from ..filters.gaussian import gradient_field, smooth_field, smooth_within
from ..tiles.fields import Field, MappedField
from ..tiles.grid import Array
from ..tiles.reductions import Range, rescaled, value_range
from ..tiles.space import Space
from .noise import Noise
from .samples import Sample, Views
from .specimen import lattice
from .thresholds import some_values

#: Keeps the optical density of the darkest pixels finite.
_STRAY_LIGHT = 0.15
#: The quantile of red that counts as unstained.
_WHITE = 0.98
#: Hematoxylin absorbs at most this many times as much green as red; more is eosin or blood.
_GREEN_TO_RED = 3.5
#: The share of pixels at each end of the range that may be hot, dead or dirt.
_OUTLIERS = 0.001
#: The quantile that lies in the background, and how many deviations of the noise above it objects begin.
_GROUND, _ABOVE_NOISE = 0.25, 8
#: Highlights are this many times as high as this quantile of the objects' pixels, if there are enough of those.
_HIGHLIGHT, _USUAL_HEIGHT, _FEWEST_HEIGHTS = 2.0, 0.85, 30


def _stain(black: float, white: float, red: Array, green: Array) -> Array:
    """Hematoxylin absorbs red and green. Eosin and blood absorb green alone, so green counts only with some red."""
    lights = (np.clip((light - black) / (white - black or 1.0), 0, 1.5) for light in (red, green))
    red, green = (np.log((1 + _STRAY_LIGHT) / (light + _STRAY_LIGHT)) for light in lights)
    return (red + np.minimum(green, _GREEN_TO_RED * red)) / (2 * math.log(1 + 1 / _STRAY_LIGHT))


@dataclass(frozen=True, eq=False)
class Intensity:
    """Float32 channels in 0..1, with NaN for missing values unless `complete`."""

    space: Space
    channels: Sequence[Field]
    #: The range in gray values that became 0..1.
    values: Range

    @property
    def complete(self) -> bool:
        return self.values.finite

    @classmethod
    def of(cls, space: Space, channels: Sequence[Field]) -> "Intensity":
        """Shift and scale all channels by their common range, so that offset and bit depth change nothing."""
        values = value_range(space, *channels)
        return cls(space, [rescaled(channel, values.low, values.span) for channel in channels], values)

    def gray(self, *, inverted: bool = False) -> "Intensity":
        """The mean of the channels, or 1 minus that."""
        gray = self.channels[0]
        if len(self.channels) > 1:
            gray = MappedField(lambda *parts: sum(parts[1:], parts[0]) / len(parts), *self.channels, dtype=np.float32)
        return self.showing(MappedField(lambda part: 1 - part, gray, dtype=np.float32) if inverted else gray)

    def showing(self, *channels: Field) -> "Intensity":
        """Other channels, derived from these, with the same pixels missing."""
        return replace(self, channels=channels)

    @property
    def is_color(self) -> bool:
        """Whether the channels can be red, green and blue."""
        return len(self.channels) == 3

    def stain(self) -> "Intensity":
        """The optical density of a blue or purple nuclear stain; in an image without colors, the darkness."""
        if not self.is_color:
            return self.gray(inverted=True)
        red, green = (some_values(without_nan(channel.read(self.views.box))) for channel in self.channels[:2])
        black, white = float(np.quantile(green, _OUTLIERS)), float(np.quantile(red, _WHITE))
        return self.showing(MappedField(partial(_stain, black, white), *self.channels[:2], dtype=np.float32))

    def without_outliers(self) -> "Intensity":
        """The gray image, clipped far outside its usual range, so that hot pixels do not outweigh all else."""
        low, high = self.usual_range()
        limits = np.float32(2 * low - high), np.float32(2 * high - low)
        if low == high or (limits[0] < 0 and limits[1] > 1):
            return self
        return self.showing(MappedField(lambda values: values.clip(*limits), *self.gray().channels, dtype=np.float32))

    def without_highlights(self) -> "Intensity":
        """The gray image, clipped far above the usual object, so that a few bright ones do not outweigh the rest."""
        values = lattice(self.space, self.gray().channels)
        values = values[np.isfinite(values)]
        ground = float(np.quantile(values, _GROUND)) if values.size else 0.0
        heights = values[values > ground + _ABOVE_NOISE * self.noise.deviation] - ground
        if heights.size < _FEWEST_HEIGHTS:
            return self
        ceiling = np.float32(ground + _HIGHLIGHT * np.quantile(heights, _USUAL_HEIGHT))
        return self.showing(MappedField(partial(np.minimum, ceiling), *self.gray().channels, dtype=np.float32))

    def usual_range(self) -> tuple[float, float]:
        low, high = np.quantile(some_values(self.views.window.values), [_OUTLIERS, 1 - _OUTLIERS])
        return float(low), float(high)

    def opponent(self, chroma: float) -> "Intensity":
        """Brightness, red against green, and yellow against blue, the last two times `chroma`; if it is in color."""
        if not self.is_color:
            return self

        def mixed(*weights: float) -> Field:
            r, g, b = map(np.float32, weights)
            return MappedField(lambda *rgb: r * rgb[0] + g * rgb[1] + b * rgb[2], *self.channels[:3], dtype=np.float32)

        return self.showing(
            mixed(0.3, 0.6, 0.1), mixed(chroma / 2, -chroma / 2, 0), mixed(chroma / 4, chroma / 4, -chroma / 2)
        )

    @cached_property
    def views(self) -> Views:
        """Samples of the gray image."""
        return Views.of(self.space, *self.gray().channels)

    @cached_property
    def noise(self) -> Noise:
        """Of the gray image, with its hot pixels: removing them changes the character of noise."""
        (gray,) = self.gray().channels
        raw = gray.fields[0] if isinstance(gray, Despeckled) else gray
        return Noise.of(Sample.of(raw.read(self.views.box), self.space.grid.steps))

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

        def fill(values: Array, means: Array) -> Array:
            return np.where(np.isnan(values), means, values)

        filled = [MappedField(fill, own, self._mean_of_known(own, reach), dtype=np.float32) for own in self.channels]
        return self.space.keep(self._without_missing(gradient_field(self.space, filled, sigma)))

    def _mean_of_known(self, channel: Field, sigma: float) -> Field:
        zeroed, known = (MappedField(function, channel, dtype=np.float32) for function in (np.nan_to_num, np.isfinite))
        return smooth_within(self.space, [zeroed], known, sigma)[0]

    def _without_missing(self, field: Field) -> Field:
        def blank(values: Array, gray: Array) -> Array:
            return np.where(np.isnan(gray), np.float32("nan"), values)

        return MappedField(blank, field, *self.gray().channels, dtype=np.float32)


def mean_of(channels: Sequence[Field], *, negative: bool = False) -> Field:
    if len(channels) == 1 and not negative:
        return channels[0]
    share = (-1 if negative else 1) / len(channels)
    return MappedField(lambda *each: np.sum(each, axis=0, dtype=float) * share, *channels, dtype=float)
