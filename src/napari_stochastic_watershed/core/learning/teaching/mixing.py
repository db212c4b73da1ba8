"""From any number of channels to the network's three inputs."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...tiles.fields import Field, MappedField
from ...tiles.grid import Array
from ..inputs import normalized

Mix = tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]]
#: The colors of one picture go together at least this closely. Separate stains do not.
_LEAST_CORRELATION = 0.6
#: Keeps a regression from leaning on the small difference between two similar channels.
_RIDGE = 0.02


def are_colors(values: Array) -> bool:
    """Whether a sample of (channels, n) is that of a color picture, whose channels must keep their proportions."""
    if len(values) != 3 or values.shape[1] < 2 or not values.std(axis=1).all():
        return False
    return bool(np.corrcoef(values).min() > _LEAST_CORRELATION and np.ptp(np.log2(values.std(axis=1))) < 2)


def scaled(values: Array, channels: Sequence[Field], specimen: Field | None, *, together: bool) -> list[Field]:
    """By their sample. Missing pixels get the median, since empty space may be dark or bright."""
    groups = [slice(None)] if together else [slice(own, own + 1) for own in range(len(channels))]
    return [field for own in groups for field in normalized(values[own], channels[own], specimen)]


def mixed(mix: Mix, channels: Sequence[Field]) -> list[Field]:
    """One field if all three are the same."""
    rows = mix[:1] if len(set(mix)) == 1 else mix
    used = [[(share, field) for share, field in zip(row, channels, strict=True) if share] for row in rows]
    return [
        MappedField(partial(_sum, [share for share, _ in own]), *(field for _, field in own), dtype=np.float32)
        for own in used
    ]


def _sum(shares: list[float], *parts: Array) -> Array:
    return sum((share * part for share, part in zip(shares[1:], parts[1:], strict=True)), shares[0] * parts[0])


def plain_mix(channels: int) -> Mix:
    """Up to three channels go in as they are."""
    first, second, third = (tuple(np.eye(channels)[own % channels].tolist()) for own in range(3))
    return first, second, third


def telling_mix(values: Array, targets: Array) -> Mix:
    """For more: the mixes of (n, channels) scaled values that tell (n, targets) best, each beyond the ones before."""
    values, targets = (own - own.mean(axis=0) for own in (values.clip(-1, 2), targets))
    targets /= targets.std(axis=0) + 1e-9
    covariance = values.T @ values / len(values)
    covariance += (_RIDGE * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    rows = np.linalg.svd(whitening @ values.T @ targets)[0][:, :3].T @ whitening
    rows /= abs(rows).sum(axis=1, keepdims=True) * np.sign(rows[range(3), abs(rows).argmax(axis=1)])[:, None]
    first, second, third = map(tuple, rows.round(3).tolist())
    return first, second, third
