"""The levels that part true contours from texture and noise."""

import numpy as np

from ..hierarchy.hierarchy import Hierarchy

#: Weights below this are never more than rounding and noise.
_FAINTEST = 0.015
_ABOVE_CLUTTER = 1.7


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
