"""Stochastic strength and Chained reevaluation: a chosen hierarchy with more steps."""

from collections.abc import Sequence
from typing import Any

from magicgui.widgets import Widget
from napari import Viewer

from ...core.levels import Regions
from ...core.steps.germs import Germs
from ...workflow.recipe import Recipe, without_markers
from ..controls.basics import Choice, Rows, Section, button, text
from ..model.reevaluation import Reevaluation
from ..model.work import Work
from ..panels.dock import Dock, RecipePanel
from ..panels.files import FilesPanel
from ..panels.level import LevelPanel
from ..panels.markers import MarkersPanel
from ..panels.results import ResultsPanel

_HOW = [("Strong in either (max)", "max"), ("Strong in both (min)", "min")]


class _ReevaluationDock(Dock):
    """The result has layers of its own, and follows the hierarchy that it starts from."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(viewer, Recipe(steps=[Germs()]))
        self.start_from = Choice(self.status, "Hierarchy", "The hierarchy to start from.", self.choose, "hierarchy")
        self.hint = text("There is none yet. Make one with Build hierarchy or Segment, under Layers > Segment.")

    def lay_out(self, *widgets: Widget, pinned: Sequence[Widget] = ()) -> None:
        tip = "Weigh the contours anew. Later changes apply at once."
        super().lay_out(
            Rows(self.start_from),
            self.hint,
            *widgets,
            button(self.status, "Reevaluate", tip, self.run, "main", name="run_button"),
            ResultsPanel(self, lambda: self._new_work(self.start_from.value)),
            MarkersPanel(self),
            Section("Save", FilesPanel(self, "labels", "strength", "table", "recipe")),
            pinned=[LevelPanel(self)],
        )

    def offered(self) -> list[Work]:
        """The newest first, without this dock's own live results and what follows from them."""
        own, works = self.workspace.of_role(self.role), reversed(self.workspace.works)
        usable = (
            work for work in works if work.is_running and isinstance(work.recipe, Recipe) and not work.source.choice.box
        )
        return [work for work in usable if not any(map(work.follows, own))]

    def choose(self, parent: Work | None) -> None:
        found = next((own for own in self.workspace.of_role(self.role) if own.parent is parent), None)
        self.attach(found or self._new_work(parent))

    def follow_workspace(self) -> None:
        if self.work.parent not in (offered := self.offered()) and (offered or self.work.choice is not None):
            self.choose(next(iter(offered), None))
        self.display()

    def display(self) -> None:
        super().display()
        self.start_from.display(self.work.parent, [(work.name, work) for work in self.offered()])
        self.hint.visible, self.run_button.enabled = self.work.parent is None, self.work.parent is not None

    def _new_work(self, parent: Work | None) -> Work:
        recipe = without_markers(getattr(self.work, "own_recipe", None) or self.work.recipe)
        if parent is None:
            return Work(self.viewer, self.workspace.runner, self.role, recipe, None)
        if parent.result is not None and self.work.parent is not parent:
            recipe = recipe.replace(level=Regions(count=max(1, parent.result.scene.regions)))
        work = Reevaluation(self.role, recipe, parent)
        work.extras, work.in_front = {"strength"}, self.work.in_front or "strength"
        return work


class _GermsPanel(RecipePanel):
    def display(self, work: Work) -> None:
        self.form.display(work.recipe.steps[0], work.resolved and work.resolved.steps[0], self.dock.context)

    def _propose(self, value: Any) -> None:
        self.dock.work.change(self.dock.work.recipe.replace(steps=[value]))


class StochasticStrengthWidget(_ReevaluationDock):
    """Weigh each contour by the probability that random germs select it."""

    role = "stochastic"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.lay_out(_GermsPanel(self, Germs))


class ChainedReevaluationWidget(_ReevaluationDock):
    """Any number of steps, and then the min or max with another hierarchy."""

    role = "chain"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        tip = "At the end, take the min or max with another hierarchy on the same basins."
        self.other = Choice(self.status, "Combine with", tip, self._combine, "combine_with")
        self.how = Choice(self.status, "Keep contours", tip, self._combine, "combine_by", _HOW)
        self.lay_out(RecipePanel(self, Recipe, "steps"), Rows(self.other, self.how))

    def display(self) -> None:
        super().display()
        other = getattr(self.work, "other", None)
        self.other.display(other, [("No other hierarchy", None), *((work.name, work) for work in self.offered())])
        self.how.display(getattr(self.work, "how", "max"))
        self.how.visible = other is not None

    def _combine(self, _: Any) -> None:
        if isinstance(self.work, Reevaluation):
            self.work.combine_with(self.other.value, self.how.value)
