"""Small bright spots, such as foci or vesicles."""

from functools import partial, reduce
from typing import NamedTuple, Self

import numpy as np

from .context import ChannelName, Context
from .intensity.channels import Intensity
from .intensity.specimen import lattice
from .settings import Auto, Positive, Settings, setting
from .tiles.fields import Field, MappedField, box_corner, with_margin
from .tiles.grid import Array

#: A spot's diameter, and how far from its middle its surroundings are read, in Gaussian widths.
_DIAMETER, _SURROUNDINGS = 3.0, 2.5
#: The widths in pixels that are tried, up to a share of an object: a wider spot would be the object itself.
_WIDTHS, _WIDEST = (1.0, 1.4, 2.0, 2.8, 4.0), 1 / 16
#: The automatic contrast: this many deviations of the noise, and at least this share of a bright spot's.
_ABOVE_NOISE, _FAINTEST, _BRIGHT = 5.0, 0.08, 0.9
#: Along a curved edge, the rise is less than this share of that across it.
_EDGE = 0.25
_IN_PLANE = (0, 1), (1, 0), (1, 1), (1, -1)


class _Peaks(NamedTuple):
    """All places that rise above the noise on every side, in increasing order. Heights are in gray values."""

    positions: Array
    heights: Array
    noise: float


class Spots(Settings):
    """Count the spots of a channel in each object."""

    channel: ChannelName | None = setting(None, "Spots in", "The channel with the spots.", unit="channel", unset="all")
    size: Positive | Auto = setting("auto", "Spot size", "The diameter of a typical spot.", unit="length")
    contrast: Positive | Auto = setting(
        "auto", "Spot contrast", "In gray values: how far a smoothed spot must stand out. Auto is clear of the noise."
    )

    def resolve(self, context: Context, objects: Field) -> Self:
        """`objects` is above 0 where the noise is to be measured."""
        size, step = self.size, context.grid.finest_step
        if size == "auto":
            sizes = [_DIAMETER * step * own for own in _WIDTHS if own == 1 or own * step <= _WIDEST * context.size()]
            size = max(sizes, key=lambda own: _clarity(self._peaks(context, objects, own), objects))
        if self.contrast != "auto":
            return self.replace(size=size)
        peaks = self._peaks(context, objects, size)
        clear = _clear_heights(peaks, objects)
        bright = float(np.quantile(clear, _BRIGHT)) if len(clear) else 0.0
        return self.replace(size=size, contrast=max(_ABOVE_NOISE * peaks.noise, _FAINTEST * bright, 1e-30))

    def positions(self, context: Context, objects: Field) -> Array:
        """Increasing flat positions, once it is resolved."""
        peaks = self._peaks(context, objects, float(self.size))
        return peaks.positions[peaks.heights >= float(self.contrast)]

    def _peaks(self, context: Context, objects: Field, size: float) -> _Peaks:
        own = context.on_channel(self.channel)
        find = partial(_find_peaks, own.intensity, objects, context.size(size) / _DIAMETER)
        return context.cache.get("peaks", (own.channel, objects, size), find, keep=2 * len(_WIDTHS))


def _clear_heights(peaks: _Peaks, objects: Field) -> Array:
    clear = peaks.heights > _ABOVE_NOISE * peaks.noise
    return peaks.heights[clear][objects.take(peaks.positions[clear]) > 0]


def _clarity(peaks: _Peaks, objects: Field) -> float:
    """Each clear spot counts, and a little more the clearer it is, so that neither merging nor losing spots pays."""
    return float(np.log(_clear_heights(peaks, objects) / (peaks.noise or 1e-30)).sum())


def _find_peaks(image: Intensity, objects: Field, sigma: float) -> _Peaks:
    space, smoothed, grid = image.space, image.smoothed(sigma), image.space.grid
    reach = np.array([max(1, round(_SURROUNDINGS * sigma / step)) for step in grid.steps]) * (np.array(grid.extent) > 1)
    rows, tiles = 1 if grid.ndim == 3 else 0, space.tiles
    moves = np.zeros((len(_IN_PLANE), 3))
    moves[:, [rows, 2]] = np.divide(_IN_PLANE, np.linalg.norm(_IN_PLANE, axis=1, keepdims=True))
    moves = np.rint(np.vstack([moves, np.eye(3)[:rows]]) * reach).astype(int)
    moves = moves[moves.any(axis=1)] if moves.any() else moves
    rise, bumps = (
        MappedField(partial(_rise, own), smoothed, dtype=np.float32, halo=tuple(reach)) for own in (moves[:1], moves)
    )
    samples, inside = lattice(space, [rise, objects]).reshape(2, -1)
    samples = samples[(inside > 0) & np.isfinite(samples)]
    noise = 1.48 * float(np.median(abs(samples - np.median(samples)))) if len(samples) else 0.0

    def find(tile: int) -> tuple[Array, Array]:
        (heights, own), outer = with_margin(bumps, tiles[tile]), tiles[tile]
        at = np.argwhere(heights[own] > max(noise, 1e-6))
        for move in grid.neighbors(3):  # of equal ones, the first is the peak
            here, there = (heights[tuple((at + box_corner(own) + shift).T)] for shift in (0, move))
            at = at[~(there >= here) if tuple(move) < (0, 0, 0) else ~(there > here)]
        return np.ravel_multi_index(tuple((at + box_corner(outer)).T), grid.extent), heights[own][tuple(at.T)]

    positions, heights = map(np.concatenate, zip(*space.map(find), strict=True))
    order = np.argsort(positions)
    return _Peaks(positions[order], heights[order].astype(float) * image.values.span, noise * image.values.span)


def _rise(moves: Array, values: Array) -> Array:
    """How far each pixel lies above the mean of its two sides, where that is least; less what a curved edge gives."""
    reach = abs(moves).max(axis=0)
    padded = np.pad(values, np.stack([reach, reach], axis=1), "symmetric")

    def shifted(move: Array) -> Array:
        return padded[tuple(slice(at, at + length) for at, length in zip(reach + move, values.shape, strict=True))]

    rises = [values - np.float32(0.5) * (shifted(move) + shifted(-move)) for move in moves]
    return (reduce(np.minimum, rises) - _EDGE * reduce(np.maximum, rises[: len(_IN_PLANE)])) / (1 - _EDGE)
