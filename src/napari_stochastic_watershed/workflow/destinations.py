"""Where a batch writes, and whether it may."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.feedback import InputError
from ..io import is_zarr, read_provenance, stem
from ..io.atomic import remove

_LARGEST_HASHED = 1 << 26
_SUFFIXES = {"recipe": ".toml", "objects": ".csv", "classes": ".csv", "overlay": ".png"}
_IMAGES = ("labels", "strength")


@dataclass(frozen=True)
class Destination:
    """The outputs of one input. The labels are written first, and carry the provenance that vouches for the others."""

    folder: Path
    name: str
    as_zarr: bool

    def __getitem__(self, kind: str) -> Path:
        suffix = _SUFFIXES.get(kind, ".ome.zarr" if self.as_zarr else ".tif")
        return self.folder / f"{self.name}_{kind}{suffix}"

    def to_write(self, kinds: Sequence[str], provenance: str, *, overwrite: bool, inputs: set[Path]) -> list[str]:
        """The outputs that this input and these settings have not given yet. Raise if something else is in the way."""
        existing = [self[kind] for kind in kinds if self[kind].exists()]
        for path in existing:
            if path.resolve() in inputs:
                raise InputError(f"The output {path} would replace an input. Choose another output folder.")
        if overwrite or not existing:
            return list(kinds)
        if read_provenance(self["labels"]) != provenance:
            raise InputError(
                f"{existing[0]} exists, from another input or other settings. "
                "Choose another output folder, or allow overwriting (--overwrite)."
            )
        return [kind for kind in kinds if self[kind] not in existing]

    def remove_outdated(self, provenance: str, inputs: set[Path]) -> None:
        """Remove what goes with labels about to be replaced, lest it pass for part of the new result."""
        if self["labels"].exists() and read_provenance(self["labels"]) not in (None, provenance):
            for path in map(self.__getitem__, (*_SUFFIXES, "strength")):
                if path.resolve() not in inputs:
                    remove(path)


def destinations(images: Sequence[Path], folder: Path) -> list[Destination]:
    """NAME for NAME.ext; where names collide, even by letter case alone, the least addition that tells them apart."""

    def candidates(path: Path) -> list[str]:
        name, ending, parent = stem(path), path.suffix.lstrip("."), path.resolve().parent.name
        digest = hashlib.sha256(os.fsencode(path.absolute())).hexdigest()[:8]
        return [name, f"{name}_{ending}", f"{parent}_{name}", f"{name}_{digest}"]

    choices, taken = [candidates(path) for path in images], set[str]()
    names: dict[int, str] = {}
    for attempt in range(4):
        waiting = {index: options[attempt] for index, options in enumerate(choices) if index not in names}
        counts = Counter(name.casefold() for name in waiting.values())
        names |= {
            i: name for i, name in waiting.items() if counts[name.casefold()] == 1 and name.casefold() not in taken
        }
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
            if part.is_file():
                status = part.stat()
                digest.update(f"{part.relative_to(path).parts} {status.st_size} {status.st_mtime_ns}".encode())
    return digest.hexdigest()
