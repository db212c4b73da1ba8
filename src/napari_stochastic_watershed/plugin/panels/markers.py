"""A layer of points or scribbles as live markers."""

from typing import Any

from napari.layers import Labels, Points

from ...workflow.recipe import MarkersOnly
from ..layers.outputs import is_output
from ..model.markers import LiveMarkers, add_points_layer
from ..model.segmentation import Segmentation
from .basics import LayerChoice, Rows, button, choice, row

_NEXT = [("Each its own object", "separate"), ("Together one new object", "together"), ("Background", "background")]


def can_mark(layer: Any) -> bool:
    return isinstance(layer, Points | Labels) and not is_output(layer)


class MarkersPanel(Rows):
    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = viewer
        self.segmentation: Segmentation | None = None
        self._live: LiveMarkers | None = None
        self.layers = LayerChoice(viewer, can_mark, "None")
        self.new = button("New", "Add a points layer on the image, and click to place markers.", self._add_layer)
        tip = "Regions with different markers never merge. The labels follow as you add, move or delete them."
        self.add("Markers", row(self.layers, self.new), tip)
        self.next = self.add("Next points", choice(_NEXT, self._choose_next), "What the next clicks stand for.")
        self.layers.changed.connect(self._connect)
        self._connect()
        self.setEnabled(False)

    def show_segmentation(self, segmentation: Segmentation | None) -> None:
        self.setEnabled(segmentation is not None)
        if segmentation is not self.segmentation:
            self.segmentation = None
            name = segmentation and segmentation.marks and segmentation.marks.name
            self.layers.choose(next((layer for layer in self.viewer.layers if layer.name == name), None))
            self.segmentation = segmentation
            self._connect()

    def _add_layer(self) -> None:
        if self.segmentation is not None:
            self.layers.choose(
                add_points_layer(self.viewer, self.segmentation.source, f"{self.segmentation.name} markers")
            )

    def _choose_next(self, kind: Any) -> None:
        if self._live is not None:
            self._live.choose_next(kind)
            self.viewer.layers.selection.active, self._live.layer.mode = self._live.layer, "add"

    def _connect(self) -> None:
        if self._live is not None:
            self._live.close()
        segmentation, layer, self._live = self.segmentation, self.layers.layer, None
        self.show_row(self.next, isinstance(layer, Points))
        if segmentation is not None and layer is not None:
            if segmentation.marks is None:
                segmentation.set_recipe(segmentation.recipe.replace(level=MarkersOnly()))
            self._live = LiveMarkers(self.viewer, layer, segmentation.set_marks)
            self._live.check()
        elif segmentation is not None and segmentation.marks is not None:
            segmentation.set_marks(None)
