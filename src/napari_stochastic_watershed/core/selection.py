"""Dropping a cut's objects by size, or for touching the image's edge."""

import numpy as np

from .hierarchy.cuts import Cut
from .hierarchy.partition import Partition
from .settings import Amount, Positive, Settings, setting
from .tiles.fields import whole
from .tiles.grid import Array


class Keep(Settings):
    """Which objects stay in the result."""

    min_size: Amount = setting(0.0, "Smallest object", "Drop objects with a smaller area or volume.", unit="size")
    max_size: Positive | None = setting(
        None, "Largest object", "Drop objects with a larger area or volume.", unit="size", unset="any size"
    )
    at_edge: bool = setting(True, "Keep objects at the image's edge", "Untick it to drop those that are cut off.")

    def apply(self, partition: Partition, cut: Cut) -> Cut:
        """Dropped objects become 0; the others keep their ids."""
        if self == Keep():
            return cut
        positions, patched = cut.patch
        ids, index = np.unique(np.concatenate([cut.table, patched]), return_inverse=True)
        of_basin, of_patch = index[: len(cut.table)], index[len(cut.table) :]
        pixels = np.bincount(of_basin, partition.areas, len(ids)) + np.bincount(of_patch, minlength=len(ids))
        pixels -= np.bincount(of_basin[partition.labels.take(positions)], minlength=len(ids))
        sizes = pixels * partition.grid.pixel_size
        dropped = (sizes < self.min_size) | (sizes > (self.max_size or np.inf))
        if not self.at_edge:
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
