"""Small images whose right segmentation is known."""

import numpy as np
from scipy.ndimage import gaussian_filter

#: Two touching pairs and two single disks, of radius 11.
CENTERS = [(20, 20), (20, 40), (60, 22), (60, 42), (22, 90), (62, 92)]
#: In a stack: a touching pair, and a single ball, of radius 9.
BALLS = [(12, 16, 14), (12, 16, 30), (22, 44, 44)]


def balls(shape, centers, radius, seed=0):
    places = np.stack(np.indices(shape), axis=-1)
    nearest = np.min([np.linalg.norm(places - center, axis=-1) for center in centers], axis=0)
    noise = np.random.default_rng(seed).normal(0, 15, shape)
    return (200 + 1000 * gaussian_filter((nearest < radius) * 1.0, 1) + noise).astype(np.uint16)


def disks(centers=CENTERS):
    return balls((84, 116), centers, 11)


def stack():
    return balls((36, 60, 60), BALLS, 9)


def same_partition(first, second):
    first, second = np.ravel(first), np.ravel(second)
    pairs = len(set(zip(first.tolist(), second.tolist(), strict=True)))
    return pairs == len(np.unique(first)) == len(np.unique(second)) and np.array_equal(first == 0, second == 0)


def at(labels, points):
    return [int(labels[point]) for point in points]
