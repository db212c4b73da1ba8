"""Brush strokes on the labels themselves, as a correction."""

import numpy as np

from ...core.feedback import InputError
from ...core.tiles.fields import flat_positions, group_indices
from ...core.tiles.grid import Array
from .draft import Draft
from .scene import Scene
from .state import Constraint, Corrections


def paint(scene: Scene, positions: Array, labels: Array) -> Corrections:
    """Give the pixels at distinct flat positions these labels, as one step.

    An object that is painted with is locked, and so are erased pixels. One that only loses pixels stays whole.
    """
    if len(positions) == 0:
        return scene.corrections
    if labels.min() < 0:
        raise InputError("A painted label is negative. Paint with a label above 0, or erase.")
    draft, painted_with = Draft(scene), set(np.unique(labels).tolist())
    for label in (painted_with | set(np.unique(scene.cut.take(positions)).tolist())) & set(scene.ids().tolist()):
        box, mask = draft.take(label)
        left = np.setdiff1d(flat_positions(np.flatnonzero(mask), box, scene.grid.extent), positions, assume_unique=True)
        constraint = draft.constraint_of(label, Constraint.LOCKED if label in painted_with else Constraint.WHOLE)
        draft.give_positions(label, constraint, left)
    for group in group_indices(labels):
        draft.give_positions(int(labels[group[0]]), Constraint.LOCKED, positions[group])
    return draft.finish("painting")
