"""Markers for each time point of an image, from a label image, a table of points, or a folder of either."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..core.feedback import InputError, notify
from ..core.points import Markers
from ..core.tiles.fields import Box
from ..core.tiles.grid import LARGEST_LABEL, Array
from ..core.tiles.lazy import LazyArray
from .images import is_image, is_zarr, open_stored, stem, visible_entries
from .lazy import boxes, chunk_shape, take
from .points import read_points
from .record import Image
from .stored import UNKNOWN

# Fiji's .xls files are text.
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xls")
_NAME_ENDINGS = ("", *(joint + word for word in ("markers", "points", "seeds") for joint in "_- "))
_MASK_VALUES = (1, 255, 65535)
_SCAN_SIDE = 256


class MarkerFile(ABC):
    """The markers of all time points of an image."""

    @abstractmethod
    def at(self, time: int = 0) -> Any:
        """`Markers`, or a label image of the spatial shape, which is boolean for a mask and lazy for a large file."""


def find_markers(source: Path | str, image_path: Path | str) -> Path:
    """`source` itself, or if it is a folder, its file named NAME or NAME_markers for the image NAME."""
    source, name = Path(source), stem(image_path)
    if not source.is_dir() or is_zarr(source):
        return source
    # Fiji names a table after the image's title, which includes the suffix.
    wanted = {(start + ending).casefold() for start in (name, Path(image_path).name) for ending in _NAME_ENDINGS}
    found = [
        path
        for path in visible_entries(source)
        if stem(path).casefold() in wanted
        and (path.suffix.lower() in TABLE_SUFFIXES or is_image(path))
        and path.resolve() != Path(image_path).resolve()
    ]
    found = [path for path in found if stem(path).startswith(name)] or found
    if not found:
        raise InputError(f"{source} has no markers for {name}. Add {name}.csv or {name}_markers.tif.")
    if len(found) > 1:
        raise InputError(f"{source} has several marker files for {name}: {', '.join(p.name for p in found)}. Keep one.")
    return found[0]


def read_markers(path: Path | str, image: Image) -> MarkerFile:
    """Read a table of points or a label image, and check it against the image that it marks."""
    path = Path(path)
    if path.suffix.lower() in TABLE_SUFFIXES:
        times, coordinates, labels = read_points(path, image)
        if stray := np.count_nonzero((times < 0) | (times >= image.frame_count)):
            notify(f"{path.name}: skipped {stray} point(s) outside the image's {image.frame_count} time point(s).")
        return _PointMarkers(times, coordinates, labels)
    if path.exists() and not is_image(path):
        raise InputError(f"{path.name} is neither a table nor an image. Save the markers as CSV or as a label image.")
    if path.suffix.lower() in (".jpg", ".jpeg"):
        raise InputError(f"{path.name} is a JPEG, which blurs labels. Save the markers as TIFF or PNG.")
    stored = open_stored(path, labels=True)
    shape = tuple(stored.data.shape)
    axes = [axis for axis, length in zip(stored.axes, shape, strict=True) if length > 1]
    wanted = [axis for axis in image.labels_axes if image.length(axis) > 1]
    if UNKNOWN not in axes and sorted(axes) == sorted(wanted) and stored.axes.startswith("t"):
        wanted = sorted(wanted, key=lambda axis: axis != "t")  # As we write labels.
    if [length for length in shape if length > 1] != list(map(image.length, wanted)):
        way_on = "Save them as one channel of labels, not as colors." if stored.rgb else "Make them equal."
        raise InputError(
            f"The markers in {path.name} have shape {shape}, but the image has {image.labels_shape}, "
            f"with the axes {image.labels_axes}. {way_on}"
        )
    long = [at for at, length in enumerate(shape) if length > 1]
    return _ImageMarkers(
        path.name, stored.data, long[wanted.index("t")] if "t" in wanted else None, image.spatial_shape
    )


@dataclass(frozen=True, eq=False)
class _PointMarkers(MarkerFile):
    times: Array
    coordinates: Array
    labels: Array | None

    def at(self, time: int = 0) -> Markers:
        rows = np.flatnonzero(self.times == time)
        labels = np.arange(1, len(rows) + 1, dtype=np.int32) if self.labels is None else self.labels[rows]
        return Markers(self.coordinates[rows], labels)


@dataclass(frozen=True, eq=False)
class _ImageMarkers(MarkerFile):
    name: str
    data: Any
    time_axis: int | None
    shape: tuple[int, ...]

    def at(self, time: int = 0) -> Any:
        frame = self.data if self.time_axis is None else take(self.data, self.time_axis, time)
        labels = _Labels(self.name, frame, self.shape, np.dtype(bool if _is_mask(frame) else np.int32))
        return labels[...] if isinstance(frame, np.ndarray) else labels


def _is_mask(frame: Any) -> bool:
    """Whether the only value besides 0 is one that masks are saved with; each blob is then a marker of its own."""
    found: set[float] = set()
    for box in boxes(frame.shape, [_SCAN_SIDE] * (frame.ndim - 1) + [frame.shape[-1]] * bool(frame.ndim)):
        values = np.asarray(frame[box])
        if (marked := values[values != 0]).size:
            found |= {marked.min().item(), marked.max().item()}
        if len(found) > 1:
            return False
    return bool(found) and found.pop() in _MASK_VALUES


@dataclass(eq=False)
class _Labels(LazyArray):
    """Checked labels in the image's shape, which differs from the file's only by axes of length 1."""

    name: str
    source: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __post_init__(self) -> None:
        self.chunks = _carry(chunk_shape(self.source) or self.source.shape, self.source.shape, self.shape, 1)

    def read(self, box: Box) -> Array:
        values = np.asarray(self.source[_carry(box, self.shape, self.source.shape, slice(None))])
        fractional = values.dtype.kind == "f" and (values != values.round()).any()
        if fractional or values.min().item() < -1 or values.max().item() > LARGEST_LABEL:
            raise InputError(
                f"{self.name} is not a label image. Use whole numbers from 1 for markers, -1 for background, else 0."
            )
        return values.astype(self.dtype).reshape([run.stop - run.start for run in box])


def _carry(items: tuple[Any, ...], shape: tuple[int, ...], other: tuple[int, ...], fill: Any) -> tuple[Any, ...]:
    """Turn one item for each axis of `shape` into one for each axis of `other`."""
    long = (item for item, length in zip(items, shape, strict=True) if length > 1)
    return tuple(next(long) if length > 1 else fill for length in other)
