"""Corrections and exports outlive deleted layers, closed docks and crashes."""

import os
import time

import numpy as np
import pytest
import tifffile

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from plugin.driving import CONTROL, choose, click, dock, key, labels_of, press, segmented, settle, type_in, wait_until
from plugin.scenes import CENTERS, disks

import napari_stochastic_watershed as sw
from napari_stochastic_watershed import io
from napari_stochastic_watershed.plugin.model import recovery
from napari_stochastic_watershed.workflow.saved_work import SavedWork

BLANK = np.full((84, 116), 200, np.uint16)
MOVIE = np.stack([disks(), BLANK, disks(CENTERS[:4])])
IN_TIME = {"axis_labels": list("tyx"), "scale": (30, 0.5, 0.5), "units": ("s", "um", "um")}


def use(widget, image, tool, pixel):
    key(widget, tool)
    click(widget, image, pixel)
    key(widget, "Escape")


def go_to(widget, frame):
    widget.viewer.dims.set_current_step(0, frame)
    settle(widget)


def with_one_deleted(viewer, data=None):
    widget, image = segmented(viewer, disks() if data is None else data)
    use(widget, image, "D", CENTERS[0])
    return widget, image


def test_a_movie_is_exported_whole_whatever_frames_were_seen(viewer, tmp_path):
    widget, image = segmented(viewer, MOVIE, **IN_TIME)
    go_to(widget, 0)
    use(widget, image, "D", (0, *CENTERS[0]))
    go_to(widget, 1)
    assert widget.object_count.value == "0 objects"
    use(widget, image, "N", (1, 40, 60))
    go_to(widget, 2)
    type_in(widget, widget.level, "0.4")
    for kind, name in ("labels", "a.tif"), ("table", "a.csv"), ("work", "a.watershed"):
        widget.save(kind, tmp_path / name)
    widget.wait()
    saved, table = io.read_image(tmp_path / "a.tif"), np.genfromtxt(tmp_path / "a.csv", delimiter=",", skip_header=1)
    assert [len(np.unique(frame)) - 1 for frame in saved.data] == [5, 1, 4]
    assert (saved.time_step, saved.spacing) == (30, (0.5, 0.5))
    assert {(frame, label) for frame in range(3) for label in np.unique(saved.data[frame])[1:]} == {
        tuple(row) for row in table[:, :2]
    }


def test_everything_works_after_an_empty_first_result(viewer, tmp_path):
    widget, image = segmented(viewer, np.stack([BLANK, BLANK, disks()]), **IN_TIME)
    assert (widget.object_count.value, widget.status.error) == ("0 objects", "")
    assert widget.new.enabled
    choose(widget, widget.all_frames, "All frames")
    assert labels_of(widget).data[2].max() == 6
    use(widget, image, "D", (1, 5, 5))
    assert "no object there" in widget.status.error
    widget.save("work", tmp_path / "a.watershed")
    widget.wait()
    assert (tmp_path / "a.watershed").exists()


def test_corrections_come_back_with_an_axis_role(viewer):
    widget, image = segmented(viewer, np.stack([disks()] * 3), axis_labels=list("tyx"))
    use(widget, image, "D", (1, *CENTERS[0]))
    assert widget.unsaved.value == "not saved"
    choose(widget, widget.axis_0, "depth")
    assert labels_of(widget).data[(1, *CENTERS[0])] > 0
    choose(widget, widget.axis_0, "time")
    assert labels_of(widget).data[(1, *CENTERS[0])] == 0


@pytest.mark.parametrize("answer", ["restore", "discard"])
def test_unsaved_corrections_are_offered_for_the_same_image_alone(viewer, recovery_folder, answer):
    widget, _ = with_one_deleted(viewer)
    corrected = labels_of(widget).data.copy()
    assert len(list(recovery_folder.iterdir())) == 1  # at once, so that a crash loses nothing
    viewer.layers.clear()
    viewer.add_image(disks()[::-1])
    settle(widget)
    assert not widget.restore.native.isVisible()
    widget.image.value = viewer.add_image(disks(), name="again")
    settle(widget)
    press(widget, getattr(widget, answer))
    settle(widget)
    assert not widget.restore.native.isVisible()
    assert len(list(recovery_folder.iterdir())) == (answer == "restore")
    if answer == "restore":
        assert np.array_equal(labels_of(widget).data, corrected)
        assert widget.unsaved.value == "not saved"


def test_saved_work_needs_no_recovery_copy(viewer, recovery_folder, tmp_path):
    widget, _ = with_one_deleted(viewer)
    widget.save("work", tmp_path / "a.watershed")
    settle(widget)
    assert (widget.unsaved.value, list(recovery_folder.iterdir())) == ("", [])
    key(widget, "Z", CONTROL)
    key(widget, "D")
    click(widget, viewer.layers[0], CENTERS[1])
    assert len(list(recovery_folder.iterdir())) == 1


def test_recovery_copies_are_bounded_in_age_and_size(viewer, recovery_folder, monkeypatch):
    monkeypatch.setattr(recovery, "_MOST_BYTES", 150_000)
    for name, days, size in ("old", 31, 1), ("recent", 1, 100_000), ("surplus", 2, 100_000):
        (path := recovery_folder / f"{name}.watershed").write_bytes(bytes(size))
        os.utime(path, (time.time() - days * 86400,) * 2)
    with_one_deleted(viewer)
    assert sorted(path.name[:6] for path in recovery_folder.iterdir()) == ["84x116", "recent"]


def test_a_save_finishes_although_the_dock_is_closed(viewer, tmp_path):
    widget, _ = with_one_deleted(viewer)
    widget.workspace.runner.submit(lambda: time.sleep(0.2), lambda _: None, widget.status, lasting=True)
    widget.save("work", tmp_path / "a.watershed")
    viewer.window.remove_dock_widget(widget.native)
    wait_until(lambda: widget.workspace.runner.is_idle)
    assert SavedWork.load(tmp_path / "a.watershed").frames[0].labels[CENTERS[0]] == 0


@pytest.mark.parametrize("where", ["on a duplicate", "with the dock closed"])
def test_napari_s_save_writes_what_the_layer_shows(viewer, tmp_path, where):
    widget, _ = with_one_deleted(viewer)
    layer = labels_of(widget)
    if where == "on a duplicate":
        data, options, _ = layer.as_layer_data_tuple()
        layer = viewer.add_labels(data.copy(), metadata=options["metadata"])
    else:
        viewer.window.remove_dock_widget(widget.native)
    layer.paint((45, 65), 9)
    layer.save(str(tmp_path / "a.watershed"))
    assert layer.data[45, 65] == 9
    assert np.array_equal(SavedWork.load(tmp_path / "a.watershed").frames[0].labels, layer.data)


def test_the_user_s_own_column_stays_by_label(viewer):
    widget, image = segmented(viewer, disks())
    layer = labels_of(widget)
    wait_until(lambda: len(layer.features))
    layer.features = layer.features.assign(note=[f"object {label}" for label in layer.features["index"]])
    use(widget, image, "D", CENTERS[0])
    wait_until(lambda: len(layer.features) == 5)
    assert list(layer.features["note"]) == [f"object {label}" for label in layer.features["index"]]


def test_undo_is_on_the_system_s_own_key_and_escape_stays_napari_s(viewer):
    from app_model.types import KeyBinding, KeyCode, KeyMod

    widget, _ = segmented(viewer, disks())
    assert KeyBinding.validate(KeyMod.CtrlCmd | KeyCode.KeyZ) in labels_of(widget).keymap
    escape = KeyBinding.validate("Escape")
    assert escape not in {**viewer.keymap, **labels_of(widget).keymap}
    key(widget, "D")
    assert escape in viewer.keymap


def test_a_folder_s_channels_go_by_name_or_are_paired_by_the_user(viewer, tmp_path):
    channels = {"D": disks(CENTERS[:2]), "F": disks(), "R": BLANK}
    for folder, names in ("named", list("RFD")), ("unnamed", None):
        (tmp_path / folder).mkdir()
        metadata = {"axes": "CYX", **({"Channel": {"Name": names}} if names else {})}
        tifffile.imwrite(
            tmp_path / folder / "a.ome.tif",
            np.stack([channels[name] for name in "RFD"]),
            metadata=metadata,
            photometric="minisblack",
        )
    for name, data in channels.items():
        viewer.add_image(data, name=name, blending="additive")
    widget = dock(viewer, "Segment")
    widget.image.value = viewer.layers["D"]

    def run(folder):
        widget.images_folder.value = tmp_path / folder
        widget.run_folder.clicked.emit()
        wait_until(lambda: not widget.batch.status.busy)
        return widget.batch.status.error or tifffile.imread(tmp_path / folder / "results" / "a_labels.tif").max()

    assert run("named") == 2
    assert "Pair them" in run("unnamed")
    widget.pair_D.value = 2
    assert run("unnamed") == sw.Recipe.preset("nuclei").run(channels["D"]).max()
