"""Finding the object under the cursor in a 3D view."""

from typing import Any

import numpy as np

from .scene import Scene

_SAMPLES_PER_PIXEL = 3


def pick(scene: Scene, start: Any, direction: Any) -> tuple[int, ...] | None:
    """The pixel halfway through the first object on a ray, in pixel coordinates; None if the ray meets none."""
    start, direction, shape = np.asarray(start, float), np.asarray(direction, float), np.array(scene.grid.shape)
    moves = direction != 0
    if not (moves.any() and np.isfinite([start, direction]).all()):
        return None
    direction = direction / abs(direction).max()
    faces = (np.array([0 * shape, shape]) - 0.5 - start)[:, moves] / direction[moves]
    times = np.arange(max(0, faces.min(axis=0).max()), faces.max(axis=0).min(), 1 / _SAMPLES_PER_PIXEL)
    pixels = np.floor(start + times[:, None] * direction + 0.5)
    pixels = pixels[np.all((pixels >= 0) & (pixels < shape), axis=1)].astype(np.int64)
    labels = scene.cut.take(np.ravel_multi_index(tuple(pixels.T), scene.grid.shape))
    if not labels.any():
        return None
    first = np.argmax(labels > 0)
    length = np.argmax(np.append(labels[first:], 0) != labels[first])
    return tuple(pixels[first + length // 2].tolist())
