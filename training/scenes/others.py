"""Looks that no preset covers. They keep the network's features general, for heads that users teach."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from . import camera
from .blobs import Blobs, diameters, draw, ellipses, gentle_warp, scatter
from .chance import blur, chance, each, field, log_uniform, sometimes, spots, texture, varied
from .cytoplasm import spread_cells
from .nuclei import seams
from .scene import Array, Scene


def shapes(rng: Generator, size: float) -> Blobs:
    """Spread cells, rods, balls or angular grains."""
    if chance(rng, 0.2):
        return spread_cells(rng, size)[0]
    sizes = diameters(rng, size, log_uniform(rng, 0.1, 2), rng.uniform(0.08, 0.45))
    elongation, roughness, power = ((2.0, 0.0, 3.0), (0.3, 0.02, 2.0), (0.8, 0.08, 2.6))[rng.integers(3)]
    centers, radii = scatter(rng, ellipses(rng, sizes, elongation, roughness, power), size)
    return draw(centers, radii, gentle_warp(rng, size), rng.random(len(radii)) * sometimes(rng, 0.4, 0.5, 4))


def slope(rng: Generator, height: Array) -> Array:
    angle = rng.uniform(0, 2 * math.pi)
    dy, dx = np.gradient(blur(height, 0.7))
    shading = dy * math.cos(angle) + dx * math.sin(angle)
    return shading / (np.quantile(np.abs(shading[::2, ::2]), 0.98) + 0.02)


def any_objects(rng: Generator, size: float) -> Scene:
    blobs = shapes(rng, size)
    labels = blobs.labels
    edge = cv2.distanceTransform(((labels > 0) & (seams(labels) == 0)).astype(np.uint8), cv2.DIST_L2, 3)
    height = (1 - np.exp(-edge / (size * log_uniform(rng, 0.03, 0.3)))) * varied(rng, labels, 0.2)
    grain = texture(rng, size * log_uniform(rng, 0.04, 0.15))
    height *= 1 + grain * log_uniform(rng, 0.02, 0.3)
    look = rng.integers(5)
    if look == 0:  # phase contrast: dark bodies in a halo
        contrast = blur(height, size * rng.uniform(0.08, 0.3)) * rng.uniform(0.7, 1.3) - height
    elif look == 1:  # differential interference contrast
        contrast = 0.5 * slope(rng, height) + height * rng.normal(0, 0.1)
    elif look == 2:  # bright field: a dark and a bright ring, which swap through focus
        sigma = max(size * rng.uniform(0.02, 0.07), 0.6)
        contrast = (blur(height, sigma) - blur(height, 2 * sigma)) * rng.choice([-4, 4]) - height * rng.uniform(0, 0.15)
    elif look == 3:  # particles in an electron microscope
        contrast = height * np.maximum(blobs.layers, 1) ** 0.5 * rng.choice([-0.8, 0.8])
        contrast += np.exp(-edge / 1.5) * blobs.cover * sometimes(rng, 0.4, 0.2, 0.8)
    else:  # lit stones, with shadows between them
        contrast = 0.3 * slope(rng, height) + np.log(varied(rng, labels, 0.35)) + 0.1 * grain
        contrast += (blur(height, 1) - 1) * rng.uniform(0.3, 1) + (labels == 0) * grain * 0.3
    contrast += texture(rng, size * 0.1) * sometimes(rng, 0.6, 0.01, 0.12) + 0.1 * field(rng, size * 4)
    contrast += spots(rng, 12, rng.uniform(0.6, 1.6)) * sometimes(rng, 0.4, 0.2, 1) * rng.choice([-1, 1])
    light = 0.45 * np.exp(contrast * rng.uniform(0.3, 1))
    if look == 4:
        tints = rng.lognormal(0, rng.uniform(0.02, 0.15), (labels.max() + 1, 3))
        light = light[..., None] * each(labels, tints)
    return Scene(camera.transmission(rng, light, blurriest=size * 0.05, noisiest=0.08), labels)
