"""Which pixels show the specimen: not those of a constant border, and not those that hold a code for "no data"."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from ..filters.dilation import over_boxes
from ..tiles.fields import Box, Field, MappedField
from ..tiles.grid import Array
from ..tiles.reductions import value_range
from ..tiles.space import Space

_LATTICE_POINTS = 1 << 16
#: A code for no data lies beyond all others by so many times their range; if it is negative, that of this share.
_FAR, _USUAL_SHARE = 2.0, 0.9
#: Within a border, its value is rarer than this; or else it is just the background.
_MOST_INSIDE = 0.02
#: What a border leaves is a rectangle, or at least this share of the image. A lone object on black is neither.
_LEAST_INSIDE = 0.4


def lattice(space: Space, fields: Sequence[Field]) -> Array:
    """(fields, *extent) values at even strides, the same for any tiles."""
    grid, tiles = space.grid, space.tiles
    stride = max(1, int((grid.size / _LATTICE_POINTS) ** (1 / max(grid.ndim, 1))))
    strides = [min(stride, max(1, length // 8)) for length in grid.extent]

    def sample(tile: int) -> tuple[Box, Array]:
        sides = list(zip(tiles[tile], strides, strict=True))
        own = tuple(slice(-side.start % step, None, step) for side, step in sides)
        place = tuple(slice(-(-side.start // step), -(-side.stop // step)) for side, step in sides)
        return place, np.array([field.read(tiles[tile])[own] for field in fields], float)

    values = np.empty((len(fields), *(-(-length // step) for length, step in zip(grid.extent, strides, strict=True))))
    for place, part in space.map(sample):
        values[:, *place] = part
    return values


def specimen_mask(space: Space, channels: Sequence[Field], mask: Field | None) -> Field | None:
    """True where all channels are finite, measured and inside the mask. None if that is everywhere."""
    tests = [] if mask is None else [MappedField(lambda values: abs(values) > 0, mask, dtype=bool)]
    values = lattice(space, [*channels, *tests])
    known = np.asarray(values[len(channels) :].all(axis=0) & np.isfinite(values).all(axis=0))
    values = values[: len(channels)]
    for code in _codes(values[:, known]):
        tests.append(MappedField(partial(_differs, code), *channels, dtype=bool))
        known &= _differs(code, *values)
    if (border := _border(values, known)) is not None:
        tests.append(MappedField(partial(_off_border, border), *channels, dtype=bool, halo=(2, 2, 2)))
    if channels[0].dtype.kind == "f" and not value_range(space, *channels).finite:
        tests += [MappedField(np.isfinite, channel, dtype=bool) for channel in channels]
    return space.compute(lambda *each: np.logical_and.reduce(each), *tests, dtype=bool) if tests else None


def _differs(color: Array, *channels: Array) -> Array:
    return np.logical_or.reduce([channel != value for channel, value in zip(channels, color, strict=True)])


def _off_border(color: Array, *channels: Array) -> Array:
    """A pixel that has the border's value by chance has no neighbors of that value."""
    return over_boxes(np.minimum, over_boxes(np.maximum, _differs(color, *channels), (1, 1, 1)), (1, 1, 1))


def _codes(values: Array) -> list[Array]:
    """The least and the greatest color, if far from all the others. Those must be many, unlike in a drawing."""
    sums = values.sum(axis=0)
    levels = np.unique(sums)
    if len(levels) < 16:
        return []
    # Highlights may be far brighter than the rest, but nothing real is far darker than the background.
    whole = levels[-2] - levels[1]
    usual = np.quantile(sums[sums > levels[0]], _USUAL_SHARE) - levels[1] if levels[0] < 0 else whole
    gaps = {levels[0]: (levels[1] - levels[0], usual), levels[-1]: (levels[-1] - levels[-2], whole)}
    far = (level for level, (gap, span) in gaps.items() if gap > _FAR * span)
    return [values[:, np.argmax(sums == level)] for level in far]


def _border(values: Array, known: Array) -> Array | None:
    """The color of a corner, if it surrounds or flanks one piece of image that hardly holds it."""
    corners = np.unique([values[:, z, y, x] for z, y, x in product((0, -1), repeat=3)], axis=0)
    for color in corners[np.isfinite(corners).all(axis=1)]:
        inside = _differs(color, *values) & known
        spans = [_between_ends(inside, axis) for axis in range(3) if inside.shape[axis] > 1] or [inside]
        if np.count_nonzero(known & ~np.logical_and.reduce(spans)) < max(known.shape) / 2 or not inside.any():
            continue
        if np.unique(values[:, inside].sum(axis=0)).size < 4:  # a drawing
            continue
        box = np.prod([np.ptp(along) + 1 for along in np.nonzero(inside)])
        is_one_piece = all(np.count_nonzero(span & known & ~inside) < _MOST_INSIDE * inside.sum() for span in spans)
        if is_one_piece and inside.sum() > min(_LEAST_INSIDE * known.sum(), (1 - 2 * _MOST_INSIDE) * box):
            return color
    return None


def _between_ends(inside: Array, axis: int) -> Array:
    before, after = (own.argmax(axis, keepdims=True) for own in (inside, np.flip(inside, axis)))
    along: Array = np.indices(inside.shape, sparse=True)[axis]
    return (along >= before) & (along < inside.shape[axis] - after) & inside.any(axis, keepdims=True)
