"""One teaching: the network learns from each half of the labels, is judged on the other, and then learns from all."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.feedback import InputError, notify
from ...core.learning.teaching.patches import Deck
from ...core.learning.teaching.subjects import Origin, ranked_origins
from ...core.learning.teaching.training import HALVES, train_apart, train_together
from ...core.learning.teaching.weights import Weights
from ...core.reliefs.taught import Taught
from ...core.tiles.grid import Array
from ..recipe import Recipe
from .course import lessons_of, rounded, unlabeled_share, untaught_relief
from .examples import Example
from .halves import divide, now_seen
from .levels import Trial, as_it_is, other_level, taught_level
from .material import object_count, objects_only, read_pieces, typical
from .outcome import Change, Fit
from .progress import Bar
from .scoring import Judge
from .starts import best_preset, in_words, metric_for


class _Steps(NamedTuple):
    """On each half, and then on all labels."""

    apart: int
    together: int


_FIRST, _AGAIN, _PROBE_STEPS = _Steps(200, 280), _Steps(45, 75), 36
#: What `_FIRST` is taken to last, for `seconds`; and how many times as long any teaching may.
_USUAL_SECONDS, _LONGEST = 6.0, 100
#: From so many new objects on, teaching again takes as long as the first time.
_MANY_NEW = 40
#: Adam's step.
_RATE = 0.002
#: With partial labels, so many objects halve the step.
_HALVING = 10
#: The labels are taken to be partial if this share of what looks like their objects has none; in a sheet, the second.
_UNLABELED, _UNDRAWN = 0.6, 0.15
#: Unknown pixels are guessed to be what the network saw there, times this: most of an image is no object.
_TRUST = 0.8
#: Learning from a few images costs some of what the network knows about others, and their own labels cannot show that.
#: So it must remove this share of a good start's errors. A start is good from the second score on, not below the first.
_SHARE_OF_ERRORS, _GOOD = 1 / 3, (0.72, 0.8)
#: And it must add this much to the score.
_LEAST_SCORE_GAIN = 0.02
#: Of merit: less is no gain; and with the second more than the start, no other level of that would catch up.
_LEAST_GAIN, _OUT_OF_REACH = 0.005, 0.2
#: Labels do not belong to their images if nothing reaches this score, although there are so many objects.
_HOPELESS, _ENOUGH = 0.1, 10


class Teaching:
    """Reads the examples. `run` learns from them, once."""

    def __init__(
        self, examples: Sequence[Example], given: Recipe | None, partial: bool | None, seconds: float | None
    ) -> None:
        self.bar, self.given, self.origins = Bar(), given, list[tuple[float, Origin]]()
        earlier = given.relief if given is not None and isinstance(given.relief, Taught) else None
        with self.bar.up_to(0.1, follows=False):
            self.pieces = read_pieces(examples, given or Recipe(), partial)
            self.relief, self.is_first = earlier or untaught_relief(self.pieces), earlier is None
            self.objects, self.new = object_count(self.pieces), divide(self.pieces, self.relief.weights.seen)
            if self.objects > len(self.relief.weights.seen) / 2:
                self.relief = self.relief.replace(example_size=rounded(typical(self.pieces)[0]))
            self.lessons = lessons_of(self.pieces, self.relief)
            self._choose_origin()
            self._settle_unlabeled()
            self.metric = metric_for(self.pieces, given)
        self.rate = _RATE * (self.objects / (self.objects + _HALVING) if self.metric == "mean IoU" else 1)
        self.steps = _FIRST if self.is_first or self.new >= _MANY_NEW else _AGAIN
        if seconds is not None:
            self.steps = _Steps(*(math.ceil(own * min(seconds / _USUAL_SECONDS, _LONGEST)) for own in _FIRST))

    def run(self) -> Fit:
        return self._first() if self.is_first or self.given is None else self._again(self.given)

    def _first(self) -> Fit:
        with self.bar.up_to(0.15, follows=False):
            judge = Judge(self.pieces, self.metric)
            start = as_it_is(self.given, judge) if self.given else best_preset(self.origins, self.relief, judge)
        if start.merit > 1 - _LEAST_GAIN:
            return self._fit(start, start, "nothing")
        own = [origin for _, origin in self.origins if origin.subject == start.recipe.name]
        if self._goodness(start) == 1 and own:  # it knows what is no object, which a few labels do not show
            self._begin_at(own[0])
        self._prepare()
        self._learn_apart(0.5)
        with self.bar.up_to(0.55, follows=False):
            taught, rival = taught_level(self._halves(), judge), start
            if taught.merit < start.merit + _OUT_OF_REACH:
                rival = leveled if self._beats(leveled := other_level(start.recipe, judge), start) else start
        if not self._beats(taught, rival) and not self._goodness(rival):  # what is hard to learn may only be slow
            self._learn_apart(0.7)
            with self.bar.up_to(0.75, follows=False):
                taught = taught_level(self._halves(), judge)
            self.steps = self.steps._replace(together=math.ceil(self.steps.together / 2))
        if self.metric == "F1" and max(taught.score, rival.score) < _HOPELESS and self.objects >= _ENOUGH:
            raise InputError(
                "Nothing that is learned from half of the labels finds the other half: they contradict each other, or "
                "follow nothing in the images. Check that each label image belongs to its image, and lies on it."
            )
        if not self._beats(taught, rival):
            return self._fit(start, rival, "nothing" if rival is start else "level", taught.score)
        recipe = taught.recipe.replace(relief=self._learn_together(1.0).relief)
        return self._fit(start, taught._replace(recipe=recipe), "taught")

    def _again(self, given: Recipe) -> Fit:
        """Only objects that the earlier teaching has not seen can be held out. The chain and the level stay."""
        start = taught = None
        self._prepare()
        if self.new >= len(HALVES):
            self._learn_apart(0.4)
            with self.bar.up_to(0.5, follows=False):
                judge = Judge(self.pieces, self.metric)
                start, taught = as_it_is(given, judge), as_it_is(self._halves(), judge)
        recipe = self._learn_together(0.9)
        if start and taught and self._beats(taught, start):
            return self._fit(start, taught._replace(recipe=recipe), "taught")
        # A few corrections may say nothing about each other, and are still meant to be followed.
        with self.bar.up_to(1.0, follows=False):
            judge = Judge(self.pieces, self.metric, held_out=False)
            before, after = as_it_is(given, judge), as_it_is(recipe, judge)
        if self.new < _MANY_NEW and self._beats(after, before):
            return self._fit(before, after, "taught", held_out=False)
        return self._fit(start or before, start or before, "nothing", held_out=start is not None)

    def _goodness(self, trial: Trial) -> float:
        """From 0 to 1. An earlier teaching has nothing more to lose."""
        score = trial.merit if self.metric == "variation of information" else trial.score
        return float(np.interp(score, _GOOD, (0, 1))) * self.is_first

    def _beats(self, trial: Trial, other: Trial) -> bool:
        gain = (trial.score - other.score) * (-1 if self.metric == "variation of information" else 1)
        needed = max(_LEAST_GAIN, (1 - other.merit) * _SHARE_OF_ERRORS * self._goodness(other))
        return gain > _LEAST_SCORE_GAIN * self._goodness(other) and trial.merit - other.merit > needed

    def _fit(
        self, start: Trial, end: Trial, change: Change, learned: float | None = None, *, held_out: bool = True
    ) -> Fit:
        scores = start.score, end.score
        return Fit(end.recipe, self.metric, *scores, held_out, change, in_words(start.recipe), self.objects, learned)

    def _prepare(self) -> None:
        for lesson in self.lessons:
            lesson.guess(self.relief.taught_network, _TRUST)
        self.deck = Deck(self.lessons)
        #: One for each half.
        self.vectors = [self.relief.weights.vector(self.relief.network)] * len(HALVES)

    def _learn_apart(self, progress: float) -> None:
        with self.bar.up_to(progress):
            self.vectors = train_apart(self.relief.taught_network, self.vectors, self.deck, self.steps.apart, self.rate)

    def _halves(self) -> list[Recipe]:
        return [self._recipe(vector) for vector in self.vectors]

    def _learn_together(self, progress: float) -> Recipe:
        """From the mean of the two, which began alike and have stayed near enough for that to be sound."""
        network, mean = self.relief.taught_network, np.mean(self.vectors, axis=0)
        with self.bar.up_to(progress):
            return self._recipe(train_together(network, mean, self.deck, self.steps.together, self.rate))

    def _choose_origin(self) -> None:
        if self.is_first:
            relief, deck = self.relief, Deck(self.lessons)
            inputs = len(set(relief.mix))
            self.origins = ranked_origins(relief.network, deck, inputs, colors=relief.colors, in_stack=relief.sections)
            self._begin_at(self.origins[0][1])

    def _begin_at(self, origin: Origin) -> None:
        weights = self._weights(origin.vector(self.relief.network))
        self.relief = self.relief.replace(subject=origin.subject, weights=weights)

    def _settle_unlabeled(self) -> None:
        """Where nobody said whether the labels are complete, a short lesson shows if more such objects are there."""
        if not (assumed := [own for own in self.pieces if own.truths[0].is_assumed]):
            return
        lessons, network = lessons_of(objects_only(assumed), self.relief), self.relief.taught_network
        for lesson in lessons:
            lesson.guess(network, 0.0)
        vector = train_together(network, self.relief.weights.vector(network.name), Deck(lessons), _PROBE_STEPS, _RATE)
        share = unlabeled_share(lessons, network._replace(changes=self._weights(vector)))
        is_sheet = all(own.truths[0].filled is not None for own in assumed)
        if share > (_UNDRAWN if is_sheet else _UNLABELED):
            if not is_sheet:
                notify(
                    "Most objects have no label, so teaching follows the labeled ones and takes the rest as unknown."
                )
            self.pieces = objects_only(self.pieces)
            self.lessons = lessons_of(self.pieces, self.relief)
            self._choose_origin()

    def _weights(self, vector: Array, seen: Array | tuple[()] = ()) -> Weights:
        return Weights.of(self.relief.network, vector, seen)

    def _recipe(self, vector: Array) -> Recipe:
        relief = self.relief.replace(weights=self._weights(vector, now_seen(self.pieces, self.relief.weights.seen)))
        recipe = (self.given or Recipe()).replace(name="taught", channel=None, relief=relief)
        return recipe.replace(object_size="auto") if self.is_first else recipe
