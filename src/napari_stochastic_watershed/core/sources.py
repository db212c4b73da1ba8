"""The kinds of mask, markers and prior."""

from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np

from .context import ChannelName, Context, Source
from .feedback import InputError
from .intensity.thresholds import otsu_threshold
from .points import Markers
from .settings import Amount, Auto, Settings, Share, parts_of, setting
from .tiles.fields import Field, MappedField, UserField

#: Each holds a whole image.
KEPT_SOURCES = 3


class Input(Source):
    """An array that the caller passes under this name: in napari, a layer."""

    kind: Literal["input"] = "input"
    title = "A layer"

    name: str = setting(..., "Layer", "It counts where it is shown.", unit="input")

    def field(self, context: Context) -> Field:
        return UserField.checked(self._given(context), context.grid, f"input {self.name!r}")

    def as_markers(self, context: Context) -> Field | Markers:
        return given if isinstance(given := self._given(context), Markers) else self.field(context)

    def _given(self, context: Context) -> Any:
        if self.name not in context.inputs:
            raise InputError(f"The recipe needs the input {self.name!r}. Pass it, or take it out of the recipe.")
        return context.inputs[self.name]


class Threshold(Source):
    """Where the smoothed image is above a gray value, or below it if `dark`."""

    kind: Literal["threshold"] = "threshold"
    title = "A threshold"
    is_foreground = True

    channel: ChannelName | None = setting(None, "Channel", "The one to threshold.", unit="channel", unset="all")
    sigma: Amount = setting(0.0, "Smoothing", "The smoothing before the threshold.", unit="length")
    value: float | Auto = setting("auto", "Threshold", "In gray values. Auto is Otsu's.", replaces="level")
    #: In place of an automatic `value`: a share of each image's own range.
    level: Share | Auto | None = None
    dark: bool = setting(False, "Take what is darker", "Take what is below the threshold.")

    def resolve(self, context: Context) -> Self:
        if self.value != "auto":
            return self
        own, level = context.on_channel(self.channel), self.level
        if level is None or level == "auto":
            level = own.estimate("Otsu", lambda: otsu_threshold(own.space, self._smoothed(own)), self)
        return self.replace(value=own.intensity.values.low + level * own.intensity.values.span, level=None)

    def field(self, context: Context) -> Field:
        values, compare = context.on_channel(self.channel).intensity.values, np.less if self.dark else np.greater
        level = float(np.clip((float(self.resolve(context).value) - values.low) / values.span, -1, 2))
        return MappedField(lambda own: compare(own, level), self._smoothed(context), dtype=bool)

    def _smoothed(self, context: Context) -> Field:
        image = context.on_channel(self.channel).intensity
        return context.cache.get("sources", (image, self.sigma), lambda: image.smoothed(self.sigma), keep=KEPT_SOURCES)


class Channel(Source):
    """The values of a channel."""

    kind: Literal["channel"] = "channel"
    title = "A channel"

    index: ChannelName = setting(0, "Channel", "Its values are used as they are.", unit="channel")

    def field(self, context: Context) -> Field:
        return context.channel_field(self.index)


class _Given(Source):
    """An array itself. It is no kind of its own, since no file can hold it."""

    read: Callable[[], Any]

    def field(self, context: Context) -> Field:
        return UserField.checked(self.read(), context.grid, "prior")


def as_source(given: Any) -> Any:
    return given if isinstance(given, Source | dict) else _Given(kind="array", read=lambda: given)


def input_names(recipe: Settings) -> list[str]:
    return list({part.name: None for part in parts_of(recipe) if isinstance(part, Input)})
