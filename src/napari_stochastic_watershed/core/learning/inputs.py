"""Channels as the network takes them."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..intensity.specimen import lattice
from ..tiles.fields import Field, MappedField
from ..tiles.grid import Array
from ..tiles.reductions import rescaled
from ..tiles.space import Space
from .network import Subject

#: These quantiles become 0 and 1.
_RANGE = 0.01, 0.99
#: Values beyond them stay, as far as their squares are finite.
_LIMIT = 1e3
#: Where empty space is bright, anything brighter than this is a hot pixel.
_BRIGHTEST_GLASS = 1.6
#: In standard errors, and from so many values on.
_CHANCE_LIKENESS, _FEWEST_FOR_NOISE = 4, 2000


def usual_values(space: Space, channels: Sequence[Field], specimen: Field | None) -> Array:
    """(channels, n): an even sample of the specimen."""
    values = lattice(space, [*channels, *filter(None, [specimen])]).reshape(len(channels) + bool(specimen), -1)
    return values if specimen is None else values[:-1, values[-1] > 0]


def normalized(
    values: Array, channels: Sequence[Field], specimen: Field | None, subject: Subject | None = None
) -> list[Field]:
    """All channels on one scale, by their `usual_values`. What is outside the specimen looks like empty space."""
    blank, absorbs = (0.5, False) if subject is None else (subject.blank, subject.blank > 0.5)
    values = values if values.size else np.zeros((len(channels), 1))
    low, high = map(float, np.quantile(values, _RANGE))
    if subject is not None and low > 0:
        low = min(low, (1 - subject.least_absorbed) * high)
    span, top = high - low or float(np.ptp(values)) or 1.0, _BRIGHTEST_GLASS if absorbs else _LIMIT
    fields = [rescaled(channel, low, span) for channel in channels]
    if specimen is not None:
        fills = ((np.quantile(values, blank, axis=1) - low) / span).astype(np.float32)
        pairs = zip(fields, fills, strict=True)
        fields = [MappedField(partial(_filled, fill), field, specimen, dtype=np.float32) for field, fill in pairs]
    return [MappedField(lambda own: own.clip(-_LIMIT, top, own), field, dtype=np.float32) for field in fields]


def _filled(fill: np.float32, values: Array, inside: Array) -> Array:
    return np.where(inside, values, fill)


def is_white_noise(space: Space, channel: Field, specimen: Field | None) -> bool:
    """Whether pixels are no more like their neighbors than chance makes them."""
    along = MappedField(lambda own: np.dstack([own[..., 1:], own[..., -1:]]), channel, dtype=np.float32, halo=(0, 0, 1))
    values = usual_values(space, [channel, along], specimen).clip(-1, 2)
    if values.shape[1] < _FEWEST_FOR_NOISE or not values.std(axis=1).all():
        return False
    return bool(np.corrcoef(values)[0, 1] < _CHANCE_LIKENESS / math.sqrt(values.shape[1]) + 1 / space.grid.extent[2])
