"""What all docks have in common, and what a panel is."""

import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from magicgui.widgets import Container, Widget
from napari.components import ViewerModel
from napari.layers import Image, Labels
from qtpy.compat import isalive
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QFrame, QScrollArea, QSizePolicy

from ...core.feedback import InputError
from ...core.settings import Settings
from ...workflow.recipe import BaseRecipe
from ...workflow.units import spacing_in
from ..controls.basics import Control, Rows
from ..controls.forms import Form, FormContext
from ..controls.status import StatusLine
from ..controls.window import guard_removals, poster, style_sheet
from ..layers.image import layer_lengths
from ..layers.outputs import is_output
from ..model.channels import offered_channels
from ..model.runner import Status
from ..model.storage import save
from ..model.work import Work
from ..model.workspace import Workspace

_WIDTH = 310


class Dock(Container[Widget]):
    """Panels that scroll if the screen is small, above the level and the status, which are always in view.

    It shows one `Work`, and holds no settings itself. Each control is an attribute, by its name.
    """

    role: ClassVar[str]

    def __init__(self, viewer: ViewerModel, recipe: BaseRecipe) -> None:
        super().__init__(labels=False)
        self.workspace = Workspace.of(viewer, poster())
        self.viewer, self.status, self.is_open = self.workspace.viewer, Status(), True
        self.work = Work(self.viewer, self.workspace.runner, self.role, recipe, None)
        self.status_line, self.scroll_area = StatusLine(self.status), QScrollArea(widgetResizable=True)
        self.workspace.count_docks(1)

    def lay_out(self, *widgets: Widget, pinned: Sequence[Widget] = ()) -> None:
        """For the end of a subclass's `__init__`."""
        body, foot = Rows(*widgets, labels=False), Rows(*pinned, self.status_line, labels=False)
        self.extend([body, foot])
        self.margins, body.margins, foot.margins = (4, 2, 4, 4), (0, 0, 3, 0), (0, 4, 0, 0)
        body.native.layout().addStretch()
        foot.native.setObjectName("pinned" * bool(pinned))
        self.scroll_area.setWidget(body.native)
        self.scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        self.scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.native.layout().insertWidget(0, self.scroll_area, 1)
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.min_width, self.panels = _WIDTH, [own for own in _within(self) if isinstance(own, Panel)]
        self.native_parent_changed.connect(self._docked)
        self.viewer.events.theme.connect(self._restyle)
        self.workspace.changed.connect(self._workspace_changed)
        QApplication.instance().aboutToQuit.connect(self.workspace.finish)
        self._restyle()
        self.attach(self.work)
        self.follow_workspace()

    def __getattr__(self, name: str) -> Any:
        found = None if name.startswith("_") else next((own for own in _within(self) if own.name == name), None)
        return super().__getattr__(name) if found is None else found

    @property
    def recipe(self) -> Any:
        """The settings as they run, and as they are saved."""
        return self.work.whole_recipe()

    @property
    def labels_layer(self) -> Labels | None:
        return self.work.outputs.labels.layer

    def run(self) -> None:
        """Do what the main button does."""
        with self.status.reporting():
            self.workspace.start(self.work)

    def save(self, kind: str, path: str | Path) -> None:
        """Write the "labels", "strength", "table", "recipe" or "work"."""
        with self.status.reporting():
            save(self.work, kind, Path(path))

    def wait(self) -> None:
        """For scripts: return once the layers are up to date, or raise the error that the dock shows."""
        QApplication.processEvents()
        while self.status.busy:
            time.sleep(0.001)
            QApplication.processEvents()
        if self.status.error:
            raise InputError(self.status.error)

    def attach(self, work: Work) -> None:
        self.work.changed.disconnect(self.display)
        self.work, work.status = work, self.status
        work.changed.connect(self.display)
        if work.is_running:
            self.workspace.bring_forward(work)
            work.follow_view()
            with self.status.reporting():
                work.change()
        self.display()

    def follow_workspace(self) -> None:
        """Layers or work have come or gone."""
        self.display()

    def display(self) -> None:
        self.context = self._form_context()
        for panel in self.panels if isalive(self.native) else ():
            panel.display(self.work)

    def _form_context(self) -> FormContext:
        work = self.work
        layers = [
            own for own in self.viewer.layers if isinstance(own, Image | Labels) and not getattr(own, "rgb", False)
        ]
        layers = [own for own in layers if own not in [output.layer for output in work.outputs]]
        # The user's labels come first, since a mask is what is most often wanted.
        names = tuple(own.name for own in sorted(layers, key=lambda own: (is_output(own), isinstance(own, Image))))
        if work.choice is None:
            return FormContext(names, unit=work.unit or "px")
        image = layer_lengths(work.choice.layer, work.choice.roles)
        channels = offered_channels(work.choice, self.viewer)
        context = FormContext(names, channels, image.unit or "px", ndim=sum(length > 1 for length in image.shape))
        try:
            own, recipe = (spacing[-1] if spacing else 1.0 for spacing in (image.spacing, spacing_in(work.unit, image)))
        except InputError:
            return context._replace(unit=work.unit or "px")
        return context._replace(ratio=own / recipe)

    def _workspace_changed(self) -> None:
        if self.is_open and isalive(self.native):
            self.follow_workspace()

    def _restyle(self) -> None:
        self.native.setStyleSheet(style_sheet(self.viewer.theme))

    def _docked(self) -> None:
        """Closing a dock in napari takes its widget out, without closing that."""
        self.workspace.runner.post(lambda: guard_removals(self.viewer, self.native.window()) if self.is_open else None)
        if (self.native.parent() is not None) != self.is_open:
            self.is_open = not self.is_open
            self.status.abandon()
            self.workspace.count_docks(1 if self.is_open else -1)
            self.display()
            (self.work.changed.connect if self.is_open else self.work.changed.disconnect)(self.display)


class Panel(Rows):
    """A part of a dock. It displays the dock's work, and passes on what the user does."""

    def __init__(self, dock: Dock, *widgets: Widget) -> None:
        super().__init__(*widgets)
        self.dock = dock

    def display(self, work: Work) -> None:
        raise NotImplementedError


class RecipePanel(Panel):
    """The form of some of the recipe's settings, or of those of one of its parts."""

    def __init__(self, dock: Dock, kind: type[Settings], *names: str, part: str = "") -> None:
        self.form, self._part = Form(dock.status, kind, self._propose, names), part
        super().__init__(dock, self.form)

    def display(self, work: Work) -> None:
        own, resolved = (getattr(each, self._part, each) for each in (work.recipe, work.resolved))
        self.form.display(own, resolved, self.dock.context)

    def _propose(self, value: Any) -> None:
        work = self.dock.work
        work.change(work.recipe.replace(**{self._part: value}) if self._part else value)


def _within(container: Iterable[Any]) -> Iterator[Any]:
    """All widgets in it, the outer ones first."""
    waiting = list(container)
    for widget in waiting:
        yield widget
        waiting += widget if isinstance(widget, Container | Control) else ()
