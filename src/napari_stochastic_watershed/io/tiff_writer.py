"""Writing compressed TIFF stacks with ImageJ's description, strip by strip."""

import json
import math
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import tifffile
from imagecodecs import deflate_encode

from ..core.tiles.threads import map_threads
from .lazy import boxes, chunk_shape, read_as, take
from .record import Image
from .tiff_pixels import open_tiff
from .units import unit_symbol

SLAB_BYTES = 1 << 28
"""The most that is read from a result at once."""
STRIP_BYTES = 1 << 18
_CLASSIC_BYTES = 2**32 - 2**27
_DESCRIPTION_TAG = 270
_PROVENANCE_KEY = "stochastic_watershed"
_PROVENANCE_VERSION = "v1:"


@contextmanager
def tiff_file(path: Path, like: Image, dtype: np.dtype[Any], provenance: str | None) -> Iterator[Callable[[Any], None]]:
    timed = "t" in like.axes
    shape = (like.frame_count,) * timed + like.spatial_shape
    seen = _as_imagej_sees(like)
    depth, height, width = (like.length(seen[axis]) if axis in seen else 1 for axis in "zyx")
    steps = _by_imagej_axis(like, like.spacing, 1.0)
    rows = min(height, max(1, STRIP_BYTES // (width * dtype.itemsize)))
    # Only tifffile's own kind of description keeps axes of length 1.
    exact = json.dumps({"shape": shape, "axes": ("t" * timed + like.spatial_axes).upper()})
    needs_exact = 1 in shape or len(seen) < 2

    first_page: dict[str, Any] = {
        "description": _imagej_description(like, depth, provenance),
        "extratags": [(_DESCRIPTION_TAG - 1, "s", 0, exact, True)] * needs_exact,
    }

    def write(frame: Any) -> None:
        is_plane = seen.get("z") == "z" and depth == 1
        tiff.write(
            _strips(take(frame, like.spatial_axes.index("z"), 0) if is_plane else frame, dtype, rows),
            shape=(depth, height, width),
            dtype=dtype,
            photometric="minisblack",
            compression="zlib",
            rowsperstrip=rows,
            resolution=(1 / steps["x"], 1 / steps["y"]),
            resolutionunit="none",
            metadata=None,
            **first_page,
        )
        first_page.clear()

    with tifffile.TiffWriter(path, bigtiff=math.prod(shape) * dtype.itemsize > _CLASSIC_BYTES) as tiff:
        yield write
    if needs_exact:
        # ImageJ takes the last description, and tifffile writes none before it, so we renumber the tag that is there.
        with tifffile.TiffFile(path, mode="r+") as written:
            written.filehandle.seek(written.pages.first.tags[_DESCRIPTION_TAG - 1].offset)
            written.filehandle.write(struct.pack(f"{written.byteorder}H", _DESCRIPTION_TAG))


def tiff_provenance(path: Path) -> str | None:
    with open_tiff(path) as tiff:
        text = str((tiff.imagej_metadata or {}).get(_PROVENANCE_KEY, ""))
    if not text.startswith(_PROVENANCE_VERSION):
        return None
    return unquote(text.removeprefix(_PROVENANCE_VERSION), errors="surrogateescape")


def _strips(frame: Any, dtype: np.dtype[Any], rows: int) -> Iterator[bytes]:
    """Compress a frame, reading it in slabs as thick as its own chunks where those fit in SLAB_BYTES."""
    slab = list(frame.shape)
    height, width = (1, *slab)[-2:]
    fitting_rows = SLAB_BYTES // (width * dtype.itemsize)
    if len(slab) > 1 and fitting_rows < height:
        slab[:-1] = [1] * (len(slab) - 2) + [max(1, fitting_rows // rows) * rows]
    elif len(slab) == 3:
        chunk, fitting = (chunk_shape(frame) or slab)[0], fitting_rows // height
        slab[0] = fitting // chunk * chunk or math.ceil(chunk / math.ceil(chunk / fitting))

    def compress(strip: Any) -> bytes:
        return bytes(deflate_encode(strip, level=1))

    for box in boxes(frame.shape, slab):
        planes = np.array(read_as(frame, box, dtype), ndmin=3, copy=None)
        encoded = map_threads(compress, [plane[y : y + rows] for plane in planes for y in range(0, len(plane), rows)])
        del planes
        yield from encoded


def _as_imagej_sees(like: Image) -> dict[str, str]:
    """The image's axis for each of ImageJ's, which go by position: the last is x, unless it is a z of length 1."""
    order = sorted(like.spatial_axes, key=lambda axis: axis != "z" or like.length(axis) > 1)
    return dict(zip("xyz", reversed(order), strict=False))


def _by_imagej_axis(like: Image, values: tuple[float, ...] | None, default: float) -> dict[str, float]:
    given = {axis: values[like.spatial_axes.index(own)] for axis, own in _as_imagej_sees(like).items() if values}
    return dict.fromkeys("xy", default) | given


def _imagej_description(like: Image, depth: int, provenance: str | None) -> str:
    steps, origins = _by_imagej_axis(like, like.spacing, 1.0), _by_imagej_axis(like, like.origin, 0.0)
    entries: dict[str, Any] = {"ImageJ": "1.11a", "images": like.frame_count * depth}
    if depth > 1:
        entries["slices"] = depth
    if like.frame_count > 1:
        entries["frames"] = like.frame_count
    if depth > 1 and like.frame_count > 1:
        entries["hyperstack"] = "true"
    if like.spacing:
        entries |= {"unit": _ascii(like.unit) or "pixel", "spacing": steps.get("z")}
    entries |= {f"{axis}origin": -origin / steps.get(axis, 1.0) for axis, origin in origins.items() if origin}
    if like.time_step:
        entries |= {"finterval": like.time_step, "tunit": _ascii(like.time_unit)}
    if provenance is not None:
        entries[_PROVENANCE_KEY] = _PROVENANCE_VERSION + quote(provenance, errors="surrogateescape")
    return "".join(f"{key}={value}\n" for key, value in entries.items() if value is not None)


def _ascii(unit: str | None) -> str | None:
    """A unit as ImageJ spells it in a description."""
    symbol = unit_symbol(unit)
    if symbol == "µm":
        return "micron"
    return symbol and "".join(letter if " " <= letter <= "~" else f"\\u{ord(letter):04X}" for letter in symbol)
