"""The tables and the report of a whole folder, made from its summaries one at a time."""

import csv
import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..core.feedback import notify, report, stage
from ..core.measure import length_power
from ..core.tiles.grid import Array
from ..io.atomic import atomic, remove
from ..io.table_writer import BYTE_ORDER_MARK, heading_line, table_lines
from ..io.units import length_ratio
from .destinations import AFTER_CORRECTIONS
from .report_page import report_page
from .summaries import BINS_PER_OCTAVE, FOLDER, Summary, read_summaries

_TEXTS = ("file", "image", "name", "unit")
#: An image is called unusual from so many robust deviations on. Smaller differences than the second number never are.
_UNUSUAL, _LEAST_SPREAD = 3.5, 0.05
_TRAITS = {
    "objects": ("fewer objects", "more objects"),
    "median_diameter": ("smaller objects", "larger objects"),
    "area": ("less area covered", "more area covered"),
    "volume": ("less volume filled", "more volume filled"),
}


@stage("Writing the folder's tables")
def write_overview(output: Path, *, overwrite: bool = False) -> None:
    """`objects.csv` or `classes.csv`, `images.csv` and `report.html`, in the unit of the first calibrated image."""
    summaries = read_summaries(output)
    units = [own.unit for own in summaries if own.unit]
    unit = next((own for own in units if length_ratio(own, "m")), units[0] if units else "")
    if strays := [own.file for own in summaries if own.unit and _ratio(own, unit) is None]:
        notify(f"{len(strays)} image(s), such as {strays[0]}, have no pixel size in {unit}. See the column `unit`.")
    images = [_converted(own, unit) for own in summaries]
    for name, key in ("objects.csv", "objects"), ("classes.csv", "classes"):
        if chosen := [own for own in summaries if key in own.totals]:
            _replace(output / name, _all_lines(output, chosen, unit), overwrite)
        elif (output / name).exists() and _seal(output / name).exists():  # its results are gone
            remove(output / name)
    totals = list(dict.fromkeys(name for own in images for name in own.totals)) or ["objects"]
    columns: dict[str, Any] = {"file": [own.file for own in images], "image": [own.image for own in images]}
    columns |= {name: np.array([own.totals.get(name) for own in images], object) for name in totals}
    columns |= {"unit": [own.unit for own in images], "status": [_status(own) for own in images]}
    columns |= {"notices": [" ".join(own.notices) for own in images], "error": [own.error for own in images]}
    _replace(output / "images.csv", [BYTE_ORDER_MARK, heading_line(columns), table_lines(columns)], overwrite)
    page = report_page(output.absolute().name, images, unusual_first(images), lambda own: own.part(output, "thumbnail"))
    _replace(output / "report.html", (part.encode(errors="replace") for part in page), overwrite)


def unusual_first(images: Sequence[Summary]) -> list[tuple[Summary, str]]:
    """Failures, and then the others by how far they lie from the median; with words for what is unusual."""
    scores, reasons = np.array([np.inf if own.error else 0.0 for own in images]), [""] * len(images)
    shares = {
        name: (f"less of {name[6:]}", f"more of {name[6:]}")
        for own in images
        for name in own.totals
        if name.startswith("share_")
    }
    for name, words in (_TRAITS | shares).items():
        values = np.array([own.totals.get(name, np.nan) for own in images], float)
        if np.isnan(values).all():
            continue
        logs = np.log(values + 0.01 * (np.nanmedian(values) or 1))
        offsets = logs - np.nanmedian(logs)
        deviations = np.nan_to_num(offsets / max(1.48 * np.nanmedian(abs(offsets)), _LEAST_SPREAD))
        for at in np.flatnonzero(abs(deviations) > np.maximum(scores, _UNUSUAL)):
            reasons[at] = reasons[at] or f"{words[int(deviations[at] > 0)]} than the rest".capitalize()
        scores = np.maximum(scores, abs(deviations))
    return [(images[at], reasons[at]) for at in np.argsort(-scores, kind="stable")]


def _status(summary: Summary) -> str:
    return "failed" if summary.error else "corrected" if summary.provenance.endswith(AFTER_CORRECTIONS) else "done"


def _ratio(summary: Summary, unit: str) -> float | None:
    return 1.0 if summary.unit == unit else length_ratio(summary.unit, unit)


def _converted(summary: Summary, unit: str) -> Summary:
    if not summary.unit or summary.unit == unit or (ratio := _ratio(summary, unit)) is None:
        return summary
    totals = {
        name: own * ratio**power if (power := length_power(name.removeprefix("median_"))) else own
        for name, own in summary.totals.items()
    }
    shift = round(BINS_PER_OCTAVE * np.log2(ratio))
    diameters = {number + shift: count for number, count in summary.diameters.items()}
    return summary.model_copy(update={"unit": unit, "totals": totals, "diameters": diameters})


def _all_lines(output: Path, summaries: Sequence[Summary], unit: str) -> Iterator[bytes]:
    columns = tuple(dict.fromkeys(name for own in summaries for name in own.columns))
    yield BYTE_ORDER_MARK + heading_line(columns)
    for done, own in enumerate(summaries):
        report(done / len(summaries))
        lines, ratio = own.part(output, "table"), _ratio(own, unit)
        if lines and (own.columns != columns or (ratio and own.unit != unit)):
            cells = dict(
                zip(own.columns, zip(*csv.reader(io.StringIO(lines.decode(), newline="")), strict=True), strict=True)
            )
            blank = ("",) * len(cells["unit"])
            cells["unit"] = (unit,) * len(blank) if ratio else cells["unit"]
            lines = table_lines({name: _column(name, cells.get(name, blank), ratio or 1.0) for name in columns})
        yield lines


def _column(name: str, cells: Sequence[str], ratio: float) -> Array:
    if name in _TEXTS:
        return np.array(cells)
    if all(map(str.isdecimal, cells)):
        return np.array(cells).astype(np.int64)
    return np.array([cell or "nan" for cell in cells]).astype(float) * ratio ** length_power(name)


def _replace(path: Path, parts: Iterable[bytes], overwrite: bool) -> None:
    """A file that we did not write as it is now belongs to the user, and ours goes beside it."""
    while path.exists() and not (overwrite or _seal(path).exists()):
        former, path = path, path.with_stem(f"{path.stem}_new")
        notify(f"{former.name} was changed by someone, so it stays. The current one is {path.name}.")
    with atomic(path) as draft:
        with draft.open("wb") as file:
            file.writelines(parts)
        # Sealed before it appears, so that a crash in between leaves no file that passes for the user's.
        (seal := _seal(draft, path)).parent.mkdir(exist_ok=True)
        seal.touch()
    for old in set(seal.parent.glob(f".{path.name}-*")) - {seal}:
        with suppress(OSError):
            old.unlink()


def _seal(content: Path, path: Path | None = None) -> Path:
    path = path or content
    with content.open("rb") as file:
        return path.parent / FOLDER / f".{path.name}-{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"
