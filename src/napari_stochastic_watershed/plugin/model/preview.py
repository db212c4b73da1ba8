"""A rectangle that the user draws, to try settings on a part of a large image."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...workflow.recipe import Recipe, Regions
from ..layers.placement import Placement, world_units
from ..layers.source import Source


def carried_over(recipe: Recipe, former: Source, source: Source) -> Recipe:
    """For another part of the image: a count of regions grows and shrinks with it."""
    if not isinstance(recipe.level, Regions) or recipe.level.count == "auto":
        return recipe
    count = recipe.level.count * math.prod(source.spatial_shape) / math.prod(former.spatial_shape)
    return recipe.replace(level=Regions(count=max(1, round(count))))


class Rectangle:
    """A shapes layer that holds only the last shape drawn. `on_change` hears when that is drawn, moved or resized."""

    def __init__(self, viewer: Any, source: Source, on_change: Callable[[], None]) -> None:
        self.viewer, self._on_change = viewer, on_change
        width = max(source.spatial_shape) / 250
        style = {"face_color": "transparent", "edge_color": "#f59e0b", "edge_width": width, "opacity": 1.0}
        self.layer = viewer.add_shapes(
            ndim=len(source.shape), name="preview area", **style, **source.placement.properties()
        )
        self.layer.mode = "add_rectangle"
        self.layer.events.data.connect(self._edited)

    @property
    def is_drawn(self) -> bool:
        return self.layer in self.viewer.layers and self.layer.nshapes > 0

    def crop(self, source: Source) -> Source:
        units, dims = world_units(self.viewer), self.viewer.dims
        corners = Placement.of(self.layer).to_world(np.asarray(self.layer.data[-1]), units)
        return source.cropped_to(corners, units, [axis - dims.ndim for axis in dims.displayed[-2:]])

    def keep_last_only(self) -> None:
        if self.layer.nshapes > 1:
            self.layer.remove(list(range(self.layer.nshapes - 1)))

    def close(self) -> None:
        self.layer.events.data.disconnect(self._edited)
        if self.layer in self.viewer.layers:
            self.viewer.layers.remove(self.layer)

    def _edited(self, event: Any) -> None:
        if event.action in ("added", "changed") and self.is_drawn:
            self._on_change()
