"""Fields: images on the three kernel axes that are read one box at a time, wherever they are kept."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .grid import Array, Grid, Triple, as_array, spatial_shape

Box: TypeAlias = tuple[slice, ...]

_TAKE_SIDE = 256


def whole(extent: Triple) -> Box:
    return tuple(slice(0, length) for length in extent)


def box_shape(box: Box) -> Triple:
    return tuple(side.stop - side.start for side in box)


def box_corner(box: Box) -> Triple:
    return tuple(side.start for side in box)


def relative(box: Box, outer: Box) -> Box:
    """`box` as an index into the array of `outer`."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))


def widen(box: Box, halo: Triple, extent: Triple) -> Box:
    """Widen a box on every side, as far as the image goes."""
    sides = zip(box, halo, extent, strict=True)
    return tuple(slice(max(side.start - reach, 0), min(side.stop + reach, length)) for side, reach, length in sides)


class Window(NamedTuple):
    """A tile with the halo that is read around it, in numbers that kernels can take."""

    shape: Triple  #: of the tile
    corner: Triple  #: of the tile, in the array that is read
    span: Triple  #: the shape of that array
    origin: Triple  #: of that array, in the image
    extent: Triple  #: of the image

    @classmethod
    def around(cls, tile: Box, extent: Triple, halo: Triple = (1, 1, 1)) -> "Window":
        outer = widen(tile, halo, extent)
        return cls(box_shape(tile), box_corner(relative(tile, outer)), box_shape(outer), box_corner(outer), extent)

    @property
    def outer(self) -> Box:
        """What to read."""
        return tuple(slice(at, at + length) for at, length in zip(self.origin, self.span, strict=True))


def block_runs(shape: Sequence[int], sides: Sequence[int]) -> list[list[slice]]:
    return [
        [slice(start, min(start + side, length)) for start in range(0, length, side)]
        for length, side in zip(shape, sides, strict=True)
    ]


def kernel_ready(array: Any, dtype: DTypeLike) -> Array:
    """The one layout for which kernels are compiled; a copy only if needed."""
    ready = np.asarray(array, dtype, order="C")
    return ready if ready.flags.behaved else ready.copy()


class Field:
    """A scalar image of shape `extent`. A subclass defines `read`, `read_into` or both."""

    extent: Triple
    dtype: np.dtype[Any]
    #: Whether a space keeps the values, so that they are cheap to read and nobody else changes them.
    stored = False

    def read(self, box: Box) -> Array:
        """The values in a box, ready for kernels. It may be a view of what is kept."""
        out = np.empty(box_shape(box), self.dtype)
        self.read_into(box, out)
        return out

    def read_into(self, box: Box, out: Array) -> None:
        """`read` into a contiguous array."""
        out[...] = self.read(box)

    def take(self, positions: Array) -> Array:
        """The values at flat positions, with one read for each neighborhood that holds any."""
        values = np.empty(len(positions), self.dtype)
        where = np.array(np.unravel_index(positions, self.extent))
        for group in group_indices(np.ravel_multi_index(tuple(where // _TAKE_SIDE), self.extent)):
            low, high = where[:, group].min(axis=1), where[:, group].max(axis=1) + 1
            values[group] = self.read(tuple(map(slice, low, high)))[tuple(where[:, group] - low[:, None])]
        return values


def group_indices(keys: Array) -> list[Array]:
    """The indices of each distinct key, in the keys' order."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


class ArrayField(Field):
    """A field in memory."""

    stored = True

    def __init__(self, array: Array) -> None:
        self.array, self.extent, self.dtype = array, array.shape, array.dtype

    def read(self, box: Box) -> Array:
        return kernel_ready(self.array[box], self.dtype)

    def take(self, positions: Array) -> Array:
        return self.array.reshape(-1)[positions]


class UserField(Field):
    """One channel of the user's array, which may be lazy, in any layout and byte order."""

    def __init__(self, source: Any, grid: Grid, channel_axis: int | None = None, channel: int = 0) -> None:
        self.source, self.grid, self.channel_axis, self.channel = source, grid, channel_axis, channel
        self.extent, self.dtype = grid.extent, source.dtype.newbyteorder("=")

    @classmethod
    def checked(cls, source: Any, grid: Grid, name: str) -> Field:
        """A mask, prior or the like, which must overlay the image."""
        if isinstance(source, Field):
            return source
        source = as_array(source, name)
        grid.check_shape(source, name)
        return cls(source, grid)

    def read(self, box: Box) -> Array:
        axes = self.grid.axes
        index = [box[axes[axis]] if axis in axes else slice(0, 1) for axis in range(len(self.grid.shape))]
        if self.channel_axis is not None:
            index.insert(self.channel_axis % (len(index) + 1), slice(self.channel, self.channel + 1))
        part = self.source[tuple(index)]
        if hasattr(part, "dask"):  # this already runs in a worker, which must not start others
            part = part.compute(scheduler="synchronous")
        return kernel_ready(part, self.dtype).reshape(box_shape(box))


def channel_fields(image: Any, grid: Grid, channel_axis: int | None) -> list[Field]:
    grid.check_shape(np.broadcast_to(0, spatial_shape(image.shape, channel_axis)), "colors")
    count = 1 if channel_axis is None else image.shape[channel_axis]
    return [UserField(image, grid, channel_axis, channel) for channel in range(count)]


class MappedField(Field):
    """An array function of other fields, computed when read. A pixel's value depends only on those within `halo`."""

    def __init__(
        self, function: Callable[..., Array], *fields: Field, dtype: DTypeLike, halo: Triple = (0, 0, 0)
    ) -> None:
        self.function, self.fields, self.halo = function, fields, halo
        self.extent, self.dtype = fields[0].extent, np.dtype(dtype)

    def read(self, box: Box) -> Array:
        outer = widen(box, self.halo, self.extent) if any(self.halo) else box
        values = self.function(*(field.read(outer) for field in self.fields))
        return kernel_ready(values if outer is box else values[relative(box, outer)], self.dtype)


def flat_positions(indices: Array, box: Box, extent: tuple[int, ...]) -> Array:
    """From flat indices in a box to flat positions in the image."""
    shape, corner = box_shape(box), box_corner(box)
    if shape[1:] == extent[1:]:
        return indices + corner[0] * shape[1] * shape[2]
    where = np.unravel_index(indices, shape)
    return np.ravel_multi_index(tuple(at + start for at, start in zip(where, corner, strict=True)), extent)


def box_around(positions: Array, extent: Triple) -> Box:
    return tuple(slice(int(at.min()), int(at.max()) + 1) for at in np.unravel_index(positions, extent))


def within(positions: Array, box: Box, extent: Triple) -> tuple[Array, ...]:
    """Flat positions as an index into the array of a box that holds them."""
    return tuple(at - side.start for at, side in zip(np.unravel_index(positions, extent), box, strict=True))


def masked(field: Field, inside: Field) -> Field:
    """With NaN outside the mask, in a floating type that holds all values."""
    dtype = np.result_type(field.dtype, np.float32)

    def blank(values: Array, mask: Array) -> Array:
        values = values.astype(dtype)
        np.copyto(values, np.nan, where=~(mask if mask.dtype == bool else (mask > 0) | (mask < 0)))
        return values

    return MappedField(blank, field, inside, dtype=dtype)


def with_margin(field: Field, box: Box) -> tuple[Array, Box]:
    """A box and one pixel around it, with 0 beyond the image; and where the box lies in that."""
    margin = [int(length > 1) for length in field.extent]
    wanted = tuple(slice(side.start - more, side.stop + more) for side, more in zip(box, margin, strict=True))
    values, outer = np.zeros(box_shape(wanted), field.dtype), widen(box, (1, 1, 1), field.extent)
    values[relative(outer, wanted)] = field.read(outer)
    return values, relative(box, wanted)
