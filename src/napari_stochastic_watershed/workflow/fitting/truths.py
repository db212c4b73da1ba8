"""What one person's labels say about the pixels of a window."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...core.learning.object_size import axis_as_taken
from ...core.tiles.fields import Box, Field, relative, whole
from ...core.tiles.grid import Array, Grid
from ...core.tiles.runs import compact
from .survey import checked_labels
from .windows import Window

#: If this share of the objects lie in one plane of a stack, they were drawn there, and say nothing of the next.
_FLAT_SHARE = 0.2
#: Lines between cells reach at most so many pixels, or this share of a diameter, from their middle.
_LINE_PIXELS, _LINE_SHARE = 2.5, 0.12
#: In a sheet with lines, less than the first share of all outlines touch another, and more than the second face one.
_MOST_TOUCHING, _LEAST_FACING = 0.05, 0.5
#: So many planes of a stack are measured.
_MEASURED_PLANES = 12


@dataclass(frozen=True, eq=False)
class Truth:
    """Arrays on the window's kernel axes."""

    grid: Grid
    #: 1..n, and 0 for no object.
    labels: Array
    #: The objects, and what is known to be background.
    known: Array
    #: The axis across which the objects were labeled plane by plane, if they were.
    planes_axis: int | None
    #: Whether nobody said that the unlabeled pixels are background.
    is_assumed: bool
    #: The labels grown over the lines between them, in a sheet of cells that has such.
    filled: Array | None = None
    #: For each pixel, -1 or 1 for the half of all labels that it is in, and 0 if it cannot be held out.
    halves: Array | None = None

    @classmethod
    def read(cls, window: Window, field: Field, grid: Grid, specimen: Field | None, partial: bool | None) -> Self:
        from skimage.measure import label

        labels, given = checked_labels(window.read(field), window.example), window.example.known_field()
        if np.all((labels == 0) | (labels == labels.max())):
            labels = label(labels > 0, connectivity=1)
        elif labels.dtype.kind == "f" or labels.max() >= 2**31:
            labels = np.union1d(labels, np.zeros(1, labels.dtype)).searchsorted(labels)
        known = np.full(labels.shape, not partial) if given is None else window.read(given) != 0
        if given is None and window.planes_axis is not None:
            known &= (labels > 0).any(axis=tuple({0, 1, 2} - {window.planes_axis}), keepdims=True)
        known |= labels > 0
        for box in window.earlier:
            starts, stops = np.array([[side.start, side.stop] for side in relative(box, window.box)]).T * window.zooms
            shared = tuple(map(slice, starts.clip(0).astype(int), stops.clip(0).astype(int)))
            known &= ~np.isin(labels, labels[shared]) | (labels == 0)
            known[shared] = False
        if specimen is not None:
            known &= specimen.read(whole(grid.extent))
        labels = compact(np.append(0, labels * known))[1][1:].reshape(labels.shape).astype(np.int32)
        axis = window.planes_axis if window.planes_axis is not None else _flat_axis(labels, grid)
        return cls(grid, labels, known, axis, given is None and partial is None)

    @property
    def count(self) -> int:
        return len(self.centers)

    @property
    def across(self) -> int:
        """The axis across the planes in which sizes are measured."""
        return axis_as_taken(self.grid) if self.planes_axis is None else self.planes_axis

    @cached_property
    def centers(self) -> Array:
        """(n, 3): of each object, the pixel that is nearest to its middle."""
        pixels = np.argwhere(self.labels)
        owners = self.labels[*pixels.T] - 1
        means = np.transpose([np.bincount(owners, along) / np.bincount(owners) for along in pixels.T])
        distances, least = np.square(pixels - means[owners]).sum(axis=1), np.full(len(means), np.inf)
        np.minimum.at(least, owners, distances)
        best = np.flatnonzero(distances == least[owners])
        return pixels[best[np.unique(owners[best], return_index=True)[1]]]

    def parts(self, marked: Array, most: int) -> list[Box]:
        """In each of which a label is one object: up to so many of the marked planes, or else all."""
        axis = self.planes_axis
        return [whole(self.grid.extent)] * bool(marked.any()) if axis is None else self.planes(axis, marked, most)

    def planes(self, axis: int, marked: Array, most: float = math.inf) -> list[Box]:
        """Those that hold a marked pixel; or so many of them, evenly spread."""
        box, held = whole(self.grid.extent), np.flatnonzero(marked.any(axis=tuple({0, 1, 2} - {axis})))
        held = held if len(held) <= most else held[((np.arange(most) + 0.5) * len(held) / most).astype(int)]
        return [(*box[:axis], slice(at, at + 1), *box[axis + 1 :]) for at in held.tolist()]

    @cached_property
    def shapes(self) -> Array:
        """(n, 2): the diameter and the thickness of the objects' sections; of the whole ones, if there are enough."""
        from skimage.measure import label

        steps, found = np.delete(self.grid.steps, self.across), [np.empty((0, 3))]
        for box in self.planes(self.across, self.labels > 0, _MEASURED_PLANES):
            labels = label(self.labels[box].squeeze(self.across), connectivity=2)
            areas, padded = np.bincount(labels.ravel()) * steps.prod(), np.pad(labels, 1)
            outlines = sum(
                np.bincount(labels[labels != beside], minlength=len(areas)) * step
                for beside, step in ((padded[2:, 1:-1], steps[1]), (padded[1:-1, 2:], steps[0]))
            )
            is_cut = np.isin(range(len(areas)), [*labels[[0, -1]].ravel(), *labels[:, [0, -1]].ravel()])
            # Twice that is the outline along the axes, by which a disk's area times 16 / π gives its diameter.
            thickness = 8 / math.pi * areas / np.maximum(outlines, steps.min())
            found.append(np.transpose([2 * np.sqrt(areas / math.pi), thickness, is_cut])[1:])
        shapes = np.concatenate(found)
        return shapes[shapes[:, 2] == 0, :2] if 3 * (shapes[:, 2] == 0).sum() > len(shapes) else shapes[:, :2]

    def objects_only(self) -> Self:
        """With the unlabeled pixels unknown."""
        return replace(self, known=self.labels > 0) if self.is_assumed else self

    def with_lines_filled(self, size: float) -> Self:
        """As it is, unless it is a sheet whose cells were labeled with lines between them."""
        from scipy.ndimage import distance_transform_edt
        from skimage.segmentation import find_boundaries

        steps, filled = np.delete(self.grid.steps, self.across), self.labels.copy()
        reach = max(_LINE_PIXELS * steps.min(), _LINE_SHARE * size)
        planes = self.planes(self.across, self.labels > 0)
        for number, box in enumerate(sorted(planes, key=lambda box: -np.count_nonzero(self.labels[box]))):
            labels = self.labels[box].squeeze(self.across)
            away, source = distance_transform_edt(labels == 0, steps, return_indices=True)
            owners = labels[tuple(source)]
            middles = find_boundaries(owners)
            from_middle = distance_transform_edt(~middles, steps) if middles.any() else np.full(labels.shape, np.inf)
            outlines = from_middle[find_boundaries(labels, mode="inner")]
            touching, facing = (np.count_nonzero(outlines <= gap) / max(len(outlines), 1) for gap in (0, reach))
            if number == 0 and not (touching < _MOST_TOUCHING and facing > _LEAST_FACING):  # the fullest plane decides
                return self
            filled[box] = np.expand_dims(np.where(away + from_middle <= reach, owners, labels), self.across)
        return replace(self, filled=filled) if planes else self

    @property
    def rims(self) -> tuple[int, int]:
        """How many pixels border on an object without being in one, and how many of those are known."""
        from scipy.ndimage import binary_dilation

        inside = self.labels > 0
        rim = binary_dilation(inside, np.ones(np.insert([3, 3], self.across, 1))) & ~inside
        return int(rim.sum()), int(self.known[rim].sum())


def _flat_axis(labels: Array, grid: Grid) -> int | None:
    from scipy.ndimage import find_objects

    if grid.ndim < 3 or not labels.any():
        return None
    sides = np.array([[side.stop - side.start for side in box] for box in find_objects(labels)])
    # Specks and what the edge cuts off are flat too, so objects count by their area.
    areas = sides.prod(axis=1)[:, None] / sides
    shares = ((sides == 1) * areas).sum(axis=0) / areas.sum(axis=0)
    return int(shares.argmax()) if shares.max() >= _FLAT_SHARE else None
