"""What a batch remembers of each image, so that the folder's tables and report can be made at any time."""

import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from ..core.tiles.grid import Array
from ..io.atomic import atomic
from ..io.images import visible_entries
from ..io.outputs import read_provenance
from ..io.table_writer import table_lines
from .destinations import Destination

#: In the output folder.
FOLDER = ".summaries"
#: The histogram of diameters has so many bins to a doubling.
BINS_PER_OCTAVE = 6


class Summary(BaseModel, frozen=True):
    """Its file is a zip archive of itself as JSON, the table's lines, and a thumbnail."""

    #: The name with which its results begin.
    image: str
    #: The file or files from which it came, and how they were read.
    file: str
    sources: tuple[str, ...]
    reading: dict[str, Any] = {}
    provenance: str = ""
    error: str = ""
    notices: tuple[str, ...] = ()
    unit: str = ""
    #: The table's headings, and the image's own cells in the table of images.
    columns: tuple[str, ...] = ()
    totals: dict[str, int | float] = {}
    #: For each bin's number, the objects in it.
    diameters: dict[int, int] = {}

    def with_table(self, table: Mapping[str, Array], objects: int) -> "Summary":
        size = "volume" if "volume" in table else "area"
        totals: dict[str, int | float] = {"objects": objects, size: float(table[size].sum())}
        if "class" in table:
            totals = {"classes": objects, size: totals[size]}
            shares = {
                name: table[size][table["name"] == name].sum() / (totals[size] or 1) for name in table["name"].tolist()
            }
            totals |= {f"share_{name}": float(share) for name, share in shares.items()}
        elif objects:
            totals["median_diameter"] = float(np.median(table["diameter"]))
        totals |= {
            total: int(table[name].sum())
            for name, total in (("positive", "positives"), ("spots", "spots"))
            if name in table
        }
        totals |= {"positive_share": totals["positives"] / objects} if "positives" in totals and objects else {}
        bins, counts = np.unique(np.floor(BINS_PER_OCTAVE * np.log2(table.get("diameter", []))), return_counts=True)
        diameters = dict(zip(map(int, bins), counts.tolist(), strict=True))
        return self.model_copy(update={"columns": ("file", "image", *table), "totals": totals, "diameters": diameters})

    def save(self, output: Path, table: Mapping[str, Array] | None = None, thumbnail: bytes = b"") -> None:
        rows = len(table["unit"]) if table else 0
        lines = table_lines({"file": np.full(rows, self.file), "image": np.full(rows, self.image), **(table or {})})
        with atomic(_path(output, self.image)) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, content in ("summary", self.model_dump_json()), ("table", lines), ("thumbnail", thumbnail):
                archive.writestr(name, content)

    def part(self, output: Path, name: str) -> bytes:
        """The "table" or the "thumbnail"."""
        with zipfile.ZipFile(_path(output, self.image)) as archive:
            return archive.read(name)

    def forget(self, output: Path) -> None:
        _path(output, self.image).unlink(missing_ok=True)


def read_summary(output: Path, image: str) -> Summary | None:
    """None also for a damaged one, which the next run makes anew."""
    with (
        suppress(OSError, zipfile.BadZipFile, KeyError, ValidationError),
        zipfile.ZipFile(_path(output, image)) as archive,
    ):
        return Summary.model_validate_json(archive.read("summary"))
    return None


def read_summaries(output: Path) -> list[Summary]:
    """In the order of the names: of each result that is still there, and each failure whose files are."""

    def is_current(own: Summary) -> bool:
        labels = (Destination(output, own.image, as_zarr)["labels"] for as_zarr in (False, True))
        return (
            all(Path(path).exists() for path in own.sources)
            if own.error
            else own.provenance in map(read_provenance, labels)
        )

    paths = visible_entries(output / FOLDER) if (output / FOLDER).is_dir() else []
    return [own for path in paths if (own := read_summary(output, path.stem)) and is_current(own)]


def _path(output: Path, image: str) -> Path:
    return output / FOLDER / f"{image}.zip"
