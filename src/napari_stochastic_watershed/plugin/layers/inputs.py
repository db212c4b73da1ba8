"""Masks, priors, points and scribbles, from their own layer's coordinates to an image's pixels."""

import math
from functools import cached_property
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points

from ...core.feedback import InputError
from ...core.points import Markers
from ...core.tiles.fields import Box, box_corner, box_shape
from ...core.tiles.grid import Array
from ...core.tiles.lazy import LazyArray
from .image import LayerImage
from .placement import Placement, world_units

#: The feature that gives a point its label: 0 for one of its own, -1 for background.
LABEL = "label"


class LayerInput:
    """A snapshot of a layer, which any thread may call for what the viewer shows of it on a frame of the image."""

    def __init__(self, viewer: ViewerModel, layer: Layer, source: LayerImage, *, is_markers: bool = False) -> None:
        self.layer, self.name, self.source, self.is_markers = layer, layer.name, source, is_markers
        self.placement, self.units, self.view = Placement.of(layer), world_units(viewer), viewer.dims.point
        self.labels = point_labels(layer).of(layer) if isinstance(layer, Points) else None
        self.data: Any = np.array(layer.data, float) if isinstance(layer, Points) else layer.data
        if getattr(layer, "multiscale", False):
            level, layer = min(source.choice.level, len(self.data) - 1), cast(Labels, layer)
            self.data, steps = self.data[level], np.array(layer.downsample_factors[level], float)
            self.placement = self.placement.resampled(((steps - 1) / 2).tolist(), steps.tolist())
        #: Whether frames may differ. As napari shows it, a layer with fewer axes is in all of them.
        self.varies = any(axis >= len(source.shape) - layer.ndim for axis in source.frame_axes)

    @cached_property
    def is_empty(self) -> bool:
        return not (
            len(self.data) if self.labels is not None else not isinstance(self.data, np.ndarray) or self.data.any()
        )

    def same_points(self, other: "LayerInput") -> bool:
        pairs = (self.data, other.data), (self.labels, other.labels)
        return self.placement.same_as(other.placement) and all(np.array_equal(*pair) for pair in pairs)

    def __call__(self, frame: int) -> Any:
        if self.labels is not None:
            return self.points(frame)
        source, count = self.source, len(self.source.space_axes)
        corner, *ends = self._own_pixels(source.in_result(frame, np.eye(count + 1, count, -1)))
        resampled = _Resampled(self.data, corner, np.subtract(ends, corner).T, source.spatial_shape)
        if self.is_markers and not resampled.is_aligned:  # thin strokes would get lost
            return self.points(frame)
        return resampled if source.in_blocks else np.array(resampled)

    def points(self, frame: int) -> Markers:
        """Those in one frame, in its pixels. They may lie outside the image."""
        points, labels, source = self.data, self.labels, self.source
        if labels is None:
            points = np.argwhere(painted := np.asarray(self.data))
            labels = painted[tuple(points.T)].astype(np.int64)
        missing = max(0, len(source.shape) - self.placement.ndim)
        if any(source.shape[axis] > 1 for axis in source.space_axes if axis < missing):
            raise InputError(
                f"The layer {self.name} has {self.placement.ndim} axes, and the image {len(source.shape)}. "
                "Select the image before you add a layer for markers, so that it gets the same axes."
            )
        corner = source.in_result(frame, np.zeros((1, len(source.space_axes))))
        leading = np.tile(source.placement.to_world(corner, self.units)[:, :missing], (len(points), 1))
        pixels = source.placement.to_pixels(
            np.hstack([leading, self.placement.to_world(points, self.units)]), self.units
        )
        here = np.all(np.floor(pixels + 0.5)[:, source.frame_axes] == corner[:, source.frame_axes], axis=1)
        return Markers(pixels[here][:, source.space_axes], labels[here])

    def _own_pixels(self, pixels: Array) -> Array:
        """Along axes that the image lacks, the layer counts where it is in view."""
        world = np.tile(self.view, (len(pixels), 1))
        world[:, -pixels.shape[1] :] = self.source.placement.to_world(pixels, self.units)
        return self.placement.to_pixels(world, self.units).round(9)


class _Resampled(LazyArray):
    """The nearest values of an array at `corner + steps @ index`, and 0 outside it."""

    def __init__(self, data: Any, corner: Array, steps: Array, shape: tuple[int, ...]) -> None:
        self.data, self.corner, self.steps = data, corner, steps.round(9)
        self.shape, self.chunks, self.dtype = shape, shape, np.dtype(data.dtype)
        axes = self.steps.argmax(axis=0)
        self.is_aligned = np.array_equal(self.steps, np.eye(len(corner))[:, axes]) and all(np.diff(axes) > 0)

    def read(self, box: Box) -> Array:
        from scipy.ndimage import affine_transform

        shape, start = box_shape(box), self.corner + self.steps @ box_corner(box)
        reach = self.steps * np.subtract(shape, 1)
        low, high = (
            np.floor(start + side(reach, 0).sum(axis=1) + 0.5).astype(int) for side in (np.minimum, np.maximum)
        )
        part = np.asarray(self.data[tuple(map(slice, low.clip(0), (high + 1).clip(0)))])
        if self.is_aligned and part.size == math.prod(shape):
            return part.reshape(shape)
        extra = part.ndim - len(shape)  # SciPy takes as many axes as it gives
        if part.size == 0:
            return np.zeros(shape, self.dtype)
        part = part.reshape((1,) * -extra + part.shape)
        steps = np.pad(self.steps, ((max(-extra, 0), 0), (max(extra, 0), 0)))
        offset = np.pad(start - low.clip(0), (max(-extra, 0), 0))
        return affine_transform(part, steps, offset, (1,) * extra + shape, order=0, mode="grid-constant").reshape(shape)


class PointLabels:
    """Labels for a layer's points that stay put as others are added, moved or deleted."""

    def __init__(self) -> None:
        self._points, self._own, self._last = np.empty((0, 0)), np.empty(0, np.int64), 0

    def of(self, layer: Points) -> Array:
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


_point_labels = WeakKeyDictionary[Points, PointLabels]()


def point_labels(layer: Points) -> PointLabels:
    return _point_labels.setdefault(layer, PointLabels())
