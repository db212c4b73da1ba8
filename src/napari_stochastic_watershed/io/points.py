"""From napari's and Fiji's tables to pixel coordinates in an image."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.feedback import InputError, notify
from ..core.points import Markers
from ..core.tiles.grid import LARGEST_LABEL, Array
from .record import Image
from .tables import Table, parse_number, read_table
from .units import length_ratio, unit_symbol

Columns = dict[str, Array]

_NUMBERED = re.compile(r"(?:axis|centroid)-?([0-9])")
_FIJI_PAIRS = (("x", "y"), ("xm", "ym"))
_FIJI_ROUNDING = 0.00051
"""Fiji prints three decimals."""
_LEAST_SHARE_INSIDE = 0.5
"""With fewer of its points in the image, a table is not in that unit."""
# heading: the number of the first plane or time point
_DEPTHS = {"slice": 1, "z": 0}
_TIMES = {"frame": 1, "t": 0}


@dataclass(frozen=True, eq=False)
class Points:
    """Each point's time index and pixel coordinates (n, spatial axes), and its label if the table has labels."""

    times: Array
    coordinates: Array
    labels: Array | None

    def at(self, time: int = 0) -> Markers:
        rows = np.flatnonzero(self.times == time)
        labels = np.arange(1, len(rows) + 1, dtype=np.int32) if self.labels is None else self.labels[rows]
        return Markers(self.coordinates[rows], labels)


def read_points(path: Path, image: Image) -> Points:
    table = read_table(path, lambda headings: bool(_numbered(headings) or _pair(headings)))
    if table is None:
        raise InputError(
            f"{path.name} has no header line that names coordinates: axis-0 and axis-1 as napari writes, or X and Y "
            "as Fiji does. Add one, and save the table as CSV in UTF-8."
        )
    for starts, kind in (("vertex-index", "shape-type"), "shapes"), ("vector-", "vectors"):
        if any(heading.startswith(starts) for heading in table.headings):
            raise InputError(f"{path.name} holds napari {kind}, not points. Save a points layer, or labels as TIFF.")
    numbered = _numbered(table.headings)
    columns = _napari_columns(table, numbered, image) if numbered else _fiji_columns(table, image)
    zeros = np.zeros(len(table.rows))
    times = columns.get("t", zeros)
    coordinates = np.stack([columns.get(axis, zeros) for axis in image.spatial_axes], axis=1)
    complete = ~np.isnan(times) & ~np.isnan(coordinates).any(axis=1)
    if not complete.any():
        raise InputError(f"{path.name} holds no point with all its coordinates. Save it again with its points.")
    if not complete.all():
        lines = ", ".join(str(table.lines[row]) for row in np.flatnonzero(~complete)[:5])
        notify(
            f"{path.name}: skipped {np.sum(~complete)} row(s) with an empty coordinate, starting at line(s) {lines}."
        )
    times = times[complete].round()
    if stray := np.count_nonzero((times < 0) | (times >= image.frame_count)):
        notify(f"{path.name}: skipped {stray} point(s) outside the image's {image.frame_count} time point(s).")
    return Points(times, coordinates[complete], _labels(table, complete, may_be_titles=not numbered))


def _numbered(headings: list[str]) -> list[str]:
    return sorted(filter(_NUMBERED.fullmatch, headings), key=lambda heading: heading[-1])


def _pair(headings: list[str]) -> tuple[str, str] | None:
    return next((pair for pair in _FIJI_PAIRS if set(pair) <= set(headings)), None)


def _napari_columns(table: Table, headings: list[str], image: Image) -> Columns:
    """napari gives pixel coordinates along the axes that it showed, which may or may not include the channel's."""
    if [int(heading[-1]) for heading in headings] != list(range(len(headings))):
        raise InputError(f"{table.name} has the columns {', '.join(headings)}. Give each axis once, from axis-0 on.")
    choices = [image.labels_axes] if image.rgb else [image.labels_axes, image.axes]
    choices = [kept for axes in choices for kept in (axes, "".join(axis for axis in axes if image.length(axis) > 1))]
    axes = next((axes for axes in choices if len(axes) == len(headings)), None)
    if axes is None:
        raise InputError(
            f"The points in {table.name} have {len(headings)} coordinates, but the image has the axes "
            f"{image.labels_axes}, with shape {image.labels_shape}. Give points placed on this image."
        )
    return {
        axis: table.numbers(heading, largest=image.length(axis)) for axis, heading in zip(axes, headings, strict=True)
    }


def _fiji_columns(table: Table, image: Image) -> Columns:
    headings = dict(zip("xy", _pair(table.headings) or (), strict=True))
    if "z" in table and "slice" not in table:
        headings["z"] = "z"
    written = {axis: table.numbers(heading, largest=image.length(axis)) for axis, heading in headings.items()}
    columns, pixel_width = _in_pixels(table, written, table.units.get(headings["x"]), image)
    # Fiji measures areas from the corner of the first pixel, and points, which have no area, from its center.
    areas = [parse_number(text) or 0 for text in table.texts("area")] if "area" in table else None
    on_pixels = all(_whole(columns[axis], _FIJI_ROUNDING / pixel_width) for axis in "xy")
    shift = (
        np.where(np.array(areas) == 0, 0, 0.5) if areas else 0.5 if _has_fijis_columns(table) and not on_pixels else 0
    )
    columns |= {axis: columns[axis] - shift for axis in "xy"}
    for axis, names in (("z", _DEPTHS), ("t", _TIMES)):
        heading = next(filter(table.__contains__, names), None)
        if heading and axis not in columns:
            columns[axis] = table.numbers(heading) - names[heading]
            for row in np.flatnonzero(columns[axis] < 0)[: names[heading]]:
                raise table.fault(row, f"{heading} counts from 1, as in Fiji. If it counts from 0, name it {axis}")
    # In a stack with one extra axis, Fiji may call the position Slice whatever that axis is.
    for axis, other, heading in (("t", "z", "slice"), ("z", "t", "frame")):
        if axis not in columns and heading in table and image.length(axis) > 1 == image.length(other):
            columns[axis] = columns.pop(other)
    for axis, heading, noun in (("z", "Slice", "planes"), ("t", "Frame", "time points")):
        if axis not in columns and image.length(axis) > 1:
            raise InputError(
                f"The image has {image.length(axis)} {noun}, but {table.name} has no {heading} column. "
                "In Fiji, tick Stack position in Set Measurements."
            )
        if axis in columns and axis not in image.axes and (columns[axis] >= 0.5).any():
            raise InputError(f"{table.name} has points on several {noun}, but the image has one. Give its own points.")
    return columns


def _whole(values: Array, tolerance: float = 0.0) -> bool:
    return not (np.abs(values - values.round()) > tolerance).any()


def _in_pixels(table: Table, written: Columns, unit: str | None, image: Image) -> tuple[Columns, float]:
    """The coordinates, and a pixel's width in the table's unit. Fiji's Results are calibrated; its lists are not."""
    if (unit and unit_symbol(unit) is None) or not (unit or image.spacing or image.origin):
        return written, 1.0
    ratio = length_ratio(unit, image.unit or unit) if unit else 1.0
    if ratio is None or (unit and image.spacing is None):
        raise InputError(
            f"{table.name} is in {unit}, but the image is in {image.unit or 'pixels'}. "
            "Give its pixel size (--spacing), or a table in pixels."
        )
    scale = dict(zip(image.spatial_axes, image.spacing or (), strict=False))
    origin = dict(zip(image.spatial_axes, image.origin or (), strict=False))
    placed = {axis: (values * ratio - origin.get(axis, 0)) / scale.get(axis, 1) for axis, values in written.items()}
    pixels, calibrated = (written, 1.0), (placed, scale.get("x", 1) / ratio)
    if unit or all(np.array_equal(placed[axis], written[axis], equal_nan=True) for axis in written):
        return calibrated
    whole = all(map(_whole, written.values()))
    usual, other = (pixels, calibrated) if whole else (calibrated, pixels)
    inside, others = (_share_inside(columns, image) for columns, _ in (usual, other))
    # Fiji's whole numbers are pixels, unless whole pixels give them too. A spacing with no unit is not Fiji's.
    is_clear = not all(_whole(placed[axis], 1e-6) for axis in "xy") if whole else image.unit is not None
    is_clear &= _has_fijis_columns(table) and not {"X", "XM"}.isdisjoint(table.spelled) and inside >= others
    if min(inside, others) >= _LEAST_SHARE_INSIDE and table.rows and not is_clear:
        rename = f"Rename its X column 'X (px)' or 'X ({image.unit or 'µm'})'."
        raise InputError(f"{table.name} may be in pixels or in the image's unit. {rename}")
    if others > inside:
        notify(f"{table.name} fits the image only in {'calibrated units' if whole else 'pixels'}, and is read so.")
        return other
    return usual


def _has_fijis_columns(table: Table) -> bool:
    """Rows numbered from 1 under no heading, or measurements by Fiji's names."""
    is_numbered = not table.headings[0] and all(row[0] != "0" for row in table.rows)
    return is_numbered or "area" in table or "xm" in table


def _share_inside(columns: Columns, image: Image) -> float:
    outside = np.any([(values < -0.5) | (values > image.length(axis)) for axis, values in columns.items()], axis=0)
    return 1 - np.sum(outside) / max(1, np.size(outside))


def _labels(table: Table, rows: Array, *, may_be_titles: bool) -> Array | None:
    heading = next(filter(table.__contains__, ("label", "labels")), None)
    if heading is None:
        return None
    texts = table.texts(heading)
    values = np.array([-1 if text.lower() == "background" else parse_number(text) for text in texts], float)
    # Fiji's own Label column holds the image's title.
    if np.isnan(values[rows]).all() and (may_be_titles or not any(texts)):
        return None
    valid = (values == values.round()) & ((values == -1) | ((values >= 1) & (values <= LARGEST_LABEL)))
    for row in np.flatnonzero(rows & ~valid):
        raise table.fault(
            row,
            f"the label is {texts[row][:40]!r}. Use whole numbers from 1, or -1 for background, or rename the column",
        )
    return values[rows].astype(np.int32)
