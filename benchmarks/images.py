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
