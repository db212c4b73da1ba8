import subprocess
import sys

import npe2
import pytest

NAME = "napari-stochastic-watershed"
WIDGETS = ["Segment", "Build hierarchy", "Stochastic strength", "Chained reevaluation", "Color segmentation"]


@pytest.fixture(scope="module")
def manifest():
    return npe2.PluginManifest.from_distribution(NAME)


def test_all_widgets_are_in_the_segment_menu(manifest, screen):
    manifest.validate_imports()
    widgets, menus = manifest.contributions.widgets, manifest.contributions.menus
    assert [widget.display_name for widget in widgets] == WIDGETS
    assert [item.command for item in menus["napari/layers/segment"]] == [widget.command for widget in widgets]


@pytest.mark.parametrize(
    ("key", "axes"), [("nuclei_2d", [2]), ("nuclei_3d", [3]), ("cells_2d", [2, 2]), ("stained_tissue", [2])]
)
def test_samples_open_calibrated(model, key, axes):
    npe2.PluginManager.instance().discover()
    layers = model.open_sample(NAME, key)
    assert [layer.ndim for layer in layers] == axes
    assert all(str(layer.units[-1]) == "micrometer" and layer.rgb == (key == "stained_tissue") for layer in layers)


def test_the_model_imports_no_qt():
    package = "napari_stochastic_watershed.plugin"
    code = f"import sys, {package}.files, {package}.model.editor, {package}.model.preview; print('qtpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
