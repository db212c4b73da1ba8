"""What every reader needs: errors that name the file, the choice among its images, and pixels left on disk."""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..core.feedback import InputError, notify
from ..core.tiles.fields import Box, box_shape
from ..core.tiles.grid import Array
from .lazy import Lazy


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises on a file into an error that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except ImportError as error:
        raise InputError(f"{path.name} needs a package that is missing ({error}). Install it with pip.") from error
    except NotImplementedError as error:
        raise InputError(f"{path.name} is of a kind that cannot be read ({error}). Export it as OME-TIFF.") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # which a wild offset gives
            way_on = "Check the path, and that no other program has locked it."
            raise InputError(f"{path} cannot be opened ({error.strerror}). {way_on}") from error
        cause, way_on = str(error) or type(error).__name__, "Copy it again, or export it as OME-TIFF."
        raise InputError(f"{path.name} is incomplete or damaged, or of an unknown kind ({cause}). {way_on}") from error


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path.name} is incomplete or damaged ({cause}). Copy or export it again.")


@dataclass
class Choice:
    """What is asked of a file. Its reader tells what there is to choose from, if there is more than one."""

    path: Path
    series: int | None = None
    level: int = 0
    labels: bool = False
    """The values are labels, so a palette only serves to show them."""
    series_count: int = 1
    level_count: int = 1
    position: int = 0
    """The series' place among the positions of its image."""

    def image_among(self, positions: Sequence[int]) -> int:
        """The index of the chosen image, given each one's number of positions. Every position is a series."""
        if not positions:
            raise InputError(f"{self.path.name} holds no image. Give a file that does.")
        self.series_count = sum(positions)
        self.check("series", self.series or 0, self.series_count)
        if self.series is None and self.series_count > 1:
            notify(
                f"{self.path.name} holds {self.series_count} images (scenes, positions or tiles), and the first is "
                f"opened. Choose another series, from 0 to {self.series_count - 1} (--series)."
            )
        index = int(np.searchsorted(np.cumsum(positions), self.series or 0, "right"))
        self.position = (self.series or 0) - sum(positions[:index])
        return index

    def level_among(self, count: int) -> int:
        self.level_count = count
        self.check("level", self.level, count)
        return self.level

    def check(self, kind: str, index: int, count: int) -> None:
        if not 0 <= index < count:
            raise InputError(f"{self.path.name} has no {kind} {index}. Choose one from 0 to {count - 1}.")


def on_disk(path: Path, read: Callable[[Box], Array], shape: Sequence[int], dtype: Any, chunks: Sequence[int]) -> Lazy:
    """The pixels that `read` gets from a file.

    It must open and close the file each time: threads then share nothing, and Windows lets the file be replaced.
    """
    dtype = np.dtype(dtype).newbyteorder("=")
    return Lazy(partial(_read_unchanged, path.absolute(), stamp(path), read, dtype), shape, dtype, chunks)


def stamp(path: Path) -> tuple[int, int] | None:
    return None if path.is_dir() else (path.stat().st_size, path.stat().st_mtime_ns)


def _read_unchanged(path: Path, opened: object, read: Callable[[Box], Array], dtype: Any, box: Box) -> Array:
    with reading(path):
        if stamp(path) != opened:
            raise InputError(f"{path.name} changed after it was opened. Open it again once it is complete.")
        return np.asarray(read(box), dtype)


def from_planes(box: Box, outer: int, dtype: Any, read: Callable[[tuple[int, ...]], Array]) -> Array:
    """Fill a box with what `read` gives for each index along its first `outer` axes."""
    pixels = np.empty(box_shape(box), dtype)
    places = product(*(range(run.start, run.stop) for run in box[:outer]))
    for index, place in zip(np.ndindex(pixels.shape[:outer]), places, strict=True):
        pixels[index] = read(place)
    return pixels
