"""Python, the command and the docks give the same results."""

import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from plugin.driving import dock, settle, wait_until
from plugin.scenes import CENTERS, disks

import napari_stochastic_watershed as sw
from napari_stochastic_watershed import io
from napari_stochastic_watershed.cli import app
from napari_stochastic_watershed.workflow import samples

MOVIE = np.stack([[disks(CENTERS[:count])[::-1] // 2, disks(CENTERS[:count])] for count in (2, 4, 6)])


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("opened", ["by napari", "as channel layers"])
def test_one_calibrated_two_channel_movie(viewer, tmp_path, opened):
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "TimeIncrement": 2.0}
    path = tmp_path / "movie.ome.tif"
    tifffile.imwrite(path, MOVIE, metadata={"axes": "TCYX", "Channel": {"Name": ["gfp", "dna"]}, **sizes})
    command("segment", path, "--output", tmp_path, "--preset", "nuclei", "--channel", "dna", "--table")

    series = sw.Series(io.read_image(path), sw.Recipe.preset("nuclei").replace(channel="dna"))
    series.write(labels=tmp_path / "python.tif", table=tmp_path / "python.csv")

    if opened == "by napari":
        viewer.open(path, plugin="napari")
        widget = dock(viewer, "Segment")
        widget.channel.value = "dna"
    else:
        placed = {"scale": [(2, 0.25, 0.25)] * 2, "units": [("s", "µm", "µm")] * 2}
        layers = viewer.add_image(MOVIE, channel_axis=1, name=["gfp", "dna"], **placed)
        widget = dock(viewer, "Segment")
        widget.image.value = layers[1]
    widget.run()
    widget.save("labels", tmp_path / "dock.tif")
    widget.save("table", tmp_path / "dock.csv")
    widget.wait()

    for name in "movie_labels.tif", "python.tif", "dock.tif":
        saved = io.read_image(tmp_path / name)
        assert np.array_equal(saved.data, series.labels())
        assert (saved.axes, saved.spacing, saved.unit, saved.time_step) == ("tyx", (0.25, 0.25), "µm", 2)
    assert [len(np.unique(frame)) - 1 for frame in series.labels()] == [2, 4, 6]
    (table,) = {(tmp_path / name).read_text("utf-8-sig") for name in ("movie_objects.csv", "python.csv", "dock.csv")}
    assert {'"time"', '"area"', '"mean_gfp"', '"mean_dna"', '"unit"'} < set(table.splitlines()[0].split(","))
    assert len(table.splitlines()) == 1 + 12


def test_color_classes_are_saved_reopened_and_run_on_a_folder_with_every_option(viewer, tmp_path):
    tissue, folder = samples.stained_tissue().data[:120, 150:300], tmp_path / "slides"
    (folder / "points").mkdir(parents=True)
    tifffile.imwrite(folder / "a.tif", tissue)
    (folder / "points" / "a.csv").write_text("axis-0,axis-1,label\n60,70,3\n")
    viewer.add_image(tissue)
    points, widget = viewer.add_points([(60, 70)], features={"label": [3]}), dock(viewer, "Color segmentation")
    options = {"space": "lab", "alpha": 0.4, "sigma": 1.5}
    for name, value in {"classes": 2, **options}.items():
        widget[name].value = value
    widget.run()
    widget.markers.value = points
    widget.save("recipe", tmp_path / "colors.toml")
    widget.wait()
    expected = sw.segment_colors(tissue, 2, markers=sw.Markers([(60, 70)], [3]), **options).labels
    assert np.array_equal(widget.labels_layer.data, expected)

    widget.space.value, widget.markers.value = "rgb", None
    widget.open(tmp_path / "colors.toml")
    widget.wait()
    assert np.array_equal(widget.labels_layer.data, expected)

    widget.images_folder.value, widget.markers_folder.value = folder, folder / "points"
    widget.run_folder.clicked.emit()
    wait_until(lambda: not widget.batch.status.busy)
    command(
        "colors", folder, "--recipe", tmp_path / "colors.toml", "--markers", folder / "points", "--output", tmp_path
    )
    for results in folder / "results", tmp_path:
        assert np.array_equal(tifffile.imread(results / "a_labels.tif"), expected)
    settle(widget)
