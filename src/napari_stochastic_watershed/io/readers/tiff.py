"""Reading TIFF files, whole slides among them: which series are images, and which samples are colors."""

from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from ..further_axes import POSITION, position_count, roles
from ..lazy import take
from ..reading import Choice
from ..stored import Stored
from .tiff_metadata import note_metadata
from .tiff_pixels import open_tiff, tiff_pixels

# Wavelength, lifetime and exposure; tile, mosaic, position or phase, angle, and a mosaic's column and row.
_ROLES = dict.fromkeys("EHL", "c") | dict.fromkeys("RMPAJK", POSITION)
_SLIDE_KINDS = ("svs", "ndpi", "qpi")


def read(choice: Choice) -> Stored:
    with open_tiff(choice.path) as tiff:
        # Previews, and a slide's label and overview, are not the specimen.
        others = [] if tiff.series[0].kind in _SLIDE_KINDS else list(enumerate(tiff.series))[1:]
        images = [0, *(at for at, series in others if not series.keyframe.is_reduced)]
        counts = [position_count(roles(tiff.series[at].axes, _ROLES), tiff.series[at].shape) for at in images]
        index = images[choice.image_among(counts)]
        levels = tiff.series[index].levels
        found = levels[choice.level_among(len(levels))]
        stored = Stored(choice.path, tiff_pixels(choice.path, tiff, index, choice.level), roles(found.axes, _ROLES))
        if "S" in found.axes:
            _note_samples(stored, tiff, found)
        note_metadata(stored, tiff, index)
    for axis, full, reduced in zip(roles(found.axes), levels[0].shape, found.shape, strict=False):
        if axis in stored.steps and full != reduced:
            stored.origins[axis] += stored.steps[axis] * (full / reduced - 1) / 2
            stored.steps[axis] *= full / reduced
    return stored


def _note_samples(stored: Stored, tiff: Any, series: Any) -> None:
    page, axis = series.keyframe, series.axes.index("S")
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    is_color = page.photometric == PHOTOMETRIC.RGB or decoded_to_rgb
    has_alpha = page.extrasamples in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    # tifffile marks any array of three or four planes or channels as RGB, unless it is told their role.
    if is_color and series.kind == "shaped" and "axes" not in tiff.shaped_metadata[0]:
        if not series.axes.endswith("S"):
            stored.doubt = f"has {page.samplesperpixel} planes that may be colors (cyx), slices (zyx) or times (tyx)"
        has_alpha = has_alpha and not stored.doubt and _is_opacity(take(stored.data, axis, -1))
    stored.rgb = is_color and (has_alpha or not page.extrasamples)
    if has_alpha and not is_color and POSITION not in stored.axes and stored.axes.count("c") == 1:
        stored.set_alpha_apart()


def _is_opacity(values: Any) -> bool:
    """Most pixels are clear or opaque, as those of a channel are not. The middle row tells."""
    row = values[..., values.shape[-2] // 2, :]
    return bool(np.isin(row, (0, 1, 255, 65535)).mean() > 0.5 and (row.max() in (0, 1, 255, 65535)))
