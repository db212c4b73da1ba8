"""What a recipe's field may hold, read from its annotation, so that new settings get their controls by themselves."""

from dataclasses import dataclass, field
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from ...workflow.recipe import Recipe
from ...workflow.settings import Settings

#: Settings of which only one may be given.
_RIVALS = ("count", "object_size"), ("radius", "footprint")


@dataclass
class Options:
    literals: list[Any] = field(default_factory=list)
    #: The kinds of nested settings, by their tag; None for one without a tag.
    kinds: dict[str | None, type[Settings]] = field(default_factory=dict)
    types: set[Any] = field(default_factory=set)
    #: For a list of settings, what its items may be.
    items: "Options | None" = None

    @classmethod
    def of(cls, annotation: Any) -> "Options":
        options = cls()
        options._add(annotation)
        return options

    def _add(self, annotation: Any) -> None:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin in (Annotated, Union, UnionType):
            for inner in arguments[:1] if origin is Annotated else arguments:
                self._add(inner)
        elif origin is Literal or annotation is NoneType:
            self.literals += arguments or [None]
        elif origin is tuple and (items := Options.of(arguments[0])).kinds:
            self.items = items
        elif isinstance(annotation, type) and issubclass(annotation, Settings):
            tag = fields_of(annotation).get("kind")
            self.kinds |= dict.fromkeys(get_args(tag.annotation) if tag else [None], annotation)
        else:
            self.types.add(origin or annotation)


def fields_of(kind: type[Settings]) -> dict[str, Any]:
    kind.model_rebuild()  # until then, references to later classes are only names
    return kind.model_fields


def kind_of(value: Any) -> str | None:
    return getattr(value, "kind", None)


def new_part(kind: type[Settings], tag: str | None, former: Any, layer_names: list[str]) -> Settings:
    """A part of another kind, with what the former one has in common with it."""
    fields = fields_of(kind)
    required = {"recipe": lambda: Recipe.preset("nuclei"), "name": lambda: next(iter(layer_names), "")}
    values: dict[str, Any] = {name: make() for name, make in required.items() if name in fields}
    if former is not None and "sigma" in fields and "sigma" in dict(former):
        values["sigma"] = former.sigma
    return kind(**values, kind=tag)


def changed(part: Settings, name: str, value: Any) -> Settings:
    """With one setting changed, and its rival cleared."""
    fields = fields_of(type(part))
    rivals = [
        other for pair in _RIVALS if name in pair and value for other in pair if other != name and other in fields
    ]
    return part.replace(**{name: value}, **{other: fields[other].default for other in rivals})
