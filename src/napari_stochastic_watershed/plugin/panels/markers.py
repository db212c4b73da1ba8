"""A layer of points or scribbles as live markers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points

from ...core.levels import Level, MarkersOnly
from ...core.points import BACKGROUND
from ...core.sources import Input
from ...workflow.recipe import ColorRecipe, Recipe, without_markers
from ..controls.basics import Choice, button, row, wrapped
from ..layers.inputs import LABEL, LayerInput, point_labels
from ..layers.outputs import is_output
from ..model.work import Work
from .dock import Dock, Panel

#: What the next points stand for: their label, or None for a new one that they share.
NEXT_OBJECTS = [("Each its own object", 0), ("Together one object", None), ("Background", BACKGROUND)]


def marker_layers(viewer: ViewerModel) -> list[tuple[str, Layer]]:
    return [(own.name, own) for own in viewer.layers if isinstance(own, Points | Labels) and not is_output(own)]


class MarkersPanel(Panel):
    def __init__(
        self, dock: Dock, next_points: Callable[[], list[tuple[str, int | None]]] = lambda: NEXT_OBJECTS
    ) -> None:
        tip, status = "Points or scribbles. The labels follow as you add, move or delete them.", dock.status
        self.layer = Choice(status, "", tip, self._choose, "markers")
        new = button(status, "New", "Add a points layer on the image, and click on it.", self._add, name="new_markers")
        self.next = Choice(
            status, "Next points are", "What the next clicks stand for.", self._choose_next, "next_points"
        )
        super().__init__(dock, row(self.layer, new, label="Markers", tooltip=wrapped(tip)), self.next)
        self._next_points, self._next, new.max_width = next_points, next_points()[0][1], 50
        #: The level from before the first marker, which comes back when there is none left.
        self._level: Level | None = None

    def display(self, work: Work) -> None:
        given = work.inputs.get(getattr(work.recipe.markers, "name", ""))
        layer = getattr(given, "layer", None)
        self.enabled, self.next.visible = work.is_running, isinstance(layer, Points)
        self.layer.display(layer, [("None", None), *marker_layers(work.viewer)])
        self.next.display(self._next, self._next_points())
        if layer is not None and layer not in work.viewer.layers:
            self._choose(None)
        elif (
            isinstance(given, LayerInput)
            and isinstance(work.recipe, Recipe)
            and given.is_empty == (self._level is not None)
        ):
            level, self._level = (self._level, None) if given.is_empty else (MarkersOnly(), work.recipe.level)
            work.change(work.recipe.replace(level=level))
            work.bring_to_front("labels")

    def _choose(self, layer: Layer | None) -> None:
        work, level, self._level = self.dock.work, self._level, None
        recipe = without_markers(work.recipe, level)
        work.change(recipe if layer is None else recipe.replace(markers=Input(name=layer.name)))

    def _add(self) -> None:
        source, is_class = self.dock.work.source, isinstance(self.dock.work.recipe, ColorRecipe)
        style = {"size": max(1.0, max(source.spatial_shape) / (35 if is_class else 70)), "border_color": "black"}
        options: Any = style | source.placement.properties() | {"features": {LABEL: np.empty(0, int)}}
        options["text"] = {"string": f"{{{LABEL}}}", "color": "black", "size": 8} if is_class else None
        layer = Points(ndim=len(source.shape), name="markers", feature_defaults={LABEL: 0}, **options)
        self._choose(self.dock.viewer.add_layer(layer))
        self._choose_next(self._next)

    def _choose_next(self, label: int | None) -> None:
        layer, self._next = self.layer.value, label
        layer.selected_data = set()  # napari would change the selected ones too
        if LABEL not in layer.features:
            layer.features = layer.features.assign(**{LABEL: 0})
        own = point_labels(layer).reserve() if label is None else label
        layer.feature_defaults = layer.feature_defaults.assign(**{LABEL: own})
        layer.current_face_color, layer.current_border_color = ("black", "white") if own < 0 else ("white", "black")
        layer.current_symbol = "square" if label is None else "disc"
        self.dock.viewer.layers.selection.active, layer.mode = layer, "add"
        self.next.display(label)
