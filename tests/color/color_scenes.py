"""Synthetic images whose classes are known."""

import numpy as np
from scipy import ndimage

STAIN = [[80, 40, 130], [200, 130, 170], [230, 220, 225]]
GRAYS = [[60], [120], [180]]
FLUOROPHORES = [[20, 20, 20, 20], [20, 20, 20, 90], [20, 120, 20, 20], [140, 20, 20, 20], [20, 20, 160, 20]]


def blobs(classes, shape=(96, 96), size=6, seed=0):
    """A label image of smooth regions, with classes from 1."""
    rng = np.random.default_rng(seed)
    return 1 + np.argmax([ndimage.gaussian_filter(rng.normal(size=shape), size) for _ in range(classes)], 0)


def paint(truth, palette=STAIN, noise=0.0, seed=0):
    """An 8-bit image of the classes' colors under pixel noise."""
    colors = np.array(palette, float)[truth - 1]
    return np.clip(colors + np.random.default_rng(seed).normal(0, noise, colors.shape), 0, 255).round().astype(np.uint8)


def textured(truth, seed=0):
    """A stained look: soft edges and a mottle that is smooth from pixel to pixel."""
    mottle = ndimage.gaussian_filter(np.random.default_rng(seed).normal(0, 90, (*truth.shape, 3)), (1.5, 1.5, 0))
    return np.clip(ndimage.gaussian_filter(paint(truth) * 1.0, (1, 1, 0)) + mottle, 0, 255).astype(np.uint8)


def two_stains(nuclei_share=0.06, blue=0.55, seed=0):
    """Brown glands (1) of very uneven density and blue nuclei (2) on a pale ground (3), and that truth."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:256, :256]

    def texture(size):
        values = ndimage.gaussian_filter(rng.normal(size=y.shape), size)
        return values / values.std()

    glands, nuclei = texture(18) > 0, np.zeros(y.shape, bool)
    while nuclei.mean() < nuclei_share:
        distances = np.hypot(y - rng.integers(256), x - rng.integers(256))
        nuclei |= (distances < rng.uniform(4, 6)) & ~glands[distances < 9].any()
    brown = ndimage.gaussian_filter(glands * np.maximum(0.57 + 0.19 * texture(4), 0.25), 1.5)
    blue = ndimage.gaussian_filter(nuclei * blue * (1 + 0.15 * texture(3)), 1)
    density = np.dstack([brown, blue, 0.1 + 0.03 * texture(2)]) @ [[0.37, 0.62, 0.95], [0.65, 0.55, 0.2], [1, 1, 1]]
    image = 250 * np.exp(-1.3 * density) + rng.normal(0, 4, density.shape)
    return image.clip(0, 255).astype(np.uint8), np.select([glands, nuclei], [1, 2], 3)
