"""The layers that show results. They are found by reference, so renaming them does no harm."""

import math
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakSet

import numpy as np
import psutil
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from napari.utils.colormaps import Colormap
from napari.utils.events import disconnect_events

from ...core.tiles.grid import Array
from .image import LayerImage

_SLICE_OPACITY, _VOLUME_OPACITY = 0.35, 0.9
_ours = WeakSet[Layer]()


def is_output(layer: Layer) -> bool:
    return layer in _ours


class Output:
    """One layer that is added with the first result, and updated after that."""

    def __init__(self, viewer: ViewerModel, kind: type[Image | Labels], **style: Any) -> None:
        self.viewer, self.kind, self.style = viewer, kind, style
        self.layer: Any = None
        self.is_wanted, self._writing = True, False
        #: The name that we chose, and what napari made of it.
        self._name = self._unique_name = ""
        viewer.dims.events.ndisplay.connect(self.suit_view)

    @property
    def is_shown(self) -> bool:
        return self.layer is not None and self.layer in self.viewer.layers

    def call(self, name: str) -> None:
        """Unless the user has chosen a name."""
        if self.is_shown and name != self._name and self.layer.name == self._unique_name:
            self.layer.name = name
            self._unique_name = self.layer.name
        self._name = name

    def put(self, source: LayerImage, frame: int, values: Any, *, keep_others: bool, **style: Any) -> None:
        """Show one frame: an array, or a whole lazy pyramid. The other frames are cleared unless they are kept."""
        if isinstance(values, list) or source.frame_count == 1:
            return self.replace(source, values if isinstance(values, list) else values.reshape(source.shape), **style)
        stack = self.layer.data if keep_others and self.is_shown else _blank(source, values.dtype)
        if not np.can_cast(values.dtype, stack.dtype):
            stack = stack.astype(values.dtype)
        stack[source.index(frame)] = values
        return self.replace(source, stack, **style)

    def replace(self, source: LayerImage, data: Any, **style: Any) -> None:
        if self.is_shown and (self.layer.multiscale, self.layer.ndim) != (isinstance(data, list), len(source.shape)):
            self.remove()
        if not self.is_shown:
            return self._add(source, data, style)
        self._writing = True
        try:
            self.layer.data = data
        finally:
            self._writing = False
        return self.restyle(**style)

    def restyle(self, **style: Any) -> None:
        for name, value in style.items():
            if self.is_shown and getattr(self.layer, name) is not value:
                setattr(self.layer, name, value)

    def _add(self, source: LayerImage, data: Any, style: dict[str, Any]) -> None:
        options = source.placement.properties() | self.style | style | {"multiscale": isinstance(data, list)}
        self.layer = self.kind(data, name=self._name, visible=self.is_wanted, **options)
        _ours.add(self.layer)
        active: Any = self.viewer.layers.selection.active
        mode = getattr(active, "mode", "pan_zoom")
        self.viewer.add_layer(self.layer)
        if mode != "pan_zoom":  # napari has selected the new layer, so that a click would no longer add a marker
            self.viewer.layers.selection.active, active.mode = active, mode
        self._unique_name = self.layer.name
        show_name(self.layer, self.viewer.canvas.grid.enabled)
        self.suit_view()

    def suit_view(self) -> None:
        """Adapt to a slice or a volume."""

    def reveal(self, wanted: bool = True) -> None:
        self.is_wanted = wanted
        self.restyle(visible=wanted)
        self.suit_view()

    def remove(self) -> None:
        layer, self.layer = self.layer, None
        if layer is not None and layer in self.viewer.layers:
            self.viewer.layers.remove(layer)


def _blank(source: LayerImage, dtype: np.dtype[Any]) -> Any:
    """Zeros that take room only where they are written to. Those that would crowd the memory are compressed."""
    if 16 * math.prod(source.shape) <= psutil.virtual_memory().total:
        return np.zeros(source.shape, dtype)
    import zarr

    chunks = tuple(length if axis in source.space_axes[-2:] else 1 for axis, length in enumerate(source.shape))
    return zarr.zeros(source.shape, chunks=chunks, dtype=np.int32 if dtype.kind in "iu" else dtype)


class LabelsOutput(Output):
    """Labels that the user may paint on. Whoever shows a result must first take in the `strokes` so far."""

    def __init__(self, viewer: ViewerModel, on_paint: Callable[[], None] | None = None, **style: Any) -> None:
        super().__init__(viewer, Labels, **{"opacity": _SLICE_OPACITY, "iso_gradient_mode": "smooth", **style})
        #: Goes up with each change that the user makes, and where the view was then.
        self.strokes, self.painted_at = 0, viewer.dims.point
        self._on_paint, self.keys = on_paint, dict[Any, Any]()
        #: Our columns in the layer's features and the frame that they are of; and each frame's other columns.
        self._measured: tuple[list[str], int] = [], 0
        self._annotations: dict[int, Any] = {}

    def _add(self, source: LayerImage, data: Any, style: dict[str, Any]) -> None:
        super()._add(source, data, style)
        self._frame_axes = source.frame_axes
        for key, action in self.keys.items():
            self.layer.bind_key(key, action, overwrite=True)
        self.layer.events.labels_update.connect(self._painting)
        self.layer.events.paint.connect(self._painted)
        self.layer.events.data.connect(self._given_other_data)

    def show_table(self, frame: int, table: Mapping[str, Array] | None) -> None:
        """As the layer's features; None while it is out of date. Columns that the user has added stay, by label."""
        import pandas as pd

        features, (ours, former) = self.layer.features, self._measured
        if "index" in features and len(added := features.columns.difference(["index", *ours], sort=False)):
            added = features.set_index("index")[added]
            self._annotations[former] = added.combine_first(self._annotations.get(former, added))[added.columns]
        elif ours:
            self._annotations.pop(former, None)
        self._measured = list(table or ()), frame
        if table is not None:
            features = pd.DataFrame(table).rename(columns={"label": "index"})
            if frame in self._annotations:
                own = self._annotations[frame]
                features = features.merge(own, "left", left_on="index", right_index=True, suffixes=("", "_mine"))
            self.layer.features = features
        elif len(features.columns):
            self.layer.features = None

    def hand_over(self) -> None:
        """Leave the layer to the user. The next result gets a new one."""
        if (layer := self.layer) is not None:
            self.let_go()
            layer.name = f"{layer.name} (edited)"

    def let_go(self) -> None:
        layer, self.layer = self.layer, None
        if layer is not None:
            _ours.discard(layer)
            disconnect_events(layer.events, self)
            layer.keymap.clear()

    def suit_view(self) -> None:
        """In a volume, only opaque objects show where they end."""
        if self.is_shown and self.layer.opacity in (_SLICE_OPACITY, _VOLUME_OPACITY):
            self.layer.opacity = _VOLUME_OPACITY if self.viewer.dims.ndisplay == 3 else _SLICE_OPACITY

    def _painting(self) -> None:
        self.strokes, self.painted_at = self.strokes + 1, self.viewer.dims.point

    def _painted(self) -> None:
        self._painting()
        surplus = self.viewer.dims.ndim - self.layer.ndim
        order = [axis - surplus for axis in self.viewer.dims.order if axis >= surplus]
        if self._on_paint is None or set(order[-self.layer.n_edit_dimensions :]) & set(self._frame_axes):
            self.hand_over()  # a stroke through several frames is no correction of one
        else:
            self._on_paint()

    def _given_other_data(self) -> None:
        if not self._writing:
            self.hand_over()


def strength_colors(level: float) -> Colormap:
    """Contours shine on black by their strength: in gray up to this share of the strongest, and in gold above it."""
    shares = np.linspace(0, 1, 256)[:, None]
    tints = np.where(shares > level, (1, 0.82, 0.2), (0.8, 0.85, 0.9))
    return Colormap(tints * np.where(shares > level, 0.35 + 0.65 * shares, shares) ** 0.6, name="strength")


def user_images(viewer: ViewerModel) -> list[Image]:
    return [layer for layer in viewer.layers if isinstance(layer, Image) and not is_output(layer)]


def show_name(layer: Layer, wanted: bool) -> None:
    """On the canvas, small enough for a cell of the grid."""
    layer.name_overlay.update({"visible": wanted, "font_size": 8})
