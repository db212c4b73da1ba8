"""From napari's and Fiji's tables to pixel coordinates in an image."""

import re
from pathlib import Path

import numpy as np

from ..core.feedback import InputError, notify
from ..core.tiles.grid import LARGEST_LABEL, Array
from .record import Image
from .tables import Table, parse_number, read_table
from .units import length_ratio, unit_symbol

_NUMBERED = re.compile(r"(?:axis|centroid)-?([0-9])")
_FIJI_PAIRS = (("x", "y"), ("xm", "ym"))
_FIJI_ROUNDING = 0.00051
"""Fiji prints three decimals."""
# heading: the number of the first plane or time point
_DEPTHS = {"slice": 1, "z": 0}
_TIMES = {"frame": 1, "t": 0}


def read_points(path: Path, image: Image) -> tuple[Array, Array, Array | None]:
    """Each point's time index and pixel coordinates (n, spatial axes), and its label if the table has labels."""
    table = read_table(path, lambda headings: bool(_numbered(headings) or _pair(headings)))
    if table is None:
        raise InputError(
            f"{path.name} has no header line that names coordinates: axis-0 and axis-1 as napari writes, or X and Y "
            "as Fiji does. Add one, and save the table as CSV in UTF-8."
        )
    if "shape-type" in table or "vertex-index" in table:
        raise InputError(
            f"{path.name} holds napari shapes, not points. Save a points layer, or convert the shapes to labels "
            "and save those as TIFF."
        )
    if any(heading.startswith("vector-") for heading in table.headings):
        raise InputError(f"{path.name} holds napari vectors, not points. Save a points layer.")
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
    labels = _labels(table, complete, may_be_titles=not numbered)
    return times[complete].round(), coordinates[complete], labels


def _numbered(headings: list[str]) -> list[str]:
    return sorted(filter(_NUMBERED.fullmatch, headings), key=lambda heading: heading[-1])


def _pair(headings: list[str]) -> tuple[str, str] | None:
    return next((pair for pair in _FIJI_PAIRS if set(pair) <= set(headings)), None)


def _napari_columns(table: Table, headings: list[str], image: Image) -> dict[str, Array]:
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


def _fiji_columns(table: Table, image: Image) -> dict[str, Array]:
    headings = dict(zip("xy", _pair(table.headings) or (), strict=True))
    if "z" in table and "slice" not in table:
        headings["z"] = "z"
    written = {axis: table.numbers(heading, largest=image.length(axis)) for axis, heading in headings.items()}
    scale, origin = _calibration(table, headings, written, image)
    columns = {axis: (values - origin[axis]) / scale[axis] for axis, values in written.items()}
    # Fiji measures areas from the corner of the first pixel, and points, which have no area, from its center.
    areas = [parse_number(text) or 0 for text in table.texts("area")] if "area" in table else None
    on_pixels = all(_whole(columns[axis], _FIJI_ROUNDING / scale[axis]) for axis in "xy")
    shift = np.where(np.array(areas) == 0, 0, 0.5) if areas else 0 if on_pixels else 0.5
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
            raise InputError(
                f"{table.name} has points on several {noun}, but the image has one. Check that they match."
            )
    return columns


def _whole(values: Array, tolerance: float = 0.0) -> bool:
    return not (np.abs(values - values.round()) > tolerance).any()


def _calibration(
    table: Table, headings: dict[str, str], written: dict[str, Array], image: Image
) -> tuple[dict[str, float], dict[str, float]]:
    """The pixel size and origin in the table's unit. Fiji's Results are calibrated, and its other lists are not."""
    pixels = dict.fromkeys("zyx", 1.0), dict.fromkeys("zyx", 0.0)
    scale = pixels[0] | dict(zip(image.spatial_axes, image.spacing or (), strict=False))
    origin = pixels[1] | dict(zip(image.spatial_axes, image.origin or (), strict=False))
    if stated := table.units.get(headings["x"]):
        if unit_symbol(stated) is None:
            return pixels
        ratio = length_ratio(image.unit or stated, stated)
        if ratio is None or image.spacing is None:
            raise InputError(
                f"{table.name} is in {stated}, but the image is in {image.unit or 'pixels'}. "
                "Give the image's --spacing, or a table in pixels."
            )
        return {axis: step * ratio for axis, step in scale.items()}, {axis: at * ratio for axis, at in origin.items()}
    calibrated = scale, origin
    if all((scale[axis], origin[axis]) == (1, 0) for axis in written):
        return pixels

    def share_inside(reading: tuple[dict[str, float], dict[str, float]]) -> float:
        placed = {axis: (values - reading[1][axis]) / reading[0][axis] for axis, values in written.items()}
        outside = [(values < -0.5) | (values > image.length(axis)) for axis, values in placed.items()]
        return 1 - np.sum(np.any(outside, axis=0)) / max(1, len(table.rows))

    whole = all(map(_whole, written.values()))
    usual, other = (pixels, calibrated) if whole else (calibrated, pixels)
    if share_inside(other) < 1:
        return usual
    if share_inside(usual) < 0.5:
        notify(f"{table.name} fits the image only in {'calibrated units' if whole else 'pixels'}, and is read so.")
        return other
    either = whole and all(_whole((written[axis] - origin[axis]) / scale[axis], 1e-6) for axis in "xy")
    # A spacing with no unit is the user's, which Fiji may or may not have known.
    either |= not whole and image.spacing is not None and image.unit is None
    if table.rows and (either or share_inside(usual) < 1):
        unit = image.unit or "µm"
        raise InputError(
            f"{table.name} may be in pixels or in the image's unit. Rename its X column 'X (px)' or 'X ({unit})'."
        )
    return usual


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
