"""A recipe's values as TOML with a version."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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
    """Later versions have only added keys, so earlier ones need no migration."""
    if len(text) > _LONGEST_TEXT:
        raise InputError("It is longer than 1 MB, which no recipe is.")
    try:
        values = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not valid TOML: {error}.") from None
    check_version(values.pop("version", None), VERSION)
    return values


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
