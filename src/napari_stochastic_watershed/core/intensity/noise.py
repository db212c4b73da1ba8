"""How much of an image's finest detail is noise."""

import math
from typing import NamedTuple

import numpy as np

from ..tiles.grid import Grid
from .samples import Sample

#: In pixels: the scales below this are texture.
TEXTURE_SCALE = 6
#: Fewer pixels cannot show that their distribution is Gaussian, so they get the benefit of the doubt.
_FEWEST_FOR_SHAPE = 5000


class Noise(NamedTuple):
    """The finest detail of an unfiltered sample."""

    #: The deviation of single pixels.
    deviation: float
    is_texture: bool

    @classmethod
    def of(cls, sample: Sample) -> "Noise":
        return cls(noise_level(sample), _is_texture(sample))


def noise_level(sample: Sample) -> float:
    """The deviation of white noise that would give the second differences of the median patch.

    Pixels are first binned by two in the plane, so that noise which resampling or the optics have blurred counts too.
    """
    plane = list(sample.grid.axes.values())[-2:]
    if not plane or min(sample.grid.extent[axis] for axis in plane) < 12:
        return 0.0
    rough = sample.pooled(tuple(2 if axis in plane else 1 for axis in range(3))).values
    for axis in plane:
        rough = np.diff(rough, 2, axis) * np.float32(math.sqrt(2 / 6))
    patches = Sample.of(rough * rough, sample.grid.steps).pooled(tuple(4 if axis in plane else 1 for axis in range(3)))
    return math.sqrt(np.median(patches.values))


def noise_gain(grid: Grid, sigma: float) -> float:
    """The share of white noise that Gaussian smoothing leaves."""
    spans = zip(grid.steps, grid.extent, strict=True)
    return math.prod(min(max(2 * math.sqrt(math.pi) * sigma / step, 1), length) for step, length in spans) ** -0.5


def _is_texture(sample: Sample) -> bool:
    """Whether fine detail is neither white, as photon noise is, nor Gaussian, as blurred noise is.

    Dense, fine structure is itself taken for noise by `noise_level`, so it stands out in no other way.
    """
    detail = sample.values - sample.smoothed(TEXTURE_SCALE * sample.grid.finest_step)
    detail = (detail - detail.mean()) / max(float(detail.std()), 1e-12)
    error, squares = 1 / math.sqrt(detail.size), detail * detail
    if detail.shape[2] < 2 or np.mean(detail[..., 1:] * detail[..., :-1]) < 0.05 + 4 * error:
        return False
    if detail.size < _FEWEST_FOR_SHAPE:
        return True
    return bool(abs(np.mean(squares * detail)) > 0.15 + 12 * error or np.mean(squares * squares) < 2.7 - 20 * error)
