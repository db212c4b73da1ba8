"""Keyboard shortcuts that last only as long as they are needed."""

from collections.abc import Callable, Mapping
from typing import Any

from napari.utils.key_bindings import coerce_keybinding


class Shortcuts:
    """Binds keys on the viewer and on layers, whose own keys would otherwise come first, and unbinds them again."""

    def __init__(self, actions: Mapping[str, Callable[[], None]]) -> None:
        self._actions = {coerce_keybinding(key): _ignoring_owner(action) for key, action in actions.items()}
        self._bound: list[tuple[dict[Any, Any], dict[Any, Any]]] = []

    def bind_on(self, *owners: Any) -> None:
        """On these alone from now on."""
        if [id(owner.keymap) for owner in owners] == [id(keymap) for keymap, _ in self._bound]:
            return
        for keymap, former in self._bound:
            for key, action in self._actions.items():
                if keymap.get(key) is action:
                    del keymap[key]
                    keymap.update({key: former[key]} if key in former else {})
        self._bound = [(owner.keymap, dict(owner.keymap)) for owner in owners]
        for owner in owners:
            owner.keymap.update(self._actions)


def _ignoring_owner(action: Callable[[], None]) -> Callable[[Any], None]:
    def press(_: Any) -> None:
        action()

    return press
