"""Build hierarchy, Stochastic strength and Chained reevaluation, in a real window."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from plugin.driving import (
    CONTROL,
    choose,
    click,
    dock,
    drag,
    drag_on,
    key,
    labels_of,
    level_panel,
    levels_of,
    message,
    pause,
    press,
    segmented,
    settle,
    slide,
    strength_of,
    type_in,
)
from plugin.scenes import at, disks, same_partition
from qtpy.QtCore import QPoint
from skimage.data import coins

import napari_stochastic_watershed as sw

COINS = coins()[:150, :200]


def built(viewer, data=COINS, **options):
    image = viewer.add_image(data, name="image", **options)
    widget = dock(viewer, "Build hierarchy")
    press(widget, widget.run_button)
    viewer.fit_to_view()
    return widget, image


def flooded(image=COINS, **options):
    return sw.Pipeline(image, **options).segment(sw.Recipe()).hierarchy


def set_count(widget, count):
    choose(widget, widget.level_kind, "region count")
    type_in(widget, widget.level, str(count))


def test_two_clicks_on_a_scaled_and_shifted_image(viewer):
    halves = np.repeat([[0.0] * 30 + [1.0] * 50], 40, axis=0)
    widget, image = built(viewer, halves, scale=(2, 3), translate=(100, -50))
    press(widget, widget.new_markers)
    click(widget, image, (10, 8))
    click(widget, image, (30, 70))
    labels = labels_of(widget)
    assert (labels.data[:, :29] == 1).all()
    assert (labels.data[:, 31:] == 2).all()
    assert np.array_equal(labels.extent.world, image.extent.world)


def test_wide_labels_slide_under_the_workqueue_layer(screen):
    """There, a parallel kernel of ours beside napari's own would abort the process."""
    names = "test_two_clicks_on_a_scaled_and_shifted_image", "test_more_regions_than_16_bits_hold"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        *(f"{__file__}::{name}" for name in names),
    ]
    run = subprocess.run(
        command, env=os.environ | {"NUMBA_THREADING_LAYER": "workqueue"}, capture_output=True, text=True
    )
    assert "2 passed" in run.stdout, run.stdout + run.stderr


def test_more_regions_than_16_bits_hold(viewer):
    viewer.add_image(np.random.default_rng(0).random((620, 620)))
    widget = dock(viewer, "Build hierarchy")
    choose(widget, widget.relief, "Bright membranes")
    type_in(widget, widget.sigma, "0")
    press(widget, widget.run_button)
    for tick in range(1980, 2001, 2):
        slide(widget, tick)
        pause(0.005)
    settle(widget)
    assert len(np.unique(labels_of(widget).data)) == levels_of(widget).most > 65_535


def test_layers_hold_the_hierarchy_and_update_in_place(viewer):
    widget, _ = built(viewer)
    hierarchy, layers = flooded(), list(viewer.layers)
    assert [layer.name for layer in layers] == ["image", "edges, pass (image) labels", "edges, pass (image) strength"]
    assert np.array_equal(layers[2].data, hierarchy.strength_map())
    layers[1].name = "mine"
    set_count(widget, 9)
    assert np.array_equal(layers[1].data, hierarchy.cut(regions=9))
    choose(widget, widget.level_kind, "strength")
    assert np.array_equal(layers[1].data, hierarchy.cut(regions=9))
    type_in(widget, widget.level, "0,02")
    assert np.array_equal(layers[1].data, hierarchy.cut(strength=0.02))
    press(widget, widget.run_button)
    assert list(viewer.layers) == layers


def test_dragging_the_slider_ends_on_its_level_with_the_same_colors(viewer):
    widget, _ = built(viewer)
    set_count(widget, 5)
    labels, slider = labels_of(widget), level_panel(widget).handle
    colormap, counts = labels.colormap, []
    labels.events.data.connect(lambda: counts.append(labels.data.max()))
    start = QPoint(round(8 + (slider.width() - 16) * slider.value() / slider.maximum()), slider.height() // 2)
    drag(slider, start, start + QPoint(120, 0))
    settle(widget)
    assert counts == sorted(counts)
    assert counts[-1] == levels_of(widget).regions(slider.value() / slider.maximum()) > 20
    assert np.array_equal(labels.data, flooded().cut(regions=int(counts[-1])))
    assert labels.colormap is colormap


def test_markers_are_live_as_they_are_added_moved_and_deleted(viewer):
    widget, image = built(viewer, disks())
    press(widget, widget.new_markers)
    points, spots = widget.markers.value, [(20, 20), (22, 90), (62, 92), (60, 42)]
    for pixel in spots[:3]:
        click(widget, image, pixel)
    choose(widget, widget.next_points, "Background")
    click(widget, image, (42, 66))
    assert at(labels_of(widget).data, [*spots[:3], (2, 2)]) == [1, 2, 3, 0]
    points.mode = "select"
    drag_on(widget, image, spots[0], spots[3])
    assert at(labels_of(widget).data, spots)[1:] == [2, 3, 1]
    click(widget, image, spots[1])
    key(widget, "Delete")
    assert 2 not in labels_of(widget).data
    assert at(labels_of(widget).data, spots[2:]) == [3, 1]


def test_points_outside_the_image_are_skipped_with_a_notice(viewer):
    widget, _ = built(viewer, np.arange(16.0).reshape(4, 4))
    widget.markers.value = viewer.add_points([(-1, 2), (4, 0), (3.6, 0), (1, 1)])
    settle(widget)
    assert (labels_of(widget).data == 4).all()
    assert message(widget) == "Skipped 3 markers outside the image."


def test_scribbles_are_live_markers(viewer):
    widget, _ = built(viewer, disks())
    scribbles = viewer.add_labels(np.zeros((84, 116), np.int8))
    widget.markers.value = scribbles
    scribbles.brush_size = 3
    for pixel, label in ((22, 90), 5), ((42, 66), 9):
        scribbles.paint(pixel, label)
    settle(widget)
    assert at(labels_of(widget).data, [(24, 93), (2, 2)]) == [5, 9]
    scribbles.undo()
    settle(widget)
    assert (labels_of(widget).data == 5).all()


def test_painting_is_kept_and_undone(viewer):
    widget, _ = built(viewer)
    widget.view.value = "labels"
    labels = viewer.layers.selection.active = labels_of(widget)
    labels.paint((70, 70), 500)
    set_count(widget, 9)
    assert labels.data[70, 70] == 500
    key(widget, "Z", CONTROL)
    assert same_partition(labels.data, flooded().cut(regions=9))


def test_a_mask_layer_and_an_axis_of_length_one(viewer):
    mask = np.zeros((1, *COINS.shape), np.uint8)
    mask[:, 20:90, 10:150] = 1
    viewer.add_labels(mask, name="region", scale=(2, 0.5, 0.5))
    widget, _ = built(viewer, COINS[None], scale=(2, 0.5, 0.5))
    choose(widget, widget.mask, "A layer")
    set_count(widget, 6)
    plain = sw.Recipe(mask={"kind": "input", "name": "m"}, level={"kind": "regions", "count": 6})
    assert np.array_equal(labels_of(widget).data, plain.run(COINS, spacing=0.5, inputs={"m": mask[0]})[None])
    assert labels_of(widget).scale.tolist() == [2, 0.5, 0.5]


def test_stochastic_strength_with_every_kind_of_option(viewer):
    build, _ = built(viewer)
    prior = np.linspace(0.1, 1, COINS.size).reshape(COINS.shape)
    viewer.add_image(prior, name="density")
    widget = dock(viewer, "Stochastic strength")
    strength = partial(strength_of, widget)
    press(widget, widget.run_button)
    assert np.array_equal(strength(), flooded().reevaluate(sw.Germs()).strength_map())
    assert not build.work.outputs.strength.layer.visible

    choose(widget, widget.measure, "Volume")
    for name, typed in {"object_size": "40", "gamma": "2", "radius": "3"}.items():
        type_in(widget, widget[name], typed)
    germs = {"object_size": 40, "measure": "volume", "gamma": 2}
    assert np.array_equal(strength(), flooded().reevaluate(sw.Germs(**germs, radius=3)).strength_map())

    type_in(widget, widget.footprint, "[[1,1,1,1,1]]")
    choose(widget, widget.prior, "A layer")
    choose(widget, widget["name"], "density")
    expected = flooded().reevaluate(sw.Germs(**germs, footprint=np.ones((1, 5)), prior=prior))
    assert np.array_equal(strength(), expected.strength_map())

    type_in(widget, widget.gamma, "-1")
    assert "gamma" in message(widget)
    assert widget.gamma.box.value == "2"


def test_a_chain_is_edited_combined_and_follows_its_parent(viewer):
    build, _ = built(viewer)
    single = dock(viewer, "Stochastic strength")
    press(single, single.run_button)
    widget = dock(viewer, "Chained reevaluation")
    choose(widget, widget.hierarchy, "edges, pass")
    press(widget, widget.run_button)
    volume, ranked, base = sw.Germs(measure="volume"), sw.Extinction(), flooded()

    def shows(hierarchy):
        return np.array_equal(strength_of(widget), hierarchy.strength_map())

    choose(widget, widget.measure, "Volume")
    choose(widget, widget.steps.adder, "Lake depth")
    assert shows(base.reevaluate(volume, ranked))
    press(widget, widget.steps.cards[1][0][1])
    assert shows(base.reevaluate(ranked, volume))
    press(widget, widget.steps.cards[0][0][0])
    assert shows(base.reevaluate(volume))
    press(widget, widget.steps.cards[0][0][3])
    assert len(widget.steps.cards) == 1
    choose(widget, widget.other, "100 germs")
    choose(widget, widget.how, "min")
    assert shows(sw.combine(base.reevaluate(volume), base.reevaluate(sw.Germs()), "min"))

    choose(widget, widget.other, "No other")
    choose(build, build.dissimilarity, "Mean")
    assert shows(sw.Pipeline(COINS).segment(sw.Recipe(dissimilarity="mean")).hierarchy.reevaluate(volume))


def test_changing_a_step_recomputes_only_what_follows(viewer, monkeypatch):
    built(viewer)
    widget = dock(viewer, "Chained reevaluation")
    choose(widget, widget.steps.adder, "Lake depth")
    press(widget, widget.run_button)
    partition, applied, apply = widget.work.result.scene.hierarchy.partition, [], sw.Germs.apply
    monkeypatch.setattr(sw.Germs, "apply", lambda germs, *on: applied.append(germs) or apply(germs, *on))
    choose(widget, widget.attribute, "Area")
    assert applied == []
    type_in(widget, widget["count"], "7")
    assert len(applied) == 1
    assert widget.work.result.scene.hierarchy.partition is partition


def test_hierarchies_with_other_basins_do_not_combine(viewer):
    segmented(viewer, disks())
    build = dock(viewer, "Build hierarchy")
    press(build, build.run_button)
    widget = dock(viewer, "Chained reevaluation")
    widget.other.native.setCurrentIndex(2)
    press(widget, widget.run_button)
    assert "different basins" in message(widget)


@pytest.mark.parametrize("kind", ["rgb", "layers", "axis"])
def test_all_channels_make_one_relief(viewer, kind):
    colors = np.stack([COINS, COINS[::-1], COINS[:, ::-1]])
    if kind == "rgb":
        viewer.add_image(np.moveaxis(colors, 0, -1))
    else:
        viewer.add_image(colors, **({"channel_axis": 0} if kind == "layers" else {"axis_labels": list("cyx")}))
    widget = dock(viewer, "Build hierarchy")
    choose(widget, widget.channel, "together")
    press(widget, widget.run_button)
    assert same_partition(labels_of(widget).data, sw.Recipe().run(colors, channel_axis=0))
