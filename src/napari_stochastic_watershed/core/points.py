"""Markers as labeled points."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .feedback import InputError, notify
from .tiles.grid import LARGEST_LABEL, Array, Grid

BACKGROUND = -1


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

    def pixels(self, grid: Grid) -> tuple[Array, Array]:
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
        labels = checked_labels(labels)
        pixels = np.floor(points + 0.5)
        inside = np.all((pixels >= 0) & (pixels < grid.shape), axis=1)
        if not inside.all():
            notify(f"Skipped {marker_count(np.count_nonzero(~inside))} outside the image.")
        used = inside & (labels != 0)
        positions, labels = np.ravel_multi_index(tuple(pixels[used].astype(np.int64).T), grid.shape), labels[used]
        distinct, last, each = np.unique(positions[::-1], return_index=True, return_inverse=True)
        kept = labels[::-1][last]
        if hidden := np.count_nonzero(kept[each] != labels[::-1]):
            notify(f"Skipped {marker_count(hidden)} on the same pixel as a later one.")
        return distinct, kept


def marker_count(count: int | np.integer[Any]) -> str:
    return f"{count} marker" + "s" * int(count != 1)


def checked_labels(labels: Array) -> Array:
    valid = (labels >= BACKGROUND) & (labels <= LARGEST_LABEL) & (labels == np.floor(labels))
    if not valid.all():
        raise InputError(
            f"A marker has the label {labels[~valid][0]}. Use whole numbers below 2³¹: 0 for none, -1 for background."
        )
    return labels.astype(np.int32)
