"""The outline of one bright, roughly convex object around a point, from rays cast in all directions.

A ray sees only falls below all that it has passed, so a brighter neighbor does not draw the outline. Rays that see no
clear edge follow those beside them.
"""

from functools import cache

import numpy as np

from ...core.directions import even_directions
from ...core.tiles.grid import Array

#: A ray has so many samples, over this many typical diameters. Its falls are smoothed over about one sample.
_SAMPLES, _REACH, _SMOOTHING = 48, 1.1, 1.2
#: In pixels: rays grow by this, so that the pixels on the edge belong to the object.
_MARGIN = 0.3
#: How closely a ray's edge is expected at its neighbors' distance, in the logarithm of the ratio.
_SPREAD = 0.35
#: The concentration of the weights with which rays count as neighbors.
_STIFFNESS = 16


@cache
def _directions(ndim: int) -> Array:
    return np.array([[1.0], [-1.0]]) if ndim == 1 else even_directions(ndim, 32 if ndim == 2 else 96)


def star_outline(values: Array, blocked: Array, steps: Array, start: Array, diameter: float) -> Array:
    """The mask of the object at pixel `start`, up to about twice the typical diameter; a ball if there is no edge.

    Rays end at `blocked` pixels.
    """
    directions, center = _directions(values.ndim), start * steps
    lengths = _ray_lengths(values, blocked, steps, center, diameter)
    center = center + lengths @ directions * values.ndim / len(directions)
    lengths = _ray_lengths(values, blocked, steps, center, diameter) + _MARGIN * steps.min()
    low, high = (np.ceil((center + way * lengths.max()) / steps).clip(0, values.shape).astype(int) for way in (-1, 1))
    box, mask = tuple(map(slice, low, high)), np.zeros(values.shape, bool)
    offsets = np.ix_(*(np.arange(a, b) * step - at for a, b, step, at in zip(low, high, steps, center, strict=True)))
    squares = np.asarray(sum(offset**2 for offset in offsets))
    mask[box] = squares <= lengths.min() ** 2
    unsure = np.nonzero(~mask[box] & (squares <= lengths.max() ** 2))
    toward = np.stack([offset.reshape(-1)[at] for offset, at in zip(offsets, unsure, strict=True)], axis=1)
    nearest = np.argmax(toward.astype(np.float32) @ directions.T.astype(np.float32), axis=1)
    mask[box][unsure] = squares[unsure] <= lengths[nearest] ** 2
    return mask


def _ray_lengths(values: Array, blocked: Array, steps: Array, center: Array, diameter: float) -> Array:
    from scipy.ndimage import gaussian_filter1d, map_coordinates

    directions, radii = _directions(values.ndim), np.linspace(0, _REACH * diameter, _SAMPLES + 1)
    points, radii = (center + directions[:, None] * radii[:, None]) / steps, radii[1:]
    profiles = map_coordinates(values, np.moveaxis(points, -1, 0), float, order=1, mode="nearest")
    stopped = np.logical_or.accumulate(map_coordinates(blocked, np.moveaxis(points, -1, 0), order=0), axis=1)
    falls = gaussian_filter1d(-np.diff(np.minimum.accumulate(profiles, axis=1)) * ~stopped[:, 1:], _SMOOTHING)
    if falls.max() < 1e-6:
        return np.full(len(directions), diameter / 2)
    # The roots let many weak rays outvote a few strong ones, and an outline outvote a speck inside it.
    lengths = np.full(len(directions), radii[np.argmax(np.sqrt(falls).mean(axis=0) ** 2 * np.sqrt(radii))])
    alike = np.exp(_STIFFNESS * (directions @ directions.T - 1))
    for _ in range(3):
        weights = (falls * np.exp(-0.5 * (np.log(radii / lengths[:, None]) / _SPREAD) ** 2)) ** 2
        totals = weights.sum(axis=1) + 1e-40
        found = (weights @ radii + 1e-40 * lengths) / totals
        lengths = alike @ (np.sqrt(totals) * found) / (alike @ np.sqrt(totals))
    return lengths
