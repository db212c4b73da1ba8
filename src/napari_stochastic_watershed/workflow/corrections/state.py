"""What corrections store: marked pixels, with a history."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

from ...core.tiles.runs import Runs


class Constraint(IntEnum):
    """How firmly a mark holds against the slider. The values are stored in saved work."""

    #: Never joins another mark. It may grow at coarser levels, and divide at finer ones.
    APART = 0
    #: The same, but it never divides.
    WHOLE = 1
    #: Exactly these pixels.
    LOCKED = 2


@dataclass(frozen=True, eq=False)
class Mark:
    """The pixels of one corrected object, or with label 0, of corrected background."""

    label: int
    constraint: Constraint
    runs: Runs


@dataclass(frozen=True, eq=False)
class Edits:
    """The net effect of all corrections so far. Marks do not overlap, and only label 0 repeats."""

    marks: tuple[Mark, ...] = ()
    #: Pairs of flat positions whose objects the user has told apart.
    reviewed: tuple[tuple[int, int], ...] = ()
    #: The labels that marks have or had. Automatic objects avoid them.
    reserved: frozenset[int] = frozenset()
    #: The spatial shape of the corrected image.
    shape: tuple[int, ...] | None = None
    #: The number of corrections that led here, and the name of the last.
    count: int = 0
    name: str = ""

    def after(self, name: str, **changes: Any) -> "Edits":
        """With the changes of one more correction."""
        return replace(self, count=self.count + 1, name=name, **changes)


@dataclass(frozen=True, eq=False)
class Corrections:
    """The corrections of one time point. Immutable: each method returns a new state, and `len` counts corrections."""

    edits: Edits = field(default_factory=Edits)
    past: tuple[Edits, ...] = field(default=(), repr=False)
    future: tuple[Edits, ...] = field(default=(), repr=False)

    def __len__(self) -> int:
        return self.edits.count

    @property
    def can_undo(self) -> bool:
        return bool(self.past)

    @property
    def can_redo(self) -> bool:
        return bool(self.future)

    def then(self, edits: Edits) -> "Corrections":
        return Corrections(edits, (*self.past, self.edits))

    def undo(self) -> "Corrections":
        """One step back, if there is one."""
        return Corrections(self.past[-1], self.past[:-1], (self.edits, *self.future)) if self.past else self

    def redo(self) -> "Corrections":
        """One step forward, if there is one."""
        return Corrections(self.future[0], (*self.past, self.edits), self.future[1:]) if self.future else self

    def cleared(self) -> "Corrections":
        """No corrections, as a step that can be undone."""
        return self.then(Edits(name="clear")) if len(self) else self
