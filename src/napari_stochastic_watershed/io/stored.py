"""What a file says about its pixels, and the rules that settle what it leaves open."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..core.feedback import InputError, notify
from ..core.tiles.fields import Box
from ..core.tiles.grid import Array, Spacing
from .lazy import Lazy
from .record import SPACE, Image, check_axes
from .units import length_ratio, unit_symbol

UNKNOWN = "?"
ROLES = {"T": "t", "C": "c", "S": "c", "Z": "z", "Y": "y", "X": "x"}
"""Our letters for those of tifffile and other readers."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into an error that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{path} cannot be opened ({error.strerror or error}). Check the path.") from error
    except ImportError as error:
        raise InputError(f"{path.name} needs a package that is missing ({error}). Install it with pip.") from error
    except Exception as error:
        raise damaged(path, str(error) or type(error).__name__) from error


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path.name} is incomplete or damaged ({cause}). Copy or export it again.")


def on_disk(path: Path, read: Callable[[Box], Array], shape: Sequence[int], dtype: Any, chunks: Sequence[int]) -> Lazy:
    """The pixels that `read` gets from a file, which it leaves closed. Its errors come to name the file."""
    dtype = np.dtype(dtype).newbyteorder("=")
    return Lazy(partial(_read_unchanged, path.absolute(), _stamp(path), read, dtype), shape, dtype, chunks)


def _stamp(path: Path) -> tuple[int, int] | None:
    return None if path.is_dir() else (path.stat().st_size, path.stat().st_mtime_ns)


def _read_unchanged(path: Path, stamp: object, read: Callable[[Box], Array], dtype: Any, box: Box) -> Array:
    with reading(path):
        if _stamp(path) != stamp:
            raise InputError(f"{path.name} changed after it was opened. Open it again once it is complete.")
        return np.asarray(read(box), dtype)


def choose(path: Path, kind: str, index: int | None, count: int) -> int:
    """Check the number of a resolution level or of a series; with none given, say that there are more."""
    if index is None and count > 1:
        notify(f"{path.name} holds {count} images, and only the first is read. Choose another (--series).")
    if not 0 <= (index or 0) < count:
        raise InputError(f"{path.name} has no {kind} {index}. Choose one from 0 to {count - 1}.")
    return index or 0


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

    def calibrate(self, axis: str, step: Any, unit: object, origin: float = 0.0) -> None:
        """Note an axis's step, if it is usable. Lengths are converted to the first unit noted."""
        if step is None or not 0 < float(step) < math.inf:
            return
        ratio = 1.0
        if axis == "t":
            self.time_unit = unit_symbol(unit)
        else:
            self.unit = self.unit or unit_symbol(unit)
            ratio = length_ratio(unit_symbol(unit), self.unit) or 1.0
        self.steps[axis], self.origins[axis] = float(step) * ratio, origin * ratio

    def name_channels(self, names: Sequence[str]) -> None:
        """Note the channels' names, if there is one for each."""
        if self.axes.count("c") == 1 and any(names) and len(names) == self.data.shape[self.axes.index("c")]:
            self.channel_names = tuple(names)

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
