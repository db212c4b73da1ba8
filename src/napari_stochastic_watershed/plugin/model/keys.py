"""Keyboard shortcuts that last only as long as they are needed."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import product
from typing import Any

from napari.utils.key_bindings import coerce_keybinding


class Shortcuts:
    """Binds keys on the viewer and on layers, whose own keys would otherwise come first, and unbinds them again."""

    def __init__(self) -> None:
        self._bound, self._state = ExitStack(), list[Any]()

    def bind(self, actions: Mapping[Any, Callable[[], None]], *owners: Any) -> None:
        """These alone from now on."""
        if (state := [*actions, *(id(owner.keymap) for owner in owners)]) == self._state:
            return
        self._bound.close()
        self._state = state
        for owner, (name, action) in product(owners, actions.items()):
            key, keymap = coerce_keybinding(name), owner.keymap
            if key in keymap:
                self._bound.callback(keymap.update, {key: keymap[key]})
            self._bound.callback(keymap.pop, key, None)
            keymap[key] = lambda _, action=action: action()
