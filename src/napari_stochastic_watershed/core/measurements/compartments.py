"""The nucleus and the cytoplasm of each cell, apart."""

import numpy as np

from ..tiles.fields import MappedField
from ..tiles.grid import Array
from .brightness import brightness
from .measurement import MeasuredObjects, Measurement

COMPARTMENTS = ("nucleus", "cytoplasm")


class Compartments(Measurement):
    """With nuclei, the size and brightness of nucleus and cytoplasm, and the ratio of their means"""

    place = 60

    def columns(self, objects: MeasuredObjects) -> dict[str, Array]:
        if objects.nuclei is None:
            return {}
        cytoplasm = MappedField(
            lambda cells, nuclei: cells * (nuclei == 0), objects.labels, objects.nuclei, dtype=np.int32
        )
        table, size = dict[str, Array](), "volume" if objects.grid.ndim == 3 else "area"
        for part, labels in zip(COMPARTMENTS, (objects.nuclei, cytoplasm), strict=True):
            pixels, columns = brightness(
                objects.space, objects.space.keep(labels), objects.channels, objects.moments.ids
            )
            table |= {
                f"{part}_{name}": own for name, own in {size: pixels * objects.grid.pixel_size, **columns}.items()
            }
        for name in objects.channels:
            inside, outside = (table[f"{part}_mean_{name}"] for part in COMPARTMENTS)
            table[f"nucleus_to_cytoplasm_{name}"] = inside / np.where(outside != 0, outside, np.nan)
        return table
