"""Writing multiscale OME-Zarr 0.4, the version that both Fiji and napari open, block by block."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from yaozarrs import v04

from ..core.feedback import InputError
from ..core.tiles.fields import Box
from ..core.tiles.grid import Array
from ..core.tiles.threads import map_threads
from .lazy import BlockMap, boxes, chunk_shape, read_as
from .record import Image
from .stored import reading
from .units import unit_name

CHUNK_SIDES = {2: 1024, 3: 128}
"""The side of a chunk, by the number of axes longer than 1. The coarsest level is no larger than one such chunk."""
_COMPRESSOR = {"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 0}
_PROVENANCE_KEY = "stochastic_watershed"


@contextmanager
def zarr_file(
    path: Path,
    like: Image,
    dtype: np.dtype[Any],
    provenance: str | None,
    block: Sequence[int] | None,
    map_blocks: BlockMap | None,
) -> Iterator[Callable[[Any], None]]:
    shape = like.spatial_shape
    if len(shape) < 2:
        raise InputError("OME-Zarr needs two or three spatial axes. Write a TIFF instead.")
    side = CHUNK_SIDES[max(2, sum(length > 1 for length in shape))]
    factors = _pyramid(shape, like.spacing or (1.0,) * len(shape), side)
    lead = (like.frame_count,) if "t" in like.axes else ()
    group = zarr.create_group(str(path), zarr_format=2)
    levels: list[Any] = []
    times = iter(range(like.frame_count))

    def run(task: Callable[[Box], int], shape: Sequence[int], block: Sequence[int]) -> None:
        if sum((map_blocks or map_threads)(task, boxes(shape, block))) != math.prod(shape):
            raise RuntimeError("map_blocks did not return the result of every block.")

    def write(frame: Any) -> None:
        nonlocal block
        if not levels:
            block = np.minimum(block or _default_block(frame, side), shape).tolist()
            for index, factor in enumerate(factors):
                reduced = (-(-np.array(shape) // factor)).tolist()
                chunks = [min(side, n) for n in reduced] if index else _chunks_within(block, shape, side)
                levels.append(
                    group.create_array(
                        str(index),
                        shape=(*lead, *reduced),
                        chunks=(1,) * len(lead) + tuple(chunks),
                        dtype=dtype,
                        fill_value=0,
                        compressors=_COMPRESSOR,  # type: ignore[arg-type]
                        chunk_key_encoding={"name": "v2", "separator": "/"},
                        config={"write_empty_chunks": True},
                    )
                )
        at = (next(times),) * len(lead)
        run(partial(_copy_block, frame, levels[0], at), shape, block or shape)
        for index, level in enumerate(levels[1:]):
            task = partial(_reduce_block, levels[index], level, at, (factors[index + 1] // factors[index]).tolist())
            run(task, level.shape[len(lead) :], level.chunks[len(lead) :])

    yield write
    # Last of all, so that the hidden remains of a killed run are no image to any reader.
    group.attrs.update(_attributes(like, factors, dtype, provenance))


def zarr_provenance(path: Path) -> str | None:
    with reading(path):
        attributes: Any = zarr.open_group(str(path), mode="r").attrs
        return attributes.get(_PROVENANCE_KEY, {}).get("provenance")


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
    block = np.minimum(chunk_shape(source) or side, shape)
    while block.prod() < np.minimum(shape, side).prod():
        block[np.where(block < shape, block, np.inf).argmin()] *= 2
        block = np.minimum(block, shape)
    return block.tolist()


def _chunks_within(block: Sequence[int], shape: Sequence[int], side: int) -> list[int]:
    """Chunks small enough for viewers, none of which spans two blocks: tasks then never write the same file."""
    return [
        min(side, length)
        if extent == length
        else min((n for n in range(1, extent + 1) if extent % n == 0), key=lambda n: abs(math.log(n / side)))
        for extent, length in zip(block, shape, strict=True)
    ]


def _store(target: Any, key: tuple[int | slice, ...], values: Array) -> None:
    # Zarr would make the folder anew: after a failed run has removed it, or on a worker with a disk of its own.
    if not (target.store.root / target.path).is_dir():
        raise InputError(
            f"{target.store.root.parent} does not show the output here. Use a folder that all workers share."
        )
    target[key] = values


def _copy_block(source: Any, target: Any, at: tuple[int, ...], box: Box) -> int:
    values = read_as(source, box, target.dtype)
    _store(target, at + box, values)
    return values.size


def _reduce_block(finer: Any, target: Any, at: tuple[int, ...], factors: Sequence[int], box: Box) -> int:
    """Labels keep every other pixel. Strengths keep the greatest, so that thin contours survive."""
    values = finer[at + tuple(slice(run.start * by, run.stop * by) for run, by in zip(box, factors, strict=True))]
    if values.dtype.kind == "u":
        values = values[tuple(slice(None, None, by) for by in factors)]
    else:
        for axis in np.flatnonzero(np.array(factors) > 1):
            along = np.moveaxis(values, axis, 0)
            even, odd = along[::2], along[1::2]
            np.maximum(even[: len(odd)], odd, out=even[: len(odd)])
            values = np.moveaxis(even, 0, axis)
    _store(target, at + box, np.ascontiguousarray(values))
    return values.size


def _attributes(like: Image, factors: list[Array], dtype: np.dtype[Any], provenance: str | None) -> dict[str, Any]:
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
    multiscale = v04.Multiscale.model_validate({"name": name, "type": method, "axes": axes, "datasets": datasets})
    attributes: dict[str, Any] = {"multiscales": [multiscale.model_dump(mode="json", exclude_none=True)]}
    if is_labels:
        attributes["image-label"] = {"version": "0.4"}
    if provenance is not None:
        attributes[_PROVENANCE_KEY] = {"version": 1, "provenance": provenance}
    return attributes
