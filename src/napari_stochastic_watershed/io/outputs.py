"""Writing labels and strength maps with their image's axes and calibration."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..core.feedback import InputError
from .atomic import atomic
from .images import is_zarr
from .lazy import BlockMap, take
from .record import Image


def write_labels(
    path: Path | str,
    labels: Any,
    like: Image,
    *,
    provenance: str | None = None,
    block: Sequence[int] | None = None,
    map_blocks: BlockMap | None = None,
) -> None:
    """Write 32-bit labels, as multiscale OME-Zarr if `path` ends in .zarr and as TIFF otherwise.

    Parameters
    ----------
    labels
        An array of `like.labels_shape`, or an iterable with one array of `like.spatial_shape` for each time point.
        Lazy arrays are read box by box, and each time point is written before the next is asked for.
    like
        The image whose axes and calibration the file takes. Time is written as the first axis.
    provenance
        A short text that `read_provenance` returns.
    block
        For OME-Zarr, the spatial shape of the boxes to read; by default, whole chunks of a lazy array.
    map_blocks
        For OME-Zarr, `map_blocks(task, boxes)` runs `task` on every box and returns the results, as `map` does.
        Tasks may run in any order and more than once, and can be pickled if `labels` can. By default, threads run them.
    """
    _write(Path(path), labels, like, np.dtype(np.uint32), provenance, block, map_blocks)


def write_strength(
    path: Path | str,
    strength: Any,
    like: Image,
    *,
    provenance: str | None = None,
    block: Sequence[int] | None = None,
    map_blocks: BlockMap | None = None,
) -> None:
    """Write a float32 strength map, in the manner of `write_labels`."""
    _write(Path(path), strength, like, np.dtype(np.float32), provenance, block, map_blocks)


def read_provenance(path: Path | str) -> str | None:
    """The text stored with an output, from its header alone; None if there is none, or no readable output."""
    path = Path(path)
    try:
        if is_zarr(path):
            from .zarr_writer import zarr_provenance

            return zarr_provenance(path)
        from .tiff_writer import tiff_provenance

        return tiff_provenance(path)
    except InputError:
        return None


def _write(
    path: Path,
    source: Any,
    like: Image,
    dtype: np.dtype[Any],
    provenance: str | None,
    block: Sequence[int] | None,
    map_blocks: BlockMap | None,
) -> None:
    frames = _frames(source, like)
    with atomic(path) as draft:
        if is_zarr(path):
            from .zarr_writer import write_zarr

            write_zarr(draft, frames, like, dtype, provenance, block, map_blocks)
        else:
            from .tiff_writer import write_tiff

            write_tiff(draft, frames, like, dtype, provenance)
        next(frames, None)  # Lets `_frames` check that nothing is left over.


def _frames(source: Any, like: Image) -> Iterator[Any]:
    frames: Iterable[Any] = source
    if hasattr(source, "shape"):
        frames = [source]
        if "t" in like.axes and tuple(source.shape) == like.labels_shape:
            frames = (take(source, like.labels_axes.index("t"), time) for time in range(like.frame_count))
    count = 0
    for frame in frames:
        count += 1
        if count > like.frame_count or tuple(frame.shape) != like.spatial_shape:
            raise InputError(
                f"Result {count} has shape {tuple(frame.shape)}, but the image has {like.frame_count} time point(s) "
                f"of shape {like.spatial_shape}."
            )
        yield frame
        del frame  # So that it is not held while the next is computed.
    if count < like.frame_count:
        raise InputError(f"There are results for {count} of the image's {like.frame_count} time points.")
