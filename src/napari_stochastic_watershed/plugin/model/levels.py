"""From a slider's place to a level, and back."""

import math

import numpy as np

from ...core.hierarchy.hierarchy import Hierarchy
from ...core.levels import Level, Regions, Strength
from ...core.tiles.grid import Array


class Levels:
    """A hierarchy's cuts along 0..1, by the logarithm of their region count, so that each stretch changes as much."""

    def __init__(self, hierarchy: Hierarchy, *, by_count: bool) -> None:
        self.hierarchy, self.by_count = hierarchy, by_count
        self.fewest = max(hierarchy.min_regions, 1)
        self.most = max(hierarchy.max_regions if by_count else hierarchy.regions_at(0), self.fewest)

    def regions(self, share: float) -> int:
        return round(self.fewest * (self.most / self.fewest) ** share)

    def share(self, regions: int) -> float:
        regions = min(max(regions, self.fewest), self.most)
        return math.log(regions / self.fewest) / (math.log(self.most / self.fewest) or 1)

    def level(self, regions: int) -> Level:
        regions = min(max(regions, self.fewest), self.most)
        return Regions(count=regions) if self.by_count else Strength(value=self.strength(regions))

    def next_finer(self, regions: int) -> int:
        """No strength parts contours that are equally strong, so those appear together."""
        below = np.nextafter(np.float32(self.hierarchy.strength_at(max(regions, 1))), np.float32(-1))
        return regions + 1 if self.by_count else self.hierarchy.regions_at(float(below))

    def strength(self, regions: int) -> float:
        """A round strength that gives so many regions, or the nearest fewer where contours are equally strong.

        It lies midway between the contours on either side, and so carries over best to other images.
        """
        hierarchy = self.hierarchy
        merged = hierarchy.strength_at(regions)
        count = hierarchy.regions_at(merged)
        kept = hierarchy.strength_at(count - 1) if count > self.fewest else merged * 1.1
        rounded = (float(f"{(merged + kept) / 2:.{digits}g}") for digits in range(2, 9))
        return next((value for value in rounded if hierarchy.regions_at(value) == count), merged)

    def curve(self, samples: int) -> Array:
        """The strength at even places, as a share of the greatest."""
        strengths = np.array(
            [self.hierarchy.strength_at(self.regions(at)) for at in np.linspace(0, 1, samples).tolist()]
        )
        return strengths / (strengths.max() or 1)
