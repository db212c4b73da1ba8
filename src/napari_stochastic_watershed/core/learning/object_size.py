"""Asking the network how large the objects are: it votes at each of several scales."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..filters.resampling import resized
from ..tiles.fields import Box, Field, whole
from ..tiles.grid import Grid
from ..tiles.threads import map_threads
from .network import Network
from .prediction import LARGEST_ZOOM, view_axes

#: Objects of 9, 18, ... 288 pixels are tried, unless the image would then be narrower than the last number.
_FINEST_SIZE, _OCTAVES, _LEAST_SIDE = 9, 6, 32
#: At each scale, so many windows of this side vote: those that vary most among the candidates.
_WINDOWS, _WINDOW_SIDE, _MOST_CANDIDATES, _CANDIDATE_PIXELS = 8, 128, 128, 1 << 22
#: A few sure objects outvote many doubtful ones.
_VOTE_POWER = 6
#: Clumps and glands look like objects from afar, so votes count by this power of the zoom.
_FINE_PREFERENCE = 0.5
_GOLDEN = (math.sqrt(5) - 1) / 2


def voted_size(grid: Grid, channels: Sequence[Field], network: Network) -> float:
    """The typical diameter. Without any vote, that at which the image is not scaled."""
    # The finest planes: those of a stack as it was taken.
    across = max(view_axes(grid.extent), key=lambda axis: grid.steps[axis])
    plane = [axis for axis in range(3) if axis != across]
    probe, trained = partial(_probe, grid, channels, network, across), network.subject.trained_size
    zooms = [trained / _FINEST_SIZE / 2**octave for octave in range(_OCTAVES)]
    side = min(grid.extent[axis] * grid.steps[axis] for axis in plane) / grid.finest_step
    vote, size = max(map_threads(probe, [zoom for zoom in zooms if zoom >= 1 or side * zoom >= _LEAST_SIDE]))
    return grid.finest_step * (probe(min(trained / size, LARGEST_ZOOM[2]))[1] if vote else network.subject.working_size)


def _probe(grid: Grid, channels: Sequence[Field], network: Network, across: int, zoom: float) -> tuple[float, float]:
    """The vote for a zoom, and the diameter in pixels of the objects that cast it."""
    working = [
        max(1, round(n * step / grid.finest_step * zoom))
        for n, step in zip(grid.extent, grid.finite_steps, strict=True)
    ]
    working[across] = grid.extent[across]
    scaled = [resized(channel, tuple(working)) for channel in channels]
    windows = [
        np.array([own.read(box) for own in scaled]).squeeze(across + 1) for box in _candidates(working, across, zoom)
    ]
    windows.sort(key=lambda window: float(window[:, ::4, ::4].clip(0, 1).std(axis=(1, 2)).sum()))
    fit, octaves = np.stack([network.run(window, "sizes")[0] for window in windows[-_WINDOWS:]], 1, dtype=float)
    votes = (1 + np.exp(-fit)) ** -_VOTE_POWER + 1e-300
    size = network.subject.trained_size / zoom * 2 ** np.average(octaves, weights=votes)
    return float(votes.mean() * zoom**_FINE_PREFERENCE * (fit.max() > 0)), float(size)


def _candidates(extent: list[int], across: int, zoom: float) -> list[Box]:
    sides = [1 if axis == across else min(_WINDOW_SIDE, length) for axis, length in enumerate(extent)]
    counts = [-(-length // side) for length, side in zip(extent, sides, strict=True)]
    if extent[across] == 1 and math.prod(counts) <= _WINDOWS:
        return [whole(tuple(extent))]
    most = int(np.clip(_CANDIDATE_PIXELS * min(zoom, 1) ** 2 / math.prod(sides), 2 * _WINDOWS, _MOST_CANDIDATES))
    total = math.prod(counts)
    # Golden steps fall in no rhythm with rows or planes.
    chosen = np.arange(total) if total <= most else np.unique((np.arange(most) * _GOLDEN % 1 * total).astype(int))
    corners = np.minimum(np.transpose(np.unravel_index(chosen, counts)) * sides, np.subtract(extent, sides))
    return [tuple(slice(at, at + side) for at, side in zip(corner, sides, strict=True)) for corner in corners.tolist()]
