"""Progress with a way to cancel, and then any error or notices."""

from functools import partial

from magicgui.widgets import ProgressBar
from qtpy.compat import isalive
from qtpy.QtCore import Qt, QTimer

from ..model.runner import Status
from .basics import Rows, button, row, text

_PATIENCE_MS = 250  # quicker work shows no progress, so that a moving slider makes nothing flicker
_MOST_NOTICES = 3


class StatusLine(Rows):
    def __init__(self, status: Status) -> None:
        self.status = status
        self.stage = text(style="stage")
        self.bar = ProgressBar()
        self.message = text(style="message")
        self.cancel = button(status, "Cancel", "Stop the work. The layers keep their last result.", status.cancel)
        self.progress = row(Rows(self.stage, self.bar, labels=False), self.cancel)
        super().__init__(self.progress, self.message, labels=False)
        self.cancel.max_width, self.bar.max_height, self._is_slow = 70, 6, False
        self.bar.native.setTextVisible(False)
        self.message.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._patience = QTimer(self.native, singleShot=True, interval=_PATIENCE_MS)
        self._patience.timeout.connect(partial(self.display, is_slow=True))
        status.changed.connect(self.display)
        self.display()

    def display(self, *, is_slow: bool = False) -> None:
        if not isalive(self.native):  # napari was closed while work went on
            return
        status = self.status
        self._is_slow = self.progress.visible = status.busy and (is_slow or self._is_slow)
        if not status.busy:
            self._patience.stop()
        elif self._is_slow:
            self.stage.value = ": ".join(filter(None, [status.title, status.stage])) + "…"
            self.bar.native.setRange(0, 100 if 0 < status.fraction < 1 else 0)
            self.bar.native.setValue(round(100 * status.fraction))
        elif not self._patience.isActive():
            self._patience.start()
        self.message.value = status.error or "\n".join(status.notices[:_MOST_NOTICES])
        self.message.visible = bool(self.message.value) and not self._is_slow
        if self.message.native.property("error") != bool(status.error):
            self.message.native.setProperty("error", bool(status.error))
            self.message.native.setStyleSheet("")  # has the style look at the property again
