"""The roles of a layer's axes, and which layers are channels of one image."""

from typing import Any

import numpy as np
from napari.layers import Image

from ...core.feedback import InputError
from ...io.record import RGB_NAMES, SPACE
from .placement import Placement

UNKNOWN = "?"
#: Each index along these is segmented alone: time points, and planes taken one by one.
FRAMES = "tp"

_NAMES = {"t": "t", "time": "t", "frame": "t", "c": "c", "ch": "c", "channel": "c", "channels": "c"}
_NAMES |= {"z": "z", "depth": "z", "plane": "z", "y": "y", "x": "x"}


def layer_shape(layer: Any, level: int = 0) -> tuple[int, ...]:
    """Without the axis of RGB colors."""
    return tuple(map(int, layer.level_shapes[level][: layer.ndim]))


def guess_roles(layer: Any) -> str:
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
        is_depth = layer.units[axis].is_compatible_with("m") and layer.ndim == 3 and layer.scale[axis] != 1
        if roles[axis] == UNKNOWN and (is_depth or layer_shape(layer)[axis] == 1):
            roles[axis] = "t" if "z" in roles or axis < layer.ndim - 3 else "z"
    return "".join(roles)


def check_roles(roles: str, layer: Any) -> None:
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


def is_bright_field(layer: Any) -> bool:
    """Whether it is a color image that is mostly light, by its thumbnail."""
    pixels = layer.thumbnail[layer.thumbnail[..., :3].any(axis=-1)]
    return bool(layer.rgb and len(pixels) and np.median(pixels[:, :3]) > 100)


def channel_names(layer: Any, roles: str) -> tuple[str, ...]:
    """Of the channels within one layer."""
    if "c" in roles:
        return tuple(f"channel {index}" for index in range(layer_shape(layer)[roles.index("c")]))
    return RGB_NAMES if layer.rgb else (layer.name,)


def overlays(layer: Any, other: Any) -> bool:
    """Whether two layers have the same pixels in the same place."""
    same_shape = np.array_equal(layer.level_shapes, other.level_shapes)
    return same_shape and Placement.of(layer).same_as(Placement.of(other))


def can_be_channel(layer: Any, other: Any) -> bool:
    return isinstance(other, Image) and not (layer.rgb or other.rgb) and overlays(layer, other)


def sibling_channels(layer: Any, images: list[Any]) -> list[Any]:
    """The layer with those that napari split from the same image, in the order of the image's channels."""
    origin = _origin(layer)
    siblings = [other for other in images if _origin(other) == origin and can_be_channel(layer, other)]
    if layer not in siblings:
        return [layer]
    if all(isinstance(other.data, np.ndarray) and other.data.base is not None for other in siblings):
        siblings.sort(key=lambda other: other.data.ctypes.data)  # whatever their order in the list is by now
    return siblings


def _origin(layer: Any) -> Any:
    owner = getattr(layer.data, "base", None)
    return layer.source.path or (id(owner) if isinstance(owner, np.ndarray) else layer.source.sample or id(layer))
