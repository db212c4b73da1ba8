"""From the user's image to the planes that every stage works on: float32, finite, and spanning about 0..1."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ..feedback import InputError, notify, stage
from ..filters.gaussian import gradient_magnitude, smooth
from ..jit import kernel
from ..tiles.grid import Array, Grid
from ..tiles.threads import map_threads, shares, split
from .pixels import Pixels, beside, full_scale, sample_pixels

ColorSpace: TypeAlias = Literal["rgb", "lab", "hed"]

_PLANE_NAMES = {"lab": ("L", "a", "b"), "hed": ("hematoxylin", "eosin", "DAB")}
_STRETCH = 3.0  # a dim channel is amplified until the widest is only this many times wider


@dataclass(frozen=True, eq=False)
class Planes:
    """The planes are in an order of their own, which follows their content, so that no sum depends on the user's."""

    grid: Grid
    values: Array  # float32 (C, pixels), 0 outside the mask
    inside: Array | None  # flat; None where every pixel counts
    picks: Array  # the pixels of a fixed random sample; all of them in a small image
    positions: Array  # the plane of each of the user's channels
    origins: Array  # a plane's value v stands for origin + v × unit
    units: Array
    names: tuple[str, ...]  # in the user's order

    @property
    def area(self) -> int:
        return self.grid.size if self.inside is None else int(np.count_nonzero(self.inside))


def make_planes(pixels: Pixels, grid: Grid, inside: Array | None, space: ColorSpace, *, robust: bool) -> Planes:
    """Convert to the color space and scale. `inside` must hold a pixel."""
    if space != "rgb":
        pixels = _convert(pixels, space, inside)
    channels = pixels.channels()
    names = _PLANE_NAMES.get(space) or tuple(f"channel {number}" for number in range(len(channels)))
    picks = sample_pixels(pixels.count, inside)
    sample = np.array([channel[picks] for channel in channels], np.float64)
    tail = len(picks) // 1000  # a few hot pixels must not set the scale
    lows, highs = np.sort(sample)[:, [tail, -1 - tail]].T
    for number, channel in enumerate(channels):
        if not robust or lows[number] == highs[number]:
            usable = channel if inside is None else channel[inside]
            lows[number], highs[number] = usable.min(), usable.max()
    constant = [name for name, low, high in zip(names, lows, highs, strict=True) if low == high]
    if 0 < len(constant) < len(names):
        notify(f"No class was told apart by {' or '.join(constant)}, which is constant.")

    if not robust and pixels.flat.dtype == np.uint8:
        lows[:], highs[:] = 0, 255
    widest = float((highs - lows).max()) or 1.0
    sample = (sample - lows[:, None]) / widest
    gains = np.ones(len(channels))
    if robust and space == "rgb":
        others = beside(picks, pixels.count, inside)
        steps = sample - (np.array([channel[others] for channel in channels]) - lows[:, None]) / widest
        gains = _gains((highs - lows) / widest, np.abs(steps).mean(1))
    order = np.arange(len(channels))
    if robust:
        order = np.array(sorted(order, key=lambda number: (sample[number].sum(), sample[number].tobytes())))

    values = np.empty((len(channels), pixels.count), np.float32)

    def fill(run: slice) -> None:
        for plane, number in enumerate(order):
            start = int(pixels.starts[number]) + run.start * pixels.step
            _scale(pixels.flat, start, pixels.step, lows[number], widest, gains[number], values[plane, run])
        if inside is not None:
            np.copyto(values[:, run], 0, where=~inside[run])

    map_threads(fill, shares(pixels.count))
    return Planes(grid, values, inside, picks, np.argsort(order), lows[order], widest / gains[order], names)


@stage("Smoothing")
def smoothed(planes: Planes, sigma: float) -> Array:
    """The planes (C, pixels) smoothed within the mask, and continued just past it so that its outline is no edge."""
    grid, inside = planes.grid, planes.inside
    if not sigma and inside is None:
        return planes.values
    reach = sigma or 0.5 * grid.finest_step
    values = np.stack([smooth(plane.reshape(grid.extent), grid, reach).reshape(-1) for plane in planes.values])
    if inside is not None:
        values /= np.maximum(smooth(inside.reshape(grid.extent), grid, reach).reshape(-1), 1e-30)
        if not sigma:
            np.copyto(values, planes.values, where=inside)
    return values


@stage("Taking the gradient")
def color_gradient(planes: Planes, values: Array) -> Array:
    """Di Zenzo's gradient of `values`, and 0 outside the mask."""
    gradient = gradient_magnitude(values.reshape(-1, *planes.grid.extent), planes.grid, 0.0)
    return gradient if planes.inside is None else gradient * planes.inside.reshape(gradient.shape)


def _gains(ancestors: Array, noises: Array) -> Array:
    """Amplify a channel that is much dimmer than the widest one, as far as it holds signal rather than noise."""
    return 1 / np.clip(np.maximum(_STRETCH * ancestors, 20 * noises), 1e-30, 1)


def _convert(pixels: Pixels, space: ColorSpace, inside: Array | None) -> Pixels:
    from skimage.color import rgb2hed, rgb2lab

    channels = pixels.channels()
    if len(channels) != 3:
        raise InputError(
            f"The {space} space needs red, green and blue, but the image has {len(channels)} color channels. "
            'Use space="rgb", which takes any channels as they are.'
        )
    full = max(full_scale(channel if inside is None else channel[inside]) for channel in channels)
    converted = np.empty((pixels.count, 3), np.float32)

    def fill(run: slice) -> None:
        rgb = np.clip(np.nan_to_num(np.column_stack([channel[run] for channel in channels]) / full), 0, 1)
        converted[run] = (rgb2lab if space == "lab" else rgb2hed)(rgb.astype(np.float32))

    map_threads(fill, split(pixels.count, 1 + (pixels.count >> 14)))
    return Pixels.of(converted, -1)


@kernel
def _scale(flat: Array, start: int, step: int, low: float, span: float, gain: float, out: Array) -> None:
    """It divides by the span, which rounds alike for every bit depth, as multiplying by its inverse would not."""
    for pixel in range(len(out)):
        value = (flat[np.uint64(start + pixel * step)] - low) / span * gain
        out[pixel] = min(max(value, -2.0), 3.0)
