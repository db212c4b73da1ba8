"""The contours of a labels layer, worked out only for the pixels that napari asks for."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image
from napari.utils.colormaps import Colormap

from ...core.tiles.fields import Box, box_corner
from ...core.tiles.grid import Array
from ...core.tiles.lazy import LazyArray
from .image import LayerImage
from .outputs import Output
from .placement import Placement, zoom_on_pixels
from .pyramids import PyramidLevel, axis_strides, level_strides, spread, thinned

PLAIN, CORRECTED, LOCKED, POINTER = 1, 2, 3, 4
_FRONT, _BACK = slice(None, -1), slice(1, None)
_WIDEST = 4


@dataclass
class Outlines:
    """The contours of a labels layer. Each level outlines thinned labels, so its lines stay whole when zoomed out."""

    #: An array, or a pyramid from `lazy_pyramid`.
    labels: Any
    #: `CORRECTED` or `LOCKED` for the labels that stand out.
    kinds: dict[int, int] = field(default_factory=dict)
    #: Rows of pixel coordinates that are drawn over the contours.
    pointer: Array | None = None
    #: The screen pixels that one of the image's takes.
    zoom: float = math.inf

    def width(self, stride: int) -> int:
        """In a level's pixels. A line no wider than a screen pixel would break into dots."""
        return min(math.floor(1.02 / (self.zoom * stride)) + 1, _WIDEST)

    def pyramid(self, source: LayerImage) -> list[LazyArray]:
        def level(number: int, strides: tuple[int, ...], axes: list[int]) -> LazyArray:
            shape = thinned(source.shape, strides)
            return PyramidLevel(shape, np.uint8, lambda box: self._read(number, strides, shape, axes, box))

        return [level(at, axis_strides(source, by), source.space_axes) for at, by in enumerate(level_strides(source))]

    def _read(self, level: int, strides: tuple[int, ...], shape: tuple[int, ...], axes: list[int], box: Box) -> Array:
        across = [axis for axis in axes if box[axis].stop - box[axis].start > 1]
        width = self.width(max(strides))
        outer = tuple(
            slice(max(side.start - width, 0), min(side.stop + width, shape[axis])) if axis in across else side
            for axis, side in enumerate(box)
        )
        is_pyramid = isinstance(self.labels, list)
        labels = self.labels[level][outer] if is_pyramid else np.ascontiguousarray(self.labels[spread(outer, strides)])
        kinds, emphasis = np.zeros(labels.shape, np.uint8), self._emphasis(labels)
        for axis in across:
            values, marked, own = (each.swapaxes(0, axis) for each in (labels, kinds, emphasis))
            # One pixel wide, on the side of the earlier label: so on the background, where it hides no small object.
            for near, far in (_FRONT, _BACK), (_BACK, _FRONT):
                line = (values[near] < values[far]).view(np.uint8)
                np.maximum(
                    marked[near], line * np.maximum(own[near], own[far]) if self.kinds else line, out=marked[near]
                )
        if self.pointer is not None:
            spots = self.pointer // strides - box_corner(outer)
            kinds[tuple(spots[np.all((spots >= 0) & (spots < kinds.shape), axis=1)].T)] = POINTER
        for axis in across * (width - 1):
            marked = kinds.swapaxes(0, axis)
            marked[_BACK] = np.maximum(marked[_BACK], marked[_FRONT])
        return kinds[tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))]

    def _emphasis(self, labels: Array) -> Array:
        if not self.kinds:
            return labels
        table = np.full(max(self.kinds) + 2, PLAIN, np.uint8)
        table[list(self.kinds)] = list(self.kinds.values())
        return table.take(labels, mode="clip")


class ContoursOutput(Output):
    """The outlines of a labels layer in a slice: yellow, cyan if corrected, white if locked, and a pink pointer."""

    def __init__(self, viewer: ViewerModel) -> None:
        colors = [(1, 0.9, 0, 0), (1, 0.9, 0, 1), (0.1, 1, 1, 1), (1, 1, 1, 1), (1, 0.17, 0.84, 1)]
        style = {"colormap": Colormap(colors, name="contours"), "contrast_limits": (0, POINTER)}
        super().__init__(viewer, Image, **style, projection_mode="none", blending="translucent_no_depth")
        self._outlines = Outlines(None)
        self._placement: Placement | None = None
        self._coarsest: Any = None
        viewer.scene.camera.events.zoom.connect(self._suit_zoom)

    def trace(self, source: LayerImage, labels: Any, kinds: dict[int, int]) -> None:
        self._placement, self._outlines.zoom = source.placement, zoom_on_pixels(self.viewer, source.placement)
        self._outlines.labels, self._outlines.kinds = list(labels.data) if labels.multiscale else labels.data, kinds
        if self.is_shown and tuple(self.layer.level_shapes[0]) == source.shape:
            self._redraw()
        else:
            self.remove()
            pyramid: list[Any] = self._outlines.pyramid(source)
            # napari reads the coarsest level of a 2D pyramid only once, so that one is an array, written to in place.
            self._coarsest = pyramid[-1] if len(source.shape) == 2 else None
            if self._coarsest is not None:
                pyramid[-1] = np.array(self._coarsest)
            self.replace(source, pyramid)

    def _redraw(self) -> None:
        if self._coarsest is not None:
            self.layer.data[-1][...] = self._coarsest[...]
        self.layer.refresh(thumbnail=False, extent=False, highlight=False)

    def _suit_zoom(self) -> None:
        if self.is_shown and self._placement is not None:
            strides = 2**self.layer.data_level, 2 ** (len(self.layer.data) - 1)
            widths = list(map(self._outlines.width, strides))
            self._outlines.zoom = zoom_on_pixels(self.viewer, self._placement)
            if list(map(self._outlines.width, strides)) != widths:
                self._redraw()

    def point_at(self, pixels: Array) -> None:
        if len(pixels) or self._outlines.pointer is not None:
            self._outlines.pointer = pixels.astype(np.int64) if len(pixels) else None
            if self.is_shown:
                self._redraw()

    def suit_view(self) -> None:
        """In a volume, outlines would hide the objects."""
        if self.is_shown:
            self.layer.visible = self.is_wanted and self.viewer.dims.ndisplay == 2
