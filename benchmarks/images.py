"""Synthetic images for timing."""

import numpy as np
from scipy import ndimage


def cell_walls(shape, *, cell=32, noise=0.25, sigma=1.5, seed=0):
    """Smoothed, noisy, bright walls between Voronoi cells of about `cell` pixels: float32, and the cells' seeds."""
    rng = np.random.default_rng(seed)
    count = max(2, int(np.prod(shape) / cell ** len(shape)))
    seeds = np.zeros(shape, np.int32)
    seeds[tuple(rng.integers(0, shape, (count, len(shape))).T)] = np.arange(1, count + 1)
    cells = seeds[tuple(ndimage.distance_transform_edt(seeds == 0, return_distances=False, return_indices=True))]
    walls = np.zeros(shape, bool)
    for axis in range(len(shape)):
        walls |= np.diff(cells, axis=axis, append=cells.take([-1], axis)) != 0
    image = walls + noise * rng.standard_normal(shape, np.float32)
    return ndimage.gaussian_filter(image, sigma), seeds


def nuclei(shape, *, radius=9, seed=0):
    """Bright, noisy balls, many of them touching: uint16."""
    rng = np.random.default_rng(seed)
    centers = np.zeros(shape, bool)
    centers[tuple(rng.integers(0, shape, (int(np.prod(shape) / (3.3 * radius) ** len(shape)), len(shape))).T)] = True
    balls = ndimage.gaussian_filter((ndimage.distance_transform_edt(~centers) < radius).astype(np.float32), 1)
    return (1000 + 2000 * balls + 150 * rng.standard_normal(shape, np.float32)).astype(np.uint16)


def mirrored(image, shape):
    """An image repeated by reflection, or cropped, to a shape."""
    image = image[tuple(map(slice, shape))]
    return np.pad(image, [(0, wanted - length) for wanted, length in zip(shape, image.shape, strict=True)], "symmetric")


def quantized(image, levels=256):
    return np.round((image - image.min()) * ((levels - 1) / np.ptp(image))).astype(np.uint8)
