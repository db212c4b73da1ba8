"""A recipe's values as TOML with a version."""

import re
import tomllib
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w

from ..core.feedback import InputError
from ..core.learning.teaching.weights import Weights

VERSION = 2
_LONGEST_TEXT = 1 << 20
#: A list of more whole numbers, such as taught weights, fills its lines and does not take one for each.
_LONG_LIST = 64
_FULL_LINE = re.compile(r".{1,119},")


def to_toml(values: Mapping[str, Any]) -> str:
    lists: dict[str, str] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: set_aside(inner) for key, inner in value.items()}
        if not (isinstance(value, list) and len(value) > _LONG_LIST and set(map(type, value)) == {int}):
            return value
        lines = _FULL_LINE.findall(",".join(map(str, value)) + ",")
        lists[token := uuid.uuid4().hex] = "\n".join(["[", *lines, "]"])
        return token

    text = tomli_w.dumps(set_aside({"version": VERSION, **values}))
    for token, numbers in lists.items():
        text = text.replace(f'"{token}"', numbers)
    return text


def from_numbered_toml(text: str, weights: Sequence[Weights]) -> dict[str, Any]:
    """For a text that gives its taught weights by their number in a list."""

    def whole(key: str, value: Any) -> Any:
        if key == "weights" and type(value) is int and 0 <= value < len(weights):
            return weights[value]
        return {own: whole(own, inner) for own, inner in value.items()} if isinstance(value, dict) else value

    return whole("", from_toml(text))


def from_toml(text: str) -> dict[str, Any]:
    if len(text) > _LONGEST_TEXT:
        raise InputError("It is longer than 1 MB, which no recipe is.")
    try:
        values = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not valid TOML: {error}.") from None
    check_version(version := values.pop("version", None), VERSION)
    return _from_version_1(values) if version == 1 else values


def _from_version_1(value: Any) -> Any:
    """Its reliefs took every pixel into their estimates, and the recipe within a recipe was by default the fast one."""
    if not isinstance(value, dict):
        return list(map(_from_version_1, value)) if isinstance(value, list) else value
    if value.get("kind") in ("objects", "bright-membranes", "dark-membranes"):
        return {"robust": False, **value}
    if value.get("kind") == "recipe" and "recipe" not in value:
        value["recipe"] = from_toml(preset_text("nuclei", fast=True))
    return {key: _from_version_1(inner) for key, inner in value.items()}


def preset_text(name: str, *, fast: bool) -> str:
    folder = files(__package__) / "presets"
    return ((folder / "fast" if fast and name != "edges" else folder) / f"{name}.toml").read_text("utf-8")


def check_version(version: Any, newest: int) -> None:
    if type(version) is not int or version < 1:
        raise InputError(f"`version` is {'missing' if version is None else repr(version)}. Set it to {newest}.")
    if version > newest:
        raise InputError(f"It has `version` {version}, newer than this release's {newest}. Upgrade the package.")


@contextmanager
def reading_recipe(path: str | PathLike[str]) -> Iterator[str]:
    """Give the file's text, and name the file in any error."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            yield file.read(_LONGEST_TEXT + 1)
    except UnicodeError:
        raise InputError(f"The recipe {path} is not UTF-8 text. Save it as UTF-8, or choose a .toml file.") from None
    except OSError as error:
        raise InputError(f"The recipe {path} cannot be read: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"The recipe {path} cannot be used. {error}") from None
