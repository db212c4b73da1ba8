"""Channels as the network takes them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..intensity.specimen import lattice
from ..tiles.fields import Field, MappedField
from ..tiles.grid import Array
from ..tiles.reductions import rescaled
from ..tiles.space import Space

#: These quantiles become 0 and 1.
_RANGE = 0.01, 0.99
#: Values beyond them stay, as far as their squares are finite.
_LIMIT = 1e3


def normalized(space: Space, channels: Sequence[Field], specimen: Field | None, blank: float) -> list[Field]:
    """All channels on one scale. Outside the specimen, each has its own quantile `blank`."""
    values = lattice(space, [*channels, *filter(None, [specimen])]).reshape(len(channels) + bool(specimen), -1)
    values = values if specimen is None else values[:-1, values[-1] > 0]
    values = values if values.size else np.zeros((len(channels), 1))
    low, high = map(float, np.quantile(values, _RANGE))
    span = high - low or float(np.ptp(values)) or 1.0
    fields = [rescaled(channel, low, span) for channel in channels]
    if specimen is not None:
        fills = ((np.quantile(values, blank, axis=1) - low) / span).astype(np.float32)
        pairs = zip(fields, fills, strict=True)
        fields = [MappedField(partial(_filled, fill), field, specimen, dtype=np.float32) for field, fill in pairs]
    return [MappedField(lambda own: own.clip(-_LIMIT, _LIMIT, own), field, dtype=np.float32) for field in fields]


def _filled(fill: np.float32, values: Array, inside: Array) -> Array:
    return np.where(inside, values, fill)
