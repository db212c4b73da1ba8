"""The entries of File > Open Sample."""

from typing import Any

from ..io.record import Image
from ..workflow import samples
from .layers.origin import calibration

_CHANNEL_COLORS = ("gray", "cyan")


def nuclei_2d() -> list[Any]:
    return layer_data(samples.nuclei_2d(), "nuclei")


def nuclei_3d() -> list[Any]:
    return layer_data(samples.nuclei_3d(), "nuclei 3D")


def cells_2d() -> list[Any]:
    return layer_data(samples.cells_2d(), "cells")


def stained_tissue() -> list[Any]:
    return layer_data(samples.stained_tissue(), "tissue")


def layer_data(image: Image, name: str) -> list[Any]:
    scale, units = calibration(image, image.labels_axes)
    options: dict[str, Any] = {"name": name, "scale": scale, "units": units, "axis_labels": tuple(image.labels_axes)}
    if image.channel_count == 1 or image.rgb:
        return [(image.data, options | {"rgb": image.rgb}, "image")]
    channels = zip(image.data, image.channel_names, _CHANNEL_COLORS, strict=True)
    return [
        (data, options | {"name": channel, "colormap": color, "blending": "additive"}, "image")
        for data, channel, color in channels
    ]
