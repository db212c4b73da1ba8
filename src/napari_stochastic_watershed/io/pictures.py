"""Reading PNG and JPEG files. They are never calibrated: their dots per inch are a print setting."""

from pathlib import Path

import numpy as np
from imagecodecs import png_decode
from PIL import JpegImagePlugin, PngImagePlugin

from ..core.feedback import InputError
from ..core.memory import require_memory
from ..core.tiles.grid import Array
from .stored import Stored


def read_picture(path: Path, *, labels: bool = False) -> Stored:
    """Read by content, whatever the suffix. In `labels`, a palette's colors only serve to show the values."""
    with path.open("rb") as file:
        is_png = file.read(4) == b"\x89PNG"
    # Pillow's own `open` refuses more than 179 million pixels, which scans exceed; memory is our limit.
    kind = PngImagePlugin.PngImageFile if is_png else JpegImagePlugin.JpegImageFile
    with kind(path) as picture:
        picture.verify()
    with kind(path) as picture:
        needed = picture.width * picture.height * 4 * len(picture.getbands())
        require_memory(needed, f"Reading {path.name}", "Convert it to OME-Zarr.")
        if getattr(picture, "is_animated", False):
            raise InputError(f"{path.name} is an animation. Save its frames as a TIFF stack.")
        if is_png and ";16" in str(picture.tile[0][3]):  # Pillow would cut color to 8 bits.
            pixels = png_decode(path.read_bytes())
        else:
            pixels = np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture)
        if picture.mode == "P":
            pixels = _through_palette(pixels, np.reshape(picture.getpalette() or [], (-1, 3)), labels=labels)
    if pixels.ndim == 3 and pixels.shape[2] == 2:
        pixels = pixels[..., 0]
    return Stored(path, pixels, "yxc"[: pixels.ndim], rgb=pixels.ndim == 3)


def _through_palette(indices: Array, palette: Array, *, labels: bool) -> Array:
    """A smooth palette is a look-up table over intensities, as Fiji saves it; any other holds the picture's colors."""
    is_smooth = len(palette) == 256 and np.abs(np.diff(palette, axis=0)).max() <= 32
    if is_smooth and (palette[-1] != palette[-16]).any():  # and not padded with one color
        return indices
    colors = palette.astype(np.uint8)
    if (colors == colors[:, :1]).all():
        return colors[:, 0][indices]
    return indices if labels else colors[indices]
