"""A recipe's labels with the corrections on top: what the user sees, and what the next click acts on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from ...core.cuts import Cut
from ...core.feedback import InputError, notify
from ...core.fields import Box, MappedField, box_shape, grow
from ...core.grid import Array, Grid, require_memory
from ...core.hierarchy import Hierarchy
from ..pipeline import Pipeline
from ..recipe import Input, Recipe
from .layout import Layout
from .overlay import CorrectedCut, overlay
from .runs import Runs, box_around, within
from .state import Corrections, Edits, Hold

_BYTES_PER_OBJECT_PIXEL = 64


class Corrector:
    """Shows corrections on one pipeline, and remembers what the next move or click can reuse. One thread at a time."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self._base: tuple[Recipe, Any, Hierarchy, Cut] | None = None
        self._shown: tuple[Cut, Edits, Cut] | None = None
        self._layout: Layout | None = None
        self._finest: tuple[Hierarchy, Array] | None = None

    def show(self, recipe: Recipe, corrections: Corrections | None = None) -> "Scene":
        """Apply corrections on top of the recipe's level, markers and `keep`. Corrected objects are always kept."""
        corrections = Corrections() if corrections is None else corrections
        edits, shape = corrections.edits, self.pipeline.grid.shape
        if edits.shape not in (None, shape):
            raise InputError(
                f"The corrections were made on an image of shape {edits.shape}, but this one has {shape}. "
                "Choose that image, or clear the corrections."
            )
        markers = self.pipeline.inputs.get(recipe.markers.name) if isinstance(recipe.markers, Input) else None
        if self._base is None or self._base[0] != recipe or self._base[1] is not markers:
            self._base = recipe, markers, self.pipeline.hierarchy(recipe), self.pipeline.cut(recipe)
        *_, hierarchy, base = self._base
        if self._shown is None or self._shown[0] is not base or self._shown[1] is not edits:
            self._shown = base, edits, self._overlay(recipe, hierarchy, base, edits)
        return Scene(self, recipe, corrections, hierarchy, base, self._layout if edits.marks else None, self._shown[2])

    def _overlay(self, recipe: Recipe, hierarchy: Hierarchy, base: Cut, edits: Edits) -> Cut:
        if not edits.marks:
            return base
        layout, partition = self._layout, hierarchy.partition
        if layout is None or layout.marks is not edits.marks or layout.partition is not partition:
            layout = self._layout = Layout(edits.marks, partition, layout)
        if self._finest is None or self._finest[0] is not hierarchy:
            self._finest = hierarchy, hierarchy.tree.region_ids(hierarchy.contracted)
        return overlay(
            base,
            hierarchy,
            layout,
            np.array(sorted(edits.reserved), np.int32),
            finest=self._finest[1] if recipe.markers is None else None,
            min_pixels=recipe.keep.min_size / partition.grid.pixel_size,
        )


@dataclass(frozen=True, eq=False)
class Scene:
    """`cut` is the corrected labels, a field of which any box can be read; `base` is the same without corrections."""

    corrector: Corrector
    recipe: Recipe
    corrections: Corrections
    hierarchy: Hierarchy
    base: Cut
    layout: Layout | None
    cut: Cut

    @property
    def pipeline(self) -> Pipeline:
        return self.corrector.pipeline

    @property
    def grid(self) -> Grid:
        return self.pipeline.grid

    @property
    def object_size(self) -> float:
        return self.pipeline.object_size(self.recipe)

    def labels(self) -> Any:
        """The label image: an array, or a dask array for a pipeline in blocks."""
        return self.pipeline.space.result(self.cut)

    def ids(self) -> Array:
        """The labels of the objects, in order."""
        under, painted = self._parts()
        ids = np.sort(np.concatenate([under.table, under.patch[1], painted[1]]))  # several times as fast as `unique`
        return ids[np.diff(ids, prepend=ids.dtype.type(0)) > 0]

    def locked_ids(self) -> Array:
        marks = self.corrections.edits.marks
        return np.array(sorted(mark.label for mark in marks if mark.label and mark.hold == Hold.LOCKED), np.int32)

    def ground_truth(self) -> tuple[Any, Any]:
        """Partial truth for fitting: the corrected objects' labels, and a boolean image of the pixels that are known.

        Those are the corrected and locked objects as they are shown, and the deleted or trimmed pixels as background.
        """
        marks, space = self.corrections.edits.marks, self.pipeline.space
        vouched = np.array([mark.label for mark in marks if mark.label], np.int32)
        truth = MappedField(lambda labels: labels * np.isin(labels, vouched), self.cut, dtype=np.int32)
        removed = Runs.joined([mark.runs for mark in marks if mark.label == 0])
        nothing = Cut(self.cut.basins, np.zeros_like(self.cut.table))
        background = CorrectedCut(nothing, removed, np.ones(len(removed.starts), np.int32))
        return space.result(truth), space.result(MappedField(np.logical_or, truth, background, dtype=bool))

    def positions(self, points: Any) -> tuple[Array, Array]:
        """The flat positions of the points that are in the image, and which those are."""
        shape = self.grid.shape
        pixels = np.floor(np.asarray(points, float) + 0.5)
        pixels = np.atleast_2d(pixels) if pixels.size else pixels.reshape(0, len(shape))
        if pixels.shape[1:] != (len(shape),):
            raise InputError(f"The points have shape {pixels.shape}. Give one column for each of {len(shape)} axes.")
        inside = np.all((pixels >= 0) & (pixels < shape), axis=1)
        if not inside.any():
            raise InputError("There is no point inside the image. Place one on it.")
        if not inside.all():
            notify(f"Skipped {np.count_nonzero(~inside)} of {len(inside)} points, which lie outside the image.")
        return np.ravel_multi_index(tuple(pixels[inside].astype(np.int64).T), shape), inside

    def point(self, position: int) -> tuple[int, ...]:
        """The pixel coordinates of a flat position."""
        return tuple(map(int, np.unravel_index(position, self.grid.shape)))

    def free_labels(self) -> Iterator[int]:
        """Labels that no object has, at this or any other level."""
        span, tables = self.hierarchy.max_regions, (self.base.table, self.base.patch[1], self.cut.table)
        shown = np.concatenate([*tables, self._parts()[0].patch[1], self._parts()[1][1]])
        taken = {*self.corrections.edits.reserved, *np.unique(shown[shown > span]).tolist()}
        return (label for label in count(span + 1) if label not in taken)

    def find(self, label: int, near: Array | None = None) -> tuple[Box, Array]:
        """A box with a margin around an object, and its mask there. The box also holds the flat positions `near`."""
        under, (runs, run_labels) = self._parts()
        grid, members = self.grid, under.table == label
        start = np.array([0, grid.size - 1]) if near is None else near
        known = [start, runs.select(run_labels == label).ends(), under.patch[0][under.patch[1] == label]]
        box = box_around(np.concatenate(known), grid.extent)
        area = self.hierarchy.partition.areas[members].sum()
        reach = self.reach(0.7 * (area * grid.pixel_size) ** (1 / max(grid.ndim, 1)))
        while True:  # until the box holds all the object's basins
            box = grow(box, reach, grid.extent)
            require_memory(math.prod(box_shape(box)) * _BYTES_PER_OBJECT_PIXEL, "This object", "Choose a finer level.")
            if np.count_nonzero(Cut(under.basins, members.astype(np.int32)).read(box)) == area:
                break
            reach = tuple(max(1, side // 4) for side in box_shape(box))
        mask = self.cut.read(box) == label
        if near is not None:
            mask[within(near, box, grid.extent)] = True
        spans = (np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
        tight = tuple(slice(s.start + int(at[0]), s.start + int(at[-1]) + 1) for s, at in zip(box, spans, strict=True))
        box = grow(tight, (1, 1, 1), grid.extent)
        return box, self.cut.read(box) == label

    def reach(self, length: float) -> tuple[int, ...]:
        """A length in pixels along each kernel axis."""
        return tuple(int(np.ceil(length / step)) for step in self.grid.steps)

    def _parts(self) -> tuple[Cut, tuple[Runs, Array]]:
        if isinstance(self.cut, CorrectedCut):
            return self.cut.under, (self.cut.runs, self.cut.run_labels)
        return self.cut, (Runs.joined([]), np.empty(0, np.int32))
