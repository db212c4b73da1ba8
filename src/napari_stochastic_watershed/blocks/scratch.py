"""Fields kept on disk, one file for each block."""

import shutil
import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..core.fields import Box, Field, box_shape, relative
from ..core.grid import Array


class Folder:
    """A scratch folder that is removed when nothing refers to it. A copy sent to a worker only names it."""

    def __init__(self, parent: "Folder | Path | None") -> None:
        self._parent = parent
        where = parent.path if isinstance(parent, Folder) else parent
        self.path: Path = Path(tempfile.mkdtemp(prefix="stochastic-watershed-", dir=where)).resolve()
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def __getstate__(self) -> dict[str, Path]:
        return {"path": self.path}

    def save(self, block: int, values: Array) -> None:
        # A task may run twice at once, and its worker may die, so it writes under a name of its own first.
        with tempfile.NamedTemporaryFile(dir=self.path, delete=False) as file:
            file.write(values.data)
        Path(file.name).replace(self.path / str(block))


@dataclass
class DiskField(Field):
    """Files never change once written, so that a task can be repeated. A block without a file is all zeros."""

    runs: list[list[slice]]
    dtype: np.dtype[Any]
    folders: dict[int, Folder]
    stored = True

    def __post_init__(self) -> None:
        self.extent = tuple(runs[-1].stop for runs in self.runs)

    def read(self, box: Box) -> Array:
        values = np.empty(box_shape(box), self.dtype)
        for block, bounds in self._blocks_in(box):
            shared = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(box, bounds, strict=True))
            kept: Any = 0
            if block in self.folders:
                file = self.folders[block].path / str(block)
                kept = np.memmap(file, self.dtype, "r", shape=box_shape(bounds))[relative(shared, bounds)]
            values[relative(shared, box)] = kept
        return values

    def _blocks_in(self, box: Box) -> Iterator[tuple[int, Box]]:
        def crossed(runs: list[slice], side: slice) -> range:
            first, last = (bisect_right(runs, at, key=lambda run: run.stop) for at in (side.start, side.stop - 1))
            return range(first, last + 1)

        for z, y, x in product(*map(crossed, self.runs, box)):
            yield (
                (z * len(self.runs[1]) + y) * len(self.runs[2]) + x,
                (self.runs[0][z], self.runs[1][y], self.runs[2][x]),
            )
