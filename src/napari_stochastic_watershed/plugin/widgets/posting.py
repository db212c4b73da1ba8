"""Calls from any thread to the GUI thread."""

from collections.abc import Callable
from functools import cache

from qtpy.QtCore import QObject, Qt, Signal

from ..model.runner import Post


class _Mailbox(QObject):
    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def post(self, function: Callable[[], None]) -> None:
        self.posted.emit(function)

    def _call(self, function: Callable[[], None]) -> None:
        function()


@cache
def poster() -> Post:
    """Ask for it on the GUI thread. Calls wait for the event loop, even those from that thread."""
    return _Mailbox().post
