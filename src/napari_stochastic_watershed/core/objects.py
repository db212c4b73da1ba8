"""The relief that splits touching objects."""

import numpy as np

from .distance import distance_map
from .fields import Field
from .grid import Array
from .space import Space


def objects_relief(space: Space, smoothed: Field, foreground: Field, diameter: float, blend: float) -> Field:
    """Low where an object is thick and bright, and NaN on the background. `blend` is the share of intensity."""
    distances = distance_map(space, foreground, 2 * diameter)

    def mix(distance: Array, brightness: Array) -> Array:
        return np.where(distance > 0, -((1 - blend) * 2 / diameter * distance + blend * brightness), np.nan)

    return space.compute(mix, distances, smoothed, dtype=np.float32)
