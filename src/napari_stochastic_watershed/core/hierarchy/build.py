"""From a relief to its hierarchy."""

import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np

from ..feedback import InputError, stage
from ..tiles.fields import Field, MappedField, UserField, channel_fields, masked
from ..tiles.grid import Array, Grid, Spacing, as_array
from ..tiles.reductions import Range, keep_with_range, rescaled, value_range
from ..tiles.space import Space
from .basins import adopt_basins, find_basins
from .graph import LENGTH, TOTAL, basin_pairs, border_one, find_pass_forest, pass_values
from .hierarchy import Hierarchy
from .linkage import average_linkage
from .partition import Partition, require_tables
from .tree import spanning_forest

Dissimilarity = Literal["pass", "mean", "average", "color"]
DISSIMILARITIES = {
    "pass": "Lowest pass",
    "mean": "Mean height",
    "average": "Average linkage",
    "color": "Color distance",
}

BYTES_PER_PIXEL = 14
_LARGEST_COPY = 1 << 25


def build_hierarchy(
    relief: Any,
    *,
    spacing: Spacing = None,
    mask: Any = None,
    connectivity: int = 1,
    dissimilarity: Dissimilarity = "pass",
    basins: Any = None,
    image: Any = None,
    channel_axis: int = -1,
) -> Hierarchy:
    """Build the watershed hierarchy of a relief.

    Parameters
    ----------
    relief : 2D or 3D array
        High on contours. What is not finite is outside the mask. Computed on as float32.
    spacing : float or one float for each axis, optional
        The size of a pixel. All lengths and sizes in later steps are in its units.
    mask : array of the relief's shape, optional
        Only pixels where it is not 0 take part. Its connected parts never merge.
    connectivity : int
        1 for neighbors across faces only; the number of axes for all neighbors.
    dissimilarity : {"pass", "mean", "average", "color"}
        The weight of a border: its lowest pass; the mean along it; that mean, recomputed after every merge; or the
        distance between the mean colors of its two basins in `image`.
    basins : label image, optional
        A fine partition to use in place of the relief's own basins; 0 is outside.
    image : array, optional
        For "color": the relief's shape, with or without a channel axis at `channel_axis`.

    Examples
    --------
    >>> hierarchy = build_hierarchy([[0, 5, 1, 9, 2]])
    >>> hierarchy.weights
    array([5., 9.])
    >>> hierarchy.cut(regions=2)
    array([[1, 1, 1, 1, 2]], dtype=int32)
    """
    relief = as_array(relief, "relief")
    grid = Grid.of(relief.shape, spacing)
    space = Space(grid)
    space.require_pixels(BYTES_PER_PIXEL)
    colors: Sequence[Field] = ()
    if image is not None:
        image = as_array(image)
        colors = channel_fields(image, grid, channel_axis if image.ndim > relief.ndim else None)
    given = None if basins is None else UserField.checked(basins, grid, "basins")
    inside = None if mask is None else UserField.checked(mask, grid, "mask")
    if given is not None:
        inside = given if inside is None else MappedField(np.logical_and, inside, given, dtype=bool)
    held, heights, unit = _hold_relief(space, relief, inside)
    partition = find_partition(space, held, heights, connectivity, unit=unit, given=given)
    hierarchy = link_partition(partition, dissimilarity, colors)
    if not held.stored:
        partition.watch_relief()
    return hierarchy


def _hold_relief(space: Space, relief: Any, inside: Field | None) -> tuple[Field, Range, float]:
    """Bring the relief to float32 with NaN outside, in a copy, unless that would take a third of all the memory."""
    field: Field = UserField(relief, space.grid)
    is_array = isinstance(relief, np.ndarray)
    may_borrow = is_array and inside is None and field.dtype == np.float32 and space.grid.size > _LARGEST_COPY
    if may_borrow and (heights := value_range(space, field)).finite:
        return field, heights, 1.0
    field = field if inside is None else masked(field, inside)
    origin, unit = 0.0, 1.0
    if not np.can_cast(field.dtype, np.float32):  # a power of two as the unit rounds nothing
        field = field if is_array else space.keep(field)
        heights = value_range(space, field)
        origin, unit = heights.low, 2.0 ** (math.frexp(heights.span)[1] - 1)
    kept, heights = keep_with_range(space, rescaled(field, origin, unit))
    return kept, heights, unit


def find_partition(
    space: Space,
    relief: Field,
    heights: Range,
    connectivity: int,
    *,
    unit: float = 1.0,
    given: Field | None = None,
) -> Partition:
    offsets = space.grid.neighbors(connectivity)
    basins = find_basins(space, relief, offsets) if given is None else adopt_basins(space, given, relief)
    return Partition(space, basins, relief, heights, unit, offsets)


def link_partition(partition: Partition, dissimilarity: Dissimilarity, colors: Sequence[Field] = ()) -> Hierarchy:
    """Weigh the borders between basins, and keep their spanning forest."""
    if dissimilarity not in get_args(Dissimilarity):
        raise InputError(f"dissimilarity is {dissimilarity!r}. Use one of {', '.join(get_args(Dissimilarity))}.")
    if dissimilarity == "color" and not colors:
        raise InputError('The "color" dissimilarity compares mean colors. Pass the image as `image=`.')
    space, heights = partition.space, partition.heights
    require_tables(space, partition.count, whole_graph=False)
    if dissimilarity == "pass":
        forest, tree = find_pass_forest(space, partition.basins, partition.relief(), partition.offsets)
        weights = pass_values(forest)
        weights -= heights.low
        weights *= partition.unit
        return Hierarchy(partition, forest, weights, above_floors=True, tree=tree)
    borders = partition.borders
    with stage("Merging regions"):
        pairs, totals, lengths = basin_pairs(borders), borders[:, TOTAL], borders[:, LENGTH]
        if dissimilarity == "average":
            kept, weights = average_linkage(borders, partition.count)
        else:
            weights = totals / lengths if dissimilarity == "mean" else _color_distances(partition, colors, pairs)
            order = np.argsort(weights, kind="stable")
            kept = order[spanning_forest(pairs[order])]
            weights = weights[kept]
    if dissimilarity != "color":
        weights *= heights.span * partition.unit / border_one(space, partition.offsets)
    return Hierarchy(partition, borders[kept, :TOTAL], weights, above_floors=dissimilarity != "color")


def _color_distances(partition: Partition, colors: Sequence[Field], pairs: Array) -> Array:
    values = value_range(partition.space, *colors)
    squares = np.zeros(len(pairs))
    for color in colors:
        counts = partition.areas
        if not values.finite:
            counts = partition.sums(MappedField(np.isfinite, color, dtype=np.float32))
        means = partition.sums(rescaled(color, values.low, values.span)) / np.maximum(counts, 1)
        squares += (means[pairs[:, 0]] - means[pairs[:, 1]]) ** 2
    return np.sqrt(squares) * values.span
