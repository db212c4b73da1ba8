"""Reading Nikon's ND2 files with nd2."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nd2 import ND2File

from ...core.feedback import notify
from ...core.tiles.fields import Box
from ...core.tiles.grid import Array
from ..further_axes import POSITION, position_count, roles
from ..reading import Choice, from_planes, on_disk
from ..stored import Stored

_WITHIN_A_FRAME = ("C", "Y", "X", "S")


def read(choice: Choice) -> Stored:
    with ND2File(choice.path) as file:
        axes, shape = roles(list(file.sizes), default=POSITION), file.shape
        choice.image_among([position_count(axes, shape)])
        loops = tuple(length for letter, length in file.sizes.items() if letter not in _WITHIN_A_FRAME)
        if (count := file.attributes.sequenceCount) < math.prod(loops):
            notify(f"{choice.path.name} was stopped after {count} of {math.prod(loops)} planes. The others are blank.")
        read_box = partial(_read_box, choice.path.absolute(), loops, "S" in file.sizes)
        pixels = on_disk(choice.path, read_box, shape, file.dtype, (1,) * len(loops) + shape[len(loops) :])
        stored = Stored(choice.path, pixels, axes, rgb="S" in file.sizes)
        channels = getattr(file.metadata, "channels", None) or []  # which files of the oldest kind lack
        stored.name_channels([channel.channel.name for channel in channels])
        known = channels[0].volume.axesCalibrated if channels else [step != 1 for step in file.voxel_size()]
        for axis, step, is_known in zip("xyz", file.voxel_size(), known, strict=True):
            stored.calibrate(axis, step if is_known else None, "µm")
        stored.calibrate("t", _time_step(file.experiment), "s")
    return stored


def _time_step(loops: list[Any]) -> float | None:
    """As measured, since the one that was asked for may be 0, for "as fast as possible". Phases must agree on it."""
    timed = [loop.parameters for loop in loops if loop.type.endswith("TimeLoop")]
    phases = [phase for parameters in timed for phase in getattr(parameters, "periods", [parameters])]
    if len({phase.periodMs for phase in phases}) != 1:
        return None
    measured = phases[0].periodDiff.avg
    return float(measured if measured > 0 else phases[0].periodMs) / 1000


def _read_box(path: Path, loops: tuple[int, ...], rgb: bool, box: Box) -> Array:
    def frame(place: tuple[int, ...]) -> Array:
        values = file.read_frame(int(np.ravel_multi_index(place, loops)) if loops else 0)
        return (values[..., ::-1] if rgb else values)[box[len(loops) :]]  # Blue is stored first.

    with ND2File(path) as file:
        return from_planes(box, len(loops), file.dtype, frame)
