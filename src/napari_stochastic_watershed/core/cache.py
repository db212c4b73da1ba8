"""The one way in which results are remembered."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from .settings import parts_of

Value = TypeVar("Value")


class Cache:
    """Each stage keeps its most recent results. One that goes takes along all that were computed from it."""

    def __init__(self) -> None:
        self._stages: dict[str, dict[Hashable, tuple[Any, set[Hashable]]]] = defaultdict(dict)

    def get(self, stage: str, key: tuple[Hashable, ...], compute: Callable[[], Value], *, keep: int = 1) -> Value:
        """`key` holds the settings and the earlier results on which the result depends."""
        entries = self._stages[stage]
        entry = entries.pop(key) if key in entries else (compute(), {*map(id, key), *_origins(key)})
        entries[key] = entry
        while len(entries) > keep:
            self.forget(id(entries.pop(next(iter(entries)))[0]))
        return entry[0]

    def holds(self, stage: str, key: tuple[Hashable, ...]) -> bool:
        return key in self._stages[stage]

    def forget(self, origin: Hashable) -> None:
        """Drop what was computed from a part of a recipe, or from the result with this id."""
        for entries in list(self._stages.values()):
            for value, _ in [entries.pop(key) for key, (_, origins) in list(entries.items()) if origin in origins]:
                self.forget(id(value))


def _origins(key: tuple[Hashable, ...]) -> list[Hashable]:
    return [origin for part in parts_of(key) for origin in (part, *part.also_reads)]
