"""Finding images and opening them, whatever their format."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..core.feedback import InputError
from ..core.tiles.grid import Spacing
from .pictures import read_picture
from .record import Image
from .stored import Stored, choose, reading
from .tiff import read_tiff
from .vendor import READERS, read_vendor

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8", ".lsm")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
IMAGE_SUFFIXES = (*TIFF_SUFFIXES, *PICTURE_SUFFIXES, *READERS)
_FORMATS = "TIFF, PNG, JPEG, OME-Zarr or a microscope maker's format"


def is_zarr(path: Path) -> bool:
    """Whether this is a Zarr image, or the name of one, and so no folder of images."""
    if path.suffix.lower() == ".zarr":
        return True
    return path.is_dir() and any((path / name).exists() for name in ("zarr.json", ".zattrs", ".zarray"))


def is_image(path: Path) -> bool:
    return is_zarr(path) or (path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir())


def stem(path: Path | str) -> str:
    """NAME for NAME.png, NAME.ome.tif and NAME.ome.zarr."""
    return re.sub(r"(?i)(?<=.)\.ome$", "", Path(path).stem)


def visible_entries(folder: Path) -> list[Path]:
    """A folder's entries in natural order (2 before 10), without hidden ones such as macOS's ._NAME.tif."""

    def natural(path: Path) -> tuple[list[str], str]:
        return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path.name.lower())], path.name

    with reading(folder):
        return sorted((path for path in folder.iterdir() if not path.name.startswith((".", "~$"))), key=natural)


def list_images(inputs: Path | str | Iterable[Path | str]) -> list[Path]:
    """The images that these files and folders name, each once. Subfolders are not searched."""
    images: dict[Path, Path] = {}
    for path in map(Path, [inputs] if isinstance(inputs, Path | str) else inputs):
        _check_exists(path)
        found = list(filter(is_image, visible_entries(path))) if path.is_dir() and not is_zarr(path) else [path]
        if not found:
            raise InputError(f"The folder {path} holds no images ({_FORMATS}). Subfolders are not searched.")
        for image in found:
            images.setdefault(image.parent.resolve() / image.name, image)
    return list(images.values())


def read_image(
    path: Path | str, *, axes: str | None = None, spacing: Spacing = None, level: int = 0, series: int | None = None
) -> Image:
    """Open an image. Zarr, makers' formats and TIFFs of more than 32 MB stay on disk until they are sliced.

    `axes` and `spacing` replace the file's. `level` picks a resolution, 0 being the finest, and `series` one of the
    images in a file that holds several.
    """
    return open_stored(Path(path), level=level, series=series).image(axes, spacing)


def open_stored(path: Path, *, level: int = 0, series: int | None = None, labels: bool = False) -> Stored:
    """Open a file with its reader."""
    _check_exists(path)
    if not is_image(path):
        raise InputError(f"{path.name} is not an image of a known kind. Give {_FORMATS}.")
    with reading(path):
        if is_zarr(path):
            from .ome_zarr import read_ome_zarr

            return read_ome_zarr(path, series, level)
        if path.suffix.lower() in PICTURE_SUFFIXES:
            choose(path, "level", level, 1)
            choose(path, "series", series, 1)
            return read_picture(path, labels=labels)
        return (read_tiff if path.suffix.lower() in TIFF_SUFFIXES else read_vendor)(path, series, level)


def _check_exists(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
