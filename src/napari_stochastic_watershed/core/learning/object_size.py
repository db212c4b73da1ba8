"""Asking the network how large the objects are: it votes at each of several scales."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..filters.resampling import resized_array
from ..tiles.fields import ArrayField, Box, Field, box_shape, whole
from ..tiles.grid import Array, Grid, Triple
from ..tiles.threads import map_threads
from .network import Network
from .prediction import LARGEST_ZOOM, view_axes

#: Objects of 4.5, 9, ... 288 pixels are tried, unless the image would then be narrower than the last number.
_FINEST_SIZE, _OCTAVES, _LEAST_SIDE = 4.5, 7, 32
#: At each scale, so many windows of this side vote. They are mostly the candidates that are busiest, but not all: those
#: may show nothing but the rim of a dish.
_WINDOWS, _WINDOW_SIDE, _MOST_CANDIDATES, _CANDIDATE_PIXELS = 6, 112, 64, 1 << 21
#: A few sure objects outvote many doubtful ones.
_VOTE_POWER = 6
#: Past a vote this high, larger sizes are not tried.
_CLEAR_VOTE = 0.02
#: In pixels. What looks smaller is noise.
_LEAST_SIZE = 2.8
#: A vote counts by this factor for each octave from a size that is expected.
_DOUBT = 0.4
_GOLDEN = (math.sqrt(5) - 1) / 2


def voted_size(grid: Grid, channels: Sequence[Field], network: Network, expected: float | None = None) -> float:
    """The typical diameter. Without any vote, the expected one, or else that at which the image is not scaled."""
    zooms = [network.subject.trained_size / _FINEST_SIZE / 2**octave for octave in range(_OCTAVES)]
    side = np.delete(np.multiply(grid.extent, grid.finite_steps), axis_as_taken(grid)).min() / grid.finest_step
    if grid.size <= _CANDIDATE_PIXELS:  # each scale would read it all anew
        channels = [ArrayField(channel.read(whole(grid.extent))) for channel in channels]
    probe = partial(_probe, grid, channels, network)
    votes = list[tuple[float, float]]()
    for zoom in (zoom for zoom in zooms[1:] if zoom >= 1 or side * zoom >= _LEAST_SIDE):
        votes.append(probe(zoom))
        if expected is None and max(votes)[0] > _CLEAR_VOTE and votes[-1] != max(votes):
            break
    if max(votes)[0] == votes[0][0]:  # only then can the objects be smaller still
        votes.append(probe(zooms[0]))
    votes = [(vote * _DOUBT ** abs(math.log2(size / (expected or size))), size) for vote, size in votes if vote]
    for _, guess in sorted(votes, reverse=True):
        if (size := size_near(grid, channels, network, guess)) >= _LEAST_SIZE * grid.finest_step:
            return size
    return expected or grid.finest_step * network.subject.working_size


def size_near(grid: Grid, channels: Sequence[Field], network: Network, guess: float) -> float:
    """The diameter of the objects that are within about an octave of a guess."""
    zoom = min(network.subject.trained_size * grid.finest_step / guess, LARGEST_ZOOM[2])
    return _probe(grid, channels, network, zoom)[1]


def _probe(grid: Grid, channels: Sequence[Field], network: Network, zoom: float) -> tuple[float, float]:
    """The vote for a zoom, and the diameter of the objects that cast it."""
    across, zooms = axis_as_taken(grid), np.array(grid.finite_steps) / grid.finest_step * zoom
    zooms[across] = 1
    sides = np.minimum(np.ceil(_WINDOW_SIDE / zooms), grid.extent).astype(int)
    sides[across] = 1
    boxes = _candidates(grid.extent, sides.tolist())
    if len(boxes) > _WINDOWS:
        boxes.sort(key=lambda box: -_busyness(channels[0].read(box).squeeze(across)))
        ranks = np.geomspace(1, (len(boxes) - _WINDOWS) / 2 + 1, _WINDOWS).astype(int) - 1 + np.arange(_WINDOWS)
        boxes = [boxes[rank] for rank in ranks]

    def sizes(box: Box) -> Array:
        extent = tuple(np.maximum(np.rint(box_shape(box) * zooms), 1).astype(int).tolist())
        window = [resized_array(own.read(box), extent) for own in channels]
        return network.run(np.squeeze(window, across + 1), "sizes")

    fit, octaves = np.stack(map_threads(sizes, boxes), 1, dtype=float)
    votes = (1 + np.exp(-fit)) ** -_VOTE_POWER + 1e-300
    size = grid.finest_step * network.subject.trained_size / zoom * 2 ** np.average(octaves, weights=votes)
    return float(votes.mean() * zoom**network.subject.fine_preference * (fit.max() > 0)), float(size)


def _busyness(window: Array) -> float:
    """How much places differ that are about half an object apart. One large object's edge counts for little."""
    places = window[:: max(len(window) // 16, 1), :: max(window.shape[1] // 16, 1)].clip(0, 1)
    return float(np.square(places[1:] - places[:-1]).sum() + np.square(places[:, 1:] - places[:, :-1]).sum())


def axis_as_taken(grid: Grid) -> int:
    """The axis across the finest planes: those of a stack as it was taken."""
    return max(view_axes(grid.extent), key=lambda axis: grid.steps[axis])


def _candidates(extent: Triple, sides: list[int]) -> list[Box]:
    counts = [-(-length // side) for length, side in zip(extent, sides, strict=True)]
    if 1 in extent and math.prod(counts) <= _WINDOWS:
        return [whole(extent)]
    total, most = math.prod(counts), int(np.clip(_CANDIDATE_PIXELS / math.prod(sides), _WINDOWS, _MOST_CANDIDATES))
    # Golden steps fall in no rhythm with rows or planes.
    chosen = np.arange(total) if total <= most else np.unique((np.arange(most) * _GOLDEN % 1 * total).astype(int))
    corners = np.minimum(np.transpose(np.unravel_index(chosen, counts)) * sides, np.subtract(extent, sides))
    return [tuple(slice(at, at + side) for at, side in zip(corner, sides, strict=True)) for corner in corners.tolist()]
