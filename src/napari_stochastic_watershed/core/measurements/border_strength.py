"""How firmly the hierarchy holds each object apart from its neighbors."""

import numpy as np

from ..hierarchy.cuts import Cut
from ..hierarchy.graph import pass_pixels
from ..hierarchy.hierarchy import Hierarchy
from ..tiles.fields import Field
from ..tiles.grid import Array
from .measurement import MeasuredObjects, Measurement


class BorderStrength(Measurement):
    """The strength of its weakest border"""

    place = 90

    def columns(self, objects: MeasuredObjects) -> dict[str, Array]:
        if objects.hierarchy is None:
            return {}
        return {"border_strength": _weakest_borders(objects.hierarchy, objects.labels, objects.moments.ids)}


def _weakest_borders(hierarchy: Hierarchy, labels: Field, ids: Array) -> Array:
    """The least weight of the forest's edges that leave each object: NaN for none, 0 where objects share a basin."""
    partition, weights = hierarchy.partition, hierarchy.weights
    passes = pass_pixels(hierarchy.forest, partition.grid.extent, partition.offsets)
    ends = labels.take(passes.reshape(-1)).reshape(-1, 2)
    leaving = ends[:, 0] != ends[:, 1]
    owners, strengths = ends[leaving].reshape(-1), np.repeat(weights[leaving], 2)
    if isinstance(labels, Cut):
        positions, patched = labels.patch
        basins = labels.basins.take(positions)
        # A basin's own label counts only if the patch leaves it some pixels.
        left = np.flatnonzero(np.bincount(basins, minlength=len(partition.areas)) < partition.areas)
        basins, within = np.append(basins, left), np.append(patched, labels.table[left])
        basins, within = basins[(basins > 0) & (within > 0)], within[(basins > 0) & (within > 0)]
        one = np.zeros(len(partition.areas), within.dtype)
        one[basins] = within
        sharing = within[np.isin(basins, basins[one[basins] != within])]
        owners, strengths = np.append(owners, sharing), np.append(strengths, np.zeros(len(sharing)))
    weakest = np.full(len(ids), np.inf)
    np.minimum.at(weakest, np.searchsorted(ids, owners[owners > 0]), strengths[owners > 0])
    return np.where(weakest < np.inf, weakest, np.nan)
