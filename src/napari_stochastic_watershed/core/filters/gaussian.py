"""Gaussian smoothing and gradient, in physical units, with reflected borders."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..feedback import InputError
from ..jit import Integer, inline, kernel
from ..tiles.fields import ArrayField, Field, box_corner, kernel_ready, relative, widen
from ..tiles.grid import Array, Grid, Triple
from ..tiles.space import Space

_TRUNCATE = 4.0


def smooth_field(space: Space, field: Field, sigma: float) -> Field:
    """Gaussian smoothing of a float32 field without NaN."""
    return _filter(space, [field], sigma, _smooth)


def gradient_field(space: Space, channels: Sequence[Field], sigma: float) -> Field:
    """Gaussian gradient magnitude per unit of length; for several channels, Di Zenzo's."""
    return _filter(space, channels, sigma, _gradient)


def smooth(volume: Array, grid: Grid, sigma: float) -> Array:
    """`smooth_field` for an array of shape `grid.extent`."""
    space = Space(grid)
    return space.result(smooth_field(space, ArrayField(kernel_ready(volume, np.float32)), sigma)).reshape(grid.extent)


def gradient_magnitude(channels: Array, grid: Grid, sigma: float) -> Array:
    """`gradient_field` for an array of shape (channels, *grid.extent)."""
    space = Space(grid)
    fields = [ArrayField(channel) for channel in kernel_ready(channels, np.float32)]
    return space.result(gradient_field(space, fields, sigma)).reshape(grid.extent)


def _taps(grid: Grid, sigma: float) -> tuple[Array, Triple]:
    """Half kernels [axis, order of derivative, distance], and each axis's radius."""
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
        outer = widen(tiles[tile], radii, extent)
        parts = [channel.read(outer) for channel in channels]
        source = parts[0][None] if len(parts) == 1 else np.stack(parts)
        plane = np.empty(source.shape[2:], np.float32)
        row = np.empty(source.shape[3] + 2 * radii[2], np.float32)
        run(source, taps, radii, box_corner(relative(tiles[tile], outer)), plane, row, out)

    return space.update(space.blank(np.float32), fill)[0]


@inline
def _reflect(index: int, length: int) -> int:
    if 0 <= index < length:
        return index
    index %= 2 * length
    return index if index < length else 2 * length - 1 - index


@kernel
def _correlate(
    source: Array,
    start: Integer,
    at: int,
    length: int,
    stride: Integer,
    taps: Array,
    radius: int,
    sign: float,
    out: Array,
) -> None:
    """Filter `len(out)` consecutive values, which lie at index `at` of an axis with this length and stride."""
    size = np.uint64(len(out))
    center, weight, flip = np.uint64(start + at * stride), taps[0], np.float32(sign)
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
def _filter_plane(
    source: Array,
    z: int,
    derived: Integer,
    taps: Array,
    radii: Triple,
    corner: Triple,
    plane: Array,
    row: Array,
    out: Array,
) -> None:
    """One plane of the smoothed volume, or of its derivative along the axis `derived`."""
    depth, height, width = source.shape
    flat, across, margin = source.ravel(), plane.ravel(), radii[2]
    dz, dy, dx = int(derived == 0), int(derived == 1), int(derived == 2)
    for y in range(height):
        _correlate(flat, y * width, z + corner[0], depth, height * width, taps[0, dz], radii[0], 1.0 - 2 * dz, plane[y])
    for y in range(len(out)):
        inner = row[margin : margin + width]
        _correlate(across, np.int64(0), y + corner[1], height, width, taps[1, dy], radii[1], 1.0 - 2 * dy, inner)
        for x in range(margin):
            row[x] = inner[_reflect(x - margin, width)]
            row[margin + width + x] = inner[_reflect(width + x, width)]
        _correlate(
            row, np.int64(0), margin + corner[2], len(row), np.int64(1), taps[2, dx], margin, 1.0 - 2 * dx, out[y]
        )


@kernel
def _smooth(source: Array, taps: Array, radii: Triple, corner: Triple, plane: Array, row: Array, out: Array) -> None:
    for z in range(len(out)):
        _filter_plane(source[0], z, np.int64(-1), taps, radii, corner, plane, row, out[z])


def _gradient(source: Array, taps: Array, radii: Triple, corner: Triple, plane: Array, row: Array, out: Array) -> None:
    slopes = np.zeros((len(source), 3, *out.shape[1:]), np.float32)
    (_gray_gradient if len(source) == 1 else _color_gradient)(source, taps, radii, corner, plane, row, slopes, out)


@kernel
def _slopes(
    source: Array, z: int, taps: Array, radii: Triple, corner: Triple, plane: Array, row: Array, slopes: Array
) -> Array:
    for channel in range(len(source)):
        for axis in range(3):
            if radii[axis]:
                _filter_plane(source[channel], z, axis, taps, radii, corner, plane, row, slopes[channel, axis])
    return slopes.reshape(len(source), 3, -1)


@kernel
def _gray_gradient(
    source: Array, taps: Array, radii: Triple, corner: Triple, plane: Array, row: Array, slopes: Array, out: Array
) -> None:
    for z in range(len(out)):
        g, result = _slopes(source, z, taps, radii, corner, plane, row, slopes)[0], out[z].ravel()
        for i in range(len(result)):
            result[i] = math.sqrt(g[0, i] * g[0, i] + g[1, i] * g[1, i] + g[2, i] * g[2, i])


@kernel
def _color_gradient(
    source: Array, taps: Array, radii: Triple, corner: Triple, plane: Array, row: Array, slopes: Array, out: Array
) -> None:
    """The root of the largest eigenvalue of the structure tensor summed over channels."""
    for z in range(len(out)):
        g, result = _slopes(source, z, taps, radii, corner, plane, row, slopes), out[z].ravel()
        for i in range(len(result)):
            zz = yy = xx = zy = zx = yx = 0.0
            for channel in range(len(g)):
                gz, gy, gx = np.float64(g[channel, 0, i]), np.float64(g[channel, 1, i]), np.float64(g[channel, 2, i])
                zz, yy, xx, zy, zx, yx = (
                    zz + gz * gz,
                    yy + gy * gy,
                    xx + gx * gx,
                    zy + gz * gy,
                    zx + gz * gx,
                    yx + gy * gx,
                )
            if radii[1]:
                result[i] = math.sqrt(_largest_eigenvalue(zz, yy, xx, zy, zx, yx))
            else:
                result[i] = math.sqrt((zz + xx) / 2 + math.sqrt((zz - xx) ** 2 / 4 + zx * zx))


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
