"""Writing multiscale OME-Zarr 0.4, the version that both Fiji and napari open, block by block."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ..core.feedback import InputError
from ..core.tiles.fields import Box
from ..core.tiles.grid import Array
from ..core.tiles.threads import map_threads
from .lazy import BlockMap, Lazy, boxes, chunk_shape, read_as, take
from .record import Image
from .units import unit_name

CHUNK_SIDES = {2: 1024, 3: 128}
"""The side of a chunk, by the number of axes longer than 1. The coarsest level is no larger than one such chunk."""
_COMPRESSOR = {"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 0}


@contextmanager
def zarr_file(
    path: Path,
    like: Image,
    dtype: np.dtype[Any],
    notes: dict[str, Any],
    block: Sequence[int] | None,
    map_blocks: BlockMap | None,
) -> Iterator[Callable[[Any], None]]:
    shape = like.spatial_shape
    if len(shape) < 2:
        raise InputError("OME-Zarr needs two or three spatial axes. Write a TIFF instead.")
    side = CHUNK_SIDES[max(2, sum(length > 1 for length in shape))]
    factors = _pyramid(shape, like.spacing or (1.0,) * len(shape), side)
    lead = (like.frame_count,) if "t" in like.axes else ()
    levels: dict[int, Any] = {}
    group: Any = zarr.create_group(str(path), zarr_format=2)
    times = iter(range(like.frame_count))

    def write(frame: Any) -> None:
        nonlocal block
        block = np.minimum(block or _default_block(frame, side), shape).tolist()
        time, sides = next(times), block or shape
        for index, factor in enumerate(factors):
            level = levels[index] = levels.get(index) or group.create_array(
                str(index),
                shape=(*lead, *frame.shape),
                chunks=(1,) * len(lead) + _chunks_within(sides, frame.shape, side),
                dtype=dtype,
                fill_value=0,
                compressors=_COMPRESSOR,
                chunk_key_encoding={"name": "v2", "separator": "/"},
                config={"write_empty_chunks": True},
            )
            task = partial(_copy_block, frame, level, (time,) * len(lead))
            if sum((map_blocks or map_threads)(task, boxes(frame.shape, sides))) != math.prod(frame.shape):
                raise RuntimeError("map_blocks did not return the result of every block.")
            if index + 1 < len(factors):
                by, sides = (factors[index + 1] // factor).tolist(), (side,) * len(shape)
                reduced = (-(-np.array(frame.shape) // by)).tolist()
                frame = Lazy(partial(_reduced, take(level, 0, time) if lead else level, by), reduced, dtype, sides)

    yield write
    # Last of all, so that the hidden remains of a killed run are no image to any reader.
    group.attrs.update(_attributes(like, factors, dtype) | notes)


def _pyramid(shape: Sequence[int], spacing: Sequence[float], side: int) -> list[Array]:
    """Each level's reduction along each axis. Finer axes are halved first, so that levels tend to cubic voxels."""
    factors = [np.ones(len(shape), int)]
    while (np.divide(shape, factors[-1]) > side).any():
        steps = np.where(np.array(shape) > factors[-1], factors[-1] * spacing, np.inf)
        factors.append(factors[-1] * np.where(steps < 1.5 * steps.min(), 2, 1))
    return factors


def _default_block(source: Any, side: int) -> list[int]:
    """Whole chunks of the source, enough of them to be worth a task and a file."""
    shape = np.array(source.shape)
    block = np.minimum(side if isinstance(source, np.ndarray) else chunk_shape(source), shape)
    while block.prod() < np.minimum(shape, side).prod():
        block[np.where(block < shape, block, np.inf).argmin()] *= 2
        block = np.minimum(block, shape)
    return block.tolist()


def _chunks_within(block: Sequence[int], shape: Sequence[int], side: int) -> tuple[int, ...]:
    """Chunks small enough for viewers, none of which spans two blocks: tasks then never write the same file."""
    return tuple(
        min(side, length)
        if extent >= length
        else min((n for n in range(1, extent + 1) if extent % n == 0), key=lambda n: abs(math.log(n / side)))
        for extent, length in zip(block, shape, strict=True)
    )


def _copy_block(source: Any, target: Any, at: tuple[int, ...], box: Box) -> int:
    values, draft = read_as(source, box, target.dtype), target.store.root
    # Zarr would make the folder anew: after a failed run has removed it, or on a worker with a disk of its own.
    if not (draft / target.path).is_dir():
        raise InputError(f"{draft.parent} does not show the output here. Use a folder that all workers share.")
    target[at + box] = values
    return values.size


def _reduced(finer: Any, factors: Sequence[int], box: Box) -> Array:
    """Labels keep every other pixel. Strengths keep the greatest, so that thin contours survive."""
    values = finer[tuple(slice(run.start * by, run.stop * by) for run, by in zip(box, factors, strict=True))]
    if values.dtype.kind == "u":
        return values[tuple(slice(None, None, by) for by in factors)]
    for axis, by in enumerate(factors):
        firsts = np.arange(0, values.shape[axis], by)
        values = np.maximum(values.take(firsts, axis), values.take(firsts + by - 1, axis, mode="clip"))
    return values


def _attributes(like: Image, factors: list[Array], dtype: np.dtype[Any]) -> dict[str, Any]:
    is_labels, timed = dtype.kind == "u", "t" in like.axes
    axes = [{"name": "t", "type": "time", "unit": unit_name(like.time_unit)}] * timed
    axes += [{"name": axis, "type": "space", "unit": unit_name(like.unit)} for axis in like.spatial_axes]
    spacing = np.array(like.spacing or (1.0,) * len(like.spatial_axes))
    datasets = []
    for index, factor in enumerate(factors):
        origin = np.add(like.origin or 0.0, spacing * (factor - 1) * (0 if is_labels else 0.5))
        scale = {"type": "scale", "scale": [like.time_step or 1.0] * timed + (spacing * factor).tolist()}
        shift = {"type": "translation", "translation": [0.0] * timed + origin.tolist()}
        datasets.append({"path": str(index), "coordinateTransformations": [scale, shift]})
    name, method = ("labels", "nearest") if is_labels else ("strength", "maximum")
    named = [{key: value for key, value in axis.items() if value} for axis in axes]
    multiscale = {"version": "0.4", "name": name, "type": method, "axes": named, "datasets": datasets}
    # No "image-label": readers would look for the labels' image two folders up, and write there.
    return {"multiscales": [multiscale]}
