"""Work that adds steps to the hierarchy of other work, and follows it."""

from typing import Any

from ...core.feedback import InputError
from ...core.levels import Regions
from ...core.sources import input_names
from ...core.steps.chain import Step, summarize
from ...core.steps.combine import Combination, Combine
from ...workflow.recipe import Recipe
from ..layers.image import LayerChoice
from .work import Work


class Reevaluation(Work):
    """Its own recipe holds just the added steps, the markers and the level. It shares its parent's image and cache."""

    def __init__(self, role: str, recipe: Recipe, parent: Work) -> None:
        super().__init__(parent.viewer, parent.runner, role, recipe, parent.choice)
        self.parent = parent
        #: At the end, the min or max is taken with this one.
        self.other: Work | None = None
        self.how: Combination = "max"
        self._followed: Any = None
        self._title = ""
        #: What its recipe was before it went on alone.
        self.own_recipe: Recipe | None = None
        parent.changed.connect(self._follow)

    @property
    def name(self) -> str:
        if self.parent is not None:
            steps = summarize(self.recipe.steps) + (f", {self.how} with {self.other.name}" if self.other else "")
            self._title = f"{steps} ({self.choice.layer.name if self.choice else ''})"
        return self._title

    @property
    def unit(self) -> str | None:
        return self.recipe.unit or (self.parent.unit if self.parent else None)

    @property
    def resolved(self) -> Any:
        whole = super().resolved
        first = len(self.parent.whole_recipe().steps) if self.parent else 0
        own = whole.steps[first:][: len(self.recipe.steps)] if whole else ()
        return whole.replace(steps=own) if own else None

    def follows(self, other: Work) -> bool:
        return other is self or any(work.follows(other) for work in (self.parent, self.other) if work)

    def change(self, recipe: Any = None, choice: LayerChoice | None = None) -> None:
        super().change(recipe and recipe.replace(unit=self.unit), choice)

    def whole_recipe(self) -> Recipe:
        if self.parent is None:
            return super().whole_recipe()
        base, own = self.parent.whole_recipe(), super().whole_recipe()
        if len({base.unit, own.unit} - {None}) > 1:
            raise InputError(
                f"The steps' sizes are in {own.unit}, but the hierarchy's are now in {base.unit}. Set them again."
            )
        steps = *base.steps, *own.steps, *self._combination(self.parent)
        return base.replace(steps=steps, markers=own.markers, level=own.level, unit=base.unit or own.unit)

    def combine_with(self, other: Work | None, how: Combination) -> None:
        self.other, self.how = other, how
        if other is not None:
            other.changed.connect(self._follow, unique=True)
        self.change()

    def start(self) -> None:
        if self.parent is None:
            return super().start()
        self._followed = self._origin(self.parent)
        self.choice, self.cache = self.parent.choice, self.parent.cache
        self.inputs |= self.parent.inputs | (self.other.inputs if self.other else {})
        return self.use(self.parent.source)

    def detach(self) -> None:
        if self.parent is not None and self.result is not None:
            self._title, self.own_recipe, self.recipe = self.name, self.recipe, self.result.series.recipe
        self.parent = self.other = None

    def _origin(self, parent: Work) -> Any:
        recipes = [work.whole_recipe().replace(level=Regions(), markers=None) for work in (parent, self.other) if work]
        return (
            parent.source,
            recipes,
            [parent.inputs[name] for name in input_names(recipes[0]) if name in parent.inputs],
        )

    def _combination(self, parent: Work) -> tuple[Step, ...]:
        if self.other is None:
            return ()
        first, second = parent.whole_recipe(), self.other.whole_recipe()
        basins = "channel", "object_size", "mask", "relief", "connectivity"
        if self.other.choice != parent.choice or any(getattr(first, name) != getattr(second, name) for name in basins):
            raise InputError(
                f"The hierarchies {parent.name} and {self.other.name} have different basins. "
                "Choose two that come from the same image, relief and mask."
            )
        return (Combine(how=self.how, dissimilarity=second.dissimilarity, steps=second.steps),)

    def _follow(self) -> None:
        if self.parent and self.is_running and self.parent.is_running and self._origin(self.parent) != self._followed:
            with self.status.reporting():
                self.start()
