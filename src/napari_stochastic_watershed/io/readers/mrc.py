"""Reading the MRC files of electron microscopy with mrcfile."""

import warnings
from functools import partial
from pathlib import Path

import mrcfile
import numpy as np

from ...core.tiles.fields import Box
from ...core.tiles.grid import Array
from ..reading import Choice, damaged, on_disk
from ..stored import UNKNOWN, Stored

warnings.filterwarnings("ignore", category=RuntimeWarning, module="mrcfile")  # Older programs bend the header.

_IMOD_STAMP = b"IMOD"
_IMOD_STAMP_AT, _IMOD_FLAGS_AT = 152, 156


def read(choice: Choice) -> Stored:
    with mrcfile.mmap(choice.path, permissive=True) as file:
        if file.data is None:
            raise damaged(choice.path, "some of its pixels are missing")
        shape, dtype, header = file.data.shape, file.data.dtype, file.header.tobytes()
        # The standard's bytes are signed, and IMOD's only where its lowest flag says so.
        if dtype == np.int8 and header.startswith(_IMOD_STAMP, _IMOD_STAMP_AT) and not header[_IMOD_FLAGS_AT] & 1:
            dtype = np.dtype(np.uint8)
        pixels = on_disk(choice.path, partial(_read_box, choice.path.absolute()), shape, dtype, (1,) * len(shape))
        axes = f"{UNKNOWN}yx" if file.is_image_stack() else "tzyx"[-len(shape) :]
        stored, steps = Stored(choice.path, pixels, axes), file.voxel_size.tolist()
    if set(steps) != {1}:  # which stands for unknown
        for axis, step in zip("xyz", steps, strict=True):
            stored.calibrate(axis, f"{step:.7g}", "Å")
    return stored


def _read_box(path: Path, box: Box) -> Array:
    with mrcfile.mmap(path, permissive=True) as file:
        return np.array(file.data[box])
