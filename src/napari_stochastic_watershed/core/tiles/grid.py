"""The pixel grid: from the user's axes and spacing to the three axes that every kernel takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..feedback import InputError

Array: TypeAlias = NDArray[Any]
Spacing: TypeAlias = float | Sequence[float] | Array | None
Triple: TypeAlias = tuple[int, ...]

#: Label images are int32.
LARGEST_LABEL = 2**31 - 1

# A plane is laid out as (y, 1, x), so that slabs of the first axis serve 2D and 3D alike.
_KERNEL_AXES = {0: (), 1: (2,), 2: (0, 2), 3: (0, 1, 2)}


@dataclass(frozen=True)
class Grid:
    """The spatial shape and spacing of an image. Axes of length 1 take no part in any computation."""

    shape: tuple[int, ...]
    spacing: tuple[float, ...]

    @classmethod
    def of(cls, shape: Sequence[int], spacing: Spacing = None) -> "Grid":
        """Check the user's shape and spacing."""
        shape = tuple(int(length) for length in shape)
        if not shape or 0 in shape:
            raise InputError(f"The image has shape {shape}, with no pixels along an axis. Give a 2D or 3D image.")
        if sum(length > 1 for length in shape) > 3:
            raise InputError(
                f"The image has shape {shape}: more than three spatial axes. "
                "Name its channel axis, or run time points one at a time."
            )
        steps = np.asarray(1.0 if spacing is None else spacing, float)
        if steps.shape not in ((), (len(shape),)) or not np.all(np.isfinite(steps) & (steps > 0)):
            raise InputError(
                f"The spacing {spacing} does not suit the spatial shape {shape}. "
                "Give one positive number, or one for each spatial axis."
            )
        return cls(shape, tuple(np.broadcast_to(steps, len(shape)).tolist()))

    @cached_property
    def axes(self) -> dict[int, int]:
        """The kernel axis of each of the user's axes that is longer than 1."""
        long = [axis for axis, length in enumerate(self.shape) if length > 1]
        return dict(zip(long, _KERNEL_AXES[len(long)], strict=True))

    def per_kernel_axis(self, values: Sequence[Any], fill: Any) -> tuple[Any, ...]:
        """Rearrange one value for each of the user's axes into one for each kernel axis."""
        by_axis = {kernel_axis: values[axis] for axis, kernel_axis in self.axes.items()}
        return tuple(by_axis.get(axis, fill) for axis in range(3))

    @cached_property
    def extent(self) -> Triple:
        """The shape that kernels see."""
        return self.per_kernel_axis(self.shape, 1)

    @cached_property
    def steps(self) -> tuple[float, ...]:
        """The spacing along the kernel axes; infinite along unused ones, so that no length reaches across them."""
        return self.per_kernel_axis(self.spacing, math.inf)

    @property
    def finite_steps(self) -> tuple[float, ...]:
        """The same with 1 along unused axes: the spacing of an array on the kernel axes."""
        return self.per_kernel_axis(self.spacing, 1.0)

    @property
    def ndim(self) -> int:
        """The number of axes longer than 1."""
        return len(self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def pixel_size(self) -> float:
        """The area or volume of one pixel."""
        return math.prod(self.spacing[axis] for axis in self.axes)

    @property
    def finest_step(self) -> float:
        return min((self.spacing[axis] for axis in self.axes), default=1.0)

    def ball_size(self, diameter: float) -> float:
        """The length, area or volume of a ball."""
        return (1.0, 1.0, math.pi / 4, math.pi / 6)[self.ndim] * diameter**self.ndim

    def diameter(self, size: Any) -> Any:
        """Of a ball of this length, area or volume."""
        return (size / self.ball_size(1)) ** (1 / max(self.ndim, 1))

    def neighbors(self, connectivity: int) -> Array:
        """Offsets (k, 3) to a pixel's neighbors in raster order: row -1-i is the opposite of row i."""
        if connectivity not in (1, 2, 3):
            raise InputError(
                f"connectivity is {connectivity!r}. Use 1 for faces only, or the number of axes for full connectivity."
            )
        moves = product(*[(-1, 0, 1) if length > 1 else (0,) for length in self.extent])
        return np.array([move for move in moves if 0 < sum(map(abs, move)) <= connectivity], np.int64).reshape(-1, 3)

    def check_shape(self, array: Any, name: str) -> None:
        """Refuse a mask, prior or the like that does not overlay the image."""
        if tuple(array.shape) != self.shape:
            raise InputError(
                f"The shape of the {name} is {tuple(array.shape)}, but the image's is {self.shape}. Make them equal."
            )


def as_array(data: Any, name: str = "image") -> Any:
    """Accept anything array-like that holds real numbers, and leave lazy arrays unread."""
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    is_array = hasattr(data, "shape") and isinstance(getattr(data, "dtype", None), np.dtype)
    try:
        array = data if is_array else np.asarray(data)
    except ValueError:
        raise InputError(f"The rows of the {name} differ in length. Make them equal.") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"The {name} holds {array.dtype} values. Give an array of real numbers.")
    return array


def spatial_shape(shape: Sequence[int], channel_axis: int | None) -> tuple[int, ...]:
    """The shape without its channel axis."""
    if channel_axis is None:
        return tuple(shape)
    if not -len(shape) <= channel_axis < len(shape):
        raise InputError(f"channel_axis is {channel_axis}, but the image has only {len(shape)} axes.")
    return tuple(length for axis, length in enumerate(shape) if axis != channel_axis % len(shape))
