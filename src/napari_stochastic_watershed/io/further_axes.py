"""Axes beyond time, channel and space. None is dropped, and none is read as z."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ..core.feedback import notify
from .lazy import Stack, take
from .record import RGB_NAMES
from .stored import UNKNOWN, Stored

POSITION = "p"
"""A stage position, tile, view or the like: an image of its own."""
_COMMON_ROLES = {"T": "t", "C": "c", "S": "c", "Z": "z", "Y": "y", "X": "x"}


def roles(letters: Sequence[str], own: Mapping[str, str] | None = None, default: str = UNKNOWN) -> str:
    """Our letters for a library's: those that all libraries share, its `own`, and the `default` for the rest."""
    return "".join({**_COMMON_ROLES, **(own or {})}.get(letter, default) for letter in letters)


def position_count(axes: str, shape: Sequence[int]) -> int:
    return math.prod(length for axis, length in zip(axes, shape, strict=True) if axis == POSITION)


def settle(stored: Stored, position: int) -> None:
    """Keep one position, and join several axes of channels, such as channel and wavelength, into one."""
    channels = [at for at, axis in enumerate(stored.axes) if axis == "c"]
    lengths = [stored.data.shape[at] for at in channels]
    if len(channels) > 1:
        parts = [stored.names_along.get(at) or list(map(str, range(stored.data.shape[at]))) for at in channels]
        parts[-1] = list(RGB_NAMES) if stored.rgb and lengths[-1] == len(RGB_NAMES) else parts[-1]
        names = [" ".join(words).strip() for words in product(*parts)]
        notify(
            f"{stored.path.name} has {lengths[0]} channels of {math.prod(lengths[1:])} colors or wavelengths each. "
            f"They are read as {len(names)} channels, from {names[0]!r} to {names[-1]!r}."
        )
        stored.data = Stack(partial(_at, stored.data, channels), len(names))
        stored.axes, stored.rgb, stored.names_along = "c" + stored.axes.replace("c", ""), False, {0: names}
    stored.channel_names = tuple(next(iter(stored.names_along.values()), ()))
    stored.data = _at(stored.data, [at for at, axis in enumerate(stored.axes) if axis == POSITION], position)
    stored.axes = stored.axes.replace(POSITION, "")


def _at(data: Any, axes: list[int], number: int) -> Any:
    """Index several axes by one number, which counts through them in raster order."""
    indices = np.unravel_index(number, [data.shape[axis] for axis in axes]) if axes else ()
    for axis, index in reversed(list(zip(axes, indices, strict=True))):
        data = take(data, axis, int(index))
    return data
