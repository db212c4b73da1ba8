"""The gradient of the loss on which the network was first trained.

That is the cross-entropy of foreground, contour and fit, the squared error of depth, and Huber's loss of the octaves.
"""

import numpy as np

from ...tiles.grid import Array
from .lessons import MAPS, Plane, logistic
from .patches import Patches

#: Beside the cross-entropies of foreground and contour.
_DEPTH_WEIGHT, _FIT_WEIGHT, _SIZE_WEIGHT = 6.0, 0.3, 0.15
#: In octaves: objects this far from the working size still fit it; and an error beyond the second counts linearly.
_FIT_WIDTH, _SMALL_ERROR = 0.6, 0.3
#: The maps count fully up to the first number of octaves off the scale, and not at all from the second.
_MAPS_REACH = 0.7, 1.4
#: In pixels, so that a patch with next to no label takes no full step.
_LEAST_WEIGHT = 50


def loss_slopes(maps: Array, sizes: Array, patches: Patches) -> tuple[Array, Array]:
    """With respect to the network's two outputs."""
    planes, octaves = np.ascontiguousarray(patches.planes.transpose(3, 0, 1, 2)), patches.octaves[:, None, None]
    logits, (near, far) = np.ascontiguousarray(maps.transpose(3, 0, 1, 2)), _MAPS_REACH
    weights = planes[[Plane.FOREGROUND_WEIGHT, Plane.OUTLINE_WEIGHT, Plane.OUTLINE_WEIGHT]]
    total = weights[1].sum() + _LEAST_WEIGHT
    weights *= ((far - abs(octaves)) / (far - near)).clip(0, 1) / total
    answers = logistic(logits)
    slopes = answers - planes[MAPS]
    slopes[2] *= 2 * _DEPTH_WEIGHT * answers[2] * (1 - answers[2])

    known = planes[Plane.KNOWN]
    inside, missed = known * planes[Plane.FOREGROUND], planes[Plane.OCTAVES] + octaves
    fitting = inside * np.exp(-0.5 * np.minimum(abs(missed) / _FIT_WIDTH, 8) ** 2)
    cell = known.shape[1] // sizes.shape[1]
    pool = np.eye(sizes.shape[1], dtype=np.float32).repeat(cell, axis=1)
    known, inside, fitting, missed = pool @ np.array([known, inside, fitting, inside * missed]) @ pool.T / total
    pull = ((sizes[..., 1] - missed / np.maximum(inside, 1e-12)) / _SMALL_ERROR).clip(-1, 1)
    of_sizes = _FIT_WEIGHT * (known * logistic(sizes[..., 0]) - fitting), _SIZE_WEIGHT * inside * pull
    return (weights * slopes).transpose(1, 2, 3, 0), np.stack(of_sizes, axis=-1)
