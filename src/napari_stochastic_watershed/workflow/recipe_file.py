"""A recipe's values as TOML with a version."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w

from ..core.feedback import InputError

VERSION = 2
_LONGEST_TEXT = 1 << 20


def to_toml(values: Mapping[str, Any]) -> str:
    return tomli_w.dumps({"version": VERSION, **values})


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
