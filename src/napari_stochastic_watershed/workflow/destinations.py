"""Where a batch writes, and whether it may."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.feedback import InputError
from ..io import is_zarr, read_provenance, stem
from ..io.atomic import remove
from ..io.images import folded, is_clutter

_LARGEST_HASHED = 1 << 26
_SUFFIXES = {"recipe": ".toml", "objects": ".csv", "classes": ".csv", "overlay": ".png", "work": ".watershed"}
_IMAGES = ("labels", "strength", "nuclei")
#: Ends the provenance of results that the user has corrected.
AFTER_CORRECTIONS = " corrected"


@dataclass(frozen=True)
class Destination:
    """The outputs of one input. The labels are written first, and carry the provenance that vouches for the others."""

    folder: Path
    name: str
    as_zarr: bool

    def __getitem__(self, kind: str) -> Path:
        suffix = _SUFFIXES.get(kind, ".ome.zarr" if self.as_zarr else ".tif")
        return self.folder / f"{self.name}_{kind}{suffix}"

    def of_series(self, number: int) -> "Destination":
        """For the further images in one file."""
        return replace(self, name=f"{self.name}_series{number}") if number else self

    def to_write(self, kinds: Sequence[str], provenance: str, *, overwrite: bool, inputs: set[object]) -> list[str]:
        """The outputs that this input and these settings have not given yet. Raise if something else is in the way."""
        existing = [self[kind] for kind in kinds if self[kind].exists()]
        for path in existing:
            if identity(path) in inputs:
                raise InputError(f"The output {path} would replace an input. Choose another output folder.")
        if overwrite or not existing:
            return list(kinds)
        if read_provenance(self["labels"]) not in (provenance, provenance + AFTER_CORRECTIONS):
            raise InputError(
                f"{existing[0]} exists, from another input or other settings. "
                "Choose another output folder, or allow overwriting (--overwrite)."
            )
        return [kind for kind in kinds if self[kind] not in existing]

    def make_way(self, kinds: Sequence[str], provenance: str, *, overwrite: bool, inputs: set[object]) -> None:
        """Just before new labels appear, remove what would pass for part of their result."""
        self.to_write(["labels"], provenance, overwrite=overwrite, inputs=inputs)  # Another run may have come between.
        if overwrite and (former := read_provenance(self["labels"])) != provenance:
            for path in map(
                self.__getitem__, {*_SUFFIXES, *_IMAGES} - {"labels", "work"} if former else set(kinds) - {"labels"}
            ):
                if path.exists() and identity(path) not in inputs:
                    remove(path)


def identity(path: Path) -> object:
    """Equal for all paths to one file, such as those in another letter case on macOS. Some shares number no files."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else folded(str(path.resolve()))


def destinations(images: Sequence[Path], folder: Path) -> list[Destination]:
    """NAME for NAME.ext; where names collide on any system, the least addition that tells them apart."""

    def candidates(path: Path) -> list[str]:
        name, ending, parent = stem(path), path.suffix.lstrip("."), path.resolve().parent.name
        digest = hashlib.sha256(os.fsencode(path.absolute())).hexdigest()[:8]
        return [name, f"{name}_{ending}", f"{parent}_{name}", f"{name}_{digest}"]

    choices, taken = [candidates(path) for path in images], set[str]()
    names: dict[int, str] = {}
    for attempt in range(4):
        waiting = {index: options[attempt] for index, options in enumerate(choices) if index not in names}
        counts = Counter(folded(name) for name in waiting.values())
        names |= {i: name for i, name in waiting.items() if counts[folded(name)] == 1 and folded(name) not in taken}
        taken.update(counts)
    return [Destination(folder, names[index], is_zarr(path)) for index, path in enumerate(images)]


def is_output(path: Path) -> bool:
    """Whether a batch wrote this image, so that a rerun into the input folder does not segment its own results."""
    name, _, kind = stem(path).rpartition("_")
    labels = (Destination(path.parent, name, as_zarr)["labels"] for as_zarr in (False, True))
    return kind in (*_IMAGES, "overlay") and any(file.exists() and read_provenance(file) for file in labels)


def provenance_of(settings: str, files: Iterable[Path]) -> str:
    """Small files count by content, so that copies match; large ones and folders by sizes and times."""
    digest = hashlib.sha256(settings.encode())
    for path in files:
        if path.is_file() and path.stat().st_size <= _LARGEST_HASHED:
            digest.update(path.read_bytes())
            continue
        for part in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if part.is_file() and not is_clutter(part):
                status = part.stat()
                digest.update(f"{part.relative_to(path).parts} {status.st_size} {status.st_mtime_ns}".encode())
    return digest.hexdigest()
