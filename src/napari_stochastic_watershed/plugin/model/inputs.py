"""Keeping up with the layers that a recipe names, and with nuclei that were corrected in other work."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Points
from napari.utils.events import Event

from ...core.cache import Cache
from ...core.feedback import InputError
from ...core.sources import Input, input_names
from ...workflow.recipe import CORRECTED_NUCLEI, Segmented
from ...workflow.series import Series
from ..layers.image import LayerImage
from ..layers.inputs import LayerInput
from ..layers.placement import MOVES


def read_inputs(
    viewer: ViewerModel, source: LayerImage, recipe: Any, former: Mapping[str, Any], on_event: Callable[[Event], None]
) -> dict[str, Any]:
    """What came with saved work, or from a layer that was deleted since, stays."""
    names = input_names(recipe)
    kept = [*names, *[CORRECTED_NUCLEI] * isinstance(recipe.markers, Segmented)]
    inputs = {name: former[name] for name in kept if name in former}
    for name in names:
        own = former.get(name)
        if own is None and name not in viewer.layers:
            raise InputError(f"The recipe needs a layer named {name}. Add one, or choose another in the settings.")
        if own is None or (isinstance(own, LayerInput) and own.source is not source):
            layer = own.layer if own else viewer.layers[name]
            inputs[name] = LayerInput(viewer, layer, source, is_markers=recipe.markers == Input(name=name))
            for event in {"data", "features", "set_data", "paint", *MOVES} & set(layer.events):
                layer.events[event].connect(on_event)
    return inputs


def edited_input(viewer: ViewerModel, former: Any, event: Event) -> LayerInput | None:
    """napari has no one event for all changes: pasting and undoing send only `set_data`, as scrolling does."""
    layer = event.source
    is_halfway = isinstance(layer, Points) and len(layer.features) != len(layer.data)
    if not isinstance(former, LayerInput) or former.layer is not layer or is_halfway or layer not in viewer.layers:
        return None
    new = LayerInput(viewer, layer, former.source, is_markers=former.is_markers)
    has_scrolled, former.view = event.type == "set_data" and new.view != former.view, new.view
    return None if (new.same_points(former) if isinstance(layer, Points) else has_scrolled) else new


class CorrectedNuclei:
    """A snapshot of other work. For a frame it gives the labels, or none at all if they are the recipe's own."""

    def __init__(self, series: Series) -> None:
        self._series, self.varies = replace(series, corrections=dict(series.corrections)), len(series) > 1
        self._known: dict[int, Any] = {}

    def __call__(self, frame: int) -> Any:
        if not self._series.corrections.get(frame):
            return np.zeros(0, np.int32)
        if (labels := self._known.get(frame)) is None:  # with a cache of its own, since any thread may ask
            self._known = {frame: (labels := replace(self._series, cache=Cache()).scene(frame).labels())}
        return labels
