"""Choosing an image layer, the roles of its axes, its resolution and its channel."""

from collections.abc import Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from napari.layers import Labels
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QGridLayout, QWidget

from ...core.feedback import InputError
from ..layers.origin import FileFacts, file_facts
from ..layers.roles import UNKNOWN, channel_names, guess_roles, layer_shape, sibling_channels
from ..layers.source import Source
from ..model.runner import Status
from ..model.units import Calibration
from ..model.workspace import Workspace
from .basics import ACCENT, LayerChoice, Rows, button, choice, empty, offer, shrinking, wrapped

_ROLES = {UNKNOWN: "choose…", "z": "depth", "t": "time", "c": "channels", "p": "planes", "y": "y", "x": "x"}
_AXES_TIP = "What each axis is, with its length. Depth makes a volume; time points and planes are segmented one by one."
_OWN = -1


class SourcePanel(Rows):
    #: Another layer is chosen.
    switched = Signal()
    #: The same layer is to be read in another way.
    edited = Signal()
    #: The layer, which was in pixels, has got its file's pixel size.
    calibrated = Signal()

    def __init__(self, workspace: Workspace, status: Status, *, with_channel: bool = True) -> None:
        super().__init__()
        self._workspace, self._status, self._with_channel = workspace, status, with_channel
        self._roles: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
        self._facts: FileFacts | None = None
        self.layers = LayerChoice(workspace.viewer, lambda layer: layer in workspace.images())
        self.add("Image", self.layers, "The layer to segment.")
        self.axes: list[Any] = []
        self._axes = self.add("Axes", QWidget(), _AXES_TIP)
        self._grid = QGridLayout(self._axes)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(4)
        self.level = self.add("Resolution", choice([], self._edit), "The level of the pyramid that is segmented.")
        self.channel = self.add("Channel", choice([], self._edit), "The channel in which the contours are found.")
        tip = "napari has opened the file in pixels. Give the layer the pixel size that the file states."
        self.calibrate = self.add("Pixel size", shrinking(button("", tip, self._calibrate)))
        self.layers.changed.connect(self._switch)
        for event in "inserted", "removed":
            workspace.viewer.layers.events[event].connect(self._show_channels)
        if (active := workspace.viewer.layers.selection.active) in workspace.images():
            self.layers.choose(active)
        self._switch()

    @property
    def layer(self) -> Any:
        return self.layers.layer

    @property
    def roles(self) -> str:
        roles = self._roles.get(self.layer, "")
        return roles if len(roles) == self.layer.ndim else guess_roles(self.layer)

    def calibration(self) -> Calibration:
        return Calibration.of(self.layer, self.roles)

    def siblings(self) -> list[Any]:
        return sibling_channels(self.layer, self._workspace.images())

    def source(self, channels: Sequence[Any] | None = None) -> Source:
        """With these layers as its channels; by default those that came from the same image."""
        if self.layer is None:
            if any(isinstance(layer, Labels) for layer in self._workspace.viewer.layers):
                raise InputError(
                    "There is no image. If napari has opened it as labels, right-click it and choose Convert to Image."
                )
            raise InputError("There is no image. Open one, or try File > Open Sample > Stochastic Watershed.")
        channels = self.siblings() if channels is None else channels
        return Source(self.layer, self.roles, channels=channels, level=self.level.value or 0)

    def channel_index(self, source: Source) -> int | None:
        """As a recipe names the chosen channel."""
        if len(source.channel_names) == 1:
            return None
        return source.channels.index(source.layer) if self.channel.value == _OWN else self.channel.value

    def show_source(self, source: Source, channel: int | None) -> None:
        """Go back to the choices with which the layer was segmented."""
        self._roles[source.layer] = source.roles
        self.layers.choose(source.layer)
        self._show_axes()
        self.level.value = source.level
        self.show_channel(channel)

    def show_channel(self, channel: int | None) -> None:
        self._show_channels()
        wanted = channel if channel in self.channel.choices else self.channel.choices[0]
        self.channel.value = wanted

    def _switch(self) -> None:
        layer, self._facts = self.layer, None
        shapes = [] if layer is None else [layer_shape(layer, level) for level in range(len(layer.level_shapes))]
        offer(self.level, [(" × ".join(map(str, shape)), level) for level, shape in enumerate(shapes)] or [("", 0)], 0)
        self.show_row(self.level, len(shapes) > 1)
        self.show_row(self.calibrate, False)
        self._show_axes()
        self._show_channels(reset=True)
        if layer is not None and layer.source.path:
            ask = partial(file_facts, layer.source.path, shapes[0], rgb=layer.rgb)
            self._workspace.runner.submit(ask, partial(self._learn, id(layer)), self._status, title="Reading the file")
        self.switched.emit()

    def _learn(self, asked_for: int, facts: FileFacts | None) -> None:
        layer = self.layer
        if facts is None or id(layer) != asked_for:
            return
        if facts.roles is not None and UNKNOWN in self.roles:
            self._roles[layer] = facts.roles
            self._show_axes()
            self._show_channels(reset=True)
        if facts.scale is not None and set(facts.scale) != {1} and all(step == 1 for step in layer.scale):
            self._facts = facts
            self.calibrate.setText(f"Use {facts.pixel_size}")
            self.show_row(self.calibrate, True)

    def _calibrate(self) -> None:
        if self._facts is not None:
            for layer in self.siblings():
                layer.scale, layer.units = self._facts.scale, self._facts.units
            self._workspace.viewer.fit_to_view()
        self.show_row(self.calibrate, False)
        self.calibrated.emit()

    def _show_axes(self) -> None:
        empty(self._grid)
        self.axes = []
        self.show_row(self._axes, self.layer is not None and self.layer.ndim > 2)
        if self.layer is None or self.layer.ndim <= 2:
            return
        roles, shape = self.roles, layer_shape(self.layer)
        for axis, (role, length) in enumerate(zip(roles, shape, strict=True)):
            options = [
                (f"{title} ({length})", its) for its, title in _ROLES.items() if its != UNKNOWN or role == UNKNOWN
            ]
            box = choice(options, partial(self._set_role, axis))
            box.value = role
            box.native.setToolTip(wrapped(_AXES_TIP))
            if role == UNKNOWN:
                box.native.setStyleSheet(f"QComboBox {{ border: 1px solid {ACCENT.name()} }}")
            # Only the last two, which are y and x as a rule, are short enough to share a row.
            last_row = len(roles) - 2
            self._grid.addWidget(
                box.native, min(axis, last_row), max(0, axis - last_row), 1, 2 if axis < last_row else 1
            )
            self.axes.append(box)

    def _set_role(self, axis: int, role: str) -> None:
        roles = list(self.roles)
        if role in "czyx" and role in roles:
            roles[roles.index(role)] = UNKNOWN
        roles[axis] = role
        self._roles[self.layer] = "".join(roles)
        self._show_axes()
        self._show_channels(reset=True)
        self._status.say()
        if UNKNOWN not in roles:
            self.edited.emit()

    def _show_channels(self, *, reset: bool = False) -> None:
        layer = self.layer
        options: list[tuple[str, int | None]] = [("This layer", _OWN)]
        if layer is not None and (layer.rgb or "c" in self.roles):
            options = [(name.capitalize(), index) for index, name in enumerate(channel_names(layer, self.roles))]
            options.insert(0 if layer.rgb else len(options), ("All together", None))
        elif layer is not None and (count := len(self.siblings())) > 1:
            options.append((f"All {count} channels together", None))
        # The next image of a series keeps the channel, but none starts with the mean of its channels.
        former = self.channel.value if self.channel.choices else None
        offer(self.channel, options, options[0][1] if reset and former is None else former)
        self.show_row(self.channel, self._with_channel and len(options) > 1)

    def _edit(self, _: Any) -> None:
        self.edited.emit()
