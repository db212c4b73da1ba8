"""The minimum or maximum of two hierarchies on the same basins."""

from typing import Literal, get_args

import numpy as np

from .feedback import InputError, stage
from .graph import TOTAL, basin_pairs
from .grid import Array
from .hierarchy import Hierarchy
from .ordering import row_order, sortable
from .spans import Spans
from .tree import spanning_forest

Combination = Literal["min", "max"]


@stage("Combining hierarchies")
def combine(first: Hierarchy, second: Hierarchy, how: Combination) -> Hierarchy:
    """Give each border the lesser or the greater of its two strengths, and build the hierarchy of the result."""
    if how not in get_args(Combination):
        raise InputError(f'Hierarchies combine by "min" or "max", not by {how!r}.')
    partition = first.partition
    if not partition.same_as(second.partition):
        raise InputError(
            "The two hierarchies have different basins. Build both from the same relief, mask and connectivity, "
            "or build one with `basins=` set to the other's."
        )
    borders = partition.borders
    pairs = basin_pairs(borders)
    (weights, odds, rank), (other_weights, other_odds, other_rank) = (_strengths(h, pairs) for h in (first, second))
    is_lower = (weights < other_weights) | ((weights == other_weights) & (odds < other_odds))
    keeps = is_lower == (how == "min")
    weights, odds = np.where(keeps, weights, other_weights), np.where(keeps, odds, other_odds)
    order = row_order(np.stack([sortable(weights), sortable(odds), rank + other_rank], axis=1))
    kept = order[spanning_forest(pairs[order])]
    return Hierarchy(
        partition,
        borders[kept, :TOTAL],
        np.maximum(weights[kept], 0),
        odds=odds[kept],
        contracted=int(np.count_nonzero(weights[kept] < 0)),
        above_floors=first.above_floors and second.above_floors and partition is second.partition,
    )


def _strengths(hierarchy: Hierarchy, pairs: Array) -> tuple[Array, Array, Array]:
    """The weight (-1 if it is merged for good), odds and rank of the edge at which each pair of basins merges."""
    edges = Spans(hierarchy.tree).of_pairs(pairs).astype(np.int64) - (hierarchy.partition.count + 1)
    gone = edges < hierarchy.contracted
    return np.where(gone, -1, hierarchy.weights[edges]), np.where(gone, 0, hierarchy.odds[edges]), edges
