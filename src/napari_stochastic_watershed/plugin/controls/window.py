"""What docks need of Qt itself: calls on its thread, napari's theme, and a guard for its canvas."""

import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from weakref import WeakSet

from napari.components import ViewerModel
from napari.utils.theme import get_theme
from qtpy.QtCore import QObject, Qt, Signal
from qtpy.QtWidgets import QOpenGLWidget, QWidget

from ..model.runner import Post
from .basics import ACCENT

_STYLE = """
QPushButton#main {{ background: {current}; font-weight: bold; padding: 5px }}
QPushButton#main:hover {{ border: 1px solid {text}; padding: 4px }}
QPushButton:checked {{ background: {current} }}
QPushButton:disabled, QPushButton#main:disabled, QComboBox:disabled, QLineEdit:disabled {{
    background: rgba(128, 128, 128, 12%); color: {dim} }}
QLabel:disabled, QCheckBox:disabled {{ color: {dim} }}
QCollapsible > QPushButton, QCollapsible > QPushButton:checked {{ background: none; font-weight: bold; padding: 2px 0 }}
QPushButton#small, QPushButton#small:disabled {{ background: none; padding: 0; max-width: 18px }}
QPushButton#small:hover {{ background: {primary} }}
QLabel#heading {{ font-weight: bold }}
QLabel#count {{ qproperty-alignment: 'AlignRight | AlignVCenter' }}
#card {{ border: 1px solid {primary}; border-radius: 3px }}
#inner {{ border-left: 2px solid {primary}; border-radius: 0 }}
#pinned {{ border-top: 1px solid {primary}; border-radius: 0 }}
QComboBox[asking="true"] {{ border: 1px solid {accent} }}
QLabel#message {{ border-left: 3px solid {accent}; border-radius: 0; padding: 4px; background: #26808080 }}
QLabel#message[error="true"] {{ border-left-color: #e5484d; background: rgba(229, 72, 77, 15%) }}
QProgressBar {{ border: none; background: {foreground}; min-height: 0 }}
QProgressBar::chunk {{ background: {accent} }}
"""
_guarded = WeakSet[QOpenGLWidget]()


def style_sheet(theme: str) -> str:
    return _STYLE.format(**get_theme(theme).to_rgb_dict(), accent=ACCENT.name(), dim="rgba(128, 128, 128, 85%)")


class _Mailbox(QObject):
    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def post(self, function: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # Qt has ended, and nobody waits for it
            self.posted.emit(function)

    def _call(self, function: Callable[[], None]) -> None:
        function()


@cache
def poster() -> Post:
    """Ask for it on the GUI thread. Calls wait for the event loop, even those from that thread."""
    return _Mailbox().post


def guard_removals(viewer: ViewerModel, window: QWidget) -> None:
    """When a layer goes, napari sends its waiting OpenGL commands to whichever context is current.

    After any control has been redrawn that is Qt's own, and the next frame can crash. So make it the canvas's.
    """
    canvas = window.findChild(QOpenGLWidget)
    if canvas is not None and canvas not in _guarded:
        _guarded.add(canvas)
        reference = weakref.ref(canvas)
        viewer.layers.events.removing.connect(lambda: (alive := reference()) and alive.makeCurrent())
