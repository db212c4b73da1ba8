"""What a dock segments: image layers with the roles of their axes, at one level, whole or cropped."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image

from ... import io
from ...core.channel_names import ChannelNames
from ...core.feedback import InputError
from ...core.region import Region
from ...core.tiles.fields import Box, box_corner, box_shape, whole
from ...core.tiles.grid import Array, as_array
from ...io.channel_files import differing_tokens, token_name
from ...io.lazy import Stack, take
from ...io.record import RGB_NAMES, SPACE
from ...io.stored import UNKNOWN
from ...workflow.recipe import ColorRecipe, Recipe
from ...workflow.series import Series, exceeds_memory
from .placement import Placement, world_units
from .roles import CHANNEL, FRAMES, check_roles, layer_shape

_FRAME_COLUMNS = {"t": "time", "p": "plane"}
#: A recipe's peak, the two sets of basins that a pipeline remembers, and the layers.
_BYTES_PER_PIXEL = 48


@dataclass(frozen=True)
class LayerChoice:
    """How the user wants a layer read."""

    layer: Image
    roles: str
    #: The layers that are the image's channels, `layer` among them.
    channels: tuple[Image, ...]
    level: int = 0
    #: The part to use, along each of the layer's axes.
    box: Box | None = None
    #: The names of an axis of channels, if its file has any.
    named: tuple[str, ...] = ()

    @property
    def has_own_channels(self) -> bool:
        return self.layer.rgb or "c" in self.roles

    @property
    def channel_names(self) -> ChannelNames:
        if "c" in self.roles:
            count = layer_shape(self.layer)[self.roles.index("c")]
            return ChannelNames(self.named if len(set(self.named) - {""}) == count else [""] * count)
        return ChannelNames(RGB_NAMES if self.layer.rgb else [layer.name for layer in self.channels])

    @property
    def tokens(self) -> tuple[str, ...]:
        """Where the names of the channels' files differ, if each has a file of its own."""
        paths = [layer.source.path for layer in self.channels]
        return differing_tokens([io.stem(str(path)) for path in paths]) if all(paths) and len(paths) > 1 else ()

    @property
    def file_channels(self) -> dict[str, int | str]:
        """From the layers' names to what their files call them, if they are all channels and nobody renamed them."""
        if tokens := self.tokens:
            return {layer.name: token_name(token) for layer, token in zip(self.channels, tokens, strict=True)}
        known = [(layer.name, *layer.metadata.get(CHANNEL, (None, None))) for layer in self.channels]
        names = {name: own for name, given, own in known if given and name.startswith(given)}
        is_whole = all(own == at or isinstance(own, str) for at, own in enumerate(names.values()))
        return names if is_whole and len(set(names.values())) == len(known) > 1 else {}


class LayerImage:
    """A snapshot of a choice, made on the GUI thread. After that, any thread may read its `image`.

    Results have the layer's axes. A first axis of channels is left out, and any other gets the length 1 and spans all
    channels, since napari lines up the last axes of its layers. Frames are numbered in the order of the axes.
    """

    def __init__(self, choice: LayerChoice) -> None:
        layer, roles, level = choice.layer, choice.roles, choice.level
        if layer.ndim != len(roles) or level >= len(layer.level_shapes):
            raise InputError("The layer has other axes now. Segment it again.")
        check_roles(roles, layer)
        self.choice, self.channel_names = choice, choice.channel_names
        self._arrays = [as_array(each.data[level] if each.multiscale else each.data) for each in choice.channels]
        self.box = choice.box or whole(layer_shape(layer, level))

        factors = np.array(layer.downsample_factors[level][: layer.ndim], float)
        first, steps, shape = (factors - 1) / 2 + factors * box_corner(self.box), factors, [*box_shape(self.box)]
        if "c" in roles:
            axis = roles.index("c")
            first[axis], steps[axis], shape[axis] = (shape[axis] - 1) / 2, shape[axis], 1
        placement, dropped = Placement.of(layer).resampled(first.tolist(), steps.tolist()), roles.startswith("c")
        #: The roles, shape and place of results.
        self.axes, self.shape = roles[dropped:], tuple(shape[dropped:])
        self.placement = placement.without_first_axis() if dropped else placement
        self.frame_axes = [axis for axis, role in enumerate(self.axes) if role in FRAMES]
        self.space_axes = [axis for axis, role in enumerate(self.axes) if role in SPACE]
        self.frame_shape = tuple(self.shape[axis] for axis in self.frame_axes)
        self.spatial_shape = tuple(self.shape[axis] for axis in self.space_axes)
        self.frame_count = math.prod(self.frame_shape)
        #: Equal where pixel coordinates and frame numbers mean the same.
        self.grid = self.shape, tuple(self.space_axes), box_corner(self.box)
        self._by_plane = bool(self.frame_axes) and self.axes[self.frame_axes[-1]] == "p" and "z" not in roles
        self.image = self._image()
        self.in_blocks = exceeds_memory(self.image.at("z", 0) if self._by_plane else self.image, _BYTES_PER_PIXEL)

    def series(self, recipe: Recipe | ColorRecipe, **options: Any) -> Series:
        titles = [_FRAME_COLUMNS[self.axes[axis]] for axis in self.frame_axes]
        titles = [title if titles.count(title) == 1 else f"{title}_{at}" for at, title in enumerate(titles)]
        options |= {"by_plane": self._by_plane, "frame_columns": dict(zip(titles, self.frame_shape, strict=True))}
        steps = (self._in_own_unit(np.eye(len(self.shape))) - self._in_own_unit(np.zeros(len(self.shape))))[
            np.ix_(self.space_axes, self.space_axes)
        ]
        directions = steps / np.linalg.norm(steps, axis=1, keepdims=True)
        if self.choice.box is not None and isinstance(recipe.mask, Region):
            corner = [-side.start for side, role in zip(self.box, self.choice.roles, strict=True) if role in SPACE]
            recipe = recipe.replace(mask=recipe.mask.shifted(*corner[-2:]))
        return Series(self.image, recipe, in_blocks=self.in_blocks, directions=directions, **options)

    def index(self, frame: int) -> tuple[Any, ...]:
        """Where a frame lies in a result."""
        at = dict(zip(self.frame_axes, map(int, np.unravel_index(frame, self.frame_shape)), strict=True))
        return tuple(slice(None) if role in SPACE else at.get(axis, 0) for axis, role in enumerate(self.axes))

    def frame_at(self, world: Sequence[float], units: Sequence[Any] | None) -> int:
        """The frame nearest to a place in the world."""
        if not self.frame_axes:
            return 0
        pixel = np.floor(self.placement.to_pixels(world, units) + 0.5).astype(int)
        return int(np.ravel_multi_index(tuple(pixel[self.frame_axes]), self.frame_shape, "clip"))

    def in_result(self, frame: int, pixels: Any) -> Array:
        """From rows of coordinates within a frame to those in a result."""
        full = np.zeros((len(pixels), len(self.shape)))
        full[:, self.frame_axes] = np.unravel_index(frame, self.frame_shape)
        full[:, self.space_axes] = np.reshape(pixels, (-1, len(self.space_axes)))
        return full

    def show_frame(self, viewer: ViewerModel, frame: int) -> None:
        corner = self.placement.to_world(self.in_result(frame, [[0] * len(self.space_axes)]), world_units(viewer))[0]
        for axis in self.frame_axes:
            viewer.dims.set_point(viewer.dims.ndim - len(self.shape) + axis, corner[axis])

    def _in_own_unit(self, pixels: Array) -> Array:
        return self.placement.to_world(pixels, [self.placement.units[self.space_axes[-1]]] * len(self.shape))

    def _image(self) -> io.Image:
        """All frames as time points; or, if they are the planes of stacks, as those."""
        placement, rgb, data = self.placement, self.choice.layer.rgb, self._frame
        axes = (
            "c" * (len(self._arrays) > 1) + "".join(own for own in self.choice.roles if own not in FRAMES) + "c" * rgb
        )
        spatial, times, options = self.space_axes, self.frame_axes, dict[str, Any]()
        if self._by_plane:
            depth, axes, spatial, times = self.frame_shape[-1], "z" + axes, [times[-1], *spatial], times[:-1]
            data = lambda time: Stack(lambda plane: self._frame(time * depth + plane), depth)  # type: ignore[assignment] # noqa: E731
        if len(times) == 1 and (placement.unit(times[0]) or placement.scale[times[0]] != 1):
            options = {"time_step": float(abs(placement.scale[times[0]])), "time_unit": placement.unit(times[0])}
        spacing, unit = placement.spacing(spatial), placement.unit(spatial[-1])
        origin = self._in_own_unit(np.zeros(len(self.shape)))[spatial]
        names: list[Any] = [*self.choice.file_channels.values()] or [*self.channel_names]
        return io.Image(
            Stack(data, math.prod(self.shape[axis] for axis in times)) if times else data(0),
            "t" * bool(times) + axes,
            spacing if unit or set(spacing) != {1} else None,
            unit,
            rgb=rgb,
            channel_names=tuple(names) if any(names) and all(isinstance(name, str) for name in names) else (),
            origin=tuple(origin) if origin.any() else None,
            **options,
        )

    def _frame(self, frame: int) -> Any:
        index, parts = self.index(frame), []
        for array in self._arrays:
            for axis in reversed(range(len(self.box))):
                if self.choice.roles[axis] in FRAMES:
                    array = take(array, axis, index[axis - len(self.box)])
                elif self.box[axis] != slice(0, array.shape[axis]):
                    array = take(array, axis, self.box[axis])
            parts.append(array)
        dtype = np.result_type(*(part.dtype for part in parts))
        return parts[0] if len(parts) == 1 else Stack(parts.__getitem__, len(parts), dtype)


def layer_lengths(layer: Image, roles: str) -> io.Image:
    """A stand-in with the layer's finest spacing and its unit, along the axes that are or may be spatial."""
    axes = [axis for axis, role in enumerate(roles) if role in SPACE + UNKNOWN][-3:] or [layer.ndim - 1]
    placement, pixels = Placement.of(layer), np.broadcast_to(0, np.take(layer_shape(layer), axes))
    spacing, unit = placement.spacing(axes), placement.unit(axes[-1])
    return io.Image(pixels, SPACE[-len(axes) :], spacing if unit or set(spacing) != {1} else None, unit)
