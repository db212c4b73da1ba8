"""Pictures of an image with the contours of its labels."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import skimage
from imagecodecs import jpeg8_encode, png_encode

from ..core.feedback import InputError
from ..core.tiles.grid import Array
from .atomic import atomic
from .record import Image

OVERLAY_SIDE = 4096
"""Larger planes are thinned to this many pixels a side."""
_BAND_PIXELS = 1 << 24
_CONTOUR_COLORS = np.array(
    [(255, 221, 0), (0, 229, 255), (255, 64, 200), (80, 255, 80), (255, 140, 0), (150, 130, 255), (255, 70, 70)],
    np.uint8,
)


def write_overlay(path: Path | str, image: Image, labels: Any, **options: Any) -> None:
    """Write the `overlay` as a PNG."""
    picture = overlay(image, labels, **options)
    with atomic(path) as draft:
        draft.write_bytes(png_encode(picture, level=2))


def as_jpeg(picture: Array) -> bytes:
    return bytes(jpeg8_encode(picture, level=70))


def shrunk(jpeg: bytes, side: int) -> bytes:
    with PIL.Image.open(BytesIO(jpeg)) as picture:
        picture.thumbnail((side, side))
        return as_jpeg(np.asarray(picture))


def overlay(image: Image, labels: Any, side: int = OVERLAY_SIDE, *, time: int = 0, channel: int | None = None) -> Array:
    """One time point with the contours of its labels; of a volume, the middle plane.

    RGB images keep their colors. Others show `channel` in gray, or else the brightest of all channels.
    """
    if tuple(labels.shape) != image.spatial_shape:
        raise InputError(f"The labels have shape {tuple(labels.shape)}, but a time point has {image.spatial_shape}.")
    shown = sorted(image.spatial_axes, key=lambda axis: (image.length(axis) == 1, axis == "z"))[:2]
    middle = {axis: image.length(axis) // 2 for axis in image.spatial_axes if axis not in shown}
    stride = -(-max(map(image.length, shown)) // side)
    regions = _plane(labels, image.spatial_axes, middle, stride)
    channels = range(image.channel_count) if channel is None or image.rgb else [channel]
    planes = np.stack([_plane(image.data, image.axes, middle | {"t": time, "c": c}, stride) for c in channels], -1)
    if image.rgb:
        picture = planes if planes.dtype == np.uint8 else _stretched(planes)
    else:
        gray = np.maximum.reduce([_stretched(plane) for plane in np.moveaxis(planes, -1, 0)])
        picture = np.stack([gray] * 3, -1)
    contour = skimage.segmentation.find_boundaries(regions, mode="inner")
    picture[contour] = _CONTOUR_COLORS[regions[contour] % len(_CONTOUR_COLORS)]
    return np.ascontiguousarray(picture)


def _plane(data: Any, axes: str, fixed: dict[str, int], stride: int) -> Array:
    """Read a thinned plane in bands, so that a huge lazy one is never held whole."""
    free = [at for at, axis in enumerate(axes) if axis not in fixed]
    rows = stride * max(1, _BAND_PIXELS // (stride * data.shape[free[-1]]))
    key: list[int | slice] = [fixed.get(axis, slice(None, None, stride)) for axis in axes]
    bands = []
    for start in range(0, data.shape[free[0]], rows):
        key[free[0]] = slice(start, start + rows, stride)
        bands.append(np.array(data[tuple(key)]))
    return np.atleast_2d(np.concatenate(bands))


def _stretched(plane: Array) -> Array:
    """Spread the values over 0 to 255, letting a few outliers saturate."""
    values = plane.astype(float)
    finite = values[np.isfinite(values)]
    if not finite.size:
        return np.zeros(plane.shape, np.uint8)
    low, high = np.percentile(finite[:: finite.size // 100_003 | 1], [0.1, 99.9])
    if low == high:
        low, high = finite.min(), finite.max()
    return np.nan_to_num(np.clip((values - low) * (255 / (high - low or 1)), 0, 255)).round().astype(np.uint8)
