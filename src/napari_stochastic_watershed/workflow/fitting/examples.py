"""Images with their true labels, from arrays or from two folders."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ... import io
from ...core.feedback import InputError
from ...core.hierarchy.basins import find_components
from ...core.tiles.fields import ArrayField, Field, kernel_ready
from ...core.tiles.grid import Array, Grid, Spacing, as_array
from ...core.tiles.space import Space
from ...io.images import open_stored, stem
from ..units import spacing_in

_LABELS_ENDINGS = ("", "_labels", "_label", "_masks", "_mask")


@dataclass(frozen=True, eq=False)
class Example:
    """An image and its true labels.

    Parameters
    ----------
    labels : label image
        0 is background, or membrane. A first axis more holds several people's labels. In a binary image, each
        connected part is an object.
    known : boolean image, optional
        Where the labels are known, if that is not everywhere. An unlabeled pixel there is background.
    inputs : mapping, optional
        The arrays that the recipe's `Input` sources name.
    """

    image: Any
    labels: Any
    _: KW_ONLY
    spacing: Spacing = None
    channel_axis: int | None = None
    known: Any = None
    inputs: Mapping[str, Any] | None = None
    channel_names: Sequence[str] = ()
    name: str = "the example"

    def truths(self, grid: Grid) -> list[Field]:
        """Each person's labels, checked, as int32."""
        labels = np.asarray(as_array(self.labels, "labels"))
        shape, wanted = (tuple(length for length in lengths if length > 1) for lengths in (labels.shape, grid.shape))
        if wanted not in (shape, shape[1:]):
            raise InputError(
                f"The labels of {self.name} have shape {labels.shape}, but the image's spatial shape is {grid.shape}. "
                "Give one number for each pixel, not a color, and name the image's channel axis if it has one."
            )
        if labels.min() < 0 or (labels.dtype.kind == "f" and np.any(labels % 1)):
            raise InputError(f"The labels of {self.name} are not all whole numbers of 0 or more. Give a label image.")
        if self.known is not None:
            grid.check_shape(np.asarray(self.known), "known pixels")
        return [_objects(one, grid) for one in labels.reshape(-1, *grid.extent)]


def _objects(labels: Array, grid: Grid) -> Field:
    top = labels.max()
    if np.all((labels == top) | (labels == 0)):
        return find_components(Space(grid), ArrayField(labels > 0), grid.neighbors(1)).labels
    if top >= 2**31:
        labels = np.union1d(labels, np.zeros(1, labels.dtype)).searchsorted(labels)
    return ArrayField(kernel_ready(labels, np.int32))


def read_examples(
    images: Path | str,
    labels: Path | str,
    *,
    axes: str | None = None,
    spacing: Spacing = None,
    unit: str | None = None,
) -> list[Example]:
    """Pair the images of one folder with the label images of another, named NAME or NAME_labels.

    Each labeled time point is an example. `axes` and `spacing` replace those of the image files, and
    spacings are converted to `unit`.
    """
    examples = []
    for image_path, labels_path in _pairs(io.list_images(images), io.list_images(labels), Path(labels)):
        image = io.read_image(image_path, axes=axes, spacing=spacing)
        if labels_path.suffix.lower() in (".jpg", ".jpeg"):
            raise InputError(f"{labels_path.name} is a JPEG, which blurs labels. Save them as TIFF or PNG.")
        data = open_stored(labels_path, labels=True).data
        truth = np.asarray(data[(slice(None),) * len(data.shape)])
        if image.frame_count > 1 and len(truth := truth.squeeze()) != image.frame_count:
            raise InputError(
                f"{labels_path.name} has shape {truth.shape}, but its image has {image.frame_count} time points. "
                "Give labels for each, with time as the first axis; those without labels are skipped."
            )
        for time, frame_labels in enumerate(truth if image.frame_count > 1 else [truth]):
            if image.frame_count == 1 or frame_labels.any():
                (array, _, channel_axis), steps = image.frame(time), spacing_in(unit, image)
                array = np.asarray(array[(slice(None),) * len(array.shape)])
                named: dict[str, Any] = {"channel_names": image.channel_names, "name": image_path.name}
                examples.append(Example(array, frame_labels, spacing=steps, channel_axis=channel_axis, **named))
    return examples


def _pairs(images: list[Path], labels: list[Path], folder: Path) -> list[tuple[Path, Path]]:
    pairs = []
    for image in images:
        names = [(stem(image) + ending).casefold() for ending in _LABELS_ENDINGS]
        found = [path for path in labels if stem(path).casefold() in names and path.resolve() != image.resolve()]
        if not found:
            raise InputError(f"{folder} has no labels for {image.name}. Add {stem(image)}.tif, or move the image away.")
        if len(found) > 1:
            raise InputError(f"{folder} has several labels for {image.name}: {_names(found)}. Keep one.")
        pairs.append((image, found[0]))
    used = [path for _, path in pairs]
    if shared := sorted({path for path in used if used.count(path) > 1}):
        raise InputError(f"Several images have the name of the labels {_names(shared)}. Rename them.")
    if unused := [path for path in labels if path not in used]:
        raise InputError(f"There is no image for the labels {_names(unused)}. Add it, or move the labels away.")
    return pairs


def _names(paths: list[Path]) -> str:
    return ", ".join(path.name for path in paths[:5]) + (f" and {len(paths) - 5} more" if len(paths) > 5 else "")
