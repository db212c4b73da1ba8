"""Where a hierarchy is cut."""

import math
from abc import abstractmethod
from typing import Literal, Self

from .context import Context
from .hierarchy.hierarchy import Hierarchy
from .settings import Amount, Auto, Count, Part, setting


class Level(Part):
    def resolve(self, hierarchy: Hierarchy, context: Context) -> Self:
        return self

    @abstractmethod
    def regions(self, hierarchy: Hierarchy) -> int | None:
        """How many regions it gives, once resolved; None if markers alone decide."""


class Strength(Level):
    """Keep the contours that are stronger than a value. This carries over to other images."""

    kind: Literal["strength"] = "strength"
    title = "By strength"

    value: Amount = setting(0.5, "Strength", "After germs, a probability. Higher gives fewer regions.")

    def regions(self, hierarchy: Hierarchy) -> int:
        return hierarchy.regions_at(self.value)


class Regions(Level):
    """Cut every image into the same number of regions."""

    kind: Literal["regions"] = "regions"
    title = "By region count"

    count: Count | Auto = setting("auto", "Regions", "Auto is as many objects as fit in the mask.")

    def resolve(self, hierarchy: Hierarchy, context: Context) -> Self:
        if self.count != "auto":
            return self
        size = hierarchy.partition.areas.sum() * context.grid.pixel_size
        return self.replace(count=max(1, math.ceil(size / context.grid.ball_size(context.size()))))

    def regions(self, hierarchy: Hierarchy) -> int:
        return hierarchy.nearest_regions(int(self.count))


class MarkersOnly(Level):
    """Every region grows from a marker."""

    kind: Literal["markers"] = "markers"
    title = "By markers alone"

    def regions(self, hierarchy: Hierarchy) -> None:
        return None
