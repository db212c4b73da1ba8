"""What a layer's file says about it. napari's own reader drops the axes' roles, channel names and pixel size."""

from pathlib import Path
from typing import NamedTuple

from ... import io
from ...core.feedback import InputError, collecting_notices
from ...io.images import open_stored
from ...io.stored import UNKNOWN
from ...io.units import unit_name


class FileFacts(NamedTuple):
    #: For each of the layer's axes. A stack that does not say what it is has no roles.
    roles: str | None
    channel_names: tuple[str, ...]
    #: The layer's scale and units, if the file has any.
    calibration: tuple[list[float], list[str]] | None


def calibration(image: io.Image, axes: str) -> tuple[list[float], list[str]]:
    """The scale and units of a layer that shows these axes of an image."""
    steps = {axis: (step, image.unit) for axis, step in zip(image.spatial_axes, image.spacing or (), strict=False)}
    steps["t"] = image.time_step or 1.0, image.time_unit
    scale, units = zip(*(steps.get(axis, (1.0, None)) for axis in axes), strict=True)
    return list(scale), [unit_name(unit) or "pixel" for unit in units]


def file_facts(path: str, shape: tuple[int, ...], *, rgb: bool) -> FileFacts | None:
    """None unless the file is an image that we can read, and has the layer's shape."""
    try:
        with collecting_notices():
            stored = open_stored(Path(path))
            image = stored.image(None, None)
    except (InputError, OSError):
        return None
    # A layer may be one of the file's channels, and may lack its axes of length 1.
    choices = [image.labels_axes] if rgb else [image.axes, image.labels_axes]
    choices += ["".join(axis for axis in axes if image.length(axis) > 1) for axes in choices]
    axes = next((axes for axes in choices if tuple(map(image.length, axes)) == shape), None)
    if axes is None:
        return None
    is_guess = any(axis == UNKNOWN and length > 1 for axis, length in zip(stored.axes, stored.data.shape, strict=True))
    stated = calibration(image, axes) if image.spacing or image.time_step else None
    return FileFacts(None if is_guess else axes, image.channel_names if "c" in axes else (), stated)
