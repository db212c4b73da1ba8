"""Corrections as plain integer tables, and as a way to hold on to labels that were saved."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...core.tiles.fields import group_indices
from ...core.tiles.grid import LARGEST_LABEL, Array, Grid
from ...core.tiles.runs import Runs
from .scene import Scene
from .state import Constraint, Corrections, Edits, Mark

#: The tables, with their numbers of columns.
TABLES = {"marks": 3, "runs": 2, "reviewed": 2, "reserved": 1}


def to_tables(corrections: Corrections) -> dict[str, Array]:
    """The present state, without its history. A row of `marks` is a label, a constraint and its number of runs."""
    edits = corrections.edits
    rows = {
        "marks": [(mark.label, mark.constraint, len(mark.runs.starts)) for mark in edits.marks],
        "runs": np.transpose(Runs.joined([mark.runs for mark in edits.marks])),
        "reviewed": edits.reviewed,
        "reserved": sorted(edits.reserved),
    }
    return {name: np.array(rows[name], np.int64).reshape(-1, columns) for name, columns in TABLES.items()}


def from_tables(tables: dict[str, Array], shape: tuple[int, ...], count: int) -> Corrections:
    """The reverse. Kernels trust marks, so whatever `to_tables` could not have given raises a ValueError."""

    def require(condition: object, what: str) -> None:
        if not condition:
            raise ValueError(f"its corrections have {what}")

    for name, columns in TABLES.items():
        require(tables[name].dtype == np.int64 and tables[name].shape[1:] == (columns,), f"a misshapen `{name}` table")
        require(np.all(tables[name] >= 0), "negative numbers")
    grid, reserved = Grid.of(shape), tables["reserved"][:, 0]
    (labels, constraints, sizes), (starts, lengths) = tables["marks"].T, np.array(tables["runs"].T, order="C")
    require(np.all((sizes > 0) & (sizes <= len(starts))) and sizes.sum() == len(starts), "marks without their pixels")
    least = np.where(labels > 0, Constraint.APART, Constraint.LOCKED)
    require(np.all((least <= constraints) & (constraints <= Constraint.LOCKED)), "an unknown constraint")
    require(len(np.unique(labels[labels > 0])) == np.count_nonzero(labels), "one label twice")
    in_range = (reserved > 0) & (reserved <= LARGEST_LABEL)
    require(in_range.all() and np.isin(labels, [0, *reserved]).all(), "bad labels")
    in_rows = (lengths > 0) & (lengths <= grid.extent[2] - starts % grid.extent[2]) & (starts < grid.size)
    require(in_rows.all() and np.all(tables["reviewed"] < grid.size), "pixels outside the image")
    order = np.argsort(starts)
    require(np.all(np.diff(starts[order]) >= lengths[order][:-1]), "marks that overlap")
    marks = tuple(
        Mark(int(label), Constraint(constraint), Runs(starts[first:last], lengths[first:last]))
        for label, constraint, (first, last) in zip(labels, constraints, pairwise(np.cumsum([0, *sizes])), strict=True)
    )
    reviewed = tuple(map(tuple, tables["reviewed"].tolist()))
    return Corrections(Edits(marks, reviewed, frozenset(reserved.tolist()), shape, max(count, bool(marks))))


def holding(scene: Scene, wanted: Array) -> tuple[Corrections, int]:
    """Corrections under which the scene shows the wanted labels, and the number of objects locked to that end."""
    wanted, width = wanted.reshape(-1), scene.grid.extent[2]
    edits, held = scene.corrections.edits, np.zeros(len(wanted), bool)
    former, corrections = edits.marks, scene.corrections
    while (wrong := np.asarray(scene.corrector.show(scene.recipe, corrections).labels()).reshape(-1) != wanted).any():
        held |= wrong | (np.isin(wanted, wanted[wrong]) & (wanted > 0))
        positions = np.flatnonzero(held)
        marks = [
            Mark(int(wanted[positions[group[0]]]), Constraint.LOCKED, Runs.of(positions[group], width))
            for group in group_indices(wanted[positions])
        ]
        labels = {mark.label for mark in marks} - {0}
        for mark in former:
            if mark.label not in labels and len(rest := (own := mark.runs.positions())[~held[own]]):
                marks.append(replace(mark, runs=Runs.of(rest, width)))
        edits = replace(edits, marks=tuple(marks), reserved=edits.reserved | labels, shape=scene.grid.shape)
        corrections = scene.corrections.then(edits.after("reopen"))
    return corrections, int(np.count_nonzero(np.unique(wanted[held])))
