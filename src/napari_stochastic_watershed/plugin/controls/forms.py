"""Controls for any part of a recipe, made from its fields' types and wording."""

from collections.abc import Iterable
from functools import partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, cast, get_args, get_origin

from ...core.feedback import InputError
from ...core.reliefs.relief import Filtered
from ...core.settings import Settings, Wording
from ...core.steps.chain import Step
from ..model.runner import Status
from .basics import Choice, Control, Entry, Propose, Rows, Switch, button, number_text, row


class FormContext(NamedTuple):
    """What a form needs to know about the image in hand."""

    #: The names of the layers that may be a mask, a prior or markers.
    layers: tuple[str, ...] = ()
    channels: tuple[tuple[str, int | str], ...] = ()
    #: Lengths are shown in the layer's unit, of which the recipe's is `ratio`.
    unit: str = "px"
    ratio: float = 1.0
    ndim: int = 2


def _alternatives(annotation: Any) -> list[Any]:
    """The types and literal values that a field may hold."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        return [each for inner in arguments[: 1 if origin is Annotated else None] for each in _alternatives(inner)]
    return list(arguments) if origin is Literal else [None if annotation is NoneType else annotation]


class Form(Control):
    """A row for each field of one kind of settings, under the field's name."""

    def __init__(self, status: Status, kind: type[Settings], propose: Propose, names: Iterable[str] = ()) -> None:
        self.kind, self._displayed = kind, cast(Any, None)
        self.fields = {name: self._control(status, name) for name in names or kind.wording()}
        super().__init__(status, propose, Rows(*self.fields.values()))

    def display(self, value: Any, resolved: Any, context: FormContext) -> None:
        """`resolved` is the same with numbers for "auto", or None while those are unknown."""
        pairs = {name: (getattr(value, name), getattr(resolved, name, None)) for name in self.fields}
        former, self._value, self._displayed = self._displayed, value, (pairs, context)
        if former != self._displayed:
            for name, control in self.fields.items():
                self._display_field(control, name, *pairs[name], context)

    def _display_field(self, control: Any, name: str, own: Any, number: Any, context: FormContext) -> None:
        wording = self.kind.wording()[name]
        if wording.unit in ("channel", "input"):
            names = context.channels if wording.unit == "channel" else [(layer, layer) for layer in context.layers]
            control.display(own, [*[(wording.unset.capitalize(), None)] * (wording.unset != "none"), *names])
        elif isinstance(control, Entry):
            own, number = (each * self._ratio(name) if isinstance(each, float) else each for each in (own, number))
            estimate = f": {number_text(number, 3)}" * (own == "auto" and isinstance(number, int | float))
            unit = {"length": context.unit, "size": context.unit + "²³"[context.ndim == 3]}.get(wording.unit, "")
            control.display(own, wording.unset if own is None else number_text(own) + estimate, unit)
        else:
            control.display(own, *(number, context) * isinstance(control, Control))

    def _ratio(self, name: str) -> float:
        context = self._displayed[1]
        return context.ratio ** {"length": 1, "size": context.ndim}.get(self.kind.wording()[name].unit, 0)

    def _change(self, name: str, value: Any) -> None:
        rival = self.kind.wording()[name].replaces
        cleared = {rival: self.kind.model_fields[rival].default} if rival and value else {}
        is_scaled = isinstance(value, int | float) and self._ratio(name) != 1
        self._propose(self._value.replace(**{name: value / self._ratio(name) if is_scaled else value}, **cleared))

    def _control(self, status: Status, name: str) -> Any:
        wording, allowed = self.kind.wording()[name], _alternatives(self.kind.model_fields[name].annotation)
        common = status, wording.title, wording.tip, partial(self._change, name), name
        if get_args(allowed[0])[:1] == (Step,):
            return Chain(status, common[3], name=name)
        if isinstance(allowed[0], type) and issubclass(allowed[0], Settings):
            return PartChoice(status, allowed, wording, common[3], name)
        if allowed == [bool]:
            return Switch(*common)
        words = [each for each in allowed if not callable(each)]
        if wording.unit in ("channel", "input") or words == allowed:
            titles = {None: wording.unset.capitalize(), **wording.choices}
            return Choice(*common, [(titles.get(word, str(word).capitalize()), word) for word in words])
        return Entry(*common, empty=None if None in words else [*words, 0][0])


class PartChoice(Control):
    """A choice among the kinds of a family, and the form of the chosen one. Its value may be set to a kind's name."""

    def __init__(self, status: Status, allowed: list[Any], wording: Wording, propose: Propose, name: str) -> None:
        self._kinds: dict[Any, Any] = getattr(allowed[0], "kinds", {})
        options = [(wording.unset.capitalize(), None)] * (None in allowed)
        options += [(kind.title, tag) for tag, kind in self._kinds.items()]
        self.kinds = Choice(status, wording.title, wording.tip, self.set_value, options=options)
        self.body, self.form, self._layers = Rows(labels=False), cast(Any, None), cast(tuple[str, ...], ())
        super().__init__(status, propose, Rows(self.kinds), self.body, name=name)
        self.kinds.visible = bool(self._kinds)
        self.body.native.setObjectName("inner")

    def display(self, value: Any, resolved: Any, context: FormContext) -> None:
        self.kinds.display(getattr(value, "kind", None))
        if type(value) is not type(self._value):
            self.form = value and Form(self.status, type(value), self._propose)
            self.body.refill([self.form] if value else [])
        self._value, self._layers, self.body.visible = value, context.layers, value is not None
        if value is not None:
            self.form.display(value, resolved, context)

    def set_value(self, value: Any) -> None:
        with self.status.reporting():
            super().set_value(self._new(self._kinds[value]) if isinstance(value, str) else value)

    def _new(self, kind: type[Settings]) -> Settings:
        """With the smoothing of the former one."""
        if kind.named("input") and not self._layers:
            raise InputError("There is no other image or labels layer to choose. Add one first.")
        values: dict[str, Any] = dict.fromkeys(kind.named("input"), next(iter(self._layers), ""))
        if isinstance(self._value, Filtered) and issubclass(kind, Filtered):
            values["sigma"] = self._value.sigma
        return kind(**values)


class Chain(Control):
    """A card for each step, to switch it off, move it or remove it; and a list from which to add one."""

    def __init__(self, status: Status, propose: Propose, name: str) -> None:
        kinds = [("Add a step…", None), *((kind.title, tag) for tag, kind in Step.kinds.items())]
        self.adder = Choice(
            status, "", "Each step weighs the contours anew, from top to bottom.", self._add, options=kinds
        )
        self.cards = Rows(labels=False)
        super().__init__(status, propose, self.cards, self.adder, name=name)
        self._value = ()

    def display(self, steps: tuple[Step, ...], resolved: Any, context: FormContext) -> None:
        if list(map(type, steps)) != list(map(type, self._value)):
            self.cards.refill(self._card(at, step, len(steps)) for at, step in enumerate(steps))
        self._value, self.cards.visible = steps, bool(steps)
        known = resolved if len(resolved or ()) == len(steps) else [None] * len(steps)
        for ((switch, *_), form), step, numbers in zip(cast(Any, self.cards), steps, known or (), strict=True):
            switch.display(step.enabled)
            form.visible = step.enabled
            form.display(step, numbers, context)

    def _card(self, at: int, step: Step, count: int) -> Rows:
        status, tip = self.status, f"{step.__doc__} Untick it to leave it out."
        title = row(
            Switch(
                status, f"{at + 1}. {step.title}", tip, lambda on: self._put(at, self._value[at].replace(enabled=on))
            ),
            button(status, "↑", "Move it up", partial(self._swap, at - 1), "small", enabled=at > 0),
            button(status, "↓", "Move it down", partial(self._swap, at), "small", enabled=at < count - 1),
            button(status, "✕", "Remove this step", partial(self._put, at), "small"),
        )
        card = Rows(title, Form(status, type(step), partial(self._put, at)), labels=False)
        card.native.setObjectName("card")
        card.margins = (4, 2, 4, 4)
        return card

    def _put(self, at: int, *steps: Step) -> None:
        self._propose((*self._value[:at], *steps, *self._value[at + 1 :]))

    def _swap(self, at: int) -> None:
        self._propose((*self._value[:at], self._value[at + 1], self._value[at], *self._value[at + 2 :]))

    def _add(self, tag: str | None) -> None:
        if tag is not None:
            self._propose((*self._value, Step.kinds[tag]()))
