"""OME-TIFF images that lie in several files. Any of them, or one for all, holds the description."""

from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import tifffile

from ...core.feedback import InputError
from ..reading import reading


def companions(path: Path) -> list[Path]:
    """The other files of this one's image; none if it cannot be read, which opening it then reports."""
    with suppress(InputError), reading(path):
        if ".ome." in path.name.lower() and path.is_file():
            root = ElementTree.fromstring(description(holder(path, description(path))))
            names = {element.get("FileName", path.name) for element in root.iterfind(".//{*}TiffData/{*}UUID")}
            if path.name in names:  # A renamed copy still names its original.
                return [path.parent / name for name in sorted(names - {path.name})]
    return []


def holder(path: Path, xml: str | None) -> Path:
    """The file with the full description: this one, unless its `xml` only points to another."""
    pointer = ElementTree.fromstring(xml).find("{*}BinaryOnly") if xml and "BinaryOnly" in xml else None
    found = path if pointer is None else path.parent / pointer.attrib["MetadataFile"]
    if not found.exists():
        raise InputError(f"{path.name} is part of an image that {found.name} describes. Put that file beside it.")
    return found


def is_text(path: Path) -> bool:
    return path.suffix.lower() in (".ome", ".xml")


def description(path: Path) -> str:
    if is_text(path):
        return path.read_text("utf-8-sig")
    with tifffile.TiffFile(path) as tiff:
        return tiff.pages.first.description
