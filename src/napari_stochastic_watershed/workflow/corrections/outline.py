"""The outline of an object that the recipe missed, or found only a part of."""

import numpy as np

from ...core.selection import Keep
from ...core.tiles.fields import Box, box_around, widen, within
from ...core.tiles.grid import Array
from .rays import star_outline
from .scene import Scene

#: An object is a fragment if the outline around it holds this share of it, and adds this share of background.
_HELD, _ADDED = 0.7, 0.4
#: How far from the click to look, in typical diameters: a little further than the rays go.
_SURROUNDINGS = 1.2
#: Against noise: the typical diameter over this, but no more pixels than would move the outline.
_SMOOTHING, _MOST_SMOOTHING = 20, 1.5
#: The percentile of what is known to be in the object, above which no edge can be its outline.
_DIMMEST = 10


def outline(scene: Scene, positions: Array, beside: Array) -> tuple[Box, Array]:
    """A box and a mask in it: the background that belongs to the object at flat positions, which it holds.

    `beside` are positions in objects that are to become part of it.
    """
    from scipy import ndimage

    extent, plain = scene.grid.extent, scene.corrector.show(scene.recipe.replace(keep=Keep()))
    if label := int(plain.cut.take(positions[:1])[0]):  # the recipe has the object: it was deleted or not kept
        box, mask = plain.find(label, positions)
        mask[within(positions, box, extent)] = True
    else:
        box = _surroundings(scene, np.append(positions, beside[:1]))
        clicked = within(positions, box, extent)
        others = ~np.isin(scene.cut.read(box), [0, *scene.cut.take(beside)])
        if not (len(beside) and (mask := _seen(scene, box, others, beside[0], within_it=clicked))[clicked].all()):
            mask = _seen(scene, box, others, positions[len(positions) // 2])
        mask[clicked] = True
        if len(positions) > 1:  # a stroke may go around the object
            mask = ndimage.binary_fill_holes(mask.squeeze()).reshape(mask.shape)
    shown = scene.cut.read(box)
    parts, _ = ndimage.label(mask & ((shown == 0) | np.isin(shown, scene.cut.take(beside))), np.ones((3, 3, 3)))
    return box, np.isin(parts, parts[within(positions, box, extent)]) & (shown == 0)


def completion(scene: Scene, label: int, position: int, area: int) -> tuple[Box, Array] | None:
    """The background that completes an object of `area` pixels, if the image shows it to be a fragment."""
    if scene.hierarchy.partition.areas[1:].sum() == scene.grid.size and scene.base.table[1:].all():
        return None
    box = _surroundings(scene, np.array([position]))
    shown = scene.cut.read(box)
    mask = _seen(scene, box, (shown > 0) & (shown != label), position, within_it=shown == label)
    added = mask & (shown == 0)
    is_fragment = np.count_nonzero(mask & (shown == label)) >= _HELD * area and np.count_nonzero(added) >= _ADDED * area
    return (box, added) if is_fragment else None


def _surroundings(scene: Scene, positions: Array) -> Box:
    extent = scene.grid.extent
    return widen(box_around(positions, extent), scene.reach(_SURROUNDINGS * scene.object_size), extent)


def _seen(
    scene: Scene, box: Box, others: Array, position: int, *, within_it: Array | tuple[Array, ...] | None = None
) -> Array:
    """The object that the image shows at a flat position: it holds `within_it`, and ends at `others`."""
    from scipy.ndimage import gaussian_filter

    grid, size, axes = scene.grid, scene.object_size, list(scene.grid.axes.values()) or [2]
    (gray,) = scene.pipeline.context(scene.resolved.channel).intensity.gray().channels
    sigma = min(size / _SMOOTHING, _MOST_SMOOTHING * grid.finest_step) / np.array(grid.steps)
    values = gaussian_filter(np.nan_to_num(gray.read(box)), sigma, truncate=2.5)
    start = np.ravel(within(np.array([position]), box, grid.extent))
    dark = scene.resolved.relief.is_dark(values[tuple(start)] < values.mean())
    values = -values if dark else values
    if within_it is not None:
        values = np.minimum(values, np.percentile(values[within_it], _DIMMEST))
    flat = values.reshape(np.take(values.shape, axes))
    steps = np.take(grid.finite_steps, axes)
    return star_outline(flat, others.reshape(flat.shape), steps, start[axes], size).reshape(values.shape)
