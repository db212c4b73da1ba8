"""How well recipes reproduce each half of the labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.feedback import collecting_notices, report
from ...core.hierarchy.cuts import Cut
from ...core.learning.teaching.training import HALVES
from ...core.reliefs.relief import Metric
from ...core.tiles.fields import Box, Field
from ...core.tiles.grid import Array
from ...core.tiles.runs import row_runs
from ..recipe import Recipe
from .material import Piece
from .truths import Truth

#: By the number of axes: the pixels that are segmented for each half. One piece always is.
_MOST_PIXELS = {2: 1 << 19, 3: 1 << 20}
_MOST_PLANES = 8
#: Objects match above the first intersection over union. The others tell apart recipes with the same matches.
_MATCH, _CLOSER = 0.5, (0.5, 0.6, 0.7)
#: The codes of pixels in no object. Lines between cells count neither way; unknown pixels add to a region's size.
_BACKGROUND, _UNKNOWN, _LINE = 0, -1, -2


class Scores(NamedTuple):
    """Sums, with a row for each of the `HALVES` and a column for each recipe."""

    scores: Array
    #: What to maximize: about 0..1, and finer than the score.
    merits: Array
    weights: Array

    def score(self, columns: Sequence[int] = (0, 0)) -> float:
        """Of all labels, with a column for each half."""
        return self._mean(self.scores, columns)

    def merit(self, columns: Sequence[int] = (0, 0)) -> float:
        return self._mean(self.merits, columns)

    def _mean(self, sums: Array, columns: Sequence[int]) -> float:
        chosen = range(len(HALVES)), columns
        return float(sums[chosen].sum() / max(self.weights[chosen].sum(), 1e-9))


class _Overlaps(NamedTuple):
    """The pixel count of each pair of a region and a code that occurs."""

    regions: Array
    codes: Array
    pixels: Array

    @classmethod
    def of(cls, regions: Array, codes: Array, pixels: Array | None = None) -> "_Overlaps":
        pairs = (codes.astype(np.int64) << 32 | regions).reshape(1, -1)
        if pixels is None:
            starts, pixels = row_runs(pairs)
            pairs = pairs[:, starts]
        pairs, index = np.unique(pairs[0], return_inverse=True)
        return cls(pairs & 0xFFFFFFFF, pairs >> 32, np.bincount(index, pixels))


class _Part:
    """One person's labels in one half, and in one plane if they were made plane by plane."""

    def __init__(self, truth: Truth, box: Box, half: int | None) -> None:
        from scipy.ndimage import label

        assert truth.halves is not None
        labels, self.box = truth.labels[box], box
        known = truth.known[box] if truth.filled is None else labels > 0  # a sheet's undrawn cells are no background
        known = known if half is None else known & (truth.halves[box] == half)
        self.codes = np.where(known, labels, _UNKNOWN)
        if truth.filled is not None:
            self.codes[truth.filled[box] != labels] = _LINE
        self.dabs = label(self.codes == _BACKGROUND)[1]
        self._of_basins: tuple[Field, _Overlaps] | None = None

    def overlaps(self, cut: Cut) -> _Overlaps:
        if len(cut.patch[0]):
            return _Overlaps.of(cut.read(self.box), self.codes)
        if self._of_basins is None or self._of_basins[0] is not cut.basins:
            self._of_basins = cut.basins, _Overlaps.of(cut.basins.read(self.box), self.codes)
        basins, codes, pixels = self._of_basins[1]
        return _Overlaps.of(cut.table[basins], codes, pixels)


class Judge:
    """Scores recipes on as many of the pieces as is quick. Unless `held_out`, all labels count as the first half."""

    def __init__(self, pieces: Sequence[Piece], metric: Metric, *, held_out: bool = True) -> None:
        self.metric, self._parts = metric, dict[Piece, list[tuple[int, _Part]]]()
        shuffled = [pieces[at] for at in np.random.default_rng(0).permutation(len(pieces))]
        for row, half in enumerate(HALVES if held_out else [None]):
            room = 1.0
            for piece in shuffled:
                if room > 0 and (parts := _parts_of(piece, half)):
                    self._parts.setdefault(piece, []).extend((row, part) for part in parts)
                    room -= piece.pipeline.grid.size / _MOST_PIXELS[piece.pipeline.grid.ndim]
                    report(0.0)
        self.objects = sum(len(np.unique(own.codes[own.codes > 0])) for each in self._parts.values() for _, own in each)

    @property
    def pieces(self) -> list[Piece]:
        return list(self._parts)

    def scores(self, *by_half: Sequence[Recipe]) -> Scores:
        """Of one list of recipes on both halves, or of a list for each."""
        sums = np.zeros((3, len(HALVES), len(by_half[0])))
        for piece, parts in self._parts.items():
            for row, part in parts:
                for column, recipe in enumerate(by_half[row % len(by_half)]):
                    with collecting_notices():  # they are about recipes and crops that the user never sees
                        cut = piece.pipeline.segment(piece.window.adapted(recipe)).cut
                    score, merit, weight = _compare(part.overlaps(cut), part.dabs, self.metric)
                    sums[:, row, column] += score * weight, merit * weight, weight
                    report(0.0)
        return Scores(*sums)


def _parts_of(piece: Piece, half: int | None) -> list[_Part]:
    found = []
    for truth in piece.truths:
        assert truth.halves is not None
        marked = truth.known if half is None else truth.known & (truth.halves == half)
        found += [_Part(truth, box, half) for box in truth.parts(marked, _MOST_PLANES)]
    return found


def _compare(overlaps: _Overlaps, dabs: int, metric: Metric) -> tuple[float, float, float]:
    """The score, the merit, and their weight. A region counts as found if most of it lies on known pixels."""
    regions, codes, pixels = (column[overlaps.codes != _LINE] for column in overlaps)
    ids, regions = np.unique(np.append(0, regions), return_inverse=True)
    regions, in_object = regions[1:], codes > 0
    areas, known = (np.bincount(regions, own, len(ids)) for own in (pixels, pixels * (codes != _UNKNOWN)))
    is_found, on_ground = (2 * known > areas) & (ids > 0), codes == _BACKGROUND
    cleared = pixels[on_ground & (regions == 0)].sum() / max(pixels[on_ground].sum(), 1)
    regions, pixels, objects = regions[in_object], pixels[in_object], np.unique_inverse(codes[in_object])[1]
    sizes = np.bincount(objects, pixels)
    ious = pixels / (areas[regions] + sizes[objects] - pixels) * (regions > 0)
    best = np.zeros(len(sizes))
    np.maximum.at(best, objects, ious)
    count = len(sizes) + int(is_found.sum())
    f1, *closer = (2 * np.count_nonzero(best > least) / max(count, 1) for least in (_MATCH, *_CLOSER))
    if metric == "F1":
        return f1, float(np.mean(closer)), count
    if metric == "mean IoU":  # each dab of background counts as one more object, but all for less than the objects
        dabs = min(dabs, max(len(sizes) // 2, 1))
        weight = len(sizes) + dabs
        score = (best.sum() + dabs * cleared) / max(weight, 1)
        return score, (score + (len(sizes) * np.mean(closer) + dabs * cleared) / max(weight, 1)) / 2, weight
    if not len(sizes):
        return 0.0, 0.0, 0.0
    if metric == "covering":
        return (covering := float(np.average(best, weights=sizes))), covering, sizes.sum()
    bits = float(
        np.average(np.log2(np.bincount(regions, pixels)[regions] * sizes[objects] / pixels**2), weights=pixels)
    )
    return bits, 1 / (1 + bits / 2), sizes.sum()
