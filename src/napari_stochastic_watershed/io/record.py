"""The one record that a file or a napari layer becomes: an array, the roles of its axes, and its calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..core.channel_names import ChannelNames
from ..core.feedback import InputError
from ..core.tiles.grid import Grid, as_array
from .lazy import take

AXIS_LETTERS = "tczyx"
SPACE = "zyx"
RGB_NAMES = ("red", "green", "blue")


class Frame(NamedTuple):
    """One time point, as `Recipe.run(array, spacing=, channel_axis=)` takes it."""

    array: Any
    spacing: tuple[float, ...] | None
    channel_axis: int | None


@dataclass(frozen=True, eq=False)
class Image:
    """An image with named axes. Making one reads no pixels.

    Attributes
    ----------
    data
        A NumPy array, or a lazy one that can be sliced by box.
    axes
        One letter for each axis of `data`, from "tczyx", in any order.
    spacing, origin
        The pixel's size and the first pixel's center, for each spatial axis in the order of `axes`, in `unit`.
        None where the image is uncalibrated or not shifted.
    rgb
        The channels are red, green and blue. A fourth one is moved from `data` to `alpha`.
    channel_names
        One for each channel, or none.
    time_step
        The time between frames, in `time_unit`.
    alpha
        The opacity, 0 being transparent: an array of `labels_shape`, which may be lazy. None if there is none.
    """

    data: Any
    axes: str
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    rgb: bool = False
    channel_names: tuple[str, ...] = ()
    time_step: float | None = None
    time_unit: str | None = None
    origin: tuple[float, ...] | None = None
    alpha: Any = None

    def __post_init__(self) -> None:
        def settle(name: str, value: Any) -> None:
            object.__setattr__(self, name, value)

        settle("data", as_array(self.data))
        settle("axes", check_axes(self.axes, self.shape))
        if self.rgb and self.channel_count == 4:
            settle("alpha", take(self.data, self.axes.index("c"), 3))
            settle("data", take(self.data, self.axes.index("c"), slice(0, 3)))
        if self.rgb and self.channel_count != 3:
            raise InputError(f"An RGB image has 3 channels, or 4 with alpha, but this one has {self.channel_count}.")
        settle("channel_names", RGB_NAMES if self.rgb else tuple(self.channel_names))
        if len(self.channel_names) not in (0, self.channel_count):
            raise InputError(f"There are {len(self.channel_names)} channel names for {self.channel_count} channels.")
        if self.alpha is not None and tuple(self.alpha.shape) != self.labels_shape:
            raise InputError(f"The alpha has shape {tuple(self.alpha.shape)}. Give it {self.labels_shape}.")
        grid = Grid.of(self.spatial_shape, self.spacing)
        if self.spacing is not None:
            settle("spacing", grid.spacing)
        if self.origin is not None:
            if len(self.origin) != len(grid.shape):
                raise InputError(f"The origin {self.origin} needs one number for each of the axes {self.spatial_axes}.")
            settle("origin", tuple(map(float, self.origin)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(int(length) for length in self.data.shape)

    def length(self, axis: str) -> int:
        """The length of the axis with this letter; 1 if there is none."""
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    @property
    def frame_count(self) -> int:
        return self.length("t")

    @property
    def channel_count(self) -> int:
        return self.length("c")

    @property
    def spatial_axes(self) -> str:
        return "".join(axis for axis in self.axes if axis in SPACE)

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        """The shape of one time point's labels."""
        return tuple(map(self.length, self.spatial_axes))

    @property
    def labels_axes(self) -> str:
        return self.axes.replace("c", "")

    @property
    def labels_shape(self) -> tuple[int, ...]:
        """The shape without the channel axis. Axes of length 1 are kept."""
        return tuple(map(self.length, self.labels_axes))

    def frame(self, time: int = 0) -> Frame:
        """The time point with this index, counted from 0. Lazy data stays unread."""
        if not 0 <= time < self.frame_count:
            raise InputError(f"There is no time point {time}: the image has 0 to {self.frame_count - 1}.")
        image = self.at("t", time)
        return Frame(image.data, self.spacing, image.axes.index("c") if "c" in self.axes else None)

    def at(self, axis: str, index: int) -> "Image":
        """One time point ("t") or one plane ("z"), if the image has that axis."""
        if axis not in self.axes:
            return self

        def others(values: tuple[float, ...] | None) -> tuple[float, ...] | None:
            return values and tuple(value for own, value in zip(self.spatial_axes, values, strict=True) if own != axis)

        data, axes = take(self.data, self.axes.index(axis), index), self.axes.replace(axis, "")
        alpha = None if self.alpha is None else take(self.alpha, self.labels_axes.index(axis), index)
        spacing, origin = others(self.spacing), others(self.origin)
        return replace(self, data=data, axes=axes, spacing=spacing, origin=origin, alpha=alpha)

    @property
    def channels(self) -> ChannelNames:
        return ChannelNames(self.channel_names or ("",) * self.channel_count)


def check_axes(axes: str, shape: Sequence[int]) -> str:
    """The axes in lower case, if they give each axis of this shape a role of its own."""
    letters = axes.strip().lower()
    if unknown := sorted(set(letters) - set(AXIS_LETTERS)):
        cause = f"hold the unknown letter {unknown[0]!r}"
    elif len(set(letters)) < len(letters):
        cause = "repeat a letter"
    elif len(letters) != len(shape):
        cause = f"name {len(letters)} axes, but the image has {len(shape)}, with shape {tuple(shape)}"
    elif not set(letters) & set(SPACE):
        cause = "name no spatial axis"
    else:
        return letters
    raise InputError(f"The axes {axes!r} {cause}. Give one letter for each axis: t (time), c (channel), z, y or x.")
