"""Making it safe to remove a layer soon after layers were added or changed."""

import weakref
from typing import Any

from qtpy.QtWidgets import QOpenGLWidget, QWidget

_guarded: weakref.WeakSet[Any] = weakref.WeakSet()


def guard_removals(viewer: Any, dock: QWidget) -> None:
    """When a layer goes, napari sends its waiting OpenGL commands to whichever context is current.

    After any control has been redrawn that is Qt's own, and the next frame can crash. So make it the canvas's.
    """
    window = dock
    while (parent := window.parentWidget()) is not None:
        window = parent
    canvas = window.findChild(QOpenGLWidget)
    if canvas is not None and canvas not in _guarded:
        _guarded.add(canvas)
        reference = weakref.ref(canvas)
        viewer.layers.events.removing.connect(lambda: (alive := reference()) and alive.makeCurrent())
