"""How many spots each object holds."""

import numpy as np

from ..tiles.fields import Field
from ..tiles.grid import Array
from .measurement import MeasuredObjects, Measurement


class SpotCount(Measurement):
    """With spots, their number"""

    place = 70

    def columns(self, objects: MeasuredObjects) -> dict[str, Array]:
        if (spots := objects.spots) is None:
            return {}

        def counts(labels: Field) -> Array:
            owners, ids = labels.take(spots), objects.moments.ids
            return np.bincount(np.searchsorted(ids, owners[owners > 0]), minlength=len(ids))

        total = counts(objects.labels)
        if objects.nuclei is None:
            return {"spots": total}
        return {"spots": total, "nucleus_spots": (inside := counts(objects.nuclei)), "cytoplasm_spots": total - inside}
