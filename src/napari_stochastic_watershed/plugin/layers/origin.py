"""What a layer's file says about it. napari's own reader drops the axes' roles and the pixel size."""

from pathlib import Path
from typing import NamedTuple

from ...core.feedback import InputError, collecting_notices
from ...io.images import open_stored
from ...io.stored import UNKNOWN


class FileFacts(NamedTuple):
    #: For each of the layer's axes. A stack that does not say what it is has no roles.
    roles: str | None
    scale: tuple[float, ...] | None
    units: tuple[str, ...]

    @property
    def pixel_size(self) -> str:
        lengths = [(step, unit) for step, unit in zip(self.scale or (), self.units, strict=True) if unit != "pixel"]
        return " × ".join(f"{step:.2g}" for step, _ in lengths) + f" {lengths[-1][1]}"


def file_facts(path: str, shape: tuple[int, ...], *, rgb: bool) -> FileFacts | None:
    """None unless the file is an image that we can read, and has the layer's shape."""
    try:
        with collecting_notices():
            stored = open_stored(Path(path))
            image = stored.image(None, None)
    except (InputError, OSError):
        return None
    axes = image.labels_axes if rgb else image.axes
    if tuple(map(image.length, axes)) != shape:
        axes = "".join(axis for axis in axes if image.length(axis) > 1)
    if tuple(map(image.length, axes)) != shape:
        return None
    is_guess = any(axis == UNKNOWN and length > 1 for axis, length in zip(stored.axes, stored.data.shape, strict=True))
    steps = dict(zip(image.spatial_axes, image.spacing or (), strict=False)) if image.unit else {}
    units = tuple(str(image.unit) if axis in steps else "pixel" for axis in axes)
    return FileFacts(None if is_guess else axes, tuple(steps.get(axis, 1.0) for axis in axes) if steps else None, units)
