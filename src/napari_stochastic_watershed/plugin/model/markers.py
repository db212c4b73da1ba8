"""A points or labels layer as a segmentation's markers, live."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from napari.layers import Points
from napari.utils.events import disconnect_events

from ...core.markers import BACKGROUND
from ..layers.marks import LABEL, Marks, PointLabels
from ..layers.placement import MOVES
from ..layers.source import Source

NextPoints = Literal["separate", "together", "background"]


class LiveMarkers:
    """Tells `on_change` of each change to the layer. napari has no one event for that, so snapshots are compared."""

    def __init__(self, viewer: Any, layer: Any, on_change: Callable[[Marks], None]) -> None:
        self.viewer, self.layer, self.on_change = viewer, layer, on_change
        self._labels = PointLabels()
        self._last: Marks | None = None
        for name in "data", "features", "set_data", "paint", *MOVES:
            if name in layer.events:
                layer.events[name].connect(self.check)

    def close(self) -> None:
        disconnect_events(self.layer.events, self)

    def check(self) -> None:
        layer, last = self.layer, self._last
        if not isinstance(layer, Points):
            return self.on_change(Marks.of(self.viewer, layer))
        if len(layer.features) != len(layer.data):  # halfway through a change
            return None
        marks = Marks.of(self.viewer, layer, self._labels.of(layer))
        same = last is not None and np.array_equal(marks.data, last.data) and marks.placement.same_as(last.placement)
        if not (same and last is not None and np.array_equal(np.asarray(marks.labels), np.asarray(last.labels))):
            self._last = marks
            self.on_change(marks)
        return None

    def choose_next(self, kind: NextPoints) -> None:
        """What the points that are added from now on stand for."""
        label = self._labels.reserve() if kind == "together" else BACKGROUND if kind == "background" else 0
        self.label_next(label)
        colors = ("black", "white") if label < 0 else ("white", "black")
        self.layer.current_face_color, self.layer.current_border_color = colors
        self.layer.current_symbol = "square" if label > 0 else "disc"

    def label_next(self, label: int) -> None:
        layer = self.layer
        layer.selected_data = set()  # napari would change the selected ones too
        if LABEL not in layer.features:
            layer.features = layer.features.assign(**{LABEL: 0})
        layer.feature_defaults = layer.feature_defaults.assign(**{LABEL: label})


def add_points_layer(viewer: Any, source: Source, name: str) -> Any:
    """An empty layer on the image's own pixels, ready for clicks."""
    layer = viewer.add_points(
        ndim=len(source.shape),
        name=name,
        features={LABEL: np.empty(0, int)},
        feature_defaults={LABEL: 0},
        size=max(1.0, max(source.spatial_shape) / 70),
        border_color="black",
        **source.placement.properties(),
    )
    layer.mode = "add"
    return layer
