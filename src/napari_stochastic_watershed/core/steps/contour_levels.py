"""The levels that part true contours from texture and noise."""

import numpy as np

from ..hierarchy.hierarchy import Hierarchy

#: Weights below this are never more than rounding and noise.
_FAINTEST = 0.015
#: A contour is strong from this share of the third strongest on. The two strongest may be dirt or an edge of the field.
_STRONG = 0.59
#: The level is this many times the clutter's, but only so far above the strong level, lest true contours be lost.
_ABOVE_CLUTTER, _ABOVE_STRONG = 1.7, 1.15
#: Clutter is measured no higher than at this rank, since a few objects may have faint contours too.
_FIRST_CLUTTER = 30


def strong_level(hierarchy: Hierarchy) -> float:
    """The weight above which contours are surely true."""
    return _STRONG * float(hierarchy.weights[-3:][0]) if len(hierarchy.weights) else 0.0


def clutter_level(hierarchy: Hierarchy) -> float:
    """A level above texture and noise, for weights in 0..1: low in a clean image, so that faint contours count.

    The clutter is measured at twice as many contours as are strong.
    """
    weights, strong = hierarchy.weights, strong_level(hierarchy)
    rank = max(2 * int(np.count_nonzero(weights > strong)), _FIRST_CLUTTER) + 1
    clutter = float(weights[-rank]) if rank <= len(weights) else 0.0
    return max(min(_ABOVE_CLUTTER * clutter, _ABOVE_STRONG * strong), _FAINTEST)
