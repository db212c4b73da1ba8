"""The Segment dock's workflows, by mouse and keys in a real window."""

import csv

import numpy as np
import pytest

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from plugin.driving import (
    CONTROL,
    PLUGIN,
    SHIFT,
    choose,
    click,
    dock,
    drag_on,
    key,
    labels_of,
    message,
    pause,
    press,
    segmented,
    settle,
    slide,
    type_in,
    unfold,
    wait_until,
)
from plugin.scenes import BALLS, CENTERS, at, disks, same_partition, stack

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.plugin.demo import show_demo
from napari_stochastic_watershed.plugin.layers.outlines import POINTER
from napari_stochastic_watershed.workflow import samples

NUCLEI = sw.Recipe.preset("nuclei")
A, B, C, D, E, F = CENTERS


def count(widget):
    return len(np.unique(labels_of(widget).data)) - 1


def test_the_demo_shows_a_segmented_sample_in_a_dock_that_fits(viewer):
    widget, sample = show_demo(viewer), samples.nuclei_2d()
    settle(widget)
    assert np.array_equal(labels_of(widget).data, NUCLEI.run(sample.data, spacing=sample.spacing))
    assert [layer.name for layer in viewer.layers] == ["nuclei", "nuclei labels", "nuclei contours"]
    assert viewer.layers.selection.active is labels_of(widget)
    assert widget.level.box.value == str(NUCLEI.level.value)
    assert 7 < float(widget.object_size.box.native.placeholderText().removeprefix("auto: ")) < 11


def test_contours_stay_unbroken_on_the_screen_when_zoomed_out(viewer):
    stripes = np.repeat([np.arange(1900) // 190 % 2 * 100], 600, axis=0).astype(np.uint8)
    widget, image = segmented(viewer, stripes, "edges")
    choose(widget, widget.level_kind, "region count")
    type_in(widget, widget.level, "10")
    image.visible = labels_of(widget).visible = False
    for zoom in 0.25, 0.19, 0.14, 0.1:
        viewer.scene.camera.zoom = zoom
        pause(0.1)
        picture = viewer.screenshot(flash=False)
        yellow = picture[len(picture) // 2, :, 0] > 200
        assert np.count_nonzero(np.diff(yellow.astype(int)) == 1) == 9


@pytest.mark.parametrize("zoom", [0.5, 4])
def test_contours_on_the_screen_follow_the_labels(viewer, zoom):
    widget, _ = segmented(viewer, np.pad(disks(), 120, "edge"))
    viewer.scene.camera.zoom = zoom

    def yellow():
        pause(0.1)
        return np.count_nonzero(
            np.all(np.abs(viewer.screenshot(flash=False)[..., :3] - np.array([255, 230, 0])) < 9, axis=-1)
        )

    assert yellow() > 50
    type_in(widget, widget.min_size, "5000")
    assert yellow() == 0


def test_each_tool_by_key_and_click_with_undo(viewer):
    widget, image = segmented(viewer, disks(), scale=(0.5, 0.5), translate=(30, -8))
    first, labels = labels_of(widget).data, lambda *points: at(labels_of(widget).data, points)
    assert count(widget) == 6

    key(widget, "J")
    click(widget, image, A)
    assert "other object" in widget.corrections.hint.value
    click(widget, image, B)
    assert labels(A) == labels(B)
    assert labels(C, D, E, F) == at(first, [C, D, E, F])
    key(widget, "S")
    click(widget, image, (22, 84))
    click(widget, image, (22, 96))
    assert len(set(labels((22, 84), (22, 96)))) == 2
    key(widget, "D")
    click(widget, image, F)
    assert labels(F) == [0]
    key(widget, "N")
    click(widget, image, F)
    assert np.array_equal(labels_of(widget).data == labels(F)[0], first == first[F])
    key(widget, "T")
    click(widget, image, (60, 14))
    assert labels((60, 14), (60, 26)) == [0, first[C]]
    assert widget.correction_count.value == "5 corrections"

    last = labels_of(widget).data
    for _ in range(5):
        key(widget, "Z", CONTROL)
    assert np.array_equal(labels_of(widget).data, first)
    for _ in range(5):
        key(widget, "Z", CONTROL | SHIFT)
    assert np.array_equal(labels_of(widget).data, last)

    key(widget, "D")
    click(widget, image, (42, 66))
    assert message(widget) == "There is no object there. Click on one."
    drag_on(widget, image, D, (70, 60))
    key(widget, "Escape")
    click(widget, image, D)
    assert np.array_equal(labels_of(widget).data, last)


def test_corrections_survive_the_slider_the_chain_and_a_rebuild(viewer):
    widget, image = segmented(viewer, disks())
    press(widget, widget.corrections.tools["merge"])
    click(widget, image, A)
    click(widget, image, B)
    press(widget, widget.corrections.tools["lock"])
    click(widget, image, C)
    locked = labels_of(widget).data == labels_of(widget).data[C]
    unfold(widget, "Advanced")
    widget.fast.value = True
    sigma = widget.sigma
    changes = [
        lambda: slide(widget, 0),
        lambda: slide(widget, 2000),
        lambda: press(widget, widget.steps.cards[0][0][0]),
        lambda: type_in(widget, sigma, "2"),
        lambda: press(widget, widget.run_button),
    ]
    for change in changes:
        change()
        settle(widget)
        labels = labels_of(widget).data
        assert labels[A] == labels[B] != 0
        assert np.array_equal(labels == labels[C], locked)


def test_doubtful_contours_are_reviewed_with_one_key(viewer):
    widget, _ = segmented(viewer, disks())
    editor, zoom = widget.corrections.editor, viewer.scene.camera.zoom
    key(widget, "G")
    doubt = editor.doubt
    assert np.allclose(viewer.scene.camera.center[1:], doubt.pixels[0])
    assert viewer.scene.camera.zoom >= zoom
    assert at(viewer.layers["image contours"].data[0], doubt.pixels) == [POINTER, POINTER]
    key(widget, "J")
    assert len(set(at(labels_of(widget).data, doubt.pixels))) == 1
    doubt = editor.doubt
    key(widget, "K")
    assert len(set(at(labels_of(widget).data, doubt.pixels))) == 2
    for _ in range(50):
        if editor.doubt is not None:
            key(widget, "G")
    assert message(widget) == "There is no contour left to review."


def test_clicks_in_a_slice_and_in_the_3d_view(viewer):
    widget, image = segmented(viewer, stack(), axis_labels=list("zyx"), translate=(5, 10, 20))
    assert len(set(at(labels_of(widget).data, BALLS)) - {0}) == 3
    viewer.dims.set_point(0, 5 + 12)
    key(widget, "J")
    click(widget, image, BALLS[0])
    click(widget, image, BALLS[1])
    assert len(set(at(labels_of(widget).data, BALLS))) == 2

    viewer.dims.ndisplay = 3
    viewer.scene.camera.angles = 15, 25, -20
    pause(0.05)
    assert not viewer.layers["image contours"].visible
    key(widget, "D")
    click(widget, image, BALLS[2])
    assert [label > 0 for label in at(labels_of(widget).data, BALLS)] == [True, True, False]
    click(widget, image, BALLS[2])
    assert "no object under the cursor" in message(widget)
    viewer.dims.ndisplay = 2
    assert viewer.layers["image contours"].visible


def test_painting_becomes_a_correction(viewer):
    widget, image = segmented(viewer, disks())
    labels, first = labels_of(widget), labels_of(widget).data.copy()
    labels.mode, labels.brush_size, labels.selected_label = "paint", 5, int(first[E])
    drag_on(widget, image, E, (22, 66))
    labels.mode = "erase"
    drag_on(widget, image, (50, 92), (56, 92))
    painted = labels.data.copy()
    assert at(painted, [(22, 70), (54, 92)]) == [first[E], 0]
    for tick in 0, 2000:
        slide(widget, tick)
        settle(widget)
        assert np.array_equal(labels.data == first[E], painted == first[E])
        assert labels.data[54, 92] == 0
    press(widget, widget.reset)
    assert np.array_equal(labels.data, painted)
    key(widget, "Z", CONTROL)
    key(widget, "Z", CONTROL)
    assert np.array_equal(labels.data, first)


def test_a_stroke_outlives_a_result_that_is_on_its_way(viewer):
    widget, _ = segmented(viewer, disks())
    slide(widget, 0)
    labels_of(widget).paint((42, 66), 77)
    settle(widget)
    assert labels_of(widget).data[42, 66] == 77
    assert count(widget) == 5


def test_labels_that_another_plugin_replaces_are_left_alone(viewer):
    widget, _ = segmented(viewer, disks())
    theirs = labels_of(widget)
    theirs.data = np.ones_like(theirs.data)
    slide(widget, 0)
    settle(widget)
    assert (theirs.name, theirs.data.min()) == ("image labels (edited)", 1)
    assert count(widget) == 4
    ours = labels_of(widget)
    theirs.paint((5, 5), 2)
    theirs.data = np.zeros_like(theirs.data)
    settle(widget)
    assert (labels_of(widget), widget.correction_count.value) == (ours, "")


def test_corrections_from_detections_and_scribbles(viewer):
    widget, _ = segmented(viewer, disks())
    slide(widget, 0)
    unfold(widget, "Correct by a layer")
    widget.correct_by.value = viewer.add_points(np.array(CENTERS) / 2, scale=(2, 2))
    press(widget, widget.apply)
    assert len(set(at(labels_of(widget).data, CENTERS))) == 6
    scribbles = np.zeros((84, 116), np.uint8)
    scribbles[60, 22:43] = 3
    widget.correct_by.value = viewer.add_labels(scribbles)
    press(widget, widget.apply)
    assert labels_of(widget).data[C] == labels_of(widget).data[D]
    assert count(widget) == 5


def test_cells_grow_from_the_nuclei_of_another_channel(viewer):
    viewer.open_sample(PLUGIN, "cells_2d")
    widget, sample = dock(viewer, "Segment"), samples.cells_2d()
    choose(widget, widget.image, "membranes")
    choose(widget, widget.preset, "bright membranes")
    choose(widget, widget.nuclei, "nuclei")
    press(widget, widget.run_button)
    cells, nuclei = labels_of(widget).data, viewer.layers["membranes nuclei"].data
    assert np.array_equal(np.unique(cells), np.unique(nuclei)[1:])
    assert np.array_equal(cells[nuclei > 0], nuclei[nuclei > 0])
    assert np.array_equal(cells, sw.Series(sample, widget.recipe).labels())
    wait_until(lambda: len(labels_of(widget).features))
    assert {"mean_membranes", "mean_nuclei"} < set(labels_of(widget).features)


def test_cells_from_nuclei_carry_over_to_the_next_image(viewer):
    cells = samples.cells_2d().data[:, :200, :200]
    viewer.add_image(cells, axis_labels=list("cyx"))
    widget = dock(viewer, "Segment")
    choose(widget, widget.preset, "bright membranes")
    choose(widget, widget.nuclei, "Channel 1")
    press(widget, widget.run_button)
    first = labels_of(widget).data
    widget.image.value = viewer.add_image(cells.copy(), channel_axis=0)[0]
    press(widget, widget.run_button)
    assert np.array_equal(labels_of(widget).data, first)
    widget.image.value = viewer.add_image(cells[0, :99].copy())
    press(widget, widget.run_button)
    assert widget.recipe == sw.Recipe.preset("bright-membranes")
    assert labels_of(widget).data.shape == (99, 200)


def test_objects_are_dropped_and_measured(viewer, answer_dialogs, tmp_path):
    data = disks([*CENTERS, (80, 66)])
    widget, _ = segmented(viewer, data, scale=(0.5, 0.5), translate=(100, 0), units=("µm", "µm"))
    assert count(widget) == 7
    unfold(widget, "Drop or count objects")
    press(widget, widget.at_edge)
    labels = labels_of(widget)
    wait_until(lambda: len(labels.features))
    single = labels.features.set_index("index").loc[labels.data[E]]
    assert single["area"] == np.count_nonzero(labels.data == labels.data[E]) / 4
    assert single[["centroid_y", "centroid_x"]].tolist() == pytest.approx([111, 45], abs=0.1)
    assert single["mean_intensity"] == pytest.approx(data[labels.data == labels.data[E]].mean())

    unfold(widget, "Save and open")
    path = answer_dialogs(tmp_path / "objects.csv")
    press(widget, widget.save_table)
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert [float(row["area"]) for row in rows] == labels.features["area"].tolist()
    assert len(rows) == 6
    type_in(widget, widget.min_size, "500")
    assert count(widget) == 0


def test_a_drawn_rectangle_previews_a_part(viewer):
    image, widget = viewer.add_image(disks(), scale=(2, 2), translate=(9, 9)), dock(viewer, "Segment")
    viewer.fit_to_view()
    press(widget, widget.preview)
    drag_on(widget, image, (4, 4), (38, 58))
    labels = labels_of(widget)
    assert labels.data.shape == (35, 55)
    assert labels.data_to_world((0, 0)) == image.data_to_world((4, 4))
    assert count(widget) == 2
    drag_on(widget, image, (44, 70), (80, 112))
    assert (count(widget), viewer.layers["preview area"].nshapes) == (1, 1)
    type_in(widget, widget.object_size, "40")
    press(widget, widget.run_button)
    assert [layer.name for layer in viewer.layers] == ["Image", "Image labels", "Image contours"]
    assert same_partition(labels_of(widget).data, NUCLEI.replace(object_size=40).run(disks(), spacing=2))


def test_a_count_from_a_preview_grows_with_the_image(viewer):
    widget, image = segmented(viewer, disks())
    press(widget, widget.preview)
    drag_on(widget, image, (0, 0), (41, 57))
    choose(widget, widget.level_kind, "region count")
    press(widget, widget.run_button)
    assert widget.recipe.level.count == 8


def test_the_level_stays_when_a_setting_changes(viewer):
    widget, _ = segmented(viewer, disks())
    for level, entry in (
        (0.3, widget.object_size),
        (0.2, widget.min_size),
    ):
        type_in(widget, widget.level, str(level))
        type_in(widget, entry, "20")
        assert widget.recipe.level.value == level


def test_an_untouched_recipe_suits_the_image(viewer):
    widget, tissue = dock(viewer, "Segment"), samples.stained_tissue().data
    for data, preset in (tissue, "stained-nuclei"), (255 - tissue[..., [0, 0, 0]], "nuclei"), (disks(), "nuclei"):
        widget.image.value = viewer.add_image(data)
        assert widget.preset.value == preset


def test_the_recipe_stays_for_the_next_image_and_each_keeps_its_own(viewer):
    widget, first = segmented(viewer, disks())
    size = widget.object_size
    type_in(widget, size, "21")
    second = viewer.add_image(disks(CENTERS[:3]), name="second")
    choose(widget, widget.image, "second")
    press(widget, widget.run_button)
    assert (widget.work.choice.layer, size.box.value, count(widget)) == (second, "", 3)
    assert widget.level.box.value == str(NUCLEI.level.value)
    widget.image.value = first
    settle(widget)
    assert (size.box.value, count(widget)) == ("21", 6)


@pytest.mark.parametrize(
    ("typed", "words"), [("big", "a number"), ("1 2", "not a number"), ("-3", "greater than 0"), ("1,500", "comma")]
)
def test_a_bad_number_gets_a_sentence_and_changes_nothing(viewer, typed, words):
    widget, _ = segmented(viewer, disks())
    type_in(widget, widget.object_size, typed)
    assert words in message(widget)
    assert (widget.recipe, widget.object_size.box.value) == (NUCLEI, "")
