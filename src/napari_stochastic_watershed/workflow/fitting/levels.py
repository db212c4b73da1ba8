"""Choosing a level on one half of the labels, so that the other half can say what it is worth."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.feedback import collecting_notices
from ...core.levels import MarkersOnly, Strength
from ...core.steps.extinction import Extinction
from ...core.steps.germs import Germs
from ...core.tiles.grid import Array
from ..recipe import Recipe
from .course import rounded
from .scoring import Judge, Scores

#: The germs' contrast for a taught relief, in steps that double their number; and how many steps are tried each way.
_CONTRAST, _GAMMA, _STEPS = 0.2, 3.0, 3
#: Of merit, over the root of the number of objects: what each step from the usual contrast must gain, and what any
#: change of another recipe's level must.
_STEP_COST, _CHANGE_COST = 0.08, 0.15
#: And what each step towards fewer regions must gain on top: other images will have fainter contours than the examples.
_MERGING_COST = 0.025
#: Another recipe is tried at so many region counts, up to so many for each labeled size that fits in the image.
_COUNTS, _MOST_PER_OBJECT = 24, 8


class Trial(NamedTuple):
    """A recipe at the level that suits all labels, and how it did on each half at the level that suits the other."""

    recipe: Recipe
    score: float
    merit: float


def as_it_is(recipe: Recipe | Sequence[Recipe], judge: Judge) -> Trial:
    """Of one recipe, or of one for each half."""
    by_half = [recipe] if isinstance(recipe, Recipe) else recipe
    scores = judge.scores(*([own] for own in by_half))
    return Trial(by_half[0], scores.score(), scores.merit())


def _with_chain(recipe: Recipe, contrast: float) -> Recipe:
    """The level stays in the slider's middle, and the germs' contrast stands for it."""
    germs = Germs(object_size="auto", measure="volume", gamma=_GAMMA, contrast=rounded(contrast))
    level = recipe.level if isinstance(recipe.level, MarkersOnly) else Strength()
    return recipe.replace(dissimilarity="pass", steps=[Extinction(), germs], level=level)


def taught_level(by_half: Sequence[Recipe], judge: Judge) -> Trial:
    """For recipes that each have not seen one half. The trial has the first one's relief."""
    steps = np.arange(-_STEPS, _STEPS + 1)
    ladders = [[_with_chain(own, _CONTRAST * 2 ** (step / _GAMMA)) for step in steps] for own in by_half]
    costs = _STEP_COST * abs(steps) + _MERGING_COST * steps.clip(0) * math.sqrt(judge.objects)
    return _best(ladders[0], judge.scores(*ladders), costs, judge)


def other_level(recipe: Recipe, judge: Judge) -> Trial:
    """The same recipe, at a strength that does clearly better if there is one."""
    if isinstance(recipe.level, MarkersOnly):
        return as_it_is(recipe, judge)
    strengths = []
    for piece in judge.pieces:
        with collecting_notices():
            hierarchy = piece.pipeline.segment(piece.window.adapted(recipe)).hierarchy
        grid, least = piece.pipeline.grid, max(hierarchy.min_regions, 1)
        most = _MOST_PER_OBJECT * grid.size * grid.pixel_size / grid.ball_size(piece.size)
        counts = least + np.geomspace(1, max(min(most, hierarchy.max_regions) - least, 2), _COUNTS).round()
        strengths.append([(hierarchy.strength_at(own) + hierarchy.strength_at(own + 1)) / 2 for own in counts - 1])
    ladder = [recipe, *(recipe.replace(level=Strength(value=own)) for own in np.unique(np.median(strengths, axis=0)))]
    return _best(ladder, judge.scores(ladder), _CHANGE_COST * (np.arange(len(ladder)) > 0), judge)


def _best(ladder: list[Recipe], scores: Scores, costs: Array, judge: Judge) -> Trial:
    def best(rows: list[int]) -> int:
        merits = scores.merits[rows].sum(axis=0) / np.maximum(scores.weights[rows].sum(axis=0), 1e-9)
        return int(np.argmax(merits - costs / math.sqrt(max(judge.objects, 1) * len(rows) / 2)))

    crossed = best([1]), best([0])
    return Trial(ladder[best([0, 1])], scores.score(crossed), scores.merit(crossed))
