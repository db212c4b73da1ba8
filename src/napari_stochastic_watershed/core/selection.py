"""Dropping a cut's objects by size, or for touching the image's edge."""

import numpy as np

from .cuts import Cut
from .fields import whole
from .grid import Array
from .partition import Partition


def drop_objects(
    partition: Partition, cut: Cut, *, min_size: float = 0, max_size: float | None = None, at_edge: bool = False
) -> Cut:
    """Set objects to 0; the others keep their ids. Sizes are areas or volumes in the units of the spacing."""
    if not (min_size or max_size or at_edge):
        return cut
    positions, patched = cut.patch
    ids, index = np.unique(np.concatenate([cut.table, patched]), return_inverse=True)
    of_basin, of_patch = index[: len(cut.table)], index[len(cut.table) :]
    pixels = np.bincount(of_basin, partition.areas, len(ids)) + np.bincount(of_patch, minlength=len(ids))
    pixels -= np.bincount(of_basin[partition.labels.take(positions)], minlength=len(ids))
    sizes = pixels * partition.grid.pixel_size
    dropped = (sizes < min_size) | (sizes > (max_size or np.inf))
    if at_edge:
        dropped |= np.isin(ids, _labels_at_edge(partition, cut))
    ids[dropped] = 0
    return Cut(cut.basins, ids[of_basin], (positions, ids[of_patch]))


def _labels_at_edge(partition: Partition, cut: Cut) -> Array:
    box = whole(cut.extent)
    faces = [
        (*box[:axis], slice(at, at + 1), *box[axis + 1 :])
        for axis in partition.grid.axes.values()
        for at in (0, cut.extent[axis] - 1)
    ]
    return np.concatenate([np.unique(cut.read(face)) for face in faces or [box]])
