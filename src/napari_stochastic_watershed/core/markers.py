"""Markers: labeled pixels, from points or from a label image."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .basins import find_components
from .feedback import InputError, notify
from .fields import Box, Field, SourceField, box_corner, box_shape
from .grid import LARGEST_LABEL, Array, Grid
from .partition import Partition
from .space import Space

BACKGROUND = -1


class Placed(NamedTuple):
    """Markers inside the mask, at distinct and increasing flat positions."""

    positions: Array
    labels: Array
    basins: Array


@dataclass(frozen=True, eq=False)
class Markers:
    """Markers as a list of points.

    Parameters
    ----------
    points : (n, number of axes) array
        Pixel coordinates, which are rounded. Points outside the image or the mask are skipped with a notice.
    labels : (n,) array, optional
        -1 is background, and points may share a label. By default 1..n.
    """

    points: Any
    labels: Any = None

    @staticmethod
    def place(markers: Any, partition: Partition) -> Placed:
        """Find the basins of `Markers`, or of a label image. Each part of a boolean image is one marker."""
        if isinstance(markers, Markers):
            positions, labels = markers._pixels(partition.grid)
        else:
            field = SourceField.checked(markers, partition.grid, "markers")
            if field.dtype == bool:
                field = find_components(partition.space, field, partition.offsets).labels
            positions, labels = _marked_pixels(partition.space, field)
        basins = partition.labels.take(positions)
        if not basins.all():
            # A marker may well overhang the mask. Only one that is wholly outside is lost.
            lost = (
                np.count_nonzero(basins == 0)
                if isinstance(markers, Markers)
                else len(np.setdiff1d(labels[basins == 0], labels[basins > 0]))
            )
            if lost:
                notify(f"Skipped {_markers(lost)} outside the mask.")
            positions, labels, basins = positions[basins > 0], labels[basins > 0], basins[basins > 0]
        return Placed(positions, labels, basins)

    def _pixels(self, grid: Grid) -> tuple[Array, Array]:
        points = np.asarray(self.points, float)
        points = points if points.size else points.reshape(0, len(grid.shape))
        if points.ndim != 2 or points.shape[1] != len(grid.shape):
            raise InputError(
                f"The points have shape {points.shape}, but the image has {len(grid.shape)} spatial axes. "
                "Give one row for each point and one column for each axis."
            )
        labels = np.arange(1, len(points) + 1) if self.labels is None else np.asarray(self.labels)
        if labels.shape != (len(points),):
            raise InputError(f"There are {len(points)} points but {labels.size} labels. Give one label for each point.")
        labels = _checked_labels(labels)
        pixels = np.floor(points + 0.5)
        inside = np.all((pixels >= 0) & (pixels < grid.shape), axis=1)
        if not inside.all():
            notify(f"Skipped {_markers(np.count_nonzero(~inside))} outside the image.")
        used = inside & (labels != 0)
        positions, labels = np.ravel_multi_index(tuple(pixels[used].astype(np.int64).T), grid.shape), labels[used]
        distinct, last, each = np.unique(positions[::-1], return_index=True, return_inverse=True)
        kept = labels[::-1][last]
        if hidden := np.count_nonzero(kept[each] != labels[::-1]):
            notify(f"Skipped {_markers(hidden)} on the same pixel as a later one.")
        return distinct, kept


def _markers(count: int | np.integer[Any]) -> str:
    return f"{count} marker" + "s" * int(count != 1)


def _checked_labels(labels: Array) -> Array:
    valid = (labels >= BACKGROUND) & (labels <= LARGEST_LABEL) & (labels == np.floor(labels))
    if not valid.all():
        raise InputError(
            f"A marker has the label {labels[~valid][0]}. Use whole numbers below 2³¹: 0 for none, -1 for background."
        )
    return labels.astype(np.int32)


def flat_positions(indices: Array, box: Box, extent: tuple[int, ...]) -> Array:
    """From flat indices in a box to flat positions in the image."""
    shape, corner = box_shape(box), box_corner(box)
    if shape[1:] == extent[1:]:
        return indices + corner[0] * shape[1] * shape[2]
    where = np.unravel_index(indices, shape)
    return np.ravel_multi_index(tuple(at + start for at, start in zip(where, corner, strict=True)), extent)


def _marked_pixels(space: Space, field: Field) -> tuple[Array, Array]:
    tiles = space.tiles

    def find(tile: int) -> tuple[Array, Array]:
        values = field.read(tiles[tile]).reshape(-1)
        marked = np.flatnonzero(values != 0)
        return flat_positions(marked, tiles[tile], field.extent), _checked_labels(values[marked])

    positions, labels = map(np.concatenate, zip(*space.map(find), strict=True))
    order = np.argsort(positions, kind="stable")
    return positions[order], labels[order]
