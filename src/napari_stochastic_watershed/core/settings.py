"""The base of all recipe parts: frozen, validated data whose fields carry their unit and wording."""

import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

import pydantic
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from .explaining import explain
from .feedback import InputError

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


_Number = BeforeValidator(_not_boolean)

Auto = Literal["auto"]
Amount = Annotated[float, pydantic.Field(ge=0), _Number]
Positive = Annotated[float, pydantic.Field(gt=0), _Number]
Share = Annotated[float, pydantic.Field(ge=0, le=1), _Number]
Count = Annotated[int, pydantic.Field(ge=1, lt=2**63), _Number]
Index = Annotated[int, pydantic.Field(ge=0, lt=2**63), _Number]


class Wording(NamedTuple):
    """How a form shows a field."""

    title: str = ""
    tip: str = ""
    #: "length", "size" for an area or volume, or "channel" or "input" for a field that names one.
    unit: str = ""
    #: What None means.
    unset: str = "none"
    #: Titles for its values, where their own spelling is not plain enough.
    choices: Mapping[Any, str] = {}
    #: A field that goes back to its default when this one is set.
    replaces: str = ""


def setting(default: Any, title: str, tip: str, **wording: Any) -> Any:
    """A field with its `Wording`."""
    made = pydantic.Field(default, title=title, description=tip)
    made.metadata.append(Wording(title, tip, **wording))
    return made


class _Checked(ModelMetaclass):
    """Translates errors of direct construction only: nested parts report to the outermost, which knows their path."""

    def __call__(cls: Any, /, *first: Any, **values: Any) -> Any:
        values = dict(zip(list(cls.wording())[: len(first)] if first else (), first, strict=True), **values)
        try:
            return super().__call__(**values)
        except ValidationError as error:
            raise InputError(explain(error, values)) from None


class Settings(BaseModel, metaclass=_Checked):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    #: Parts on which its results depend, although no field names them.
    also_reads: ClassVar[tuple[Any, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: Any) -> Any:
        for key in values.keys() - cls.model_fields.keys() if isinstance(values, dict) else ():
            raise PydanticCustomError("unknown_key", "", {"key": str(key), "known": list(cls.model_fields)})
        return values

    @classmethod
    @cache
    def wording(cls) -> dict[str, Wording]:
        """Of the fields that a user sets."""
        fields = cls.model_fields.items()
        return {name: each for name, own in fields for each in own.metadata if isinstance(each, Wording)}

    @classmethod
    def named(cls, *units: str) -> list[str]:
        """The fields that have one of these units."""
        return [name for name, wording in cls.wording().items() if wording.unit in units]

    @property
    def has_lengths(self) -> bool:
        """Whether a number among its own fields is in the unit of length."""
        return bool({getattr(self, name) for name in self.named("length", "size")} - {None, "auto", 0})

    def replace(self, **changes: Any) -> Self:
        """A validated copy with other values."""
        return type(self)(**{**dict(self), **changes})


class Part(Settings):
    """A family, such as the steps, whose members are told apart by their `kind`. Defining a member registers it."""

    kinds: ClassVar[dict[str, Any]]
    title: ClassVar[str]

    kind: str

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if Part in cls.__bases__:
            cls.kinds = {}
        elif not cls.model_fields["kind"].is_required():
            cls.kinds[cls.model_fields["kind"].default] = cls

    @model_validator(mode="wrap")
    @classmethod
    def _choose_member(cls, values: Any, validate: Callable[[Any], Self]) -> Self:
        if Part not in cls.__bases__ or not isinstance(values, dict):
            return validate(values)
        if str(values.get("kind")) not in cls.kinds:
            raise PydanticCustomError("unknown_kind", "", {"known": list(cls.kinds)})
        return cls.kinds[values["kind"]].model_validate(values)

    def summary(self) -> str:
        """A few words by which results of other settings are told apart."""
        return self.title.lower()


def import_members(package: str, path: Iterable[str]) -> None:
    """Import a folder's modules, so that a new member of its family needs no other line anywhere."""
    for module in pkgutil.iter_modules(path):
        import_module(f"{package}.{module.name}")


def parts_of(value: Any) -> Iterator[Settings]:
    """All settings in a value, however deeply nested."""
    if isinstance(value, Settings):
        yield value
        value = tuple(vars(value).values())
    for inner in value if isinstance(value, tuple) else ():
        yield from parts_of(inner)


def renamed(value: Any, names: Mapping[Any, Any], *units: str) -> Any:
    """With other names in all nested fields that have one of these units."""
    if not isinstance(value, Settings):
        return tuple(renamed(inner, names, *units) for inner in value) if type(value) is tuple else value
    own = value.named(*units)
    return value.replace(
        **{key: names.get(old, old) if key in own else renamed(old, names, *units) for key, old in value}
    )
