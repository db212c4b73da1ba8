"""What a part of a recipe is applied to."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from .cache import Cache, Value
from .channel_names import STAINS, ChannelNames
from .feedback import InputError
from .hierarchy.build import Dissimilarity
from .intensity.channels import Intensity
from .intensity.opacity import full_scale
from .intensity.specimen import specimen_mask
from .intensity.stains import stain_field
from .points import Markers
from .settings import Auto, Index, Part
from .tiles.fields import Field, masked
from .tiles.grid import Grid
from .tiles.reductions import value_range
from .tiles.space import Space

ChannelName = Index | str

#: In pixels. Beyond these, sizes mean nothing, and their powers overflow.
_LEAST_SIZE, _GREATEST_SIZE = 1e-3, 1e12
_MOST_ESTIMATES = 256


class Source(Part):
    """An image beside the one that is segmented: a mask, markers, or a density of germs."""

    #: Whether, as a mask, it is the objects themselves, and not just where to look for them.
    is_foreground: ClassVar[bool] = False
    #: Whether, as markers, it is whole objects, such as the nuclei of the cells that grow from them.
    are_objects: ClassVar[bool] = False

    def resolve(self, context: "Context") -> Self:
        """With a number for every "auto"."""
        return self

    @abstractmethod
    def field(self, context: "Context") -> Field: ...

    def as_markers(self, context: "Context") -> Field | Markers:
        return self.field(context)

    def own_channel(self) -> int | str | None:
        """That of its objects."""

    def object_size(self) -> float | None:
        """That of its objects, once it is resolved."""


@dataclass(frozen=True, eq=False)
class Context:
    """One image, what has been computed from it, and those of a recipe's settings that its parts share."""

    space: Space
    channels: Sequence[Field] = ()
    names: ChannelNames = field(default_factory=ChannelNames)
    #: The arrays, or `Markers`, that `Input` sources name.
    inputs: Mapping[str, Any] = field(default_factory=dict)
    cache: Cache = field(default_factory=Cache)
    #: Where tables place the image, as `measure_objects` takes it.
    placement: Mapping[str, Any] = field(default_factory=dict)
    #: An index, or the name of a stain.
    channel: int | str | None = None
    mask: Source | None = None
    markers: Source | None = None
    object_size: float | None = None
    dissimilarity: Dissimilarity = "pass"

    @property
    def grid(self) -> Grid:
        return self.space.grid

    def on_channel(self, channel: int | str | None) -> "Context":
        """The image alone, without a recipe's settings."""
        stain = self.names.stain(channel)
        index = None if channel is None else self.names.find(channel) if stain is None else STAINS[stain]
        return Context(self.space, self.channels, self.names, self.inputs, self.cache, self.placement, index)

    def channel_field(self, channel: int | str) -> Field:
        if (stain := self.names.stain(channel)) is None:
            return self.channels[self.names.find(channel)]
        return stain_field(self.channels, stain, self.on_channel(None).estimate("white", self._white))

    def measured_channels(self, *, stains: bool = False) -> dict[str, Field]:
        """By their names in a table's headings."""
        own = dict(zip(self.names.distinct() if len(self.names) > 1 else ["intensity"], self.channels, strict=True))
        return own | {
            name: self.channel_field(name) for name in STAINS if stains and self.names.stain(name) is not None
        }

    @property
    def table_unit(self) -> float:
        """A length of 1 on the grid, in the unit of tables."""
        return float(np.ravel(self.placement.get("spacing") or self.grid.spacing)[-1] / self.grid.spacing[-1])

    def _white(self) -> float:
        top = value_range(self.space, *self.channels).high if self.channels[0].dtype != np.uint8 else 0
        return full_scale(np.array([top], self.channels[0].dtype))

    @property
    def chosen(self) -> Sequence[Field]:
        """The channel, or all."""
        if not self.channels:
            raise InputError("This step reads the image, which a hierarchy does not hold. Put it in a recipe.")
        return self.channels if self.channel is None else [self.channel_field(self.channel)]

    @property
    def is_density(self) -> bool:
        """Whether the channel is a stain, which is high where the slide is dark."""
        return isinstance(self.channel, str)

    @property
    def intensity(self) -> Intensity:
        """The channel, or all, scaled to 0..1."""
        return self.estimate("intensity", lambda: Intensity.of(self.space, self.chosen))

    @property
    def specimen(self) -> Field | None:
        """Where to look: inside the mask, and not at blank borders or missing values. None for everywhere."""
        mask = None if self.mask is None or self.mask.is_foreground else self.mask
        channels = self.channels if self.is_density else self.chosen

        def find() -> list[Field | None]:
            return [specimen_mask(self.space, channels, None if mask is None else mask.field(self))]

        return self.cache.get("specimens", (self.channel, mask), find, keep=3)[0]

    def specimen_intensity(self) -> Intensity:
        """The same as `intensity`, with all but the specimen missing."""
        if (specimen := self.specimen) is None:
            return self.intensity
        channels = [masked(own, specimen) for own in self.chosen]
        return self.estimate("intensity", lambda: Intensity.of(self.space, channels), specimen)

    @property
    def nuclei(self) -> Field | None:
        """The labels of the objects from which regions grow, if the markers are whole objects."""
        return self.markers.field(self) if self.markers is not None and self.markers.are_objects else None

    @property
    def nuclei_channel(self) -> int | str | None:
        return None if self.markers is None else self.markers.own_channel()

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
