"""The closed-form stochastic watershed of Meyer and Stawiaski."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np

from .feedback import InputError
from .fields import Field, MappedField, SourceField
from .graph import pass_values
from .grid import Array, as_array
from .hierarchy import Hierarchy
from .probability import binomial_odds, from_odds, poisson_odds
from .spans import Spans, ball_chords, footprint_chords
from .tables import label_sums, rescaled, value_range
from .threads import map_threads, split

Measure = Literal["area", "volume", "depth"]

DEFAULT_COUNT = 100
_BATCH = 1 << 14  # edges whose temporaries stay in the cache


def check_number(name: str, value: Any, *, positive: bool = False) -> None:
    if not (isinstance(value, Real) and math.isfinite(value) and (float(value) > 0 or (value == 0 and not positive))):
        raise InputError(f"{name} is {value!r}. Give a number {'above 0' if positive else 'of 0 or more'}.")


@dataclass(frozen=True, eq=False)
class Germs:
    """Weigh each contour by the probability that random germs, used as markers, select it.

    Parameters
    ----------
    count : int, optional
        The number of germs; 100 unless `object_size` is given.
    object_size : float, optional
        In place of `count`: Poisson germs, one for each object of this diameter, whatever the image's extent.
    measure : {"area", "volume", "depth"}
        Germs fall on the surface; into the lakes at a contour's current weight; or into the lakes between the relief
        and the contour's pass.
    gamma : float
        The power of the level or depth. Above 1, contrast counts for more than size.
    contrast : float, optional
        With `object_size`: the level or depth at which an object gets its one germ. By default a typical contour's,
        which presumes many true contours. With a number, a probability does not depend on the rest of the image.
    radius : float
        Germs are balls of this radius, and must fit inside a region.
    footprint : boolean array, optional
        In place of `radius`: the germs' shape. It contains its center.
    prior : array of the image's shape, optional
        The relative density of germs.
    """

    count: int | None = None
    _: KW_ONLY
    object_size: float | None = None
    measure: Measure = "area"
    gamma: float = 1.0
    contrast: float | None = None
    radius: float = 0.0
    footprint: Any = None
    prior: Any = None

    def __post_init__(self) -> None:
        if self.object_size is not None:
            check_number("object_size", self.object_size, positive=True)
            if self.count is not None:
                raise InputError("Germs have one density. Give `count` or `object_size`, not both.")
        elif self.count is None:
            object.__setattr__(self, "count", DEFAULT_COUNT)
        elif not (isinstance(self.count, Real) and self.count >= 1 and self.count % 1 == 0):
            raise InputError(f"count is {self.count!r}. Give a whole number of at least 1.")
        if self.measure not in get_args(Measure):
            raise InputError(f"measure is {self.measure!r}. Use one of {', '.join(get_args(Measure))}.")
        check_number("gamma", self.gamma)
        if self.contrast is not None:
            check_number("contrast", self.contrast, positive=True)
            if self.object_size is None:
                raise InputError("`contrast` sets the density of Poisson germs. Give `object_size` with it.")
        check_number("radius", self.radius)
        if self.footprint is not None:
            footprint = np.array(as_array(self.footprint, "footprint"), bool)
            if self.radius:
                raise InputError("Germs have one shape. Give `radius` or `footprint`, not both.")
            if not (footprint.size and footprint[tuple(length // 2 for length in footprint.shape)]):
                raise InputError("The footprint does not contain its center. Set the element at half its shape.")
            object.__setattr__(self, "footprint", footprint)

    def apply(self, hierarchy: Hierarchy) -> Hierarchy:
        shares = self._shares(hierarchy)
        expected = None
        if self.object_size is not None:
            grid = hierarchy.partition.grid
            expected = hierarchy.partition.areas.sum() * grid.pixel_size / grid.ball_size(self.object_size)
        if self.measure != "area":
            levels = self._levels(hierarchy)
            if self.contrast is not None:
                partition = hierarchy.partition
                top = hierarchy.weights[-1] if self.measure == "volume" else partition.heights.span * partition.unit
                levels = levels * top / self.contrast
            elif expected is not None:
                levels = levels / _typical(hierarchy, levels, expected)
            with np.errstate(over="ignore"):
                shares *= np.minimum(levels**self.gamma, 1e200)

        def odds_of(batch: slice) -> Array:
            if expected is None:
                return binomial_odds(shares[batch, 0], shares[batch, 1], float(self.count or 0))
            return poisson_odds(expected * shares[batch, 0], expected * shares[batch, 1])

        weights, odds = np.empty((2, len(shares)))

        def fill(batch: slice) -> None:
            odds[batch] = odds_of(batch)
            weights[batch] = from_odds(odds[batch])

        map_threads(fill, split(len(shares), len(shares) // _BATCH + 1))
        return hierarchy.reweighted(weights, odds)

    def _shares(self, hierarchy: Hierarchy) -> Array:
        """(m, 2): the part of all germs that falls, or fits, in each side of each edge."""
        partition, tree = hierarchy.partition, hierarchy.tree
        density = None if self.prior is None else self._density(hierarchy)
        sizes = partition.areas if density is None else partition.sums(density)
        total = sizes[1:].sum()
        if total == 0:
            raise InputError("The prior is 0 everywhere inside the mask, so no germ can fall. Give another prior.")
        if self.footprint is not None or self.radius:
            grid = partition.grid
            chords = ball_chords(grid, self.radius) if self.radius else footprint_chords(grid, self.footprint)
            fits = Spans(tree).under_footprint(partition.labels, chords)
            sizes = label_sums(partition.space, fits, tree.size, density)[:-1]
        shares = tree.sides(tree.areas if sizes is partition.areas else tree.accumulate(sizes))
        shares /= total
        return shares

    def _density(self, hierarchy: Hierarchy) -> Field:
        partition = hierarchy.partition
        prior = SourceField.checked(self.prior, partition.grid, "prior")
        prior = MappedField(
            lambda values, ids: np.where(ids > 0, values, 0), prior, partition.labels, dtype=prior.dtype
        )
        values = value_range(partition.space, prior)
        if values.low < 0:
            raise InputError(f"The prior goes down to {values.low:g}, but a density is never negative. Clip it at 0.")
        return rescaled(prior, 0.0, values.high or 1.0)

    def _levels(self, hierarchy: Hierarchy) -> Array:
        """In 0..1: (m, 1) weights, or (m, 2) depths."""
        if self.measure == "volume":
            return hierarchy.weights[:, None] / (hierarchy.weights[-1] or 1.0)
        tree, heights = hierarchy.tree, hierarchy.partition.heights
        means = tree.sides(tree.accumulate(hierarchy.partition.relief_sums) / np.maximum(tree.areas, 1))
        passes = (pass_values(hierarchy.forest) - heights.low) / heights.span
        return np.maximum(passes[:, None] - means, 0)


def _typical(hierarchy: Hierarchy, levels: Array, objects: float) -> float:
    """The median level of as many contours as there are objects: those whose lesser side has the most area × level."""
    tree = hierarchy.tree
    volumes = tree.sides(tree.areas) * levels
    lesser = np.minimum(volumes[:, 0], volumes[:, 1])
    least = np.partition(lesser, rank := max(0, len(lesser) - math.ceil(objects)))[rank]
    chosen = levels[(lesser >= least) & (lesser > 0)]
    return float(np.median(chosen.min(axis=1))) if len(chosen) else 1.0
