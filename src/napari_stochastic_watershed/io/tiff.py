"""Reading TIFF files: axes and calibration from ImageJ, OME, Zeiss LSM or plain tags."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from .stored import ROLES, UNKNOWN, Stored, choose
from .tiff_pixels import open_tiff, tiff_pixels
from .units import length_ratio, unit_symbol

_PRINT_PIXEL = 20.0
"""A pixel of more micrometers than this, stated in dots per inch or centimeter, is a print setting."""


def read_tiff(path: Path, series: int | None, level: int) -> Stored:
    with open_tiff(path) as tiff:
        images = [at for at, found in enumerate(tiff.series) if at == 0 or not found.keyframe.is_reduced]
        index = images[choose(path, "series", series, len(images))]
        levels = tiff.series[index].levels
        found = levels[choose(path, "level", level, len(levels))]
        axes = "".join(ROLES.get(axis, UNKNOWN) for axis in found.axes)
        stored = Stored(path, tiff_pixels(path, tiff, index, level), axes)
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
    stored.name_channels([channel.get("Name", "") for channel in pixels.findall("{*}Channel")])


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
    if isinstance(labels, list):  # There is one for each plane, so channels' names repeat.
        stored.name_channels([label.partition("\n")[0] for label in dict.fromkeys(labels)])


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
