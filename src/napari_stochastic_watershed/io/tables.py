"""Tables of numbers as people save them: any common separator, decimal commas, titles, and empty rows."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from ..core.feedback import InputError
from ..core.tiles.grid import Array
from .reading import reading

_SEPARATORS = ",;\t| "
_TITLE_LINES = 200
_LARGEST_NUMBER = 1e100
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
_SUMMARIES = ("total", "totals", "grand total", "sum", "average", "mean", "median", "sd", "min", "max")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}(?P<mark>[.,' \u00a0\u202f’])[0-9]{3}((?!(?P=mark))[.,][0-9]*)?")
_HEADING = re.compile(r"(?P<name>[^(\[]*)(?:[(\[](?P<unit>[^)\]]*)[)\]])?")


@dataclass(frozen=True)
class Table:
    """Text cells by column, under `headings` in lower case. `units` holds what follows a name in brackets."""

    name: str
    headings: list[str]
    spelled: list[str]
    units: dict[str, str]
    rows: list[list[str]]
    lines: list[int]

    def __contains__(self, heading: str) -> bool:
        return heading in self.headings

    def texts(self, heading: str) -> list[str]:
        if self.headings.count(heading) > 1:
            raise InputError(f"{self.name} has several columns named {heading!r}. Keep one of them.")
        column = self.headings.index(heading)
        return [row[column] if column < len(row) else "" for row in self.rows]

    def numbers(self, heading: str, *, largest: float = 0) -> Array:
        """A column as floats, NaN where empty. Values up to `largest` are plausible, which tells 1,234 from 1.234."""
        texts = self.texts(heading)
        parsed = list(map(parse_number, texts))
        if None in parsed:
            row = parsed.index(None)
            raise self.fault(row, f"{heading} is {texts[row][:40]!r}, which is no usable number. Correct or clear it")
        values = np.array(parsed, float)
        marked = [row for row, text in enumerate(texts) if "," in text or "." in text]
        # A mark before exactly three digits may separate thousands, unless all numbers have it as Fiji writes them.
        suspect = len(marked) < sum(map(bool, texts)) or any("," in text for text in texts)
        plausible = (_GROUPED.fullmatch(texts[row]) and abs(values[row]) * 1000 <= largest for row in marked)
        if marked and suspect and all(plausible):
            raise self.fault(
                marked[0],
                f"{heading} is {texts[marked[0]]!r}, which may be thousands or decimals. "
                "Save without thousands separators, or with another number of decimals",
            )
        return values

    def fault(self, row: int | np.integer, cause: str) -> InputError:
        return InputError(f"{self.name}, line {self.lines[row]}: {cause}.")


def parse_number(text: str) -> float | None:
    """A cell's value: NaN if it is missing, and None if it is no number."""
    if text.lower() in _MISSING:
        return np.nan
    text = text.replace("−", "-").removeprefix("'")
    grouped = _GROUPED.fullmatch(text)
    if grouped and (grouped[2] or grouped["mark"] not in ".,"):
        text = text.replace(grouped["mark"], "")
    text = text.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) and abs(float(text)) < _LARGEST_NUMBER else None


def read_table(path: Path, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The table below the first line whose headings `is_header` accepts, or None if there is no such line."""
    with reading(path):
        lines = path.read_text("utf-8-sig", "replace").split("\n")
        for (start, line), separator in product(enumerate(lines[:_TITLE_LINES]), _SEPARATORS):
            header = _cells(next(csv.reader([line.lstrip("#")], delimiter=separator, skipinitialspace=True)))
            parts = [_HEADING.findall(cell)[0] for cell in header]
            headings = [re.sub(r"[ _]", "-", name.strip().lower()) for name, _ in parts]
            # A title such as "X Y positions" is no header, so with spaces a number must follow.
            below = " ".join(lines[start + 1 : start + 3]).split()
            if is_header(headings) and (separator != " " or (below and parse_number(below[0]) is not None)):
                units = {heading: unit for heading, (_, unit) in zip(headings, parts, strict=True)}
                table = Table(path.name, headings, header, units, [], [])
                _read_rows(table, lines, start + 1, separator, header)
                return table
    return None


def _read_rows(table: Table, lines: list[str], start: int, separator: str, header: list[str]) -> None:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for row in map(_cells, reader):
            if any(row) and row != header and not _is_remark(row, table.headings):
                table.rows.append(row)
                table.lines.append(line)
                if any(row[len(header) :]):
                    raise table.fault(
                        -1,
                        f"there are {len(row)} cells under {len(header)} headings. "
                        "Name every column, and do not use commas both as separators and in numbers",
                    )
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{table.name}, line {line}: a quotation mark is out of place. Remove it.") from error


def _is_remark(row: list[str], headings: list[str]) -> bool:
    """A comment, a spreadsheet's total, or a line of Fiji's Summarize, which is named in the Label column."""
    is_comment = row[0].startswith("# ") or (row[0].startswith("#") and not any(row[1:]))
    names = [row[0], *(cell for cell, heading in zip(row, headings, strict=False) if heading == "label")]
    return is_comment or any(name.lower().rstrip(":") in _SUMMARIES for name in names)


def _cells(row: list[str]) -> list[str]:
    return [cell.strip().strip("\ufeff\u200b\x1a") for cell in row]
