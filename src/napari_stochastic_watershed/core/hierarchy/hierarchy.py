"""The hierarchy: a weighted spanning forest over basins."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..feedback import InputError
from ..tiles.fields import Field, MappedField
from ..tiles.grid import Array
from ..tiles.reductions import look_up
from .ancestors import Ancestors
from .cuts import Cut, PlacedMarkers, cut_forest
from .graph import basin_pairs
from .partition import Partition
from .sorting import row_order, sortable, take_rows
from .tree import Tree


class Reevaluation(Protocol):
    def reevaluate(self, hierarchy: "Hierarchy") -> "Hierarchy": ...


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


class Hierarchy:
    """Nested partitions of an image, from its basins up to one region for each part of the mask. Immutable.

    Attributes
    ----------
    basins : int32 array of the image's shape
        The finest partition: 1..n, and 0 outside the mask.
    edges : (m, 2) int32 array
        The basins at the ends of each edge of the spanning forest, in merge order.
    weights : (m,) float64 array
        The strength of each edge: non-decreasing and never negative.
    """

    def __init__(
        self,
        partition: Partition,
        forest: Array,
        weights: Array,
        *,
        log_tails: Array | None = None,
        contracted: int = 0,
        above_floors: bool = False,
        tree: Tree | None = None,
    ) -> None:
        if tree is not None:
            self.tree = tree
        self.partition = partition
        #: The edges' rows of the region graph.
        self.forest = forest
        self.weights = _read_only(weights)
        #: Tells apart probabilities that round to the same weight.
        self.log_tails = np.zeros(len(weights)) if log_tails is None else log_tails
        #: So many first edges are merged at every level.
        self.contracted = contracted
        #: Whether weights are heights in the relief. If not, they are walls on a flat floor.
        self.above_floors = above_floors

    def __repr__(self) -> str:
        return f"<Hierarchy of {self.partition.count:,} basins in an image of shape {self.partition.grid.shape}>"

    @cached_property
    def basins(self) -> Array:
        return _read_only(self.partition.space.result(self.partition.labels))

    @property
    def edges(self) -> Array:
        return _read_only(self.tree.edges)

    @cached_property
    def tree(self) -> Tree:
        return Tree(basin_pairs(self.forest), self.partition.areas)

    @property
    def min_regions(self) -> int:
        """The number of parts of the mask."""
        return self.partition.count - len(self.weights)

    @property
    def max_regions(self) -> int:
        return self.partition.count - self.contracted

    def reevaluate(self, *steps: Reevaluation) -> "Hierarchy":
        """Apply `Germs`, `Extinction` and `MinimumSize` steps from left to right, and return the new hierarchy."""
        hierarchy = self
        for step in steps:
            if not hasattr(step, "reevaluate"):
                raise InputError(f"{step!r} is not a step. Pass Germs, Extinction or MinimumSize, one per argument.")
            hierarchy = step.reevaluate(hierarchy)
        return hierarchy

    def reweighted(self, weights: Array, log_tails: Array | None = None) -> "Hierarchy":
        """The same forest, sorted by `log_tails` or else by the new weights. Equal ones keep their order."""
        keys = weights if log_tails is None else log_tails
        if self.contracted:
            keys = np.append(np.full(self.contracted, -np.inf), keys[self.contracted :])
        order = row_order(sortable(keys)[:, None])
        weights = take_rows(weights, order)
        weights[: self.contracted] = 0
        if np.any(weights[1:] < weights[:-1]):  # by rounding
            np.maximum.accumulate(weights, out=weights)
        return Hierarchy(
            self.partition,
            take_rows(self.forest, order),
            weights,
            log_tails=None if log_tails is None else take_rows(keys, order),
            contracted=self.contracted,
        )

    @cached_property
    def _strengths(self) -> Array:
        with np.errstate(over="ignore"):
            return self.weights.astype(np.float32)

    def regions_at(self, strength: float) -> int:
        """The number of regions in `cut(strength=strength)`."""
        if np.isnan(strength):
            raise InputError("strength is NaN. Give a number.")
        with np.errstate(over="ignore"):
            merged = int(np.searchsorted(self._strengths, np.float32(strength), "right"))
        return self.partition.count - max(merged, self.contracted)

    def strength_at(self, regions: int) -> float:
        """The weight of the strongest edge that `cut(regions=regions)` merges; 0 if it merges none."""
        merged = self._merged(regions)
        return float(self.weights[merged - 1]) if merged else 0.0

    def _merged(self, regions: int) -> int:
        if not (regions >= 1 and regions % 1 == 0):
            raise InputError(f"regions is {regions!r}. Give a whole number of at least 1.")
        return self.partition.count - self.nearest_regions(int(regions))

    def nearest_regions(self, regions: int) -> int:
        return max(self.min_regions, min(regions, self.max_regions))

    def cut(self, *, regions: int | None = None, strength: float | None = None, markers: Any = None) -> Array:
        """Return an int32 label image, with 0 outside the mask.

        Parameters
        ----------
        regions : int, optional
            The number of regions, clipped to `min_regions..max_regions`. Ids are 1..k and stay put as k changes.
        strength : float, optional
            In place of `regions`: keep the contours whose weight is above it.
        markers : label image or `Markers`, optional
            0 is no marker and -1 is background. Regions with different markers never merge, and take their labels.
            Without a level, every region grows from a marker.
        """
        return self.partition.space.result(self.lazy_cut(regions=regions, strength=strength, markers=markers))

    def lazy_cut(self, *, regions: int | None = None, strength: float | None = None, markers: Any = None) -> Cut:
        """`cut` as a table over the basins, from which any box can be read. It takes `PlacedMarkers` too."""
        if regions is not None and strength is not None:
            raise InputError("A cut has one level. Give `regions` or `strength`, not both.")
        if regions is None and strength is None and markers is None:
            raise InputError("Say where to cut: give `regions`, `strength` or `markers`.")
        merged = None
        if strength is not None:
            merged = self.partition.count - self.regions_at(strength)
        elif regions is not None:
            merged = self._merged(regions)
        if not (markers is None or isinstance(markers, PlacedMarkers)):
            markers = PlacedMarkers(markers, self.partition)
        return cut_forest(self.partition, self.forest, self.tree, merged, markers)

    def strength_map(self) -> Array:
        """A float32 image in which each pixel has the largest strength of the borders that it touches.

        `strength_map() > t` marks exactly both sides of the borders of `cut(strength=t)`.
        """
        return self.partition.space.result(self.lazy_strength_map())

    def lazy_strength_map(self) -> Field:
        by_node = np.zeros(self.tree.size + 1, np.float32)
        by_node[self.partition.count + 1 : -1] = self._strengths
        nodes = Ancestors(self.tree).around_pixels(self.partition.labels, self.partition.offsets)
        return MappedField(lambda part: look_up(by_node, part), nodes, dtype=np.float32)
