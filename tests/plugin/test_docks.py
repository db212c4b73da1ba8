"""What holds for every dock."""

import numpy as np
import pytest

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from magicgui.widgets import Container
from plugin.driving import dock, level_panel, pause, press, settle, strength_of
from plugin.scenes import disks
from qtpy.QtWidgets import QAbstractButton, QComboBox, QLineEdit
from superqt import QCollapsible
from test_docs import ROOT, blocks

import napari_stochastic_watershed as sw
from napari_stochastic_watershed import io
from napari_stochastic_watershed.core.settings import Amount, setting
from napari_stochastic_watershed.core.steps.chain import Step

DOCKS = ["Segment", "Build hierarchy", "Stochastic strength", "Chained reevaluation", "Color segmentation"]


def started(viewer, name, **options):
    image = viewer.add_image(disks(), **{"name": "image", **options})
    if name in DOCKS[2:4]:
        (build := dock(viewer, "Build hierarchy")).run()
        build.wait()
    widget = dock(viewer, name)
    if name not in DOCKS[2:4]:
        widget.image.value = image
    widget.run()
    widget.wait()
    return widget


@pytest.mark.parametrize("name", DOCKS)
def test_it_is_a_container_that_fits_a_small_screen_and_explains_itself(viewer, name):
    widget = started(viewer, name)
    viewer.layers[0].name = "a very long name, as microscopes make them " * 3
    assert isinstance(widget, Container)
    sections = widget.native.findChildren(QCollapsible)
    for section in sections:
        section.expand()
    settle(widget)
    pause(0.05)
    assert widget.native.window().height() <= 768
    assert widget.scroll_area.widget().minimumSizeHint().width() <= widget.min_width - 20
    for own in [] if name == DOCKS[-1] else [level_panel(widget).handle, widget.object_count.native]:
        assert own.visibleRegion().boundingRect() == own.rect()
    for control in (
        each for kind in (QAbstractButton, QComboBox, QLineEdit) for each in widget.native.findChildren(kind)
    ):
        explained = control
        while not explained.toolTip() and explained is not widget.native:
            explained = explained.parentWidget()
        is_plumbing = control.parentWidget() in sections or not control.isVisibleTo(widget.native)
        assert explained is not widget.native or is_plumbing, control


@pytest.mark.parametrize("name", DOCKS[1:4])
def test_the_hierarchy_docks_save_what_they_show(viewer, name, tmp_path):
    widget = started(viewer, name, scale=(0.5, 0.5), units=("µm", "µm"))
    for kind, suffix in ("labels", "tif"), ("strength", "tif"), ("recipe", "toml"):
        widget.save(kind, tmp_path / f"{kind}.{suffix}")
    widget.wait()
    strength = io.read_image(tmp_path / "strength.tif")
    assert np.array_equal(strength.data, strength_of(widget))
    assert strength.spacing == (0.5, 0.5)
    assert np.array_equal(io.read_image(tmp_path / "labels.tif").data, widget.labels_layer.data)
    assert np.array_equal(sw.Recipe.load(tmp_path / "recipe.toml").run(disks(), spacing=0.5), widget.labels_layer.data)


def test_one_step_is_the_same_in_both_reevaluation_docks(viewer):
    single, chain = started(viewer, "Stochastic strength"), dock(viewer, "Chained reevaluation")
    chain.hierarchy.value = single.hierarchy.value
    press(chain, chain.run_button)
    assert np.array_equal(strength_of(chain), strength_of(single))


def test_kept_results_stand_side_by_side_under_the_names_of_their_settings(viewer):
    widget, base = started(viewer, "Stochastic strength"), sw.Pipeline(disks()).segment(sw.Recipe()).hierarchy
    assert [layer.name for layer in viewer.layers if layer.visible] == ["image", "area, 100 germs (image) strength"]
    for name, value in ("measure", "volume"), ("radius", 3):
        press(widget, widget.keep_button)
        widget[name].value = value
        widget.wait()
    widget.side_by_side.value = True
    expected = {
        "area, 100 germs": sw.Germs(),
        "volume, 100 germs": sw.Germs(measure="volume"),
        "radius 3, volume, 100 germs": sw.Germs(measure="volume", radius=3),
    }
    assert viewer.canvas.grid.enabled
    assert sum(layer.visible for layer in viewer.layers) == 2 + len(expected)
    for name, germs in expected.items():
        assert np.array_equal(viewer.layers[f"{name} (image) strength"].data, base.reevaluate(germs).strength_map())
    widget.side_by_side.value = False
    assert sum(layer.visible for layer in viewer.layers) == 2


def test_long_names_stay_apart_in_a_list(viewer):
    for end in "DAPI", "GFP":
        viewer.add_image(disks(), name=f"2026-03-01 plate 4 well B07 field 2 {end}")
    box = dock(viewer, "Segment").image.native
    assert [box.itemText(at)[:20].split()[-1] for at in range(2)] == ["DAPI", "GFP"]


def test_a_new_step_is_one_class(viewer, monkeypatch, tmp_path):
    monkeypatch.setattr(Step, "kinds", dict(Step.kinds))

    class Ceiling(Step):
        """No contour is stronger than this."""

        kind: str = "ceiling"
        title = "Ceiling"
        reach: Amount = setting(0.25, "Highest weight", "A test's own.", unit="length")

        def apply(self, hierarchy, context):
            return hierarchy.reweighted(np.minimum(hierarchy.weights, self.reach))

    widget = started(viewer, "Chained reevaluation", scale=(0.5, 0.5), units=("µm", "µm"))
    widget.steps.adder.value = "ceiling"
    widget.reach.value = 0.125
    widget.save("recipe", tmp_path / "own.toml")
    widget.wait()
    assert (strength_of(widget).max(), widget.reach.label, widget.reach.unit.value) == (0.125, "Highest weight", "µm")
    recipe = sw.Recipe.load(tmp_path / "own.toml")
    assert (recipe.steps[-1], recipe.unit) == (Ceiling(0.125), "µm")


def test_the_manual_s_script_runs(viewer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (script,) = blocks(ROOT / "docs" / "widgets.md", "python")
    exec(script, names := {"viewer": viewer})
    recipe = sw.Recipe.preset("nuclei").replace(object_size=9, level={"kind": "strength", "value": 0.4})
    assert np.array_equal(names["labels"], recipe.run(names["layer"].data, spacing=0.32))
    assert len((tmp_path / "objects.csv").read_text("utf-8").splitlines()) == len(np.unique(names["labels"]))
