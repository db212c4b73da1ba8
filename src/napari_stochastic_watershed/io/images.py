"""Finding images and opening them, whatever their format."""

import re
import unicodedata
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from ..core.feedback import InputError
from ..core.tiles.grid import Spacing
from .further_axes import settle
from .readers.ome_sets import companions
from .readers.other_makers import PACKAGES
from .reading import Choice, reading
from .record import Image
from .stored import Stored
from .zarr_folders import attributes, fields, is_zarr

# The module in `readers`: its suffixes.
_READERS = {
    "tiff": (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm", ".svs", ".ndpi", ".qptiff"),
    "pictures": (".png", ".jpg", ".jpeg", ".bmp"),
    "ome_zarr": (".zarr",),
    "hdf5": (".h5", ".hdf5", ".hdf"),
    "mrc": (".mrc", ".mrcs", ".rec"),
    "zeiss": (".czi",),
    "leica": (".lif",),
    "nikon": (".nd2",),
    "other_makers": tuple(PACKAGES),
}
IMAGE_SUFFIXES = tuple(suffix for suffixes in _READERS.values() for suffix in suffixes)
_FORMATS = "TIFF, PNG, JPEG, BMP, OME-Zarr, HDF5, MRC or a microscope maker's format"


def is_image(path: Path) -> bool:
    return is_zarr(path) or (path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir())


def stem(path: Path | str) -> str:
    """NAME for NAME.png, NAME.ome.tif and NAME.ome.zarr, and NAME_B_2_0 for the field B/2/0 of that plate."""
    path = Path(path).absolute()
    if not path.suffix and "well" in attributes(path.parent):
        return "_".join([stem(path.parent.parent.parent), *path.parts[-3:]])
    return re.sub(r"(?i)(?<=.)\.ome$", "", path.stem)


def folded(name: str) -> str:
    """The same for all spellings that Windows or macOS take for one name: in any case, with accents composed or not."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())


def is_clutter(path: Path) -> bool:
    """Whether Finder, Explorer or Office left this file."""
    return path.name.startswith(("._", "~$")) or path.name.lower() in (".ds_store", "thumbs.db", "desktop.ini")


def visible_entries(folder: Path) -> list[Path]:
    """A folder's entries in natural order (2 before 10), without hidden ones."""

    def natural(path: Path) -> tuple[list[str], str]:
        return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", folded(path.name))], path.name

    with reading(folder):
        return sorted((path for path in folder.iterdir() if path.name[0] != "." and not is_clutter(path)), key=natural)


def list_images(inputs: Path | str | Iterable[Path | str]) -> list[Path]:
    """The images that these files, folders and plates name, each once. Subfolders are not searched.

    An OME-TIFF that lies in several files goes by the first of them.
    """
    images: list[Path] = []
    seen: set[Path] = set()
    for path in map(Path, [inputs] if isinstance(inputs, Path | str) else inputs):
        _check_exists(path)
        found = list(filter(is_image, visible_entries(path))) if path.is_dir() and not is_zarr(path) else [path]
        if not found:
            raise InputError(f"The folder {path} holds no images ({_FORMATS}). Subfolders are not searched.")
        for image in (field for entry in found for field in fields(entry)):
            if (place := image.parent.resolve() / image.name) not in seen:
                seen.update([place, *companions(place)])
                images.append(image)
    return images


def read_image(
    path: Path | str, *, axes: str | None = None, spacing: Spacing = None, level: int = 0, series: int | None = None
) -> Image:
    """Open an image. PNG, JPEG, BMP and TIFFs of up to 32 MB are read at once; others stay on disk until sliced.

    `axes` and `spacing` replace the file's. `level` picks a resolution, 0 being the finest, and `series` one of the
    images in a file that holds several.
    """
    return open_stored(Path(path), level=level, series=series).image(axes, spacing)


def open_stored(path: Path, *, level: int = 0, series: int | None = None, labels: bool = False) -> Stored:
    """Open a file with its reader, which is imported only now, so that the command starts quickly."""
    _check_exists(path)
    if not is_image(path):
        raise InputError(f"{path.name} is not an image of a known kind. Give {_FORMATS}.")
    suffix, choice = ".zarr" if is_zarr(path) else path.suffix.lower(), Choice(path, series, level, labels)
    try:
        reader = import_module(f".readers.{next(name for name in _READERS if suffix in _READERS[name])}", __package__)
    except ImportError as error:
        install = 'pip install "napari-stochastic-watershed[bioio]"'
        raise InputError(f"{path.name} needs a reader that is missing ({error}). Run: {install}") from error
    with reading(path):
        stored: Stored = reader.read(choice)
    choice.check("series", series or 0, choice.series_count)
    choice.check("level", level, choice.level_count)
    stored.series_count, stored.level_count = choice.series_count, choice.level_count
    settle(stored, choice.position)
    return stored


def _check_exists(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
