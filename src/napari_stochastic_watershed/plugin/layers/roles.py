"""The roles of a layer's axes, and which layers are channels of one image."""

from typing import Any

import numpy as np
from napari.layers import Image

from ...core.feedback import InputError
from ...io.record import SPACE
from ...io.stored import UNKNOWN
from .placement import Placement

#: Each index along these is segmented alone: time points, and planes taken one by one.
FRAMES = "tp"
#: In the metadata of our reader's layers: the image in the file; the layer's first name, and the channel's in the file.
SERIES, CHANNEL = "stochastic_watershed_series", "stochastic_watershed_channel"

#: In pixels, the side of the part that tells a light image from a dark one; and the least share of white that is light.
_LOOKED_AT, _LIGHT = 1024, 0.35
_NAMES = {"t": "t", "time": "t", "frame": "t", "c": "c", "ch": "c", "channel": "c", "channels": "c"}
_NAMES |= {"z": "z", "depth": "z", "plane": "z", "y": "y", "x": "x"}


def layer_shape(layer: Image, level: int = 0) -> tuple[int, ...]:
    """Without the axis of RGB colors."""
    return tuple(map(int, layer.level_shapes[level][: layer.ndim]))


def guess_roles(layer: Image) -> str:
    """A letter for each axis, from its label and unit. Lengths never decide: a stack may as well be a movie."""
    roles = [_NAMES.get(label.strip().lower(), UNKNOWN) for label in layer.axis_labels]
    for axis, unit in enumerate(layer.units):
        if roles[axis] == UNKNOWN and unit.is_compatible_with("s"):
            roles[axis] = "t"
    for role in "xy":
        if role not in roles and UNKNOWN in roles:
            roles["".join(roles).rindex(UNKNOWN)] = role
    for axis in reversed(range(layer.ndim)):
        # napari gives one unit to all axes when it is asked to, so a unit of length tells only for a lone third axis.
        is_depth = (
            layer.axis_labels[axis] != UNKNOWN
            and layer.units[axis].is_compatible_with("m")
            and layer.ndim == 3
            and layer.scale[axis] != 1
        )
        if roles[axis] == UNKNOWN and (is_depth or layer_shape(layer)[axis] == 1):
            roles[axis] = "t" if "z" in roles or axis < layer.ndim - 3 else "z"
    return "".join(roles)


def check_roles(roles: str, layer: Image) -> None:
    if UNKNOWN in roles:
        axis = roles.index(UNKNOWN)
        raise InputError(
            f"The layer does not tell whether its axis of length {layer_shape(layer)[axis]} is depth (z), time or "
            "channels. Choose that under Axes."
        )
    for role in "czyx":
        if roles.count(role) > 1 or (role == "c" and role in roles and layer.rgb):
            raise InputError(f"Two axes are {'channels' if role == 'c' else role}. Give each its own role under Axes.")
    if not set(roles) & set(SPACE):
        raise InputError("No axis is z, y or x. Choose the image's spatial axes under Axes.")


def is_bright_field(layer: Image) -> bool:
    """Whether it is a color image whose typical pixel is light, judged by a part of its middle plane."""
    if not layer.rgb:
        return False
    data = layer.data[-1] if layer.multiscale else layer.data
    middle = [slice(max(0, length // 2 - _LOOKED_AT // 2), length // 2 + _LOOKED_AT // 2, 4) for length in data.shape]
    gray = np.asarray(data[(*(length // 2 for length in data.shape[:-3]), *middle[-3:-1])])[..., :3].mean(axis=-1)
    return bool(np.median(gray) > _LIGHT * np.quantile(gray, 0.999))


def possible_channels(layer: Image, roles: str, images: list[Image]) -> list[Image]:
    """The layers that have the same pixels in the same place, itself among them."""
    if layer.rgb or "c" in roles:
        return [layer]
    alike = (other for other in images if not other.rgb and np.array_equal(layer.level_shapes, other.level_shapes))
    return [other for other in alike if other is layer or Placement.of(layer).same_as(Placement.of(other))] or [layer]


def composite(layer: Image, possible: list[Image]) -> tuple[Image, ...]:
    """Those from the layer's own file, or else those that napari blends with it into one picture."""
    if layer.source.path and len(same := [other for other in possible if _origin(other) == _origin(layer)]) > 1:
        return tuple(same)
    pictures = np.cumsum([other.blending != "additive" for other in possible])
    return tuple(other for other, own in zip(possible, pictures, strict=True) if own == pictures[possible.index(layer)])


def _origin(layer: Image) -> tuple[Any, Any]:
    return layer.source.path, layer.metadata.get(SERIES)
