"""Points and scribbles, from their own layer's coordinates to an image's pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Points

from ...core.feedback import InputError
from ...core.grid import Array
from ...core.markers import Markers
from .placement import Placement, world_units
from .source import Frame, Source

#: The feature that gives a point its label: 0 for one of its own, -1 for background.
LABEL = "label"


@dataclass(frozen=True, eq=False)
class Marks:
    """A snapshot of a points layer with a label for each point, or of a labels layer. Any thread may use it."""

    name: str
    data: Any
    labels: Array | None
    placement: Placement
    units: Sequence[Any] | None

    @classmethod
    def of(cls, viewer: Any, layer: Any, labels: Array | None = None) -> "Marks":
        if isinstance(layer, Points):
            data, labels = np.array(layer.data, float), np.arange(1, len(layer.data) + 1) if labels is None else labels
        else:
            data = layer.data[0] if layer.multiscale else layer.data
        return cls(layer.name, data, labels, Placement.of(layer), world_units(viewer))

    def in_frame(self, source: Source, frame: Frame) -> Markers | Array | None:
        """As `Hierarchy.cut` takes them; None if the frame has none. Scribbles on the image's grid stay an image."""
        if self.labels is None and self.data.shape == source.shape and self.placement.same_as(source.placement):
            scribbles = np.array(self.data[source.index(frame)])
            return scribbles if scribbles.any() else None
        points = self.points(source, frame)
        return points if len(points.points) else None

    def points(self, source: Source, frame: Frame) -> Markers:
        """Those in one frame, in its pixels. They may lie outside the image."""
        points, labels = self.data, self.labels
        if labels is None:
            painted = np.asarray(self.data)
            points = np.argwhere(painted)
            labels = painted[tuple(points.T)].astype(np.int64)
        missing = max(0, len(source.shape) - self.placement.ndim)
        if any(source.shape[axis] > 1 for axis in source.space_axes if axis < missing):
            raise InputError(
                f"The layer {self.name} has {self.placement.ndim} axes, and the image {len(source.shape)}. "
                "Select the image before you add a layer for markers, so that it gets the same axes."
            )
        # As napari shows them, marks with fewer axes are in every frame.
        corner = source.placement.to_world(source.in_result(frame, [[0] * len(source.space_axes)]), self.units)
        world = np.hstack([np.tile(corner[:, :missing], (len(points), 1)), self.placement.to_world(points, self.units)])
        pixels = source.placement.to_pixels(world, self.units)
        here = np.all(np.floor(pixels[:, source.frame_axes] + 0.5) == frame, axis=1)
        return Markers(pixels[here][:, source.space_axes], labels[here])


class PointLabels:
    """Labels for a layer's points that stay put as others are added, moved or deleted."""

    def __init__(self) -> None:
        self._points, self._own, self._last = np.empty((0, 0)), np.empty(0, np.int64), 0

    def of(self, layer: Any) -> Array:
        """A point's `label` feature, or a number of its own where that is missing or 0."""
        points = np.array(layer.data, float)
        given = np.zeros(len(points))
        if LABEL in layer.features and layer.features[LABEL].dtype.kind in "iuf":
            given = np.nan_to_num(layer.features[LABEL].to_numpy(float))
        if len(points) != len(self._points):
            known = dict(zip(map(bytes, self._points), self._own.tolist(), strict=True))
            self._own = np.array([known.pop(bytes(point), 0) for point in points], np.int64)
        self._last = max(self._last, int(given.max(initial=0)))
        new = (given == 0) & ((self._own == 0) | np.isin(self._own, given))
        self._own[new] = self._last + 1 + np.arange(np.count_nonzero(new))
        self._points, self._last = points, self._last + int(np.count_nonzero(new))
        return np.where(given == 0, self._own, given)

    def reserve(self) -> int:
        """A label that no point has had."""
        self._last += 1
        return self._last
