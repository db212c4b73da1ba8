"""Rows, buttons, lists and number boxes, alike in all docks."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, cast

from magicgui.widgets import CheckBox, ComboBox, Container, Label, LineEdit, PushButton, Widget
from magicgui.widgets.bases import ValuedContainerWidget
from qtpy.QtCore import QEvent, QObject, QSize, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QComboBox, QLabel, QSizePolicy, QWidget
from superqt import QCollapsible

from ...core.feedback import InputError
from ..model.runner import Status

Propose = Callable[[Any], Any]

ACCENT = QColor("#f59e0b")
_GAP, _TITLE_WIDTH = 4, 108
#: A dock's lists show about so many letters.
_LETTERS_IN_VIEW = 22
#: Longer lists keep their titles, since each would be compared with all others.
_LONGEST_LIST = 200


class Rows(Container[Widget]):
    """Widgets below one another, each with its label to the left if it has one."""

    def __init__(self, *widgets: Widget, **options: Any) -> None:
        super().__init__(widgets=widgets, **{"labels": True, "label": "", **options})
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(_GAP)
        for widget in widgets:
            if (line := widget.native.parentWidget()) is not self.native:
                title = line.findChild(QLabel)
                title.setFixedWidth(_TITLE_WIDTH)
                title.setWordWrap(True)
                title.setVisible(widget.label not in ("", widget.name.replace("_", " ")))
                title.setToolTip(widget.tooltip)
                widget.native.setAccessibleName(widget.label)

    def refill(self, widgets: Iterable[Widget]) -> None:
        for widget in list(self):
            self.remove(widget)
            widget.native.deleteLater()
        self.extend(widgets)


def row(*widgets: Widget, **options: Any) -> Rows:
    return Rows(*widgets, layout="horizontal", labels=False, **options)


class Section(Rows):
    """A title that folds its contents away."""

    def __init__(self, title: str, *widgets: Widget) -> None:
        super().__init__(body := Rows(*widgets, labels=False), labels=False)
        self.collapsible, self._title = QCollapsible(expandedIcon=" ", collapsedIcon=" ", parent=self.native), title
        self.collapsible.toggleButton().setIconSize(QSize(0, 0))  # its own arrows do not follow the theme
        self.collapsible.setDuration(0)
        self.collapsible.addWidget(body.native)
        for layout in self.collapsible.layout(), self.collapsible.content().layout():
            layout.setContentsMargins(0, 0, 0, 0)
        self.native.layout().addWidget(self.collapsible)
        self.collapsible.toggled.connect(self._fold, Qt.ConnectionType.QueuedConnection)
        self._fold(False)

    def _fold(self, is_open: bool) -> None:
        """Open contents may grow, and folded ones take no room."""
        self.collapsible.setText(f"{'▾' if is_open else '▸'} {self._title}")
        self.collapsible.content().setMaximumHeight(self.native.maximumHeight())
        self.collapsible.content().setVisible(is_open)


def wrapped(tip: str | None) -> str:
    """Qt breaks only rich text into lines. For our own words, not the user's."""
    return f"<p>{tip}</p>" if tip else ""


def text(content: str = "", style: str = "", **options: Any) -> Label:
    """A paragraph, in which names stay plain text. `style` names a rule of the dock's style sheet."""
    label = Label(value=content, label="", **options)
    label.native.setObjectName(style)
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setWordWrap(style in ("", "message"))
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def button(
    status: Status, title: str, tip: str, action: Callable[[], Any], style: str = "", **options: Any
) -> PushButton:
    push = PushButton(text=title, tooltip=wrapped(tip), **options)
    push.native.setObjectName(style)
    push.clicked.connect(lambda: _reported(status, action))
    return push


def _reported(status: Status, action: Callable[[], Any]) -> None:
    with status.reporting():
        action()


class _NoWheel(QObject):
    """Scrolling a dock must not change the controls that pass under the pointer."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if is_wheel := event.type() == QEvent.Type.Wheel:
            event.ignore()
        return is_wheel


def ignore_wheel(widget: QWidget) -> None:
    widget.installEventFilter(_NoWheel(widget))


class Switch(CheckBox):
    def __init__(self, status: Status, title: str, tip: str, propose: Propose, name: str = "") -> None:
        super().__init__(text=title, tooltip=wrapped(tip), name=name)
        self.changed.connect(lambda value: _reported(status, partial(propose, value)))

    def display(self, value: bool, *_: Any) -> None:
        with self.changed.blocked():
            self.value = value


class Choice(ComboBox):
    """A list of (title, value), which `display` can change. Without `propose`, it just holds what is chosen."""

    def __init__(
        self, status: Status, title: str, tip: str, propose: Propose | None, name: str = "", options: Any = ()
    ) -> None:
        self._offered, self._displayed, self._is_displaying = list[tuple[str, Any]](options), None, False
        super().__init__(choices=lambda _: told_apart(self._offered), label=title, tooltip=wrapped(tip), name=name)
        self.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.native.activated.connect(self.native.clearFocus)  # or the next key would pick the entry with that initial
        ignore_wheel(self.native)
        # magicgui's own signal leaves out None.
        self.native.currentIndexChanged.connect(lambda: self._choose(status, propose or self.display))

    def display(self, value: Any, options: Sequence[tuple[str, Any]] | None = None) -> None:
        """A value that is not among the options is added to them."""
        options, self._displayed = list(self._offered if options is None else options), value
        options += [("" if value is None else str(value), value)] * (value not in [own for _, own in options])
        self._is_displaying = True
        if options != self._offered:
            self._offered = options
            self.native.clear()
            self.reset_choices()
        self.native.setCurrentIndex([own for _, own in options].index(value))
        self._is_displaying = False

    def _choose(self, status: Status, propose: Propose) -> None:
        if not self._is_displaying:
            _reported(status, partial(propose, self.value))
            self.display(self._displayed)  # the former one, if that was refused


def told_apart(options: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Long titles lose the middle of what they share with another, so that where they differ stays in view."""
    if len(options) > _LONGEST_LIST:
        return options
    titles: list[str] = []
    for title, _ in options:
        shared = max((_shared_start(title, other) for other, _ in options if other != title), default=0)
        short = f"{title[:6]}…{title[shared - 4 :]}" if shared > _LETTERS_IN_VIEW - 8 else title
        titles.append(f"{short} ({len(titles) + 1})" if short in titles else short)
    return [(title, value) for title, (_, value) in zip(titles, options, strict=True)]


def _shared_start(first: str, second: str) -> int:
    return next(
        (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )


class Control(ValuedContainerWidget[Any]):
    """Several widgets with one value. Setting it proposes it."""

    def __init__(self, status: Status, propose: Propose, *widgets: Widget, **options: Any) -> None:
        self.status, self._propose, self._value = status, propose, cast(Any, None)
        super().__init__(widgets=widgets, **{"labels": False, "label": "", **options})
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(_GAP)

    def get_value(self) -> Any:
        return self._value

    def set_value(self, value: Any) -> None:
        _reported(self.status, partial(self._propose, value))
        self.changed.emit(self._value)


class Entry(Control):
    """A box for a number, a word or a list, with its unit. What is typed counts once it is entered."""

    def __init__(
        self, status: Status, title: str, tip: str, propose: Propose, name: str = "", empty: Any = None
    ) -> None:
        self.box, self.unit, self._empty, self._text = LineEdit(), Label(), empty, ""
        options = {"layout": "horizontal", "label": title, "tooltip": wrapped(tip), "name": name}
        super().__init__(status, propose, self.box, self.unit, **options)
        self.box.min_width, self.unit.visible = 40, False
        self.box.native.editingFinished.connect(self._enter)
        self.box.native.returnPressed.connect(self.box.native.clearFocus)

    def display(self, value: Any, placeholder: str = "", unit: str = "") -> None:
        self._value, self.unit.value, self.unit.visible = value, unit, bool(unit)
        self._text = json.dumps(value, separators=(",", ":")) if isinstance(value, tuple) else number_text(value)
        self._text *= value != self._empty
        self.box.native.setPlaceholderText(placeholder)
        if not self.box.native.isModified():  # a result that arrives must not wipe out what is being typed
            self.box.value = self._text
            self.box.native.setCursorPosition(0)

    def _enter(self) -> None:
        if not self.box.native.isModified():
            return
        self.box.native.setModified(False)
        with self.status.reporting():
            typed = self.box.value.strip()
            self.value = _parsed(typed) if typed else self._empty
        self.box.value = self._text  # the former one, if that was refused


def number_text(value: Any, digits: int = 8) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def _parsed(typed: str) -> Any:
    """A decimal comma is as good as a point."""
    if typed.isalpha():
        return typed.lower()
    whole, _, decimals = typed.partition(",")
    if len(decimals) == 3 and decimals.isdigit() and whole.strip("0"):
        raise InputError(f"“{typed}” may be {whole}{decimals} or {whole}.{decimals}. Type it without the comma.")
    try:
        return json.loads(typed) if typed.startswith("[") else float(typed.replace(",", "."))
    except ValueError:
        raise InputError(f"“{typed}” is not a number. Type one such as 12.5, without a unit.") from None
