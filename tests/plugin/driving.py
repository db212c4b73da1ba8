"""Using the plugin as a user does: by mouse and keys, in a real window."""

import time

import numpy as np
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication
from superqt import QCollapsible

PLUGIN = "napari-stochastic-watershed"
LEFT, NO_KEY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


def dock(viewer, name):
    widget = viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)[1]
    widget.native.parent().raise_()
    settle(widget)
    return widget


def wait_until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "timed out"
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        time.sleep(0.001)  # unlike QTest.qWait, this lets other threads run under every binding


def pause(seconds):
    end = time.monotonic() + seconds
    wait_until(lambda: time.monotonic() > end)


def settle(widget):
    """Wait for all that the user would wait for."""
    for _ in range(2):
        wait_until(lambda: not any(each.status.busy for each in (widget, *widget.workspace.works)))
        wait_until(lambda: not widget.workspace.recovery.is_busy)
        QApplication.processEvents()


def press(widget, button):
    pause(0.02)  # a section that was just unfolded is not laid out yet
    button = button.native
    assert button.isEnabled()
    assert button.isVisibleTo(widget.native)
    QTest.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))
    settle(widget)


def choose(widget, box, title):
    """Pick the entry whose title holds these words."""
    combo = getattr(box, "kinds", box).native
    (index,) = (at for at in range(combo.count()) if title in combo.itemText(at))
    combo.setCurrentIndex(index)
    combo.activated.emit(index)
    settle(widget)


def type_in(widget, entry, text):
    entry = entry.box.native
    entry.selectAll()
    QTest.keyClick(entry, Qt.Key.Key_X)
    QTest.keyClick(entry, Qt.Key.Key_Backspace)
    QTest.keyClicks(entry, text)
    QTest.keyClick(entry, Qt.Key.Key_Return)
    settle(widget)


def canvas(viewer):
    return viewer.window._qt_viewer.canvas.native


def key(widget, name, modifiers=NO_KEY):
    QTest.keyClick(canvas(widget.viewer), getattr(Qt.Key, f"Key_{name}"), modifiers)
    settle(widget)


def on_screen(viewer, world):
    """Where the canvas shows a place in the world, in a slice or a volume view."""
    camera, view = viewer.scene.camera, canvas(viewer)
    shown = np.array(world, float)[np.array(viewer.dims.displayed) - viewer.dims.ndim]
    offset = shown - camera.center[-len(shown) :]
    if len(shown) == 3:
        up, ahead = np.array(camera.up_direction), np.array(camera.view_direction)
        offset = -offset @ up, offset @ np.cross(ahead, up)
    return QPoint(round(view.width() / 2 + offset[1] * camera.zoom), round(view.height() / 2 + offset[0] * camera.zoom))


def click(widget, layer, pixel):
    """On a pixel of a layer."""
    QTest.mouseClick(canvas(widget.viewer), LEFT, pos=on_screen(widget.viewer, layer.data_to_world(pixel)))
    settle(widget)


def drag(target, start, end, steps=5):
    QTest.mousePress(target, LEFT, pos=start)
    for step in range(1, steps + 1):
        at = QPointF(start + (end - start) * step / steps)
        move = QMouseEvent(QEvent.Type.MouseMove, at, target.mapToGlobal(at), Qt.MouseButton.NoButton, LEFT, NO_KEY)
        QApplication.sendEvent(target, move)
        pause(0.03)
    QTest.mouseRelease(target, LEFT, pos=end)


def drag_on(widget, layer, start, end):
    drag(canvas(widget.viewer), *(on_screen(widget.viewer, layer.data_to_world(pixel)) for pixel in (start, end)))
    settle(widget)


def labels_of(widget):
    return widget.labels_layer


def segmented(viewer, data, preset=None, **options):
    """The Segment dock after one click on a new image layer; and that layer."""
    image = viewer.add_image(data, **{"name": "image", **options})
    widget = dock(viewer, "Segment")
    widget.image.value = image
    if preset is not None:
        choose(widget, widget.preset, preset)
    press(widget, widget.run_button)
    viewer.fit_to_view()
    return widget, image


def unfold(widget, title):
    (section,) = (each for each in widget.native.findChildren(QCollapsible) if each.text().endswith(title))
    section.expand()


def message(widget):
    return widget.status_line.message.value


def strength_of(widget):
    return widget.work.outputs.strength.layer.data


def level_panel(widget):
    return next(panel for panel in widget.panels if hasattr(panel, "levels"))


def levels_of(widget):
    return level_panel(widget).levels


def slide(widget, tick):
    level_panel(widget).handle.setValue(tick)
