"""A step that favors the contours which cut a clump into ellipses."""

import math
from typing import Literal

import numpy as np

from ..context import Context
from ..hierarchy.hierarchy import Hierarchy
from ..tiles.grid import Array
from ..tiles.runs import Moments, covariances
from .chain import Step

#: A misfit that true objects have too.
_USUAL_MISFIT = 0.025
_GREATEST_GAIN = 3.0


class Roundness(Step):
    """Strengthen the contours that cut a clump into ellipses, and weaken those that cut up an ellipse."""

    kind: Literal["roundness"] = "roundness"
    title = "Roundness"

    def apply(self, hierarchy: Hierarchy, context: Context) -> Hierarchy:
        tree, misfits = hierarchy.tree, _misfits(hierarchy) + _USUAL_MISFIT
        apart = np.average(tree.sides(misfits), axis=1, weights=tree.sides(tree.areas))
        return hierarchy.reweighted(hierarchy.weights * np.minimum(misfits[tree.basins + 1 :] / apart, _GREATEST_GAIN))


def _misfits(hierarchy: Hierarchy) -> Array:
    """For each node, by what share it falls short of the ellipse with its second moments, which no shape exceeds."""
    tree, ndim = hierarchy.tree, hierarchy.partition.grid.ndim
    areas = np.maximum(tree.areas, 1)
    moments = Moments.of(hierarchy.partition.space, hierarchy.partition.labels)
    spread = covariances([tree.accumulate(np.append(0, sums)) / areas for sums in moments.sums], ndim)
    ellipses = hierarchy.partition.grid.ball_size(2 * math.sqrt(ndim + 2)) * np.sqrt(abs(np.linalg.det(spread)))
    return np.maximum(1 - (areas / ellipses) ** (2 / ndim), 0)
