"""How well a recipe does on one example, at every level."""

from typing import Literal, NamedTuple

import numpy as np

from ...core.cuts import Cut
from ...core.fields import SourceField
from ...core.grid import Array
from ...core.hierarchy import Hierarchy
from ...core.partition import Partition
from ...core.scores import Comparison, Overlaps
from ...core.selection import drop_objects
from ...core.tables import label_sums
from ...core.tree import MAXIMUM
from ..pipeline import Pipeline
from ..recipe import GermsStep, Keep, Recipe, Regions, RegroupStep, Step, Strength
from .examples import Example

Metric = Literal["F1", "variation of information", "covering", "mean IoU"]


def _logistic(odds: Array) -> Array:
    """To three digits of the distance from 0 or 1, since a fitted level is read by people."""
    return np.array([abs((x > 0) - float(f"{1 / (1 + np.exp(abs(x))):.3g}")) for x in odds]).round(16)


_PROBABILITIES = np.append(_logistic(np.arange(-120, 57) * 0.25), 1.0)
_SHARES = _logistic(np.arange(-80, 81) * 0.08)
_WEIGHTS = np.array([float(f"{weight:.3g}") for weight in np.logspace(-8, 12, 3001)])


def last_step(recipe: Recipe) -> Step | None:
    return next((step for step in reversed(recipe.steps) if step.enabled), None)


def levels_of(recipe: Recipe) -> Array:
    """The increasing strengths at which a recipe is judged."""
    last = last_step(recipe)
    return _PROBABILITIES if isinstance(last, GermsStep) else _SHARES if isinstance(last, RegroupStep) else _WEIGHTS


class Verdict(NamedTuple):
    """At each of `levels_of(recipe)`: the score, and what to maximize, which tells apart equal scores."""

    scores: Array
    merits: Array


class Judge:
    """An example with its pipeline, and its verdicts so far."""

    def __init__(self, example: Example) -> None:
        self.pipeline = Pipeline(
            np.asarray(example.image), spacing=example.spacing, channel_axis=example.channel_axis, inputs=example.inputs
        )
        grid = self.pipeline.grid
        self.truths = example.truths(grid)
        self.labeled = self.pipeline.space.result(self.truths[0]) > 0
        self.objects = len(np.unique(self.pipeline.space.result(self.truths[0])[self.labeled]))
        #: Pixels that are known to be in no object.
        self.vacant = None if example.known is None else (np.asarray(example.known) != 0) & ~self.labeled
        self._verdicts: dict[Recipe, Verdict] = {}
        self._resolved: dict[Recipe, Recipe] = {}
        self._overlaps: tuple[Partition, list[Overlaps]] | None = None

    def verdict(self, recipe: Recipe, metric: Metric) -> Verdict:
        """The recipe's own level is ignored. Ask about one metric only."""
        recipe = self.resolved(recipe)
        if recipe not in self._verdicts:
            hierarchy = self.pipeline.hierarchy(recipe)
            merged = np.searchsorted(
                hierarchy.weights.astype(np.float32), levels_of(recipe).astype(np.float32), "right"
            )
            self._verdicts[recipe] = self._judge(hierarchy, recipe.keep, merged, metric)
        return self._verdicts[recipe]

    def resolved(self, recipe: Recipe) -> Recipe:
        """With a number for every "auto", and without its own level."""
        recipe = recipe.replace(level=Strength())
        if recipe not in self._resolved:
            self._resolved[recipe] = self.pipeline.resolve(recipe)
        return self._resolved[recipe]

    def score(self, recipe: Recipe, metric: Metric) -> float:
        """At the recipe's own level."""
        hierarchy, level = self.pipeline.hierarchy(recipe), self.pipeline.resolve(recipe).level
        assert isinstance(level, Regions | Strength)
        regions = int(level.count) if isinstance(level, Regions) else hierarchy.regions_at(level.value)
        merged = hierarchy.partition.count - np.clip([regions], hierarchy.min_regions, hierarchy.max_regions)
        return float(self._judge(hierarchy, recipe.keep, merged, metric).scores[0])

    def unlabeled_pixels(self, recipe: Recipe) -> tuple[int, int]:
        """The pixels of the recipe's regions that next to no label touches, and of all its regions."""
        result = np.asarray(self.pipeline.run(recipe))
        sizes = np.bincount(result.ravel())
        touched = np.bincount(result[self.labeled], minlength=len(sizes))
        return int(sizes[1:][touched[1:] < sizes[1:] / 4].sum()), int(sizes[1:].sum())

    def _judge(self, hierarchy: Hierarchy, keep: Keep, merged: Array, metric: Metric) -> Verdict:
        partition = hierarchy.partition
        if self._overlaps is None or self._overlaps[0] is not partition:
            self._overlaps = partition, [Overlaps.of(partition, truth) for truth in self.truths]
        merged, back = np.unique(merged, return_inverse=True)
        kept = _kept(hierarchy, keep)
        verdicts = [
            self._compare(Comparison(hierarchy.tree, overlaps, kept), partition, merged, metric)
            for overlaps in self._overlaps[1]
        ]
        return Verdict(*np.mean(verdicts, axis=0)[:, back])

    def _compare(self, comparison: Comparison, partition: Partition, merged: Array, metric: Metric) -> Verdict:
        sizes = comparison.overlaps.sizes
        if metric == "F1":
            scores = comparison.f1(merged)
            return Verdict(scores, 0.8 * scores + 0.2 * comparison.f1(merged, 0.65))
        if metric == "variation of information":
            scores = comparison.variation_of_information(merged)
            return Verdict(scores, -scores)
        scores = comparison.best_overlaps(merged, sizes if metric == "covering" else np.ones(len(sizes)))
        if self.vacant is not None and self.vacant.any():  # it counts as one more object
            vacant = SourceField(self.vacant.astype(np.float32), partition.grid)
            cleared = label_sums(partition.space, partition.labels, partition.count, vacant)[0] / self.vacant.sum()
            scores = (scores * len(sizes) + cleared) / (len(sizes) + 1)
        return Verdict(scores, scores)


def _kept(hierarchy: Hierarchy, keep: Keep) -> Array:
    """Whether each node, as a region, would stay in the result."""
    partition, tree = hierarchy.partition, hierarchy.tree
    sizes = tree.areas * partition.grid.pixel_size
    kept = (sizes > 0) & (sizes >= keep.min_size) & (sizes <= (keep.max_size or np.inf))
    if not keep.at_edge:
        basins = Cut(partition.labels, np.arange(partition.count + 1, dtype=np.int32))
        kept &= tree.accumulate(drop_objects(partition, basins, at_edge=True).table == 0, MAXIMUM) < 1
    return kept
