"""Progress with a way to cancel, and then any error or notices."""

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QProgressBar, QWidget
from superqt import QElidingLabel

from ..model.runner import Status
from .basics import button, column, fill_with, row, text

_PATIENCE_MS = 250  # quicker work shows no progress, so that a moving slider makes nothing flicker
_MOST_NOTICES = 3


class StatusPanel(QWidget):
    def __init__(self, status: Status) -> None:
        super().__init__()
        self.status = status
        self.stage, self.bar, self.message = QElidingLabel(), QProgressBar(), text()
        self.stage.setTextFormat(Qt.TextFormat.PlainText)
        self.bar.setTextVisible(False)
        self.bar.setFixedHeight(6)
        self.message.setObjectName("message")
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.cancel = button("Cancel", "Stop the work. The layers keep their last result.", status.cancel)
        self.cancel.setMaximumWidth(70)
        self.progress = row(column(self.stage, self.bar), self.cancel)
        fill_with(self, self.progress, self.message)
        self._patience = QTimer(self, singleShot=True, interval=_PATIENCE_MS)
        self._patience.timeout.connect(self._show_progress)
        status.changed.connect(self._update)
        self._update()

    def _show_progress(self) -> None:
        self.progress.setVisible(self.status.busy)
        self._update()

    def _update(self) -> None:
        status = self.status
        if not status.busy:
            self._patience.stop()
            self.progress.hide()
        elif self.progress.isHidden() and not self._patience.isActive():
            self._patience.start()
        if not self.progress.isHidden():
            self.stage.setText(": ".join(filter(None, [status.title, status.stage])) + "…")
            self.bar.setRange(0, 100 if 0 < status.fraction < 1 else 0)
            self.bar.setValue(round(100 * status.fraction))
        lines = [status.error] if status.error else status.notices[:_MOST_NOTICES]
        self.message.setText("\n".join(lines))
        self.message.setVisible(bool(lines) and self.progress.isHidden())
        if self.message.property("error") != bool(status.error):
            self.message.setProperty("error", bool(status.error))
            self.message.setStyleSheet("")  # has the style look at the property again
