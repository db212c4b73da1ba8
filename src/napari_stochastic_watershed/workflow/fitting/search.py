"""A coordinate search over a recipe's settings, in which every level of each candidate is scored at once."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...core.feedback import InputError, notify, report, stage, watching
from ...core.levels import MarkersOnly, Strength
from ...core.reliefs.relief import Metric
from ...core.steps.germs import DEFAULT_COUNT
from ...core.tiles.grid import Array, Spacing
from ...core.tiles.threads import map_threads
from ..recipe import Recipe
from .examples import Example
from .moves import last_germs, moves, other_presets, rounded, with_germs
from .scoring import Scorer, levels_of

_ROUNDS = 3
_FOLDS = 3
_LEAST_GAIN, _LARGE_GAIN = 0.001, 0.025
#: The default time limit for each 512² pixels, and its bounds.
_SECONDS, _LEAST_SECONDS, _MOST_SECONDS = 2.5, 15.0, 300.0


@dataclass(frozen=True)
class Fit:
    """A fitted recipe, with the mean score of the examples before and after."""

    recipe: Recipe
    metric: Metric
    before: float
    after: float
    #: Whether `after` comes from fits that did not see the example that they were scored on.
    held_out: bool

    def __str__(self) -> str:
        sense = "lower" if self.metric == "variation of information" else "higher"
        where = "on examples left out of the fit" if self.held_out else "on the example itself"
        name = self.metric[0].upper() + self.metric[1:]
        return f"{name}: {self.before:.3f} before, {self.after:.3f} after, {where} ({sense} is better)."


def fit(
    images: Any,
    labels: Any,
    recipe: Recipe | str = "nuclei",
    *,
    spacing: Spacing = None,
    channel_axis: int | None = None,
    known: Any = None,
    partial: bool | None = None,
    seconds: float | None = None,
) -> Fit:
    """Search for the settings that best reproduce the given labels.

    Parameters
    ----------
    images, labels : an array each, or lists of as many arrays
        In the labels, 0 is background, or membrane.
    recipe : Recipe or the name of a preset
        Where the search starts. Its channel, mask, markers and `keep` stay as they are.
    known : a boolean array or a list of them, optional
        Where the labels are known, if they are partial. An unlabeled pixel there is background.
    partial : bool, optional
        Whether only some objects are labeled. By default that is assumed, with a notice, if most of what the recipe
        finds has no label.
    seconds : float, optional
        Stop searching after this long. The default is long enough for all but very large examples.
    """
    images, labels = (list(each) if isinstance(each, list | tuple) else [each] for each in (images, labels))
    known = list(known) if isinstance(known, list | tuple) else [known] * len(images)
    if not len(images) == len(labels) == len(known):
        raise InputError(f"There are {len(images)} images and {len(labels)} label images. Give one for each.")
    examples = [
        Example(image, truth, spacing=spacing, channel_axis=channel_axis, known=where, name=f"example {number}")
        for number, (image, truth, where) in enumerate(zip(images, labels, known, strict=True), 1)
    ]
    return fit_examples(examples, recipe, partial=partial, seconds=seconds)


def fit_examples(
    examples: Sequence[Example],
    recipe: Recipe | str = "nuclei",
    *,
    partial: bool | None = None,
    seconds: float | None = None,
) -> Fit:
    """`fit` for examples that each have their own spacing and channel axis, such as those of `read_examples`."""
    given = Recipe.preset(recipe) if isinstance(recipe, str) else recipe
    if isinstance(given.level, MarkersOnly):
        raise InputError("The recipe grows every region from a marker, so it has no level to fit. Give it one.")
    start, scorers = given.replace(markers=None), [Scorer(example) for example in examples]
    if not any(scorer.labeled.any() for scorer in scorers):
        raise InputError("There is no labeled object to fit to. Label or correct a few objects first.")
    if empty := [example.name for example, scorer in zip(examples, scorers, strict=True) if not scorer.labeled.any()]:
        notify(f"Skipped {', '.join(empty)}: no object is labeled.")
        scorers = [scorer for scorer in scorers if scorer.labeled.any()]
    with stage("Fitting"):
        metric = _metric(scorers, start, partial)
        before = _for_each(scorers, lambda scorer: scorer.score(given, metric))
        pixels = sum(scorer.pipeline.grid.size for scorer in scorers)
        seconds = seconds or min(max(_SECONDS * pixels / 512**2, _LEAST_SECONDS), _MOST_SECONDS)
        folds = min(len(scorers), _FOLDS) if len(scorers) > 1 else 0
        clock = _Clock(seconds, 1 + folds)
        fitted = _Search(scorers, metric, clock).improve(start).replace(markers=given.markers)
        after: list[float] = [] if folds else [scorers[0].score(fitted, metric)]
        for fold in range(folds):
            other = _Search([each for i, each in enumerate(scorers) if i % folds != fold], metric, clock).improve(start)
            after += [scorer.score(other.replace(markers=given.markers), metric) for scorer in scorers[fold::folds]]
    return Fit(fitted, metric, float(np.mean(before)), float(np.mean(after)), folds > 0)


def _for_each(scorers: list[Scorer], task: Callable[[Scorer], Any]) -> list[Any]:
    with watching(lambda *_: None):  # the search reports its own progress
        return map_threads(task, scorers)


def _metric(scorers: list[Scorer], recipe: Recipe, partial: bool | None) -> Metric:
    if partial is None and any(scorer.vacant is not None for scorer in scorers):
        partial = True
    if partial is None:
        unlabeled, found = np.sum(_for_each(scorers, lambda scorer: scorer.unlabeled_pixels(recipe)), axis=0)
        if partial := bool(unlabeled > 0.5 * found):
            notify("Most objects have no label, so the fit follows the labeled ones and ignores the rest.")
    return "mean IoU" if partial else recipe.relief.metric


class _Clock:
    """Shares the time among the searches, and reports their progress."""

    def __init__(self, seconds: float, searches: int) -> None:
        self.end, self.searches, self.begun, self.deadline = time.monotonic() + seconds, searches, 0, math.inf

    def begin(self) -> None:
        now, left = time.monotonic(), self.searches - self.begun
        self.deadline = now + (self.end - now) * min(1.0, 2 / (left + 1))  # later searches reuse earlier outcomes
        self.begun += 1

    def allows(self, done: float) -> bool:
        report((self.begun - 1 + done) / self.searches)
        return time.monotonic() < self.deadline


class _Trial(NamedTuple):
    recipe: Recipe
    #: For each example.
    merits: Array


class _Search:
    def __init__(self, scorers: list[Scorer], metric: Metric, clock: _Clock) -> None:
        self.scorers, self.metric, self.clock = scorers, metric, clock
        objects = sum(scorer.objects for scorer in scorers)
        self.least_gain = max(_LEAST_GAIN, 2 / objects if metric == "F1" else 0)  # one object is no evidence

    def improve(self, start: Recipe) -> Recipe:
        self.clock.begin()
        start = self._portable(start)
        best = self._trials(start)[-1]
        best = self._best_of([start, *map(self._portable, other_presets(start))], best, 0.0)
        steps = list(moves(best.recipe))
        for round_ in range(_ROUNDS):
            previous = best
            for index, move in enumerate(steps):
                done = 1 - 0.5**round_ * (1 - index / len(steps) / 2)
                best = self._best_of(move(best.recipe, self._typical), best, done)
            if best is previous:
                break
        return self._centered(best)

    def _best_of(self, recipes: list[Recipe], best: _Trial, done: float) -> _Trial:
        trials = [trial for recipe in recipes if self.clock.allows(done) for trial in self._trials(recipe)]
        better = [trial for trial in trials if _is_better(trial, best, self.least_gain)]
        return max(better, key=lambda trial: trial.merits.mean(), default=best)

    def _portable(self, recipe: Recipe) -> Recipe:
        """A count of germs, or a size that follows from the image's extent, would not carry over to others."""
        if recipe.relief.metric == "covering" and recipe.object_size == "auto":
            recipe = recipe.replace(object_size=rounded(self._typical(recipe, lambda resolved: resolved.object_size)))
        germs = last_germs(recipe)
        if germs is None or germs.object_size is not None:
            return recipe
        grid = self.scorers[0].pipeline.grid
        size = grid.diameter(grid.size * grid.pixel_size / (germs.count or DEFAULT_COUNT))
        return with_germs(recipe, count=None, object_size=rounded(size))

    def _trials(self, recipe: Recipe) -> list[_Trial]:
        """At the best level, judged with the levels around it so that it carries over; then at the recipe's own."""
        merits = np.array(_for_each(self.scorers, lambda scorer: scorer.at_every_level(recipe, self.metric).merits))
        mean, bell = merits.mean(axis=0), np.exp(-0.5 * (np.arange(-8, 9) / 3) ** 2)
        value = mean + np.convolve(np.pad(mean, 8, "edge"), bell / bell.sum(), "valid")
        levels, has_own = levels_of(recipe), isinstance(recipe.level, Strength)
        own = np.argmin(abs(levels - getattr(recipe.level, "value", 0.5)))
        tied = np.flatnonzero(value >= value.max() - 1e-9)
        chosen = [tied[np.argmin(abs(tied - own))], *[own] * has_own]
        return [_Trial(recipe.replace(level=Strength(value=float(levels[at]))), merits[:, at]) for at in chosen]

    def _centered(self, best: _Trial) -> Recipe:
        """Trade a probability near 0 or 1 for another contrast, so that a slider has room on both sides."""
        germs, level = last_germs(best.recipe), best.recipe.level
        if germs and germs.contrast and germs.gamma and isinstance(level, Strength) and not 0.05 < level.value < 0.95:
            now = self._typical(best.recipe, lambda resolved: (last_germs(resolved) or germs).contrast)
            factor = (math.log1p(-min(level.value, 1 - 1e-9)) / math.log(0.5)) ** (1 / germs.gamma)
            trial = self._trials(with_germs(best.recipe, contrast=rounded(now * factor)).replace(level=Strength()))[0]
            if trial.merits.mean() > best.merits.mean() - _LEAST_GAIN:
                return trial.recipe
        return best.recipe

    def _typical(self, recipe: Recipe, read: Callable[[Recipe], Any]) -> float:
        values = _for_each(self.scorers, lambda scorer: read(scorer.resolved(recipe)))
        return float(np.median(values))


def _is_better(trial: _Trial, best: _Trial, least_gain: float) -> bool:
    gains = trial.merits - best.merits
    doubt = gains.std(ddof=1) / math.sqrt(len(gains)) if len(gains) > 1 else 0.0
    # Among so many trials, small gains come by chance, and the start is usually good.
    errors = 1.5 if gains.mean() > _LARGE_GAIN else 2.5
    return bool(gains.mean() > max(least_gain, errors * doubt))
