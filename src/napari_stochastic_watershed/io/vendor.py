"""Reading microscope makers' formats through bioio, an optional dependency."""

from functools import partial
from pathlib import Path
from typing import Any

from ..core.feedback import InputError
from ..core.tiles.fields import Box
from ..core.tiles.grid import Array
from .stored import ROLES, UNKNOWN, Stored, choose, on_disk

READERS = {
    ".czi": "bioio-czi",
    ".dv": "bioio-dv",
    ".lif": "bioio-lif",
    ".nd2": "bioio-nd2",
    **dict.fromkeys((".ims", ".oib", ".oir", ".vsi", ".zvi"), "bioio-bioformats"),
}


def _compute(array: Any, box: Box) -> Array:
    return array[box].compute(scheduler="synchronous")


def read_vendor(path: Path, series: int | None, level: int) -> Stored:
    install = f"pip install 'napari-stochastic-watershed[bioio]' {READERS[path.suffix.lower()]}"
    try:
        from bioio import BioImage
        from bioio_base.exceptions import UnsupportedFileFormatError
    except ImportError:
        raise InputError(f"{path.name} needs bioio. Run: {install}") from None
    try:
        image = BioImage(path.absolute())
    except UnsupportedFileFormatError as error:
        raise InputError(f"{path.name} is damaged, or its reader is missing. For the reader, run: {install}") from error
    image.set_scene(choose(path, "series", series, len(image.scenes)))
    image.set_resolution_level(choose(path, "level", level, len(image.resolution_levels)))
    # bioio pads every image to five axes; those of length 1 are not the file's.
    array = image.dask_data
    kept = {axis: length > 1 or axis in "YX" for axis, length in zip(image.dims.order, array.shape, strict=True)}
    array = array[tuple(slice(None) if keep else 0 for keep in kept.values())]
    axes = "".join(ROLES.get(axis, UNKNOWN) for axis in kept if kept[axis])
    rgb = "S" in kept and not kept["C"] and array.shape[-1] == 3
    if rgb and path.suffix.lower() == ".czi":  # Zeiss stores blue first, and bioio passes that on.
        array = array[..., ::-1]
    pixels = on_disk(path, partial(_compute, array), array.shape, array.dtype, array.chunksize)
    stored = Stored(path, pixels, axes, rgb)
    stored.name_channels(list(map(str, image.channel_names)))
    for axis in "xyz":
        stored.calibrate(axis, getattr(image.physical_pixel_sizes, axis.upper()), "µm")
    stored.calibrate("t", image.time_interval and image.time_interval.total_seconds(), "s")
    return stored
