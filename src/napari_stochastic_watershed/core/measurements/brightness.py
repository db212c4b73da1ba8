"""Each object's values in each channel."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ..jit import kernel
from ..tiles.fields import Box, Field, kernel_ready
from ..tiles.grid import Array
from ..tiles.runs import sum_over_runs
from ..tiles.space import Space
from .measurement import MeasuredObjects, Measurement


class Brightness(Measurement):
    """Its mean, sum, minimum, maximum and deviation in each channel"""

    place = 50

    def columns(self, objects: MeasuredObjects) -> dict[str, Array]:
        return brightness(objects.space, objects.labels, objects.channels, objects.moments.ids)[1]


def brightness(
    space: Space, labels: Field, channels: Mapping[str, Field], ids: Array
) -> tuple[Array, dict[str, Array]]:
    """For each of `ids`, its pixels and its columns. Only finite values count, and without any a cell is NaN."""
    # Squares are taken around a value of the image, or a large offset would swallow the deviation.
    shifts = [float(np.nan_to_num(own.take(np.zeros(1, np.int64))[0], posinf=0, neginf=0)) for own in channels.values()]
    terms = partial(_terms, list(channels.values()), shifts)
    found, parts = sum_over_runs(space, labels, terms, least=2 * len(channels))
    table = np.zeros((len(parts), len(ids)))
    table[:, np.searchsorted(ids, found)] = parts
    sums = table[1 : 1 + 3 * len(channels)].reshape(len(channels), 3, len(ids))
    extremes = table[1 + 3 * len(channels) :]
    columns = dict[str, Array]()
    for at, (name, shift, (count, total, squares)) in enumerate(zip(channels, shifts, sums, strict=True)):
        known = np.where(count > 0, count, np.nan)
        spread = np.sqrt(np.maximum(squares / known - (total / known - shift) ** 2, 0))
        low, high = (np.where(count > 0, own, np.nan) for own in (extremes[2 * at], 0 - extremes[2 * at + 1]))
        own = {"mean": total / known, "sum": total, "min": low, "max": high, "std": spread * (high > low)}
        columns |= {f"{kind}_{name}": column for kind, column in own.items()}
    return table[0], columns


def _terms(channels: list[Field], shifts: list[float], box: Box, starts: Array, lengths: Array) -> list[Array]:
    out = np.empty((len(channels), 5, len(starts)))
    for channel, shift, own in zip(channels, shifts, out, strict=True):
        values = kernel_ready(channel.read(box), np.float32 if np.can_cast(channel.dtype, np.float32) else np.float64)
        _summarize(values.reshape(-1), starts, lengths, shift, own)
    return [lengths, *(row for own in out for row in own[:3]), *(row for own in out for row in own[3:])]


@kernel
def _summarize(values: Array, starts: Array, lengths: Array, shift: float, out: Array) -> None:
    """For each run: its finite values' count, sum, squares around `shift`, minimum, and negated maximum."""
    for run in range(len(starts)):
        count, total, squares, low, high = 0, 0.0, 0.0, np.inf, -np.inf
        for at in range(np.uint64(starts[run]), np.uint64(starts[run] + lengths[run])):
            value = np.float64(values[at])
            if abs(value) < np.inf:
                count, total, squares = count + 1, total + value, squares + (value - shift) ** 2
                low, high = min(low, value), max(high, value)
        out[0, run], out[1, run], out[2, run], out[3, run], out[4, run] = count, total, squares, low, -high
