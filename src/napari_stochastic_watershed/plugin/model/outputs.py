"""The layers of the work on one image."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image

from ...workflow.corrections.state import Constraint
from ..layers.colors import colormap_of
from ..layers.outlines import CORRECTED, LOCKED, ContoursOutput
from ..layers.outputs import LabelsOutput, Output, strength_colors
from .rendering import Rendering

_SPOT_COLORS = colormap_of(np.array([1]), np.array([(1, 0.2, 0.2, 1)]))


class Outputs:
    """Shows renderings, and knows which frames are up to date."""

    def __init__(self, viewer: ViewerModel, on_paint: Callable[[], None] | None, metadata: dict[str, Any]) -> None:
        self.labels = LabelsOutput(viewer, on_paint, metadata=metadata, **({} if on_paint else {"opacity": 0.6}))
        self.contours = ContoursOutput(viewer)
        self.strength = Output(viewer, Image, rgb=False, blending="translucent_no_depth", interpolation2d="linear")
        self.by_kind: dict[str, Output] = {"labels": self.labels, "contours": self.contours, "strength": self.strength}
        self.by_kind |= {kind: LabelsOutput(viewer, opacity=0.8) for kind in ("nuclei", "seeds", "concordance")}
        self.by_kind |= {"cells": LabelsOutput(viewer), "spots": LabelsOutput(viewer, opacity=1.0)}
        #: In place of the usual colors of objects.
        self.colormap: Any = None
        self.filled: set[int] = set()
        #: All that decides the labels of the filled frames, apart from corrections.
        self.settings: Any = None

    def __iter__(self) -> Iterator[Output]:
        return iter(self.by_kind.values())

    def call(self, name: str) -> None:
        """napari's list shortens a name in its middle, so what differs stands at its ends."""
        for kind, output in self.by_kind.items():
            output.call(f"{name} {kind}")

    def show(self, rendering: Rendering, settings: Any, kinds: Collection[str]) -> None:
        """Frames of other settings are cleared."""
        source, frame = rendering.source, rendering.frame
        current = settings == self.settings and self.labels.is_shown and not source.in_blocks
        self.filled, self.settings = {frame, *self.filled} if current else {frame}, settings
        for kind in kinds:
            output, style = self.by_kind[kind], self._style(kind, rendering)
            if kind not in rendering.layers:
                output.restyle(**style)
                continue
            output.put(source, frame, rendering.layers.pop(kind), keep_others=current, **style)
            if "contrast_limits" in style:
                output.layer.contrast_limits_range = style["contrast_limits"]

    def _style(self, kind: str, rendering: Rendering) -> dict[str, Any]:
        if rendering.colormap is None or kind != "strength":
            colormap = _SPOT_COLORS if kind == "spots" else self.colormap or rendering.colormap
            return {"colormap": colormap} if rendering.colormap else {}
        hierarchy = rendering.scene.hierarchy
        strongest, regions = float(np.float32(hierarchy.weights.max(initial=0))) or 1.0, rendering.scene.regions
        style = {"colormap": strength_colors(hierarchy.strength_at(max(regions, 1)) / strongest)}
        return style | ({"contrast_limits": (0.0, strongest)} if kind in rendering.layers else {})

    def recolor(self, rendering: Rendering, colormap: Any) -> None:
        if colormap is not self.colormap:
            self.colormap = colormap
            for kind in "labels", "nuclei", "cells":
                self.by_kind[kind].restyle(**self._style(kind, rendering))

    def outline(self, rendering: Rendering) -> None:
        if self.labels.is_shown:
            selection, marks = self.labels.viewer.layers.selection, rendering.scene.corrections.edits.marks
            was_selected = selection.active is self.labels.layer
            kinds = {mark.label: LOCKED if mark.constraint == Constraint.LOCKED else CORRECTED for mark in marks}
            self.contours.trace(rendering.source, self.labels.layer, {label: kinds[label] for label in kinds if label})
            if was_selected:
                selection.active = self.labels.layer

    def remove(self) -> None:
        for output in self:
            output.remove()
