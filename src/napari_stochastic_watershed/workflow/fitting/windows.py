"""The parts of an example that are read: all of a small image, and of a large one the neighborhoods of its labels."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from ...core.context import Context
from ...core.filters.resampling import resized_array
from ...core.points import Markers
from ...core.reliefs.taught import channel_sample
from ...core.selection import Keep
from ...core.tiles.fields import Box, Field, UserField, box_corner, box_shape, channel_fields, whole
from ...core.tiles.grid import Array, Grid, Triple, as_array
from ..pipeline import Pipeline
from ..recipe import Recipe
from .examples import Example, user_box
from .survey import Survey, bounds_around, box_of

#: By the number of axes. An image of up to so many pixels is always read whole, and one of up to so many if labels
#: cover half of it. No window has more.
_SMALL, _LARGEST = {2: 1 << 19, 3: 1 << 20}, {2: 1 << 20, 3: 1 << 21}
#: In diameters: the margin around the labels, the side of the largest window, and that of an image that is read whole.
_MARGIN, _SIDE, _WHOLE_SIDE = {2: 2.5, 3: 1.0}, 24, 64
#: In pixels: no window is binned so far that its objects are smaller; and a size below the second counts as that.
_BINNED_SIZE, _LEAST_SIZE = {2: 40, 3: 20}, 10
#: The usual values of a lazy image come from so many boxes of this side along each axis, and of any other from so many.
_BOXES, _BOX_SIDE, _VALUES = {2: 4, 3: 3}, {2: 64, 3: 24}, 1 << 16
#: After so many windows with objects comes one with background alone, if there is one.
_BACKGROUND_EVERY = 2


@dataclass(frozen=True, eq=False)
class Window:
    """A box of an example, with fewer pixels if its objects are large."""

    example: Example
    box: Box
    extent: Triple
    #: The boxes of the example's earlier windows, whose labels do not count again.
    earlier: tuple[Box, ...]
    planes_axis: int | None

    @property
    def is_whole(self) -> bool:
        return self.extent == self.example.grid.extent

    @property
    def zooms(self) -> Array:
        return np.divide(self.extent, box_shape(self.box))

    def read(self, field: Field) -> Array:
        """Labels or the like, which are never averaged."""
        return nearest(field.read(self.box), self.extent)

    def pipeline(self) -> Pipeline:
        example, grid = self.example, self.example.grid
        image, axis, spacing, inputs = as_array(example.image), example.channel_axis, grid.spacing, example.inputs
        if self.is_whole:
            image = np.asarray(image)
        else:
            shape = box_shape(user_box(whole(self.extent), grid))
            spacing = tuple(np.multiply(spacing, box_shape(user_box(self.box, grid))) / shape)
            channels = [self._averaged(channel).reshape(shape) for channel in channel_fields(image, grid, axis)]
            image = channels[0] if axis is None else np.stack(channels, axis)
            inputs = {name: self._input(name, given, shape) for name, given in (inputs or {}).items()}
        return Pipeline(image, spacing=spacing, channel_axis=axis, channel_names=example.channel_names, inputs=inputs)

    def adapted(self, recipe: Recipe) -> Recipe:
        """On a crop, the labels say where to look, and its edge is not the image's."""
        if self.is_whole:
            return recipe
        return recipe.replace(mask=recipe.mask if recipe.mask and recipe.mask.is_foreground else None, keep=Keep())

    def _averaged(self, channel: Field) -> Array:
        if (values := channel.read(self.box)).shape == self.extent:
            return values
        return resized_array(values, self.extent).astype(values.dtype)

    def _input(self, name: str, given: Any, shape: tuple[int, ...]) -> Any:
        grid = self.example.grid
        if not isinstance(given, Markers):
            return (
                self.read(UserField.checked(given, grid, f"input {name!r}")).reshape(shape) if np.size(given) else given
            )
        (positions, labels), box = given.pixels(grid), user_box(self.box, grid)
        points = np.transpose(np.unravel_index(positions, grid.shape)) - box_corner(box)
        inside = np.all((points >= 0) & (points < box_shape(box)), axis=1)
        return Markers(points[inside] * shape // box_shape(box), labels[inside])


def nearest(values: Array, shape: tuple[int, ...]) -> Array:
    """At another resolution."""
    for axis, (old, new) in enumerate(zip(values.shape, shape, strict=True)):
        values = values if old == new else values.take((2 * np.arange(new) + 1) * old // (2 * new), axis)
    return values


def plan_windows(example: Example, survey: Survey, most: int) -> list[Window]:
    """Up to `most`, which are spread over the labels if they cannot hold them all."""
    grid, axis = example.grid, survey.planes_axis
    size = max(survey.rough_size, _LEAST_SIZE * grid.finest_step)
    bins = np.maximum(size / np.array(grid.steps) // _BINNED_SIZE[grid.ndim], 1)
    bins[[] if axis is None else axis] = 1
    boxes = [box for _, box in zip(range(most), _neighborhoods(survey, grid, size, bins), strict=False)]
    covered = sum(math.prod(box_shape(box)) for box in boxes)
    is_small = grid.size <= (_LARGEST if 2 * covered >= grid.size else _SMALL)[grid.ndim]
    if boxes and is_small and grid.size * grid.pixel_size <= (_WHOLE_SIDE * size) ** grid.ndim:
        return [Window(example, whole(grid.extent), grid.extent, (), axis)]
    extents = [tuple(np.ceil(box_shape(box) / bins).astype(int).tolist()) for box in boxes]
    return [Window(example, box, extents[at], tuple(boxes[:at]), axis) for at, box in enumerate(boxes)]


def _neighborhoods(survey: Survey, grid: Grid, size: float, bins: Array) -> Iterator[Box]:
    """Each grows from one spot over all that come near, as far as a frame around that spot allows."""
    extent, pixels = np.array(grid.extent), size / np.array(grid.steps)
    frame = np.ceil(_SIDE * pixels).clip(1, extent)
    while np.prod(frame / bins) > _LARGEST[grid.ndim]:
        pixels = pixels * 0.95
        frame = np.ceil(_SIDE * pixels).clip(np.minimum(extent, 4), extent)
    margin = np.ceil(_MARGIN[grid.ndim] * size / np.array(grid.steps)).astype(int) * [[-1], [1]]
    order = np.random.default_rng(0).permutation(len(survey.spots))
    spots, has_object, count = survey.spots[order], survey.has_object[order], 0
    while len(spots):
        count += 1
        seed = spots[np.argmax(has_object == bool(count % (_BACKGROUND_EVERY + 1)))]
        corner = (seed.mean(axis=0) - frame / 2).round().clip(0, extent - frame)
        limits, bounds, former = np.array([corner, corner + frame], int), seed, None
        while not np.array_equal(bounds, former):  # type: ignore[arg-type]
            near = np.all((spots[:, 0] + margin[0] < bounds[1]) & (spots[:, 1] + margin[1] > bounds[0]), axis=1)
            bounds, former = (bounds_around(spots[near]) + margin).clip(*limits), bounds
        yield box_of(bounds)
        left = ~np.all((spots.mean(axis=1) >= bounds[0]) & (spots.mean(axis=1) <= bounds[1]), axis=1)
        spots, has_object = spots[left], has_object[left]


def spread_values(example: Example) -> Array:
    """(channels, n) finite values from all over the image, however large it is."""
    grid, image, axis = example.grid, as_array(example.image), example.channel_axis
    if isinstance(image, np.ndarray):
        stride = max(1, int((grid.size / _VALUES) ** (1 / grid.ndim)))
        channels = np.moveaxis(image, axis, 0) if axis is not None else image[None]
        values = channels[:, *[slice(None, None, stride)] * len(grid.shape)].reshape(len(channels), -1)
    else:
        count, sides = _BOXES[grid.ndim], np.minimum(_BOX_SIDE[grid.ndim], grid.extent)
        starts = np.outer(grid.extent - sides, np.arange(1, 2 * count, 2)) // (2 * count)
        boxes = [box_of(np.array([corner, corner + sides])) for corner in product(*map(np.unique, starts))]
        values = np.array([np.ravel([own.read(box) for box in boxes]) for own in channel_fields(image, grid, axis)])
    return np.array(values[:, np.isfinite(values).all(axis=0)], float, order="C")


def checksum(values: Array) -> int:
    return zlib.crc32(values.data)


def context_of(window: Window, pipeline: Pipeline, recipe: Recipe, values: Array) -> Context:
    """In which a taught relief sees the window. `values` are the `spread_values` of its example."""
    context, mask = pipeline.context(), window.adapted(recipe).mask
    context = replace(context, mask=mask and mask.resolve(context))
    channel_sample(context, None if window.is_whole else values)
    return context
