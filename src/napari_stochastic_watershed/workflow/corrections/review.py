"""Reviewing the contours that the level only just keeps or merges."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ...core.feedback import InputError
from ...core.hierarchy.graph import pass_pixels
from ...core.tiles.grid import Array
from .draft import Draft
from .scene import Scene
from .sharing import along_contours, seeds_in, share
from .state import Constraint, Corrections
from .tools import correct

_FIRST_BATCH = 256


class Doubt(NamedTuple):
    """A contour to keep or merge."""

    #: The pixels on either side of its weakest spot: where to look.
    pixels: tuple[tuple[int, ...], tuple[int, ...]]
    #: The objects there. They are the same one if the level has merged the contour.
    labels: tuple[int, int]
    strength: float

    @property
    def is_shown(self) -> bool:
        return self.labels[0] != self.labels[1]


def next_doubt(scene: Scene, *, skip: Collection[Doubt] = ()) -> Doubt | None:
    """The unreviewed contour nearest to the level in merge order, on either side of it; None if there is none."""
    hierarchy = scene.hierarchy
    merged = hierarchy.partition.count - (scene.resolved.level.regions(hierarchy) or hierarchy.max_regions)
    edges = np.arange(hierarchy.contracted, len(hierarchy.weights))
    edges = edges[np.argsort(abs(edges - merged + 0.25), kind="stable")]
    skipped, start, size = {doubt.pixels for doubt in skip}, 0, _FIRST_BATCH
    while start < len(edges):
        batch, start, size = edges[start : start + size], start + size, 4 * size
        passes = pass_pixels(hierarchy.forest[batch], scene.grid.extent, hierarchy.partition.offsets)
        labels = scene.cut.take(passes.reshape(-1)).reshape(-1, 2)
        for row in np.flatnonzero(_is_open(scene, labels)):
            pixels = scene.point(passes[row, 0]), scene.point(passes[row, 1])
            if pixels not in skipped:
                return Doubt(pixels, tuple(labels[row].tolist()), float(hierarchy.weights[batch[row]]))
    return None


def decide(scene: Scene, doubt: Doubt, *, keep: bool) -> Corrections:
    """Keep the contour as a border between two objects, or make one object of its two sides."""
    positions, _ = scene.positions(doubt.pixels)
    first, second = scene.cut.take(positions).tolist()
    if not (first and second):
        raise InputError("This contour is no longer between objects. Go to the next one.")
    if first != second and not keep:
        return correct(scene, "merge", doubt.pixels)
    draft = Draft(scene)
    box, mask = draft.take(first, positions[:1])
    constraint = draft.constraint_of(first)
    if not keep:
        draft.give(first, draft.constraint_of(first, Constraint.WHOLE), box, mask)
        return draft.finish("merge")
    if first == second:
        seeds, _ = seeds_in(box, scene.grid.extent, positions, np.arange(2))
        parts = along_contours(scene, box, mask, seeds)
        parts = share(scene, box, mask, seeds) if parts is None else parts
        mask, other = sorted([parts == 1, parts == 2], key=np.count_nonzero, reverse=True)
        draft.give(next(draft.free_labels), constraint, box, other)
    else:
        draft.give(second, draft.constraint_of(second), *draft.take(second, positions[1:]))
    draft.give(first, constraint, box, mask)
    draft.reviewed.append(tuple(positions.tolist()))
    return draft.finish("keep")


def _is_open(scene: Scene, labels: Array) -> Array:
    """Which pairs of labels are neither background, nor locked, nor merged, nor told apart by the user."""
    edits = scene.corrections.edits
    whole = [mark.label for mark in edits.marks if mark.constraint == Constraint.WHOLE]
    apart = scene.cut.take(np.array(edits.reviewed, np.int64).reshape(-1)).reshape(-1, 2)
    settled = np.where(
        labels[:, 0] == labels[:, 1], np.isin(labels[:, 0], whole), np.isin(_pair_keys(labels), _pair_keys(apart))
    )
    return ~settled & ~np.isin(labels, [0, *scene.locked_ids()]).any(axis=1)


def _pair_keys(pairs: Array) -> Array:
    return pairs.max(axis=1).astype(np.int64) << 32 | pairs.min(axis=1)
