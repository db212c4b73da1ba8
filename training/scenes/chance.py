"""Random numbers and random fields."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from .scene import SHAPE, SIDE, Array


def chance(rng: Generator, probability: float) -> bool:
    return rng.random() < probability


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def sometimes(rng: Generator, probability: float, low: float, high: float) -> float:
    """A strength between `low` and `high`, or else 0."""
    return log_uniform(rng, low, high) if chance(rng, probability) else 0.0


def blur(image: Array, sigma: float, sigma_y: float | None = None) -> Array:
    image = image.astype(np.float32, copy=False)
    if sigma > 6 and sigma_y is None:  # a wide kernel is slow, and a small copy gives the same
        small = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        return cv2.resize(blur(small, sigma / 4), image.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    return cv2.GaussianBlur(image, (0, 0), max(sigma, 0.01), sigmaY=max(sigma_y or sigma, 0.01))


def white_noise(rng: Generator, shape: tuple[int, ...] = SHAPE) -> Array:
    return rng.standard_normal(shape, np.float32)


def field(rng: Generator, scale: float, stretch: float = 1.0) -> Array:
    """Smooth noise of deviation about 1, whose bumps are `scale` pixels wide and `stretch` times as long."""
    scale = max(scale, 1.0)
    side = math.ceil(1.42 * SIDE / scale) + 6
    angle = rng.uniform(0, math.pi)
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    matrix = turn / [[scale * stretch], [scale]]
    shift = side / 2 - matrix @ (SIDE / 2, SIDE / 2) + rng.random(2)
    knots = 1.5 * blur(white_noise(rng, (side, side)), 0.5)
    if scale > 8:  # warpAffine rounds positions, which would leave terraces
        knots, matrix, shift = cv2.resize(knots, None, fx=8, fy=8, interpolation=cv2.INTER_CUBIC), matrix * 8, shift * 8
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(knots, np.c_[matrix, shift], SHAPE, flags=flags, borderMode=cv2.BORDER_REFLECT)


def texture(rng: Generator, finest: float, octaves: int = 3) -> Array:
    """Noise of deviation about 1 at several scales."""
    weights = rng.uniform(0.2, 1, octaves)
    weights /= np.linalg.norm(weights)
    return np.sum([float(weight) * field(rng, finest * 2.2**k) for k, weight in enumerate(weights)], axis=0)


def patches(rng: Generator, scale: float, level: float = 0.0, sharpness: float = 3.0) -> Array:
    """Soft islands of 1 in a sea of 0. A higher `level` gives fewer."""
    return sigmoid(sharpness * (field(rng, scale) - level))


def sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)


def warped_grid(rng: Generator, *warps: tuple[float, float]) -> Array:
    """(2, SIDE, SIDE) pixel positions, bent by each (scale, slope) in turn. Slopes up to 0.4 seldom fold."""
    grid = np.indices(SHAPE, np.float32)
    for scale, slope in warps:
        shift = np.stack([blur(field(rng, scale), scale / 4) for _ in range(2)]) * (scale * slope)
        grid += np.stack([cv2.remap(s, grid[1], grid[0], cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT) for s in shift])
    return grid


def bent(image: Array, grid: Array) -> Array:
    return cv2.remap(image, grid[1], grid[0], cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)


def fibers(rng: Generator, width: float) -> Array:
    """Wavy streaks, of deviation about 1."""
    return bent(field(rng, width, rng.uniform(3, 12)), warped_grid(rng, (rng.uniform(12, 50), rng.uniform(0.1, 0.5))))


def spots(rng: Generator, count: float, sigma: float) -> Array:
    """About `count` round spots whose peaks are near 1."""
    image = np.zeros(SHAPE, np.float32)
    number = rng.poisson(min(count, image.size / 4))
    image[tuple(rng.integers(0, SIDE, (2, number)))] = rng.lognormal(0, 0.4, number)
    return blur(image, sigma) * max(2 * math.pi * sigma**2, 1)


def strands(rng: Generator, count: int, length: float, sigma: float) -> Array:
    """Curved lines whose peaks are near 1."""
    image = np.zeros(SHAPE, np.uint8)
    for _ in range(count):
        heading = rng.uniform(0, 2 * math.pi) + np.cumsum(rng.normal(0, 0.2, 10))
        steps = np.c_[np.cos(heading), np.sin(heading)] * length * rng.uniform(0.03, 0.15)
        path = 16 * (rng.uniform(0, SIDE, 2) + np.cumsum(steps, axis=0))
        cv2.polylines(image, [path.astype(np.int32)], False, int(rng.integers(80, 256)), 1, cv2.LINE_AA, 4)
    return blur(image, sigma) * (max(2 * sigma, 1) / 200)


def each(labels: Array, values: Array) -> Array:
    """An image in which object k has `values[k]`."""
    return values.astype(np.float32)[labels]


def varied(rng: Generator, labels: Array, spread: float) -> Array:
    """An image in which each object has its own factor around 1."""
    return each(labels, rng.lognormal(0, spread, labels.max() + 1))


def some(rng: Generator, labels: Array, share: float) -> Array:
    """An image that is 1 in a random share of the objects."""
    return each(labels, rng.random(labels.max() + 1) < share)
