"""The two ways from planes to seeds: as printed, and robust."""

from typing import NamedTuple

import numpy as np

from ..feedback import stage
from ..tiles.grid import Array
from ..tiles.threads import map_slices
from .centers import class_means, nearest, separations
from .clusters import plane_weights, refine
from .fusion import PlaneIntervals, concordance, cut_planes, fuse, interval_numbers
from .histograms import BINS, PlaneHistogram, cut_as_printed
from .model import fit_model
from .planes import Planes, color_gradient, smoothed
from .seeds import MOST_CLASSES, grade_pixels, keep_patches, sure_ratio, transition_spans
from .stains import second_stain

_MOST_AREA = 60  # pixels: a sure patch this large is always believed, lest small nuclei vanish
_NEW_COLOR = 0.2  # a marked color is new from this share of the least distance between classes on
_FIVE_DEVIATIONS = 40  # what they add to a median squared distance, as a multiple of it, in one channel


class _Caution(NamedTuple):
    sure: float  # see `grade_pixels`
    steep: float  # the gradient that marks a blend, as a share of the step between the two colors
    area: float  # pixels in a credible patch of a class that is as wide as its distance from the next


# Smoothed noise makes false blends along every sharp edge, while texture holds real thin rims.
_FOR_NOISE, _FOR_TEXTURE = _Caution(0.5, 0.3, 50), _Caution(0.4, 0.6, 1500)


class Seeding(NamedTuple):
    histograms: tuple[PlaneHistogram, ...]  # in the user's order
    intervals: Array  # uint8 (C, pixels): each pixel's interval in each plane, in the planes' order
    seeds: Array  # int32, in the grid's extent: classes from 1, in no particular order
    classes: int  # how many were found; a higher seed is a marker's label
    gradient: Array
    sigma: float
    noisy: bool = False  # whether the classes are flat colors under pixel noise


def seed_as_printed(planes: Planes, classes: int, sigma: float | None) -> Seeding:
    """Eq. 1, 2 and 4 on 256 gray levels."""
    values = smoothed(planes, sigma or 0.0)
    limits = np.tile([-0.5 / (BINS - 1), 1 + 0.5 / (BINS - 1)], (len(values), 1))
    with stage("Cutting histograms"):
        cut = cut_planes(
            values if planes.inside is None else values.compress(planes.inside, 1), limits, classes, cut_as_printed
        )
        intervals = interval_numbers(values, limits, cut.bounds)
    with stage("Finding seeds"):
        seeds = fuse(concordance(intervals, planes.inside), classes).reshape(planes.grid.extent)
    gradient = color_gradient(planes, values)
    return Seeding(_histograms(planes, cut), intervals, seeds, int(seeds.max()), gradient, sigma or 0.0)


def seed_robustly(planes: Planes, classes: int | None, sigma: float | None, markers: Array | None) -> Seeding:
    """Fuse the cells of a sample, smooth until the classes stand apart, and seed the pixels that leave no doubt.

    `classes` and `sigma` are None to choose them. The planes are transformed in place, for the growth.
    """
    grid = planes.grid
    values, sample, cut, centers, width, noisy = fit_model(planes, classes, sigma)
    intervals = interval_numbers(values, cut.limits, cut.bounds)
    centers = _add_rare_colors(planes, values, centers, classes or 2)
    centers = centers[np.argsort(centers @ planes.units)]  # most often the final order, which saves renumbering
    found, (marked, colors) = len(centers), _marked_colors(values, centers, markers)
    if not noisy and (stain := second_stain(sample, centers, colors)):
        sample, centers = _transform(planes, values, stain[0]), stain[1]
    else:
        centers = refine(sample, np.vstack([centers, colors])) if marked else centers
        if width and not noisy and (weights := plane_weights(planes.sample, sample, centers)) is not None:
            sample = _transform(planes, values, weights)
            centers = refine(sample, centers * weights)

    gradient = color_gradient(planes, values)
    with stage("Finding seeds"):
        caution, spreads = _FOR_NOISE if noisy else _FOR_TEXTURE, _spreads(sample, centers)
        steepest = transition_spans(centers) * caution.steep / ((1 + width) * grid.finest_step)
        exact = 0.0 if width else 1e-10 + spreads.max() * (1 + _FIVE_DEVIATIONS / len(values))
        sure = sure_ratio(sample, centers, caution.sure)
        grades = grade_pixels(values, gradient.reshape(-1), centers, steepest, sure=sure, exact=exact)
        if planes.inside is not None:
            grades *= planes.inside
        least_areas = np.minimum(caution.area * spreads / separations(centers).min(1) ** 2, _MOST_AREA if width else 0)
        seeds = keep_patches(grades.reshape(grid.extent), least_areas)
        _seed_every_class(seeds.reshape(-1), planes.picks, values, centers)
    if marked:
        seeds = np.array([*range(found + 1), *marked], np.int32)[seeds]
    return Seeding(_histograms(planes, cut), intervals, seeds, found, gradient, width * grid.finest_step, noisy)


def _histograms(planes: Planes, cut: PlaneIntervals) -> tuple[PlaneHistogram, ...]:
    weight = planes.area / cut.counts[0].sum()
    return tuple(
        PlaneHistogram(
            name,
            planes.origins[plane]
            + planes.units[plane] * np.linspace(cut.limits[plane, 0], cut.limits[plane, 1], BINS + 1),
            cut.counts[plane] * weight,
            cut.simplified[plane] * weight,
            cut.bounds[plane],
        )
        for name, plane in zip(planes.names, planes.positions, strict=True)
    )


def _spreads(sample: Array, centers: Array) -> Array:
    """Each class's median squared distance from its center."""
    labels, squares = nearest(sample, centers)
    return np.array([np.median(own) if len(own := squares[labels == label]) else 0.0 for label in range(len(centers))])


def _seed_every_class(seeds: Array, picks: Array, values: Array, centers: Array) -> None:
    """Where no sampled pixel of a class became a seed, the half of them nearest to its center do."""
    labels, squares = nearest(values.take(picks, 1), centers)
    for label in np.flatnonzero(np.bincount(seeds[picks], minlength=len(centers) + 1)[1:] == 0):
        if (own := labels == label).any():
            seeds[picks[own & (squares <= np.median(squares[own]))]] = label + 1


def _add_rare_colors(planes: Planes, values: Array, centers: Array, classes: int) -> Array:
    """Where the sample had too few colors, look for more among all pixels."""
    while len(centers) < classes:
        squares = nearest(values, centers)[1] * (True if planes.inside is None else planes.inside)
        if squares.max() < 1e-11:
            break
        centers = np.vstack([centers, values[:, squares.argmax()]])
    return centers


def _marked_colors(values: Array, centers: Array, markers: Array | None) -> tuple[list[int], Array]:
    """The marker labels beyond the classes found whose color is new, and those colors."""
    found, labels = len(centers), []
    if markers is not None:
        colors, sizes = class_means(values, markers.reshape(-1), max(int(markers.max()), 0))
        least = _NEW_COLOR * min(separations(centers).min(), 1.0)
        for label in (found + 1 + np.flatnonzero(sizes[found + 1 :])).tolist():
            if len(centers) < MOST_CLASSES and np.linalg.norm(centers - colors[label], axis=1).min() > least:
                centers = np.vstack([centers, colors[label]])
                labels.append(label)
    return labels, centers[found:]


def _transform(planes: Planes, values: Array, by: Array) -> Array:
    """Multiply the planes and their smoothed `values` by a matrix, or by a weight each. Return the new sample."""
    by = by.astype(np.float32)

    def multiply(part: slice) -> None:
        for colors in [values] if values is planes.values else [values, planes.values]:
            colors[:, part] = by @ colors[:, part] if by.ndim == 2 else by[:, None] * colors[:, part]

    map_slices(multiply, values.shape[1], 1 << 14)  # small enough for the cache, and for BLAS to start no threads
    return values.take(planes.picks, 1)
