"""The offer to go on with corrections that were never saved."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from napari.layers import Layer

from ..controls.basics import button, row, text
from ..model.work import Work
from .dock import Dock, Panel


class RecoveryPanel(Panel):
    """`restore` opens a copy, and then calls back."""

    def __init__(self, dock: Dock, restore: Callable[[Path, Callable[[], None]], None]) -> None:
        self.offer = text(style="message")
        self._restore = restore
        self._asked = cast(Any, None)
        self.path = cast(Any, None)
        go_on = button(
            dock.status, "Restore", "Go on with those settings and corrections.", self._go_on, name="restore"
        )
        discard = button(dock.status, "Discard", "Delete those corrections for good.", self._discard, name="discard")
        super().__init__(dock, self.offer, row(go_on, discard))

    def display(self, work: Work) -> None:
        layer = work.choice and work.choice.layer
        if layer is not self._asked:
            self._asked, self.path = layer, None
            if layer is not None:
                self.dock.workspace.recovery.look(layer, self.dock.workspace.works, partial(self._found, layer))
        self.visible = self.path is not None

    def _found(self, layer: Layer, path: Path | None) -> None:
        if layer is self._asked and path is not None and path.exists():
            when = time.strftime("%d %B, %H:%M", time.localtime(path.stat().st_mtime))
            self.path, self.offer.value = path, f"This image has unsaved corrections from {when}."
            self.dock.display()

    def _go_on(self) -> None:
        self._restore(self.path, partial(self._discard, self.path))

    def _discard(self, path: Path | None = None) -> None:
        self.dock.workspace.recovery.discard(path or self.path)
        self._asked = None  # there may be an older one
        self.dock.display()
