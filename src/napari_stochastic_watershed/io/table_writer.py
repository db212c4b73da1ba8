"""Tables as CSV that a spreadsheet opens as it is."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from ..core.feedback import InputError
from ..core.tiles.grid import Array
from .atomic import atomic

_FORMULA_STARTS = ("=", "+", "-", "@")
#: Without it, Excel garbles µ.
BYTE_ORDER_MARK = "\ufeff".encode()
EMPTY = b'""'


def write_table(path: Path | str, columns: Mapping[str, Any]) -> None:
    """Write columns of equal length. Missing numbers are empty cells, and no text can run as a formula."""
    text = BYTE_ORDER_MARK + heading_line(columns) + table_lines(columns)
    with atomic(path) as draft:
        draft.write_bytes(text)


def heading_line(names: Iterable[str]) -> bytes:
    return b",".join(map(text_cell, names)) + b"\r\n"


def table_lines(columns: Mapping[str, Any]) -> bytes:
    cells = [_cells(np.asarray(values)) for values in columns.values()]
    if len({len(column) for column in cells}) > 1:
        raise InputError(f"The table's columns differ in length: {dict(zip(columns, map(len, cells), strict=True))}.")
    return b"\r\n".join([*map(b",".join, zip(*cells, strict=True)), b""])


def text_cell(text: str) -> bytes:
    safe = f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
    return b'"' + safe.replace('"', '""').encode(errors="replace") + b'"'


def _cells(values: Array) -> list[bytes]:
    if values.dtype.kind == "f" and values.dtype.itemsize < 8:
        values = values.astype(str).astype(float)  # 0.1, not 0.10000000149.
    listed = values.tolist()
    if values.dtype.kind in "iuf" and listed:  # ten times as fast as Python's own formatting
        return to_json(listed)[1:-1].replace(b"NaN", EMPTY).replace(b"Infinity", b"inf").split(b",")
    cells = {own: text_cell(own) if isinstance(own, str) else str(own).encode() for own in set(listed)}
    return [EMPTY if own is None or own != own else cells[own] for own in listed]
