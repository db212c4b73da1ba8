"""The classic steps: extinction values, and a minimum size."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from .feedback import InputError
from .germs import check_number
from .grid import Array
from .hierarchy import Hierarchy
from .jit import kernel
from .tree import MINIMUM

Attribute = Literal["dynamics", "area", "volume"]


@dataclass(frozen=True)
class Extinction:
    """Weigh each contour by the depth ("dynamics"), area or volume of the lesser of the two lakes that meet there.

    A lake's floor is the minimum of each of its basins. After a reevaluation, weights are no longer heights in the
    relief, and the floor is 0.
    """

    attribute: Attribute = "dynamics"

    def __post_init__(self) -> None:
        if self.attribute not in get_args(Attribute):
            raise InputError(f"attribute is {self.attribute!r}. Use one of {', '.join(get_args(Attribute))}.")

    def apply(self, hierarchy: Hierarchy) -> Hierarchy:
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
        _unmerge_ties(tree.children, first, hierarchy.contracted, hierarchy.weights.copy(), hierarchy.odds, lakes)
        return hierarchy.reweighted(np.maximum(np.minimum(lakes[:, 0], lakes[:, 1]), 0))


@kernel
def _unmerge_ties(children: Array, first: int, contracted: int, weights: Array, odds: Array, lakes: Array) -> None:
    """Lakes that meet at the same level meet at once, so a union made at that level counts as its greatest lake."""
    for edge in range(len(children)):
        for side in range(2):
            below = children[edge, side] - first
            if below >= contracted and weights[below] == weights[edge] and odds[below] == odds[edge]:
                lakes[edge, side] = max(lakes[below, 0], lakes[below, 1])


@dataclass(frozen=True)
class MinimumSize:
    """Merge, for good, the contours with a side smaller than `size`: an area or volume in the units of the spacing.

    They get the weight 0, and no level brings them back; markers still can. Undersized parts of the mask remain.
    """

    size: float

    def __post_init__(self) -> None:
        check_number("size", self.size)

    def apply(self, hierarchy: Hierarchy) -> Hierarchy:
        sides = hierarchy.tree.sides(hierarchy.tree.areas)
        pixels = self.size / hierarchy.partition.grid.pixel_size * (1 - 1e-12)
        gone = np.minimum(sides[:, 0], sides[:, 1]) < pixels
        gone[: hierarchy.contracted] = True
        order = np.argsort(~gone, kind="stable")
        return Hierarchy(
            hierarchy.partition,
            hierarchy.forest.take(order, axis=0),
            np.where(gone, 0, hierarchy.weights)[order],
            odds=hierarchy.odds[order],
            contracted=int(gone.sum()),
            above_floors=hierarchy.above_floors,
        )
