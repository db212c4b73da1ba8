"""Germs whose density follows a contour's level in absolute terms, and that level's estimate."""

from dataclasses import dataclass

import numpy as np

from .germs import Germs
from .hierarchy import Hierarchy
from .probability import from_odds, poisson_odds

#: Weights below this are never more than rounding and noise.
_FAINTEST = 0.015
_ABOVE_CLUTTER = 1.7


@dataclass(frozen=True, eq=False, kw_only=True)
class ContrastGerms(Germs):
    """Poisson germs, one for each object of diameter `object_size` whose level or depth is `contrast`.

    `Germs` takes a typical contour's level in its place, which presumes that there are many true contours. Here a
    contour's probability does not depend on the rest of the image, which may be empty, or hold no touching objects.
    """

    contrast: float

    def apply(self, hierarchy: Hierarchy) -> Hierarchy:
        partition, grid = hierarchy.partition, hierarchy.partition.grid
        objects = partition.areas.sum() * grid.pixel_size / grid.ball_size(self.object_size or 1.0)
        germs = objects * self._shares(hierarchy)
        if self.measure != "area":
            unit = hierarchy.weights[-1] if self.measure == "volume" else partition.heights.span * partition.unit
            with np.errstate(over="ignore"):
                germs *= np.minimum((self._levels(hierarchy) * unit / self.contrast) ** self.gamma, 1e200)
        odds = poisson_odds(germs[:, 0], germs[:, 1])
        return hierarchy.reweighted(from_odds(odds), odds)


def strong_level(hierarchy: Hierarchy) -> float:
    """The weight above which contours are surely true: a good half of the third strongest's."""
    return 0.59 * float(hierarchy.weights[-3:][0]) if len(hierarchy.weights) else 0.0


def clutter_level(hierarchy: Hierarchy) -> float:
    """A level above texture and noise, for weights in 0..1: low in a clean image, so that faint contours count.

    The clutter is measured at twice as many contours as are strong.
    """
    weights, strong = hierarchy.weights, strong_level(hierarchy)
    rank = max(2 * int(np.count_nonzero(weights > strong)), 30) + 1
    clutter = float(weights[-rank]) if rank <= len(weights) else 0.0
    return max(min(_ABOVE_CLUTTER * clutter, 1.15 * strong), _FAINTEST)
