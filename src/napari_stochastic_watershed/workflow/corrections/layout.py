"""Marks laid over a partition: all that does not depend on the level.

A piece is the part of one mark in one basin. A piece that fills its basin is an entry in the cut's table; only the
others are painted.
"""

from collections.abc import MutableMapping
from typing import NamedTuple

import numpy as np

from ...core.hierarchy.partition import Partition
from ...core.tiles.grid import Array
from ...core.tiles.runs import Runs, compact
from .state import Constraint, Mark


class Pieces(NamedTuple):
    """The pieces of all marks, mark after mark."""

    constraints: Array  #: of each mark
    firsts: Array  #: where each mark's pieces begin, and where the last one's end
    basins: Array
    counts: Array


class MarkPieces(NamedTuple):
    """One mark's pieces, and the runs of those that are painted, each with its piece's index."""

    basins: Array
    counts: Array
    runs: Runs
    pieces: Array

    @classmethod
    def of(cls, mark: Mark, partition: Partition) -> "MarkPieces":
        positions = mark.runs.positions()
        under = partition.labels.take(positions)
        begins = np.diff(under, prepend=-1) != 0
        begins[np.cumsum(mark.runs.lengths)[:-1]] = True
        firsts = np.flatnonzero(begins)
        runs = Runs(positions[firsts], np.diff(firsts, append=len(positions)))
        basins, pieces = compact(under[firsts])
        counts = np.bincount(pieces, runs.lengths).astype(np.int64)
        painted = ((counts < partition.areas[basins]) | (basins == 0))[pieces]
        return cls(basins, counts, runs.select(painted), pieces[painted])


class Layout:
    """All marks in their basins. `known` holds, and gets, the pieces of single marks."""

    def __init__(self, marks: tuple[Mark, ...], partition: Partition, known: MutableMapping[Mark, MarkPieces]) -> None:
        self.partition = partition
        known.update({mark: MarkPieces.of(mark, partition) for mark in marks if mark not in known})
        basins, counts, runs, pieces = zip(*(known[mark] for mark in marks), strict=True)
        self.labels = np.array([mark.label for mark in marks], np.int32)
        constraints, firsts = np.array([mark.constraint for mark in marks], np.int32), np.cumsum([0, *map(len, basins)])
        self.basins, self.counts = np.concatenate(basins), np.concatenate(counts)
        self.pieces = Pieces(constraints, firsts, self.basins, self.counts)
        self.runs = Runs.joined(list(runs))
        self.run_pieces = np.concatenate(pieces) + np.repeat(firsts[:-1], list(map(len, pieces)))
        self.piece_marks = np.repeat(np.arange(len(marks)), np.diff(firsts))
        self.fills = (self.counts == partition.areas[self.basins]) & (self.basins > 0)
        locked = constraints[self.piece_marks] == Constraint.LOCKED
        #: For each basin, its pixels under any mark, and under locked ones.
        self.covered, self.locked = (
            np.bincount(self.basins, counts, len(partition.areas)).astype(np.int64)
            for counts in (self.counts, self.counts * locked)
        )

    def marks_at(self, positions: Array) -> Array:
        """The index of the mark at each flat position, or -1."""
        filling = np.full(len(self.covered), -1)
        filling[self.basins[self.fills]] = self.piece_marks[self.fills]
        marks, runs = filling[self.partition.labels.take(positions)], self.runs.find(positions)
        marks[runs >= 0] = self.piece_marks[self.run_pieces[runs[runs >= 0]]]
        return marks
