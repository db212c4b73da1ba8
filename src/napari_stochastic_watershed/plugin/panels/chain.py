"""An editable list of steps."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtWidgets import QCheckBox, QFrame, QVBoxLayout, QWidget

from ..model.runner import Status
from .basics import choice, column, empty, fill_with, row, small_button, wrapped
from .schema import Options, kind_of, new_part
from .wording import value_title


class ChainEditor(QWidget):
    """A card for each step, to switch it off, move it or remove it; and a list from which to add one."""

    def __init__(
        self, options: Options, make_form: Callable[..., Any], status: Status, propose: Callable[[Any], None]
    ) -> None:
        super().__init__()
        self._options, self._make_form, self._status, self._propose = options, make_form, status, propose
        self._steps: tuple[Any, ...] = ()
        self.cards: list[Card] = []
        self._list = column()
        kinds = [(value_title("kind", tag), tag) for tag in options.kinds]
        self.adder = choice([("Add a step…", None), *kinds], self._add)
        self.adder.native.setToolTip(wrapped("Each step weighs the contours anew, from top to bottom."))
        fill_with(self, self._list, self.adder)

    def show_value(self, steps: tuple[Any, ...], resolved: Any = None) -> None:
        layout = self._list.layout()
        assert layout is not None
        if list(map(kind_of, steps)) != list(map(kind_of, self._steps)):
            empty(layout)
            self.cards = [self._card(at, step, len(steps)) for at, step in enumerate(steps)]
            for card in self.cards:
                layout.addWidget(card)
        self._steps = steps
        self._list.setVisible(bool(steps))
        known = resolved if resolved is not None and len(resolved) == len(steps) else (None,) * len(steps)
        for card, step, numbers in zip(self.cards, steps, known, strict=True):
            card.switch.setChecked(step.enabled)
            card.form.setVisible(step.enabled)
            card.form.show_value(step, numbers)

    def _card(self, at: int, step: Any, count: int) -> "Card":
        card = Card(
            f"{at + 1}. {value_title('kind', kind_of(step))}",
            self._make_form(type(step), propose=partial(self._put, at)),
        )
        card.switch.setToolTip(wrapped(f"{type(step).__doc__} Untick it to leave it out."))
        card.switch.clicked.connect(lambda on: self._put(at, self._steps[at].replace(enabled=bool(on))))
        card.up.clicked.connect(lambda: self._swap(at - 1))
        card.down.clicked.connect(lambda: self._swap(at))
        card.remove.clicked.connect(lambda: self._put(at))
        card.up.setEnabled(at > 0)
        card.down.setEnabled(at < count - 1)
        return card

    def _put(self, at: int, *steps: Any) -> None:
        self._propose((*self._steps[:at], *steps, *self._steps[at + 1 :]))

    def _swap(self, at: int) -> None:
        self._propose((*self._steps[:at], self._steps[at + 1], self._steps[at], *self._steps[at + 2 :]))

    def _add(self, tag: str | None) -> None:
        self.adder.value = None
        if tag is not None:
            with self._status.reporting():
                self._propose((*self._steps, new_part(self._options.kinds[tag], tag, None, [])))


class Card(QFrame):
    def __init__(self, title: str, form: Any) -> None:
        super().__init__()
        self.setObjectName("card")
        self.form, self.switch = form, QCheckBox(title)
        self.switch.setStyleSheet("margin-left: 4px")
        self.up, self.down, self.remove = (
            small_button(sign, tip) for sign, tip in [("↑", "Move up"), ("↓", "Move down"), ("✕", "Remove this step")]
        )
        form.indent(6)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 3, 3, 4)
        layout.addWidget(column(row(self.switch, None, self.up, self.down, self.remove), form))
