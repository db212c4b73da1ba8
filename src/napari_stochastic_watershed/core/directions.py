"""Unit vectors that are spread evenly over all directions."""

import math

import numpy as np

from .tiles.grid import Array

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def even_directions(ndim: int, count: int, phase: float = 0.0) -> Array:
    """(count, ndim): around a circle, or along a spiral over a sphere. `phase` turns them by that share of a step."""
    steps = np.arange(count)
    angles = (steps + phase) * (2 * math.pi / count if ndim == 2 else _GOLDEN_ANGLE)
    around = np.column_stack([np.sin(angles), np.cos(angles)])
    if ndim == 2:
        return around
    heights = 2 * (steps[:, None] + 0.5) / count - 1
    return np.hstack([heights, around * np.sqrt(1 - heights**2)])
