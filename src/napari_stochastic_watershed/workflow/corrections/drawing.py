"""Objects and background that are drawn freehand, as examples to teach from."""

from itertools import pairwise
from typing import Any, Literal

import numpy as np

from ...core.tiles.fields import box_around, box_shape, flat_positions, widen, within
from .draft import Draft
from .outline import along_stroke
from .scene import Scene
from .state import Constraint, Corrections
from .tools import correct

Pen = Literal["object", "background"]
#: A path goes around something if its ends are no further apart than this share of its length.
_CLOSED = 0.35
#: A stroke along an object grows into it, from this many pixels to each side.
_HALF_WIDTH = 2


def draw(scene: Scene, pen: Pen, path: Any) -> Corrections:
    """Apply a path of points in one plane as one step. What it goes around is filled.

    The objects under it do not become examples: what is left of them stays the recipe's.
    """
    from scipy import ndimage
    from skimage.draw import line_nd

    corners = np.clip(np.rint(np.reshape(path, (-1, len(scene.grid.shape)))), 0, np.subtract(scene.grid.shape, 1))
    length = np.linalg.norm(np.diff(corners, axis=0), axis=1).sum()
    is_loop = length > 4 * _HALF_WIDTH and np.linalg.norm(corners[-1] - corners[0]) < _CLOSED * length
    corners = np.vstack([corners, corners[:1] if is_loop else corners[-1:]])
    pixels = np.hstack([line_nd(a, b, endpoint=True) for a, b in pairwise(corners)])
    positions, extent = np.unique(np.ravel_multi_index(tuple(pixels), scene.grid.shape)), scene.grid.extent
    if pen == "object" and length == 0:
        return correct(scene, "new", corners[:1])
    box = box_around(positions, extent)
    across = min(range(3), key=lambda axis: box_shape(box)[axis] * (extent[axis] > 1))
    box = widen(box, tuple(_HALF_WIDTH * (axis != across) for axis in range(3)), extent)
    mask = np.zeros(box_shape(box), bool)
    mask[within(positions, box, extent)] = True
    for plane in np.moveaxis(mask, across, 0):
        plane[...] = (
            ndimage.binary_fill_holes(plane) if is_loop else ndimage.distance_transform_edt(~plane) <= _HALF_WIDTH
        )
    if pen == "object" and not is_loop:
        box, mask = along_stroke(scene, flat_positions(np.flatnonzero(mask), box, extent), across)
    draft = Draft(scene)
    draft.leave(np.unique(scene.cut.read(box)[mask]).tolist())
    draft.give(next(draft.free_labels) if pen == "object" else 0, Constraint.LOCKED, box, mask)
    return draft.finish("drawing")
