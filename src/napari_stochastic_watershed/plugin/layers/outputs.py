"""The layers that show results. They are found by reference, so renaming them does no harm."""

import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

import numpy as np
import psutil
from napari.layers import Image, Labels
from napari.utils.colormaps import Colormap
from napari.utils.events import disconnect_events

from ...core.grid import Array
from .placement import Placement, zoom_on_pixels
from .source import Frame, Source
from .views import POINTER, Outlines

_SLICE_OPACITY, _VOLUME_OPACITY = 0.35, 0.9
_ours: WeakSet[Any] = WeakSet()


def is_output(layer: Any) -> bool:
    return layer in _ours


@contextmanager
def keeping_selection(viewer: Any) -> Iterator[None]:
    """napari selects each new layer, after which a click would no longer add a marker."""
    active = viewer.layers.selection.active
    mode = getattr(active, "mode", "pan_zoom")
    yield
    if active is not None and active in viewer.layers and mode != "pan_zoom":
        viewer.layers.selection.active, active.mode = active, mode


class Output:
    """One layer that is added with the first result, and updated after that."""

    def __init__(self, viewer: Any, kind: type, name: str, **style: Any) -> None:
        self.viewer, self.kind, self.name, self.style = viewer, kind, name, style
        self.layer: Any = None
        self._writing = False

    @property
    def is_shown(self) -> bool:
        return self.layer is not None and self.layer in self.viewer.layers

    def put(self, source: Source, frame: Frame, values: Any, *, keep_others: bool = False, **style: Any) -> None:
        """Show one frame: an array, or a whole lazy pyramid. The other frames are cleared unless they are kept."""
        if isinstance(values, list):
            return self.replace(source, values, **style)
        if source.frame_count == 1:
            return self.replace(source, values.reshape(source.shape), **style)
        kept = self.layer.data if keep_others and self.is_shown else None
        if not (isinstance(kept, np.ndarray) and kept.shape == source.shape):
            kept = _blank(source, values.dtype)
        stack = kept.astype(np.promote_types(kept.dtype, values.dtype), copy=False)
        stack[source.index(frame)] = values
        return self.replace(source, stack, **style)

    def replace(self, source: Source, data: Any, **style: Any) -> None:
        is_pyramid = isinstance(data, list)
        if self.is_shown and (self.layer.multiscale, self.layer.ndim) != (
            is_pyramid,
            len(source.shape),
        ):
            self.remove()
        if not self.is_shown:
            return self._add(source, data, style)
        self._writing = True
        try:
            self.layer.data = data
        finally:
            self._writing = False
        for name, value in style.items():
            if getattr(self.layer, name) is not value:
                setattr(self.layer, name, value)
        return None

    def _add(self, source: Source, data: Any, style: dict[str, Any]) -> None:
        options = source.placement.properties() | self.style | style | {"multiscale": isinstance(data, list)}
        if self.kind is Image:
            options["rgb"] = False
        self.layer = self.kind(data, name=self.name, **options)
        _ours.add(self.layer)
        with keeping_selection(self.viewer):
            self.viewer.add_layer(self.layer)

    def move(self, source: Source) -> None:
        if self.is_shown:
            source.placement.apply_to(self.layer)

    def hide(self) -> None:
        if self.is_shown:
            self.layer.visible = False

    def reveal(self) -> None:
        if self.is_shown:
            self.layer.visible = True

    def remove(self) -> None:
        layer, self.layer = self.layer, None
        if layer is not None and layer in self.viewer.layers:
            self.viewer.layers.remove(layer)


def is_vast(source: Source) -> bool:
    """Whether the results of all frames together would crowd the memory."""
    return source.frame_count > 1 and 16 * math.prod(source.shape) > psutil.virtual_memory().total


def _blank(source: Source, dtype: np.dtype[Any]) -> Array:
    """Zeros that take room only where they are written to: if vast, in a temporary file, and wide from the start."""
    if not is_vast(source):
        return np.zeros(source.shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.int32 if dtype.kind in "iu" else dtype, "w+", shape=source.shape)


class LabelsOutput(Output):
    """Labels that the user may paint on. Whoever shows a result must first take in the `strokes` so far."""

    def __init__(self, viewer: Any, name: str, on_paint: Callable[[], None] | None = None, **style: Any) -> None:
        super().__init__(viewer, Labels, name, **{"opacity": _SLICE_OPACITY, "iso_gradient_mode": "smooth", **style})
        #: Goes up with each change that the user makes.
        self.strokes = 0
        self._on_paint = on_paint
        viewer.dims.events.ndisplay.connect(self._suit_view)

    def _add(self, source: Source, data: Any, style: dict[str, Any]) -> None:
        super()._add(source, data, style)
        self._frame_axes = source.frame_axes
        self.layer.events.labels_update.connect(self._painting)
        self.layer.events.paint.connect(self._painted)
        self.layer.events.data.connect(self._given_other_data)
        self._suit_view()

    def hand_over(self) -> None:
        """Leave the layer to the user. The next result gets a new one."""
        layer, self.layer = self.layer, None
        if layer is not None:
            _ours.discard(layer)
            disconnect_events(layer.events, self)
            layer.name = f"{layer.name} (edited)"

    def _suit_view(self) -> None:
        """In a volume, only opaque objects show where they end."""
        if self.is_shown and self.layer.opacity in (_SLICE_OPACITY, _VOLUME_OPACITY):
            self.layer.opacity = _VOLUME_OPACITY if self.viewer.dims.ndisplay == 3 else _SLICE_OPACITY

    def _painting(self) -> None:
        self.strokes += 1

    def _painted(self) -> None:
        self.strokes += 1
        surplus = self.viewer.dims.ndim - self.layer.ndim
        order = [axis - surplus for axis in self.viewer.dims.order if axis >= surplus]
        if self._on_paint is None or set(order[-self.layer.n_edit_dimensions :]) & set(self._frame_axes):
            self.hand_over()  # a stroke through several frames is no correction of one
        else:
            self._on_paint()

    def _given_other_data(self) -> None:
        if not self._writing:
            self.hand_over()


class ContoursOutput(Output):
    """The outlines of a labels layer in a slice: yellow, cyan if corrected, white if locked, and a pink pointer."""

    def __init__(self, viewer: Any, name: str) -> None:
        colors = [(1, 0.9, 0, 0), (1, 0.9, 0, 1), (0.1, 1, 1, 1), (1, 1, 1, 1), (1, 0.17, 0.84, 1)]
        style = {"colormap": Colormap(colors, name="contours"), "contrast_limits": (0, POINTER)}
        super().__init__(viewer, Image, name, **style, projection_mode="none", blending="translucent_no_depth")
        self._outlines = Outlines(None)
        self._wanted = True
        self._placement: Placement | None = None
        self._coarsest: Any = None
        viewer.scene.camera.events.zoom.connect(self._suit_zoom)
        viewer.dims.events.ndisplay.connect(self._suit_view)

    def trace(self, source: Source, labels: Any, kinds: dict[int, int]) -> None:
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
            self.replace(source, pyramid, visible=self.viewer.dims.ndisplay == 2)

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

    def hide(self) -> None:
        self._wanted = False
        super().hide()

    def reveal(self) -> None:
        self._wanted = True
        if self.viewer.dims.ndisplay == 2:
            super().reveal()

    def _suit_view(self) -> None:
        """In a volume, outlines would hide the objects."""
        if self.is_shown and self.viewer.dims.ndisplay == 3:
            self._wanted, self.layer.visible = self.layer.visible, False
        elif self.is_shown:
            self.layer.visible = self._wanted


def strength_output(viewer: Any, name: str) -> Output:
    colors: Array = np.array([(0.3, 0.1, 0.7, 0), (0.8, 0.2, 0.6, 0.6), (1, 0.55, 0.15, 0.9), (1, 1, 0.5, 1)])
    return Output(viewer, Image, name, colormap=Colormap(colors, name="strength"), blending="translucent_no_depth")
