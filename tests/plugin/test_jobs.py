"""Everyday jobs in the Segment dock, from open layers to tables."""

import csv

import numpy as np
import pytest
import tifffile

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from plugin.driving import (
    PLUGIN,
    choose,
    click,
    dock,
    drag_on,
    key,
    labels_of,
    pause,
    press,
    segmented,
    settle,
    type_in,
    unfold,
    wait_until,
)
from plugin.scenes import CENTERS, balls, disks

import napari_stochastic_watershed as sw

APART = CENTERS[3:]
NUCLEI, CELLS = balls((84, 116), APART, 6), balls((84, 116), APART, 16)


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def run_folder(widget):
    widget.run_folder.clicked.emit()
    wait_until(lambda: not widget.batch.status.busy and widget.batch_image.value)
    assert not widget.batch.status.error


def measured(widget):
    wait_until(lambda: len(labels_of(widget).features) and widget.work.measured.shown)
    return labels_of(widget).features


def cells_from_files(viewer, folder):
    for field in "ab":
        for token, data in ("D", NUCLEI), ("F", CELLS):
            tifffile.imwrite(folder / f"{field}_{token}.tif", data)
    nuclei, cells = (viewer.open(folder / f"a_{token}.tif", plugin=PLUGIN)[0] for token in "DF")
    widget = dock(viewer, "Segment")
    widget.image.value, widget.preset.value, widget.nuclei.value = cells, "cells", nuclei.name
    press(widget, widget.run_button)
    viewer.fit_to_view()
    return widget, nuclei, cells


def test_the_pattern_of_the_open_layers_runs_on_their_folder(viewer, tmp_path):
    widget, *_ = cells_from_files(viewer, tmp_path)
    assert sorted(widget.channel_files.value.split(",")) == ["_D", "_F"]
    run_folder(widget)
    widget.save("table", tmp_path / "dock.csv")
    widget.wait()
    assert rows(tmp_path / "results" / "a_objects.csv") == rows(tmp_path / "dock.csv")
    assert len([row["nucleus_mean_D"] for row in rows(tmp_path / "results" / "objects.csv")]) == 6


def test_an_image_of_a_batch_is_corrected_and_its_tables_follow(viewer, tmp_path):
    widget, *_ = cells_from_files(viewer, tmp_path)
    run_folder(widget)
    widget.save("recipe", tmp_path / "mine.toml")
    for again in False, True:
        viewer.layers.clear()
        widget.batch_image.value = "b"
        widget.open_batch_image.clicked.emit()
        settle(widget)
        assert widget.object_count.value == f"{3 - again} objects"
        viewer.fit_to_view()
        key(widget, "D")
        click(widget, viewer.layers[0], APART[again])
        widget.save_to_batch.clicked.emit()
        widget.wait()
    results = tmp_path / "results"
    assert [(row["objects"], row["status"]) for row in rows(results / "images.csv")] == [
        ("3", "done"),
        ("1", "corrected"),
    ]
    assert list(rows(results / "b_objects.csv")[0]) == list(rows(results / "a_objects.csv")[0])
    assert np.array_equal(tifffile.imread(results / "b_labels.tif"), labels_of(widget).data)
    assert len(np.unique(tifffile.imread(results / "b_nuclei.tif"))) == 2
    viewer.layers.clear()
    widget, *_ = cells_from_files(viewer, tmp_path)
    widget.open(tmp_path / "mine.toml")
    (results / "b_objects.csv").unlink()
    run_folder(widget)
    assert (len(rows(results / "b_objects.csv")), len(rows(results / "objects.csv"))) == (1, 4)


def test_corrected_nuclei_seed_the_cells_also_in_saved_work(viewer, tmp_path):
    widget, nuclei, cells = cells_from_files(viewer, tmp_path)
    press(widget, widget.correct_nuclei)
    key(widget, "D")
    click(widget, nuclei, APART[0])
    widget.image.value = cells
    widget.save("work", tmp_path / "a.watershed")
    widget.wait()
    labels = labels_of(widget).data.copy()
    assert [labels[center] > 0 for center in APART] == [False, True, True]
    viewer.layers.clear()
    viewer.open([tmp_path / "a_D.tif", tmp_path / "a_F.tif"], plugin=PLUGIN)
    widget.open(tmp_path / "a.watershed")
    settle(widget)
    assert np.array_equal(labels_of(widget).data, labels)


@pytest.mark.parametrize("is_own", [False, True])
def test_a_drawn_region_limits_the_work_and_is_in_the_recipe(viewer, tmp_path, is_own):
    widget, image = segmented(viewer, disks(), scale=(0.5, 0.5), translate=(7, 3))
    if is_own:
        viewer.add_shapes([[image.data_to_world(corner) for corner in [(2, 68), (82, 114)]]], shape_type="rectangle")
    choose(widget, widget.mask, "drawn region")
    pause(0.05)
    if not is_own:
        drag_on(widget, image, (0, 66), (83, 115))
    wait_until(lambda: widget.object_count.value == "2 objects")
    widget.save("recipe", tmp_path / "a.toml")
    assert np.array_equal(sw.Recipe.load(tmp_path / "a.toml").run(disks(), spacing=0.5), labels_of(widget).data)
    viewer.layers.remove(next(layer for layer in viewer.layers if type(layer).__name__ == "Shapes"))
    wait_until(lambda: widget.object_count.value == "6 objects")
    widget.open(tmp_path / "a.toml")
    wait_until(lambda: widget.object_count.value == "2 objects" and viewer.layers["region"].nshapes == 1)


def test_a_threshold_on_a_column_counts_drops_and_colors(viewer):
    widget, _ = segmented(viewer, disks())
    unfold(widget, "Drop or count objects")
    measured(widget)
    layer, widget.measurement.value = labels_of(widget), "centroid_x"
    choose(widget, widget.threshold_use, "Higher ones are positive")
    assert "2 of 6 (33.3%)" in widget.rules.value
    assert len({tuple(layer.get_color(layer.data[center])) for center in CENTERS}) == 2
    choose(widget, widget.threshold_use, "Drop lower")
    type_in(widget, widget.measurement_threshold, "30")
    assert (widget.object_count.value, widget.recipe.positive) == ("4 objects", None)
    assert len(measured(widget)) == 4
    assert len(widget.work.measured.every_object["label"]) == 6
    widget.color_by.value = True
    assert layer.get_color(layer.data[CENTERS[1]])[1] < 0.1 < 0.8 < layer.get_color(layer.data[CENTERS[5]])[1]


def test_expanded_cells_and_spots_get_layers(viewer):
    foci = balls((84, 116), [(20, 88), (25, 94)], 1.5)
    viewer.add_image(foci, name="foci")
    widget, _ = segmented(viewer, disks())
    widget.expand.value, widget.spots.value = 4, "foci"
    settle(widget)
    assert sorted(measured(widget)["spots"]) == [0, 0, 0, 0, 0, 2]
    assert np.array_equal(viewer.layers["image cells"].data, widget.work.series().labels())
    assert viewer.layers["image spots"].data[15:30, 83:99].any()


def test_one_control_drops_dim_objects(viewer):
    data = np.maximum(disks(CENTERS[:5]), (balls((84, 116), CENTERS[5:], 11, 1) - 200.0) / 4 + 200)
    widget, _ = segmented(viewer, data)
    assert widget.object_count.value == "6 objects"
    widget.sensitivity.value = -0.5
    settle(widget)
    assert labels_of(widget).data[CENTERS[5]] == 0
    assert widget.object_count.value == "5 objects"
