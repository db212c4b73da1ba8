"""What a part of a recipe is applied to."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from .cache import Cache, Value
from .channel_names import ChannelNames
from .feedback import InputError
from .hierarchy.build import Dissimilarity
from .intensity.channels import Intensity
from .points import Markers
from .settings import Auto, Index, Part
from .tiles.fields import Field
from .tiles.grid import Grid
from .tiles.space import Space

ChannelName = Index | str

#: In pixels. Beyond these, sizes mean nothing, and their powers overflow.
_LEAST_SIZE, _GREATEST_SIZE = 1e-3, 1e12
_MOST_ESTIMATES = 256


class Source(Part):
    """An image beside the one that is segmented: a mask, markers, or a density of germs."""

    #: Whether, as a mask, it is the objects themselves, and not just where to look for them.
    is_foreground: ClassVar[bool] = False

    def resolve(self, context: "Context") -> Self:
        """With a number for every "auto"."""
        return self

    @abstractmethod
    def field(self, context: "Context") -> Field: ...

    def as_markers(self, context: "Context") -> Field | Markers:
        return self.field(context)


@dataclass(frozen=True, eq=False)
class Context:
    """One image, what has been computed from it, and those of a recipe's settings that its parts share."""

    space: Space
    channels: Sequence[Field] = ()
    names: ChannelNames = field(default_factory=ChannelNames)
    #: The arrays, or `Markers`, that `Input` sources name.
    inputs: Mapping[str, Any] = field(default_factory=dict)
    cache: Cache = field(default_factory=Cache)
    channel: int | None = None
    mask: Source | None = None
    object_size: float | None = None
    dissimilarity: Dissimilarity = "pass"

    @property
    def grid(self) -> Grid:
        return self.space.grid

    def on_channel(self, channel: int | str | None) -> "Context":
        """The image alone, without a recipe's settings."""
        index = None if channel is None else self.names.find(channel)
        return Context(self.space, self.channels, self.names, self.inputs, self.cache, index)

    @property
    def intensity(self) -> Intensity:
        """The channel, or all, scaled to 0..1."""
        if not self.channels:
            raise InputError("This step reads the image, which a hierarchy does not hold. Put it in a recipe.")
        chosen = self.channels if self.channel is None else [self.channels[self.channel]]
        return self.estimate("intensity", lambda: Intensity.of(self.space, chosen))

    def estimate(self, name: str, compute: Callable[[], Value], *settings: Hashable) -> Value:
        """Something small that depends on the channel and these settings alone."""
        return self.cache.get(name, (self.channel, *settings), compute, keep=_MOST_ESTIMATES)

    def size(self, given: float | Auto = "auto") -> float:
        """An object size, for which "auto" is the recipe's."""
        size = self.object_size if given == "auto" else given
        if size is None:
            raise InputError('"auto" takes the object size from a recipe. Give a number, or put the step in one.')
        if not _LEAST_SIZE <= size / self.grid.finest_step <= _GREATEST_SIZE:
            raise InputError(f"The object size {size:g} is {size / self.grid.finest_step:g} pixels. Give a real one.")
        return size
