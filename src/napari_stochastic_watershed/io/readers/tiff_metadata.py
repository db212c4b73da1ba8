"""A TIFF file's calibration and channel names, in the manner of the program that wrote it."""

import re
from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT

from ..stored import Stored
from ..units import length_ratio, unit_symbol

_TAG_UNITS = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm", RESUNIT.MILLIMETER: "mm", RESUNIT.MICROMETER: "µm"}
_MICROMETERS_IN_AN_INCH = 25400
#: In micrometers. A pixel above the first is a print setting if it is given in inches, or amounts to one of the
#: usual dots per inch. One above the second is a placeholder.
_PRINT_PIXEL, _LARGEST_PIXEL = 20, 900
_USUAL_DOTS = (72, 75, 96, 100, 120, 144, 150, 180, 200, 220, 240, 300, 350, 400, 600, 1200)


def note_metadata(stored: Stored, tiff: Any, index: int) -> None:
    series = tiff.series[index]
    if series.kind == "ome" or (series.kind == "mmstack" and tiff.ome_metadata):
        _note_ome(stored, tiff.ome_metadata, index)
    elif series.kind == "lsm":
        _note_lsm(stored, tiff.lsm_metadata)
    elif tiff.is_imagej:
        _note_imagej(stored, tiff.imagej_metadata, tiff.pages.first)
    elif tiff.is_svs and (aperio := re.search(r"\|\s*MPP\s*=\s*([0-9]+[.,]?[0-9]*)", series.keyframe.description)):
        for axis in "xy":
            stored.calibrate(axis, aperio[1].replace(",", "."), "µm")
    else:
        _note_resolution(stored, series.keyframe)
    if series.kind == "qpi":
        pages = [ElementTree.fromstring(page.description) for page in series]
        stored.name_channels([page.findtext("Biomarker") or page.findtext("Name", "") for page in pages])


def _note_ome(stored: Stored, xml: str, index: int) -> None:
    pixels = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")[index]
    for axis in "xyz":
        key = f"PhysicalSize{axis.upper()}"
        stored.calibrate(axis, pixels.get(key), pixels.get(f"{key}Unit", "µm"))
    stored.calibrate("t", pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    stored.name_channels([channel.get("Name", "") for channel in pixels.findall("{*}Channel")])


def _note_lsm(stored: Stored, metadata: dict[str, Any]) -> None:
    for axis in "xyz":
        stored.calibrate(axis, metadata[f"VoxelSize{axis.upper()}"] * 1e6, "µm")
    stored.calibrate("t", metadata["TimeIntervall"], "s")
    stored.name_channels((metadata.get("ChannelColors") or {}).get("ColorNames", ()))


def _note_imagej(stored: Stored, metadata: dict[str, Any], page: Any) -> None:
    stored.calibrate("t", metadata.get("finterval"), metadata.get("tunit", "s"))
    if isinstance(labels := metadata.get("Labels"), list):  # There is one for each plane, so channels' names repeat.
        stored.name_channels([label.partition("\n")[0] for label in dict.fromkeys(labels)])
    if "SCIFIO" in metadata and "scales" in metadata:
        _note_scifio(stored, metadata)
        return
    unit, tag_unit = unit_symbol(metadata.get("unit")), _TAG_UNITS.get(page.tags.valueof("ResolutionUnit"))
    steps = _pixel_sides(page)
    if unit is None and tag_unit:
        _note_resolution(stored, page)
        return
    if unit == "inch" and _is_print_setting(steps["x"], unit):
        return
    # Micro-Manager counts pixels per centimeter, whatever unit it names.
    if tag_unit == "cm" or (tag_unit and not _is_print_setting(steps["x"], tag_unit)):
        steps = {axis: step * (length_ratio(tag_unit, unit) or 1) for axis, step in steps.items()}
    # ImageJ leaves out a depth of 1, also where it was never set and is absurd, as 1 cm is beside pixels of 1 µm.
    if "spacing" in metadata or 0.01 <= steps["x"] <= 10:
        steps["z"] = float(metadata.get("spacing", 1.0))
    for axis, step in steps.items():
        origin = -float(metadata.get(f"{axis}origin", 0)) * abs(step)
        stored.calibrate(axis, step, metadata.get(f"{axis}unit", unit), origin)


def _note_scifio(stored: Stored, metadata: dict[str, Any]) -> None:
    lists = (str(metadata.get(key, "")).split(",") for key in ("axes", "scales", "units"))
    for name, step, unit in zip(*lists, strict=False):
        if name in ("X", "Y", "Z") or (name == "Time" and unit != "null"):
            stored.calibrate(name[0].lower(), step, None if unit == "null" else unit)


def _note_resolution(stored: Stored, page: Any) -> None:
    unit, steps = _TAG_UNITS.get(page.resolutionunit), _pixel_sides(page)
    if unit and not _is_print_setting(steps["x"], unit):
        for axis, step in steps.items():
            stored.calibrate(axis, step * (length_ratio(unit, "µm") or 1), "µm")


def _is_print_setting(step: float, unit: str) -> bool:
    pixel = step * (length_ratio(unit, "µm") or 1)
    is_usual = any(abs(dots * pixel / _MICROMETERS_IN_AN_INCH - 1) < 0.015 for dots in _USUAL_DOTS)
    return pixel > _PRINT_PIXEL and (unit == "inch" or is_usual or pixel > _LARGEST_PIXEL)


def _pixel_sides(page: Any) -> dict[str, float]:
    ratios = {axis: page.tags.valueof(f"{axis.upper()}Resolution", (1, 1)) for axis in "xy"}
    return {axis: ratio[1] / ratio[0] if all(ratio) else 1.0 for axis, ratio in ratios.items()}
