"""Reading OME-Zarr 0.4 and 0.5, and bare Zarr arrays."""

import asyncio
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import imagecodecs.numcodecs
import numpy as np
import zarr
from zarr.codecs import BloscCodec

from ...core.feedback import InputError
from ..lazy import Lazy
from ..reading import Choice, on_disk
from ..record import RGB_NAMES, SPACE
from ..stored import UNKNOWN, Stored

warnings.filterwarnings("ignore", "Found an empty list of filters")  # as Fiji writes, harmlessly


def read(choice: Choice) -> Stored:
    path, is_chosen = choice.path, False
    if not any((path / name).exists() for name in ("zarr.json", ".zgroup", ".zarray")):
        raise InputError(f"{path.name} holds no Zarr metadata, so it is incomplete. Copy or export it again.")
    node: Any = zarr.open(str(path.absolute()), mode="r")
    if isinstance(node, zarr.Array):
        return Stored(path, _pixels(path, node), "yx".rjust(node.ndim, UNKNOWN)[-node.ndim :])
    metadata = node.attrs.get("ome", node.attrs)
    if "plate" in metadata or "well" in metadata:
        raise InputError(f"{path.name} is a plate or a well. Give the folder of one field in it, such as A/1/0.")
    if "bioformats2raw.layout" in metadata and "multiscales" not in metadata:
        node = node[str(choice.image_among([1 for entry in path.iterdir() if entry.name.isdigit()]))]
        metadata, is_chosen = node.attrs.get("ome", node.attrs), True
    if not metadata.get("multiscales"):
        raise InputError(f"{path.name} is a Zarr group but no OME-Zarr image. Give an image or an array in it.")
    multiscale = metadata["multiscales"][0 if is_chosen else choice.image_among([1] * len(metadata["multiscales"]))]
    if (version := str(metadata.get("version") or multiscale.get("version", "0.4"))) not in ("0.4", "0.5"):
        raise InputError(f"{path.name} is OME-Zarr {version}. Convert it to version 0.4 or 0.5.")
    dataset = multiscale["datasets"][choice.level_among(len(multiscale["datasets"]))]
    stored = Stored(path, _pixels(path, node[dataset["path"]]), _roles(multiscale["axes"]))
    scale, shift = np.ones(stored.data.ndim), np.zeros(stored.data.ndim)
    for transform in dataset["coordinateTransformations"] + (multiscale.get("coordinateTransformations") or []):
        factor = np.reshape(transform.get("scale", np.ones_like(scale)), scale.shape)
        scale, shift = scale * factor, shift * factor + transform.get("translation", 0.0)
    by_axis = zip(stored.axes, multiscale["axes"], scale, shift, strict=True)
    for role, axis, step, origin in sorted(by_axis, key=lambda entry: entry[0] != "x"):
        if role in SPACE or (role == "t" and (axis.get("unit") or step != 1)):
            stored.calibrate(role, step, axis.get("unit"), float(origin))
    names = [str(channel.get("label") or "") for channel in (metadata.get("omero") or {}).get("channels", ())]
    stored.name_channels(names)
    stored.rgb = bool(stored.names_along) and tuple(map(str.lower, names)) in (RGB_NAMES, ("r", "g", "b"))
    return stored


def _roles(axes: list[dict[str, str]]) -> str:
    """By name where that is one of our letters, and else by type."""
    spatial = [axis for axis in axes if axis.get("type") == "space"]
    by_type = {"time": iter("t"), "channel": iter("c"), "space": iter(SPACE[-len(spatial) :])}
    typed = [next(by_type.get(axis.get("type", ""), iter("")), UNKNOWN) for axis in axes]
    names = [axis["name"].lower() for axis in axes]
    return "".join(names if set(names) <= set("tczyx") else typed)


class _Blosc2(BloscCodec):
    async def _decode_single(self, chunk_bytes: Any, chunk_spec: Any) -> Any:
        pixels = await asyncio.to_thread(imagecodecs.blosc2_decode, chunk_bytes.to_bytes())
        return chunk_spec.prototype.buffer.from_bytes(pixels)


def _pixels(path: Path, array: Any) -> Lazy:
    """Blosc decodes whatever lies in memory past the end of a cut chunk. Blosc2 reads the same format, and refuses."""
    metadata = array.metadata
    if metadata.zarr_format == 3:
        codecs = [_Blosc2.from_dict(c.to_dict()) if isinstance(c, BloscCodec) else c for c in metadata.codecs]
        metadata = replace(metadata, codecs=codecs)
    elif metadata.compressor and metadata.compressor.codec_id == "blosc":
        metadata = replace(metadata, compressor=imagecodecs.numcodecs.Blosc2())
    array = zarr.Array(zarr.AsyncArray(metadata, array.store_path))
    return on_disk(path, array.__getitem__, array.shape, array.dtype, array.chunks)
