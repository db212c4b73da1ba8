"""Cells that fill the plane, or a section through cells that fill space."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator
from scipy.spatial import KDTree

from .chance import chance, field, log_uniform, warped_grid
from .scene import SHAPE, SIDE, Array

MOST_SEEDS = 4000


class Mosaic(NamedTuple):
    labels: Array
    beyond: Array  # the label behind the nearest wall
    wall: Array  # the distance to that wall, in pixels
    facing: Array  # the square of the y part of that wall's normal
    center: Array  # the distance to the cell's seed, over the cell's radius


def mosaic(rng: Generator, size: float, *, section: bool = False, irregular: bool = False) -> Mosaic:
    """Cells about `size` across. `irregular` ones differ widely in size and shape, as neurites do."""
    grid = _warp(rng, size, irregular)
    seeds, radii = _seeds(rng, grid, size * (0.7 if irregular else 1), section, irregular)
    groups = _groups(rng, seeds, rng.uniform(0.2, 0.65) if irregular else rng.choice([0, 0, 0, 0.04, 0.15]))
    slopes = np.array([np.gradient(axis) for axis in grid])
    return Mosaic(*_divide(seeds, radii, groups, grid, slopes, rng.uniform(0.55, 1)))


def _warp(rng: Generator, size: float, irregular: bool) -> Array:
    warps = [(max(size * 3, 12), log_uniform(rng, 0.03, 0.35))]
    if irregular:
        warps += [(max(size, 4), rng.uniform(0.15, 0.35)), (max(size / 3, 3), rng.uniform(0.05, 0.2))]
    elif chance(rng, 0.2):  # the lobes of pavement cells
        warps += [(max(size * rng.uniform(0.15, 0.3), 3), rng.uniform(0.2, 0.35))] * 3
    elif chance(rng, 0.6):
        warps += [(max(size * rng.uniform(0.1, 0.6), 2.5), log_uniform(rng, 0.04, 0.3))]
    grid = warped_grid(rng, *warps)
    angle, stretch = rng.uniform(0, math.pi), math.sqrt(log_uniform(rng, 1, 4 if chance(rng, 0.3) else 1.4))
    cos, sin = math.cos(angle), math.sin(angle)
    return np.stack([(cos * grid[0] + sin * grid[1]) * stretch, (cos * grid[1] - sin * grid[0]) / stretch])


def _seeds(rng: Generator, grid: Array, size: float, section: bool, irregular: bool) -> tuple[Array, Array]:
    """(n, 3) positions as y, x, z, and the radius that each seed keeps free."""
    low, high = grid.min(axis=(1, 2)) - size, grid.max(axis=(1, 2)) + size
    if not (section or irregular) and chance(rng, 0.3):  # a honeycomb, or files of cells as in a root
        pitch = size * 0.95
        y, x = np.meshgrid(np.arange(low[0], high[0], pitch * 0.87), np.arange(low[1], high[1], pitch), indexing="ij")
        files = chance(rng, 0.3)
        x += pitch * (rng.random((len(x), 1)) if files else np.arange(len(x))[:, None] % 2 / 2)
        jitter = pitch * rng.uniform(0.04, 0.22) * np.array([0.15 if files else 1, 1, 0])
        seeds = np.c_[y.ravel(), x.ravel(), np.zeros(y.size)] + jitter * rng.standard_normal((y.size, 3))
        return seeds, size / 2 * rng.lognormal(0, 0.08, len(seeds))
    count = min(int(np.prod(high - low) / size**2 * (16 if section else 7)) + 4, 4 * MOST_SEEDS)
    thickness = size * 0.8 * section
    seeds = rng.uniform([*low, -thickness], [*high, thickness], (count, 3))
    rows, columns = ((seeds[:, :2] - low) / (high - low) * (SIDE - 1)).astype(int).T
    trend = field(rng, size * 4)[rows, columns] * rng.uniform(0, 0.8 if chance(rng, 0.2) else 0.35)
    spread = rng.uniform(0.25, 0.55) if irregular else rng.uniform(0.03, 0.3)
    radii = size / 2 * np.exp(np.clip(trend + rng.normal(0, spread, count), -1.2, 1.1))
    if chance(rng, 0.7 if irregular else 0.2):  # giant cells are not empty space
        giants = rng.integers(1, 5)
        radii[:giants] = size * rng.uniform(1, 2.4, giants)
    kept = _thin(seeds, radii * rng.uniform(0.65, 0.9))
    return seeds[kept], radii[kept]


def _groups(rng: Generator, seeds: Array, share: float) -> Array:
    """A label for each seed. A `share` of them take that of a neighbor, which makes cells that are not convex."""
    groups = np.arange(1, len(seeds) + 1, dtype=np.int32)
    if share and len(seeds) > 3:
        neighbors = KDTree(seeds).query(seeds, 3)[1]
        for index in np.flatnonzero(rng.random(len(seeds)) < share):
            groups[groups == groups[index]] = groups[neighbors[index, rng.integers(1, 3)]]
    return groups


@njit(cache=True, fastmath=True)
def _thin(seeds: Array, radii: Array) -> Array:
    """The seeds that do not overlap an earlier one."""
    kept, total = np.empty(MOST_SEEDS, np.int64), 0
    for new in range(len(seeds)):
        for old in kept[:total]:
            dy, dx, dz = seeds[new, 0] - seeds[old, 0], seeds[new, 1] - seeds[old, 1], seeds[new, 2] - seeds[old, 2]
            if dy * dy + dx * dx + dz * dz < (radii[new] + radii[old]) ** 2:
                break
        else:
            kept[total] = new
            total += 1
            if total == MOST_SEEDS:
                break
    return kept[:total]


@njit(cache=True, fastmath=True)
def _divide(
    seeds: Array, radii: Array, groups: Array, grid: Array, slopes: Array, head_start: float
) -> tuple[Array, Array, Array, Array, Array]:
    """Give each pixel to the seed that reaches it first, large seeds having a head start.

    Each patch of 4 x 4 pixels considers only its nearest seeds. The distance to a wall is the lead over a rival,
    divided by that lead's gradient in the image, so that walls keep their width under the warp.
    """
    labels, beyond = np.zeros(SHAPE, np.int32), np.zeros(SHAPE, np.int32)
    wall, facing, center = np.full(SHAPE, SIDE, np.float32), np.zeros(SHAPE, np.float32), np.zeros(SHAPE, np.float32)
    seed_y, seed_x, seed_z, start = seeds[:, 0].copy(), seeds[:, 1].copy(), seeds[:, 2].copy(), head_start * radii
    ways, times = np.empty((len(seeds), 3)), np.empty(len(seeds))
    for top in range(0, SIDE, 4):
        for left in range(0, SIDE, 4):
            cy, cx = grid[0, top + 2, left + 2], grid[1, top + 2, left + 2]
            arrival = np.sqrt((seed_y - cy) ** 2 + (seed_x - cx) ** 2 + seed_z**2) - start
            near = np.flatnonzero(arrival < arrival.min() + 12 + radii[arrival.argmin()])
            for y in range(top, top + 4):
                for x in range(left, left + 4):
                    own = near[0]
                    for k in near:
                        dy, dx, dz = grid[0, y, x] - seed_y[k], grid[1, y, x] - seed_x[k], seed_z[k]
                        distance = math.sqrt(dy * dy + dx * dx + dz * dz) + 1e-6
                        ways[k, 0], ways[k, 1], ways[k, 2] = dy / distance, dx / distance, dz / distance
                        times[k] = distance - start[k]
                        own = k if times[k] < times[own] else own
                    labels[y, x], center[y, x] = groups[own], (times[own] + start[own]) / radii[own]
                    for k in near:
                        if groups[k] != groups[own]:
                            du, dv = ways[k, 0] - ways[own, 0], ways[k, 1] - ways[own, 1]
                            dy = du * slopes[0, 0, y, x] + dv * slopes[1, 0, y, x]
                            dx = du * slopes[0, 1, y, x] + dv * slopes[1, 1, y, x]
                            steepness = dy * dy + dx * dx + (ways[k, 2] - ways[own, 2]) ** 2 + 1e-6
                            distance = (times[k] - times[own]) / math.sqrt(steepness)
                            if distance < wall[y, x]:
                                wall[y, x], beyond[y, x], facing[y, x] = distance, groups[k], dy * dy / steepness
    return labels, beyond, wall, facing, center
