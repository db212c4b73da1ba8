"""Finding bright objects on an uneven background, and the relief that splits those that touch.

Lengths here are shares of the objects' diameter, so that the magnification changes nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from ..filters.coarse_grid import CoarseGrid
from ..filters.distance import distance_map
from ..filters.gaussian import smooth_field
from ..filters.small_parts import flip_small_parts
from ..intensity.blobs import blob_size
from ..intensity.noise import Noise, noise_gain
from ..intensity.samples import Sample, Views
from ..intensity.thresholds import two_classes
from ..steps.roundness import Roundness
from ..tiles.fields import Field, MappedField
from ..tiles.grid import Array
from ..tiles.space import Space
from .sizes import by_dynamics, median_diameter

_CELL, _CELL_SMOOTHING = 1 / 6, 0.1
#: What is wider than twice this is background.
_BACKGROUND_REACH = 1.2
#: An outline is placed by the brightest and darkest places within this reach.
_OUTLINE_REACH = 0.22
#: The share of the glow between crowded objects that raises their outlines.
_GLOW = 0.5
#: But not above this share of the peak, or a mottled object would fall apart.
_HIGHEST = 0.68
#: Objects must exceed this multiple of the background's own texture, up to a share of their typical contrast.
_ABOVE_HAZE, _MOST_HAZE = 3.0, 0.42
_SIGNAL_TO_NOISE = 25
#: As a share of an object's area in a plane.
_LARGEST_HOLE = 0.25
#: Beyond this share of an object's brightness, spots within it must not split it.
_FULL_BRIGHTNESS = 0.9
_RELIEF_SMOOTHING = 0.035
_REGROWTH = 1.2


class Surroundings(NamedTuple):
    """Tables of the background, and of the highest and lowest brightness above it near each cell."""

    coarse: CoarseGrid
    background: Array
    peaks: Array
    valleys: Array
    #: The brightness above the background that is typical of the objects, and of the space between them.
    contrast: float
    haze: float
    diameter: float
    #: The deviation of single pixels.
    noise: float

    @classmethod
    def of(cls, space: Space, brightness: Field, diameter: float, noise: float) -> "Surroundings":
        coarse, reach = CoarseGrid.of(space.grid, _CELL * diameter), _BACKGROUND_REACH * diameter
        means = coarse.smooth(coarse.means(space, brightness), _CELL_SMOOTHING * diameter)
        opened = coarse.spread(np.maximum, coarse.spread(np.minimum, means, reach), reach)
        background = coarse.smooth(opened, 0.6 * reach)
        means -= background
        peaks, valleys = (
            coarse.smooth(coarse.spread(extreme, means, _OUTLINE_REACH * diameter), 0.15 * diameter)
            for extreme in (np.maximum, np.minimum)
        )
        dim, bright = two_classes(means)
        haze = float(dim[len(dim) // 2])
        # Where objects are sparse, Otsu's method only divides the noise.
        floor = haze + 7 * noise * noise_gain(space.grid, _CELL_SMOOTHING * diameter)
        if bright[0] < floor < means.max():
            bright = means[means > floor]
        return cls(coarse, background, peaks, valleys, float(np.quantile(bright, 0.75)), haze, diameter, noise)

    def smoothing(self, contrast: float) -> float:
        """A small share of the diameter, and more where the noise would fray the outlines."""
        sigma = 0.04 * self.diameter
        while sigma < self.diameter / 5 and _SIGNAL_TO_NOISE * self._noise_after(sigma) > contrast:
            sigma *= 1.1
        return sigma

    def _noise_after(self, sigma: float) -> float:
        return self.noise * noise_gain(self.coarse.fine, sigma)

    def relative(self, smoothed: Field, sigma: float, threshold: float, least: float) -> Field:
        """The brightness as a share of the nearest object's, such that outlines are at `threshold`.

        An outline lies at least `least` above the background, and above its haze and the noise left by `sigma`.
        """
        # The background runs along the noise's troughs.
        noise = 4 * self._noise_after(sigma) + 2 * self._noise_after(_CELL_SMOOTHING * self.diameter)
        least = max(least, min(_ABOVE_HAZE * self.haze, _MOST_HAZE * self.contrast), noise, 1e-9)
        outline = np.minimum(threshold * self.peaks + _GLOW * self.valleys, max(_HIGHEST, threshold) * self.peaks)
        unit = np.maximum(outline, least) / threshold
        return self.coarse.normalize(smoothed, self.background, unit)


def estimate_size(views: Views, noise: Noise) -> float | None:
    """The diameter of the typical bright object; None if nothing stands out from noise and illumination."""
    size = _size_in(views.window, noise)
    if views.overview is not None and (size is None or size > views.window.side / 4):
        return _size_in(views.overview, Noise.of(views.overview)) or size
    return size


def _size_in(sample: Sample, noise: Noise) -> float | None:
    """Guess from the blobs, which bright specks mislead; then twice measure what the guess finds, at low resolution."""
    guess = blob_size(sample, noise)
    if guess is None:
        return None
    size = 1.25 * guess  # too small a size breaks objects up, and so confirms itself
    for _ in range(2):
        small = sample.pooled(CoarseGrid.of(sample.grid, size / 14, sample.grid.size).cell)
        space = Space(small.grid)
        around = Surroundings.of(
            space, small.field, size, noise.deviation * math.sqrt(small.grid.size / sample.grid.size)
        )
        sigma = max(0.06 * size, around.smoothing(around.contrast))
        relative = around.relative(smooth_field(space, small.field, sigma), sigma, 0.45, around.contrast / 3)
        relative = space.keep(relative)
        relief = objects_relief(space, relative, foreground(space, relative, 0.45, size), size, 0.4)
        hierarchy = by_dynamics(space, relief).reevaluate(Roundness())
        size = max(median_diameter(hierarchy, 0.06, power=2) or size, guess / 2)
    return size


def foreground(
    space: Space, relative: Field, threshold: float, diameter: float, *, smallest: float = 0, thinnest: float = 0
) -> Field:
    """Where the brightness is above the threshold, without holes, strands and crumbs.

    `smallest` is a share of an object's area or volume, and `thinnest` of its diameter.
    """
    mask = space.compute(lambda values: values > threshold, relative, dtype=bool)
    ball = space.grid.ball_size(diameter)
    # A dark patch in a nucleus often opens toward the next plane, where the light is weaker.
    hole = _LARGEST_HOLE * (ball if space.grid.ndim < 3 else math.pi / 4 * diameter**2)
    mask = flip_small_parts(space, mask, False, hole, 0.75 * diameter, by_plane=True)
    if thinnest:
        mask = _opened(space, mask, thinnest * diameter / 2)
    return flip_small_parts(space, mask, True, smallest * ball, diameter) if smallest else mask


def _opened(space: Space, mask: Field, radius: float) -> Field:
    """The part of a mask that is near where a ball fits. Near is a little more than the radius, to spare corners."""
    outside_cores = MappedField(lambda depth: depth <= radius, distance_map(space, mask, 1.1 * radius), dtype=bool)
    away = distance_map(space, outside_cores, _REGROWTH * 1.1 * radius)
    return space.compute(lambda inside, distance: inside & (distance <= _REGROWTH * radius), mask, away, dtype=bool)


def objects_relief(space: Space, relative: Field, mask: Field, diameter: float, blend: float) -> Field:
    """Low where an object is thick and bright, and NaN on the background. `blend` is the share of brightness.

    A typical object is about 1 deep.
    """
    by_distance, by_brightness = np.float32((blend - 1) * 2 / diameter), np.float32(-blend)

    def mix(distance: Array, brightness: Array) -> Array:
        mixed = np.fmin(brightness, np.float32(_FULL_BRIGHTNESS))
        mixed *= by_brightness
        mixed += by_distance * distance
        return mixed

    def inside(values: Array, mask: Array, brightness: Array) -> Array:
        return np.where(mask & ~np.isnan(brightness), values, np.float32("nan"))

    mixed = MappedField(mix, distance_map(space, mask, diameter), relative, dtype=np.float32)
    smoothed = smooth_field(space, mixed, math.hypot(_RELIEF_SMOOTHING * diameter, space.grid.finest_step / 2))
    return MappedField(inside, smoothed, mask, relative, dtype=np.float32)
