"""What each object touches."""

import numpy as np

from ..tiles.fields import Box, Field, whole, widen
from ..tiles.grid import Array, Grid
from ..tiles.runs import distinct
from .measurement import MeasuredObjects, Measurement


class Contacts(Measurement):
    """The number of its neighbors, and whether it touches the image's edge"""

    place = 30

    def columns(self, objects: MeasuredObjects) -> dict[str, Array]:
        labels, tiles, ids = objects.labels, objects.space.tiles, objects.moments.ids
        pairs = np.unique(np.concatenate(objects.space.map(lambda tile: _pairs(labels, tiles[tile]))))
        ends = np.searchsorted(ids, np.append(pairs >> 32, pairs & 0xFFFFFFFF))
        at_edge = np.isin(ids, labels_at_edge(objects.grid, labels))
        return {"neighbors": np.bincount(ends, minlength=len(ids)), "touches_edge": at_edge.astype(np.uint8)}


def _pairs(labels: Field, box: Box) -> Array:
    """Of objects that share a face, each as one number."""
    values, found = labels.read(widen(box, (1, 1, 1), labels.extent)), []
    for axis in range(3):
        first, second = (values[(slice(None),) * axis + (side,)] for side in (slice(1, None), slice(-1)))
        differs = first != second
        first, second = first[differs].astype(np.int64), second[differs].astype(np.int64)
        low, high = np.minimum(first, second), np.maximum(first, second)
        found.append(distinct((low << 32 | high)[low > 0]))
    return np.concatenate(found)


def labels_at_edge(grid: Grid, labels: Field) -> Array:
    box = whole(labels.extent)
    faces = [
        (*box[:axis], slice(at, at + 1), *box[axis + 1 :])
        for axis in grid.axes.values()
        for at in (0, labels.extent[axis] - 1)
    ]
    return np.concatenate([distinct(labels.read(face)) for face in faces or [box]])
