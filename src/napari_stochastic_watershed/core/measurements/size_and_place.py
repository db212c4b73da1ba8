"""How large each object is, and where."""

from typing import ClassVar

import numpy as np

from ..tiles.grid import Array
from .measurement import MeasuredObjects, Measurement


class SizeAndPlace(Measurement):
    """Its area or volume, diameter and centroid"""

    place = 10
    powers: ClassVar = {"area": 2, "volume": 3, "diameter": 1} | {f"centroid_{axis}": 1 for axis in "zyx"}

    def columns(self, objects: MeasuredObjects) -> dict[str, Array]:
        grid, (ids, pixels, sums) = objects.grid, objects.moments
        sizes, centers = pixels * grid.pixel_size, np.zeros((len(ids), len(grid.shape)))
        for axis, total in zip(grid.axes, sums, strict=False):
            centers[:, axis] = total / pixels * grid.spacing[axis]
        placed = zip(objects.axes, (centers @ objects.directions + objects.origin).T, strict=True)
        table = {"volume" if grid.ndim == 3 else "area": sizes, "diameter": grid.diameter(sizes)}
        return table | {f"centroid_{axis}": column for axis, column in placed}
