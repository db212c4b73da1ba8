"""Pyramids that work out only the pixels that napari asks for."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...blocks import LazyImage
from ...core.hierarchy.cuts import Cut
from ...core.tiles.fields import ArrayField, Box, Field, box_shape
from ...core.tiles.grid import Array, Grid
from ...core.tiles.lazy import LazyArray
from ...core.tiles.space import Space
from .image import LayerImage

_COARSEST_SIDE = 256
_LARGEST_OVERVIEW = 1 << 24


def axis_strides(source: LayerImage, stride: int) -> tuple[int, ...]:
    """Only the last two spatial axes are thinned, so that each level shows the very plane that is asked for."""
    return tuple(stride if axis in source.space_axes[-2:] else 1 for axis in range(len(source.shape)))


def thinned(shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(-(-length // stride) for length, stride in zip(shape, strides, strict=True))


def spread(box: Box, strides: tuple[int, ...]) -> Box:
    return tuple(slice(side.start * by, (side.stop - 1) * by + 1, by) for side, by in zip(box, strides, strict=True))


def level_strides(source: LayerImage) -> list[int]:
    """The stride of each level: down to a thumbnail, and to an overview that fits in memory."""
    plane, levels = [source.shape[axis] for axis in source.space_axes[-2:]], [1]
    while min(plane) >= 4 * levels[-1] and (
        max(plane) > _COARSEST_SIDE * levels[-1]
        or math.prod(source.spatial_shape) > _LARGEST_OVERVIEW * levels[-1] ** 2
    ):
        levels.append(2 * levels[-1])
    return levels


class PyramidLevel(LazyArray):
    def __init__(self, shape: tuple[int, ...], dtype: Any, read: Callable[[Box], Array]) -> None:
        self.shape, self.chunks, self.dtype, self._read = shape, shape, np.dtype(dtype), read

    def read(self, box: Box) -> Array:
        return self._read(box)


class Overview:
    """A field in blocks, thinned until it fits in memory. Making it reads every block once."""

    def __init__(self, source: LayerImage, space: Space, values: Field) -> None:
        size = math.prod(source.spatial_shape)
        self.stride = next(
            (by for by in level_strides(source) if size <= _LARGEST_OVERVIEW * by**2), level_strides(source)[-1]
        )
        strides = tuple(axis_strides(source, self.stride)[axis] for axis in source.space_axes)
        self.of, self.grid = values, Grid.of(thinned(space.grid.shape, strides))
        self._strides = steps = space.grid.per_kernel_axis(strides, 1)
        thin, tiles = np.empty(thinned(space.grid.extent, steps), values.dtype), space.tiles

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


def lazy_pyramid(source: LayerImage, frame: int, grid: Grid, values: Field, overview: Overview) -> list[LazyArray]:
    """A result in blocks, with zeros in all other frames. The coarse levels come from the overview."""
    coarse = overview.of_cut(values) if isinstance(values, Cut) else overview.values
    fine_image, coarse_image = LazyImage(values, grid), LazyImage(coarse, overview.grid)
    index, axes = source.index(frame), source.space_axes

    def level(stride: int) -> LazyArray:
        image, by = (fine_image, stride) if stride < overview.stride else (coarse_image, stride // overview.stride)
        strides = axis_strides(source, by)

        def read(box: Box) -> Array:
            out = np.zeros(box_shape(box), values.dtype)
            pairs = list(zip(index, box, strict=True))
            if all(isinstance(at, slice) or side.start <= at < side.stop for at, side in pairs):
                wide = spread(box, strides)
                place = tuple(at if isinstance(at, slice) else at - side.start for at, side in pairs)
                out[place] = image[tuple(wide[axis] for axis in axes)]
            return out

        return PyramidLevel(thinned(source.shape, axis_strides(source, stride)), values.dtype, read)

    return list(map(level, sorted({2, *level_strides(source)})))  # napari takes no pyramid of labels with one level
