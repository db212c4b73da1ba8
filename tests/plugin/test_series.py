"""Time series, pyramids and lazy layers in the Segment dock."""

import dask.array
import numpy as np
import pytest
import tifffile

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from plugin.driving import (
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
    strength_of,
    type_in,
    unfold,
)
from plugin.scenes import BALLS, CENTERS, at, balls, disks, stack

import napari_stochastic_watershed as sw
from napari_stochastic_watershed import io
from napari_stochastic_watershed.blocks import driver
from napari_stochastic_watershed.plugin.layers import image as layer_image
from napari_stochastic_watershed.plugin.layers import pyramids

NUCLEI = sw.Recipe.preset("nuclei")
MOVIE = np.stack([disks(CENTERS[:count]) for count in (2, 4, 6)])


def counts(widget):
    return [len(np.unique(frame)) - 1 for frame in labels_of(widget).data]


def go_to(widget, frame):
    widget.viewer.dims.set_current_step(0, frame)
    settle(widget)


def test_an_unnamed_axis_is_never_taken_for_z(viewer):
    widget, _ = segmented(viewer, MOVIE)
    assert widget.labels_layer is None
    assert "depth (z), time or channels" in message(widget)
    choose(widget, widget.axis_0, "time")
    press(widget, widget.run_button)
    assert counts(widget) == [0, 4, 0]
    go_to(widget, 2)
    assert counts(widget) == [0, 4, 6]
    choose(widget, widget.all_frames, "All frames")
    assert np.array_equal(labels_of(widget).data, [NUCLEI.run(frame) for frame in MOVIE])
    choose(widget, widget.axis_0, "depth")
    assert np.array_equal(labels_of(widget).data, NUCLEI.run(MOVIE))


def test_corrections_belong_to_their_frame_and_no_frame_goes_stale(viewer):
    widget, image = segmented(viewer, MOVIE, axis_labels=list("tyx"))
    choose(widget, widget.all_frames, "All frames")
    key(widget, "D")
    click(widget, image, (1, *CENTERS[0]))
    assert counts(widget) == [2, 3, 6]
    go_to(widget, 2)
    type_in(widget, widget.max_size, "9000")
    assert counts(widget) == [2, 3, 6]
    choose(widget, widget.all_frames, "in view")
    type_in(widget, widget.max_size, "8000")
    assert counts(widget) == [0, 0, 6]
    go_to(widget, 1)
    assert counts(widget) == [0, 3, 6]


def test_planes_of_a_lazy_movie_one_by_one(viewer):
    data = dask.array.from_array(np.stack([MOVIE, MOVIE[::-1]]), chunks=(1, 1, 50, 50))
    viewer.add_image(data, axis_labels=list("tzyx"))
    widget = dock(viewer, "Segment")
    choose(widget, widget.axis_1, "planes")
    choose(widget, widget.all_frames, "All frames")
    press(widget, widget.run_button)
    assert labels_of(widget).data.max(axis=(2, 3)).tolist() == [[2, 4, 6], [6, 4, 2]]


def test_a_file_tells_its_axes_and_pixel_size(viewer, tmp_path):
    path = tmp_path / "movie.tif"
    tifffile.imwrite(path, MOVIE, imagej=True, resolution=(4, 4), metadata={"axes": "TYX", "unit": "um"})
    (image,), widget = viewer.open(path), dock(viewer, "Segment")
    assert widget.work.choice.roles == "tyx"
    press(widget, widget.run_button)
    assert (widget.pixel_size.value, viewer.dims.current_step[0]) == (0.25, 1)
    assert labels_of(widget).scale.tolist() == image.scale.tolist() == [1, 0.25, 0.25]
    assert widget.context.unit == "µm"


def test_a_file_that_names_no_axes_is_not_taken_for_a_volume(viewer, tmp_path):
    tifffile.imwrite(tmp_path / "plain.tif", np.zeros((7, 9, 9), np.uint8))
    viewer.open(tmp_path / "plain.tif")
    assert dock(viewer, "Segment").work.choice.roles == "?yx"


def test_a_movie_larger_than_memory_is_segmented_frame_by_frame(viewer):
    frame = dask.array.from_array(np.pad(disks(), ((0, 940), (0, 908)), constant_values=200))
    movie = dask.array.broadcast_to(frame, (200_000, *frame.shape), chunks=(1000, *frame.shape))
    widget, _ = segmented(viewer, movie, axis_labels=list("tyx"), contrast_limits=(0, 1300), multiscale=False)
    assert labels_of(widget).data[viewer.dims.current_step[0]].max() == 6


def test_a_pyramid_is_segmented_at_the_chosen_level(viewer):
    fine = np.kron(disks(), np.ones((2, 2), np.uint16))
    widget, image = segmented(viewer, [dask.array.from_array(fine), disks()], multiscale=True, scale=(0.5, 0.5))
    assert labels_of(widget).data.shape == fine.shape
    choose(widget, widget.resolution, "84 × 116")
    labels = labels_of(widget)
    assert np.array_equal(labels.data, NUCLEI.run(disks()))
    assert np.allclose(labels.data_to_world((-0.5, -0.5)), image.data_to_world((-0.5, -0.5)))
    assert len(viewer.layers) == 3


def test_an_image_too_large_for_memory_stays_live_in_blocks(viewer, monkeypatch, answer_dialogs, tmp_path):
    data = balls((300, 420), [(50 + 40 * row, 40 + 20 * column) for row in range(3) for column in range(2)], 11)
    monkeypatch.setattr(layer_image, "exceeds_memory", lambda *_: True)
    monkeypatch.setattr(driver, "_side_within", lambda *_: 128)
    monkeypatch.setattr(pyramids, "_LARGEST_OVERVIEW", 40_000)
    widget, image = segmented(viewer, dask.array.from_array(data, chunks=100))
    labels = labels_of(widget)
    assert not isinstance(labels.data[0], np.ndarray)
    assert np.array_equal(labels.data[0], NUCLEI.run(data))
    slide(widget, 0)
    key(widget, "S")
    click(widget, image, (44, 40))
    click(widget, image, (56, 40))
    whole = np.asarray(labels.data[0])
    assert len(set(at(whole, [(44, 40), (56, 40)]))) == 2
    assert whole[90, 40] == whole[90, 60]
    assert np.array_equal(labels.data[1], whole[::2, ::2])
    unfold(widget, "Save and open")
    path = answer_dialogs(tmp_path / "labels.ome.zarr")
    press(widget, widget.save_labels)
    assert np.array_equal(io.read_image(path).data[...], whole)


def test_markers_stay_live_in_blocks(viewer, monkeypatch):
    monkeypatch.setattr(layer_image, "exceeds_memory", lambda *_: True)
    image, widget = viewer.add_image(dask.array.from_array(disks(), chunks=40)), dock(viewer, "Build hierarchy")
    press(widget, widget.run_button)
    viewer.fit_to_view()
    press(widget, widget.new_markers)
    for pixel in CENTERS[4], (42, 66):
        click(widget, image, pixel)
    hierarchy = sw.Pipeline(disks()).segment(sw.Recipe()).hierarchy
    assert np.array_equal(labels_of(widget).data[0], hierarchy.cut(markers=sw.Markers([CENTERS[4], (42, 66)])))
    assert np.array_equal(strength_of(widget)[0], hierarchy.strength_map())


def test_a_volume_in_blocks_shows_slices_without_reading_it_all(viewer, monkeypatch):
    from napari_stochastic_watershed.blocks.scratch import DiskField

    monkeypatch.setattr(layer_image, "exceeds_memory", lambda *_: True)
    monkeypatch.setattr(pyramids, "_LARGEST_OVERVIEW", 40_000)
    widget, _ = segmented(viewer, dask.array.from_array(stack(), chunks=20), axis_labels=list("zyx"))
    assert len(set(at(labels_of(widget).data[0], BALLS))) == 3
    planes, read = set(), DiskField.read
    monkeypatch.setattr(DiskField, "read", lambda field, box: planes.update(range(36)[box[0]]) or read(field, box))
    slide(widget, 0)
    settle(widget)
    assert planes == {viewer.dims.current_step[0]}
    assert len(set(at(labels_of(widget).data[0], BALLS))) == 2
