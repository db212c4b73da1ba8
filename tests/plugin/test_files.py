"""Recipes, saved work and batches, from the Segment dock."""

import numpy as np
import pytest
import tifffile

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from plugin.driving import (
    PLUGIN,
    choose,
    click,
    dock,
    key,
    labels_of,
    message,
    press,
    segmented,
    settle,
    slide,
    type_in,
    unfold,
    wait_until,
)
from plugin.scenes import CENTERS, disks

import napari_stochastic_watershed as sw
from napari_stochastic_watershed import io

MOVIE = np.stack([disks(CENTERS[:count]) for count in (2, 4, 6)])


def corrected(viewer, data, **options):
    widget, image = segmented(viewer, data, **options)
    unfold(widget, "Save and open")
    type_in(widget, widget.level, "0.4")
    key(widget, "J")
    for pixel in CENTERS[:2]:
        click(widget, image, (1,) * (image.ndim - 2) + pixel)
    key(widget, "Escape")
    return widget, image


def start_over(viewer):
    viewer.window.remove_dock_widget(viewer.window.dock_widgets[next(iter(viewer.window.dock_widgets))].native)
    viewer.layers.clear()


def test_a_recipe_is_saved_and_opened(viewer, answer_dialogs, tmp_path):
    widget, _ = segmented(viewer, disks())
    unfold(widget, "Save and open")
    slide(widget, 0)
    path = answer_dialogs(tmp_path / "mine.toml")
    press(widget, widget.save_recipe)
    saved = labels_of(widget).data
    assert np.array_equal(sw.Recipe.load(path).run(disks()), saved)
    choose(widget, widget.preset, "dark membranes")
    press(widget, widget.open_button)
    assert np.array_equal(labels_of(widget).data, saved)
    path.write_text("version = 1\nobject_sise = 3")
    press(widget, widget.open_button)
    assert "object_sise" in message(widget)


def test_sizes_keep_their_meaning_in_other_units(viewer, answer_dialogs, tmp_path):
    widget, _ = segmented(viewer, disks(), scale=(0.5, 0.5), units=("µm", "µm"))
    unfold(widget, "Save and open")
    size, least = widget.object_size, widget.min_size
    type_in(widget, size, "11")
    type_in(widget, least, "20")
    path = answer_dialogs(tmp_path / "mine.toml")
    press(widget, widget.save_recipe)
    assert sw.Recipe.load(path).unit == "µm"
    widget.image.value = viewer.add_image(disks(), scale=(500, 500), units=("nm", "nm"))
    assert (size.box.value, least.box.value) == ("", "20000000")
    press(widget, widget.open_button)
    assert size.box.value == "11000"
    widget.image.value = viewer.add_image(disks())
    press(widget, widget.run_button)
    assert "no pixel size" in widget.status.error
    assert size.unit.value == "µm"


def test_exported_labels_keep_their_calibration(viewer, answer_dialogs, tmp_path):
    options = {"axis_labels": list("tcyx"), "scale": (1, 1, 0.5, 0.25), "units": ("s", "pixel", "µm", "µm")}
    widget, _ = segmented(viewer, np.stack([MOVIE, MOVIE], axis=1), **options)
    choose(widget, widget.all_frames, "All frames")
    unfold(widget, "Save and open")
    path = answer_dialogs(tmp_path / "a_labels.tif")
    press(widget, widget.save_labels)
    saved = io.read_image(path)
    assert (saved.axes, saved.spacing, saved.unit) == ("tyx", (0.5, 0.25), "µm")
    assert np.array_equal(saved.data, labels_of(widget).data[:, 0])


def test_work_reopens_from_the_dock_and_only_on_its_image(viewer, answer_dialogs, tmp_path):
    widget, _ = corrected(viewer, disks(), scale=(0.5, 0.5))
    answer_dialogs(tmp_path / "a.watershed")
    press(widget, widget.save_work)
    saved, recipe = labels_of(widget).data, widget.recipe
    start_over(viewer)

    image, widget = viewer.add_image(disks()[::-1], scale=(0.5, 0.5)), dock(viewer, "Segment")
    unfold(widget, "Save and open")
    press(widget, widget.open_button)
    assert "other pixel values" in message(widget)
    assert len(viewer.layers) == 1
    image.data = disks()
    press(widget, widget.open_button)
    assert np.array_equal(labels_of(widget).data, saved)
    assert (widget.recipe, widget.correction_count.value) == (recipe, "1 correction")


def test_work_on_a_movie_goes_through_napari_s_writer_and_reader(viewer, tmp_path):
    options = {"name": "movie", "axis_labels": list("tyx"), "scale": (1, 0.5, 0.5)}
    widget, _ = corrected(viewer, MOVIE, **options)
    choose(widget, widget.all_frames, "All frames")
    saved, path = labels_of(widget).data.copy(), tmp_path / "a.watershed"
    assert labels_of(widget).save(str(path)) == [str(path)]
    assert labels_of(widget).save(str(tmp_path / "plain.tif"))
    assert np.array_equal(tifffile.imread(tmp_path / "plain.tif"), saved)
    start_over(viewer)

    (plain,) = viewer.open(path, plugin=PLUGIN)
    assert np.array_equal(plain.data, saved)
    assert plain.scale.tolist() == [1, 0.5, 0.5]
    widget = dock(viewer, "Segment")
    assert "Open that image too" in message(widget)
    viewer.add_image(MOVIE, **options)
    settle(widget)
    assert np.array_equal(labels_of(widget).data, saved)
    assert [layer.name for layer in viewer.layers] == ["movie", "movie labels", "movie contours"]


def test_opening_work_opens_its_image_file(viewer, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", disks())
    viewer.open(tmp_path / "a.tif")[0].scale = 0.5, 0.5
    widget = dock(viewer, "Segment")
    press(widget, widget.run_button)
    saved = labels_of(widget).data
    labels_of(widget).save(str(tmp_path / "a.watershed"))
    viewer.layers.clear()
    viewer.open(tmp_path / "a.watershed", plugin=PLUGIN)
    wait_until(lambda: widget.work.result or widget.status.error)
    assert np.array_equal(labels_of(widget).data, saved)


def test_a_folder_runs_with_the_dock_s_settings(viewer, tmp_path):
    for number, frame in enumerate(MOVIE):
        tifffile.imwrite(tmp_path / f"{number}.tif", frame, imagej=True, resolution=(9, 9), metadata={"unit": "um"})
    (tmp_path / "broken.tif").write_text("<b>not an image</b>")
    widget, _ = segmented(viewer, MOVIE[2])
    type_in(widget, widget.object_size, "22")
    unfold(widget, "Run on a folder")
    batch = widget.batch

    def run():
        press(widget, batch.start)
        wait_until(lambda: not batch.status.busy)

    run()
    assert "Choose the folder" in batch.status.error
    batch.images.value = tmp_path
    run()
    assert "3 of 4 images" in batch.status.error
    assert "broken.tif" in batch.log.value
    assert np.array_equal(tifffile.imread(tmp_path / "results" / "2_labels.tif"), labels_of(widget).data)
    run()
    assert batch.log.value.count("done before") == 3
