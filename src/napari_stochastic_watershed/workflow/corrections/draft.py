"""One correction in the making: from objects as they should be to the next state."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from ...core.tiles.fields import Box, flat_positions, group_indices
from ...core.tiles.grid import Array
from ...core.tiles.runs import Runs
from .scene import Scene
from .state import Constraint, Corrections, Mark


class Draft:
    """Collects the pixels that a correction gives to each label. They replace whatever earlier marks said there."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.edits = scene, scene.corrections.edits
        self.free_labels = scene.free_labels()
        self.reviewed: list[tuple[int, int]] = []
        self._pixels: dict[int, list[Array]] = defaultdict(list)
        self._constraints: dict[int, Constraint] = {}
        self._earlier = {mark.label: mark.constraint for mark in self.edits.marks if mark.label}
        self._touched: set[int] = set()

    def take(self, label: int, near: Array | None = None) -> tuple[Box, Array]:
        """`Scene.find` for an object whose pixels this correction gives out anew."""
        self._touched.add(label)
        return self.scene.find(label, near)

    def leave(self, labels: Iterable[int]) -> None:
        """Let these objects change as the marks require, without marking what is left of them."""
        self._touched.update(labels)

    def constraint_of(self, label: int, least: Constraint = Constraint.APART) -> Constraint:
        """The constraint that parts of an object inherit."""
        return max(self._earlier.get(label, least), least)

    def is_marked(self, label: int) -> bool:
        return label in self._earlier

    def give(self, label: int, constraint: Constraint, box: Box, mask: Array) -> None:
        self.give_positions(label, constraint, flat_positions(np.flatnonzero(mask), box, self.scene.grid.extent))

    def give_positions(self, label: int, constraint: Constraint, positions: Array) -> None:
        constraint = constraint if label else Constraint.LOCKED
        if len(positions):
            self._pixels[label].append(positions)
            self._constraints[label] = max(self._constraints.get(label, constraint), constraint)

    def finish(self, name: str) -> Corrections:
        """The next state. Any other object that the new marks would change is marked as it is, so that it stays."""
        scene = self.scene
        while True:
            marks, reviewed = self._marks(), (*self.edits.reviewed, *self.reviewed)
            reserved = self.edits.reserved | {mark.label for mark in marks if mark.label}
            edits = self.edits.after(name, marks=marks, reviewed=reviewed, reserved=reserved, shape=scene.grid.shape)
            corrections = scene.corrections.then(edits)
            if not self._pin_side_effects(scene.corrector.show(scene.recipe, corrections)):
                return corrections

    def _pin_side_effects(self, result: Scene) -> bool:
        """Rare: they come from marks that lie across the regions of another level or hierarchy."""
        scene, patch = self.scene, self.scene.base.patch[0]
        basins = np.setdiff1d(np.flatnonzero(scene.cut.table != result.cut.table), scene.base.basins.take(patch))
        before, after = (np.append(cut.table[basins], cut.take(patch)) for cut in (scene.cut, result.cut))
        changed = {*before[before != after].tolist()} - {0, *self._touched, *self._pixels}
        appeared = {*after[before == 0].tolist()} - {0, *self._pixels}
        for label in sorted(changed):
            self.give(label, self.constraint_of(label, Constraint.WHOLE), *self.take(label))
        for label in sorted(appeared):
            box, mask = result.find(label)
            self.give(0, Constraint.LOCKED, box, mask & (scene.cut.read(box) == 0))
        return bool(changed or appeared)

    def _marks(self) -> tuple[Mark, ...]:
        scene, width = self.scene, self.scene.grid.extent[2]
        pixels = {label: _ordered(parts) for label, parts in self._pixels.items()}
        new = [self._mark(label, self._constraints[label], positions) for label, positions in pixels.items()]
        if scene.layout is None:
            return tuple(new)
        given = _ordered(pixels.values())
        taken, hit = Runs.of(given, width), set(np.unique(scene.layout.marks_at(given)).tolist())
        kept = []
        for index, mark in enumerate(self.edits.marks):
            if index not in hit:
                kept.append(mark)
                continue
            # The rest of a mark that a finer level has divided stays as the objects that are shown there.
            rest = mark.runs.positions()
            rest = rest[taken.find(rest) < 0]
            shown = scene.cut.take(rest) if len(rest) else rest
            kept += [self._mark(int(shown[group[0]]), mark.constraint, rest[group]) for group in group_indices(shown)]
        return _one_for_each_label([*kept, *new], width)

    def _mark(self, label: int, constraint: Constraint, positions: Array) -> Mark:
        """A mark may divide only if it is in one region now: otherwise it would fall apart at once."""
        if constraint == Constraint.APART and np.ptp(self.scene.base.table[self.scene.base.basins.take(positions)]):
            constraint = Constraint.WHOLE
        return Mark(label, constraint, Runs.of(positions, self.scene.grid.extent[2]))


def _ordered(parts: Iterable[Array]) -> Array:
    return np.sort(np.concatenate([np.empty(0, np.int64), *parts]), kind="stable")


def _one_for_each_label(marks: list[Mark], width: int) -> tuple[Mark, ...]:
    objects: dict[int, Mark] = {}
    for mark in marks:
        if mark.label in objects:
            twin = objects[mark.label]
            runs = Runs.of(_ordered([twin.runs.positions(), mark.runs.positions()]), width)
            objects[mark.label] = Mark(mark.label, max(mark.constraint, twin.constraint, Constraint.WHOLE), runs)
        elif mark.label:
            objects[mark.label] = mark
    return *objects.values(), *(mark for mark in marks if mark.label == 0)
