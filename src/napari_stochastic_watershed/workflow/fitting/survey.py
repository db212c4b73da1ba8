"""One pass over an example's labels, a block at a time: where they are, and roughly how large."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from ...core.feedback import InputError, report
from ...core.tiles.fields import Box, block_runs, box_corner, box_shape, whole
from ...core.tiles.grid import Array, Grid
from .examples import Example

#: By the number of axes: the sides of the blocks that are read, and of the cells in which labels are noted.
_BLOCKS, _CELL = {2: (1024, 1, 1024), 3: (32, 256, 256)}, 32
#: Whole objects taper off. Labeled planes that end with more than this share of their largest area are single ones.
_ABRUPT = 0.6


class Survey(NamedTuple):
    #: (n, 2, 3): the start and stop of the labeled or known pixels in each cell that has any.
    spots: Array
    #: Whether each of those holds an object.
    has_object: Array
    #: A diameter, from the mean length of the objects' rows. 0 without objects.
    rough_size: float
    #: The kernel axis across which only some planes of a stack are labeled.
    planes_axis: int | None

    @classmethod
    def of(cls, example: Example) -> "Survey":
        grid, labels, known = example.grid, example.label_fields()[0], example.known_field()
        spots, has_object, rows = [np.empty((0, 2, 3), int)], [np.empty(0, bool)], 0
        areas, blocks = [np.zeros(length) for length in grid.extent], _blocks(example, grid)
        for number, block in enumerate(blocks, 1):
            values = checked_labels(labels.read(block), example)
            inside = values > 0
            for is_object, marked in (True, inside), (False, known is not None and (known.read(block) != 0) & ~inside):
                if np.any(marked):
                    spots.append(_spots(np.asarray(marked)) + box_corner(block))
                    has_object.append(np.full(len(spots[-1]), is_object))
            if inside.any():
                rows += np.count_nonzero(inside[..., 1:] & (values[..., 1:] != values[..., :-1])) + inside[..., 0].sum()
                for axis, area in enumerate(areas):
                    area[block[axis]] += inside.sum(axis=tuple({0, 1, 2} - {axis}))
            report(number / len(blocks))
        size = 4 / math.pi * areas[0].sum() / max(rows, 1) * grid.steps[2]
        return cls(np.concatenate(spots), np.concatenate(has_object), size, _planes_axis(areas, grid))


def checked_labels(labels: Array, example: Example) -> Array:
    if labels.min() < 0 or (labels.dtype.kind == "f" and not np.all(np.isfinite(labels) & (labels == labels.round()))):
        raise InputError(f"The labels of {example.name} are not all whole numbers of 0 or more. Give a label image.")
    return labels


def _blocks(example: Example, grid: Grid) -> list[Box]:
    """Those that the example's boxes reach, each cut down to what it holds of them. None overlap."""
    sides, boxes = _BLOCKS[grid.ndim], [whole(grid.extent)]
    if example.boxes is not None:
        if any(len(box) != len(grid.shape) for box in example.boxes):
            raise InputError(f"A box of {example.name} does not have a slice for each of {len(grid.shape)} axes.")
        boxes = [grid.per_kernel_axis(box, slice(0, 1)) for box in example.boxes]
    runs, held = block_runs(grid.extent, sides), dict[tuple[int, ...], list[Array]]()
    for box in boxes:
        bounds = np.transpose([side.indices(length)[:2] for side, length in zip(box, grid.extent, strict=True)])
        for place in product(*map(range, bounds[0] // sides, -(-bounds[1] // sides))):
            block = tuple(along[at] for along, at in zip(runs, place, strict=True))
            held.setdefault(place, []).append(bounds.clip(box_corner(block), [side.stop for side in block]))
    blocks = [box_of(bounds_around(np.array(parts))) for parts in held.values()]
    return [block for block in blocks if min(box_shape(block)) > 0]


def bounds_around(bounds: Array) -> Array:
    """From (n, 2, 3) starts and stops to (2, 3)."""
    return np.array([bounds[:, 0].min(axis=0), bounds[:, 1].max(axis=0)])


def box_of(bounds: Array) -> Box:
    return tuple(map(slice, *bounds.tolist()))


def _spots(marked: Array) -> Array:
    from scipy.ndimage import find_objects

    z, y, x = (np.arange(length, dtype=np.int32) // _CELL for length in marked.shape)
    cells = (z[:, None, None] * (y[-1] + 1) + y[:, None]) * (x[-1] + 1) + x + 1
    return np.array([[box_corner(box), [side.stop for side in box]] for box in find_objects(cells * marked) if box])


def _planes_axis(areas: list[Array], grid: Grid) -> int | None:
    """From the labeled area of each plane. Across the first axis, a few planes in a row may be labeled too."""
    for axis, area in enumerate(areas if grid.ndim == 3 and areas[0].any() else ()):
        bounds = np.flatnonzero(np.diff(area > 0, prepend=False, append=False)).reshape(-1, 2)
        ends = [
            area[end] / area[start:stop].max()
            for start, stop in bounds
            for end, is_open in ((start, start > 0), (stop - 1, stop < len(area)))
            if is_open
        ]
        if ends and np.median(ends) > _ABRUPT and (axis == 0 or np.ptp(bounds, axis=1).max() == 1):
            return axis
    return None
