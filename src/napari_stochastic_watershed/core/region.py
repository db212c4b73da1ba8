"""A region that was drawn, as numbers that a recipe can hold."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from .context import Context, Source
from .feedback import InputError
from .tiles.fields import Box, Field
from .tiles.grid import Array, Grid
from .tiles.runs import Runs

_CORNERS_OF_ELLIPSES = 720


class Region(Source):
    """The inside of shapes, in pixels of a plane: y, x. In a stack it reaches through all planes."""

    kind: Literal["region"] = "region"
    title = "A drawn region"

    #: y, x of each corner in turn.
    polygons: tuple[tuple[float, ...], ...] = ()
    #: y, x of the middle; then the radius, or y, x of the two half axes.
    ellipses: tuple[tuple[float, ...], ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(len(own) < 6 or len(own) % 2 for own in self.polygons):
            raise InputError("A polygon is y, x of at least three corners. Give an even count of six or more numbers.")
        if any(len(own) not in (3, 6) for own in self.ellipses):
            raise InputError("An ellipse is y, x and a radius, or y, x and two half axes. Give three or six numbers.")
        return self

    def half_axes(self) -> list[Array]:
        """For each ellipse, rows of its middle and its two half axes."""
        return [np.reshape(own if len(own) == 6 else (*own, 0, 0, own[2]), (3, 2)) for own in self.ellipses]

    def shifted(self, y: float, x: float) -> Self:
        polygons = [(np.reshape(own, (-1, 2)) + np.array([y, x])).ravel().tolist() for own in self.polygons]
        return self.replace(polygons=polygons, ellipses=[(own[0] + y, own[1] + x, *own[2:]) for own in self.ellipses])

    def field(self, context: Context) -> Field:
        """With no shape yet, it is the whole image."""
        angles = np.linspace(0, 2 * np.pi, _CORNERS_OF_ELLIPSES, endpoint=False)
        turns = np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], axis=1)
        outlines = [*(np.reshape(own, (-1, 2)) for own in self.polygons), *(turns @ own for own in self.half_axes())]
        return _Inside(outlines, context.grid)


class _Inside(Field):
    def __init__(self, outlines: list[Array], grid: Grid) -> None:
        self.outlines, self.extent, self.dtype = outlines, grid.extent, np.dtype(bool)
        self.rows = 1 if grid.ndim == 3 else 0

    def read_into(self, box: Box, out: Array) -> None:
        """A pixel is inside if its row crosses an outline an odd number of times before it."""
        rows, columns = box[self.rows], box[2]
        inside = np.full((rows.stop - rows.start, columns.stop - columns.start), not self.outlines)
        for corners in self.outlines:
            (y, x), (next_y, next_x) = corners.T, np.roll(corners, 1, axis=0).T
            ends = (
                np.ceil(side(y, next_y)).clip(rows.start, rows.stop).astype(np.int64)
                for side in (np.minimum, np.maximum)
            )
            first, last = ends
            edge, row = np.repeat(np.arange(len(y)), last - first), Runs(first, last - first).positions()
            crossing = x[edge] + (row - y[edge]) / (next_y - y)[edge] * (next_x - x)[edge]
            flips = np.zeros((len(inside), inside.shape[1] + 1), bool)
            column = np.ceil(crossing).clip(columns.start, columns.stop).astype(np.int64) - columns.start
            np.logical_xor.at(flips, (row - rows.start, column), True)
            inside |= np.logical_xor.accumulate(flips, axis=1)[:, :-1]
        out[...] = np.expand_dims(inside, 1 - self.rows)
