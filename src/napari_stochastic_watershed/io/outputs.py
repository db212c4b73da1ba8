"""Writing labels and strength maps with their image's axes and calibration."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import tifffile
from numpy.typing import DTypeLike

from ..core.feedback import InputError
from .atomic import atomic
from .lazy import BlockMap, take
from .reading import reading
from .record import Image
from .zarr_folders import attributes, is_zarr

PROVENANCE_KEY = "stochastic_watershed"


def write_labels(path: Path | str, labels: Any, like: Image, *, dtype: DTypeLike = np.uint32, **options: Any) -> None:
    """Write an array of `like.labels_shape`, or an iterable with an array for each time point, by `output_file`."""
    if hasattr(whole := labels, "shape"):
        labels = [whole]
        if "t" in like.axes and tuple(whole.shape) == like.labels_shape:
            labels = (take(whole, like.labels_axes.index("t"), time) for time in range(like.frame_count))
    with output_file(path, like, dtype, **options) as write:
        for _ in map(write, labels):  # so that no frame is held while the next is computed
            pass


def write_strength(path: Path | str, strength: Any, like: Image, **options: Any) -> None:
    """Write a float32 strength map, in the manner of `write_labels`."""
    write_labels(path, strength, like, dtype=np.float32, **options)


@contextmanager
def output_file(
    path: Path | str,
    like: Image,
    dtype: DTypeLike,
    *,
    provenance: str | None = None,
    block: Sequence[int] | None = None,
    map_blocks: BlockMap | None = None,
) -> Iterator[Callable[[Any], None]]:
    """Give a function that writes the next time point: as multiscale OME-Zarr if `path` ends in .zarr, else as TIFF.

    Parameters
    ----------
    like
        The image whose axes and calibration the file takes. Time is written as the first axis.
    provenance
        A short text that `read_provenance` returns.
    block
        For OME-Zarr, the spatial shape of the boxes to read; by default, whole chunks of a lazy array.
    map_blocks
        For OME-Zarr, `map_blocks(task, boxes)` runs `task` on every box and returns the results, as `map` does.
        Tasks may run in any order and more than once, and can be pickled if the array can. By default, threads do.
    """
    count = 0

    def checked(frame: Any) -> None:
        nonlocal count
        count += 1
        if count > like.frame_count or tuple(frame.shape) != like.spatial_shape:
            raise InputError(
                f"Result {count} has shape {tuple(frame.shape)}, but the image has {like.frame_count} time point(s) "
                f"of shape {like.spatial_shape}."
            )
        write(frame)

    with atomic(path) as draft:
        if is_zarr(Path(path)):
            from .zarr_writer import zarr_file

            notes: Any = provenance and {PROVENANCE_KEY: {"version": 1, "provenance": provenance}}
            file = zarr_file(draft, like, np.dtype(dtype), notes or {}, block, map_blocks)
        else:
            from .tiff_writer import tiff_file

            notes = provenance and {PROVENANCE_KEY: "v1:" + quote(provenance, errors="surrogateescape")}
            file = tiff_file(draft, like, np.dtype(dtype), notes or {})
        with file as write:
            yield checked
            if count < like.frame_count:
                raise InputError(f"There are results for {count} of the image's {like.frame_count} time points.")


def read_provenance(path: Path | str) -> str | None:
    """The text stored with an output, from its header alone; None if there is none, or no readable output."""
    with suppress(InputError), reading(path := Path(path)):
        if is_zarr(path):
            return str(attributes(path)[PROVENANCE_KEY]["provenance"])
        with tifffile.TiffFile(path) as tiff:
            return unquote((tiff.imagej_metadata or {})[PROVENANCE_KEY].removeprefix("v1:"), errors="surrogateescape")
    return None
