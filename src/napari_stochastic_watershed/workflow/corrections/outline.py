"""The outline of an object that the recipe missed, or found only a part of."""

import numpy as np

from ...core.selection import Keep
from ...core.tiles.fields import Box, box_around, box_shape, widen, within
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
#: In typical diameters: how far a cap reaches from its object, and how far on the image must have faded.
_CAP, _BEYOND_CAP = 0.2, 0.3
#: A cap ends at this share of the clicked brightness.
_RIM = 0.8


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


def dim_cap(scene: Scene, position: int) -> tuple[int, Box, Array] | None:
    """The object whose dim top or bottom lies at a flat position, with that cap. A missed neighbor would go further."""
    from scipy import ndimage

    if scene.grid.ndim < 3:
        return None
    box = _surroundings(scene, np.array([position]))
    shown, (z, y, x) = scene.cut.read(box), np.ravel(within(np.array([position]), box, scene.grid.extent))
    reach, beyond = (scene.reach(share * scene.object_size)[0] for share in (_CAP, _BEYOND_CAP))
    planes = np.flatnonzero(shown[:, y, x])
    if shown[z, y, x] or not len(planes) or abs((end := planes[np.argmin(abs(planes - z))]) - z) > reach:
        return None
    values, label, outward = _brightness(scene, box, position), int(shown[end, y, x]), np.sign(z - end)
    values = values if values[end, y, x] > np.median(values) else -values
    values -= np.percentile(values, _DIMMEST)
    further = values[z::outward, y, x][: beyond + 1]
    if len(further) > beyond and further.min() > values[z, y, x] / 2 + values[end, y, x] / 10:
        return None
    past_end = (np.arange(len(shown))[:, None, None] - end) * outward
    cap = (shown == 0) & (shown == label).any(axis=0) & (abs(past_end) <= reach) & (values >= _RIM * values[z, y, x])
    cap[z:end:-outward, y, x] = True
    parts, _ = ndimage.label(cap)
    return label, box, parts == parts[z, y, x]


def _surroundings(scene: Scene, positions: Array) -> Box:
    extent = scene.grid.extent
    return widen(box_around(positions, extent), scene.reach(_SURROUNDINGS * scene.object_size), extent)


def _seen(
    scene: Scene, box: Box, others: Array, position: int, *, within_it: Array | tuple[Array, ...] | None = None
) -> Array:
    """The object that the image shows at a flat position: it holds `within_it`, and ends at `others`."""
    grid, values, axes = scene.grid, _brightness(scene, box, position), list(scene.grid.axes.values()) or [2]
    start = np.ravel(within(np.array([position]), box, grid.extent))
    if within_it is not None:
        values = np.minimum(values, np.percentile(values[within_it], _DIMMEST))
    flat, steps = values.reshape(np.take(values.shape, axes)), np.take(grid.finite_steps, axes)
    return star_outline(flat, others.reshape(flat.shape), steps, start[axes], scene.object_size).reshape(values.shape)


def _brightness(scene: Scene, box: Box, position: int) -> Array:
    """The smoothed image, or its negative, such that the object at a flat position is bright."""
    from scipy.ndimage import gaussian_filter

    grid = scene.grid
    (gray,) = scene.pipeline.context(scene.resolved.channel).intensity.gray().channels
    sigma = min(scene.object_size / _SMOOTHING, _MOST_SMOOTHING * grid.finest_step) / np.array(grid.steps)
    values = gaussian_filter(np.nan_to_num(gray.read(box)), sigma, truncate=2.5)
    is_darker = values[within(np.array([position]), box, grid.extent)][0] < values.mean()
    return -values if scene.resolved.relief.is_dark(is_darker) else values


def along_stroke(scene: Scene, positions: Array, across: int) -> tuple[Box, Array]:
    """The object that a stroke runs along, in its plane: it ends at the strongest edge within the stroke's length."""
    from scipy import ndimage
    from skimage.segmentation import watershed

    extent, tight = scene.grid.extent, box_around(positions, scene.grid.extent)
    reach = max(box_shape(tight)) // 2 + 2
    box = widen(tight, tuple(reach * (axis != across) for axis in range(3)), extent)
    stroke = np.zeros(box_shape(box), bool)
    stroke[within(positions, box, extent)] = True
    planes = (np.nan_to_num(own.read(box)) for own in scene.pipeline.context().intensity.channels)
    edges = np.sqrt(sum(ndimage.gaussian_gradient_magnitude(plane, 1.2) ** 2 for plane in planes))
    seeds = np.where(stroke, 1, 2 * (ndimage.distance_transform_edt(~stroke) >= reach - 1))
    return box, watershed(edges, seeds) == 1
