"""Running recipes on one image, stage by stage, so that a change recomputes only what follows it."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from ..blocks import Blocks, BlockSpace
from ..core.build import BYTES_PER_PIXEL, Dissimilarity, find_partition, link_partition, masked
from ..core.combination import combine
from ..core.cuts import Cut
from ..core.estimates import otsu_threshold
from ..core.feedback import InputError, stage
from ..core.fields import Field, MappedField, SourceField, channel_fields
from ..core.grid import Grid, Spacing, as_array, spatial_shape
from ..core.hierarchy import Hierarchy
from ..core.intensity import Intensity
from ..core.markers import Markers
from ..core.partition import Partition
from ..core.rankings import Extinction, MinimumSize
from ..core.selection import drop_objects
from ..core.space import Space
from ..core.tables import value_range
from .recipe import (
    Channel,
    ColorClass,
    CombineStep,
    ExtinctionStep,
    GermsStep,
    Input,
    MarkersOnly,
    MinimumSizeStep,
    Recipe,
    Regions,
    Segmented,
    Source,
    Step,
    Strength,
    Threshold,
)

Value = TypeVar("Value")


class _Recent:
    """Remembers the last few results."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.values: OrderedDict[Hashable, Any] = OrderedDict()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        return self.put(key, self.values[key] if key in self.values else compute())

    def put(self, key: Hashable, value: Value) -> Value:
        self.values[key] = value
        self.values.move_to_end(key)
        while len(self.values) > self.capacity:
            self.values.popitem(last=False)
        return value


@dataclass
class _Basins:
    """A partition with the hierarchies built on it, which are forgotten together."""

    partition: Partition
    image: Intensity
    hierarchies: _Recent = field(default_factory=lambda: _Recent(16))


class Pipeline:
    """One image, and the stages already computed from it. For one thread at a time.

    A lazy image runs in blocks. `inputs` holds the arrays, or `Markers`, that `Input` sources name.
    """

    def __init__(
        self,
        image: Any,
        *,
        spacing: Spacing = None,
        channel_axis: int | None = None,
        inputs: Mapping[str, Any] | None = None,
        blocks: Blocks | None = None,
    ) -> None:
        self.image, self.channel_axis, self.inputs = as_array(image), channel_axis, dict(inputs or {})
        self.grid = Grid.of(spatial_shape(self.image.shape, channel_axis), spacing)
        in_memory = blocks is None and isinstance(self.image, np.ndarray)
        self.space = Space(self.grid) if in_memory else BlockSpace(self.grid, blocks or Blocks())
        self.space.require_pixels(BYTES_PER_PIXEL)
        self.channels = channel_fields(self.image, self.grid, channel_axis)
        self._estimates, self._sources, self._basins = _Recent(256), _Recent(3), _Recent(2)

    def run(self, recipe: Recipe) -> Any:
        return self.space.result(self.cut(recipe))

    def cut(self, recipe: Recipe) -> Cut:
        """The labels as a table over the basins."""
        recipe = self.resolve(recipe)
        hierarchy, level, keep = self.hierarchy(recipe), recipe.level, recipe.keep
        if isinstance(level, MarkersOnly) and recipe.markers is None:
            raise InputError("The recipe grows every region from a marker, but has no markers. Give some, or a level.")
        cut = hierarchy.lazy_cut(
            regions=int(level.count) if isinstance(level, Regions) else None,
            strength=level.value if isinstance(level, Strength) else None,
            markers=self.markers(recipe),
        )
        return drop_objects(
            hierarchy.partition, cut, min_size=keep.min_size, max_size=keep.max_size, at_edge=not keep.at_edge
        )

    def markers(self, recipe: Recipe) -> Field | Markers | None:
        if isinstance(recipe.markers, Input) and isinstance(given := self.inputs.get(recipe.markers.name), Markers):
            return given
        return None if recipe.markers is None else self.source(recipe.markers)

    def hierarchy(self, recipe: Recipe) -> Hierarchy:
        """The hierarchy at the end of the recipe's chain."""
        recipe = self._resolve_settings(recipe)
        key = recipe.channel, recipe.object_size, recipe.mask, recipe.relief, recipe.connectivity
        basins = self._basins.get(key, lambda: self._find_basins(recipe))
        return self._chain(basins, recipe.dissimilarity, recipe.steps)

    def resolve(self, recipe: Recipe) -> Recipe:
        """The same recipe with a number for every "auto". It gives the same labels on this image."""
        recipe = self._resolve_settings(recipe)
        if isinstance(recipe.level, Regions) and recipe.level.count == "auto":
            size = self.hierarchy(recipe).partition.areas.sum() * self.grid.pixel_size
            count = math.ceil(size / self.grid.ball_size(float(recipe.object_size)))
            return recipe.replace(level=Regions(count=max(1, count)))
        return recipe

    def object_size(self, recipe: Recipe) -> float:
        if recipe.object_size != "auto":
            return recipe.object_size
        with stage("Estimating the object size"):
            image = self.intensity(recipe.channel)
            return self._estimates.get(
                ("size", recipe.channel, recipe.relief), lambda: recipe.relief.object_size(image)
            )

    def intensity(self, channel: int | None) -> Intensity:
        """One channel, or all, scaled to 0..1."""
        chosen = self.channels if channel is None else [self._channel(channel)]
        return self._estimates.get(("intensity", channel), lambda: Intensity.of(self.space, chosen))

    def source(self, source: Source) -> Field:
        """The field that a mask, prior or marker source names."""
        match source:
            case Input(name=name):
                if name not in self.inputs:
                    raise InputError(f"The recipe needs the input {name!r}. Pass it, or take it out of the recipe.")
                return SourceField.checked(self.inputs[name], self.grid, f"input {name!r}")
            case Channel(index=index):
                return self._channel(index)
            case Segmented(recipe=recipe):
                return self._sources.get(source, lambda: self.cut(recipe))
            case ColorClass(index=index):
                return self._color_class(source, index)
            case Threshold(dark=dark):
                level, compare = float(self._resolve_source(source).level), np.less if dark else np.greater
                return MappedField(lambda values: compare(values, level), self._smoothed(source), dtype=bool)

    def _channel(self, index: int) -> Field:
        if index >= len(self.channels):
            raise InputError(
                f"The recipe uses channel {index}, but the image has only {len(self.channels)}, counted from 0. "
                "Choose another channel, or name the image's channel axis."
            )
        return self.channels[index]

    def _smoothed(self, source: Threshold) -> Field:
        key = "smoothed", source.channel, source.sigma
        return self._sources.get(key, lambda: self.intensity(source.channel).smoothed(source.sigma))

    def _color_class(self, source: ColorClass, index: int) -> Field:
        from ..core.color import segment_colors

        def classify() -> Any:
            options = {"channel_axis": self.channel_axis, "spacing": self.grid.spacing}
            return segment_colors(self.image, source.classes, **options).labels

        labels = self._sources.get(("colors", source.classes), classify)
        if source.classes != "auto" and index > source.classes:
            raise InputError(f"There is no color class {index} among {source.classes}. They count from 1, the darkest.")
        return MappedField(lambda classes: classes == index, SourceField(labels, self.grid), dtype=bool)

    def _resolve_settings(self, recipe: Recipe) -> Recipe:
        size, image = self.object_size(recipe), self.intensity(recipe.channel)
        key = "relief", recipe.channel, recipe.relief, size
        return recipe.replace(
            object_size=size,
            relief=self._estimates.get(key, lambda: recipe.relief.resolve(image, size)),
            mask=self._resolve_source(recipe.mask),
            markers=self._resolve_source(recipe.markers),
            steps=[self._resolve_step(step, size) for step in recipe.steps],
        )

    def _resolve_source(self, source: Any) -> Any:
        if isinstance(source, Threshold) and source.level == "auto":
            return source.replace(
                level=self._estimates.get(source, lambda: otsu_threshold(self.space, self._smoothed(source)))
            )
        if isinstance(source, Segmented):
            return self._estimates.get(source, lambda: source.replace(recipe=self.resolve(source.recipe)))
        return source

    def _resolve_step(self, step: Step, size: float) -> Step:
        match step:
            case GermsStep(enabled=True):
                own = size if step.object_size == "auto" else step.object_size
                return step.replace(object_size=own, prior=self._resolve_source(step.prior))
            case MinimumSizeStep(enabled=True, size="auto"):
                return step.replace(size=self.grid.ball_size(size) / 20)
            case CombineStep(enabled=True):
                return step.replace(steps=[self._resolve_step(inner, size) for inner in step.steps])
        return step

    def _find_basins(self, recipe: Recipe) -> _Basins:
        image = self.intensity(recipe.channel)
        with stage("Computing the relief"):
            relief = recipe.relief.compute(image, float(recipe.object_size))
            if recipe.mask is not None:
                relief = masked(relief, self.source(recipe.mask))
            relief = self.space.keep(relief)
            heights = value_range(self.space, relief)
        return _Basins(find_partition(self.space, lambda: relief, heights, recipe.connectivity), image)

    def _chain(self, basins: _Basins, dissimilarity: Dissimilarity, steps: tuple[Step, ...]) -> Hierarchy:
        steps = tuple(step for step in steps if step.enabled)
        # Start from the longest prefix that is remembered.
        done = next((n for n in range(len(steps), 0, -1) if (dissimilarity, steps[:n]) in basins.hierarchies.values), 0)
        hierarchy = basins.hierarchies.get(
            (dissimilarity, steps[:done]),
            lambda: link_partition(basins.partition, dissimilarity, basins.image.channels),
        )
        for length in range(done + 1, len(steps) + 1):
            hierarchy = self._apply(steps[length - 1], hierarchy, basins, dissimilarity)
            basins.hierarchies.put((dissimilarity, steps[:length]), hierarchy)
        return hierarchy

    def _apply(self, step: Step, hierarchy: Hierarchy, basins: _Basins, dissimilarity: Dissimilarity) -> Hierarchy:
        match step:
            case GermsStep():
                return hierarchy.reevaluate(step.germs(math.nan, step.prior and self.source(step.prior)))
            case ExtinctionStep():
                return hierarchy.reevaluate(Extinction(step.attribute))
            case MinimumSizeStep():
                return hierarchy.reevaluate(MinimumSize(float(step.size)))
            case CombineStep():
                return combine(
                    hierarchy, self._chain(basins, step.dissimilarity or dissimilarity, step.steps), step.how
                )
