"""From pydantic's errors to plain sentences."""

from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError


def explain(error: ValidationError, given: Any) -> str:
    """One sentence for each faulty key, with its path."""
    reasons: dict[str, list[str]] = {}
    for fault in error.errors():
        path = _path(fault["loc"], given, missing=fault["type"] == "missing")
        known = fault.get("ctx", {}).get("known", ())
        if fault["type"] == "unknown_key":
            close = get_close_matches(fault["ctx"]["key"].lower().replace("-", "_"), known, 1)
            cause = f"`{path}.{fault['ctx']['key']}` is not a setting".replace("`.", "`", 1)
            reasons[cause] = [f"`{match}`, perhaps" for match in close]
        elif fault["type"] == "unknown_kind":
            kind = fault["input"].get("kind")
            cause = f"`{path}` needs a `kind`" if kind is None else f"`{path}.kind` is {kind!r}"
            reasons[cause] = [f"one of {', '.join(map(repr, known))}"]
        elif fault["type"] == "missing":
            reasons[f"`{path}` is missing"] = []
        else:
            message = fault["msg"].removeprefix("Value error, ")
            if message.startswith("Input should be "):
                wanted = message.removeprefix("Input should be ").split(", unable")[0].split(", got")[0]
                wanted = wanted.replace("valid integer", "whole number").replace("valid number", "number")
                reasons.setdefault(f"`{path}` is {fault['input']!r:.60}", []).append(wanted)
            else:
                reasons[f"`{path}`: {message}".removeprefix("``: ").rstrip(".")] = []
    return " ".join(
        f"{cause}{'; it should be ' * bool(wanted)}{' or '.join(wanted)}." for cause, wanted in reasons.items()
    )


def _path(location: tuple[int | str, ...], given: Any, *, missing: bool) -> str:
    """The keys that the user wrote, without pydantic's names of variants."""
    path = ""
    for place, key in enumerate(location):
        if isinstance(given, dict) and key in given:
            path, given = f"{path}.{key}", given[key]
        elif isinstance(given, list | tuple) and isinstance(key, int) and key < len(given):
            path, given = f"{path}[{key + 1}]", given[key]
        elif missing and place == len(location) - 1:
            path = f"{path}.{key}"
    return path.lstrip(".")
