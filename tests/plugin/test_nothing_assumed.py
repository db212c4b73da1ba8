"""Settings that a dock takes over, offers or guesses."""

import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from plugin.driving import choose, dock, labels_of, press, segmented, settle, slide, type_in
from plugin.scenes import CENTERS, disks, stack

import napari_stochastic_watershed as sw
from napari_stochastic_watershed import cli


def test_a_file_s_calibration_applies_by_itself_and_the_view_stays(viewer, tmp_path):
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 2.0}
    tifffile.imwrite(tmp_path / "a.tif", stack(), imagej=True, resolution=(4, 4), metadata=metadata)
    (image,) = viewer.open(tmp_path / "a.tif", plugin="napari")
    viewer.dims.set_current_step(0, 7)
    widget = dock(viewer, "Segment")
    assert image.scale.tolist() == [2, 0.25, 0.25]
    assert (viewer.dims.current_step[0], widget.pixel_size.unit.value) == (7, "µm")


def test_a_typed_pixel_size_reaches_the_table(viewer):
    widget, _ = segmented(viewer, disks())
    pixels = widget.work.series().table()
    type_in(widget, widget.pixel_size, "0,5")
    table = widget.work.series().table()
    assert (pixels["unit"][0], table["unit"][0]) == ("pixel", "µm")
    assert np.allclose(table["area"], pixels["area"] / 4)


def test_a_typed_size_does_not_follow_to_another_image(viewer):
    widget, _ = segmented(viewer, disks())
    type_in(widget, widget.object_size, "80")
    widget.image.value = viewer.add_image(disks(CENTERS[:3])[:60])
    assert widget.recipe.object_size == "auto"


@pytest.mark.parametrize("tick", [0, 2000])
def test_the_slider_s_ends_keep_the_kind_of_level(viewer, tick):
    widget, _ = segmented(viewer, disks())
    slide(widget, tick)
    settle(widget)
    assert widget.recipe.level.kind == "strength"


def test_the_mask_is_never_the_dock_s_own_result(viewer):
    widget, _ = segmented(viewer, disks())
    choose(widget, widget.mask, "A layer")
    assert getattr(widget.recipe.mask, "name", "") not in [layer.name for layer in viewer.layers[1:]]


@pytest.mark.parametrize(("is_dark", "preset"), [(False, "nuclei"), (True, "stained-nuclei")])
def test_a_color_image_s_polarity_chooses_the_preset(viewer, is_dark, preset):
    colors = (disks()[..., None] / 6 * [0.2, 0.3, 1]).astype(np.uint8)
    viewer.add_image(255 - colors if is_dark else colors)
    assert dock(viewer, "Segment").preset.value == preset


@pytest.mark.parametrize(("name", "command"), [("Segment", "segment"), ("Color segmentation", "colors")])
def test_transparent_pixels_are_outside_in_every_interface(viewer, tmp_path, name, command):
    opaque = np.indices((84, 116))[1] < 70
    rgba = np.dstack([disks() // 6] * 3 + [opaque * 255]).astype(np.uint8)
    viewer.add_image(rgba)
    widget = dock(viewer, name)
    press(widget, widget.run_button)
    labels = labels_of(widget).data
    assert labels[opaque].any()
    assert not labels[~opaque].any()
    with pytest.warns(UserWarning, match="looks like opacity"):
        assert np.array_equal(widget.recipe.run(rgba, channel_axis=-1), labels)
    tifffile.imwrite(tmp_path / "a.tif", rgba, extrasamples=["unassalpha"])
    widget.recipe.save(tmp_path / "a.toml")
    line = f"{command} {tmp_path}/a.tif --recipe {tmp_path}/a.toml --output {tmp_path}"
    assert CliRunner().invoke(cli.app, line.split()).exit_code == 0
    assert np.array_equal(tifffile.imread(next(tmp_path.glob("a_*s.tif"))), labels)


def test_a_fourth_fluorophore_is_no_opacity():
    image = np.dstack([disks()] * 3 + [disks(CENTERS[:2]) * (disks(CENTERS[:2]) > 600)])
    assert sw.Recipe.preset("nuclei").replace(channel=0).run(image, channel_axis=-1).max() == 6
