"""Extinction values, the classic ranking of contours."""

from typing import Literal

import numpy as np

from ..context import Context
from ..hierarchy.hierarchy import Hierarchy
from ..hierarchy.tree import MINIMUM
from ..jit import kernel
from ..settings import setting
from ..tiles.grid import Array
from .chain import Step


class Extinction(Step):
    """Weigh each contour by the lesser of the two lakes that meet there."""

    kind: Literal["extinction"] = "extinction"
    title = "Lake depth or size"

    attribute: Literal["dynamics", "area", "volume"] = setting(
        "dynamics", "Lake measure", "Lakes are compared by their depth (dynamics), area or volume."
    )

    def summary(self) -> str:
        return f"lake {self.attribute}"

    def apply(self, hierarchy: Hierarchy, context: Context) -> Hierarchy:
        partition, tree, levels = hierarchy.partition, hierarchy.tree, hierarchy.weights[:, None]
        on_relief = hierarchy.above_floors and self.attribute != "area"
        floors = partition.floors if on_relief else np.zeros(partition.count + 1)
        if self.attribute == "dynamics":
            lakes = levels - tree.sides(tree.accumulate(floors, MINIMUM))
        else:
            lakes = tree.sides(tree.areas)
            if self.attribute == "volume":
                lakes = lakes * levels - tree.sides(tree.accumulate(floors * partition.areas))
            lakes *= partition.grid.pixel_size
        first = partition.count + 1
        _unmerge_ties(tree.children, first, hierarchy.contracted, hierarchy.weights.copy(), hierarchy.log_tails, lakes)
        return hierarchy.reweighted(np.maximum(np.minimum(lakes[:, 0], lakes[:, 1]), 0))


@kernel
def _unmerge_ties(children: Array, first: int, contracted: int, weights: Array, log_tails: Array, lakes: Array) -> None:
    """Lakes that meet at the same level meet at once, so a union made at that level counts as its greatest lake."""
    for edge in range(len(children)):
        for side in range(2):
            below = children[edge, side] - first
            if below >= contracted and weights[below] == weights[edge] and log_tails[below] == log_tails[edge]:
                lakes[edge, side] = max(lakes[below, 0], lakes[below, 1])
