"""Reading HDF5 files, with the axes that ilastik notes and the voxel size that PlantSeg and Fiji do."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import h5py

from ...core.tiles.fields import Box
from ...core.tiles.grid import Array
from ..further_axes import roles
from ..reading import Choice, on_disk
from ..stored import UNKNOWN, Stored

_LABEL_NAMES = ("label", "segmentation")


def read(choice: Choice) -> Stored:
    with h5py.File(choice.path) as file:
        names: list[str] = []
        file.visit(names.append)
        names = [name for name in names if getattr(file[name], "ndim", 0) > 1 and file[name].dtype.kind in "biuf"]
        # PlantSeg keeps an image and its labels in one file.
        names = [name for name in names if name.rpartition("/")[2].startswith(_LABEL_NAMES) == choice.labels] or names
        names.sort(key=lambda name: name != "raw")
        dataset = file[name := names[choice.image_among([1] * len(names))]]
        read_box = partial(_read_box, choice.path.absolute(), name)
        pixels = on_disk(choice.path, read_box, dataset.shape, dataset.dtype, dataset.chunks or (1,) * dataset.ndim)
        stored = Stored(choice.path, pixels, _axes(dataset))
        for axis, step in zip("xyz", reversed(dataset.attrs.get("element_size_um", ())), strict=False):
            stored.calibrate(axis, step, "µm")
        for tag in reversed(_tags(dataset)):
            if tag["key"] in "zyx" and tag["key"] not in stored.steps:
                stored.calibrate(tag["key"], tag.get("resolution"), None)
    return stored


def _tags(dataset: Any) -> list[dict[str, Any]]:
    return json.loads(dataset.attrs["axistags"])["axes"] if "axistags" in dataset.attrs else []


def _axes(dataset: Any) -> str:
    for letters in [tag["key"] for tag in _tags(dataset)], [dimension.label for dimension in dataset.dims]:
        if len(letters) == dataset.ndim and all(letters):
            return roles([letter.upper() for letter in letters])
    usual = "czyx" if len(dataset.attrs.get("element_size_um", ())) == 3 else "yx"
    return usual.rjust(dataset.ndim, UNKNOWN)[-dataset.ndim :]


def _read_box(path: Path, name: str, box: Box) -> Array:
    with h5py.File(path) as file:
        return file[name][box]
