"""The base of all recipe parts: frozen, validated data whose errors are plain sentences."""

from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ..core.feedback import InputError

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
Amount = Annotated[float, Field(ge=0), _Number]
Positive = Annotated[float, Field(gt=0), _Number]
Share = Annotated[float, Field(ge=0, le=1), _Number]
Count = Annotated[int, Field(ge=1), _Number]
Index = Annotated[int, Field(ge=0), _Number]


class _Checked(ModelMetaclass):
    """Translates errors of direct construction only: nested parts report to the outermost, which knows their path."""

    def __call__(cls, /, **values: Any) -> Any:
        try:
            return super().__call__(**values)
        except ValidationError as error:
            raise InputError(explain(error, values)) from None


class Settings(BaseModel, metaclass=_Checked):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def replace(self, **changes: Any) -> Self:
        """A validated copy with other values."""
        return type(self)(**{**dict(self), **changes})


def explain(error: ValidationError, given: Any) -> str:
    """One sentence for each faulty key, with its path."""
    reasons: dict[str, list[str]] = {}
    for fault in error.errors():
        path, owner = _path(fault["loc"], given, missing=fault["type"] == "missing")
        if fault["type"] == "extra_forbidden":
            reasons[f"`{path}` is not a setting"] = _suggestion(str(fault["loc"][-1]), owner)
        elif fault["type"] == "missing":
            reasons[f"`{path}` is missing"] = []
        elif fault["type"] == "union_tag_not_found":
            reasons[f"`{path}` needs a `kind`"] = []
        elif fault["type"] == "union_tag_invalid":
            reasons[f"`{path}.kind` is {fault['ctx']['tag']!r}"] = [f"one of {fault['ctx']['expected_tags']}"]
        else:
            message = fault["msg"].removeprefix("Value error, ")
            if message.startswith("Input should be "):
                wanted = message.removeprefix("Input should be ").split(", unable")[0]
                reasons.setdefault(f"`{path}` is {fault['input']!r:.60}", []).append(wanted)
            else:
                reasons[f"`{path}`: {message}".removeprefix("``: ").rstrip(".")] = []
    return " ".join(
        f"{cause}{'; it should be ' * bool(wanted)}{' or '.join(wanted)}." for cause, wanted in reasons.items()
    )


def _path(location: tuple[int | str, ...], given: Any, *, missing: bool) -> tuple[str, Any]:
    """The keys that the user wrote, without pydantic's names of variants; and the table that holds the last one."""
    path, owner = "", given
    for place, key in enumerate(location):
        if isinstance(given, dict) and key in given and key != given.get("kind"):
            path, owner, given = f"{path}.{key}", given, given[key]
        elif isinstance(given, list | tuple) and isinstance(key, int) and key < len(given):
            path, given = f"{path}[{key + 1}]", given[key]
        elif missing and place == len(location) - 1:
            path = f"{path}.{key}"
    return path.lstrip("."), owner


def _suggestion(key: str, owner: dict[str, Any]) -> list[str]:
    kinds = [kind.model_fields for kind in Settings.__subclasses__()]
    kinds += [kind.model_fields for base in Settings.__subclasses__() for kind in base.__subclasses__()]
    alike = [fields for fields in kinds if "kind" in fields and fields["kind"].default == owner.get("kind")]
    known = sorted({name for fields in alike or kinds for name in fields})
    return [f"`{match}`, perhaps" for match in get_close_matches(key.lower().replace("-", "_"), known, 1)]
