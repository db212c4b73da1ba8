"""The minimum or maximum of two hierarchies on the same basins."""

from dataclasses import replace
from typing import Literal, Self, get_args

import numpy as np

from ..context import Context
from ..feedback import InputError, stage
from ..hierarchy.ancestors import Ancestors
from ..hierarchy.build import DISSIMILARITIES, Dissimilarity
from ..hierarchy.graph import TOTAL, basin_pairs
from ..hierarchy.hierarchy import Hierarchy
from ..hierarchy.sorting import row_order, sortable
from ..hierarchy.tree import spanning_forest
from ..settings import setting
from ..tiles.grid import Array
from .chain import Step, run_chain, summarize

Combination = Literal["min", "max"]


class Combine(Step):
    """The min or max with a second chain, which starts again from the basins."""

    kind: Literal["combine"] = "combine"
    title = "Min or max with a chain"

    how: Combination = setting(
        "max", "Keep contours", "Max or min.", choices={"max": "Strong in either", "min": "Strong in both"}
    )
    dissimilarity: Dissimilarity | None = setting(
        None, "Border weight", "Of the second chain.", unset="as in the first chain", choices=DISSIMILARITIES
    )
    steps: tuple[Step, ...] = setting((), "Second chain", "Its steps, from first to last.")

    def summary(self) -> str:
        return f"{self.how} with {summarize(self.steps)}"

    def resolve(self, hierarchy: Hierarchy, context: Context) -> Self:
        return self.replace(steps=self._second(hierarchy, context)[1])

    def apply(self, hierarchy: Hierarchy, context: Context) -> Hierarchy:
        return combine(hierarchy, self._second(hierarchy, context)[0], self.how)

    def _second(self, first: Hierarchy, context: Context) -> tuple[Hierarchy, tuple[Step, ...]]:
        own = replace(context, dissimilarity=self.dissimilarity or context.dissimilarity)
        return run_chain(first.partition, self.steps, own)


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
    (weights, log_tails, rank), (other_weights, other_tails, other_rank) = (
        _strengths(h, pairs) for h in (first, second)
    )
    is_lower = (weights < other_weights) | ((weights == other_weights) & (log_tails < other_tails))
    keeps = is_lower == (how == "min")
    weights, log_tails = np.where(keeps, weights, other_weights), np.where(keeps, log_tails, other_tails)
    order = row_order(np.stack([sortable(weights), sortable(log_tails), rank + other_rank], axis=1))
    kept = order[spanning_forest(pairs[order])]
    return Hierarchy(
        partition,
        borders[kept, :TOTAL],
        np.maximum(weights[kept], 0),
        log_tails=log_tails[kept],
        contracted=int(np.count_nonzero(weights[kept] < 0)),
        above_floors=first.above_floors and second.above_floors and partition is second.partition,
    )


def _strengths(hierarchy: Hierarchy, pairs: Array) -> tuple[Array, Array, Array]:
    """The weight (-1 if it is merged for good), log tail and rank of the edge at which each pair of basins merges."""
    edges = Ancestors(hierarchy.tree).of_pairs(pairs).astype(np.int64) - (hierarchy.partition.count + 1)
    gone = edges < hierarchy.contracted
    return np.where(gone, -1, hierarchy.weights[edges]), np.where(gone, 0, hierarchy.log_tails[edges]), edges
