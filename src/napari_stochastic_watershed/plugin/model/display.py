"""The layers of one segmentation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.utils.events import disconnect_events

from ...workflow.recipe import Segmented
from ..layers.outputs import ContoursOutput, LabelsOutput, Output, strength_output
from ..layers.source import Frame, Source
from .engine import Choices, Result

#: The key under which the labels layer's metadata names its segmentation, for the writer of saved work.
TOKEN = "stochastic_watershed_id"


class Display:
    """Shows results, and knows which frames are up to date."""

    def __init__(self, viewer: Any, name: str, token: str, on_paint: Callable[[], None]) -> None:
        self.labels = LabelsOutput(viewer, f"{name} labels", on_paint, metadata={TOKEN: token})
        self.nuclei = LabelsOutput(viewer, f"{name} nuclei", opacity=0.8)
        self.contours = ContoursOutput(viewer, f"{name} contours")
        self.strength = strength_output(viewer, f"{name} strength")
        self.filled: set[Frame] = set()
        self._choices: Choices | None = None
        self._kinds: dict[int, int] = {}

    @property
    def outputs(self) -> tuple[Output, ...]:
        return self.labels, self.nuclei, self.contours, self.strength

    def show(self, result: Result, *, live: bool = True) -> None:
        """Frames from other choices are cleared. The result's arrays pass to the layers."""
        source, frame, layers = result.choices.pipelines.source, result.frame, result.layers
        current = result.choices == self._choices and self.labels.is_shown
        self.filled = {frame, *self.filled} if current and not result.choices.pipelines.in_blocks else {frame}
        self._choices, colors = result.choices, {"colormap": result.colormap} if live else {}
        if "labels" in layers:
            self.labels.put(source, frame, layers.pop("labels"), keep_others=current, **colors)
        if "nuclei" in layers:
            self.nuclei.put(source, frame, layers.pop("nuclei"), keep_others=current, **colors)
        elif not isinstance(result.scene.recipe.markers, Segmented):
            self.nuclei.remove()
        elif live and self.nuclei.is_shown and self.nuclei.layer.colormap is not result.colormap:
            self.nuclei.layer.colormap = result.colormap
        if "strength" in layers:
            limits = 0.0, float(np.float32(result.scene.hierarchy.weights.max(initial=0))) or 1.0
            style = {"contrast_limits": limits} if live else {}
            self.strength.put(source, frame, layers.pop("strength"), keep_others=current, **style)
            if live:
                self.strength.layer.contrast_limits_range = limits
        if live:
            self._kinds = result.kinds

    def outline(self, source: Source) -> None:
        if self.labels.is_shown:
            selection = self.labels.viewer.layers.selection
            was_selected = selection.active is self.labels.layer
            self.contours.trace(source, self.labels.layer, self._kinds)
            if was_selected:
                selection.active = self.labels.layer

    def forget_choices(self) -> None:
        self._choices = None

    def let_go(self) -> None:
        """Leave the layers as they are now, and stop reacting to them."""
        if self.labels.layer is not None:
            disconnect_events(self.labels.layer.events, self.labels)
