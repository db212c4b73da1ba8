"""Bringing bright walls to one contrast everywhere, and estimating the smoothing and cell size that they need."""

import math
from typing import NamedTuple

import numpy as np

from ..filters.coarse_grid import CoarseGrid, without_nan
from ..filters.gaussian import smooth_field
from ..intensity.blobs import has_detail
from ..intensity.noise import Noise, noise_gain
from ..intensity.samples import Sample
from ..intensity.thresholds import two_classes
from ..steps.contour_levels import strong_level
from ..tiles.fields import Box, Field, MappedField, whole
from ..tiles.grid import Array
from ..tiles.space import Space
from .sizes import by_dynamics, median_diameter

#: The width of the local mean, in cells.
_REACH = 0.6
#: Walls count as no fainter than this multiple of the smoothed noise.
_ABOVE_NOISE = 8
#: Half the width of the S-curve, as a share of the walls' contrast.
_SOFTNESS = 0.5
#: For each strong contour, how many may reach a tenth, and two fifths, of its level.
_MOST_FAINT, _MOST_WEAK = 10, 2.5
#: More basins than this for each strong contour cost time, and a little smoothing removes them.
_MOST_PER_CELL = 700
_MOST_BASINS = 5e6
#: Beyond this smoothing in pixels, it goes on only until the image's spread is so many times the noise.
_USUAL_SMOOTHING, _CLEAR_OF_NOISE = 1.4, 4
#: In an equalized image, a contour of this depth is no longer noise.
_CLEAR_LEVEL = 0.15


def equalized(space: Space, smoothed: Field, cell_size: float, noise: float, window: Box) -> Field:
    """Map the cells' insides to near 0 and their walls to near 1, softly, under any illumination wider than a cell.

    `noise` is the deviation left after smoothing, and the levels are measured in `window`. Local mean and contrast are
    evened out only in part: in full, the inside of a large cell would look like the walls of small ones.
    """
    reach = _REACH * cell_size
    coarse = CoarseGrid.of(space.grid, reach / 2)
    mean = coarse.smooth(coarse.means(space, smoothed), reach)
    squares = MappedField(np.square, coarse.normalize(smoothed, mean, np.ones_like(mean)), dtype=np.float32)
    deviation = np.sqrt(coarse.smooth(coarse.means(space, squares), 2 * reach) + np.float32(1e-14))
    unit = np.sqrt(np.maximum(deviation / float(np.average(deviation, weights=deviation)), 0.5))
    zero = (mean + coarse.smooth(mean, 3 * reach)) / 2

    dim, bright = two_classes(without_nan(coarse.normalize(smoothed, zero, unit).read(window)), outliers=0.002)
    # Where walls are sparse, Otsu's upper class holds only the brightest of them.
    low, high = np.median(dim), min(np.median(bright), np.quantile(np.append(dim, bright), 0.9))
    span = max(float(high - low), _ABOVE_NOISE * noise, 1e-6)
    centered = coarse.normalize(smoothed, zero + unit * float(low + span / 2), unit * (span * _SOFTNESS))
    return MappedField(_saturate, centered, dtype=np.float32)


def _saturate(values: Array) -> Array:
    """An S-curve into 0..1 whose tails are long, so that they make no plateaus."""
    curve = values * values
    curve += 1
    np.sqrt(curve, out=curve)
    np.divide(values, curve, out=curve)
    curve += 1
    curve *= 0.5
    return curve


class Walls(NamedTuple):
    sigma: float
    cell_size: float
    #: Whether anything stands out from noise and illumination.
    found: bool


def survey_walls(sample: Sample, noise: Noise, pixels: int, *, by_noise: bool) -> Walls:
    """The least smoothing at which weak contours no longer crowd out strong ones, and the size of the cells then.

    It also keeps the basins few enough to hold, in an image of so many `pixels`. With `by_noise`, a few strong
    contours decide nothing: the smoothing ends once the noise is small, and cells are counted at a fixed level.
    """
    grid, space = sample.grid, Space(sample.grid)
    if not has_detail(sample, noise):
        return Walls(1.5 * grid.finest_step, sample.side, False)
    sigma = grid.finest_step / 2
    while True:
        smoothed, left = smooth_field(space, sample.field, sigma), noise.deviation * noise_gain(grid, sigma)
        guess = max(40 * grid.finest_step, 28 * sigma)
        hierarchy = by_dynamics(space, equalized(space, smoothed, guess, left, whole(grid.extent)))
        level = strong_level(hierarchy)
        faint, weak, strong = (np.count_nonzero(hierarchy.weights > share * level) for share in (0.1, 0.4, 1))
        is_clear = faint <= _MOST_FAINT * strong and weak <= _MOST_WEAK * strong
        basins = hierarchy.partition.count
        if by_noise:
            is_clear |= (
                sigma > _USUAL_SMOOTHING * grid.finest_step and _CLEAR_OF_NOISE * left < space.result(smoothed).std()
            )
            level = min(level, _CLEAR_LEVEL)
        is_lean = basins <= _MOST_PER_CELL * strong or sigma > 1.2 * grid.finest_step
        fits = is_lean and basins / grid.size * pixels <= _MOST_BASINS
        if (is_clear and fits) or sigma > max(sample.side / 64, 2 * grid.finest_step):
            return Walls(sigma, median_diameter(hierarchy, 0.8 * level, power=1) or sample.side, True)
        sigma *= math.sqrt(2)
