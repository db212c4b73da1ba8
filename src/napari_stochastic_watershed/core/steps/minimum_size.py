"""A step that removes slivers."""

from typing import Literal, Self

import numpy as np

from ..context import Context
from ..hierarchy.hierarchy import Hierarchy
from ..settings import Amount, Auto, setting
from .chain import Step

#: The automatic size, as a share of an object's.
_SLIVER = 1 / 20


class MinimumSize(Step):
    """Merge, for good, the regions under a size. No level brings them back; markers still can."""

    kind: Literal["minimum-size"] = "minimum-size"
    title = "Minimum size"

    size: Amount | Auto = setting("auto", "Smallest region", "Auto is a twentieth of an object.", unit="size")

    def resolve(self, hierarchy: Hierarchy, context: Context) -> Self:
        return self.replace(size=context.grid.ball_size(context.size()) * _SLIVER) if self.size == "auto" else self

    def apply(self, hierarchy: Hierarchy, context: Context) -> Hierarchy:
        sides = hierarchy.tree.sides(hierarchy.tree.areas)
        pixels = float(self.size) / hierarchy.partition.grid.pixel_size * (1 - 1e-12)
        gone = np.minimum(sides[:, 0], sides[:, 1]) < pixels
        gone[: hierarchy.contracted] = True
        order = np.argsort(~gone, kind="stable")
        return Hierarchy(
            hierarchy.partition,
            hierarchy.forest.take(order, axis=0),
            np.where(gone, 0, hierarchy.weights)[order],
            log_tails=hierarchy.log_tails[order],
            contracted=int(gone.sum()),
            above_floors=hierarchy.above_floors,
        )
