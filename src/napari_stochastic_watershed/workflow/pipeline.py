"""One image and what has been computed from it, so that a changed recipe recomputes only what follows the change."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from ..blocks.driver import Blocks, BlockSpace
from ..core.cache import Cache
from ..core.channel_names import ChannelNames
from ..core.context import Context
from ..core.feedback import InputError
from ..core.hierarchy.build import BYTES_PER_PIXEL
from ..core.intensity.opacity import image_channels
from ..core.points import Markers
from ..core.sources import Input
from ..core.tiles.fields import Field
from ..core.tiles.grid import Grid, Spacing, as_array, spatial_shape
from ..core.tiles.space import Space

Result = TypeVar("Result", covariant=True)


class Runnable(Protocol[Result]):
    """A recipe."""

    def resolve(self, context: Context) -> Self: ...
    def segment(self, context: Context) -> Result: ...
    def cut(self, context: Context) -> Field: ...


Resolved = TypeVar("Resolved", bound=Runnable[Any])


class Pipeline:
    """For one thread at a time. A lazy image runs in blocks.

    `inputs` holds the arrays, or `Markers`, that `Input` sources name. They may be replaced or edited at any time.
    Pixels are outside the mask where `opacity` is 0: by default the last of four trailing channels, if it looks so.
    """

    def __init__(
        self,
        image: Any,
        *,
        spacing: Spacing = None,
        channel_axis: int | None = None,
        channel_names: Sequence[str] = (),
        inputs: Mapping[str, Any] | None = None,
        blocks: Blocks | None = None,
        opacity: Any = "auto",
    ) -> None:
        self.image, self.channel_axis, self.inputs = as_array(image), channel_axis, dict(inputs or {})
        self.grid = Grid.of(spatial_shape(self.image.shape, channel_axis), spacing)
        in_memory = blocks is None and isinstance(self.image, np.ndarray)
        self.space = Space(self.grid) if in_memory else BlockSpace(self.grid, blocks or Blocks())
        self.space.require_pixels(BYTES_PER_PIXEL)
        self.channels = image_channels(
            self.image,
            self.space,
            channel_axis,
            None if len(channel_names) == 4 and isinstance(opacity, str) else opacity,
        )
        self.names = ChannelNames(channel_names or [""] * len(self.channels))
        if len(self.names) != len(self.channels):
            raise InputError(f"There are {len(self.names)} channel names for {len(self.channels)} channels.")
        #: Where tables place the image, as `measure_objects` takes it.
        self.placement: dict[str, Any] = {}
        self.cache = Cache()
        self._seen: dict[str, tuple[Any, int]] = {}

    def run(self, recipe: Runnable[Any]) -> Any:
        return self.space.result(recipe.cut(self.context()))

    def resolve(self, recipe: Resolved) -> Resolved:
        """The same recipe with a number for every "auto" and channel. It gives the same labels on this image."""
        return recipe.resolve(self.context())

    def segment(self, recipe: Runnable[Result]) -> Result:
        """All that the recipe finds, from which the labels can be read."""
        return recipe.segment(self.context())

    def context(self, channel: int | str | None = None) -> Context:
        former, self._seen = self._seen, {name: (value, _checksum(value)) for name, value in self.inputs.items()}
        for name in former.keys() | self._seen.keys():
            (old, old_sum), (new, new_sum) = (own.get(name, (None, 0)) for own in (former, self._seen))
            if new is not old or new_sum != old_sum:
                self.cache.forget(Input(name=name))
        return Context(self.space, self.channels, self.names, self.inputs, self.cache, self.placement).on_channel(
            channel
        )


def _checksum(value: Any) -> int:
    """What is lazy or read-only is trusted to stay as it is."""
    if isinstance(value, Markers):
        return _checksum(np.append(value.points, () if value.labels is None else value.labels))
    return (
        zlib.crc32(np.ascontiguousarray(value).data) if isinstance(value, np.ndarray) and value.flags.writeable else 0
    )
