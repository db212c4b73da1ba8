"""Where another example would help most: at the object that the network's own relief fits worst.

A network that is sure draws a bowl for each object, which is high on its outline and low in its middle.
"""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from ...core.feedback import InputError, report
from ...core.learning.object_size import axis_as_taken
from ...core.learning.teaching.lessons import contours_of, depths_of
from ...core.reliefs.predicted import Predicted
from ...core.tiles.fields import Box, box_corner, whole
from ...core.tiles.grid import Grid
from ..corrections.scene import Scene

#: So many pieces of planes of this side are looked at, whatever the image's size.
_PIECES, _SIDE = 8, 384
#: A region counts fully from this share of a typical object's area on. Specks make poor examples.
_FULL_AREA = 0.5


def next_example(scene: Scene, skip: Collection[Sequence[float]] = ()) -> tuple[int, ...] | None:
    """The pixel coordinates of a doubtful object that is not corrected and holds no point of `skip`; None if none is.

    Objects that were not found at all are not pointed to.
    """
    from skimage.measure import label

    if not isinstance(scene.resolved.relief, Predicted):
        raise InputError("Only a network can say where it is unsure. Teach first, or choose a preset that has one.")
    grid, marks, across = scene.grid, scene.corrections.edits.marks, axis_as_taken(scene.grid)
    skipped = scene.positions(list(skip))[0] if len(skip) else np.empty(0, int)
    settled = [0, *(mark.label for mark in marks), *scene.cut.take(skipped).tolist()]
    full = _FULL_AREA * np.pi / 4 * scene.object_size**2 / np.delete(grid.steps, across).prod()
    best, found = 0.0, None
    for box in _pieces(grid, across, len(marks) + len(skip)):
        ids, relief = (own.read(box).squeeze(across) for own in (scene.cut, scene.hierarchy.partition.relief()))
        labels = label(ids * np.isfinite(relief), connectivity=1)
        contour = contours_of(labels)[0]
        depths = depths_of(labels, contour)
        counted = (labels > 0) & ~contour & ~np.isin(ids, settled)
        if not counted.any():
            continue
        # Away from the outline, the relief is this share of one less the depth, which sure objects show.
        heights, bowls, owners = relief[counted], 1 - depths[counted], labels[counted]
        misfits = np.abs(heights - np.median(heights / np.maximum(bowls, 0.05)) * bowls)
        areas = np.bincount(labels.ravel())
        doubts = np.bincount(owners, misfits, len(areas)) / np.maximum(np.bincount(owners, None, len(areas)), 1)
        doubts *= np.minimum(areas / full, 1)
        doubts[[*labels[[0, -1]].ravel(), *labels[:, [0, -1]].ravel()]] /= 2  # what is cut off is hard to draw
        if doubts.max() > best:
            middle = np.unravel_index(np.argmax(depths * (labels == doubts.argmax())), labels.shape)
            best, found = doubts.max(), np.insert(middle, across, 0) + box_corner(box)
        report(0.0)
    return None if found is None else scene.point(int(np.ravel_multi_index(tuple(found), grid.extent)))


def _pieces(grid: Grid, across: int, seed: int) -> Iterator[Box]:
    """All of a small plane. Otherwise other pieces at each call, so that all the image gets its turn."""
    sides = np.where(np.arange(3) == across, 1, np.minimum(grid.extent, _SIDE))
    if grid.ndim == 2 and grid.size <= _PIECES * _SIDE**2:
        yield whole(grid.extent)
        return
    for corner in np.random.default_rng(seed).integers(np.array(grid.extent) - sides + 1, size=(_PIECES, 3)).tolist():
        yield tuple(slice(at, at + int(side)) for at, side in zip(corner, sides, strict=True))
