"""The user's colors as they came: which channels and pixels count, and sums over them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..feedback import InputError, notify
from ..jit import inline, kernel
from ..tiles.grid import Array
from ..tiles.threads import map_threads, split

SAMPLE = 1 << 15
_KERNEL_TYPES = (np.uint8, np.uint16, np.float32, np.float64)


@dataclass(frozen=True, eq=False)
class Pixels:
    """An image's colors in their own type: channel c of pixel p is flat[starts[c] + p × step]."""

    flat: Array
    starts: Array
    step: int
    count: int

    @classmethod
    def of(cls, image: Array, channel_axis: int) -> "Pixels":
        """View the image, and copy it only if its type or layout is unusual."""
        last = np.moveaxis(image, channel_axis, -1)
        channels, count = last.shape[-1], image.size // last.shape[-1]
        interleaved = last.flags.c_contiguous
        dtype = next(dtype for dtype in (*_KERNEL_TYPES, image.dtype) if np.can_cast(image.dtype, dtype))
        flat = np.ascontiguousarray(last if interleaved else np.moveaxis(last, -1, 0), dtype).reshape(-1)
        flat = flat.view() if dtype in _KERNEL_TYPES else flat.astype(np.float64)
        flat.flags.writeable = False
        return cls(flat, np.arange(channels) * (1 if interleaved else count), channels if interleaved else 1, count)

    def channel(self, number: int) -> Array:
        return self.flat[self.starts[number] :: self.step][: self.count]

    def channels(self) -> list[Array]:
        return [self.channel(number) for number in range(len(self.starts))]


def drop_alpha(pixels: Pixels, has_alpha: bool | None, channels_last: bool) -> Pixels:
    """Leave out the last channel if it is opacity. Unless told, only the fourth of four trailing channels can be."""
    channels = len(pixels.starts)
    if has_alpha and channels == 1:
        raise InputError(
            "has_alpha is True, but the image has one channel. Leave has_alpha out, or name the channel axis."
        )
    if has_alpha is None:
        has_alpha = channels_last and channels == 4 and _looks_like_opacity(pixels.channel(3))
    return Pixels(pixels.flat, pixels.starts[:-1], pixels.step, pixels.count) if has_alpha else pixels


def _looks_like_opacity(channel: Array) -> bool:
    """Opacity is constant, or reaches its full value and is high where it is not 0. A fluorophore is mostly dim."""
    values = channel[sample_pixels(len(channel), None)]
    values = values[np.isfinite(values)]
    if not len(values) or (values.min() == values.max() and np.nanmin(channel) == np.nanmax(channel)):
        return True
    full, shown = full_scale(values), values[values > 0]
    high = 0.4 if values.dtype == np.uint8 else 1.0  # RGBA is rare in other types, so they need clearer signs
    if values.min() < 0 or values.max() < 0.98 * full or np.median(shown) < high * full:
        return False
    notify("The fourth channel looks like opacity (RGBA) and was ignored. If it is a color, set has_alpha to False.")
    return True


def full_scale(values: Array) -> float:
    """The value that stands for white."""
    if values.dtype.kind == "u":
        return float(np.iinfo(values.dtype).max)
    top = float(values.max(initial=0, where=np.isfinite(values)))
    return next((full for full in (1.0, 255.0, 65535.0) if top <= 1.5 * full), top)


def usable_pixels(pixels: Pixels, mask: Any) -> Array | None:
    """The flat mask, less the pixels with NaN or infinity in a channel; None if that leaves all."""
    inside = None if mask is None else np.nan_to_num(np.asarray(mask)).astype(bool).reshape(-1)
    if pixels.flat.dtype.kind == "f" and not np.isfinite(pixels.flat).all():
        finite = np.logical_and.reduce([np.isfinite(channel) for channel in pixels.channels()])
        inside = finite if inside is None else inside & finite
    return None if inside is None or inside.all() else inside


def sample_pixels(count: int, inside: Array | None) -> Array:
    """One pixel from each of `SAMPLE` even runs, at a random place so that no pattern in the image can hide from it."""
    usable = None if inside is None else np.flatnonzero(inside)
    count = count if usable is None else len(usable)
    size = min(count, SAMPLE)
    starts = np.arange(size + 1) * count // size
    picks = starts[:-1] + (np.random.default_rng(0).random(size) * np.diff(starts)).astype(np.int64)
    return picks if usable is None else usable[picks]


def beside(picks: Array, count: int, inside: Array | None) -> Array:
    """The pixel after each one, or itself where that one does not count."""
    others = np.minimum(picks + 1, count - 1)
    return others if inside is None else np.where(inside[others], others, picks)


def class_totals(pixels: Pixels, labels: Array, classes: int) -> Array:
    """For each label 0..classes, the sum of each channel and then the pixel count. Negative labels are left out."""

    def add(run: slice) -> Array:
        totals = np.zeros((classes + 1, len(pixels.starts) + 1))
        _add_totals(pixels.flat, pixels.starts, pixels.step, labels, run.start, run.stop, totals)
        return totals

    return sum(map_threads(add, fixed_runs(pixels.count)), np.zeros(1))


def fixed_runs(length: int) -> list[slice]:
    """Runs that do not depend on the thread count, so that neither does the rounding of sums."""
    return split(length, min(16, 1 + (length >> 17)))


@kernel
def _add_totals(flat: Array, starts: Array, step: int, labels: Array, start: int, stop: int, totals: Array) -> None:
    while start < stop:
        label, end = labels[start], start + 1
        while end < stop and labels[np.uint64(end)] == label:
            end += 1
        if label >= 0:
            for channel in range(len(starts)):
                total, first = 0.0, starts[channel]
                for pixel in range(start, end):
                    total += flat[np.uint64(first + pixel * step)]
                totals[label, channel] += total
            totals[label, -1] += end - start
        start = end


@inline
def squared_distances(values: Array, start: int, count: int, color: Array, out: Array) -> None:
    """From `count` consecutive pixels to one color, a channel at a time so that the loops vectorize."""
    for i in range(count):
        out[i] = 0
    for channel in range(len(values)):
        row, center = values[channel, start:], color[channel]
        for i in range(count):
            out[i] += (row[i] - center) * (row[i] - center)
