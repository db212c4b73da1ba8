"""Stochastic strength and Chained reevaluation: a chosen hierarchy with more steps."""

from functools import partial
from typing import Any

from ...core.feedback import InputError
from ...workflow.recipe import CombineStep, GermsStep, Recipe, Step
from ..model.segmentation import Segmentation
from ..panels.basics import Rows, button, choice, offer, row, text
from ..panels.chain import ChainEditor
from ..panels.cut import CutPanel
from ..panels.form import Form
from ..panels.markers import MarkersPanel
from ..panels.schema import Options, fields_of
from .dock import HierarchyDock

#: The settings that decide the basins.
_BASINS = "channel", "object_size", "mask", "relief", "connectivity"


class _Reevaluation(HierarchyDock):
    """The result has layers of its own, and follows the hierarchy that it starts from."""

    role: str

    def __init__(self, viewer: Any, steps: tuple[Step, ...]) -> None:
        super().__init__(viewer)
        self.steps = steps
        self.rows = Rows()
        self.hierarchies = self.rows.add(
            "Hierarchy", choice([], lambda _: self.attach()), "The hierarchy to start from."
        )
        self.hint = text(
            "There is none yet. Make one with Build hierarchy or Segment, under Layers > Segment.", dim=True
        )
        self.run_button = button(
            "Reevaluate", "Weigh the contours anew. Later changes apply at once.", self.run, main=True
        )
        self.cut, self.markers = CutPanel(), MarkersPanel(self.viewer)

    def offered(self) -> list[Segmentation]:
        """All but this widget's own results, and what follows from them."""
        own = [each for (role, _), each in self.workspace.segmentations.items() if role == self.role]
        everything = (each for each in self.workspace.segmentations.values() if each.source.box is None)
        return [each for each in everything if not set(self.workspace.ancestry(each)) & set(own)]

    def chosen(self, box: Any) -> Segmentation | None:
        return self.workspace.with_token(box.value) if box.choices else None

    def run(self) -> None:
        with self.status.reporting():
            if (parent := self.chosen(self.hierarchies)) is None:
                raise InputError("There is no hierarchy yet. Make one with Build hierarchy or Segment.")
            self.workspace.wake(parent, parent.status)
            self.workspace.derive(self.role, parent, self.all_steps(parent), self.status)

    def all_steps(self, parent: Segmentation) -> tuple[Step, ...]:
        return self.steps

    def set_steps(self, steps: tuple[Step, ...]) -> None:
        self.steps = steps
        if self.segmentation is not None:
            self.run()
        self.sync()

    def wanted(self) -> Segmentation | None:
        options = [(each.name, each.token) for each in reversed(self.offered())]
        offer(self.hierarchies, options, self.hierarchies.value if self.hierarchies.choices else None)
        return self.workspace.find(self.role, self.chosen(self.hierarchies))

    def resolved_steps(self) -> tuple[Step, ...] | None:
        parent, resolved = self.chosen(self.hierarchies), self.resolved()
        return resolved.steps[len(parent.recipe.steps) :][: len(self.steps)] if resolved and parent else None

    def sync(self) -> None:
        parent = self.chosen(self.hierarchies)
        self.hint.setVisible(parent is None)
        self.run_button.setEnabled(parent is not None)
        self.use_units_of(parent and parent.source.layer, parent.source.roles if parent else "")
        self.cut.show_segmentation(self.segmentation)
        self.markers.show_segmentation(self.segmentation)
        self.bind_keys()


class StochasticStrengthWidget(_Reevaluation):
    """Weigh each contour by the probability that random germs select it."""

    role = "stochastic"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, (GermsStep(),))
        self.form = Form(GermsStep, self.context, lambda step: self.set_steps((step,)))
        self.lay_out(self.rows, self.hint, self.form, self.run_button, self.cut, self.markers)
        self.start()

    def adopt(self, segmentation: Segmentation) -> None:
        self.steps = self.workspace.added_steps(segmentation)

    def sync(self) -> None:
        super().sync()
        self.form.show_value(self.steps[0], next(iter(self.resolved_steps() or ()), None))


class ChainedReevaluationWidget(_Reevaluation):
    """Any number of steps, and then the min or max with another hierarchy."""

    role = "chain"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, (GermsStep(measure="volume"),))
        kinds = Options.of(fields_of(Recipe)["steps"].annotation).items
        assert kinds is not None
        self.chain = ChainEditor(kinds, partial(Form, context=self.context), self.status, self.set_steps)
        self.how = choice([("Max with", "max"), ("Min with", "min")], lambda _: self.set_steps(self.steps))
        self.other = choice([], lambda _: self.set_steps(self.steps))
        last = Rows()
        tip = "Min keeps the contours that are strong in both hierarchies; max those that are strong in either."
        last.add("At the end", row(self.how, self.other), tip)
        self.lay_out(self.rows, self.hint, self.chain, last, self.run_button, self.cut, self.markers)
        self.start()

    def all_steps(self, parent: Segmentation) -> tuple[Step, ...]:
        other = self.chosen(self.other)
        if other is None:
            return self.steps
        same_image = other.source.channels == parent.source.channels and other.source.same_grid(parent.source)
        if not (same_image and all(getattr(other.recipe, name) == getattr(parent.recipe, name) for name in _BASINS)):
            raise InputError(
                f"The hierarchies {parent.name} and {other.name} have different basins. "
                "Choose two that come from the same image, relief and mask."
            )
        recipe = other.recipe
        return (*self.steps, CombineStep(how=self.how.value, dissimilarity=recipe.dissimilarity, steps=recipe.steps))

    def adopt(self, segmentation: Segmentation) -> None:
        steps, parent = self.workspace.added_steps(segmentation), self.chosen(self.hierarchies)
        if parent is not None and steps[: len(self.steps)] != self.steps:
            self.steps, self.other.value = steps, None

    def sync(self) -> None:
        options = [("nothing", None), *((each.name, each.token) for each in self.offered())]
        offer(self.other, options, self.other.value if self.other.choices else None)
        super().sync()
        self.chain.show_value(self.steps, self.resolved_steps())
