"""The stains of an RGB slide as channels of their own, as scikit-image's `rgb2hed` separates them."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..tiles.fields import Field, MappedField
from ..tiles.grid import Array

#: Light is taken to be no less than this, and densities are in units of its logarithm.
_DARKEST = 1e-6


def stain_field(colors: Sequence[Field], stain: int, white: float) -> Field:
    """The density of one of `STAINS`: 0 where it is absent, and about 0.1 where it is strong."""
    from skimage.color import hed_from_rgb

    weights = (hed_from_rgb[:, stain] / math.log(_DARKEST)).astype(np.float32)
    return MappedField(partial(_density, weights, np.float32(white)), *colors, dtype=np.float32)


def _density(weights: Array, white: np.float32, *colors: Array) -> Array:
    logs = (np.log(np.maximum(color.astype(np.float32) / white, np.float32(_DARKEST))) for color in colors)
    return np.maximum(sum(weight * log for weight, log in zip(weights, logs, strict=True)), 0)
