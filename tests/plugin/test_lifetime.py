"""Layers and docks that change or go while work is under way."""

import gc
import threading
import weakref

import numpy as np
import pytest

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from plugin.driving import CONTROL, click, dock, key, labels_of, message, pause, press, segmented, settle, wait_until
from plugin.scenes import CENTERS, disks

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.core.feedback import report


@pytest.fixture
def mid_run(viewer, monkeypatch):
    """A dock whose first run waits at a gate, and a weak reference to its pipeline."""
    gate, pipelines, cut = threading.Event(), [], sw.Pipeline.segment

    def slow_cut(pipeline, recipe):
        pipelines.append(weakref.ref(pipeline))
        while not gate.wait(0.005):
            report(0.3)
        return cut(pipeline, recipe)

    monkeypatch.setattr(sw.Pipeline, "segment", slow_cut)
    viewer.add_image(disks(), name="image")
    widget = dock(viewer, "Segment")
    widget.run()
    wait_until(lambda: pipelines)
    yield widget, gate, pipelines[0]
    gate.set()


def drained(widget):
    wait_until(lambda: widget.workspace.runner.is_idle)
    pause(0.02)
    gc.collect()


@pytest.mark.parametrize("event", ["remove the layer", "close the dock"])
def test_nothing_is_left_of_an_abandoned_run(viewer, mid_run, event):
    widget, gate, pipeline = mid_run
    if event == "remove the layer":
        viewer.layers.clear()
    else:
        viewer.window.remove_dock_widget(widget.native)
    gate.set()
    drained(widget)
    assert len(viewer.layers) == (event == "close the dock")
    assert pipeline() is None


def test_progress_shows_and_cancel_stops(viewer, mid_run):
    widget, gate, _ = mid_run
    wait_until(widget.status_line.cancel.native.isVisible)
    press(widget, widget.status_line.cancel)
    drained(widget)
    assert (len(viewer.layers), message(widget)) == (1, "Canceled.")
    gate.set()
    press(widget, widget.run_button)
    assert labels_of(widget).data.max() == 6


def test_the_result_is_for_the_layer_as_it_is_at_the_end(viewer, mid_run):
    widget, gate, _ = mid_run
    image = viewer.layers[0]
    image.name, image.data, image.translate = "<b>renamed", disks(CENTERS[:3]), (5, 6)
    gate.set()
    settle(widget)
    assert labels_of(widget).data.max() == 3
    assert widget.image.native.currentText() == "<b>renamed"
    image.scale, image.rotate = (2, 2), 30
    settle(widget)
    assert {layer.data_to_world((7, 9)) for layer in viewer.layers} == {image.data_to_world((7, 9))}


def test_corrections_wait_for_the_dock_to_open_again(viewer):
    widget, image = segmented(viewer, disks())
    key(widget, "D")
    click(widget, image, CENTERS[0])
    pipeline, callbacks = weakref.ref(widget.work.result.scene.pipeline), len(viewer.mouse_drag_callbacks)
    viewer.window.remove_dock_widget(widget.native)
    drained(widget)
    assert pipeline() is None
    assert (len(viewer.mouse_drag_callbacks), viewer.keymap) == (callbacks - 1, {})
    widget = dock(viewer, "Segment")
    assert (widget.correction_count.value, len(viewer.layers)) == ("1 correction", 3)
    key(widget, "Z", CONTROL)
    assert labels_of(widget).data[CENTERS[0]] > 0


def test_removing_the_labels_frees_the_hierarchy_and_keeps_the_corrections(viewer):
    widget, image = segmented(viewer, disks())
    key(widget, "D")
    click(widget, image, CENTERS[0])
    key(widget, "G")
    corrected, pipeline = labels_of(widget).data, weakref.ref(widget.work.result.scene.pipeline)
    viewer.layers.remove(labels_of(widget))
    drained(widget)
    assert (pipeline(), len(viewer.layers)) == (None, 1)
    press(widget, widget.run_button)
    assert len(viewer.layers) == 3
    assert np.array_equal(labels_of(widget).data, corrected)


def test_corrected_labels_stay_when_the_image_gets_another_shape(viewer):
    widget, image = segmented(viewer, disks())
    key(widget, "D")
    click(widget, image, CENTERS[0])
    corrected = labels_of(widget)
    kept = corrected.data.copy()
    image.data = disks()[:40]
    settle(widget)
    assert labels_of(widget).data.shape == (40, 116)
    assert corrected in viewer.layers
    assert np.array_equal(corrected.data, kept)


@pytest.mark.parametrize("name", ["Segment", "Build hierarchy", "Color segmentation"])
def test_without_an_image_the_dock_says_what_to_do(viewer, name):
    widget = dock(viewer, name)
    press(widget, widget.run_button)
    assert "Open Sample" in message(widget)
