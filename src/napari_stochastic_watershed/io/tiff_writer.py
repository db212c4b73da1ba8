"""Writing compressed TIFF stacks with ImageJ's description, strip by strip."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import tifffile
from imagecodecs import deflate_encode

from ..core.threads import map_threads
from .lazy import boxes, chunk_shape, read_as
from .record import Image
from .tiff_pixels import open_tiff
from .units import unit_symbol

SLAB_BYTES = 1 << 28
"""The most that is read from a result at once."""
STRIP_BYTES = 1 << 18
_CLASSIC_BYTES = 2**32 - 2**27
_PROVENANCE_KEY = "stochastic_watershed"
_PROVENANCE_VERSION = "v1:"


def write_tiff(path: Path, frames: Iterator[Any], like: Image, dtype: np.dtype[Any], provenance: str | None) -> None:
    timed = "t" in like.axes
    shape = (like.frame_count,) * timed + like.spatial_shape
    depth, height, width = (1, 1, *like.spatial_shape)[-3:]
    *_, y_step, x_step = (1.0, 1.0, *(like.spacing or ()))
    rows = min(height, max(1, STRIP_BYTES // (width * dtype.itemsize)))
    description = _imagej_description(like, provenance)
    exact_shape = None
    if 1 in shape or len(like.spatial_shape) < 2:
        exact_shape = json.dumps({"shape": shape, "axes": ("t" * timed + like.spatial_axes).upper()})

    def strips() -> Iterator[bytes]:
        for frame in frames:
            yield from _strips(frame, dtype, rows)
            del frame

    with tifffile.TiffWriter(path, bigtiff=math.prod(shape) * dtype.itemsize > _CLASSIC_BYTES) as tiff:
        tiff.write(
            strips(),
            shape=(like.frame_count * depth, height, width),
            dtype=dtype,
            photometric="minisblack",
            compression="zlib",
            rowsperstrip=rows,
            resolution=(1 / x_step, 1 / y_step),
            resolutionunit="none",
            description=exact_shape or description,
            metadata={} if exact_shape else None,
        )
    if exact_shape:
        # Only tifffile's own description keeps axes of length 1. It comes first, because ImageJ takes the last.
        with tifffile.TiffFile(path, mode="r+") as written:
            written.pages.first.tags.getall("ImageDescription", [])[1].overwrite(description)


def tiff_provenance(path: Path) -> str | None:
    with open_tiff(path) as tiff:
        text = str((tiff.imagej_metadata or {}).get(_PROVENANCE_KEY, ""))
    return unquote(text.removeprefix(_PROVENANCE_VERSION)) if text.startswith(_PROVENANCE_VERSION) else None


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


def _imagej_description(like: Image, provenance: str | None) -> str:
    """ImageJ knows axes by position: the last spatial one is x."""
    depth = (1, 1, *like.spatial_shape)[-3]
    steps = dict(zip("xyz", reversed(like.spacing or (1.0,) * len(like.spatial_shape)), strict=False))
    origins = dict(zip("xyz", reversed(like.origin or ()), strict=False))
    entries: dict[str, Any] = {"ImageJ": "1.11a", "images": like.frame_count * depth}
    if depth > 1:
        entries["slices"] = depth
    if like.frame_count > 1:
        entries["frames"] = like.frame_count
    if depth > 1 and like.frame_count > 1:
        entries["hyperstack"] = "true"
    if like.spacing:
        entries |= {"unit": _ascii(like.unit) or "pixel", "spacing": steps.get("z")}
    entries |= {f"{axis}origin": -origin / steps[axis] for axis, origin in origins.items() if origin}
    if like.time_step:
        entries |= {"finterval": like.time_step, "tunit": _ascii(like.time_unit)}
    if provenance is not None:
        entries[_PROVENANCE_KEY] = _PROVENANCE_VERSION + quote(provenance)
    return "".join(f"{key}={value}\n" for key, value in entries.items() if value is not None)


def _ascii(unit: str | None) -> str | None:
    """A unit as ImageJ spells it in a description."""
    symbol = unit_symbol(unit)
    if symbol == "µm":
        return "micron"
    return symbol and "".join(letter if " " <= letter <= "~" else f"\\u{ord(letter):04X}" for letter in symbol)
