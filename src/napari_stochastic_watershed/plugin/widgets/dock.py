"""What all docks have in common."""

from collections.abc import Callable
from functools import partial
from typing import Any

from napari.layers import Image, Labels
from napari.utils.theme import get_theme
from qtpy.QtCore import QEvent, QSize, Qt
from qtpy.QtWidgets import QFrame, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

from ...io.record import SPACE
from ...workflow.corrections import Corrections
from ..layers.outputs import is_output
from ..layers.placement import Placement
from ..layers.roles import layer_shape
from ..model.keys import Shortcuts
from ..model.runner import Status
from ..model.segmentation import Segmentation
from ..model.workspace import Workspace
from ..panels.basics import ACCENT, column
from ..panels.form import Context
from ..panels.status import StatusPanel
from .canvas import guard_removals
from .posting import poster

SCOPES = [("The frame in view", False), ("All frames", True)]

_WIDTH = 300
_STYLE = """
QPushButton[main="true"] {{ background: {current}; font-weight: bold; padding: 5px }}
QPushButton[main="true"]:hover {{ border: 1px solid {text}; padding: 4px }}
QPushButton:checked {{ background: {current} }}
QPushButton:disabled, QPushButton[main="true"]:disabled {{ background: rgba(128, 128, 128, 12%); color: {dim} }}
QComboBox:disabled, QLineEdit:disabled {{ background: rgba(128, 128, 128, 12%); color: {dim} }}
QLabel:disabled, QCheckBox:disabled {{ color: {dim} }}
QToolButton#section {{ background: none; border: none; font-weight: bold; padding: 3px 0 0 0 }}
QToolButton#small {{ background: none; border: none; padding: 0 2px; margin: 0 }}
QToolButton#small:hover {{ background: {primary} }}
QToolButton#small:disabled {{ color: {dim} }}
QFrame#card {{ border: 1px solid {primary}; border-radius: 3px }}
QLabel#message {{ border-left: 3px solid {accent}; border-radius: 0; padding: 4px; background: #26808080 }}
QLabel#message[error="true"] {{ border-left-color: #e5484d; background: rgba(229, 72, 77, 15%) }}
QProgressBar {{ border: none; background: {foreground}; min-height: 0 }}
QProgressBar::chunk {{ background: {accent} }}
"""


class Dock(QWidget):
    """Controls that scroll if the screen is small, above a status that is always in view."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.workspace = Workspace.of(viewer, poster())
        self.viewer, self.status = self.workspace.viewer, Status()
        self.context = Context(self.status, self._overlay_names)
        self.is_open = True
        self.workspace.dock_opened()
        self.scroll_area, self.status_panel = QScrollArea(), StatusPanel(self.status)
        self.scroll_area.setWidgetResizable(True)
        self.scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        self.scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 2, 4, 4)
        layout.addWidget(self.scroll_area)
        layout.addWidget(self.status_panel)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.setMinimumWidth(_WIDTH)
        self.destroyed.connect(lambda *_, status=self.status: status.abandon())
        self.viewer.events.theme.connect(self._restyle)
        self._restyle()

    def lay_out(self, *parts: Any) -> None:
        body = column(*parts, None)
        body.setContentsMargins(0, 0, 3, 0)
        self.scroll_area.setWidget(body)

    def sizeHint(self) -> QSize:
        return QSize(_WIDTH + 20, 600)

    def event(self, event: Any) -> bool:
        # Closing a dock in napari takes its widget out, without closing that.
        if event.type() == QEvent.Type.ParentChange and (self.parent() is not None) != self.is_open:
            self.is_open = not self.is_open
            self.opened_or_closed()
            (self.workspace.dock_opened if self.is_open else self.workspace.dock_closed)()
        return super().event(event)

    def showEvent(self, event: Any) -> None:
        guard_removals(self.viewer, self)

    def opened_or_closed(self) -> None:
        for job in list(self.status.jobs):
            job.cancel()

    def use_units_of(self, layer: Any, roles: str) -> None:
        self.context.unit = None if layer is None else Placement.of(layer).unit(-1)
        lengths = zip(roles, layer_shape(layer), strict=True) if layer is not None else ()
        self.context.ndim = sum(role in SPACE and length > 1 for role, length in lengths)

    def _overlay_names(self) -> list[str]:
        """The user's labels first, since a mask is what is most often wanted."""
        layers = [layer for layer in self.viewer.layers if isinstance(layer, Image | Labels)]
        usable = [
            layer for layer in layers if not (getattr(layer, "rgb", False) or (is_output(layer) and layer.multiscale))
        ]
        return [layer.name for layer in sorted(usable, key=lambda layer: (is_output(layer), isinstance(layer, Image)))]

    def _restyle(self) -> None:
        colors = get_theme(self.viewer.theme).to_rgb_dict()
        self.setStyleSheet(_STYLE.format(**colors, accent=ACCENT.name(), dim="rgba(128, 128, 128, 85%)"))


class HierarchyDock(Dock):
    """A dock that shows one of the workspace's segmentations."""

    def __init__(self, viewer: Any) -> None:
        super().__init__(viewer)
        self.segmentation: Segmentation | None = None
        # Painting on the labels is a correction, and napari's own undo would write older labels over newer ones.
        self.shortcuts = Shortcuts(
            {
                "Control-Z": partial(self._turn, Corrections.undo),
                "Control-Shift-Z": partial(self._turn, Corrections.redo),
            }
        )

    def start(self) -> None:
        """For the end of a subclass's `__init__`."""
        self.workspace.changed.connect(self.attach)
        self.destroyed.connect(_disconnector(self.workspace, self.attach))
        self.attach()

    def wanted(self) -> Segmentation | None:
        """The one that belongs to the dock's present choices."""
        raise NotImplementedError

    def sync(self) -> None:
        """Bring the controls up to date."""
        raise NotImplementedError

    def attach(self) -> None:
        wanted = self.wanted() if self.is_open else None
        if wanted is not self.segmentation:
            if self.segmentation is not None:
                self.segmentation.changed.disconnect(self.sync)
            self.segmentation = wanted
            if wanted is not None:
                wanted.changed.connect(self.sync)
                self.adopt(wanted)
                self.workspace.wake(wanted, self.status)
        self.sync()

    def adopt(self, segmentation: Segmentation) -> None:
        """Take over the settings with which it was made."""

    def opened_or_closed(self) -> None:
        if self.segmentation is not None:
            self.segmentation.stop()
        super().opened_or_closed()
        self.attach()

    def bind_keys(self, *owners: Any) -> None:
        """On the labels layer and on these, for as long as there is one."""
        labels = self.segmentation and self.segmentation.display.labels.layer
        self.shortcuts.bind_on(*([] if labels is None else [*owners, labels]))

    def _turn(self, step: Callable[[Corrections], Corrections]) -> None:
        if self.segmentation is not None:
            self.segmentation.act(lambda scene: step(scene.corrections))

    def resolved(self) -> Any:
        """The recipe with numbers for "auto", if those are known."""
        result = self.segmentation and self.segmentation.result
        return result.resolved if result else None


def _disconnector(workspace: Workspace, slot: Callable[[], None]) -> Callable[..., None]:
    return lambda *_: workspace.changed.disconnect(slot)
