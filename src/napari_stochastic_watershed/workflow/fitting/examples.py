"""Images with their true labels, from arrays or from two folders."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ... import io
from ...core.feedback import InputError
from ...core.tiles.fields import Box, Field, UserField, box_around, channel_fields, widen
from ...core.tiles.grid import Grid, Spacing, as_array, spatial_shape
from ...io.images import open_stored, stem
from ..corrections.scene import Scene
from ..units import spacing_in

_LABELS_ENDINGS = ("", "_labels", "_label", "_masks", "_mask")
#: Files of more values stay on disk, and are read where they are labeled.
_LARGEST_READ = 1 << 24


@dataclass(frozen=True, eq=False)
class Example:
    """An image and its true labels. Any of the arrays may be lazy.

    Parameters
    ----------
    labels : label image
        0 is background, or membrane. A first axis more holds several people's labels. In a binary image, each
        connected part is an object.
    known : boolean image, optional
        Where the labels are known, if that is not everywhere. An unlabeled pixel there is background.
    boxes : sequence of a slice for each spatial axis, optional
        Outside of these nothing is labeled or known, so the rest need not be searched.
    inputs : mapping, optional
        The arrays that the recipe's `Input` sources name.
    """

    image: Any
    labels: Any
    _: KW_ONLY
    spacing: Spacing = None
    channel_axis: int | None = None
    known: Any = None
    boxes: Sequence[Box] | None = None
    inputs: Mapping[str, Any] | None = None
    channel_names: Sequence[str] = ()
    name: str = "the example"

    @property
    def grid(self) -> Grid:
        grid = Grid.of(spatial_shape(as_array(self.image).shape, self.channel_axis), self.spacing)
        if grid.ndim < 2:
            raise InputError(f"The image of {self.name} has the spatial shape {grid.shape}. Give a 2D or 3D image.")
        return grid

    def label_fields(self) -> list[Field]:
        """Each person's labels, unread."""
        labels, grid = as_array(self.labels, "labels"), self.grid
        shape, wanted = (tuple(length for length in lengths if length > 1) for lengths in (labels.shape, grid.shape))
        if wanted not in (shape, shape[1:]):
            raise InputError(
                f"The labels of {self.name} have shape {labels.shape}, but the image's spatial shape is {grid.shape}. "
                "Give one number for each pixel, not a color, and name the image's channel axis if it has one."
            )
        if tuple(labels.shape) == grid.shape:
            return [UserField(labels, grid)]
        people = labels if tuple(labels.shape[1:]) == grid.shape else np.asarray(labels).reshape(-1, *grid.shape)
        return channel_fields(people, grid, 0)

    def known_field(self) -> Field | None:
        return None if self.known is None else UserField.checked(self.known, self.grid, "known pixels")


def marked_boxes(scene: Scene) -> list[Box]:
    """The `boxes` of an example whose labels are the scene's ground truth."""
    grid, reach = scene.grid, scene.reach(scene.object_size)  # a corrected object may have grown beyond its mark
    ends = (mark.runs.ends() for mark in scene.corrections.edits.marks if len(mark.runs.starts))
    return [user_box(widen(box_around(own, grid.extent), reach, grid.extent), grid) for own in ends]


def user_box(box: Box, grid: Grid) -> Box:
    """From the kernel axes to the image's own."""
    return tuple(box[grid.axes[axis]] if axis in grid.axes else slice(0, 1) for axis in range(len(grid.shape)))


def read_examples(
    images: Path | str, labels: Path | str, *, axes: str | None = None, spacing: Spacing = None, unit: str | None = None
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
        truth = _read_if_small(open_stored(labels_path, labels=True).data)
        if image.frame_count > 1 and len(truth := np.asarray(truth).squeeze()) != image.frame_count:
            raise InputError(
                f"{labels_path.name} has shape {truth.shape}, but its image has {image.frame_count} time points. "
                "Give labels for each, with time as the first axis; those without labels are skipped."
            )
        for time, frame_labels in enumerate(truth if image.frame_count > 1 else [truth]):
            if image.frame_count == 1 or frame_labels.any():
                (array, _, channel_axis), steps = image.frame(time), spacing_in(unit, image)
                array = _read_if_small(array)
                named: dict[str, Any] = {"channel_names": image.channel_names, "name": image_path.name}
                examples.append(Example(array, frame_labels, spacing=steps, channel_axis=channel_axis, **named))
    return examples


def _read_if_small(data: Any) -> Any:
    return data if math.prod(data.shape) > _LARGEST_READ else np.asarray(data[(slice(None),) * len(data.shape)])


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
