"""Gaussian smoothing and gradient, in physical units, with reflected borders."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..feedback import InputError
from ..jit import Integer, inline, kernel
from ..tiles.fields import ArrayField, Field, Window, kernel_ready, whole
from ..tiles.grid import Array, Grid, Triple
from ..tiles.space import Space

_TRUNCATE = 4.0


class _Filter(NamedTuple):
    """What the kernels need to filter one tile."""

    taps: Array  #: half kernels: [axis, order of derivative, distance]
    radii: Triple
    corner: Triple  #: of the tile, within its halo
    plane: Array  #: room for a plane filtered along z...
    row: Array  #: ...and for a row of that filtered along y, with a margin


def smooth_field(space: Space, field: Field, sigma: float) -> Field:
    """Gaussian smoothing of a float32 field without NaN."""
    return _filter(space, [field], sigma, _smooth)


def gradient_field(space: Space, channels: Sequence[Field], sigma: float) -> Field:
    """Gaussian gradient magnitude per unit of length; for several channels, Di Zenzo's."""
    return _filter(space, channels, sigma, _gradient)


def smooth_within(space: Space, channels: Sequence[Field], inside: Field, sigma: float) -> list[Field]:
    """Each channel's local mean over a float32 mask alone, also just beyond it. The channels are 0 outside."""
    weight, tiles = smooth_field(space, inside, sigma), space.tiles

    def divide(tile: int, totals: Array) -> None:
        totals /= np.maximum(weight.read(tiles[tile]), 1e-30)

    return [space.update(smooth_field(space, channel, sigma), divide)[0] for channel in channels]


def smooth(volume: Array, grid: Grid, sigma: float) -> Array:
    """`smooth_field` for an array of shape `grid.extent`."""
    return smooth_field(Space(grid), ArrayField(kernel_ready(volume, np.float32)), sigma).read(whole(grid.extent))


def _taps(grid: Grid, sigma: float) -> tuple[Array, Triple]:
    """The half kernels, and each axis's radius."""
    if not 0 <= sigma < math.inf:
        raise InputError(f"sigma is {sigma}. Give a length of 0 or more, in the units of the spacing.")
    # Beyond the image's own length, more smoothing changes next to nothing.
    widths = [min(sigma / step, length) for step, length in zip(grid.steps, grid.extent, strict=True)]
    radii = tuple(max(int(_TRUNCATE * w + 0.5), 1) if n > 1 else 0 for w, n in zip(widths, grid.extent, strict=True))
    taps = np.zeros((3, 2, max(radii) + 1), np.float32)
    for axis, (width, radius) in enumerate(zip(widths, radii, strict=True)):
        distance = np.arange(radius + 1)
        bell = np.exp(-0.5 * (distance / max(width, 0.1)) ** 2)
        taps[axis, 0, : radius + 1] = np.where(bell > 1e-12, bell / (2 * bell.sum() - 1), 0)
        if radius:  # scaled to be exact on a ramp, so that it tends to the central difference
            taps[axis, 1, : radius + 1] = distance * bell / (2 * (distance**2 * bell).sum() * grid.steps[axis])
    return taps, radii


def _filter(space: Space, channels: Sequence[Field], sigma: float, run: Callable[..., None]) -> Field:
    taps, radii = _taps(space.grid, sigma)
    tiles, extent = space.tiles, space.grid.extent

    def fill(tile: int, out: Array) -> None:
        window = Window.around(tiles[tile], extent, radii)
        parts = [channel.read(window.outer) for channel in channels]
        plane, row = np.empty(window.span[1:], np.float32), np.empty(window.span[2] + 2 * radii[2], np.float32)
        source = parts[0][None] if len(parts) == 1 else np.stack(parts)
        run(source, _Filter(taps, radii, window.corner, plane, row), out)

    return space.fill(np.float32, fill)[0]


@inline
def _reflect(index: int, length: int) -> int:
    if 0 <= index < length:
        return index
    index %= 2 * length
    return index if index < length else 2 * length - 1 - index


@kernel
def _correlate(source: Array, line: tuple[Integer, ...], taps: Array, radius: int, is_odd: bool, out: Array) -> None:
    """Filter `len(out)` consecutive values along an axis. `line` is its start, their index, its length and stride."""
    start, at, length, stride = line
    size = np.uint64(len(out))
    center, weight, flip = np.uint64(start + at * stride), taps[0], np.float32(-1 if is_odd else 1)
    for x in range(size):  # unsigned indices need no check for wrapping, so the loops vectorize
        out[x] = weight * source[center + x]
    for distance in range(1, radius + 1, 2):  # two taps a sweep halve the traffic to `out`
        farther = min(distance + 1, radius)
        near, far = taps[distance], taps[farther] if farther > distance else np.float32(0)
        a = np.uint64(start + _reflect(at + distance, length) * stride)
        b = np.uint64(start + _reflect(at - distance, length) * stride)
        c = np.uint64(start + _reflect(at + farther, length) * stride)
        d = np.uint64(start + _reflect(at - farther, length) * stride)
        for x in range(size):
            out[x] += near * (source[a + x] + flip * source[b + x]) + far * (source[c + x] + flip * source[d + x])


@kernel
def _filter_plane(source: Array, z: int, derived: Integer, using: _Filter, out: Array) -> None:
    """One plane of the smoothed volume, or of its derivative along the axis `derived`."""
    (depth, height, width), (taps, radii, corner, plane, row) = source.shape, using
    flat, across, margin = source.ravel(), plane.ravel(), radii[2]
    zero, one = np.int64(0), np.int64(1)  # as literals, each would compile `_correlate` anew
    dz, dy, dx = derived == 0, derived == 1, derived == 2
    for y in range(height):
        _correlate(flat, (y * width, z + corner[0], depth, height * width), taps[0, int(dz)], radii[0], dz, plane[y])
    for y in range(len(out)):
        inner = row[margin : margin + width]
        _correlate(across, (zero, y + corner[1], height, width), taps[1, int(dy)], radii[1], dy, inner)
        for x in range(margin):
            row[x] = inner[_reflect(x - margin, width)]
            row[margin + width + x] = inner[_reflect(width + x, width)]
        _correlate(row, (zero, margin + corner[2], len(row), one), taps[2, int(dx)], margin, dx, out[y])


@kernel
def _smooth(source: Array, using: _Filter, out: Array) -> None:
    """Smooth the one channel of `source`."""
    for z in range(len(out)):
        _filter_plane(source[0], z, np.int64(-1), using, out[z])


def _gradient(source: Array, using: _Filter, out: Array) -> None:
    slopes = np.zeros((len(source), 3, *out.shape[1:]), np.float32)
    _steepest(source, using, slopes, np.empty((6, out.shape[2])), out)


@kernel
def _steepest(source: Array, using: _Filter, slopes: Array, t: Array, out: Array) -> None:
    """The root of the largest eigenvalue of the structure tensor `t`, summed over channels a row at a time."""
    for z in range(len(out)):
        for channel in range(len(source)):
            for axis in range(3):
                if using.radii[axis]:
                    _filter_plane(source[channel], z, axis, using, slopes[channel, axis])
        for y in range(out.shape[1]):
            result, g = out[z, y], slopes[0]
            if len(source) == 1:
                for x in range(len(result)):
                    result[x] = math.sqrt(g[0, y, x] * g[0, y, x] + g[1, y, x] * g[1, y, x] + g[2, y, x] * g[2, y, x])
                continue
            for channel in range(len(source)):
                for term in range(6):  # zz, yy, xx, zy, yx, xz
                    a, b = slopes[channel, term % 3, y], slopes[channel, (term + term // 3) % 3, y]
                    for x in range(len(result)):
                        t[term, x] = (t[term, x] if channel else 0.0) + np.float64(a[x]) * np.float64(b[x])
            if using.radii[1]:
                for x in range(len(result)):
                    result[x] = math.sqrt(_largest_eigenvalue(t[0, x], t[1, x], t[2, x], t[3, x], t[5, x], t[4, x]))
            else:
                for x in range(len(result)):
                    zz, xx, zx = t[0, x], t[2, x], t[5, x]
                    result[x] = math.sqrt((zz + xx) / 2 + math.sqrt((zz - xx) ** 2 / 4 + zx * zx))


@inline
def _largest_eigenvalue(zz: float, yy: float, xx: float, zy: float, zx: float, yx: float) -> float:
    """Of a symmetric 3×3 matrix, by the trigonometric solution of its cubic."""
    mean = (zz + yy + xx) / 3
    zz, yy, xx = zz - mean, yy - mean, xx - mean
    spread = math.sqrt((zz * zz + yy * yy + xx * xx + 2 * (zy * zy + zx * zx + yx * yx)) / 6)
    if spread < 1e-60:
        return mean
    determinant = zz * (yy * xx - yx * yx) - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)
    return mean + 2 * spread * math.cos(math.acos(max(-1.0, min(1.0, determinant / (2 * spread**3)))) / 3)
