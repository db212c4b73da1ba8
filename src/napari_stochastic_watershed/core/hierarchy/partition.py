"""The finest partition of an image, which all its hierarchies share."""

import zlib
from functools import cached_property

import numpy as np

from ..feedback import InputError
from ..tiles.fields import Field
from ..tiles.grid import Array
from ..tiles.reductions import Range, label_minima, label_sums, rescaled
from ..tiles.space import Space
from .basins import Labeling
from .graph import find_borders


def require_tables(space: Space, basins: float, *, whole_graph: bool) -> None:
    """Refuse more basins than fit. The figures are measured peaks, with a short chain of steps."""
    each = (1200 if space.grid.ndim == 3 else 500) if whole_graph else 320
    space.require(basins * each, f"A graph of {basins:,.0f} basins or more")


class Partition:
    """Basins with their relief. What takes another pass over the pixels is measured when first needed.

    The relief is float32 with NaN outside; one of its units is `unit` of the user's.
    """

    def __init__(
        self, space: Space, basins: Labeling, relief: Field, heights: Range, unit: float, offsets: Array
    ) -> None:
        self.space, self.grid = space, space.grid
        self.labels, self.areas = self.basins = basins
        self.count = len(self.areas) - 1
        self._relief, self.heights, self.unit, self.offsets = relief, heights, unit, offsets
        self._checksums: list[int] | None = None

    def watch_relief(self) -> None:
        """For one that is still the caller's own array: from now on, check that it stays as it is."""
        self._checksums = self.space.gather(zlib.crc32, self._relief)

    def relief(self) -> Field:
        if self._checksums and self.space.gather(zlib.crc32, self._relief) != self._checksums:
            raise InputError("The relief was changed after its hierarchy was built. Build again, from a copy.")
        return self._relief

    @cached_property
    def borders(self) -> Array:
        """The whole region graph."""
        require_tables(self.space, self.count, whole_graph=True)
        return find_borders(self.space, self.basins, self.relief(), self.offsets, self.heights)

    @cached_property
    def floors(self) -> Array:
        """Each basin's minimum above the relief's, in the user's units."""
        floors = (label_minima(self.space, self.labels, self.count, self.relief()) - self.heights.low) * self.unit
        floors[0] = 0
        return floors

    @cached_property
    def relief_sums(self) -> Array:
        """Each basin's integral of the relief, scaled to 0..1."""
        return self.sums(rescaled(self.relief(), self.heights.low, self.heights.span))

    def sums(self, values: Field) -> Array:
        """Each basin's integral of a float32 field in 0..1."""
        return label_sums(self.space, self.labels, self.count, values)

    def same_as(self, other: "Partition") -> bool:
        if other is self:
            return True
        alike = self.grid.shape == other.grid.shape and np.array_equal(self.offsets, other.offsets)
        if not (alike and np.array_equal(self.areas, other.areas)):
            return False
        return all(self.space.gather(np.array_equal, self.labels, other.labels))
