"""From the user's image to the planes that every stage works on: float32, finite, and spanning about 0..1."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ..feedback import InputError, notify, stage
from ..filters.gaussian import gradient_field, smooth_field, smooth_within
from ..intensity.opacity import full_scale
from ..jit import kernel
from ..tiles.fields import ArrayField, whole
from ..tiles.grid import Array, Grid
from ..tiles.space import Space
from ..tiles.threads import map_slices
from .pixels import beside, sample_pixels

ColorSpace: TypeAlias = Literal["rgb", "lab", "hed"]

_PLANE_NAMES = {"lab": ("L", "a", "b"), "hed": ("hematoxylin", "eosin", "DAB")}
#: A dim channel is amplified until the widest is only this many times wider, or its noise is one part in this many.
_MOST_UNEVEN, _SIGNAL_TO_NOISE = 3.0, 20
#: One pixel in so many lies outside the range at each end, so that hot pixels do not set the scale.
_OUTLIER = 1000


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
    def sample(self) -> Array:
        return self.values.take(self.picks, 1)

    @property
    def area(self) -> int:
        return self.grid.size if self.inside is None else int(np.count_nonzero(self.inside))


def make_planes(colors: Array, grid: Grid, inside: Array | None, space: ColorSpace, *, robust: bool) -> Planes:
    """Convert to the color space and scale. `inside` must hold a pixel."""
    if space != "rgb":
        colors = _convert(colors, space, inside)
    names = _PLANE_NAMES.get(space) or tuple(f"channel {number}" for number in range(len(colors)))
    picks = sample_pixels(grid.size, inside)
    sample, tail = np.array(colors[:, picks], np.float64, order="C"), len(picks) // _OUTLIER
    lows, highs = np.sort(sample)[:, [tail, -1 - tail]].T
    for number, channel in enumerate(colors):
        if not robust or lows[number] == highs[number]:
            usable = channel if inside is None else channel[inside]
            lows[number], highs[number] = usable.min(), usable.max()
    constant = [name for name, low, high in zip(names, lows, highs, strict=True) if low == high]
    if 0 < len(constant) < len(names):
        notify(f"No class was told apart by {' or '.join(constant)}, which is constant.")

    if not robust and colors.dtype == np.uint8:
        lows[:], highs[:] = 0, 255
    widest = float((highs - lows).max()) or 1.0
    sample = (sample - lows[:, None]) / widest
    gains, order = np.ones(len(colors)), np.arange(len(colors))
    if robust and space == "rgb":
        noises = np.abs(sample - (colors[:, beside(picks, grid.size, inside)] - lows[:, None]) / widest).mean(1)
        gains /= np.clip(np.maximum(_MOST_UNEVEN * ((highs - lows) / widest), _SIGNAL_TO_NOISE * noises), 1e-30, 1)
    if robust:
        order = np.array(sorted(order, key=lambda number: (sample[number].sum(), sample[number].tobytes())))
    values = np.empty(colors.shape, np.float32)

    def fill(part: slice) -> None:
        for plane, number in enumerate(order):
            _scale(colors[number, part], lows[number], widest, gains[number], values[plane, part])
        if inside is not None:
            np.copyto(values[:, part], 0, where=~inside[part])

    map_slices(fill, grid.size)
    return Planes(grid, values, inside, picks, np.argsort(order), lows[order], widest / gains[order], names)


@stage("Smoothing")
def smoothed(planes: Planes, sigma: float) -> Array:
    """The planes (C, pixels) smoothed within the mask, and continued just past it so that its outline is no edge."""
    grid, inside = planes.grid, planes.inside
    if not sigma and inside is None:
        return planes.values
    space, fields = Space(grid), [ArrayField(plane.reshape(grid.extent)) for plane in planes.values]
    if inside is None:
        smooth = [smooth_field(space, field, sigma) for field in fields]
    else:
        mask = ArrayField(inside.reshape(grid.extent).astype(np.float32))
        smooth = smooth_within(space, fields, mask, sigma or 0.5 * grid.finest_step)
    values = np.stack([field.read(whole(grid.extent)).reshape(-1) for field in smooth])
    if inside is not None and not sigma:
        np.copyto(values, planes.values, where=inside)
    return values


@stage("Taking the gradient")
def color_gradient(planes: Planes, values: Array) -> Array:
    """Di Zenzo's gradient of `values`, and 0 outside the mask."""
    fields = [ArrayField(plane.reshape(planes.grid.extent)) for plane in values]
    gradient = gradient_field(Space(planes.grid), fields, 0.0).read(whole(planes.grid.extent))
    return gradient if planes.inside is None else gradient * planes.inside.reshape(gradient.shape)


def _convert(colors: Array, space: ColorSpace, inside: Array | None) -> Array:
    from skimage.color import rgb2hed, rgb2lab

    if len(colors) != 3:
        raise InputError(
            f"The {space} space needs red, green and blue, but the image has {len(colors)} color channels. "
            'Use space="rgb", which takes any channels as they are.'
        )
    full = max(full_scale(channel if inside is None else channel[inside]) for channel in colors)
    converted = np.empty(colors.shape, np.float32)

    def fill(part: slice) -> None:
        rgb = np.clip(np.nan_to_num(colors[:, part].T / full), 0, 1).astype(np.float32, order="C")
        converted[:, part] = (rgb2lab if space == "lab" else rgb2hed)(rgb).T

    map_slices(fill, colors.shape[1], 1 << 14)
    return converted


@kernel
def _scale(channel: Array, low: float, span: float, gain: float, out: Array) -> None:
    """It divides by the span, which rounds alike for every bit depth, as multiplying by its inverse would not."""
    for pixel in range(len(out)):
        out[pixel] = min(max((channel[pixel] - low) / span * gain, -2.0), 3.0)
