"""Running recipes on one image, stage by stage, so that a change recomputes only what follows it."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from ..blocks import Blocks, BlockSpace
from ..core.build import BYTES_PER_PIXEL, Dissimilarity, find_partition, link_partition, masked
from ..core.clutter import clutter_level
from ..core.combination import combine
from ..core.cuts import Cut, Seated
from ..core.estimates import otsu_threshold
from ..core.feedback import InputError, stage
from ..core.fields import Field, MappedField, SourceField, channel_fields
from ..core.grid import Grid, Spacing, as_array, spatial_shape
from ..core.hierarchy import Hierarchy
from ..core.intensity import Intensity
from ..core.markers import Markers
from ..core.partition import Partition
from ..core.rankings import Extinction, MinimumSize
from ..core.regrouping import Regrouping
from ..core.selection import drop_objects
from ..core.shapes import Roundness
from ..core.space import Space
from ..core.tables import value_range
from .forecast import forecast_basins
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
    RegroupStep,
    RoundnessStep,
    Segmented,
    Source,
    Step,
    Strength,
    Threshold,
)
from .reliefs import Objects, Relief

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
    markers: _Recent = field(default_factory=lambda: _Recent(1))


def _given_foreground(recipe: Recipe) -> Source | None:
    """The mask, if it is the objects to split, and not just where to look for them."""
    if not isinstance(recipe.relief, Objects) or recipe.relief.foreground == "threshold":
        return None
    if recipe.relief.foreground == "auto":
        return recipe.mask if isinstance(recipe.mask, Threshold | ColorClass) else None
    if recipe.mask is None:
        raise InputError('The relief takes its foreground from the mask, but there is none. Give one, or use "auto".')
    return recipe.mask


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
            markers=self._seated(recipe, hierarchy.partition),
        )
        return drop_objects(
            hierarchy.partition, cut, min_size=keep.min_size, max_size=keep.max_size, at_edge=not keep.at_edge
        )

    def markers(self, recipe: Recipe) -> Field | Markers | None:
        if isinstance(recipe.markers, Input) and isinstance(given := self.inputs.get(recipe.markers.name), Markers):
            return given
        return None if recipe.markers is None else self.source(recipe.markers)

    def _seated(self, recipe: Recipe, partition: Partition) -> Any:
        """The caller may edit or replace an input at any time, so only the image's own markers are remembered."""
        if recipe.markers is None or isinstance(recipe.markers, Input):
            return self.markers(recipe)
        return self._basins_of(recipe).markers.get(recipe.markers, lambda: Seated(self.markers(recipe), partition))

    def hierarchy(self, recipe: Recipe) -> Hierarchy:
        """The hierarchy at the end of the recipe's chain."""
        recipe = self._resolve_settings(recipe)
        return self._chain(self._basins_of(recipe), recipe.dissimilarity, recipe.steps)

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
            image, relief, given = self.intensity(recipe.channel), recipe.relief, _given_foreground(recipe)
            if given is not None and isinstance(relief, Objects):
                return self._estimates.get(("size", given), lambda: relief.object_size(image, self.source(given)))
            return relief.object_size(image)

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
            options: dict[str, Any] = {"channel_axis": self.channel_axis, "spacing": self.grid.spacing}
            return segment_colors(self.image, source.classes, **options).labels

        labels = self._sources.get(("colors", source.classes), classify)
        if source.classes != "auto" and index > source.classes:
            raise InputError(f"There is no color class {index} among {source.classes}. They count from 1, the darkest.")
        return MappedField(lambda classes: classes == index, SourceField(labels, self.grid), dtype=bool)

    def _resolve_settings(self, recipe: Recipe) -> Recipe:
        size, image = self.object_size(recipe), self.intensity(recipe.channel)
        relief, given = recipe.relief, _given_foreground(recipe)

        def resolve_relief() -> Relief:
            if not isinstance(relief, Objects):
                return relief.resolve(image, size)
            if given is None:
                return relief.replace(foreground="threshold").resolve(image, size)
            return relief.splitting(image, self.source(given)).resolve(image, size)

        recipe = recipe.replace(
            object_size=size,
            relief=self._estimates.get(("relief", recipe.channel, relief, size, given), resolve_relief),
            mask=self._resolve_source(recipe.mask),
            markers=self._resolve_source(recipe.markers),
        )
        return recipe.replace(steps=self._resolve_steps(recipe, recipe.dissimilarity, recipe.steps))

    def _resolve_source(self, source: Any) -> Any:
        if isinstance(source, Threshold) and source.level == "auto":
            return source.replace(
                level=self._estimates.get(source, lambda: otsu_threshold(self.space, self._smoothed(source)))
            )
        if isinstance(source, Segmented):
            return self._estimates.get(source, lambda: source.replace(recipe=self.resolve(source.recipe)))
        return source

    def _resolve_steps(self, recipe: Recipe, dissimilarity: Dissimilarity, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        size, done = float(recipe.object_size), list[Step]()
        for step in steps:
            match step:
                case GermsStep(enabled=True):
                    own = size if step.object_size == "auto" else step.object_size
                    step = step.replace(object_size=own, prior=self._resolve_source(step.prior))
                    if step.contrast == "auto":
                        before = self._chain(self._basins_of(recipe), dissimilarity, tuple(done))
                        step = step.replace(contrast=clutter_level(before))
                case RegroupStep(enabled=True, object_size="auto"):
                    step = step.replace(object_size=size)
                case MinimumSizeStep(enabled=True, size="auto"):
                    step = step.replace(size=self.grid.ball_size(size) / 20)
                case CombineStep(enabled=True):
                    step = step.replace(
                        steps=self._resolve_steps(recipe, step.dissimilarity or dissimilarity, step.steps)
                    )
            done.append(step)
        return tuple(done)

    def _basins_of(self, recipe: Recipe) -> _Basins:
        key = recipe.channel, recipe.object_size, recipe.mask, recipe.relief, recipe.connectivity
        return self._basins.get(key, lambda: self._find_basins(recipe))

    def _find_basins(self, recipe: Recipe) -> _Basins:
        image = self.intensity(recipe.channel)
        if isinstance(self.space, BlockSpace):
            forecast_basins(recipe, image)
        with stage("Computing the relief"):
            given, size = _given_foreground(recipe), float(recipe.object_size)
            if given is not None and isinstance(recipe.relief, Objects):
                relief = recipe.relief.compute(image, size, self.source(given))
            else:
                relief = recipe.relief.compute(image, size)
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
            case RoundnessStep():
                return hierarchy.reevaluate(Roundness())
            case RegroupStep():
                bins, count = basins.image.color_bins()
                return hierarchy.reevaluate(Regrouping(bins, count, float(step.object_size), step.size_weight))
            case MinimumSizeStep():
                return hierarchy.reevaluate(MinimumSize(float(step.size)))
            case CombineStep():
                return combine(
                    hierarchy, self._chain(basins, step.dissimilarity or dissimilarity, step.steps), step.how
                )
