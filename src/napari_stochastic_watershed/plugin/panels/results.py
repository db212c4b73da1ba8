"""For the hierarchy docks: which layer is in front, and keeping results to compare them."""

from collections.abc import Callable

from ..controls.basics import Choice, Switch, button, row
from ..layers.outputs import show_name
from ..model.work import Work
from .dock import Dock, Panel

_VIEWS = [("The strength map", "strength"), ("The labels", "labels")]


class ResultsPanel(Panel):
    def __init__(self, dock: Dock, renew: Callable[[], Work]) -> None:
        status, self._renew = dock.status, renew
        tip = "In the strength map, contours that the level keeps are gold, and weaker ones gray."
        self.front = Choice(status, "Show", tip, lambda kind: dock.work.bring_to_front(kind), "view", _VIEWS)
        tip = "Set this result aside, under the name of its settings. The next change gives a new one."
        self.keep = button(status, "Keep this result", tip, self._keep, name="keep_button")
        tip = "Show the image and all its results next to one another, in napari's grid."
        self.grid = Switch(status, "Side by side", tip, self._compare, "side_by_side")
        super().__init__(dock, self.front, row(self.keep, self.grid))

    def display(self, work: Work) -> None:
        self.keep.enabled = self.front.enabled = work.result is not None
        self.front.display(work.in_front or "strength")
        self.grid.display(work.viewer.canvas.grid.enabled)

    def _keep(self) -> None:
        work = self.dock.work
        renewed = self._renew()
        self.dock.workspace.kept.add(work)
        work.detach()
        renewed.starts_on_change, renewed.inputs = self.dock.run, dict(work.inputs)
        self.dock.attach(renewed)
        self.dock.status.say(f"Kept “{work.name}”. Change a setting for the next result.")

    def _compare(self, wanted: bool) -> None:
        viewer = self.dock.viewer
        viewer.canvas.grid.enabled = wanted
        for layer in viewer.layers:
            show_name(layer, wanted)
        self.dock.workspace.bring_forward(self.dock.work)
        viewer.fit_to_view()
