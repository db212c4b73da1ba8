"""Dividing the labels in two, so that each half can be scored by a learner that has not seen it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core.tiles.grid import Array
from .material import Piece
from .truths import Truth

#: With fewer objects, the halves of a piece would hold little but their border.
_LEAST_CUT = 5
#: Beyond so many objects, a recipe only notes which images it has seen.
_MOST_NOTED = 2000
_ALL = -1


def divide(pieces: Sequence[Piece], seen: Array) -> int:
    """Set the truths' `halves`, and count the objects in them. Those that are `seen` already are in neither.

    A piece is cut across the middle of its objects, unless it has few and there are other pieces. To part between
    images would tell more about the next image, but two that differ much would make a good teaching look useless.
    """
    seen, counts = seen.reshape(-1, 2), np.zeros(2, int)
    are_new = [[~_is_seen(piece, truth, seen) for truth in piece.truths] for piece in pieces]
    total = sum(int(is_new[0].sum()) for is_new in are_new)
    for turn, (piece, is_new) in enumerate(zip(pieces, are_new, strict=True)):
        axis = _longest_axis(piece.truths[0])
        places = np.sort(piece.truths[0].centers[is_new[0], axis])
        to_first = counts[0] < counts[1] or (counts[0] == counts[1] and turn % 2 == 0)
        is_cut = len(places) >= _LEAST_CUT or 2 * len(places) > total
        rank = (len(places) + to_first) // 2 if is_cut else len(places) * to_first
        border = places[rank - 1 : rank + 1].mean() if 0 < rank < len(places) else np.inf if to_first else -np.inf
        counts += rank, len(places) - rank
        has_been_seen = piece.image in seen[:, 0]  # and so has its background, for all that is known
        for number, (truth, new) in enumerate(zip(piece.truths, is_new, strict=True)):
            along = np.ix_(*map(range, truth.labels.shape))[axis]
            ground = np.where(along < border, -1, 1).astype(np.int8) * np.int8(not has_been_seen)
            sides = np.append(0, np.where(truth.centers[:, axis] < border, -1, 1) * new).astype(np.int8)
            labels = truth.labels if truth.filled is None else truth.filled
            piece.truths[number] = replace(truth, halves=np.where(labels > 0, sides[labels], ground))
    return total


def now_seen(pieces: Sequence[Piece], seen: Array) -> Array:
    """What `divide` must know of these pieces, and of earlier ones, when the recipe is taught again."""
    rows = [seen.reshape(-1, 2)]
    for piece in pieces:
        positions = piece.positions(piece.truths[0].centers)
        positions = positions if len(piece.truths) == 1 else np.array([_ALL])
        rows.append(np.transpose([np.full(len(positions), piece.image), positions]))
    noted = np.unique(np.concatenate(rows), axis=0)
    if len(noted) > _MOST_NOTED:
        noted[:, 1] = _ALL
    return np.unique(noted, axis=0)


def _is_seen(piece: Piece, truth: Truth, seen: Array) -> Array:
    """For each object. It may have been corrected since, so it need only hold the pixel that was noted."""
    positions = seen[seen[:, 0] == piece.image, 1]
    if _ALL in positions:
        return np.ones(truth.count, bool)
    return np.isin(np.arange(1, truth.count + 1), truth.labels[*piece.pixels(positions).T])


def _longest_axis(truth: Truth) -> int:
    """Within the planes, since the planes of a stack show the same objects again."""
    spans = np.ptp(truth.centers, axis=0) * truth.grid.finite_steps if truth.count else np.zeros(3)
    return int(np.argmax(np.where(np.arange(3) == truth.across, -1, spans)))
