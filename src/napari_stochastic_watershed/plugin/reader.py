"""napari's reader of every image that the command reads, with its axes, channel names and calibration."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import dask.array
import numpy as np

from .. import io
from ..core.feedback import InputError, collecting_notices, notify
from ..io.images import is_image, open_stored
from ..io.lazy import chunk_shape, take
from ..io.stored import UNKNOWN, Stored
from .layers.origin import calibration
from .layers.roles import CHANNEL, SERIES

_CHANNEL_COLORS = ("cyan", "magenta", "yellow", "green", "red", "blue")
#: Each is a layer or several, and napari grows slow with hundreds.
_MOST_SERIES = 16


def get_reader(path: str | list[str]) -> Callable[[str], list[Any]] | None:
    return read_layers if isinstance(path, str) and is_image(Path(path)) else None


def read_layers(path: str) -> list[Any]:
    """A layer for each channel of each image in the file. Large ones stay on disk."""
    file = Path(path)
    first = open_stored(file, series=0)
    if first.series_count > _MOST_SERIES:
        notify(f"{file.name} holds {first.series_count} images, of which the first {_MOST_SERIES} are opened.")
    layers = []
    for series in range(min(first.series_count, _MOST_SERIES)):
        finest = open_stored(file, series=series) if series else first
        levels = [finest, *(open_stored(file, series=series, level=level) for level in range(1, finest.level_count))]
        for data, options, kind in _layers(levels, io.stem(file) + f" series {series}" * (first.series_count > 1)):
            options["metadata"] = {**options.get("metadata", {}), SERIES: series}
            layers.append((data, options | {"visible": series == 0}, kind))
    return layers


def _layers(levels: list[Stored], name: str) -> list[Any]:
    """Axes that the file does not name stay unnamed, and the dock asks for them."""
    try:
        with collecting_notices() if UNKNOWN in levels[0].axes else nullcontext():
            images = [level.image() for level in levels]
    except InputError:
        return [(_pyramid([_array(level.data) for level in levels]), {"name": name, "rgb": False}, "image")]
    layers = layer_data(images, name)
    if any(axis == UNKNOWN and length > 1 for axis, length in zip(levels[0].axes, levels[0].data.shape, strict=True)):
        for _, options, _ in layers:
            options["axis_labels"] = ["?" if axis == "z" else axis for axis in options["axis_labels"]]
    return layers


def layer_data(levels: Sequence[io.Image], name: str) -> list[Any]:
    image = levels[0]
    axes, (scale, units) = image.labels_axes, calibration(image, image.labels_axes)
    origin = dict(zip(image.spatial_axes, image.origin or (), strict=False))
    options: dict[str, Any] = {"name": name, "scale": scale, "units": units, "axis_labels": list(axes)}
    options |= {"translate": [origin.get(axis, 0.0) for axis in axes], "multiscale": len(levels) > 1}
    if image.rgb:
        return [(_pyramid(list(map(_colors, levels))), options | {"rgb": True}, "image")]
    channels = [_pyramid([_channel(level, index) for level in levels]) for index in range(image.channel_count)]
    if len(channels) == 1:
        is_labels = (
            image.data.dtype.kind in "iu"
            and name.lower().endswith(("labels", "_nuclei"))
            and image.data.dtype.itemsize > 2
        )
        return [(channels[0], options, "labels") if is_labels else (channels[0], options | {"rgb": False}, "image")]
    layers = []
    for index, (data, own) in enumerate(zip(channels, image.channels, strict=True)):
        title, color = own or f"{name} {index}", _CHANNEL_COLORS[index % len(_CHANNEL_COLORS)]
        style = {
            "name": title,
            "colormap": color,
            "blending": "additive" if index else "translucent_no_depth",
            "rgb": False,
        }
        layers.append((data, options | style | {"metadata": {CHANNEL: (title, own or index)}}, "image"))
    return layers


def _array(data: Any) -> Any:
    if isinstance(data, np.ndarray):
        return data
    chunks = dask.array.core.normalize_chunks("auto", data.shape, 1 << 22, data.dtype, chunk_shape(data))
    return dask.array.from_array(
        data, chunks, name=False, fancy=False, meta=np.empty((0,) * len(data.shape), data.dtype)
    )


def _pyramid(levels: list[Any]) -> Any:
    return levels if len(levels) > 1 else levels[0]


def _colors(image: io.Image) -> Any:
    colors = np.moveaxis(_array(image.data), image.axes.index("c"), -1)
    return colors if image.alpha is None else np.concatenate([colors, _array(image.alpha)[..., None]], axis=-1)


def _channel(image: io.Image, index: int) -> Any:
    """Only a color layer can be transparent, so the others get NaN there."""
    data = take(_array(image.data), image.axes.index("c"), index) if "c" in image.axes else _array(image.data)
    return data if image.alpha is None else np.where(_array(image.alpha) > 0, data, np.float32("nan"))
