"""What a file says about its pixels, and the rules that settle what it leaves open."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core.feedback import InputError, notify
from ..core.tiles.grid import Spacing
from .lazy import take
from .record import SPACE, Image, check_axes
from .units import length_ratio, unit_symbol

UNKNOWN = "?"


@dataclass
class Stored:
    """Pixels as a reader found them. `axes` has UNKNOWN where the file names no role; calibration goes by letter."""

    path: Path
    data: Any
    axes: str
    rgb: bool = False
    channel_names: tuple[str, ...] = ()
    steps: dict[str, float] = field(default_factory=dict)
    origins: dict[str, float] = field(default_factory=dict)
    unit: str | None = None
    time_unit: str | None = None
    doubt: str | None = None
    """Why the axes cannot be trusted without the user's word."""
    alpha: Any = None
    """Along the axes but the channel's. An RGB image may instead hold it as a fourth channel."""
    names_along: dict[int, Sequence[str]] = field(default_factory=dict)
    """The names along each of the file's axes of channels, by its index."""
    series_count: int = 1
    level_count: int = 1

    def calibrate(self, axis: str, step: Any, unit: object, origin: float = 0.0) -> None:
        """Note an axis's step, if it is usable. Lengths are converted to the first unit named; x comes first."""
        if step is None or not 0 < (size := abs(float(step))) < math.inf:
            return
        symbol, ratio = unit_symbol(unit), None
        if axis == "t":
            self.time_unit = symbol
        elif axis == "x" or (self.unit is None and self.steps.get("x", 1) != 1):
            self.unit = symbol
        elif self.unit and (ratio := length_ratio(symbol, self.unit)) is None and (symbol or size == 1):
            return  # a unit that cannot be converted, or a placeholder
        self.steps[axis], self.origins[axis] = size * (ratio or 1), origin * (ratio or 1)

    def name_channels(self, names: Sequence[str]) -> None:
        """Give these names to the first axis of channels that has none and is as long."""
        axes = [at for at, axis in enumerate(self.axes) if axis == "c" and self.data.shape[at] == len(names)]
        if any(names) and (unnamed := [at for at in axes if at not in self.names_along]):
            self.names_along[unnamed[0]] = names

    def set_alpha_apart(self) -> None:
        """The last channel is the opacity. If one other is left, the image is gray."""
        axis = self.axes.index("c")
        self.alpha = take(self.data, axis, -1)
        if self.data.shape[axis] == 2:
            self.data, self.axes = take(self.data, axis, 0), self.axes.replace("c", "")
        else:
            self.data = take(self.data, axis, slice(0, -1))

    def image(self, axes: str | None = None, spacing: Spacing = None) -> Image:
        """The record, with the user's axes and spacing in place of the file's."""
        axes = self._default_axes() if axes is None else check_axes(axes, self.data.shape)
        former = dict(zip(axes, self.axes, strict=True))
        # Calibration stays with the array's axis if the file took that for a spatial one too.
        sources = {axis: former[axis] if former[axis] in SPACE else axis for axis in axes if axis in SPACE}
        origin = tuple(self.origins.get(source, 0.0) for source in sources.values())
        calibrated = "x" in self.steps and bool(self.unit or any(self.steps.get(axis, 1) != 1 for axis in SPACE))
        missing = [own for own in sources if sources[own] not in self.steps and self.data.shape[axes.index(own)] > 1]
        if calibrated and missing and spacing is None:
            notify(
                f"{self.path.name} gives no spacing along {missing[0]}, so its pixel width, {self.steps['x']:g}, "
                "is used. Give its true pixel size (--spacing)."
            )
        steps = tuple(self.steps.get(source, self.steps.get("x", 1.0)) for source in sources.values())
        same_channels = former.get("c") == "c"
        timed = "t" in axes and "t" in self.steps
        alpha = self.alpha
        if alpha is not None and not same_channels:  # It needs the axes that the labels now have.
            alpha = None if "c" in self.axes else take(alpha, axes.index("c"), 0) if "c" in axes else alpha
        image = Image(
            self.data,
            axes,
            spacing=steps if calibrated else None,
            unit=self.unit if calibrated else None,
            rgb=self.rgb and same_channels,
            channel_names=self.channel_names if same_channels else (),
            time_step=self.steps["t"] if timed else None,
            time_unit=self.time_unit if timed else None,
            origin=origin if any(origin) else None,
            alpha=alpha,
        )
        return image if spacing is None else replace(image, spacing=_for_each_axis(spacing, image))

    def _default_axes(self) -> str:
        """A lone unnamed axis is z; unnamed axes of length 1 take whichever letters are left."""
        shape = tuple(self.data.shape)
        letters = [UNKNOWN if axis in self.axes[at + 1 :] else axis for at, axis in enumerate(self.axes)]
        unnamed = sorted((at for at, axis in enumerate(letters) if axis == UNKNOWN), key=lambda at: (-shape[at], -at))
        free = [axis for axis in "ztc" if axis not in letters]
        doubt = self.doubt
        if len(unnamed) > len(free) or any(shape[at] > 1 and to != "z" for at, to in zip(unnamed, free, strict=False)):
            doubt = "does not say which of its axes are time, channel and z"
        if doubt:
            raise InputError(
                f"{self.path.name} {doubt}. Its shape is {shape}: name its axes (--axes), with one letter for each, "
                "from t (time), c (channel), z, y and x."
            )
        for at, axis in zip(unnamed, free, strict=False):
            letters[at] = axis
            if shape[at] > 1:
                notify(f"{self.path.name} has {shape[at]} unnamed planes, read as z. If they are not, say so (--axes).")
        return "".join(letters)


def _for_each_axis(spacing: Spacing, image: Image) -> tuple[float, ...]:
    """The user gives one number, or one for each spatial axis; those of length 1 need none."""
    steps, long = np.ravel(np.asarray(spacing)).tolist(), [length > 1 for length in image.spatial_shape]
    if len(steps) == len(long):
        return tuple(steps)
    if len(steps) not in (1, sum(long)):
        raise InputError(
            f"The spacing has {len(steps)} numbers, but the spatial axes are {image.spatial_axes} with shape "
            f"{image.spatial_shape}. Give one number, or one for each axis in that order."
        )
    given = iter(steps)
    return tuple(next(given, steps[-1]) if is_long else steps[-1] for is_long in long)
