"""Separate or touching objects, each given by its radius in every direction."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from .chance import chance, log_uniform, sometimes, warped_grid
from .scene import SHAPE, SIDE, Array

DIRECTIONS = 64
ANGLES = np.linspace(0, 2 * math.pi, DIRECTIONS, endpoint=False)
MOST_OBJECTS = 2500


class Blobs(NamedTuple):
    labels: Array
    reach: Array  # 0 at an object's center, 1 on its own outline, and more outside
    cover: Array  # how much of the pixel is inside the object
    layers: Array  # how many objects would lie here if they did not yield to each other

    def depth(self) -> Array:
        """The thickness of a ball, from 1 at the center to 0 at the outline."""
        return np.sqrt(np.maximum(1 - self.reach**2, 0))


def diameters(rng: Generator, size: float, coverage: float, spread: float) -> Array:
    """Enough diameters around `size` to cover a share of the scene."""
    count = rng.poisson(min(coverage * (SIDE + size) ** 2 / (0.8 * size**2), MOST_OBJECTS)) + 1
    return size * np.exp(spread * np.clip(rng.standard_normal(count), -2.2, 2.2))


def ellipses(rng: Generator, sizes: Array, elongation: float, roughness: float, power: float = 2.0) -> Array:
    """(n, DIRECTIONS) radii of lumpy ellipses. A `power` above 2 gives rods with blunt ends."""
    count = len(sizes)
    aspect = np.exp(elongation * rng.uniform(0.1, 1, (count, 1)) / 2)
    heading = rng.uniform(0, math.pi) + rng.normal(0, 0.25 if chance(rng, 0.25) else 3, (count, 1))
    along, across = np.abs(np.cos(ANGLES - heading)) / aspect, np.abs(np.sin(ANGLES - heading)) * aspect
    radii = (along**power + across**power) ** (-1 / power)
    for order in range(2, 7):
        amount = roughness * rng.normal(0, 2 / order, (count, 1))
        radii *= np.exp(amount * np.cos(order * ANGLES + rng.uniform(0, 2 * math.pi, (count, 1))))
    return radii * sizes[:, None] / 2


def bumps(rng: Generator, count: int, width: float) -> Array:
    """(count, DIRECTIONS): a peak of 1 in one random direction each, about `width` radians wide."""
    away = np.abs(ANGLES - math.pi - rng.uniform(-math.pi, math.pi, (count, 1)))
    return np.exp(-np.minimum(away, 2 * math.pi - away) / (width * rng.uniform(0.6, 1.6, (count, 1))))


def nuclear_outlines(rng: Generator, size: float, coverage: float, elongation: float) -> Array:
    sizes = diameters(rng, size, coverage, rng.uniform(0.05, 0.3) if chance(rng, 0.85) else 0.45)
    if chance(rng, 0.12):  # two populations
        sizes[rng.random(len(sizes)) < rng.uniform(0.1, 0.5)] *= rng.choice([0.4, 0.5, 2.0, 2.6])
    radii = ellipses(rng, sizes, elongation, sometimes(rng, 0.85, 0.01, 0.09), rng.uniform(1.9, 2.4))
    kidneys = rng.random((len(sizes), 1)) < sometimes(rng, 0.4, 0.03, 0.4)
    return radii * (1 - kidneys * rng.uniform(0.2, 0.6) * bumps(rng, len(sizes), 0.3))


def scatter(rng: Generator, radii: Array, size: float, gap: float | None = None) -> tuple[Array, Array]:
    """The centers and radii of those objects that find room. At a `gap` of 1 they touch; below, they press."""
    gap = rng.uniform(0.72, 1.08) if gap is None else gap
    centers, placed = _pack(rng, radii, gap, rng.choice([0, 0.3, 0.6, 0.95]), size / 2)
    return centers[placed], radii[placed]


def gentle_warp(rng: Generator, size: float) -> Array:
    return warped_grid(rng, (max(size * 0.8, 4), log_uniform(rng, 0.02, 0.16)))


def draw(centers: Array, radii: Array, grid: Array, stacking: Array | None = None) -> Blobs:
    """Where objects overlap, the one whose center is relatively nearer wins, after adding its `stacking`."""
    margin = int(np.abs(grid - np.indices(SHAPE)).max()) + 2
    return Blobs(*_draw(centers, radii, grid, np.zeros(len(radii)) if stacking is None else stacking, margin))


def simple_blobs(rng: Generator, size: float, coverage: float, elongation: float = 0.5, gap: float = 1.0) -> Blobs:
    radii = ellipses(rng, diameters(rng, size, coverage, 0.25), elongation, 0.05)
    return draw(*scatter(rng, radii, size, gap), gentle_warp(rng, size))


@njit(cache=True, inline="always")
def _radius(radii: Array, index: int, dy: float, dx: float) -> float:
    position = math.atan2(dy, dx) / (2 * math.pi) * DIRECTIONS + DIRECTIONS
    before, share = int(position), position % 1
    return radii[index, before % DIRECTIONS] * (1 - share) + radii[index, (before + 1) % DIRECTIONS] * share


@njit(cache=True)
def _pack(rng: Generator, radii: Array, gap: float, clumping: float, margin: float) -> tuple[Array, Array]:
    """Try a few places for each object: anywhere, or with the probability `clumping` against an earlier one."""
    count = len(radii)
    centers, placed = np.zeros((count, 2)), np.empty(count, np.int64)
    longest = np.array([radii[index].max() for index in range(count)])
    total = 0
    for new in range(count):
        clings = total > 0 and rng.random() < clumping
        for _ in range(12):
            y, x = rng.uniform(-margin, SIDE + margin), rng.uniform(-margin, SIDE + margin)
            if clings:
                old, angle = placed[int(rng.random() * total)], rng.uniform(0, 2 * math.pi)
                dy, dx = math.sin(angle), math.cos(angle)
                apart = (_radius(radii, old, dy, dx) + _radius(radii, new, -dy, -dx)) * gap * rng.uniform(1.01, 1.15)
                y, x = centers[old, 0] + apart * dy, centers[old, 1] + apart * dx
            free = -margin <= min(y, x) and max(y, x) <= SIDE + margin
            for old in placed[: total if free else 0]:
                dy, dx = y - centers[old, 0], x - centers[old, 1]
                if dy * dy + dx * dx < (gap * (longest[old] + longest[new])) ** 2 and math.hypot(dy, dx) < gap * (
                    _radius(radii, old, dy, dx) + _radius(radii, new, -dy, -dx)
                ):
                    free = False
                    break
            if free:
                centers[new, 0], centers[new, 1], placed[total] = y, x, new
                total += 1
                break
    return centers, placed[:total]


@njit(cache=True)
def _draw(centers: Array, radii: Array, grid: Array, stacking: Array, margin: int) -> tuple[Array, Array, Array, Array]:
    """Visit the box of each object, widened by the `margin` that the warp may move it."""
    labels, best = np.zeros(SHAPE, np.int32), np.full(SHAPE, np.inf)
    reach, cover, layers = np.full(SHAPE, 2, np.float32), np.zeros(SHAPE, np.float32), np.zeros(SHAPE, np.float32)
    for index in range(len(radii)):
        cy, cx, longest = centers[index, 0], centers[index, 1], radii[index].max()
        extent = longest + margin
        for y in range(max(int(cy - extent), 0), min(int(cy + extent) + 1, SIDE)):
            for x in range(max(int(cx - extent), 0), min(int(cx + extent) + 1, SIDE)):
                dy, dx = grid[0, y, x] - cy, grid[1, y, x] - cx
                distance = math.sqrt(dy * dy + dx * dx)
                if distance > longest:
                    continue
                radius = _radius(radii, index, dy, dx)
                if distance < radius:
                    inside = min(radius - distance + 0.5, 1)
                    layers[y, x] += inside
                    cover[y, x] = max(cover[y, x], inside)
                    if distance / radius + stacking[index] < best[y, x]:
                        best[y, x] = distance / radius + stacking[index]
                        labels[y, x], reach[y, x] = index + 1, distance / radius
    return labels, reach, cover, layers
