"""Small controls and layouts, alike in all docks."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from magicgui.widgets import ComboBox
from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ...core.feedback import InputError

ACCENT = QColor("#f59e0b")
_GAP, _TITLE_WIDTH = 4, 86


def _filled(layout: Any, parts: Iterable[Any]) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(_GAP)
    for part in parts:
        if part is None:
            layout.addStretch()
        else:
            layout.addWidget(native(part))
    return widget


def native(part: Any) -> Any:
    return getattr(part, "native", part)


def row(*parts: Any) -> QWidget:
    """Side by side; None is a gap that takes the spare room."""
    return _filled(QHBoxLayout(), parts)


def column(*parts: Any) -> QWidget:
    return _filled(QVBoxLayout(), parts)


def fill_with(widget: QWidget, *parts: Any) -> None:
    layout = QVBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(column(*parts))


def empty(layout: QLayout) -> None:
    while (item := layout.takeAt(0)) is not None:
        if (widget := item.widget()) is not None:
            widget.hide()
            widget.deleteLater()


class Rows(QWidget):
    """Controls with their titles to the left."""

    def __init__(self) -> None:
        super().__init__()
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setSpacing(_GAP)
        self._form.setLabelAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def add(self, title: str | None, control: Any, tip: str = "") -> Any:
        """Without a title, the control takes the whole width."""
        widget = native(control)
        widget.setToolTip(wrapped(tip) or widget.toolTip())
        if title is None:
            self._form.addRow(widget)
        else:
            label = QLabel(title)
            label.setMinimumWidth(_TITLE_WIDTH)
            label.setToolTip(widget.toolTip())
            widget.setAccessibleName(title)
            self._form.addRow(label, widget)
        return control

    def indent(self, pixels: int) -> None:
        """Move the titles in, and leave the controls where they are."""
        self._form.setContentsMargins(pixels, 0, 0, 0)
        for label in self.findChildren(QLabel, options=Qt.FindChildOption.FindDirectChildrenOnly):
            label.setMinimumWidth(_TITLE_WIDTH - pixels)

    def show_row(self, control: Any, visible: bool) -> None:
        self._form.setRowVisible(native(control), visible)


def wrapped(tip: str) -> str:
    """Qt breaks only rich text into lines. For our own words, not the user's."""
    return tip and f"<p>{tip}</p>"


def text(content: str = "", *, dim: bool = False) -> QLabel:
    """A paragraph. Whatever names it holds stay plain text."""
    label = QLabel(content)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setEnabled(not dim)
    label.setMinimumWidth(1)
    return label


def heading(title: str) -> QLabel:
    label = QLabel(title)
    label.setStyleSheet("font-weight: bold; padding-top: 5px")
    return label


def button(title: str, tip: str, action: Callable[[], Any], *, main: bool = False) -> QPushButton:
    push = QPushButton(title)
    push.setToolTip(wrapped(tip))
    push.setProperty("main", main)
    push.clicked.connect(lambda: action())
    return push


def small_button(sign: str, tip: str) -> QToolButton:
    small = QToolButton()
    small.setObjectName("small")
    small.setText(sign)
    small.setToolTip(tip)
    small.setAccessibleName(tip)
    return small


def shrinking(widget: Any) -> Any:
    """For a control whose title comes from the user's data: however long that is, the dock stays as wide as it is."""
    native(widget).setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return widget


class _NoWheel(QObject):
    """Scrolling a dock must not change the controls that pass under the pointer."""

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Wheel:
            event.ignore()
            return True
        return False


def ignore_wheel(widget: QWidget) -> None:
    widget.installEventFilter(_NoWheel(widget))


def choice(options: Any, on_choice: Callable[[Any], Any]) -> ComboBox:
    """A list of (title, value). `on_choice` hears only of the user's own choices."""
    box = ComboBox(choices=options)
    combo = box.native
    combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    combo.setMinimumContentsLength(4)
    combo.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    ignore_wheel(combo)

    def chosen() -> None:
        combo.clearFocus()  # or the next shortcut would pick the entry with that initial
        on_choice(box.value)

    combo.activated.connect(chosen)
    return box


def offer(box: ComboBox, options: list[tuple[str, Any]], value: Any) -> None:
    """Fill a list anew; the first entry stands in for a value that is not among them."""
    if [(box.native.itemText(at), its) for at, its in enumerate(box.choices)] != options:
        box.native.clear()
        box.choices = options
    values = [its for _, its in options]
    box.native.setCurrentIndex(values.index(value) if value in values else 0)


class LayerChoice(QObject):
    """The viewer's layers of some kind, by name. `changed` is also for a layer that comes or goes."""

    changed = Signal()

    def __init__(self, viewer: Any, accepts: Callable[[Any], bool], none: str | None = None) -> None:
        super().__init__()
        self.viewer, self.accepts, self.none = viewer, accepts, none
        self.layer: Any = None
        self.box = choice([], self.choose)
        self.native = self.box.native
        self.setParent(self.native)
        for event in "inserted", "removed", "renamed":
            viewer.layers.events[event].connect(self.update_list)
        self.update_list()

    def choose(self, layer: Any) -> None:
        former, self.layer = self.layer, layer
        self.update_list()
        if self.layer is layer and layer is not former:
            self.changed.emit()

    def update_list(self) -> None:
        options = [(layer.name, layer) for layer in self.viewer.layers if self.accepts(layer)]
        offer(self.box, [(self.none, None), *options] if self.none else options, self.layer)
        former, self.layer = self.layer, self.box.value if self.box.choices else None
        if self.layer is not former:
            self.changed.emit()


def number_text(value: float, digits: int = 6) -> str:
    return str(value) if isinstance(value, int) else f"{value:.{digits}g}"


class Entry(QLineEdit):
    """A line of text that tells when the user has changed it."""

    entered = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumWidth(40)
        self.editingFinished.connect(self._finish)
        self.returnPressed.connect(self.clearFocus)

    def show_text(self, content: str, placeholder: str = "") -> None:
        if not self.isModified():  # a result that arrives must not wipe out what is being typed
            self.setText(content)
            self.setCursorPosition(0)
        self.setPlaceholderText(placeholder)

    def number(self) -> float | None:
        """None if it is empty or "auto". A decimal comma is as good as a point."""
        typed = self.text().strip()
        if typed.lower() in ("", "auto"):
            return None
        whole, _, decimals = typed.partition(",")
        if len(decimals) == 3 and decimals.isdigit() and whole.strip("0"):
            raise InputError(f"“{typed}” may be {whole}{decimals} or {whole}.{decimals}. Type it without the comma.")
        try:
            value = float(typed.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"“{typed}” is not a number. Type one such as 12.5, without a unit.")
        return int(value) if value.is_integer() else value

    def _finish(self) -> None:
        if self.isModified():
            self.setModified(False)
            self.entered.emit()


class Section(QWidget):
    """A title that folds its contents away."""

    def __init__(self, title: str, *parts: Any) -> None:
        super().__init__()
        self._title, self.body, self.toggle = title, column(*parts), QToolButton()
        self.toggle.setCheckable(True)
        self.toggle.setObjectName("section")
        self.toggle.toggled.connect(self._fold)
        fill_with(self, self.toggle, self.body)
        self._fold(False)

    def _fold(self, is_open: bool) -> None:
        self.toggle.setText(f"{'▾' if is_open else '▸'} {self._title}")
        self.body.setVisible(is_open)
