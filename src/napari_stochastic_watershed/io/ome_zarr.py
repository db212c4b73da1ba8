"""Reading OME-Zarr 0.4 and 0.5: zarr reads the pixels, and yaozarrs checks the metadata."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from pydantic import ValidationError
from yaozarrs import v04, v05

from ..core.feedback import InputError
from ..core.tiles.fields import Box
from ..core.tiles.grid import Array
from ..core.tiles.lazy import LazyArray
from .lazy import cells
from .record import SPACE
from .stored import UNKNOWN, Stored, choose, damaged, reading

# Fiji bends the standard harmlessly: its unit is "pixel", and its filters an empty list.
warnings.filterwarnings("ignore", "Found an empty list of filters")
warnings.filterwarnings("ignore", "Warning: (Space|Time) axis unit")


class ZarrPixels(LazyArray):
    """A Zarr array whose unreadable chunks give an error that names the image."""

    def __init__(self, path: Path, array: Any) -> None:
        self._path, self._array = path, array
        self.shape, self.dtype, self.chunks = array.shape, np.dtype(array.dtype), array.chunks
        self._bare_blosc = array.shards is None and any("Blosc" in type(c).__name__ for c in array.compressors[-1:])

    def read(self, box: Box) -> Array:
        with reading(self._path):
            if self._bare_blosc:
                self._check_lengths(box)
            return self._array[box]

    def _check_lengths(self, box: Box) -> None:
        """Blosc trusts the length in a chunk's header, and decodes what lies in memory past the end of a short one."""
        folder = self._array.store.root / self._array.path
        for cell in cells(box, self.chunks):
            chunk = folder / self._array.metadata.encode_chunk_key(cell)
            with suppress(FileNotFoundError), chunk.open("rb") as file:  # An absent chunk stands for the fill value.
                if int.from_bytes(file.read(16)[12:], "little") > chunk.stat().st_size:
                    raise damaged(self._path, f"the chunk {cell} is cut off")


def read_ome_zarr(path: Path, series: int | None, level: int) -> Stored:
    with reading(path):
        if not any((path / name).exists() for name in ("zarr.json", ".zgroup", ".zarray")):
            raise InputError(f"{path.name} holds no Zarr metadata, so it is incomplete. Copy or export it again.")
        node: Any = zarr.open(str(path.absolute()), mode="r")
        if isinstance(node, zarr.Array):
            choose(path, "level", level, 1)
            return Stored(path, ZarrPixels(path, node), "yx".rjust(node.ndim, UNKNOWN)[-node.ndim :])
        metadata = _metadata(node)
        if "plate" in metadata or "well" in metadata:
            raise InputError(f"{path.name} is a plate or a well. Give the folder of one field in it, such as A/1/0.")
        if "bioformats2raw.layout" in metadata and "multiscales" not in metadata:
            node = node[str(choose(path, "series", series, sum(name.isdigit() for name in node.group_keys())))]
            metadata, series = _metadata(node), 0
        if not metadata.get("multiscales"):
            raise InputError(f"{path.name} is a Zarr group but no OME-Zarr image. Give an image or an array in it.")
        multiscale = _validated(path, metadata, choose(path, "series", series, len(metadata["multiscales"])))
        dataset = multiscale.datasets[choose(path, "level", level, len(multiscale.datasets))]
        pixels = ZarrPixels(path, node[dataset.path])
        stored = Stored(path, pixels, _roles(multiscale.axes))
        scale, shift = np.ones(pixels.ndim), np.zeros(pixels.ndim)
        for transform in (*dataset.coordinateTransformations, *(multiscale.coordinateTransformations or ())):
            factor = getattr(transform, "scale", 1.0)
            scale, shift = scale * factor, shift * factor + getattr(transform, "translation", 0.0)
        for role, axis, step, origin in reversed(list(zip(stored.axes, multiscale.axes, scale, shift, strict=True))):
            if role in SPACE or (role == "t" and (axis.unit or step != 1)):
                stored.calibrate(role, step, axis.unit, float(origin))
        names = tuple(str(channel.get("label") or "") for channel in (metadata.get("omero") or {}).get("channels", ()))
        if "c" in stored.axes and len(names) == pixels.shape[stored.axes.index("c")]:
            stored.channel_names = names
            stored.rgb = [name.lower() for name in names] in (["red", "green", "blue"], ["r", "g", "b"])
        return stored


def _metadata(group: Any) -> dict[str, Any]:
    attributes = group.attrs.asdict()
    return attributes.get("ome", attributes)


def _validated(path: Path, metadata: dict[str, Any], index: int) -> Any:
    multiscale = metadata["multiscales"][index]
    version = str(metadata.get("version") or multiscale.get("version", "0.4"))
    if version not in ("0.4", "0.5"):
        raise InputError(f"{path.name} is OME-Zarr {version}. Convert it to version 0.4 or 0.5.")
    # Fiji's exporter writes empty lists where the standard wants nothing.
    given = {key: value for key, value in multiscale.items() if value != []}
    try:
        return (v04 if version == "0.4" else v05).Multiscale.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "multiscales"
        raise InputError(f"{path.name} is not valid OME-Zarr ({where}: {fault['msg']}). Export it again.") from error


def _roles(axes: list[Any]) -> str:
    spatial = [axis.name.lower() for axis in axes if axis.type == "space"]
    letters = iter(spatial if set(spatial) <= set(SPACE) else SPACE[-len(spatial) :])
    others = {"time": "t", "channel": "c"}
    return "".join(
        next(letters) if axis.type == "space" else others.get(axis.type, {"t": "t", "c": "c"}.get(axis.name, UNKNOWN))
        for axis in axes
    )
