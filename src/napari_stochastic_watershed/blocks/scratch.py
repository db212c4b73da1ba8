"""Fields kept on disk, one file for each block.

A file holds the block in pieces, so that a neighbor's halo or a viewer's plane reads little else: each face of one
pixel is apart from the inside, which is cut into slabs. Integers are compressed, since labels shrink tenfold.
"""

import shutil
import tempfile
import time
import weakref
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np

from ..core.tiles.fields import Box, Field, box_shape, relative, whole
from ..core.tiles.grid import Array

#: For each axis, where the cells of a grid lie along it.
Slices = list[list[slice]]

_SLAB_PIXELS = 1 << 19
_WAITS = (0.02, 0.1, 0.4, 1.5)
_OFFSET = np.dtype("<i8")


class Folder:
    """A scratch folder that is removed when nothing refers to it. A copy sent to a worker only names it."""

    def __init__(self, parent: "Folder | Path | None") -> None:
        self._parent = parent
        where = parent.path if isinstance(parent, Folder) else parent
        if where is not None:
            Path(where).mkdir(parents=True, exist_ok=True)
        prefix = "" if isinstance(parent, Folder) else "stochastic-watershed-"  # Windows limits a path's length.
        self.path: Path = Path(tempfile.mkdtemp(prefix=prefix, dir=where)).resolve()
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def __getstate__(self) -> dict[str, Path]:
        return {"path": self.path}

    def save(self, block: int, values: Array) -> None:
        """Write the pieces, and then their offsets, to be read from the end."""
        from imagecodecs import lz4_encode

        # A task may run twice at once, and its worker may die, so it writes under a name of its own first.
        with tempfile.NamedTemporaryFile(dir=self.path, delete=False) as file:
            sizes = [0]
            for piece in product(*_pieces(whole(values.shape))):
                raw: Any = np.ascontiguousarray(values[piece]).reshape(-1).view(np.uint8)
                sizes.append(file.write(raw.data if values.dtype.kind == "f" else lz4_encode(raw.data)))
            file.write(np.cumsum(sizes, dtype=_OFFSET)[::-1].tobytes())
        _publish(Path(file.name), self.path / str(block))

    def load(self, block: int, bounds: Box, box: Box, out: Array) -> None:
        """Copy the part of the block at `bounds` that lies in `box` to its place in `out`."""
        from imagecodecs import lz4_decode

        file = np.asarray(np.memmap(self.path / str(block), np.uint8, "r"))
        offsets = file[len(file) % _OFFSET.itemsize :].view(_OFFSET)[::-1]
        for index, piece in _cells(_pieces(bounds), box):
            stored: Any = file[offsets[index] : offsets[index + 1]]
            if out.dtype.kind != "f":
                raw: Any = np.empty(np.prod(box_shape(piece)) * out.itemsize, np.uint8)
                lz4_decode(stored.data, out=raw.data)
                stored = raw
            shared = _intersection(piece, box)
            out[relative(shared, box)] = stored.view(out.dtype).reshape(box_shape(piece))[relative(shared, piece)]


@dataclass(eq=False)
class DiskField(Field):
    """Files never change once written, so that a task can be repeated. A block without a file is all zeros."""

    slices: Slices
    dtype: np.dtype[Any]
    folders: dict[int, Folder]
    stored = True

    def __post_init__(self) -> None:
        self.extent = tuple(sides[-1].stop for sides in self.slices)

    def read(self, box: Box) -> Array:
        values = np.zeros(box_shape(box), self.dtype)
        for block, bounds in _cells(self.slices, box):
            if block in self.folders:
                self.folders[block].load(block, bounds, box, values)
        return values


def _publish(draft: Path, path: Path) -> None:
    """Windows refuses while a reader maps an earlier copy, which will do, or while a virus scanner holds the draft."""
    for wait in _WAITS:
        with suppress(PermissionError):
            draft.replace(path)
        if path.exists():
            return
        time.sleep(wait)
    draft.replace(path)


def _pieces(bounds: Box) -> Slices:
    shape = box_shape(bounds)
    slab = max(1, _SLAB_PIXELS // (shape[1] * shape[2]))
    cuts = [{side.start, side.start + 1, side.stop - 1, side.stop} for side in bounds]
    cuts[0].update(range(bounds[0].start + 1, bounds[0].stop, slab))
    return [[slice(start, stop) for start, stop in pairwise(sorted(along))] for along in cuts]


def _cells(slices: Slices, box: Box) -> Iterator[tuple[int, Box]]:
    """The index and bounds of each cell of a grid that a box touches."""

    def crossed(along: list[slice], side: slice) -> range:
        first, last = (bisect_right(along, at, key=lambda cell: cell.stop) for at in (side.start, side.stop - 1))
        return range(first, min(last + 1, len(along)))

    for z, y, x in product(*map(crossed, slices, box)):
        yield (z * len(slices[1]) + y) * len(slices[2]) + x, (slices[0][z], slices[1][y], slices[2][x])


def _intersection(first: Box, second: Box) -> Box:
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True))
