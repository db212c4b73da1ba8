"""Writing compressed TIFF stacks with ImageJ's description, strip by strip."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from imagecodecs import zlibng_encode

from ..core.tiles.threads import map_threads
from .lazy import boxes, chunk_shape, read_as, reshaped
from .record import Image
from .units import unit_symbol

SLAB_BYTES = 1 << 28
"""The most that is read from a result at once."""
STRIP_BYTES = 1 << 18
_CLASSIC_BYTES = 2**32 - 2**27


@contextmanager
def tiff_file(path: Path, like: Image, dtype: np.dtype[Any], notes: dict[str, Any]) -> Iterator[Callable[[Any], None]]:
    timed = "t" in like.axes
    shape = (like.frame_count,) * timed + like.spatial_shape
    # ImageJ's axes go by position: the last is x, unless it is a z of length 1.
    order = sorted(like.spatial_axes, key=lambda axis: axis != "z" or like.length(axis) > 1)
    places = dict(zip("xyz", map(like.spatial_axes.index, reversed(order)), strict=False))
    depth, height, width = (like.spatial_shape[places[axis]] if axis in places else 1 for axis in "zyx")
    steps = {axis: like.spacing[at] for axis, at in places.items() if like.spacing}
    origins = {f"{axis}origin": -like.origin[at] / steps.get(axis, 1) for axis, at in places.items() if like.origin}
    entries = {"unit": like.spacing and (_ascii(like.unit) or "pixel"), "spacing": steps.get("z"), **origins}
    entries |= {"finterval": like.time_step, "tunit": _ascii(like.time_unit), **notes}
    given: dict[str, Any] = {key: value for key, value in entries.items() if value}
    pending = [tifffile.imagej_description((like.frame_count, depth, 1, 1), "TZYX", **given)]
    # Only tifffile's own kind of description keeps axes of length 1. It reads the first of two, and ImageJ the last.
    exact = json.dumps({"shape": shape, "axes": ("t" * timed + like.spatial_axes).upper()})
    rows = min(height, max(1, STRIP_BYTES // (width * dtype.itemsize)))

    def write(frame: Any) -> None:
        strips = _strips(reshaped(frame, (depth, height, width)), dtype, rows)
        for _ in range(depth):
            tiff.write(
                strips,
                shape=(height, width),
                dtype=dtype,
                compression="zlib",
                rowsperstrip=rows,
                resolution=(1 / steps.get("x", 1), 1 / steps.get("y", 1)),
                resolutionunit="none",
                description=exact if pending and (1 in shape or len(places) < 2) else None,
                metadata={"room": pending} if pending else None,  # a last description, to overwrite
            )
            if pending:
                tiff.overwrite_description(pending.pop())

    with tifffile.TiffWriter(path, bigtiff=math.prod(shape) * dtype.itemsize > _CLASSIC_BYTES) as tiff:
        yield write


def _strips(frame: Any, dtype: np.dtype[Any], rows: int) -> Iterator[bytes]:
    """Compress a frame, reading it in slabs as thick as its own chunks where those fit in SLAB_BYTES."""
    _, height, width = frame.shape
    fitting_rows = SLAB_BYTES // (width * dtype.itemsize)
    if fitting_rows < height:
        slab = 1, max(1, fitting_rows // rows) * rows, width
    else:
        chunk, fitting = chunk_shape(frame)[0], fitting_rows // height
        slab = fitting // chunk * chunk or math.ceil(chunk / math.ceil(chunk / fitting)), height, width

    def compress(strip: Any) -> bytes:
        return bytes(zlibng_encode(strip, level=2))

    for box in boxes(frame.shape, slab):
        planes = read_as(frame, box, dtype)
        encoded = map_threads(compress, [plane[y : y + rows] for plane in planes for y in range(0, len(plane), rows)])
        del planes
        yield from encoded


def _ascii(unit: str | None) -> str | None:
    """A unit as ImageJ spells it in a description."""
    symbol = unit_symbol(unit)
    return "micron" if symbol == "µm" else symbol and json.dumps(symbol)[1:-1]
