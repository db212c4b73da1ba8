"""Regenerate the manual's pictures from the sample data.

python docs/make_pictures.py        # needs a display; without one: xvfb-run -a -s "-screen 0 1366x768x24" python ...
"""

import time
from functools import partial
from pathlib import Path

import napari
import numpy as np
import PIL.Image
from qtpy.QtWidgets import QApplication
from skimage import measure
from superqt import QCollapsible

from napari_stochastic_watershed.plugin.demo import show_demo
from napari_stochastic_watershed.plugin.widgets.build import BuildHierarchyWidget
from napari_stochastic_watershed.plugin.widgets.color import ColorSegmentationWidget
from napari_stochastic_watershed.plugin.widgets.reevaluation import StochasticStrengthWidget
from napari_stochastic_watershed.plugin.widgets.segment import open_segment_dock
from napari_stochastic_watershed.workflow import samples
from napari_stochastic_watershed.workflow.corrections.drawing import draw

FOLDER = Path(__file__).parent / "images"
PLUGIN = "napari-stochastic-watershed"


def settle(widget):
    end = time.monotonic() + 0.6
    while widget.status.busy or time.monotonic() < end:
        QApplication.processEvents()
        time.sleep(0.005)
    if widget.status.error:
        raise RuntimeError(widget.status.error)


def save(viewer, widget, name, *, whole=False):
    """Without napari's own panels at the left, unless `whole`."""
    settle(widget)
    picture = PIL.Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
    if not whole:
        canvas, ratio = widget.native.window().centralWidget().geometry(), widget.native.devicePixelRatioF()
        left, top, bottom = (round(ratio * at) for at in (canvas.left() + 8, canvas.top(), canvas.bottom()))
        picture = picture.crop((left, top, picture.width, bottom))
    picture.quantize(256, PIL.Image.Quantize.FASTOCTREE).save(FOLDER / f"{name}.png", optimize=True)


def start(viewer, sample, kind=None, title=""):
    viewer.window.remove_dock_widget("all")
    viewer.dims.ndisplay, viewer.canvas.grid.enabled = 2, False
    viewer.layers.clear()
    viewer.open_sample(PLUGIN, sample)
    return open_segment_dock(viewer) if kind is None else add_dock(viewer, kind, title)


def add_dock(viewer, kind, title):
    widget = kind(viewer)
    viewer.window.add_dock_widget(widget, name=title, tabify=True)
    return widget


def run(viewer, widget):
    widget.run()
    settle(widget)
    viewer.fit_to_view()


def unfold(segment, title, control):
    next(own for own in segment.native.findChildren(QCollapsible) if own.text().endswith(title)).expand()
    settle(segment)
    segment.scroll_area.ensureWidgetVisible(control.native, 0, 190)


def jobs(viewer):
    segment = start(viewer, "cultured_cells")
    segment.image.value = viewer.layers["actin"]
    segment.preset.value, segment.nuclei.value = "cells", "DNA"
    run(viewer, segment)
    save(viewer, segment, "compartments")

    segment = start(viewer, "cultured_cells")
    segment.image.value = viewer.layers["DNA"]
    segment.spots.value, viewer.layers["actin"].visible = "foci", False
    run(viewer, segment)
    unfold(segment, "Cells and spots", segment.spots)
    viewer.scene.camera.zoom *= 2.2
    save(viewer, segment, "foci")

    segment = start(viewer, "colony_plate")
    segment.preset.value = "nuclei"
    segment.work.change(segment.work.recipe.replace(mask={"kind": "region", "ellipses": [(300, 300, 250)]}))
    run(viewer, segment)
    save(viewer, segment, "colonies")

    segment = start(viewer, "dab_tissue")
    run(viewer, segment)
    settle(segment)
    unfold(segment, "Drop or count objects", segment.measurement)
    segment.measurement.value, segment.threshold_use.value = "mean_DAB", "positive above"
    save(viewer, segment, "positives")

    segment = start(viewer, "cells_2d")
    segment.image.value = viewer.layers["membranes"]
    segment.preset.value, viewer.layers["nuclei"].visible = "bright-membranes", False
    run(viewer, segment)
    settle(segment)
    unfold(segment, "Drop or count objects", segment.measurement)
    segment.measurement.value, segment.color_by.value = "neighbors", True
    save(viewer, segment, "neighbors")


def teaching(viewer):
    segment, truth = start(viewer, "bacteria"), samples.bacteria_labels()
    segment.preset.value = "teach"
    run(viewer, segment)
    for label in range(1, 11):
        outline = measure.find_contours(np.pad(truth == label, 1), 0.9)[0] - 1
        segment.work.act(partial(draw, pen="object", path=outline))
    for start_at in (20, 20), (420, 30), (230, 425):
        stroke = np.add(start_at, [(0, 0), (12, 14)])
        segment.work.act(partial(draw, pen="background", path=stroke))
    save(viewer, segment, "examples")
    segment.teach.clicked.emit()
    save(viewer, segment, "taught")


def main():
    viewer = napari.Viewer()
    viewer.theme = "dark"
    viewer.window.set_geometry(0, 0, 1366, 740)
    segment = show_demo(viewer)
    settle(segment)
    viewer.fit_to_view()
    save(viewer, segment, "segment", whole=True)

    segment.level.value = 0.9
    settle(segment)
    editor = segment.corrections.editor
    editor.review_next()
    settle(segment)
    while editor.doubt.is_shown or min(editor.doubt.pixels[0]) < 150 or max(editor.doubt.pixels[0]) > 430:
        editor.decide(keep=True)
        settle(segment)
    viewer.scene.camera.zoom *= 0.6
    save(viewer, segment, "review")

    jobs(viewer)
    teaching(viewer)

    segment = start(viewer, "nuclei_3d")
    viewer.dims.ndisplay, viewer.scene.camera.angles = 3, (10, 25, -20)
    run(viewer, segment)
    save(viewer, segment, "volume")

    build = start(viewer, "nuclei_2d", BuildHierarchyWidget, "Build hierarchy")
    run(viewer, build)
    germs = add_dock(viewer, StochasticStrengthWidget, "Stochastic strength")
    germs.level.value = 60
    run(viewer, germs)
    for control, value in (germs.measure, "volume"), (germs.radius, 2):
        germs.keep_button.clicked.emit()
        control.value = value
        settle(germs)
    germs.side_by_side.value = True
    build.work.outputs.strength.layer.visible = False
    viewer.fit_to_view()
    save(viewer, germs, "compare")

    color = start(viewer, "stained_tissue", ColorSegmentationWidget, "Color segmentation")
    run(viewer, color)
    save(viewer, color, "color")
    viewer.close()


if __name__ == "__main__":
    main()
