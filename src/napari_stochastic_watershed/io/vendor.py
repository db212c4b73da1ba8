"""Reading microscope makers' formats through bioio, an optional dependency."""

from pathlib import Path
from typing import Any

import numpy as np

from ..core.feedback import InputError
from ..core.tiles.fields import Box
from ..core.tiles.grid import Array
from ..core.tiles.lazy import LazyArray
from .stored import UNKNOWN, Stored, choose, reading

READERS = {
    ".czi": "bioio-czi",
    ".dv": "bioio-dv",
    ".lif": "bioio-lif",
    ".nd2": "bioio-nd2",
    **dict.fromkeys((".ims", ".oib", ".oir", ".vsi", ".zvi"), "bioio-bioformats"),
}


class _VendorPixels(LazyArray):
    def __init__(self, path: Path, array: Any) -> None:
        self._path, self._array = path, array
        self.shape, self.dtype, self.chunks = array.shape, array.dtype, array.chunksize

    def read(self, box: Box) -> Array:
        with reading(self._path):
            return np.asarray(self._array[box].compute(scheduler="synchronous"))


def read_vendor(path: Path, series: int | None, level: int) -> Stored:
    install = f"pip install 'napari-stochastic-watershed[bioio]' {READERS[path.suffix.lower()]}"
    try:
        from bioio import BioImage
        from bioio_base.exceptions import UnsupportedFileFormatError
    except ImportError:
        raise InputError(f"{path.name} needs bioio. Run: {install}") from None
    with reading(path):
        try:
            image = BioImage(path.absolute())
        except UnsupportedFileFormatError as error:
            raise InputError(
                f"{path.name} is damaged, or its reader is missing. For the reader, run: {install}"
            ) from error
        image.set_scene(choose(path, "series", series, len(image.scenes)))
        image.set_resolution_level(choose(path, "level", level, len(image.resolution_levels)))
        # bioio pads every image to five axes; those of length 1 are not the file's.
        order, array = image.dims.order, image.dask_data
        kept = [length > 1 or axis in "YX" for axis, length in zip(order, array.shape, strict=True)]
        array = array[tuple(slice(None) if keep else 0 for keep in kept)]
        letters = "".join(axis for axis, keep in zip(order, kept, strict=True) if keep)
        axes = "".join(axis.lower() if axis in "TCZYX" else "c" if axis == "S" else UNKNOWN for axis in letters)
        stored = Stored(path, _VendorPixels(path, array), axes)
        if "S" not in letters:
            stored.channel_names = tuple(map(str, image.channel_names))
        elif "C" not in letters and array.shape[-1] == 3:
            stored.rgb = True
            if path.suffix.lower() == ".czi":  # Zeiss stores blue first, and bioio passes that on.
                stored.data = _VendorPixels(path, array[..., ::-1])
        for axis in "xyz":
            stored.calibrate(axis, getattr(image.physical_pixel_sizes, axis.upper()), "µm")
        interval = image.time_interval
        stored.calibrate("t", interval.total_seconds() if hasattr(interval, "total_seconds") else interval, "s")
        return stored
