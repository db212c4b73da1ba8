"""Slowly varying images, such as the illumination, held whole as tables of coarse cells."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..jit import kernel
from ..tiles.fields import Box, Field, box_corner, box_shape
from ..tiles.grid import Array, Grid, Triple
from ..tiles.space import Space
from .dilation import over_boxes
from .gaussian import smooth

_FEW_CELLS = 1 << 19
_MOST_CELLS = 1 << 24


@dataclass(frozen=True)
class CoarseGrid:
    """Cells of `cell` pixels along the kernel axes, from the image's corner. Its tables have the shape `extent`."""

    fine: Grid
    cell: Triple

    @classmethod
    def of(cls, grid: Grid, side: float, most: float | None = None) -> "CoarseGrid":
        """Cells about `side` long, or as much longer as it takes to have no more than `most`."""
        most = most or min(max(grid.size / 4, _FEW_CELLS), _MOST_CELLS)
        side = max(side, grid.finest_step)
        while True:
            cell = [min(max(1, round(side / step)), n) for step, n in zip(grid.steps, grid.extent, strict=True)]
            if math.prod((coarse := cls(grid, tuple(cell))).extent) <= most:
                return coarse
            side *= 1.1

    @cached_property
    def extent(self) -> Triple:
        return tuple(-(-length // cell) for length, cell in zip(self.fine.extent, self.cell, strict=True))

    @cached_property
    def grid(self) -> Grid:
        """The cells as pixels."""
        return Grid(self.extent, tuple(np.multiply(self.fine.finite_steps, self.cell).tolist()))

    def means(self, space: Space, field: Field) -> Array:
        """Each cell's mean of a float32 field. A cell that is all NaN takes the median of the others."""
        tiles, cell, extent = space.tiles, self.cell, field.extent

        def pool(tile: int) -> tuple[Box, Array]:
            # A cell belongs to the tile of its first pixel, so that it is summed in one order.
            own = tuple(slice(-(-a.start // c), -(-a.stop // c)) for a, c in zip(tiles[tile], cell, strict=True))
            means = np.empty(box_shape(own), np.float32)
            if means.size:
                box = tuple(slice(a.start * c, min(a.stop * c, n)) for a, c, n in zip(own, cell, extent, strict=True))
                values = field.read(box)
                _pool(values, cell, np.empty((2, values.shape[2]), np.float32), means)
            return own, means

        table = np.empty(self.extent, np.float32)
        for own, means in space.map(pool):
            table[own] = means
        return without_nan(table)

    def smooth(self, table: Array, sigma: float) -> Array:
        return smooth(table.reshape(self.grid.extent), self.grid, sigma).reshape(self.extent)

    def spread(self, extreme: np.ufunc, table: Array, reach: float) -> Array:
        """`np.minimum` or `np.maximum` over a box that reaches this far from each cell."""
        return over_boxes(extreme, table, tuple(round(reach / step) for step in self.grid.spacing))

    def normalize(self, field: Field, zero: Array, unit: Array) -> Field:
        """(field − zero) / unit, for two tables that are interpolated between the cells' centers."""
        return _Normalized(field, self.cell, np.stack([zero, unit]).astype(np.float32, copy=False))


def without_nan(values: Array) -> Array:
    """The values with their median in place of NaN."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    return np.where(missing, np.float32(0) if missing.all() else np.median(values[~missing]), values)


class _Normalized(Field):
    def __init__(self, field: Field, cell: Triple, tables: Array) -> None:
        self.field, self.cell, self.tables = field, cell, tables
        self.extent, self.dtype = field.extent, np.dtype(np.float32)

    def read_into(self, box: Box, out: Array) -> None:
        last = np.array(self.tables.shape[1:])[:, None] - 1
        pixels = np.array(box_corner(box))[:, None] + np.arange(max(out.shape))
        at = np.clip((pixels + 0.5) / np.array(self.cell)[:, None] - 0.5, 0, last)
        rows = np.zeros((2, self.tables.shape[3] + 1), np.float32)
        _normalize(self.field.read(box), self.tables, at.astype(np.uint32), (at % 1).astype(np.float32), rows, out)


@kernel
def _pool(values: Array, cell: Triple, columns: Array, means: Array) -> None:
    """For each row of cells, sum the known values down the columns, which vectorizes, and then across each cell."""
    depth, height, width = values.shape
    sums, counts = columns[0], columns[1]
    for k in range(means.shape[0]):
        for j in range(means.shape[1]):
            for x in range(width):
                sums[x] = counts[x] = 0
            for z in range(k * cell[0], min(depth, (k + 1) * cell[0])):
                for y in range(j * cell[1], min(height, (j + 1) * cell[1])):
                    row = values[z, y]
                    for x in range(width):
                        known = row[x] == row[x]
                        sums[x] += row[x] if known else np.float32(0)
                        counts[x] += np.float32(known)
            for i in range(means.shape[2]):
                total = count = np.float32(0)
                for x in range(np.uint64(i * cell[2]), np.uint64(min(width, (i + 1) * cell[2]))):
                    total += sums[x]
                    count += counts[x]
                means[k, j, i] = total / count


@kernel
def _normalize(values: Array, tables: Array, cells: Array, shares: Array, rows: Array, out: Array) -> None:
    """A pixel lies `shares[axis]` of the way from the center of `cells[axis]` to the next cell's."""
    depth, height, width = values.shape
    first, stop = np.uint64(cells[2, 0]), np.uint64(min(tables.shape[3], cells[2, width - 1] + 2))
    for z in range(depth):
        for y in range(height):
            k, j = np.int64(cells[0, z]), np.int64(cells[1, y])
            next_k, next_j = min(k + 1, tables.shape[1] - 1), min(j + 1, tables.shape[2] - 1)
            down, across = shares[0, z], shares[1, y]
            for t in range(2):
                a, b, c, d = tables[t, k, j], tables[t, k, next_j], tables[t, next_k, j], tables[t, next_k, next_j]
                row = rows[t]
                for i in range(first, stop):
                    near, far = a[i] + across * (b[i] - a[i]), c[i] + across * (d[i] - c[i])
                    row[i] = near + down * (far - near)
            for x in range(width):
                left, share = np.uint64(cells[2, x]), shares[2, x]
                zero = rows[0, left] + share * (rows[0, left + np.uint64(1)] - rows[0, left])
                unit = rows[1, left] + share * (rows[1, left + np.uint64(1)] - rows[1, left])
                out[z, y, x] = (values[z, y, x] - zero) / unit
