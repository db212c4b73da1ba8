"""What a folder is to Zarr, from its metadata alone and without importing zarr."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

_IMAGE_KEYS = {"multiscales", "plate", "well", "bioformats2raw.layout"}


def is_zarr(path: Path) -> bool:
    """Whether this is a Zarr image, or the name of one. A folder with an empty group, as viewers leave, is not."""
    if path.suffix.lower() == ".zarr":
        return True
    return path.is_dir() and ((path / ".zarray").exists() or bool({*_IMAGE_KEYS, "shape"} & attributes(path).keys()))


def attributes(folder: Path) -> dict[str, Any]:
    """A group's attributes, or an array's metadata; empty if there are none to read."""
    for name in ".zattrs", "zarr.json":
        with suppress(OSError, ValueError, TypeError, AttributeError):
            found = json.loads((folder / name).read_bytes())
            return {**found, **found.get("attributes", {}), **found.get("attributes", {}).get("ome", {})}
    return {}


def fields(path: Path) -> list[Path]:
    """The images of a plate or a well. Any other path stands for itself."""
    found = attributes(path)
    parts = found.get("plate", {}).get("wells") or found.get("well", {}).get("images")
    return [field for part in parts for field in fields(path / part["path"])] if parts else [path]
