"""Teaching in the Segment dock: draw, teach, correct, teach again, undo."""

from functools import partial

import numpy as np
import pytest

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from accuracy.scenes import f1
from plugin.driving import CONTROL, choose, drag_on, key, labels_of, message, press, segmented, settle
from skimage.measure import find_contours

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.workflow import samples
from napari_stochastic_watershed.workflow.corrections.drawing import draw

TRUTH = samples.bacteria_labels()


def draw_around(widget, labels):
    for label in labels:
        outline = find_contours(np.pad(label == TRUTH, 1), 0.9)[0] - 1
        widget.work.act(partial(draw, pen="object", path=outline))
    settle(widget)


def shown(widget):
    return np.array(labels_of(widget).data)


def test_the_whole_image_follows_a_few_examples_and_one_undo_goes_back(viewer):
    image = samples.bacteria().data
    widget, layer = segmented(viewer, image, "teach")
    press(widget, widget.teach)
    assert "nothing to learn from" in widget.status.error
    draw_around(widget, range(1, 11))
    press(widget, widget.draw_background)
    drag_on(widget, layer, (8, 8), (30, 12))
    assert widget.example_count.value == "10 examples."
    before = shown(widget)
    press(widget, widget.teach)
    first = shown(widget)
    assert "learned outlines and background from 10 objects" in message(widget)
    assert f1(before, TRUTH) < 0.5 < 0.85 < f1(first, TRUTH)
    assert f1(sw.Recipe.from_toml(widget.work.whole_recipe().to_toml()).run(image), TRUTH) > 0.85

    press(widget, widget.where_next)
    assert "pink ring" in message(widget)
    key(widget, "Z", CONTROL)
    assert np.array_equal(shown(widget), before)


def test_a_layer_of_true_labels_teaches_too(viewer):
    widget, _ = segmented(viewer, samples.bacteria().data, "teach")
    viewer.add_labels(TRUTH, name="truth")
    settle(widget)
    choose(widget, widget.examples, "truth")
    press(widget, widget.teach)
    assert f1(shown(widget), TRUTH) > 0.95
