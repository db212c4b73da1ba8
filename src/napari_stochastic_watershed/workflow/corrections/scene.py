"""A recipe's labels with the corrections on top: what the user sees, and what the next click acts on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ...core.feedback import InputError, notify
from ...core.hierarchy.cuts import Cut
from ...core.hierarchy.hierarchy import Hierarchy
from ...core.memory import require_memory
from ...core.tiles.fields import Box, Field, MappedField, box_around, box_shape, widen, within
from ...core.tiles.grid import Array, Grid
from ...core.tiles.runs import Runs
from ..objects import FoundObjects
from ..pipeline import Pipeline
from ..recipe import Recipe
from .applying import CorrectedCut, apply_marks
from .layout import Layout, MarkPieces
from .state import Constraint, Corrections, Mark

_BYTES_PER_OBJECT_PIXEL = 64
#: New labels then fit in 16 bits, which napari draws several times as fast.
_MOST_USUAL_OBJECTS = 60_000


@dataclass(frozen=True)
class Corrector:
    """Shows corrections on one pipeline, whose cache holds what the next move or click can reuse."""

    pipeline: Pipeline

    def show(self, recipe: Recipe, corrections: Corrections | None = None) -> "Scene":
        """Apply corrections on top of the recipe's level, markers and `keep`. Corrected objects are always kept."""
        corrections = Corrections() if corrections is None else corrections
        edits, grid, cache = corrections.edits, self.pipeline.grid, self.pipeline.cache
        if edits.shape not in (None, grid.shape):
            raise InputError(
                f"The corrections were made on an image of shape {edits.shape}, but this one has {grid.shape}. "
                "Choose that image, or clear the corrections."
            )
        resolved, hierarchy, base = self.pipeline.segment(recipe)
        if not edits.marks:
            return Scene(self, recipe, resolved, corrections, hierarchy, base, None, base)
        partition = hierarchy.partition
        pieces = cache.get("pieces", (partition,), WeakKeyDictionary[Mark, MarkPieces])
        layout = cache.get("layouts", (partition, edits), lambda: Layout(edits.marks, partition, pieces), keep=2)
        finest = cache.get("finest ids", (hierarchy,), lambda: hierarchy.tree.region_ids(hierarchy.contracted))

        def corrected() -> Cut:
            reserved, least = np.array(sorted(edits.reserved), np.int32), recipe.keep.min_size / grid.pixel_size
            ids = finest if recipe.markers is None else None
            return apply_marks(base, hierarchy, layout, reserved, finest=ids, min_pixels=least)

        cut = cache.get("corrected cuts", (base, edits), corrected, keep=2)
        return Scene(self, recipe, resolved, corrections, hierarchy, base, layout, cut)


@dataclass(frozen=True, eq=False)
class Scene:
    """`cut` is the corrected labels, a field of which any box can be read; `base` is the same without corrections."""

    corrector: Corrector
    recipe: Recipe
    #: With a number for every "auto".
    resolved: Recipe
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
        return float(self.resolved.object_size)

    def labels(self) -> Any:
        """The label image: an array, or a dask array for a pipeline in blocks."""
        return self.pipeline.space.result(self.cut)

    def ids(self) -> Array:
        """The labels of the objects, in order."""
        return self._ids.copy()

    @cached_property
    def _ids(self) -> Array:
        ids = np.concatenate(self._shown())
        ids = np.sort(ids.compress(np.diff(ids, prepend=ids.dtype.type(0)) != 0))  # several times as fast as `unique`
        return ids[np.diff(ids, prepend=ids.dtype.type(0)) > 0]

    @cached_property
    def objects(self) -> FoundObjects:
        return FoundObjects(self.resolved, self.hierarchy, self.cut, self.pipeline.context())

    def results(self) -> dict[str, Field]:
        """The label images that are saved."""
        nuclei = self.objects.nuclei
        return {"labels": self.objects.cells} | ({} if nuclei is None else {"nuclei": nuclei})

    def table(self) -> dict[str, Array]:
        table, rule = self.objects.table(), self.recipe.positive
        return table | (
            {"positive": rule.holds(table, self.objects.context.table_unit).astype(np.uint8)} if rule else {}
        )

    @property
    def regions(self) -> int:
        """Where the level stands among the hierarchy's cuts, before markers, corrections and `keep`."""
        regions = self.resolved.level.regions(self.hierarchy)
        return len(self.ids()) if regions is None else regions

    def locked_ids(self) -> Array:
        marks = self.corrections.edits.marks
        locked = [mark.label for mark in marks if mark.label and mark.constraint == Constraint.LOCKED]
        return np.array(sorted(locked), np.int32)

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
        """Labels that no object has, at this level or at any other with a usual number of objects."""
        span = min(self.hierarchy.max_regions, _MOST_USUAL_OBJECTS)
        shown = np.concatenate([self.base.table, self.base.patch[1], *self._shown()])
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
            box = widen(box, reach, grid.extent)
            require_memory(math.prod(box_shape(box)) * _BYTES_PER_OBJECT_PIXEL, "This object", "Choose a finer level.")
            if np.count_nonzero(Cut(under.basins, members.astype(np.int32)).read(box)) == area:
                break
            reach = tuple(max(1, side // 4) for side in box_shape(box))
        mask = self.cut.read(box) == label
        if near is not None:
            mask[within(near, box, grid.extent)] = True
        spans = (np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
        tight = tuple(slice(s.start + int(at[0]), s.start + int(at[-1]) + 1) for s, at in zip(box, spans, strict=True))
        box = widen(tight, (1, 1, 1), grid.extent)
        return box, self.cut.read(box) == label

    def reach(self, length: float) -> tuple[int, ...]:
        """A length in pixels along each kernel axis."""
        return tuple(int(np.ceil(length / step)) for step in self.grid.steps)

    def _shown(self) -> list[Array]:
        under, (_, painted) = self._parts()
        return [under.table, under.patch[1], painted]

    def _parts(self) -> tuple[Cut, tuple[Runs, Array]]:
        if isinstance(self.cut, CorrectedCut):
            return self.cut.under, (self.cut.runs, self.cut.run_labels)
        return self.cut, (Runs.joined([]), np.empty(0, np.int32))
