"""Controls for any part of a recipe. They hold no values of their own: each shows one, and proposes changed ones."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from magicgui.widgets import CheckBox
from qtpy.QtWidgets import QLabel, QVBoxLayout, QWidget

from ...core.feedback import InputError
from ...core.germs import DEFAULT_COUNT
from ...workflow.recipe import GermsStep, Input
from ...workflow.settings import Settings
from ..model.runner import Status
from .basics import Entry, Rows, choice, empty, number_text, offer, row
from .chain import ChainEditor
from .schema import Options, changed, fields_of, kind_of, new_part
from .wording import Words, value_title, words

Propose = Callable[[Any], None]


@dataclass
class Context:
    """What all forms of a dock need to know."""

    status: Status
    #: The names of the layers that may be a mask or a prior.
    layer_names: Callable[[], list[str]]
    unit: str | None = None
    ndim: int = 2

    def unit_of(self, dimension: int) -> str:
        return (self.unit or "px") + ("" if dimension == 1 else "³" if self.ndim == 3 else "²")


class Control(Protocol):
    def show_value(self, value: Any, resolved: Any) -> None:
        """`resolved` is the same with numbers for "auto", or None while those are unknown."""


class Form(Rows):
    """A row for each field of one kind of settings."""

    def __init__(
        self,
        kind: type[Settings],
        context: Context,
        propose: Propose,
        *,
        names: Collection[str] = (),
        hidden: Collection[str] = (),
    ) -> None:
        super().__init__()
        self._context, self._propose = context, propose
        self.value: Any = None
        self.controls: dict[str, Any] = {}
        fields = fields_of(kind)
        tag = fields["kind"].default if "kind" in fields else None
        for name in names or [name for name in fields if name not in ("kind", "enabled", *hidden)]:
            label = words(tag, name, fields[name].description)
            options, own = Options.of(fields[name].annotation), partial(self._change, name)
            self.controls[name] = self._control(name, label, options, own, is_layer=kind is Input)

    def show_value(self, value: Any, resolved: Any = None) -> None:
        self.value = value
        for name, control in self.controls.items():
            own = getattr(value, name)
            if isinstance(value, GermsStep) and name == "count" and own is None and value.object_size is None:
                own = DEFAULT_COUNT
            control.show_value(own, getattr(resolved, name, None) if type(resolved) is type(value) else None)

    def _change(self, name: str, value: Any) -> None:
        with self._context.status.reporting():
            self._propose(changed(self.value, name, value))

    def _control(self, name: str, label: Words, options: Options, propose: Propose, *, is_layer: bool) -> Control:
        context = self._context
        if options.items is not None:
            make_form = partial(Form, context=context)
            return self.add(None, ChainEditor(options.items, make_form, context.status, propose), label.tip)
        if options.kinds:
            part = _Part(options, label, context, propose)
            if None not in options.kinds:
                self.add(label.title, part.kinds, label.tip)
            return self.add(None, part)
        if options.types == {bool} and not options.literals:
            return self.add(None, _Switch(label.title, propose), label.tip)
        if is_layer:
            return self.add(
                label.title, _Choice(lambda: [(each, each) for each in context.layer_names()], propose), label.tip
            )
        if options.types <= {bool}:
            values = options.literals + [True, False] * bool(options.types)
            titles = [
                (label.unset.capitalize() if value is None else value_title(name, value), value) for value in values
            ]
            return self.add(label.title, _Choice(lambda: titles, propose), label.tip)
        return self.add(label.title, _Typed(options, label, context, propose), label.tip)


class _Switch:
    def __init__(self, title: str, propose: Propose) -> None:
        self.box = CheckBox(text=title)
        self.native = self.box.native
        self.native.clicked.connect(lambda: propose(self.box.value))

    def show_value(self, value: Any, resolved: Any) -> None:
        self.box.value = value


class _Choice:
    def __init__(self, options: Callable[[], list[tuple[str, Any]]], propose: Propose) -> None:
        self._options, self.box = options, choice([], propose)
        self.native = self.box.native

    def show_value(self, value: Any, resolved: Any) -> None:
        options = self._options()
        offer(self.box, options if value in dict(options).values() else [*options, (str(value), value)], value)


class _Typed:
    """A number, a word or a list. Left empty, it is "auto" or unset, whichever the field allows."""

    def __init__(self, options: Options, label: Words, context: Context, propose: Propose) -> None:
        self._options, self._label, self._context, self._propose = options, label, context, propose
        self.entry, self._unit = Entry(), QLabel()
        self.entry.entered.connect(self._enter)
        self.native = row(self.entry, self._unit)
        self._unit.setVisible(bool(label.dimension))

    def show_value(self, value: Any, resolved: Any) -> None:
        self._shown = value, resolved
        self._unit.setText(self._context.unit_of(self._label.dimension))
        if value is None or value == "auto":
            estimate = f"auto: {number_text(resolved, 3)}" if isinstance(resolved, int | float) else "auto"
            self.entry.show_text("", self._label.unset if value is None else estimate)
        elif isinstance(value, str):
            self.entry.show_text(value)
        else:
            self.entry.show_text(
                json.dumps(value, separators=(",", ":")) if isinstance(value, tuple) else number_text(value)
            )

    def _enter(self) -> None:
        with self._context.status.reporting():
            self._propose(self._typed())
        self.show_value(*self._shown)  # the former one, if that was refused

    def _typed(self) -> Any:
        typed, options = self.entry.text().strip(), self._options
        if typed.lower() in options.literals:
            return typed.lower()
        if not typed and options.literals:
            return None if None in options.literals else options.literals[0]
        if options.types & {int, float} and not typed.startswith("["):
            return self.entry.number() or 0
        try:
            return typed if str in options.types else json.loads(typed or "[]")
        except ValueError:
            raise InputError(f"“{typed}” is not a list. {self._label.tip}") from None


class _Part(QWidget):
    """A choice among kinds of settings, and the form of the chosen one."""

    def __init__(self, options: Options, label: Words, context: Context, propose: Propose) -> None:
        super().__init__()
        self._options, self._context, self._propose = options, context, propose
        self._titles: list[tuple[str, Any]] = [(label.unset.capitalize(), None)] * (None in options.literals)
        self._titles += [(value_title("kind", tag), tag) for tag in options.kinds if tag]
        self.kinds = choice(self._titles, self._choose)
        self.form: Form | None = None
        self._value: Any = None
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)

    def show_value(self, value: Any, resolved: Any) -> None:
        offer(self.kinds, self._titles, kind_of(value))
        if type(value) is not type(self._value):
            empty(self._layout)
            hidden = () if isinstance(value, Input) else ("name", "unit")
            self.form = None if value is None else Form(type(value), self._context, self._propose, hidden=hidden)
            if self.form is not None:
                self.form.indent(0 if None in self._options.kinds else 10)
                self._layout.addWidget(self.form)
        self._value = value
        self.setVisible(self.form is not None and bool(self.form.controls))
        if self.form is not None:
            self.form.show_value(value, resolved)

    def _choose(self, tag: str | None) -> None:
        if tag == kind_of(self._value):
            return
        kind, names = self._options.kinds.get(tag), self._context.layer_names()
        with self._context.status.reporting():
            if kind is Input and not names:
                self.show_value(self._value, None)
                raise InputError("There is no other image or labels layer to choose. Add one first.")
            self._propose(kind and new_part(kind, tag, self._value, names))
