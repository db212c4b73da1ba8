"""Passes between pixels and tables: look-ups, ranges, and sums that are exact in any order."""

import math
from typing import NamedTuple

import numpy as np

from ..jit import kernel
from .fields import Box, Field, kernel_ready
from .grid import Array
from .space import Space


def look_up(table: Array, labels: Array, out: Array | None = None) -> Array:
    """`table[labels]` for int32 labels that are known to be in range; `out` is contiguous and may be `labels`."""
    if out is None:
        out = np.empty(labels.shape, table.dtype)
    _look_up(table, labels.reshape(-1).view(np.uint32), out.reshape(-1))
    return out


@kernel
def _look_up(table: Array, labels: Array, out: Array) -> None:
    """Unlike `np.take`, it does not first widen the labels to 64 bits."""
    for i in range(len(out)):
        out[i] = table[labels[i]]


class Range(NamedTuple):
    """The least and greatest finite value of a field (0 if there is none), and whether all values are finite."""

    low: float
    high: float
    finite: bool

    @property
    def span(self) -> float:
        """What to divide by to bring values into 0..1."""
        return self.high - self.low or 1.0


def value_range(space: Space, *fields: Field) -> Range:
    """The range over all the fields together."""
    return _joined([part for field in fields for part in space.gather(_tile_range, field)])


def keep_with_range(space: Space, field: Field) -> tuple[Field, Range]:
    """`space.keep` and `value_range` in one pass."""
    if field.stored:
        return field, value_range(space, field)
    tiles = space.tiles

    def keep(tile: int, out: Array) -> Range:
        field.read_into(tiles[tile], out)
        return _tile_range(out)

    kept, parts = space.fill(field.dtype, keep)
    return kept, _joined(parts)


def _joined(parts: list[Range]) -> Range:
    low, high = min(part.low for part in parts), max(part.high for part in parts)
    return Range(*((low, high) if low <= high else (0.0, 0.0)), all(part.finite for part in parts))


def _tile_range(values: Array) -> Range:
    if math.isfinite(low := float(values.min())) and math.isfinite(high := float(values.max())):
        return Range(low, high, True)
    low, high = float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))
    if not (math.isfinite(low) and math.isfinite(high)):
        values = values[np.isfinite(values)]
        low, high = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
    return Range(low, high, False)


class _Rescaled(Field):
    def __init__(self, field: Field, origin: float, unit: float) -> None:
        self.field, self.origin, self.unit = field, origin, unit
        self.extent, self.dtype = field.extent, np.dtype(np.float32)
        self._exact = np.float32 if np.can_cast(field.dtype, np.float32) else np.float64

    def read_into(self, box: Box, out: Array) -> None:
        _rescale(kernel_ready(self.field.read(box), self._exact).reshape(-1), self.origin, self.unit, out.reshape(-1))


def rescaled(field: Field, origin: float, unit: float) -> Field:
    """(value − origin) / unit, rounded to float32 once, at the end. What is not finite becomes NaN."""
    return _Rescaled(field, origin, unit)


@kernel
def _rescale(values: Array, origin: float, unit: float, out: Array) -> None:
    """One pass, without NumPy's float64 temporaries."""
    for i in range(len(out)):
        value = (values[i] - origin) / unit
        out[i] = value if abs(value) < np.inf else np.nan


def fixed_point_one(terms: int) -> float:
    """The integer that stands for 1, such that `terms` values of at most 1 sum within int64."""
    return 2.0 ** min(40, 62 - terms.bit_length())


def label_sums(space: Space, labels: Field, count: int, values: Field | None = None) -> Array:
    """For each label 0..count, its pixel count, or the sum of a float32 field in 0..1 in which NaN adds nothing."""
    one = fixed_point_one(space.grid.size)

    def tile_sums(ids: Array, weights: Array | None = None) -> tuple[Array, Array]:
        sums = np.zeros(count + 1, np.int64)
        flat = np.empty(0, np.float32) if weights is None else weights.reshape(-1)
        present = np.empty(min(ids.size, count + 1), np.int32)
        present = present[: _add(ids.reshape(-1).view(np.uint32), flat, one, sums, present)].copy()
        return present, sums[present]

    total = np.zeros(count + 1, np.int64)
    for present, sums in space.gather(tile_sums, labels, *([] if values is None else [values])):
        total[present] += sums
    return total if values is None else total / one


@kernel
def _add(labels: Array, values: Array, one: float, sums: Array, present: Array) -> int:
    """Also list the labels that get a sum, so that a small tile need not search all of them."""
    count = 0
    for i in range(len(labels)):
        term = 1 if len(values) == 0 else int(values[i] * one + 0.5) if values[i] > 0 else 0
        if sums[labels[i]] == 0 and term:
            present[count] = labels[i]
            count += 1
        sums[labels[i]] += term
    return count


def label_minima(space: Space, labels: Field, count: int, values: Field) -> Array:
    """For each label 1..count, the least value of a float32 field; infinite for 0, and where there is none."""

    def tile_minima(ids: Array, heights: Array) -> tuple[Array, Array]:
        minima = np.full(count + 1, np.inf, np.float32)
        _lower(ids.reshape(-1).view(np.uint32), heights.reshape(-1), minima)
        present = np.flatnonzero(minima < np.inf)
        return present, minima[present]

    total = np.full(count + 1, np.inf)
    for present, minima in space.gather(tile_minima, labels, values):
        total[present] = np.minimum(total[present], minima)
    return total


@kernel
def _lower(labels: Array, values: Array, minima: Array) -> None:
    """`np.fmin.at`, without the GIL."""
    for i in range(len(labels)):
        if labels[i]:  # on a wide background, each step would wait for the last
            least = minima[labels[i]]
            minima[labels[i]] = values[i] if values[i] < least else least
