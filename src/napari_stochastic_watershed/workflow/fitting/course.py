"""From the pieces to what the network learns from, and from what it has learned to a relief."""

import math
from collections.abc import Sequence

import numpy as np

from ...core.feedback import InputError, report
from ...core.filters.resampling import resized_array
from ...core.learning.network import Network
from ...core.learning.prediction import view_axes, working_extent
from ...core.learning.teaching.layers import layers_of
from ...core.learning.teaching.lessons import Lesson, Plane, contours_of, depths_of
from ...core.learning.teaching.mixing import Mix, are_colors, plain_mix, telling_mix
from ...core.learning.teaching.weights import Weights
from ...core.reliefs.taught import WORKING_SIZES, Taught, channel_sample, scaled_channels
from ...core.tiles.fields import Box, Field
from ...core.tiles.grid import Array
from .material import Piece, typical
from .truths import Truth
from .windows import nearest

#: In the network's pixels: the objects' diameter, unless that leaves them thinner than the second number.
_WORKING_SIZE, _LEAST_THICKNESS = 27.0, 12.0
#: All lessons together hold about so many pixels at most, and a stack gives so many planes along each axis.
_MOST_PIXELS, _MOST_PLANES = 3 << 20, 16
#: A speck has less than this share of the area of the smallest labeled objects, within these shares of a typical one.
_SPECK, _SPECKS = 0.5, (0.08, 0.2)
_MIX_PIXELS = 20_000
_NETWORK = Taught.model_fields["network"].default


def untaught_relief(pieces: Sequence[Piece]) -> Taught:
    """With all that follows from the examples without learning."""
    first, (size, thickness) = pieces[0], typical(pieces)
    names = tuple(first.pipeline.names)
    for piece in pieces:
        if len(piece.pipeline.names) != len(names):
            raise InputError(
                f"The examples differ in their channels: {first.window.example.name} has {len(names)}, and "
                f"{piece.window.example.name} has {len(piece.pipeline.names)}. Teach a recipe for each sort."
            )
    colors = all(are_colors(channel_sample(piece.context)) for piece in pieces)
    relief = Taught(
        example_size=rounded(size),
        working_size=round(min(max(_WORKING_SIZE, _LEAST_THICKNESS * size / thickness), WORKING_SIZES[1]), 1),
        subject="any",
        sections=first.pipeline.grid.ndim == 3,
        channels=names,
        colors=colors,
        mix=plain_mix(len(names)) if len(names) <= 3 else _mix_of(pieces, names),
        weights=Weights.of(_NETWORK, layers_of(_NETWORK).vector),
    )
    return relief.replace(smallest=smallest_share(pieces))


def rounded(value: float) -> float:
    """For people to read."""
    return float(f"{value:.3g}")


def smallest_share(pieces: Sequence[Piece]) -> float:
    shares = np.concatenate([truth.shapes[:, 0] / piece.size for piece in pieces for truth in piece.truths]) ** 2
    # With few objects, the smallest that there are have not come up.
    return round(float(np.clip(_SPECK * np.quantile(shares, 0.05) * len(shares) / (len(shares) + 10), *_SPECKS)), 2)


def lessons_of(pieces: Sequence[Piece], relief: Taught) -> list[Lesson]:
    planned = [(piece, truth, *own) for piece in pieces for truth in piece.truths for own in _planes(truth)]
    shapes = [_working_shape(piece, axis, relief.working_size) for piece, _, axis, _ in planned]
    order = np.random.default_rng(0).permutation(len(planned))
    count = max(2, int(np.searchsorted(np.cumsum(np.prod(shapes, axis=1)[order]), _MOST_PIXELS, "right")))
    inputs, lessons = {piece: relief.inputs(piece.context) for piece in pieces}, []
    for index in sorted(order[:count]):
        (piece, truth, axis, box), shape = planned[index], shapes[index]
        assert truth.halves is not None
        labels = truth.labels if truth.filled is None else truth.filled
        labels, known, halves = (nearest(own[box].squeeze(axis), shape) for own in (labels, truth.known, truth.halves))
        planes = np.broadcast_to([_plane(field, box, axis, shape) for field in inputs[piece]], (3, *shape))
        lessons.append(Lesson.of(planes, labels, known | (labels > 0), halves, relief.working_size))
        report(len(lessons) / count)
    return lessons


def unlabeled_share(lessons: Sequence[Lesson], network: Network) -> float:
    """Of the objects that the network sees, by the area of their middles, the share that has no label."""
    labeled, unlabeled = 0, 0
    for number, lesson in enumerate(lessons, 1):
        inside, _, depth = lesson.maps_by(network).transpose(2, 0, 1)
        middles = inside * depth > 0.5
        labeled += int(np.count_nonzero(middles & (lesson.planes[..., Plane.FOREGROUND] > 0) & ~lesson.unknown))
        unlabeled += int(np.count_nonzero(middles & lesson.unknown))
        report(number / len(lessons))
    return unlabeled / max(labeled + unlabeled, 1)


def _planes(truth: Truth) -> list[tuple[int, Box]]:
    """A stack whose objects are labeled whole is seen from all the sides from which it will be segmented."""
    axes = view_axes(truth.grid.extent) if truth.planes_axis is None else [truth.planes_axis]
    found = []
    for axis in axes:
        with_objects = truth.planes(axis, truth.labels > 0, _MOST_PLANES)
        others = [box for box in truth.planes(axis, truth.known, _MOST_PLANES) if not truth.labels[box].any()]
        found += [(axis, box) for box in with_objects + others[:: max(1, 4 * len(others) // _MOST_PLANES)]]
    return found


def _working_shape(piece: Piece, axis: int, working_size: float) -> tuple[int, int]:
    height, width = np.delete(working_extent(piece.pipeline.grid, piece.size, working_size), axis).tolist()
    return height, width


def _plane(field: Field, box: Box, axis: int, shape: tuple[int, int]) -> Array:
    return resized_array(field.read(box).squeeze(axis)[None], (1, *shape))[0]


def _mix_of(pieces: Sequence[Piece], names: tuple[str, ...]) -> Mix:
    """By the objects, their outlines and their middles; and the image around those, if it is not known."""
    from scipy.ndimage import uniform_filter

    values, targets = [], []
    for piece in pieces:
        truth, channels = piece.truths[0], scaled_channels(piece.context, names, colors=False)
        for box in truth.planes(truth.across, truth.labels > 0, 3):
            labels = truth.labels[box].squeeze(truth.across)
            contour = contours_of(labels)[0]
            used = np.flatnonzero(truth.known[box].ravel() | (uniform_filter(contour * 1.0, 7).ravel() > 1e-3))
            used = used[:: math.ceil(len(used) * len(pieces) / _MIX_PIXELS)]
            smoothed = [uniform_filter(own.read(box).squeeze(truth.across), 3) for own in channels]
            values.append(np.transpose([own.ravel()[used] for own in smoothed]))
            targets.append(
                np.transpose([own.ravel()[used] for own in (labels > 0, contour, depths_of(labels, contour))])
            )
    return telling_mix(np.concatenate(values, dtype=float), np.concatenate(targets))
