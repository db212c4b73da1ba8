"""Reading TIFF files: axes and calibration from ImageJ, OME, Zeiss LSM or plain tags."""

import json
import math
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from .stored import UNKNOWN, Stored, choose, damaged
from .tiff_pixels import TiffPixels, open_tiff
from .units import length_ratio, unit_symbol

EAGER_BYTES = 1 << 25
"""Smaller files are read at once."""

_ROLES = {"T": "t", "C": "c", "S": "c", "Z": "z", "Y": "y", "X": "x"}
_PRINT_PIXEL = 20.0
"""A pixel of more micrometers than this, stated in dots per inch or centimeter, is a print setting."""


def read_tiff(path: Path, series: int | None, level: int) -> Stored:
    with open_tiff(path) as tiff:
        # Planes that tifffile appended one by one are a series each to it, and a stack to everyone else.
        if not (
            tiff.is_shaped
            and len(tiff.series) > 1
            and len({(s.shape, len(s)) for s in tiff.series}) == 1 == len(tiff.series[0])
        ):
            return _read(path, tiff, series, level, {})
    with open_tiff(path, is_shaped=False) as tiff:
        return _read(path, tiff, series, level, {"is_shaped": False})


def _read(path: Path, tiff: Any, series: int | None, level: int, flags: dict[str, bool]) -> Stored:
    _check_complete(path, tiff)
    images = [at for at, found in enumerate(tiff.series) if at == 0 or not found.keyframe.is_reduced]
    index = images[choose(path, "series", series, len(images))]
    levels = tiff.series[index].levels
    found = levels[choose(path, "level", level, len(levels))]
    pixels = TiffPixels(path, tiff, index, level, flags)
    axes = "".join(_ROLES.get(axis, UNKNOWN) for axis in found.axes)
    stored = Stored(path, pixels[...] if found.nbytes <= EAGER_BYTES else pixels, axes)
    _note_color(stored, tiff, found)
    if found.kind == "ome":
        _note_ome(stored, tiff.ome_metadata, index)
    elif found.kind == "lsm":
        for axis in "xyz":
            stored.calibrate(axis, tiff.lsm_metadata[f"VoxelSize{axis.upper()}"] * 1e6, "µm")
        stored.calibrate("t", tiff.lsm_metadata["TimeIntervall"], "s")
    elif tiff.is_imagej:
        _note_imagej(stored, tiff.imagej_metadata, tiff.pages.first)
    else:
        _note_resolution(stored, levels[0].keyframe)
    for axis, full, reduced in zip(axes, levels[0].shape, found.shape, strict=False):
        if axis in stored.steps and full != reduced:
            stored.origins[axis] += stored.steps[axis] * (full / reduced - 1) / 2
            stored.steps[axis] *= full / reduced
    return stored


def _check_complete(path: Path, tiff: Any) -> None:
    """Refuse a file with fewer planes than it promises; tifffile would return those that are left."""
    if not tiff.series:
        raise damaged(path, "it holds no image")
    first = tiff.series[0]
    if tiff.is_shaped and tiff.pages.first.shaped_description.startswith("{"):
        promised = math.prod(json.loads(tiff.pages.first.shaped_description)["shape"])
    elif tiff.is_imagej and first.kind != "imagej":
        promised = tiff.imagej_metadata.get("images", 1) * first.keyframe.size
    else:
        promised = 0
    if first.size < promised:
        raise damaged(path, "some of its planes are missing")
    if first.kind not in ("imagej", "lsm") and len(tiff.pages):
        tiff.filehandle.seek(tiff.pages.next_page_offset)
        if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
            raise damaged(path, "it ends before its last plane")


def _note_color(stored: Stored, tiff: Any, series: Any) -> None:
    page = series.keyframe
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    if "S" not in series.axes or not (page.photometric == PHOTOMETRIC.RGB or decoded_to_rgb):
        return
    # tifffile marks any array of three or four planes as RGB, unless it is told their role.
    if series.kind == "shaped" and not series.axes.endswith("S") and "axes" not in tiff.shaped_metadata[0]:
        stored.doubt = f"has {page.samplesperpixel} planes that may be colors (cyx), slices (zyx) or time points (tyx)"
        stored.rgb = page.samplesperpixel == 3
    elif "C" not in series.axes:
        stored.rgb = page.extrasamples in ((), (EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))


def _note_ome(stored: Stored, xml: str, index: int) -> None:
    pixels = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")[index]
    for axis in "xyz":
        key = f"PhysicalSize{axis.upper()}"
        stored.calibrate(axis, pixels.get(key), pixels.get(f"{key}Unit", "µm"))
    stored.calibrate("t", pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    names = tuple(channel.get("Name", "") for channel in pixels.findall("{*}Channel"))
    if any(names) and stored.axes.count("c") == 1 and len(names) == stored.data.shape[stored.axes.index("c")]:
        stored.channel_names = names


def _note_imagej(stored: Stored, metadata: dict[str, Any], page: Any) -> None:
    stored.calibrate("t", metadata.get("finterval"), metadata.get("tunit", "s"))
    unit = unit_symbol(metadata.get("unit"))
    steps = _pixel_sides(page)
    if unit == "inch" and steps["x"] * 25400 > _PRINT_PIXEL:
        return
    if unit is None and page.tags.valueof("ResolutionUnit") in (RESUNIT.INCH, RESUNIT.CENTIMETER):
        _note_resolution(stored, page)
        return
    # ImageJ leaves out a depth of 1, also where it was never set and is absurd, as 1 cm is beside pixels of 1 µm.
    if "spacing" in metadata or 0.01 <= steps["x"] <= 10:
        steps["z"] = abs(float(metadata.get("spacing", 1.0)))
    for axis, step in steps.items():
        stored.calibrate(axis, step, metadata.get(f"{axis}unit", unit), -float(metadata.get(f"{axis}origin", 0)) * step)
    labels = metadata.get("Labels")
    if "c" in stored.axes and isinstance(labels, list):
        count = stored.data.shape[stored.axes.index("c")]
        if len(set(labels)) == len(set(labels[:count])) == count:
            stored.channel_names = tuple(label.partition("\n")[0] for label in labels[:count])


def _note_resolution(stored: Stored, page: Any) -> None:
    unit = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm", RESUNIT.MILLIMETER: "mm", RESUNIT.MICROMETER: "µm"}
    micrometers = length_ratio(unit.get(page.resolutionunit), "µm")
    steps = _pixel_sides(page)
    if micrometers and steps["x"] * micrometers <= _PRINT_PIXEL:
        for axis, step in steps.items():
            stored.calibrate(axis, step * micrometers, "µm")


def _pixel_sides(page: Any) -> dict[str, float]:
    ratios = {axis: page.tags.valueof(f"{axis.upper()}Resolution", (1, 1)) for axis in "xy"}
    return {axis: ratio[1] / ratio[0] if all(ratio) else 1.0 for axis, ratio in ratios.items()}
