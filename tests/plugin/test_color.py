"""The Color segmentation dock, in a real window."""

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

pytest.importorskip("qtpy.QtWidgets", exc_type=ImportError)

from plugin.driving import choose, click, dock, labels_of, press, type_in

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.workflow import samples

TISSUE = samples.stained_tissue().data[:200, 150:400]


def classified(viewer):
    image, widget = viewer.add_image(TISSUE, name="tissue", scale=(0.5, 0.5)), dock(viewer, "Color segmentation")
    press(widget, widget.run_button)
    widget.section.toggle.setChecked(True)
    return widget, image


def test_classes_with_their_shares_plots_and_stages(viewer):
    widget, image = classified(viewer)
    expected, labels = sw.segment_colors(TISSUE, 3, spacing=0.5), viewer.layers["tissue classes"]
    assert np.array_equal(labels.data, expected.labels)
    assert np.array_equal(labels.extent.world, image.extent.world)
    assert [label.text() for label in widget.results.shares] == [f"{np.mean(labels.data == k):.1%}" for k in (1, 2, 3)]
    assert [len(plot.dividers) + 1 for plot in widget.results.plots[:3]] == [
        len(each.intervals) for each in expected.histograms
    ]
    for name, box in widget.extras.items():
        press(widget, box.native)
        assert np.array_equal(viewer.layers[f"tissue {name}"].data, getattr(expected, name))
    type_in(widget, widget.count, "2")
    assert labels.data.max() == len(widget.results.shares) == 2
    type_in(widget, widget.count, "1")
    assert "2" in widget.status.error


def test_channel_layers_make_the_color(viewer):
    viewer.add_image(TISSUE, channel_axis=-1)
    widget = dock(viewer, "Color segmentation")
    widget.source.layers.choose(viewer.layers[0])
    press(widget, widget.channels[viewer.layers[2]].native)
    press(widget, widget.run_button)
    assert np.array_equal(widget.classes.labels.layer.data, sw.segment_colors(TISSUE[..., :2], 3).labels)


def test_clicked_points_replace_the_seeds(viewer):
    widget, image = classified(viewer)
    viewer.fit_to_view()
    automatic = widget.classes.labels.layer.data
    press(widget, widget.new_markers)
    choose(widget, widget.mode, "Replace")
    for label, former in (1, 3), (2, 2), (3, 1):
        depth = distance_transform_edt(np.pad(automatic == former, 1))[1:-1, 1:-1]
        choose(widget, widget.next_class, f"Class {label}")
        click(widget, image, np.unravel_index(depth.argmax(), depth.shape))
    classes = widget.classes.labels.layer.data
    assert [np.bincount(automatic[classes == label]).argmax() for label in (1, 2, 3)] == [3, 2, 1]


@pytest.mark.parametrize("space", ["as they are", "Lab"])
def test_a_class_is_split_into_objects_in_one_action(viewer, space):
    widget, _ = classified(viewer)
    choose(widget, widget.space, space)
    nuclei = widget.classes.labels.layer.data == 1
    press(widget, widget.results.split_buttons[0])
    segment = viewer.window.dock_widgets["Segment (Stochastic Watershed)"]
    press(segment, segment.run_button)
    objects = labels_of(segment).data
    assert np.array_equal(objects > 0, nuclei)
    assert objects.max() > segment.cut.levels.fewest
    if space == "as they are":
        assert np.array_equal(segment.portable_recipe().run(TISSUE, spacing=0.5, channel_axis=-1), objects)
