"""The whole color segmentation: check the request, find seeds, grow them, and number the classes."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ..feedback import InputError, TooLargeError, notify, stage
from ..hierarchy.markers import markers_within
from ..memory import require_memory
from ..points import BACKGROUND, Markers
from ..tiles.fields import ArrayField, UserField, box_around, whole, widen
from ..tiles.grid import Array, Grid, Spacing, as_array, spatial_shape
from ..tiles.space import Space
from .centers import class_means, nearest
from .growth import OUTSIDE, grow
from .methods import Seeding, seed_as_printed, seed_robustly
from .pixels import flat_colors, split_alpha, usable_pixels
from .planes import ColorSpace, Planes, make_planes
from .polish import polish
from .result import ColorSegmentation
from .seeds import MOST_CLASSES
from .settings import ColorSettings

_HIGHEST_MARKER = 65535
#: A point marks the pixels this near to it in its plane, so that one noisy pixel does not set a class's color.
_POINT_REACH = 1
_WAY_ON = "Crop the image, or use a coarser level of its pyramid."


def segment_colors(
    image: Any,
    classes: int | Literal["auto"] = 3,
    *,
    channel_axis: int | None = -1,
    method: Literal["robust", "paper"] = "robust",
    space: ColorSpace = "rgb",
    mask: Any = None,
    spacing: Spacing = None,
    markers: Any = None,
    marker_mode: Literal["add", "replace"] = "add",
    alpha: float | Literal["adaptive"] = "adaptive",
    sigma: float | Literal["auto"] = "auto",
    has_alpha: bool | None = None,
) -> ColorSegmentation:
    """Divide a 2D or 3D image into color classes, numbered from dark to light.

    Parameters
    ----------
    image : array of real numbers
        Any number of channels. Pixels with NaN or infinity lie outside the mask.
    classes : int or "auto"
        From 2 to 100. "auto" counts the colors that stand apart, from 2 to 8.
    channel_axis : int or None
        None for a gray image.
    method : "robust" or "paper"
        "paper" is the method as Lezoray and Cardot printed it.
    space : "rgb", "lab" or "hed"
        "rgb" takes any channels as they are. The others convert from red, green and blue.
    mask : array of the spatial shape, optional
        Only its nonzero pixels are read and labeled.
    spacing : float or one for each spatial axis, optional
    markers : label image of the spatial shape, or `Markers`, optional
        Seeds for class k where it is k, and for label 0 where it is -1. Boolean markers give a class for each patch.
    marker_mode : "add" or "replace"
        Whether the markers join the automatic seeds or stand alone. Either way they keep their numbers.
    alpha : "adaptive", or a number from 0 to 1
        The gradient's weight in the growth, against the color's.
    sigma : "auto" or float
        The smoothing under which seeds are found, in the units of the spacing. "auto" follows the noise, and is 0 for
        the paper's method.
    has_alpha : bool, optional
        Whether the last channel is opacity. By default the fourth of four trailing channels is, if it looks so.
        Transparent pixels are outside the mask.

    Examples
    --------
    >>> segment_colors([[10, 12, 200, 205]], 2, channel_axis=None).labels.tolist()
    [[1, 1, 2, 2]]
    """
    asked = ColorSettings(
        classes=classes, method=method, space=space, marker_mode=marker_mode, alpha=alpha, sigma=sigma
    )
    asked.check_markers(markers)
    return ColorImage(image, channel_axis, spacing, mask, has_alpha).segment(asked, markers)


class _Seeded(NamedTuple):
    planes: Planes
    seeding: Seeding
    #: All that they depend on: the settings, and the marked pixels of further classes.
    settings: tuple[Any, ...]
    further: bytes


class ColorImage:
    """An image's colors, read once. While markers come and go, its seeds stay, unless a marker adds a class."""

    def __init__(
        self, image: Any, channel_axis: int | None, spacing: Spacing, mask: Any, has_alpha: bool | None
    ) -> None:
        image = as_array(image)
        axis = _channel_axis(image.shape, channel_axis)
        self.grid = grid = Grid.of(spatial_shape(image.shape, axis), spacing)
        mask = None if mask is None else UserField.checked(mask, grid, "mask")
        require_memory(color_memory(image.shape, image.dtype, channel_axis=axis), "Color segmentation", _WAY_ON)
        if grid.size >= 1 << 31:
            raise TooLargeError(f"The image has {grid.size:,} pixels, and color segmentation takes 2³¹ − 1. {_WAY_ON}")
        with stage("Reading colors"):
            colors = flat_colors(np.asarray(image), axis)
            self.colors, opacity = split_alpha(colors, has_alpha, channels_last=axis in (-1, len(image.shape) - 1))
            self.inside = usable_pixels(self.colors, mask and mask.read(whole(grid.extent)), opacity)
        self._last: _Seeded | None = None

    def segment(self, asked: ColorSettings, markers: Any) -> ColorSegmentation:
        replace = asked.marker_mode == "replace"
        if self.inside is not None and not self.inside.any():
            notify("No pixel was labeled: the mask is empty, or the image holds only NaN.")
            return _empty(self.grid, len(self.colors), self.inside)
        marks = None if markers is None else _read_markers(markers, self.grid, self.inside, required=replace)
        self._last = seeded = self._seeded(asked, None if replace else marks)
        found, wanted = seeded.seeding.classes, 2 if asked.classes == "auto" else asked.classes
        if not replace and found < wanted:
            lack = (
                "the image has no more colors" if asked.method == "robust" else "the concordance map has no more maxima"
            )
            notify(f"Found only {found} of {wanted} classes: {lack}.")
        alpha = None if asked.alpha == "adaptive" else asked.alpha
        return _grow_classes(self.colors, seeded.planes, seeded.seeding, alpha, marks, replace=replace)

    def _seeded(self, asked: ColorSettings, marks: Array | None) -> _Seeded:
        settings = asked.classes, asked.space, asked.method, asked.sigma
        if (last := self._last) and (settings, _further(marks, last.seeding)) == (last.settings, last.further):
            return last
        self._last = last = None  # freed before the next are made
        count = None if asked.classes == "auto" else asked.classes
        sigma = None if asked.sigma == "auto" else asked.sigma
        with stage("Reading colors"):
            planes = make_planes(self.colors, self.grid, self.inside, asked.space, robust=asked.method == "robust")
        if asked.method == "paper":
            assert count is not None
            seeding = seed_as_printed(planes, count, sigma)
        else:
            seeding = seed_robustly(planes, count, sigma, marks)
        return _Seeded(planes, seeding, settings, _further(marks, seeding))


def _further(marks: Array | None, seeding: Seeding) -> bytes:
    if marks is None:
        return b""
    positions = np.flatnonzero(marks > seeding.classes)
    return positions.tobytes() + marks.take(positions).tobytes()


def color_memory(shape: Sequence[int], dtype: Any = np.uint8, *, channel_axis: int | None = -1) -> int:
    """About the most bytes that `segment_colors` needs for an image of this shape and type, the image included."""
    channels = 1 if channel_axis is None else shape[channel_axis]
    return math.prod(spatial_shape(shape, channel_axis)) * (channels * (np.dtype(dtype).itemsize + 13) + 48)


def _channel_axis(shape: Sequence[int], channel_axis: int | None) -> int | None:
    """Catch the default axis on an image that has no channels there."""
    if channel_axis == -1 and len(shape) <= 2:
        notify("The image has no axis left for channels, so it was read as gray. Pass channel_axis=None to say so.")
        return None
    if channel_axis == -1 and shape[-1] > 8 and shape[-1] >= min(shape[:-1]):
        raise InputError(
            f"The image has shape {tuple(shape)}, whose last axis seems too long for channels. Pass channel_axis=None "
            f"for a gray image, or the channel axis counted from 0: {len(shape) - 1} if it is the last after all."
        )
    if channel_axis is not None and spatial_shape(shape, channel_axis) and not shape[channel_axis]:
        raise InputError(f"The image has shape {tuple(shape)}, with no channels. Give at least one.")
    return channel_axis


def _read_markers(markers: Any, grid: Grid, inside: Array | None, *, required: bool) -> Array | None:
    """The markers within the mask, as int32 in the grid's extent; None if there are none."""
    inside = (np.ones(grid.size, bool) if inside is None else inside).reshape(grid.extent)
    positions, labels, _ = markers_within(markers, Space(grid), grid.neighbors(1), ArrayField(inside))
    if labels.max(initial=0) > _HIGHEST_MARKER:
        raise InputError(f"A marker has the label {labels.max()}. Use classes from 1 to {_HIGHEST_MARKER}.")
    if required and not len(labels):
        raise InputError("There is no marker inside the image and its mask. Place some, or keep the automatic seeds.")
    marks, reach = np.zeros(grid.extent, np.int32), (_POINT_REACH * (grid.ndim < 3), _POINT_REACH, _POINT_REACH)
    for position, label in zip(positions, labels, strict=True) if isinstance(markers, Markers) else ():
        marks[widen(box_around(position, grid.extent), reach, grid.extent)] = label
    marks.reshape(-1)[positions] = labels
    return marks * inside if len(labels) else None


def _dark_to_light(means: Array) -> Array:
    """The labels above 0 that have a mean color, by its sum."""
    present = 1 + np.flatnonzero(np.isfinite(means[1:, 0]))
    return present[np.argsort(means[present].sum(1), kind="stable")]


def _renumber(labels: Array, order: Array, highest: int) -> Array:
    """Give the labels in `order` the numbers 1, 2, ...; the others up to `highest` keep theirs."""
    table = np.arange(highest + 1, dtype=np.int32)
    table[order] = np.arange(1, len(order) + 1)
    return labels if np.array_equal(order, table[order]) else table[labels]


def _numbered_seeds(colors: Array, seeding: Seeding) -> Array:
    highest = max(int(seeding.seeds.max()), seeding.classes)
    means = class_means(colors, seeding.seeds.reshape(-1), highest)[0]
    return _renumber(seeding.seeds, _dark_to_light(means[: seeding.classes + 1]), highest)


def _grow_classes(
    colors: Array, planes: Planes, seeding: Seeding, alpha: float | None, marks: Array | None, *, replace: bool
) -> ColorSegmentation:
    """Grow the seeds and describe the classes. Markers fix the classes' numbers before the growth."""
    grid, inside = planes.grid, planes.inside
    start = seeds = seeding.seeds
    highest = seeding.classes
    if marks is not None:
        seeds = marks if replace else np.where(marks, marks, _numbered_seeds(colors, seeding))
        highest = max(int(seeds.max()), 0)
        start = np.where(seeds == BACKGROUND, np.int32(highest + 1), seeds)
    if inside is not None:
        start = np.where(inside.reshape(grid.extent), start, np.int32(OUTSIDE))
    with stage("Growing classes"):
        grown, alphas, means = grow(planes.values.reshape(-1, *grid.extent), seeding.gradient, start, alpha=alpha)

    with stage("Measuring classes"):
        labels: Array = grown.reshape(-1)
        if inside is not None and not labels.all():
            if replace:
                notify("Parts of the mask hold no marker, and were left unlabeled.")
            else:
                _label_islands(planes, labels, highest)
        if seeding.noisy and not replace:
            seeds = seeds.copy()  # the seeding may serve again
            polish(planes, labels, seeds.reshape(-1), means[: MOST_CLASSES + 1], marks)
        if inside is not None or marks is not None:
            labels[(labels == OUTSIDE) | (labels > highest)] = 0
            seeds = np.maximum(seeds, 0)
        means, areas = class_means(colors, labels, highest)
        order = _dark_to_light(means) if marks is None else np.arange(1, highest + 1)
        labels, seeds = (_renumber(image, order, highest).reshape(grid.shape) for image in (labels, seeds))
    shares, stages = areas[order] / max(areas[order].sum(), 1), (seeding.histograms, alphas, seeding.sigma)
    return ColorSegmentation(labels, seeds, means[order], shares, *stages, seeding.classes, seeding.intervals, inside)


def _label_islands(planes: Planes, labels: Array, highest: int) -> None:
    """Give the pixels that no seed could reach, in small parts of the mask, the class of the nearest color."""
    means, sizes = class_means(planes.values, labels, highest + 1)
    present, islands = 1 + np.flatnonzero(sizes[1:-1]), np.flatnonzero(labels == 0)
    if len(present):
        labels[islands] = present[nearest(planes.values.take(islands, 1), means[present])[0]]


def _empty(grid: Grid, channels: int, inside: Array) -> ColorSegmentation:
    labels, colors = np.zeros(grid.shape, np.int32), np.zeros((0, channels))
    intervals = np.zeros((0, grid.size), np.uint8)
    return ColorSegmentation(labels, labels.copy(), colors, np.zeros(0), (), np.zeros(1), 0.0, 0, intervals, inside)
