"""The closed-form stochastic watershed of Meyer and Stawiaski."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from ..context import Context, Source
from ..feedback import InputError
from ..hierarchy.ancestors import Ancestors, ball_chords, footprint_chords
from ..hierarchy.graph import pass_values
from ..hierarchy.hierarchy import Hierarchy
from ..settings import Amount, Auto, Count, Positive, setting
from ..sources import as_source
from ..tiles.fields import Field, MappedField
from ..tiles.grid import Array, as_array
from ..tiles.reductions import label_sums, look_up, rescaled, value_range
from ..tiles.threads import map_slices
from .chain import Step
from .contour_levels import clutter_level
from .probability import binomial_log_tails, from_log_tails, poisson_log_tails

DEFAULT_COUNT = 100
_BATCH = 1 << 15  # edges whose temporaries stay in the cache


def _as_footprint(given: Any) -> tuple[Any, ...]:
    footprint = np.array(as_array(given, "footprint"), bool)
    if not (footprint.ndim and footprint.size and footprint[tuple(length // 2 for length in footprint.shape)]):
        raise InputError("The footprint does not contain its center. Set the element at half its shape.")
    return _nested(footprint)


def _nested(values: Array) -> Any:
    return tuple(map(_nested, values)) if values.ndim else int(values)


class Germs(Step):
    """Weigh each contour by the probability that random germs, used as markers, select it."""

    kind: Literal["germs"] = "germs"
    title = "Random germs"

    count: Count | None = setting(
        None, "Number of germs", "In the whole image.", unset=str(DEFAULT_COUNT), replaces="object_size"
    )
    object_size: Positive | Auto | None = setting(
        None,
        "Object size",
        "In place of a number: one germ for each object of this diameter, on any crop. Auto is the recipe's.",
        unit="length",
        unset="diameter, or auto",
        replaces="count",
    )
    measure: Literal["area", "volume", "depth"] = setting(
        "area", "Germ measure", "A region draws germs by its area, by the volume of its lake, or by its depth."
    )
    gamma: Amount = setting(1.0, "Contrast power", "Gamma, for volume and depth. Above 1, contrast outweighs size.")
    contrast: Positive | Auto | None = setting(
        None,
        "Object contrast",
        "With an object size: the level or depth at which an object gets its one germ. Auto is just above the noise.",
        unset="a typical contour's",
    )
    radius: Amount = setting(
        0.0, "Germ radius", "Germs are balls, which must fit inside a region.", unit="length", replaces="footprint"
    )
    footprint: Annotated[tuple[Any, ...], BeforeValidator(_as_footprint)] | None = setting(
        None, "Germ shape", "In place of a radius: rows such as [[0,1,0],[1,1,1],[0,1,0]].", replaces="radius"
    )
    prior: Annotated[Source, BeforeValidator(as_source)] | None = setting(
        None, "Germ density", "The prior: an image that is high where germs should fall.", unset="even"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.object_size is not None and self.count is not None:
            raise InputError("Germs have one density. Give `count` or `object_size`, not both.")
        if self.footprint is not None and self.radius:
            raise InputError("Germs have one shape. Give `radius` or `footprint`, not both.")
        return self

    def summary(self) -> str:
        shape = "shaped" if self.footprint else self.radius and f"radius {self.radius:g}"
        density = f"size {self.object_size}" if self.object_size else f"{self.count or DEFAULT_COUNT} germs"
        traits = shape, self.prior and "prior", self.measure, self.gamma != 1 and f"power {self.gamma:g}", density
        return ", ".join(trait for trait in traits if trait)

    def resolve(self, hierarchy: Hierarchy, context: Context) -> Self:
        return self.replace(
            object_size=self.object_size and context.size(self.object_size),
            contrast=clutter_level(hierarchy) if self.contrast == "auto" else self.contrast,
            prior=self.prior and self.prior.resolve(context),
        )

    def apply(self, hierarchy: Hierarchy, context: Context) -> Hierarchy:
        (sizes, total), partition = self._sizes(hierarchy, context), hierarchy.partition
        expected = levels = None
        if self.object_size is not None:
            grid = partition.grid
            expected = partition.areas.sum() * grid.pixel_size / grid.ball_size(float(self.object_size))
        if self.measure != "area":
            levels = self._levels(hierarchy)
            if self.contrast is not None and expected is not None:
                top = hierarchy.weights[-1] if self.measure == "volume" else partition.heights.span * partition.unit
                levels = levels * top / float(self.contrast)
            elif expected is not None:
                levels = levels / _typical(hierarchy, levels, expected)
        children = hierarchy.tree.children
        weights, log_tails = np.empty((2, len(children)))

        def fill(batch: slice) -> None:
            shares = look_up(sizes, children[batch].T.copy()) / total
            if levels is not None:
                with np.errstate(over="ignore"):
                    shares *= np.minimum(levels[batch].T ** self.gamma, 1e200)
            if expected is None:
                log_tails[batch] = binomial_log_tails(shares[0], shares[1], float(self.count or DEFAULT_COUNT))
            else:
                log_tails[batch] = poisson_log_tails(expected * shares[0], expected * shares[1])
            weights[batch] = from_log_tails(log_tails[batch])

        map_slices(fill, len(children), _BATCH)
        return hierarchy.reweighted(weights, log_tails)

    def _sizes(self, hierarchy: Hierarchy, context: Context) -> tuple[Array, float]:
        """The room where germs fall, or fit: in each node, and in the whole image."""
        partition, tree = hierarchy.partition, hierarchy.tree
        density = None if self.prior is None else self._density(hierarchy, self.prior.field(context))
        sizes = partition.areas if density is None else partition.sums(density)
        total = sizes[1:].sum()
        if total == 0:
            raise InputError("The prior is 0 everywhere inside the mask, so no germ can fall. Give another prior.")
        if self.footprint is not None or self.radius:
            grid = partition.grid
            chords = ball_chords(grid, self.radius) if self.radius else footprint_chords(grid, np.array(self.footprint))
            fits = Ancestors(tree).under_footprint(partition.labels, chords)
            sizes = label_sums(partition.space, fits, tree.size, density)[:-1]
        return tree.areas if sizes is partition.areas else tree.accumulate(sizes), total

    def _density(self, hierarchy: Hierarchy, prior: Field) -> Field:
        partition = hierarchy.partition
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
