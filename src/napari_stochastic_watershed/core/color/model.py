"""The robust method's model of an image: the class colors, and the smoothing under which they stand apart."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..feedback import stage
from ..intensity.noise import noise_gain
from ..tiles.grid import Array, Grid
from .centers import nearest
from .clusters import MOST_AUTOMATIC, apart, group_cells, overlap
from .fusion import PlaneIntervals, concordance, cut_planes, interval_numbers
from .histograms import cut_at_modes
from .pixels import beside
from .planes import Planes, smoothed

_CLEAN = 0.09  # an overlap this small mislabels next to no pixel
_BLUR_TEXTURE, _BLUR_NOISE = 4.5, 2.2  # pixels of smoothing for each unit of overlap; noise averages out faster
_WIDTHS = np.linspace(0.5, 6, 56)  # pixels
_BLUR_AGAIN, _WORTH_AGAIN = 1.5, 1.3  # once heavy noise is measured, smooth that much more, if it is this much wider
_WHITE = 2.0  # a class is flat if its variance is under this many times that of its pixel noise
_INDEPENDENT = 4  # among the pixels that the smoothing averages, so many fall into bins as if by chance
_FLAT = 0.4  # the share of the sample that counts as far from edges


class Model(NamedTuple):
    values: Array  # the smoothed planes
    sample: Array  # their colors at the pixels to which the centers were fitted
    cut: PlaneIntervals
    centers: Array
    width: float  # of the smoothing, in the grid's finest steps
    noisy: bool  # whether the smoothing is against pixel noise on flat colors, rather than against texture


def fit_model(planes: Planes, classes: int | None, sigma: float | None) -> Model:
    """Fit the classes to a sample, then smooth as their overlap asks and fit again. None chooses an argument."""
    smooth = lru_cache(1)(lambda width: smoothed(planes, width * planes.grid.finest_step))
    # A count that was found is then used as if it were given, so that a recipe can store it.
    return _fit(planes, smooth, classes or max(len(_fit(planes, smooth, None, sigma).centers), 2), sigma)


def _fit(planes: Planes, smooth: Callable[[float], Array], classes: int | None, sigma: float | None) -> Model:
    def refit(width: float, flat_colors: Array | None) -> Model:
        """`flat_colors` are rough centers if the classes are flat, and None for texture."""
        values = smooth(width)
        sample = values.take(planes.picks, 1) if flat_colors is None else _flattest(planes, values, flat_colors)
        averaged = noise_gain(grid, width * grid.finest_step) ** -2
        redundancy = max(1.0, averaged * sample.shape[1] / planes.area / _INDEPENDENT)
        return Model(values, sample, *_fuse(sample, classes, redundancy), width, flat_colors is not None)

    grid, raw = planes.grid, planes.sample
    cut, centers = _fuse(raw, classes)
    labels, squares = nearest(raw, centers)
    mixing = overlap(raw, labels, centers, np.ones(len(raw)))
    noise = _pixel_noise(planes, raw, labels, squares) if mixing > 1e-4 else None
    if sigma is not None:
        width = sigma / grid.finest_step
    elif mixing < _CLEAN and (classes or noise is None):
        width = 0.0
    else:
        width = _width_for(grid, mixing * (_BLUR_TEXTURE if noise is None else _BLUR_NOISE))
    if not width:
        return Model(smooth(0.0), raw, cut, centers, 0.0, False)
    if noise is None:
        model = refit(width, None)
    elif classes and apart(raw, centers):  # smoothing could only add blends to colors that are already clear
        model = Model(smooth(width), _flattest(planes, smooth(width), centers), cut, centers, width, True)
    else:
        model = refit(width, centers)
        # Noise drives unsmoothed centers apart, so only now is it clear how heavy it is.
        wanted = _width_for(grid, _BLUR_AGAIN * _BLUR_NOISE * _noise_overlap(model.centers, noise))
        if sigma is None and wanted > _WORTH_AGAIN * model.width:
            wider = refit(wanted, model.centers)
            model = wider if apart(wider.sample, wider.centers) else model
    left = np.count_nonzero(np.bincount(nearest(model.sample, model.centers)[0]))
    if left < len(centers) and (classes or mixing < 2 * _CLEAN):  # smoothing erased a color
        return Model(smooth(0.0), raw, cut, centers, 0.0, False)
    return model


def _noise_overlap(centers: Array, noise: Array) -> float:
    """The overlap of the closest two classes under each plane's `noise` variance alone."""
    a, b = np.triu_indices(len(centers), 1)
    squares = (centers[a] - centers[b]) ** 2
    return float(np.max(np.sqrt(squares @ noise) / squares.sum(1), initial=0))


@stage("Cutting histograms")
def _fuse(sample: Array, classes: int | None, redundancy: float = 1.0) -> tuple[PlaneIntervals, Array]:
    lows = sample.min(1).astype(float)
    limits = np.column_stack([lows, np.maximum(sample.max(1), lows + 1e-4)])
    cut = cut_planes(sample, limits, classes or MOST_AUTOMATIC, cut_at_modes)
    cells = concordance(interval_numbers(sample, limits, cut.bounds))
    return cut, group_cells(sample, cells, classes, redundancy)


def _pixel_noise(planes: Planes, raw: Array, labels: Array, squares: Array) -> Array | None:
    """Each plane's variance from one pixel to the next; None unless that explains most of every class's spread."""
    steps = (raw - planes.values.take(beside(planes.picks, planes.grid.size, planes.inside), 1)) ** 2 / 2
    lengths = steps.sum(0)
    typical = (1 - 2 / (9 * len(raw))) ** 3  # the median of a chi-squared variable over its mean
    for label in range(int(labels.max()) + 1):
        members = np.flatnonzero(labels == label)
        if len(members) and squares[members].mean() > _WHITE * np.median(lengths[members]) / typical:
            return None
    return np.median(steps, 1) / 0.455  # the same for one channel


def _flattest(planes: Planes, values: Array, centers: Array) -> Array:
    """Of each class's sampled colors, those furthest from edges, where smoothing has made no blends."""
    extent, picks = planes.grid.extent, planes.picks
    slopes = np.zeros(len(picks), np.float32)
    for axis in planes.grid.axes.values():
        stride = math.prod(extent[axis + 1 :])
        place = picks // stride % extent[axis]
        ahead, behind = picks + stride * (place + 1 < extent[axis]), picks - stride * (place > 0)
        slopes += ((values.take(ahead, 1) - values.take(behind, 1)) ** 2).sum(0)
    sample = values.take(picks, 1)
    labels, limits = nearest(sample, centers)[0], np.zeros(len(centers))
    for label in np.flatnonzero(np.bincount(labels)):
        limits[label] = np.quantile(slopes[labels == label], _FLAT)
    return sample.compress(slopes <= limits[labels], 1)


def _width_for(grid: Grid, plane_width: float) -> float:
    """The width that averages as many pixels on this grid as `plane_width` does on a plane of square pixels."""
    averaged = np.array([noise_gain(grid, width * grid.finest_step) ** -2 for width in _WIDTHS])
    return float(_WIDTHS.take(averaged.searchsorted(4 * math.pi * plane_width**2), mode="clip"))
