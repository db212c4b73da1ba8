"""Reading the formats of further makers through bioio, with a reader that the user installs."""

import threading
from functools import partial
from typing import Any

from ...core.feedback import InputError
from ...core.tiles.fields import Box
from ...core.tiles.grid import Array
from ..further_axes import POSITION, position_count, roles
from ..reading import Choice, on_disk
from ..stored import Stored

PACKAGES = {".dv": "bioio-dv", **dict.fromkeys((".ims", ".oib", ".oir", ".vsi", ".zvi"), "bioio-bioformats")}

# These readers open and close one shared file for each read.
_one_at_a_time = threading.Lock()


def read(choice: Choice) -> Stored:
    path = choice.path
    install = f'pip install "napari-stochastic-watershed[bioio]" {PACKAGES[path.suffix.lower()]}'
    try:
        from bioio import BioImage
        from bioio_base.exceptions import UnsupportedFileFormatError
    except ImportError as error:
        raise InputError(f"{path.name} needs bioio, which does not load ({error}). Run: {install}") from error
    try:
        image = BioImage(path.absolute())
    except UnsupportedFileFormatError as error:
        raise InputError(f"No installed reader opens {path.name}. If it is sound, run: {install}") from error
    counts = []
    for scene in image.scenes:
        image.set_scene(scene)
        counts.append(position_count(roles(image.dims.order, default=POSITION), image.shape))
    image.set_scene(choice.image_among(counts))
    image.set_resolution_level(choice.level_among(len(image.resolution_levels)))
    # bioio pads every image to five axes; those of length 1 are not the file's.
    kept = {axis: length > 1 or axis in "YX" for axis, length in zip(image.dims.order, image.shape, strict=True)}
    array = image.dask_data[tuple(slice(None) if keep else 0 for keep in kept.values())]
    pixels = on_disk(path, partial(_read_box, array), array.shape, array.dtype, array.chunksize)
    stored = Stored(path, pixels, roles([axis for axis in kept if kept[axis]], default=POSITION))
    stored.rgb = "S" in kept and array.shape[-1] == 3
    stored.name_channels(list(map(str, image.channel_names)))
    for axis in "xyz":
        stored.calibrate(axis, getattr(image.physical_pixel_sizes, axis.upper()), "µm")
    stored.calibrate("t", image.time_interval and image.time_interval.total_seconds(), "s")
    return stored


def _read_box(array: Any, box: Box) -> Array:
    with _one_at_a_time:
        return array[box].compute(scheduler="synchronous")
