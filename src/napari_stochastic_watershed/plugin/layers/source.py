"""What a widget segments: image layers with the roles of their axes, at one level, whole or cropped."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from ...core.feedback import InputError, stage
from ...core.fields import Box, box_corner, box_shape
from ...core.grid import Array, as_array
from ...io.lazy import take
from ...io.record import SPACE, Image
from .placement import Placement
from .roles import FRAMES, channel_names, check_roles, layer_shape

#: An index along each axis of time or of single planes; () for an image without such axes.
Frame: TypeAlias = tuple[int, ...]


class Source:
    """A snapshot of layers, made on the GUI thread. After that, any thread may read its pixels.

    Results have the layer's axes. A first axis of channels is left out, and any other gets the length 1 and spans all
    channels, since napari lines up the last axes of its layers.

    Parameters
    ----------
    channels : the layers that are the image's channels, `layer` among them
    box : the part to use, along each of the layer's axes
    """

    def __init__(
        self, layer: Any, roles: str, *, channels: Sequence[Any] = (), level: int = 0, box: Box | None = None
    ) -> None:
        check_roles(roles, layer)
        self.layer, self.roles, self.level, self.box = layer, roles, level, box
        self.channels = tuple(channels) if channels and "c" not in roles else (layer,)
        self.rgb = bool(layer.rgb)
        self._arrays = [as_array(each.data[level] if each.multiscale else each.data) for each in self.channels]
        self._box = box or tuple(slice(0, length) for length in layer_shape(layer, level))
        self.channel_names = tuple(name for each in self.channels for name in channel_names(each, roles))

        factors = np.array(layer.downsample_factors[level][: layer.ndim], float)
        first, steps, shape = (factors - 1) / 2 + factors * box_corner(self._box), factors, [*box_shape(self._box)]
        if "c" in roles:
            axis = roles.index("c")
            first[axis], steps[axis], shape[axis] = (shape[axis] - 1) / 2, shape[axis], 1
        placement = Placement.of(layer).resampled(first.tolist(), steps.tolist())
        dropped = roles.startswith("c")
        #: The roles, shape and place of results.
        self.axes, self.shape = roles[dropped:], tuple(shape[dropped:])
        self.placement = placement.without_first_axis() if dropped else placement
        self.frame_axes = [axis for axis, role in enumerate(self.axes) if role in FRAMES]
        self.space_axes = [axis for axis, role in enumerate(self.axes) if role in SPACE]
        self.spacing = self.placement.spacing(self.space_axes)
        self.unit = self.placement.unit(self.space_axes[-1])

    def reread(self, box: Box | None = None) -> "Source":
        """The same choice, with the layers as they are now."""
        if self.layer.ndim != len(self.roles) or self.level >= len(self.layer.level_shapes):
            raise InputError("The layer has other axes now. Segment it again.")
        same = [each for each in self.channels if np.array_equal(each.level_shapes, self.layer.level_shapes)]
        return Source(self.layer, self.roles, channels=same, level=self.level, box=box or self.box)

    def whole(self) -> "Source":
        return Source(self.layer, self.roles, channels=self.channels, level=self.level)

    def same_grid(self, other: "Source") -> bool:
        """Whether pixel coordinates mean the same in both."""
        return (self.roles, self._box) == (other.roles, other._box)

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.space_axes)

    @property
    def frame_count(self) -> int:
        return math.prod(self.shape[axis] for axis in self.frame_axes)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*(array.dtype for array in self._arrays))

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.spatial_shape) * len(self.channel_names) * self.dtype.itemsize

    def frames(self) -> Iterator[Frame]:
        return product(*(range(self.shape[axis]) for axis in self.frame_axes))

    def index(self, frame: Frame) -> tuple[int | slice, ...]:
        """Where a frame lies in a result."""
        at = dict(zip(self.frame_axes, frame, strict=True))
        return tuple(slice(None) if role in SPACE else at.get(axis, 0) for axis, role in enumerate(self.axes))

    def frame_at(self, world: Sequence[float], units: Sequence[Any] | None) -> Frame:
        """The frame nearest to a place in the world."""
        if not self.frame_axes:
            return ()
        pixel = np.floor(self.placement.to_pixels(world, units) + 0.5)
        return tuple(int(np.clip(pixel[axis], 0, self.shape[axis] - 1)) for axis in self.frame_axes)

    def in_result(self, frame: Frame, pixels: Any) -> Array:
        """From rows of coordinates within a frame to those in a result."""
        full = np.zeros((len(pixels), len(self.shape)))
        full[:, self.frame_axes], full[:, self.space_axes] = frame, np.reshape(pixels, (-1, len(self.space_axes)))
        return full

    def cropped_to(self, corners: Array, units: Sequence[Any] | None, displayed: Sequence[int]) -> "Source":
        """The part under a shape with these corners in the world. `displayed` counts axes back from the last, as -1."""
        whole = self.whole()
        pixels, box = np.floor(whole.placement.to_pixels(corners, units) + 0.5), list(whole._box)
        for axis in displayed:
            if -axis <= len(self.axes) and self.axes[axis] in SPACE:
                low, high = np.clip([pixels[:, axis].min(), pixels[:, axis].max() + 1], 0, box[axis].stop)
                if high - low < 2:
                    raise InputError("The rectangle holds too little of the image. Draw a larger one on it.")
                box[axis] = slice(int(low), int(high))
        return whole.reread(tuple(box))

    def image(self, frame: Frame, *, lazy: bool = False) -> Image:
        """One frame with all its channels. Unless `lazy`, its pixels are read into memory."""
        parts = [self._frame_of(array, frame) for array in self._arrays]
        axes = "".join(role for role in self.roles if role not in FRAMES)
        with stage("Reading the image"):
            if len(parts) == 1:
                data, axes = parts[0] if lazy else np.asarray(parts[0]), axes + "c" * self.rgb
            elif lazy:
                import dask.array

                data, axes = dask.array.stack(parts), "c" + axes
            else:
                data, axes = np.stack(parts), "c" + axes
        return Image(data, axes, self.spacing, self.unit, rgb=self.rgb, origin=self._origin)

    def frame_of_overlay(self, data: Any, frame: Frame, name: str) -> Any:
        """The same frame and crop of a mask or the like, which has the shape of a whole result or of one frame."""
        whole = self._whole_shape()
        index = [*self.index(frame)]
        for axis in self.space_axes:
            index[axis] = self._box[axis - len(self.axes)]
        spatial = tuple(whole[axis] for axis in self.space_axes)
        if tuple(data.shape) == spatial:
            index = [index[axis] for axis in self.space_axes]
        elif tuple(data.shape) != whole:
            raise InputError(
                f"The layer {name} has the shape {tuple(data.shape)}, but the image has {spatial}. "
                "Choose one that overlays it."
            )
        for axis in reversed(range(len(index))):
            data = take(data, axis, index[axis])
        return data

    def _whole_shape(self) -> tuple[int, ...]:
        lengths = self._arrays[0].shape[: len(self.roles)][-len(self.axes) :]
        return tuple(1 if role == "c" else int(length) for role, length in zip(self.axes, lengths, strict=True))

    @cached_property
    def _origin(self) -> tuple[float, ...]:
        units = [self.placement.units[self.space_axes[-1]]] * len(self.shape)
        return tuple(self.placement.to_world(np.zeros(len(self.shape)), units)[self.space_axes])

    def _frame_of(self, array: Any, frame: Frame) -> Any:
        at = dict(zip((axis for axis, role in enumerate(self.roles) if role in FRAMES), frame, strict=True))
        for axis in reversed(range(len(self.roles))):
            if axis in at or self._box[axis] != slice(0, array.shape[axis]):
                array = take(array, axis, at.get(axis, self._box[axis]))
        return array
