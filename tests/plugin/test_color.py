"""The Color segmentation dock, in a real window."""

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from plugin.driving import choose, click, dock, labels_of, levels_of, press, type_in, unfold

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.workflow import samples

TISSUE = samples.stained_tissue().data[:200, 150:400]


def classes_panel(widget):
    return next(panel for panel in widget.panels if hasattr(panel, "plots"))


def classified(viewer):
    image, widget = viewer.add_image(TISSUE, name="tissue", scale=(0.5, 0.5)), dock(viewer, "Color segmentation")
    press(widget, widget.run_button)
    for title in "Markers", "Options":
        unfold(widget, title)
    return widget, image


def test_classes_with_their_shares_plots_and_stages(viewer):
    widget, image = classified(viewer)
    expected, labels = sw.segment_colors(TISSUE, 3, spacing=0.5), viewer.layers["tissue labels"]
    assert np.array_equal(labels.data, expected.labels)
    assert np.array_equal(labels.extent.world, image.extent.world)
    assert [widget[f"share_{k}"].value.split()[0] for k in (1, 2, 3)] == [
        f"{np.mean(labels.data == k):.1%}" for k in (1, 2, 3)
    ]
    assert [len(plot.canvas.dividers) + 1 for plot in classes_panel(widget).plots[:3]] == [
        len(each.intervals) for each in expected.histograms
    ]
    for name, box in widget.stages.items():
        press(widget, box)
        assert np.array_equal(viewer.layers[f"tissue {name}"].data, getattr(expected, name))
    type_in(widget, widget.classes, "2")
    assert labels.data.max() == len(classes_panel(widget).lines) == 2
    type_in(widget, widget.classes, "1")
    assert "2" in widget.status.error


def test_channel_layers_make_the_color(viewer):
    viewer.add_image(TISSUE, channel_axis=-1)
    widget = dock(viewer, "Color segmentation")
    widget.image.value = viewer.layers[0]
    widget.channels.value = list(viewer.layers[:2])
    press(widget, widget.run_button)
    assert np.array_equal(widget.labels_layer.data, sw.segment_colors(TISSUE[..., :2], 3).labels)


def test_clicked_points_replace_the_seeds(viewer):
    widget, image = classified(viewer)
    viewer.fit_to_view()
    automatic = widget.labels_layer.data
    press(widget, widget.new_markers)
    choose(widget, widget.marker_mode, "alone")
    for label, former in (1, 3), (2, 2), (3, 1):
        depth = distance_transform_edt(np.pad(automatic == former, 1))[1:-1, 1:-1]
        choose(widget, widget.next_points, f"Class {label}")
        click(widget, image, np.unravel_index(depth.argmax(), depth.shape))
    classes = widget.labels_layer.data
    assert [np.bincount(automatic[classes == label]).argmax() for label in (1, 2, 3)] == [3, 2, 1]


@pytest.mark.parametrize("space", ["as they are", "Lab"])
def test_a_class_is_split_into_objects_in_one_action(viewer, space):
    widget, _ = classified(viewer)
    choose(widget, widget.space, space)
    nuclei = widget.labels_layer.data == 1
    press(widget, widget.split_1)
    segment = viewer.window.dock_widgets["Segment (Stochastic Watershed)"]
    press(segment, segment.run_button)
    objects = labels_of(segment).data
    assert np.array_equal(objects > 0, nuclei)
    assert objects.max() > levels_of(segment).fewest
    assert np.array_equal(segment.recipe.run(TISSUE, spacing=0.5, channel_axis=-1), objects)
