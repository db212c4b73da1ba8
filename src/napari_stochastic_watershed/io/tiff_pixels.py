"""The pixels of a TIFF file, read box by box: tifffile parses and decodes, and only the strips in the box are read."""

import logging
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile

from ..core.feedback import InputError
from ..core.tiles.fields import Box
from ..core.tiles.grid import Array
from ..core.tiles.lazy import LazyArray
from .lazy import cells
from .stored import damaged, reading

_THREADED_BYTES = 1 << 22

_complaints: ContextVar[list[logging.LogRecord] | None] = ContextVar("complaints", default=None)


def _keep_complaint(record: logging.LogRecord) -> bool:
    complaints = _complaints.get()
    if complaints is not None:
        complaints.append(record)
    return complaints is None


logging.getLogger("tifffile").addFilter(_keep_complaint)


@contextmanager
def open_tiff(path: Path, **flags: Any) -> Iterator[Any]:
    """Open a file with tifffile, which logs damage and reads on where we must stop."""
    complaints: list[logging.LogRecord] = []
    token = _complaints.set(complaints)
    try:
        # Programs copy Zeiss's tag into ordinary TIFFs, which then fail to open as LSM.
        with (
            reading(path),
            tifffile.TiffFile(path, is_lsm=None if path.suffix.lower() == ".lsm" else False, **flags) as tiff,
        ):
            if any(re.search("TiffTag 270 .*invalid value offset", record.getMessage()) for record in complaints):
                raise damaged(path, "its description is cut off")
            yield tiff
    finally:
        _complaints.reset(token)


class _Page(NamedTuple):
    path: str
    offsets: tuple[int, ...]
    counts: tuple[int, ...]


class _Layout(NamedTuple):
    """Where the pixels lie. Shapes are tifffile's (plane of samples, depth, height, width, interleaved samples)."""

    pages: list[_Page]
    shape: tuple[int, ...]
    segment: tuple[int, ...]
    stored_dtype: np.dtype[Any]
    decode: Callable[..., Any] | None
    """None where a page's bytes are its pixels."""


def _layout_of(path: Path, series: Any) -> _Layout:
    """Locate every strip or tile of a series, and refuse the file if any is missing."""
    key = series.keyframe
    count = series.size // key.size
    if series.dataoffset is not None:
        starts = [series.dataoffset + index * key.nbytes for index in range(count)]
        pages = [_Page(key.parent.filehandle.path, (start,), (key.nbytes,)) for start in starts]
    else:
        pages = [
            _Page(page.parent.filehandle.path, page.dataoffsets, page.databytecounts)
            for page in series
            if page is not None
        ]
    if len(pages) != count or count * key.size != series.size:
        raise damaged(path, f"it holds {len(pages)} of its {count} planes")
    sizes = {name: Path(name).stat().st_size for name in {page.path for page in pages}}
    for page in pages:
        if 0 in page.offsets or 0 in page.counts or max(np.add(page.offsets, page.counts)) > sizes[page.path]:
            raise damaged(path, "some of its pixels are missing")
    dtype = key.dtype.newbyteorder(key.parent.byteorder)
    if key.is_final and all(page.offsets[-1] + page.counts[-1] - page.offsets[0] == key.nbytes for page in pages):
        return _Layout(pages, key.shaped, (1, 1, 1, 1, key.shaped[4]), dtype, None)
    piece = (key.tiledepth, key.tilelength, key.tilewidth) if key.is_tiled else (1, key.rowsperstrip, key.imagewidth)
    decode = partial(key.decode, jpegtables=key.jpegtables, jpegheader=key.jpegheader)
    return _Layout(pages, key.shaped, (1, *piece, key.shaped[4]), dtype, decode)


class _Address(NamedTuple):
    path: Path
    series: int
    level: int
    flags: tuple[tuple[str, bool], ...]
    stamp: tuple[int, int]


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@lru_cache(maxsize=4)
def _layout_at(address: _Address) -> _Layout:
    with open_tiff(address.path, **dict(address.flags)) as tiff:
        return _layout_of(address.path, tiff.series[address.series].levels[address.level])


class TiffPixels(LazyArray):
    """One series of a TIFF file. It holds no open file, and pickles as little more than a path."""

    def __init__(self, path: Path, tiff: Any, series: int, level: int, flags: dict[str, bool]) -> None:
        found = tiff.series[series].levels[level]
        self._address = _Address(path.absolute(), series, level, tuple(flags.items()), _stamp(path))
        layout = _layout_of(path, found)
        self._layout: _Layout | None = layout
        self.shape, self.dtype = tuple(found.shape), layout.stored_dtype.newbyteorder("=")
        # The last axes longer than 1 lie within a page, and those before them count the pages.
        long = [axis for axis, length in enumerate(self.shape) if length > 1]
        within = [axis for axis, length in enumerate(layout.shape) if length > 1]
        self._across = long[: len(long) - len(within)]
        self._within = dict(zip(within, long[len(self._across) :], strict=True))
        if any(layout.shape[inner] != self.shape[axis] for inner, axis in self._within.items()):
            raise damaged(path, f"its pages do not fit its shape {self.shape}")
        segment = {axis: layout.segment[inner] for inner, axis in self._within.items()}
        self.chunks = tuple(min(segment.get(axis, 1), length) for axis, length in enumerate(self.shape))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_layout": None}

    def read(self, box: Box) -> Array:
        path = self._address.path
        with reading(path):
            if _stamp(path) != self._address.stamp:
                raise InputError(f"{path.name} changed after it was opened. Run again once it is complete.")
            layout = self._layout or _layout_at(self._address)
        inner = tuple(box[self._within[axis]] if axis in self._within else slice(0, 1) for axis in range(5))
        numbers = np.arange(len(layout.pages)).reshape([self.shape[axis] for axis in self._across])
        pages = [layout.pages[number] for number in np.ravel(numbers[tuple(box[axis] for axis in self._across)])]
        pixels = np.empty([len(pages), *(run.stop - run.start for run in inner)], self.dtype)

        def fill(index: int) -> None:
            with reading(path):
                _read_page(layout, pages[index], inner, pixels[index])

        if layout.decode and pixels.nbytes > _THREADED_BYTES:
            from ..core.tiles.threads import map_threads

            map_threads(fill, range(len(pages)))
        else:
            for index in range(len(pages)):
                fill(index)
        return pixels.reshape([run.stop - run.start for run in box])


def _read_page(layout: _Layout, page: _Page, box: Box, out: Array) -> None:
    if layout.decode is None:
        out[...] = np.memmap(page.path, layout.stored_dtype, "r", page.offsets[0], layout.shape)[box]
        return
    grid = [math.ceil(length / side) for length, side in zip(layout.shape, layout.segment, strict=True)]
    with Path(page.path).open("rb", buffering=0) as file:
        for cell in cells(box, layout.segment):
            index = int(np.ravel_multi_index(cell, grid))
            file.seek(page.offsets[index])
            segment = layout.decode(file.read(page.counts[index]), index)[0][np.newaxis]
            source, target = [], []
            for run, place, side in zip(box, cell, layout.segment, strict=True):
                start, stop = max(run.start, place * side), min(run.stop, (place + 1) * side)
                source.append(slice(start - place * side, stop - place * side))
                target.append(slice(start - run.start, stop - run.start))
            # The reshape refuses a short segment, which assignment might broadcast.
            out[tuple(target)] = segment[tuple(source)].reshape(out[tuple(target)].shape)
