"""An image's channels as fields, in which transparent pixels are missing."""

from typing import Any

import numpy as np

from ..feedback import notify
from ..tiles.fields import Field, UserField, channel_fields, masked
from ..tiles.grid import Array
from ..tiles.reductions import value_range
from ..tiles.space import Space

#: Opacity reaches this share of the full scale, and is typically above the second where it is not 0.
_OPAQUE, _MOSTLY_OPAQUE = 0.98, 0.4


def image_channels(image: Any, space: Space, channel_axis: int | None, opacity: Any = "auto") -> list[Field]:
    """`opacity` is an array or None. With "auto" it is the fourth of four trailing channels, if that looks like it."""
    channels, alpha = channel_fields(image, space.grid, channel_axis), None
    if not isinstance(opacity, str):
        alpha = None if opacity is None else UserField.checked(opacity, space.grid, "opacity")
    elif len(channels) == 4 and channel_axis in (-1, len(image.shape) - 1):
        values = np.concatenate(space.gather(_extremes_and_some, channels[3]))
        alpha = channels.pop() if looks_like_opacity(values) else None
    if alpha is None or (extremes := value_range(space, alpha)).low > 0 or extremes.high == 0:
        return channels
    return [masked(channel, alpha) for channel in channels]


def _extremes_and_some(values: Array) -> Array:
    return np.append(values.reshape(-1)[::101], (values.min(), values.max()))


def looks_like_opacity(values: Array) -> bool:
    """Opacity is constant, or reaches its full value and is high where it is not 0. A fluorophore is mostly dim."""
    values = values[np.isfinite(values)]
    if not len(values) or values.min() == values.max():
        return True
    full, shown = full_scale(values), values[values > 0]
    high = _MOSTLY_OPAQUE if values.dtype == np.uint8 else 1.0  # RGBA is rare in other types, so it needs clear signs
    if values.min() < 0 or values.max() < _OPAQUE * full or np.median(shown) < high * full:
        return False
    notify(
        "The fourth channel looks like opacity (RGBA), so it serves as the mask. If it is a color, put channels first."
    )
    return True


def full_scale(values: Array) -> float:
    """The value that stands for white."""
    if values.dtype.kind == "u":
        return float(np.iinfo(values.dtype).max)
    top = float(values.max(initial=0, where=np.isfinite(values)))
    return next((full for full in (1.0, 255.0, 65535.0) if top <= 1.5 * full), top)
