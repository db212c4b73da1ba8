"""Markers for each time point of an image, from a label image, a table of points, or a folder of either."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..core.feedback import InputError
from ..core.tiles.fields import Box
from ..core.tiles.grid import LARGEST_LABEL, Array
from .images import folded, is_image, open_stored, stem, visible_entries
from .lazy import Lazy, boxes, chunk_shape, reshaped
from .points import Points, read_points
from .record import Image
from .zarr_folders import is_zarr

# Fiji's .xls files are text.
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xls")
_NAME_ENDINGS = ("", *(joint + word for word in ("markers", "points", "seeds") for joint in "_- "))
_MASK_VALUES = (1, 255, 65535)
_SCAN_SIDE = 256


def find_markers(source: Path | str, image_path: Path | str) -> Path:
    """`source` itself, or if it is a folder, its file named NAME or NAME_markers for the image NAME."""
    source, name = Path(source), stem(image_path)
    if not source.is_dir() or is_zarr(source):
        return source
    # Fiji names a table after the image's title, which includes the suffix.
    wanted = {folded(start + ending) for start in (name, Path(image_path).name) for ending in _NAME_ENDINGS}
    found = [
        path
        for path in visible_entries(source)
        if folded(stem(path)) in wanted
        and (path.suffix.lower() in TABLE_SUFFIXES or is_image(path))
        and not (Path(image_path).exists() and path.samefile(image_path))
    ]
    found = [path for path in found if stem(path).startswith(name)] or found
    if not found:
        raise InputError(f"{source} has no markers for {name}. Add {name}.csv or {name}_markers.tif.")
    if len(found) > 1:
        raise InputError(f"{source} has several marker files for {name}: {', '.join(p.name for p in found)}. Keep one.")
    return found[0]


def read_markers(path: Path | str, image: Image) -> "Points | LabelImage":
    """Read a table of points or a label image, and check it against the image that it marks."""
    path = Path(path)
    if path.suffix.lower() in TABLE_SUFFIXES:
        return read_points(path, image)
    if path.exists() and not is_image(path):
        raise InputError(f"{path.name} is neither a table nor an image. Save the markers as CSV or as a label image.")
    if path.suffix.lower() in (".jpg", ".jpeg"):
        raise InputError(f"{path.name} is a JPEG, which blurs labels. Save the markers as TIFF or PNG.")
    stored = open_stored(path, labels=True)
    shape = tuple(stored.data.shape)
    own = "".join(axis for axis, length in zip(stored.axes, shape, strict=True) if length > 1)
    wanted = image.labels_axes
    if own.startswith("t") and set(own) == {axis for axis in wanted if image.length(axis) > 1}:
        wanted = "t" + wanted.replace("t", "")  # As we write labels.
    lengths = list(map(image.length, wanted))
    if [length for length in shape if length > 1] != [length for length in lengths if length > 1]:
        way_on = "Save them as one channel of labels, not as colors." if stored.rgb else "Make them equal."
        raise InputError(
            f"The markers in {path.name} have shape {shape}, but the image has {image.labels_shape}, "
            f"with the axes {image.labels_axes}. {way_on}"
        )
    return LabelImage(path.name, Image(reshaped(stored.data, lengths), wanted))


@dataclass(frozen=True)
class LabelImage:
    name: str
    image: Image

    def at(self, time: int = 0) -> Any:
        """A time point's labels, which are boolean for a mask and lazy for a large file."""
        frame = self.image.at("t", time).data
        dtype = bool if _is_mask(frame) else np.int32
        labels = Lazy(partial(_checked, self.name, frame, dtype), frame.shape, dtype, chunk_shape(frame))
        return labels[...] if isinstance(frame, np.ndarray) else labels


def _is_mask(frame: Any) -> bool:
    """Whether the only value besides 0 is one that masks are saved with; each blob is then a marker of its own."""
    found: set[float] = set()
    for box in boxes(frame.shape, [_SCAN_SIDE] * (frame.ndim - 1) + [frame.shape[-1]]):
        values = np.asarray(frame[box])
        if (marked := values[values != 0]).size:
            found |= {marked.min().item(), marked.max().item()}
        if len(found) > 1:
            return False
    return bool(found) and found.pop() in _MASK_VALUES


def _checked(name: str, frame: Any, dtype: type, box: Box) -> Array:
    values = np.asarray(frame[box])
    fractional = values.dtype.kind == "f" and (values != values.round()).any()
    if fractional or values.min().item() < -1 or values.max().item() > LARGEST_LABEL:
        raise InputError(f"{name} is not a label image. Use whole numbers from 1, -1 for background, and else 0.")
    return values.astype(dtype)
