"""The pixels of a TIFF file through tifffile, which reads on past damage where we must stop."""

import json
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...core.tiles.fields import Box, box_shape
from ...core.tiles.grid import Array
from ..reading import damaged, on_disk, stamp
from .ome_sets import description, holder, is_text

EAGER_BYTES = 1 << 25
"""Smaller images are read at once."""
_DESCRIPTION_TAG = 270


@contextmanager
def open_tiff(path: Path) -> Iterator[Any]:
    # Programs copy Zeiss's tag into ordinary TIFFs, which then fail to open as LSM.
    opened = partial(tifffile.TiffFile, is_lsm=None if path.suffix.lower() == ".lsm" else False)
    with opened(path) as tiff:
        _check_complete(path, tiff)
        kinds = [(series.shape, len(series)) for series in tiff.series]
        if (other := holder(path, tiff.ome_metadata)) != path:
            again: Any = opened(path, omexml=description(other)) if is_text(other) else opened(other)
        elif tiff.is_shaped and len(kinds) > 1 and set(kinds) == {(kinds[0][0], 1)}:
            # Planes that tifffile appended one by one are a series each to it, and a stack to everyone else.
            again = opened(path, is_shaped=False)
        else:
            again = nullcontext(tiff)
        with again as described:
            yield described


def _check_complete(path: Path, tiff: Any) -> None:
    if not tiff.series:
        raise damaged(path, "it holds no image")
    first, page, file, layout = tiff.series[0], tiff.pages.first, tiff.filehandle, tiff.tiff
    file.seek(page.offset)
    entries = file.read(struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))[0] * layout.tagsize)
    listed = np.frombuffer(entries, f"{tiff.byteorder}u2")[:: layout.tagsize // 2]
    if _DESCRIPTION_TAG in listed and _DESCRIPTION_TAG not in page.tags:
        raise damaged(path, "its description is cut off")
    promised = 0
    if tiff.is_shaped and page.shaped_description.startswith("{"):
        promised = math.prod(json.loads(page.shaped_description)["shape"])
    elif tiff.is_imagej and first.kind != "imagej":
        promised = tiff.imagej_metadata.get("images", 1) * page.size // page.samplesperpixel  # Samples may count.
    if first.size < promised:
        raise damaged(path, "some of its planes are missing")
    if first.kind in ("generic", "uniform", "shaped", "svs", "qpi"):  # Other kinds state their number of planes.
        file.seek(tiff.pages.next_page_offset)
        if file.read(layout.offsetsize) != bytes(layout.offsetsize):
            raise damaged(path, "it ends before its last plane")


def tiff_pixels(path: Path, tiff: Any, index: int, level: int) -> Any:
    """One level of one series, if none of its pixels is missing. A large one stays on disk."""
    series = tiff.series[index].levels[level]
    if series.dataoffset is None:
        pages, count = [page for page in series if page is not None], series.size // series.keyframe.size
        if len(pages) != count:
            raise damaged(path, f"it holds {len(pages)} of its {count} planes")
        # Scanners leave out empty tiles, but no program leaves out strips.
        if not series.keyframe.is_tiled and any(0 in (*page.dataoffsets, *page.databytecounts) for page in pages):
            raise damaged(path, "some of its pixels were never written")
        ends = [(page.parent, max(np.add(page.dataoffsets, page.databytecounts))) for page in pages]
    else:
        ends = [(series.keyframe.parent, series.dataoffset + series.nbytes)]
    if any(end > file.filehandle.size for file, end in ends):
        raise damaged(path, "some of its pixels are missing")
    if series.nbytes <= EAGER_BYTES:
        return series.asarray()
    if series.dataoffset is not None:
        file, dtype = series.keyframe.parent.filehandle.path, series.dtype.newbyteorder(tiff.byteorder)
        mapped = partial(np.memmap, file, dtype, "r", series.dataoffset, series.shape)
        return on_disk(path, partial(_read_mapped, mapped), series.shape, series.dtype, (1,) * series.ndim)
    read = partial(_read_decoded, path.absolute(), stamp(path), index, level)
    return on_disk(path, read, series.shape, series.dtype, _as_zarr(*read.args).chunks)


def _read_mapped(mapped: Any, box: Box) -> Array:
    return np.array(mapped()[box])


def _read_decoded(path: Path, changed: object, index: int, level: int, box: Box) -> Array:
    array = _as_zarr(path, changed, index, level)
    if box_shape(box) == array.shape:  # in half the time
        with open_tiff(path) as tiff:
            return tiff.series[index].levels[level].asarray()
    with array.store:  # which opens the file as it needs it, under a lock
        return array[box]


@lru_cache(maxsize=4)
def _as_zarr(path: Path, changed: object, index: int, level: int) -> Any:
    """Finding every page takes longer than reading a box, so each process does it once, until the file is `changed`."""
    import zarr

    with open_tiff(path) as tiff:
        tiff.pages.cache = True
        list(tiff.series[index].levels[level])
        return zarr.open_array(tiff.series[index].aszarr(level=level, maxworkers=4), mode="r", zarr_format=2)
