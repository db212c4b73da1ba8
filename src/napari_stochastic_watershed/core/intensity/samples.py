"""Bounded, in-memory views of an image, on which estimates are made. None depends on the tiles."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from ..filters.coarse_grid import CoarseGrid, without_nan
from ..filters.gaussian import smooth
from ..tiles.fields import ArrayField, Box, Field, whole
from ..tiles.grid import Array, Grid
from ..tiles.space import Space

#: The pixels in a sample, by the number of axes.
_SAMPLE_PIXELS = (1, 1 << 16, 600_000, 1 << 21)
_OVERVIEW_CELLS = 1 << 18


class Sample(NamedTuple):
    """Float32 values without NaN, of the shape `grid.extent`."""

    values: Array
    grid: Grid

    @classmethod
    def of(cls, values: Array, steps: tuple[float, ...]) -> "Sample":
        """From an array on the kernel axes, some of which may have shrunk to one pixel."""
        grid = Grid(values.shape, tuple(step if step < math.inf else 1.0 for step in steps))
        return cls(without_nan(values).reshape(grid.extent), grid)

    @property
    def field(self) -> Field:
        return ArrayField(self.values)

    @property
    def side(self) -> float:
        """The length of the plane's shorter side, or of the middle one of a volume's three."""
        lengths = sorted(self.grid.shape[axis] * self.grid.spacing[axis] for axis in self.grid.axes)
        return lengths[-2:][0] if lengths else self.grid.finest_step

    def smoothed(self, sigma: float) -> Array:
        return smooth(self.values, self.grid, sigma)

    def pooled(self, cell: tuple[int, ...]) -> "Sample":
        """The means of cells of this many pixels along each kernel axis."""
        coarse = CoarseGrid(self.grid, cell)
        return Sample.of(coarse.means(Space(self.grid), self.field), coarse.grid.spacing)


class Views(NamedTuple):
    """A window at full resolution where the image varies most, and the whole of it in coarse cells, if it is larger."""

    window: Sample
    box: Box
    overview: Sample | None

    @classmethod
    def of(cls, space: Space, field: Field) -> "Views":
        grid = space.grid
        if grid.size <= _SAMPLE_PIXELS[grid.ndim]:
            return cls(Sample.of(field.read(whole(grid.extent)), grid.steps), whole(grid.extent), None)
        coarse = CoarseGrid.of(grid, 0, _OVERVIEW_CELLS)
        means = coarse.means(space, field)
        box = _busiest(coarse, means, _window_shape(grid))
        return cls(Sample.of(field.read(box), grid.steps), box, Sample.of(means, coarse.grid.spacing))


def spread_boxes(grid: Grid) -> list[Box]:
    """A sample-sized box at the center of each half of the image along each axis."""
    sides = []
    for side, length in zip(_window_shape(grid), grid.extent, strict=True):
        starts = {min(max(0, quarter * length // 4 - side // 2), length - side) for quarter in (1, 3)}
        sides.append([slice(start, start + side) for start in sorted(starts)])
    return list(product(*sides))


def _window_shape(grid: Grid) -> list[int]:
    """As near to a cube, in physical units, as the image allows."""
    side = max(grid.extent[axis] * grid.steps[axis] for axis in grid.axes.values())
    while True:
        shape = [min(length, max(1, round(side / step))) for length, step in zip(grid.extent, grid.steps, strict=True)]
        if math.prod(shape) <= _SAMPLE_PIXELS[grid.ndim]:
            return shape
        side *= 0.95


def _busiest(coarse: CoarseGrid, means: Array, shape: list[int]) -> Box:
    """The box of this shape in which neighboring cells differ most."""
    axes = coarse.fine.axes.values()
    activity = sum(np.diff(means, axis=axis, append=means.take([-1], axis)).astype(float) ** 2 for axis in axes)
    for axis in axes:
        totals = np.moveaxis(np.insert(np.cumsum(activity, axis), 0, 0, axis), axis, 0)
        cells = -(-shape[axis] // coarse.cell[axis])
        activity = np.moveaxis(totals[cells:] - totals[:-cells], 0, axis)
    corner = np.array(np.unravel_index(np.argmax(activity), np.shape(activity))) * coarse.cell
    corner = np.minimum(corner, np.subtract(coarse.fine.extent, shape))
    return tuple(slice(int(start), int(start) + length) for start, length in zip(corner, shape, strict=True))
