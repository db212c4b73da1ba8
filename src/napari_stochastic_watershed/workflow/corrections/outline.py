"""The outline of an object that the recipe missed, from the image around a click."""

import numpy as np

from ...core.fields import Box, grow
from ...core.grid import Array
from ..recipe import Keep
from .runs import box_around, within
from .scene import Scene
from .sharing import distances_from

#: Heights between the surroundings (0) and the clicked spot (1), tried in turn until the outline closes.
_THRESHOLDS = (0.45, 0.6, 0.75)


def outline(scene: Scene, positions: Array) -> tuple[Box, Array]:
    """A box and a mask in it: the object at flat positions on the background. It takes no other object's pixels."""
    extent = scene.grid.extent
    unfiltered = scene.recipe.replace(keep=Keep())
    whole = scene if unfiltered == scene.recipe and scene.layout is None else None
    whole = whole or type(scene.corrector)(scene.pipeline).show(unfiltered)
    if label := int(whole.cut.take(positions[:1])[0]):  # the recipe has the object: it was deleted or not kept
        box, mask = whole.find(label, int(positions[0]))
        from scipy.ndimage import label as label_parts

        parts, _ = label_parts(mask & (scene.cut.read(box) == 0), np.ones((3, 3, 3)))
        return box, parts == parts[within(positions[:1], box, extent)]
    box = grow(box_around(positions, extent), scene.reach(1.25 * scene.object_size), extent)
    return box, _by_contrast(scene, box, within(positions, box, extent))


def _by_contrast(scene: Scene, box: Box, clicked: tuple[Array, ...]) -> Array:
    from scipy import ndimage

    grid, size, free = scene.grid, scene.object_size, scene.cut.read(box) == 0
    (gray,) = scene.pipeline.intensity(scene.recipe.channel).gray().channels
    sigma = np.minimum(size / 16, 1.5 * grid.finest_step) / np.array(grid.steps)
    values = ndimage.gaussian_filter(np.nan_to_num(gray.read(box)), sigma)
    middle = tuple(int(at[len(at) // 2]) for at in clicked)
    away = distances_from(middle, free.shape, grid)
    spot = np.median(values[free & (away <= max(size / 8, grid.finest_step))])
    dark = getattr(scene.recipe.relief, "dark", spot < np.median(values[free]))
    if dark:
        values, spot = -values, -spot
    around = np.percentile(values[free], 25)

    def clicked_part(mask: Array) -> Array:
        mask[clicked] = True
        parts, _ = ndimage.label(mask)
        return np.isin(parts, parts[clicked])

    rim = np.zeros(free.shape, bool)
    for axis, (side, length) in enumerate(zip(box, grid.extent, strict=True)):
        rim.swapaxes(0, axis)[0] |= side.start > 0
        rim.swapaxes(0, axis)[-1] |= side.stop < length
    for threshold in _THRESHOLDS if spot > around else ():
        mask = clicked_part(free & (values > around + threshold * (spot - around)))
        if not (mask & rim).any() and np.count_nonzero(mask) * grid.pixel_size > grid.ball_size(size / 8):
            long = [length > 1 for length in grid.extent]
            filled = ndimage.binary_fill_holes(mask.reshape(np.compress(long, mask.shape)))
            return filled.reshape(mask.shape) & free
    return clicked_part(free & (away <= size / 2))
