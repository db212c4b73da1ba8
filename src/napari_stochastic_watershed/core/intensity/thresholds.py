"""Otsu's two classes, of a whole field or of some of its values."""

import numpy as np

from ..tiles.fields import Field, MappedField
from ..tiles.grid import Array
from ..tiles.reductions import label_sums
from ..tiles.space import Space

_BINS = 256
_MOST_VALUES = 1 << 16


def otsu_threshold(space: Space, values: Field) -> float:
    """The level that best separates a field in 0..1 into two classes; 1 if it has only one."""
    bins = MappedField(
        lambda part: np.nan_to_num(np.clip(part * _BINS, 0, _BINS - 1), nan=_BINS), values, dtype=np.int32
    )
    spread = _between_classes(np.arange(_BINS), label_sums(space, bins, _BINS)[:_BINS].astype(float))
    return float(np.flatnonzero(spread == spread.max()).mean() + 1) / _BINS if spread.any() else 1.0


def some_values(values: Array) -> Array:
    """Enough for a quantile, at an odd stride so that they do not line up in the columns of most images."""
    return values.ravel()[:: values.size // _MOST_VALUES | 1]


def two_classes(values: Array, *, outliers: float = 0.0) -> tuple[Array, Array]:
    """Otsu's classes of some of the values, in order and never empty, after clipping a share of them at each end."""
    ordered = np.sort(some_values(values)).astype(float)
    clipped = int(outliers * len(ordered))
    ordered = ordered.clip(ordered[clipped], ordered[-1 - clipped])
    lower = int(_between_classes(ordered - ordered[0], np.ones(len(ordered))).argmax()) + 1
    return ordered[:lower], ordered[min(lower, len(ordered) - 1) :]


def _between_classes(values: Array, counts: Array) -> Array:
    """Otsu's criterion for a split after each of the increasing values."""
    below, moment = np.cumsum(counts), np.cumsum(counts * values)
    return (moment[-1] * below - moment * below[-1]) ** 2 / np.maximum(below * (below[-1] - below), 1)
