"""Choosing an image layer, the roles of its axes, its pixel size, its resolution and its channels."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

from magicgui.widgets import Select
from napari.layers import Image

from ...core.feedback import InputError
from ...io.record import SPACE
from ...io.stored import UNKNOWN
from ...io.units import unit_symbol
from ...workflow.recipe import Recipe
from ..controls.basics import Choice, Entry, Rows, row, told_apart, wrapped
from ..layers.image import LayerChoice
from ..layers.outputs import user_images
from ..layers.placement import Placement, calibrate
from ..layers.roles import FRAMES, layer_shape, possible_channels
from ..model.channels import offered_channels, on_choice
from ..model.work import Work
from .dock import Dock, Panel

_ROLES = {UNKNOWN: "choose…", "z": "depth", "t": "time", "c": "channels", "p": "planes", "y": "y", "x": "x"}
_AXES_TIP = "What each axis is, with its length. Depth makes a volume; time points and planes are segmented one by one."
_SCOPES = [("The frame in view", False), ("All frames", True)]


class ImagePanel(Panel):
    def __init__(self, dock: Dock, choose: Callable[[Image | None], None]) -> None:
        status, self._shown = dock.status, cast(Any, None)
        self.layer = Choice(status, "Image", "The layer to segment.", choose, "image")
        self.roles = Rows(labels=False, label="Axes", tooltip=wrapped(_AXES_TIP), name="axes")
        tip = "The width of a pixel. Sizes and tables are in its unit."
        self.pixel = Entry(status, "Pixel size", tip, partial(self._calibrate, "yx"), "pixel_size")
        tip = "The distance from one plane to the next."
        self.depth = Entry(status, "Plane distance", tip, partial(self._calibrate, "z"), "plane_distance")
        tip = "The level of the pyramid that is segmented."
        self.level = Choice(status, "Resolution", tip, lambda level: self._read(level=level), "resolution")
        tip = "Select the layers that are this image's channels. All of them are measured."
        self.layers = Select(
            choices=lambda _: self._possible(), label="Channel layers", tooltip=wrapped(tip), name="channels"
        )
        self.own = Choice(
            status, "Channel", "The channel in which the contours are found.", self._choose_channel, "channel"
        )
        tip = "Other frames are segmented as you go to them, or all of them in the background."
        self.scope = Choice(status, "Run on", tip, self._choose_scope, "all_frames", _SCOPES)
        super().__init__(
            dock, self.layer, self.roles, self.pixel, self.depth, self.level, self.layers, self.own, self.scope
        )
        self.layers.max_height = 62
        self.layers.native.setSelectionMode(self.layers.native.SelectionMode.MultiSelection)
        self.layers.changed.connect(self._choose_layers)

    def display(self, work: Work) -> None:
        choice, images, channel = work.choice, user_images(work.viewer), getattr(work.recipe, "channel", None)
        shown = choice, channel, work.all_frames, [(image.name, image.units, *image.scale) for image in images]
        if shown == self._shown:
            return
        former, self._shown = self._shown and self._shown[0], shown
        self.layer.display(choice and choice.layer, [(image.name, image) for image in images])
        roles = choice.roles if choice else ""
        self.scope.display(work.all_frames)
        self.scope.visible, self.roles.visible = bool(set(roles) & set(FRAMES)), len(roles) > 2
        self.pixel.visible, self.depth.visible = choice is not None, "z" in roles
        self.level.visible = choice is not None and choice.layer.multiscale
        self.own.visible = choice is not None and len(choice.channel_names) > 1 and isinstance(work.recipe, Recipe)
        with self.layers.changed.blocked():
            self.layers.reset_choices()
            self.layers.value, self.layers.visible = list(choice.channels if choice else ()), len(self._possible()) > 1
        if choice is None:
            return
        if not former or (former.layer, former.roles) != (choice.layer, roles):
            boxes = [self._role_box(choice, axis) for axis in range(len(roles))]
            self.roles.refill([*boxes[:-2], row(*boxes[-2:])])  # y and x, as a rule, are short enough to share a row
        shapes = [layer_shape(choice.layer, level) for level in range(len(choice.layer.level_shapes))]
        self.level.display(choice.level, [(" × ".join(map(str, shape)), at) for at, shape in enumerate(shapes)])
        channels = (
            offered_channels(choice, work.viewer) if choice.has_own_channels else [("This layer", choice.layer.name)]
        )
        self.own.display(channel, [*channels, ("All together", None)])
        placement = Placement.of(choice.layer)
        for entry, axis in (self.pixel, len(roles) - 1), (self.depth, roles.find("z")):
            step, unit = abs(float(placement.scale[axis])), placement.unit(axis)
            entry.display(step if unit or step != 1 else None, "unknown", unit or ("µm" if step == 1 else ""))

    def _possible(self) -> list[tuple[str, Image]]:
        choice = self._shown and self._shown[0]
        layers = possible_channels(choice.layer, choice.roles, user_images(self.dock.viewer)) if choice else []
        return told_apart([(layer.name, layer) for layer in layers])

    def _role_box(self, choice: LayerChoice, axis: int) -> Choice:
        role, length = choice.roles[axis], layer_shape(choice.layer)[axis]
        options = [(f"{title} ({length})", own) for own, title in _ROLES.items() if own != UNKNOWN or role == UNKNOWN]
        box = Choice(self.dock.status, "", _AXES_TIP, partial(self._choose_role, axis), f"axis_{axis}", options)
        box.display(role)
        box.native.setProperty("asking", role == UNKNOWN)
        return box

    def _read(self, **changes: Any) -> None:
        if (work := self.dock.work).choice is not None:
            choice = replace(work.choice, **changes)
            work.change(on_choice(work.recipe, choice) if "roles" in changes else None, choice)

    def _choose_role(self, axis: int, role: str) -> None:
        roles = self._shown[0].roles
        roles = roles.replace(role, UNKNOWN) if role in "czyx" else roles
        self._read(roles=roles[:axis] + role + roles[axis + 1 :])

    def _choose_layers(self) -> None:
        with self.dock.status.reporting():
            chosen, self._shown = self.layers.value, (*self._shown[:-1], None)
            self._read(channels=tuple(layer for _, layer in self._possible() if layer in chosen))

    def _choose_channel(self, channel: int | str | None) -> None:
        self.dock.work.change(self.dock.work.recipe.replace(channel=channel))

    def _choose_scope(self, all_frames: bool) -> None:
        self.dock.work.all_frames = all_frames
        self.dock.work.change()

    def _calibrate(self, roles: str, size: Any) -> None:
        """Axes that had no size yet get the same, so that a stack is never part pixels and part micrometers."""
        if not (size is None or (isinstance(size, int | float) and 0 < size < math.inf)):
            raise InputError(f"The size is {size}. Type a number above 0.")
        layer, own = self._shown[0].layer, self._shown[0].roles
        scale, units = list(layer.scale), list(layer.units)
        for axis, role in enumerate(own):
            is_new = scale[axis] == 1 and unit_symbol(str(units[axis])) is None
            if role in roles or (role in SPACE and (is_new or size is None)):
                scale[axis], units[axis] = size or 1.0, "pixel" if size is None else "µm" if is_new else units[axis]
        calibrate(self.dock.viewer, layer, scale, units)
        self.dock.display()
