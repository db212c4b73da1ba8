"""Reading PNG, JPEG and BMP files. They are never calibrated: their dots per inch are a print setting."""

from typing import Any

import numpy as np
from imagecodecs import png_decode
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from ...core.feedback import InputError
from ...core.memory import require_memory
from ...core.tiles.grid import Array
from ..reading import Choice
from ..stored import Stored

# By a file's first bytes. Pillow's own `open` refuses more than 179 million pixels, which scans exceed.
_KINDS: dict[bytes, Any] = {b"\x89P": PngImageFile, b"\xff\xd8": JpegImageFile, b"BM": BmpImageFile}


def read(choice: Choice) -> Stored:
    path = choice.path
    with path.open("rb") as file:
        if (kind := _KINDS.get(file.read(2))) is None:
            raise ValueError("it does not begin as a PNG, JPEG or BMP does")
    with kind(path) as picture:
        picture.verify()
    with kind(path) as picture:
        needed = picture.width * picture.height * 4 * len(picture.getbands())
        require_memory(needed, f"Reading {path.name}", "Convert it to OME-Zarr.")
        if getattr(picture, "is_animated", False):
            raise InputError(f"{path.name} is an animation. Save its frames as a TIFF stack.")
        alpha = None
        if kind is PngImageFile and ";16" in str(picture.tile[0][3]):  # Pillow would cut color to 8 bits.
            pixels = png_decode(path.read_bytes())
        else:
            pixels = np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture)
            if "transparency" in picture.info:  # of some colors, or some entries of the palette
                alpha = np.array(picture.convert("RGBA").getchannel("A"))
        if picture.mode == "P":
            pixels = _through_palette(pixels, np.reshape(picture.getpalette() or [], (-1, 3)), labels=choice.labels)
    stored = Stored(path, pixels, "yxc"[: pixels.ndim], rgb=pixels.shape[2:] in ((3,), (4,)), alpha=alpha)
    if pixels.shape[2:] == (2,):
        stored.set_alpha_apart()
    return stored


def _through_palette(indices: Array, palette: Array, *, labels: bool) -> Array:
    """A smooth palette is a look-up table over intensities, as Fiji saves it; any other holds the picture's colors."""
    is_smooth = len(palette) == 256 and np.abs(np.diff(palette, axis=0)).max() <= 32
    if is_smooth and (palette[-1] != palette[-16]).any():  # and not padded with one color
        return indices
    colors = palette.astype(np.uint8)
    if (colors == colors[:, :1]).all():
        return colors[:, 0][indices]
    return indices if labels else colors[indices]
