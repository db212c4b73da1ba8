"""The corrections that clicks, scribbles and detections make."""

from itertools import combinations
from typing import Any, Literal

import numpy as np

from ...core.feedback import InputError
from ...core.levels import Regions
from ...core.points import BACKGROUND
from ...core.sources import Threshold
from ...core.tiles.fields import Box, flat_positions, group_indices, whole, within
from ...core.tiles.grid import Array
from ..pipeline import Pipeline
from ..recipe import Recipe
from .draft import Draft
from .outline import completion, dim_cap, outline
from .scene import Corrector, Scene
from .sharing import counter_seeds, seeds_in, share
from .state import Constraint, Corrections

Tool = Literal["new", "merge", "split", "trim", "delete", "lock", "release"]
#: The least number of points that each tool takes.
CLICKS: dict[Tool, int] = {"new": 1, "merge": 2, "split": 2, "trim": 1, "delete": 1, "lock": 1, "release": 1}

#: For each stroke, its parts: the label that they had, a box, and a mask in it.
_Parts = dict[int, list[tuple[int, Box, Array]]]
#: In an object split more ways than this, the user has hardly looked at every border.
_MOST_REVIEWED = 8


def correct(scene: Scene, tool: Tool, points: Any) -> Corrections:
    """Apply a tool to clicks, or to the pixels of a stroke, as one step. Other objects keep their pixels and ids.

    - "new": one object at the points. On the background it is outlined from the image. Inside an object it takes
      the clicked part, or completes the object if that is a fragment of what the image shows. In a stack, so does
      a click on an object's dim top or bottom.
    - "merge": the objects at the points become one. A point on the background adds what is outlined there.
    - "split": each point gets its own part of the object that it is in.
    - "trim": the clicked part of an object becomes background.
    - "delete", "lock": the objects at the points become background, or stay exactly as they are.
    - "release": forget the corrections at the points, be it a lock or any other.
    """
    if tool not in CLICKS:
        raise InputError(f"There is no tool {tool!r}. Use one of {', '.join(CLICKS)}.")
    positions, _ = scene.positions(points)
    if tool == "release":
        return _release(scene, positions)
    draft, shown = Draft(scene), scene.cut.take(positions)
    if tool != "new" and not shown.any():
        raise InputError("There is no object there. Click on one.")
    if tool in ("delete", "lock"):
        for label, first in zip(*np.unique(shown[shown > 0], return_index=True), strict=True):
            box, mask = draft.take(int(label), positions[shown > 0][[first]])
            draft.give(int(label) if tool == "lock" else 0, Constraint.LOCKED, box, mask)
    elif tool == "new" and len(positions) == 1 and (cap := dim_cap(scene, positions[0])):
        draft.give(cap[0], Constraint.LOCKED, *draft.take(cap[0]))
        draft.give(cap[0], Constraint.LOCKED, *cap[1:])
    elif tool == "split":
        positions, shown = _distinct(positions[shown > 0], shown[shown > 0])
        crowded = np.isin(shown, np.sort(shown)[1:][np.diff(np.sort(shown)) == 0])
        if not crowded.any():
            raise InputError("No two of these points are in the same object. Click once in each part to split off.")
        _assign(draft, positions[crowded], np.arange(1, np.count_nonzero(crowded) + 1))
    else:
        if tool == "merge" and np.ptp(shown) == 0:
            raise InputError("These points are in one object already. Click on two different objects to merge them.")
        _assign(draft, positions, np.full(len(positions), BACKGROUND if tool == "trim" else 1), carve=tool == "new")
    return draft.finish(tool)


def scribble(scene: Scene, points: Any, labels: Any) -> Corrections:
    """Apply painted pixels as one step. Each label is one object, -1 is background, and 0 is skipped.

    So one label across objects merges them, two in one object split it, -1 trims, and on the background a label makes
    a new object. A label that is alone in one object takes the painted part of it.
    """
    positions, inside = scene.positions(points)
    labels = np.asarray(labels)
    if labels.shape != inside.shape or labels.dtype.kind not in "iu" or labels.min() < BACKGROUND:
        raise InputError(f"Give a whole number for each of the {len(inside)} points: its object, or -1 for background.")
    positions, labels = _distinct(positions[labels[inside] != 0], labels[inside][labels[inside] != 0])
    draft = Draft(scene)
    _assign(draft, positions, labels.astype(np.int64), carve=True)
    return draft.finish("scribble")


def detect(scene: Scene, points: Any) -> Corrections:
    """Give each detection its own object, as one step. Objects without a detection stay as they are."""
    positions = np.unique(scene.positions(points)[0])
    draft, shown = Draft(scene), scene.cut.take(positions)
    ids, counts = np.unique(shown, return_counts=True)
    # One pixel marks an object well enough, unless the recipe's own markers shape it.
    alone = np.isin(shown, ids[(counts == 1) & (ids > 0)]) & (scene.recipe.markers is None)
    for position, label in zip(positions[alone], shown[alone].tolist(), strict=True):
        if not draft.is_marked(label):
            draft.give_positions(label, Constraint.APART, position[None])
    _assign(draft, positions[~alone], np.arange(1, np.count_nonzero(~alone) + 1))
    return draft.finish("detections")


def warm_up() -> None:
    """Compile and import what the tools need, so that a worker thread can spare the first click the wait."""
    image = np.pad(np.ones((4, 8), np.float32), 4)
    recipe = Recipe(mask=Threshold(level=0.5), level=Regions(count=1), object_size=4)
    corrector, corrections = Corrector(Pipeline(image)), Corrections()
    for points in [(5, 5)], [(0, 0)]:
        corrections = correct(corrector.show(recipe, corrections), "new", points)
    scene = corrector.show(recipe, corrections)
    correct(scene, "split", [(0, 0), (0, 1)])
    scene.cut.read_into(whole(scene.grid.extent), np.empty(scene.grid.extent, np.uint16))  # as a viewer reads labels


def _distinct(positions: Array, labels: Array) -> tuple[Array, Array]:
    """In order of position. Of several on one pixel, the last wins."""
    distinct, last = np.unique(positions[::-1], return_index=True)
    return distinct, labels[::-1][last]


def _assign(draft: Draft, positions: Array, strokes: Array, *, carve: bool = False) -> None:
    """Make one object of each stroke, and background of stroke -1, from the objects that they lie in.

    With `carve`, a stroke that is alone in one object takes only the part around it.
    """
    scene, shown = draft.scene, draft.scene.cut.take(positions)
    parts: _Parts = {stroke: [] for stroke in np.unique(strokes).tolist()}
    _outline_strokes(scene, positions, strokes, shown == 0, parts)
    for group in group_indices(shown):
        label, at, own = int(shown[group[0]]), positions[group], strokes[group]
        if label == 0:
            continue
        box, mask = draft.take(label, at)
        seeds, present = seeds_in(box, scene.grid.extent, at, own)
        if len(present) == 1 and (own[0] == BACKGROUND or (carve and np.all(shown[strokes == own[0]] == label))):
            cores, is_central = counter_seeds(scene, box, mask, seeds > 0)
            may_complete = is_central and own[0] > 0 and len(positions) == 1
            if may_complete and (added := completion(scene, label, at[0], int(mask.sum()))):
                parts[own[0]].append((0, *added))
            else:
                seeds[cores] = 2
        shares = share(scene, box, mask, seeds)
        for number, stroke in enumerate(present, 1):
            parts[stroke].append((label, box, shares == number))
        for rest in _connected(shares > len(present)):
            parts[max(0, *parts) + 1] = [(label, box, rest)]
        draft.reviewed += combinations(at[np.unique(own, return_index=True)[1][:_MOST_REVIEWED]].tolist(), 2)
    _give(draft, parts)


def _outline_strokes(scene: Scene, positions: Array, strokes: Array, outside: Array, parts: _Parts) -> None:
    """Outline each stroke on the background. Strokes within one outline share it, and no pixel is given twice."""
    extent, waiting, given = scene.grid.extent, outside, np.empty(0, np.int64)
    while (left := strokes[waiting & (strokes > 0)]).size:
        own = strokes == left[0]
        box, mask = outline(scene, positions[waiting & own], positions[~outside & own])
        pixels = flat_positions(np.flatnonzero(mask), box, extent)
        near = given[(given >= pixels[0]) & (given <= pixels[-1])]
        mask[within(pixels[np.isin(pixels, near)], box, extent)] = False
        inside = waiting & np.isin(positions, pixels)
        seeds, present = seeds_in(box, extent, positions[inside], strokes[inside])
        shares = share(scene, box, mask, seeds)
        for number, stroke in enumerate(present, 1):
            parts[stroke].append((0, box, shares == number))
        waiting, given = waiting & ~inside, np.append(given, pixels)


def _connected(mask: Array) -> list[Array]:
    from scipy.ndimage import label

    parts, count = label(mask, np.ones((3, 3, 3))) if mask.any() else (mask, 0)
    return [parts == number for number in range(1, count + 1)]


def _give(draft: Draft, parts: _Parts) -> None:
    """Each former label goes to the stroke with the largest part of it; strokes that get none take a free label."""
    labels, heirs = {BACKGROUND: 0}, {0}
    sizes = [(-np.count_nonzero(mask), stroke, former) for stroke in parts for former, _, mask in parts[stroke]]
    for _, stroke, former in sorted(sizes):
        if stroke not in labels and former not in heirs:
            labels[stroke] = former
            heirs.add(former)
    for stroke, own in parts.items():
        label = labels[stroke] if stroke in labels else next(draft.free_labels)
        for former, box, mask in own:
            # An outline from the background is not the hierarchy's, so the slider has no say in it.
            constraint = draft.constraint_of(former) if former else Constraint.LOCKED
            draft.give(label, max(constraint, Constraint.WHOLE) if len(own) > 1 else constraint, box, mask)


def _release(scene: Scene, positions: Array) -> Corrections:
    edits, shown = scene.corrections.edits, set(scene.cut.take(positions).tolist()) - {0}
    under = set() if scene.layout is None else set(scene.layout.marks_at(positions).tolist())
    dropped = {mark for index, mark in enumerate(edits.marks) if index in under or mark.label in shown}
    if not dropped:
        raise InputError("There is no correction there. Click on a corrected, locked or deleted object.")
    marks = tuple(mark for mark in edits.marks if mark not in dropped)
    reserved = edits.reserved - {mark.label for mark in dropped}
    return scene.corrections.then(edits.after("release", marks=marks, reserved=reserved))
