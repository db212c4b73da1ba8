"""How well a recipe does on one example, at every level."""

from typing import NamedTuple

import numpy as np

from ...core.hierarchy.build import build_hierarchy
from ...core.hierarchy.cuts import Cut
from ...core.hierarchy.hierarchy import Hierarchy
from ...core.hierarchy.partition import Partition
from ...core.hierarchy.scoring import Comparison, Overlaps
from ...core.hierarchy.tree import MAXIMUM
from ...core.levels import Strength
from ...core.reliefs.relief import Metric
from ...core.selection import Keep
from ...core.steps.chain import Step
from ...core.steps.germs import Germs
from ...core.steps.regroup import Regroup
from ...core.tiles.fields import UserField
from ...core.tiles.grid import Array
from ...core.tiles.reductions import label_sums
from ..pipeline import Pipeline
from ..recipe import Recipe
from .examples import Example


def _logistic(logits: Array) -> Array:
    """To three digits of the distance from 0 or 1, since a fitted level is read by people."""
    return np.array([abs((x > 0) - float(f"{1 / (1 + np.exp(abs(x))):.3g}")) for x in logits]).round(16)


_PROBABILITIES = np.append(_logistic(np.arange(-120, 57) * 0.25), 1.0)
_SHARES = _logistic(np.arange(-80, 81) * 0.08)
_WEIGHTS = np.array([float(f"{weight:.3g}") for weight in np.logspace(-8, 12, 3001)])


def last_step(recipe: Recipe) -> Step | None:
    return next((step for step in reversed(recipe.steps) if step.enabled), None)


def levels_of(recipe: Recipe) -> Array:
    """The increasing strengths at which a recipe is judged."""
    last = last_step(recipe)
    return _PROBABILITIES if isinstance(last, Germs) else _SHARES if isinstance(last, Regroup) else _WEIGHTS


class Scores(NamedTuple):
    """At each of `levels_of(recipe)`: the score, and what to maximize, which tells apart equal scores."""

    scores: Array
    merits: Array


class Scorer:
    """An example with its pipeline, and its outcomes so far."""

    def __init__(self, example: Example) -> None:
        self.pipeline = Pipeline(
            np.asarray(example.image),
            spacing=example.spacing,
            channel_axis=example.channel_axis,
            channel_names=example.channel_names,
            inputs=example.inputs,
        )
        grid = self.pipeline.grid
        self.truths = example.truths(grid)
        self.labeled = self.pipeline.space.result(self.truths[0]) > 0
        self.objects = len(np.unique(self.pipeline.space.result(self.truths[0])[self.labeled]))
        #: Pixels that are known to be in no object.
        self.vacant = None if example.known is None else (np.asarray(example.known) != 0) & ~self.labeled
        self._outcomes: dict[Recipe, Scores] = {}
        self._resolved: dict[Recipe, Recipe] = {}
        self._overlaps: tuple[Partition, list[Overlaps]] | None = None

    def at_every_level(self, recipe: Recipe, metric: Metric) -> Scores:
        """The recipe's own level is ignored. Ask about one metric only."""
        recipe = self.resolved(recipe)
        if recipe not in self._outcomes:
            hierarchy = recipe.build(self.pipeline.context())[1]
            merged = np.searchsorted(
                hierarchy.weights.astype(np.float32), levels_of(recipe).astype(np.float32), "right"
            )
            self._outcomes[recipe] = self._at_merges(hierarchy, recipe.keep, merged, metric)
        return self._outcomes[recipe]

    def resolved(self, recipe: Recipe) -> Recipe:
        """With a number for every "auto", and without its own level."""
        recipe = recipe.replace(level=Strength())
        if recipe not in self._resolved:
            self._resolved[recipe] = self.pipeline.resolve(recipe)
        return self._resolved[recipe]

    def score(self, recipe: Recipe, metric: Metric) -> float:
        """Of the very labels that the recipe gives, with its level and markers."""
        labels = np.asarray(self.pipeline.run(recipe))
        flat = build_hierarchy(np.zeros(labels.shape, np.float32), basins=labels)
        return float(self._at_merges(flat, Keep(), np.zeros(1, int), metric).scores[0])

    def unlabeled_pixels(self, recipe: Recipe) -> tuple[int, int]:
        """The pixels of the recipe's regions that next to no label touches, and of all its regions."""
        result = np.asarray(self.pipeline.run(recipe))
        sizes = np.bincount(result.ravel())
        touched = np.bincount(result[self.labeled], minlength=len(sizes))
        return int(sizes[1:][touched[1:] < sizes[1:] / 4].sum()), int(sizes[1:].sum())

    def _at_merges(self, hierarchy: Hierarchy, keep: Keep, merged: Array, metric: Metric) -> Scores:
        partition = hierarchy.partition
        if self._overlaps is None or self._overlaps[0] is not partition:
            self._overlaps = partition, [Overlaps.of(partition, truth) for truth in self.truths]
        merged, back = np.unique(merged, return_inverse=True)
        kept = _kept(hierarchy, keep)
        outcomes = [
            self._compare(Comparison(hierarchy.tree, overlaps, kept), partition, merged, metric)
            for overlaps in self._overlaps[1]
        ]
        return Scores(*np.mean(outcomes, axis=0)[:, back])

    def _compare(self, comparison: Comparison, partition: Partition, merged: Array, metric: Metric) -> Scores:
        sizes = comparison.overlaps.sizes
        if metric == "F1":
            scores = comparison.f1(merged)
            return Scores(scores, 0.8 * scores + 0.2 * comparison.f1(merged, 0.65))
        if metric == "variation of information":
            scores = comparison.variation_of_information(merged)
            return Scores(scores, -scores)
        scores = comparison.best_overlaps(merged, sizes if metric == "covering" else np.ones(len(sizes)))
        if self.vacant is not None and self.vacant.any():  # it counts as one more object
            vacant = UserField(self.vacant.astype(np.float32), partition.grid)
            cleared = label_sums(partition.space, partition.labels, partition.count, vacant)[0] / self.vacant.sum()
            scores = (scores * len(sizes) + cleared) / (len(sizes) + 1)
        return Scores(scores, scores)


def _kept(hierarchy: Hierarchy, keep: Keep) -> Array:
    """Whether each node, as a region, would stay in the result."""
    partition, tree = hierarchy.partition, hierarchy.tree
    sizes = tree.areas * partition.grid.pixel_size
    kept = (sizes > 0) & (sizes >= keep.min_size) & (sizes <= (keep.max_size or np.inf))
    if not keep.at_edge:
        basins = Cut(partition.labels, np.arange(partition.count + 1, dtype=np.int32))
        kept &= tree.accumulate(Keep(at_edge=False).apply(partition, basins).table == 0, MAXIMUM) < 1
    return kept
