"""The user's colors, as a (channels, pixels) array in their own type: which of them count, and a sample."""

import numpy as np

from ..feedback import InputError
from ..intensity.opacity import looks_like_opacity
from ..tiles.grid import Array

_SAMPLE = 1 << 15
_KERNEL_TYPES = (np.uint8, np.uint16, np.float32, np.float64)


def flat_colors(image: Array, channel_axis: int | None) -> Array:
    """View the image as (channels, pixels), and copy it only if its type or layout is unusual."""
    first = image[None] if channel_axis is None else np.moveaxis(image, channel_axis, 0)
    dtype = next((dtype for dtype in _KERNEL_TYPES if np.can_cast(image.dtype, dtype)), np.float64)
    colors = np.require(first, dtype, "A").reshape(len(first), -1)
    colors.flags.writeable = False  # so that kernels compile once, whatever the image's flag
    return colors


def split_alpha(colors: Array, has_alpha: bool | None, channels_last: bool) -> tuple[Array, Array | None]:
    """The colors, and the last channel if it is opacity. Unless told, only the fourth of four trailing ones can be."""
    if has_alpha and len(colors) == 1:
        raise InputError("has_alpha is True, but the image has one channel. Leave it out, or name the channel axis.")
    if has_alpha is None:
        stride = 101 if colors.shape[1] > 1 << 20 else 1
        has_alpha = channels_last and len(colors) == 4 and looks_like_opacity(colors[3][::stride])
    return (colors[:-1], colors[-1]) if has_alpha else (colors, None)


def usable_pixels(colors: Array, mask: Array | None, alpha: Array | None) -> Array | None:
    """The flat mask, less what is transparent, NaN or infinite; None if that leaves all."""
    inside = None if mask is None else np.nan_to_num(mask).astype(bool).reshape(-1)
    if alpha is not None and alpha.any():  # some programs write 0 for no opacity at all
        inside = alpha > 0 if inside is None else inside & (alpha > 0)
    if colors.dtype.kind == "f" and not np.isfinite(colors).all():
        finite = np.logical_and.reduce([np.isfinite(channel) for channel in colors])
        inside = finite if inside is None else inside & finite
    return None if inside is None or inside.all() else inside


def sample_pixels(count: int, inside: Array | None) -> Array:
    """One pixel from each of many even stretches, at a random place so that no pattern can hide from it."""
    usable = None if inside is None else np.flatnonzero(inside)
    count = count if usable is None else len(usable)
    size = min(count, _SAMPLE)
    starts = np.arange(size + 1) * count // size
    picks = starts[:-1] + (np.random.default_rng(0).random(size) * np.diff(starts)).astype(np.int64)
    return picks if usable is None else usable[picks]


def beside(picks: Array, count: int, inside: Array | None) -> Array:
    """The pixel after each one, or itself where that one does not count."""
    others = np.minimum(picks + 1, count - 1)
    return others if inside is None else np.where(inside[others], others, picks)
