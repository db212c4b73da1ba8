"""What follows from a recipe's objects: their compartments, their spots and their table."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from ..core.context import Context, Source
from ..core.filters.expansion import expanded
from ..core.hierarchy.cuts import Cut
from ..core.hierarchy.hierarchy import Hierarchy
from ..core.measure import measure_objects
from ..core.spots import Spots
from ..core.tiles.fields import Field, MappedField
from ..core.tiles.grid import Array


class Measured(Protocol):
    """The settings of a resolved recipe that bear on it."""

    @property
    def expand(self) -> float: ...
    @property
    def spots(self) -> Spots | None: ...
    @property
    def markers(self) -> Source | None: ...
    @property
    def mask(self) -> Source | None: ...
    @property
    def uses_stains(self) -> bool: ...


@dataclass(frozen=True, eq=False)
class FoundObjects:
    """Each result is computed when first asked for, and kept in the context's cache for as long as the cut is."""

    recipe: Measured
    hierarchy: Hierarchy
    cut: Cut
    context: Context

    @property
    def cells(self) -> Field:
        """The objects themselves, or what grows from them."""
        length, mask, context = self.recipe.expand, self.recipe.mask, self.context

        def expand() -> Field:
            cells = expanded(context.space, self.cut, length)
            if mask is None or mask.is_foreground:
                return cells
            return context.space.compute(_within, cells, mask.field(context), self.cut, dtype=np.int32)

        return context.cache.get("cells", (self.cut, length), expand, keep=2) if length else self.cut

    @property
    def nuclei(self) -> Field | None:
        """With the labels of their cells, so that a nucleus goes wherever its cell goes."""
        markers = self.recipe.markers
        if markers is None or not markers.are_objects:
            return self.cut if self.recipe.expand else None
        own = partial(MappedField, _within, self.cut, markers.field(self.context), dtype=np.int32)
        return self.context.cache.get("nuclei", (self.cut,), own, keep=2)

    @property
    def spots(self) -> Array | None:
        """Flat positions, also outside the objects."""
        spots = self.recipe.spots
        return None if spots is None else spots.positions(self.context, self.hierarchy.partition.labels)

    def table(self) -> dict[str, Array]:
        context, recipe = self.context, self.recipe

        def measure() -> dict[str, Array]:
            channels = context.measured_channels(stains=recipe.uses_stains)
            hierarchy = None if recipe.expand else self.hierarchy
            given = {"nuclei": self.nuclei, "spots": self.spots, **context.placement}
            return measure_objects(context.space, self.cells, channels=channels, hierarchy=hierarchy, **given)

        return context.cache.get("tables", (self.cut, recipe.expand, recipe.spots, recipe.uses_stains), measure, keep=4)


def _within(labels: Array, *masks: Array) -> Array:
    return labels * np.logical_or.reduce([abs(mask) > 0 for mask in masks])
