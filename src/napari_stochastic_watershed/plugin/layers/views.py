"""Pyramids that work out only the pixels that napari asks for."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...blocks import LazyImage
from ...core.cuts import Cut
from ...core.fields import ArrayField, Box, Field, box_corner, box_shape
from ...core.grid import Array, Grid
from ...core.lazy import LazyArray
from ...core.space import Space
from .source import Frame, Source

PLAIN, CORRECTED, LOCKED, POINTER = 1, 2, 3, 4

_FRONT, _BACK = slice(None, -1), slice(1, None)
_WIDEST = 4
_COARSEST_SIDE = 256
_LARGEST_OVERVIEW = 1 << 24


def _strides(source: Source, stride: int) -> tuple[int, ...]:
    """Only the last two spatial axes are thinned, so that each level shows the very plane that is asked for."""
    return tuple(stride if axis in source.space_axes[-2:] else 1 for axis in range(len(source.shape)))


def _thinned(shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(-(-length // stride) for length, stride in zip(shape, strides, strict=True))


def _spread(box: Box, strides: tuple[int, ...]) -> Box:
    return tuple(slice(side.start * by, (side.stop - 1) * by + 1, by) for side, by in zip(box, strides, strict=True))


def _levels(source: Source) -> list[int]:
    """The stride of each level: down to a thumbnail, and to an overview that fits in memory."""
    plane, levels = [source.shape[axis] for axis in source.space_axes[-2:]], [1]
    while min(plane) >= 4 * levels[-1] and (
        max(plane) > _COARSEST_SIDE * levels[-1]
        or math.prod(source.spatial_shape) > _LARGEST_OVERVIEW * levels[-1] ** 2
    ):
        levels.append(2 * levels[-1])
    return levels


class _Level(LazyArray):
    def __init__(self, shape: tuple[int, ...], dtype: Any, read: Callable[[Box], Array]) -> None:
        self.shape, self.chunks, self.dtype, self._read = shape, shape, np.dtype(dtype), read

    def read(self, box: Box) -> Array:
        return self._read(box)


@dataclass
class Outlines:
    """The contours of a labels layer. Each level outlines thinned labels, so its lines stay whole when zoomed out."""

    #: An array, or a pyramid from `lazy_pyramid`.
    labels: Any
    #: `CORRECTED` or `LOCKED` for the labels that stand out.
    kinds: dict[int, int] = field(default_factory=dict)
    #: Rows of pixel coordinates that are drawn over the contours.
    pointer: Array | None = None
    #: The screen pixels that one of the image's takes.
    zoom: float = math.inf

    def width(self, stride: int) -> int:
        """In a level's pixels. A line no wider than a screen pixel would break into dots."""
        return min(math.floor(1.02 / (self.zoom * stride)) + 1, _WIDEST)

    def pyramid(self, source: Source) -> list[LazyArray]:
        def level(number: int, strides: tuple[int, ...], axes: list[int]) -> LazyArray:
            shape = _thinned(source.shape, strides)
            return _Level(shape, np.uint8, lambda box: self._read(number, strides, shape, axes, box))

        return [level(at, _strides(source, by), source.space_axes) for at, by in enumerate(_levels(source))]

    def _read(self, level: int, strides: tuple[int, ...], shape: tuple[int, ...], axes: list[int], box: Box) -> Array:
        across = [axis for axis in axes if box[axis].stop - box[axis].start > 1]
        width = self.width(max(strides))
        outer = tuple(
            slice(max(side.start - width, 0), min(side.stop + width, shape[axis])) if axis in across else side
            for axis, side in enumerate(box)
        )
        is_pyramid = isinstance(self.labels, list)
        labels = self.labels[level][outer] if is_pyramid else np.ascontiguousarray(self.labels[_spread(outer, strides)])
        kinds, emphasis = np.zeros(labels.shape, np.uint8), self._emphasis(labels)
        for axis in across:
            values, marked, own = (each.swapaxes(0, axis) for each in (labels, kinds, emphasis))
            # One pixel wide, on the side of the earlier label: so on the background, where it hides no small object.
            for near, far in (_FRONT, _BACK), (_BACK, _FRONT):
                line = (values[near] < values[far]).view(np.uint8)
                np.maximum(
                    marked[near], line * np.maximum(own[near], own[far]) if self.kinds else line, out=marked[near]
                )
        if self.pointer is not None:
            spots = self.pointer // strides - box_corner(outer)
            kinds[tuple(spots[np.all((spots >= 0) & (spots < kinds.shape), axis=1)].T)] = POINTER
        for axis in across * (width - 1):
            marked = kinds.swapaxes(0, axis)
            marked[_BACK] = np.maximum(marked[_BACK], marked[_FRONT])
        return kinds[tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))]

    def _emphasis(self, labels: Array) -> Array:
        if not self.kinds:
            return labels
        table = np.full(max(self.kinds) + 2, PLAIN, np.uint8)
        table[list(self.kinds)] = list(self.kinds.values())
        return table.take(labels, mode="clip")


class Overview:
    """A field in blocks, thinned until it fits in memory. Making it reads every block once."""

    def __init__(self, source: Source, space: Space, values: Field) -> None:
        size = math.prod(source.spatial_shape)
        self.stride = next((by for by in _levels(source) if size <= _LARGEST_OVERVIEW * by**2), _levels(source)[-1])
        strides = tuple(_strides(source, self.stride)[axis] for axis in source.space_axes)
        self.of, self.grid = values, Grid.of(_thinned(space.grid.shape, strides))
        self._strides = steps = space.grid.per_kernel_axis(strides, 1)
        thin, tiles = np.empty(_thinned(space.grid.extent, steps), values.dtype), space.tiles

        def fill(tile: int) -> None:
            sides = list(zip(tiles[tile], steps, strict=True))
            kept = values.read(tiles[tile])[tuple(slice(-side.start % by, None, by) for side, by in sides)]
            thin[tuple(slice(-(-side.start // by), -(-side.stop // by)) for side, by in sides)] = kept

        space.map(fill)
        self._shape, self.values = thin.shape, ArrayField(thin.reshape(self.grid.extent))

    def of_cut(self, cut: Cut) -> Cut:
        """For an overview of basins: the overview of a cut over them."""
        positions, labels = cut.patch
        where, rest = np.divmod(np.array(np.unravel_index(positions, cut.extent)).T, self._strides)
        kept = ~rest.any(axis=1)
        return Cut(self.values, cut.table, (np.ravel_multi_index(tuple(where[kept].T), self._shape), labels[kept]))


def lazy_pyramid(source: Source, frame: Frame, grid: Grid, values: Field, overview: Overview) -> list[LazyArray]:
    """A result in blocks, with zeros in all other frames. The coarse levels come from the overview."""
    coarse = overview.of_cut(values) if isinstance(values, Cut) else overview.values
    fine_image, coarse_image = LazyImage(values, grid), LazyImage(coarse, overview.grid)
    index, axes = source.index(frame), source.space_axes

    def level(stride: int) -> LazyArray:
        image, by = (fine_image, stride) if stride < overview.stride else (coarse_image, stride // overview.stride)
        strides = _strides(source, by)

        def read(box: Box) -> Array:
            out = np.zeros(box_shape(box), values.dtype)
            pairs = list(zip(index, box, strict=True))
            if all(isinstance(at, slice) or side.start <= at < side.stop for at, side in pairs):
                spread = _spread(box, strides)
                place = tuple(at if isinstance(at, slice) else at - side.start for at, side in pairs)
                out[place] = image[tuple(spread[axis] for axis in axes)]
            return out

        return _Level(_thinned(source.shape, _strides(source, stride)), values.dtype, read)

    return list(map(level, sorted({2, *_levels(source)})))  # napari takes no pyramid of labels with one level
