"""Fields that hold nothing."""

import numpy as np
from numpy.random import Generator

from . import camera
from .chance import blur, chance, field, log_uniform, sometimes, spots, white_noise
from .scene import SHAPE, SIDE, Scene


def empty(rng: Generator, color: bool) -> Scene:
    shade = field(rng, log_uniform(rng, 60, 400))
    if chance(rng, 0.35):  # vignetting; a field that is seen from afar is small, and mirrored at its edges
        side = SIDE if chance(rng, 0.5) else log_uniform(rng, 24, SIDE)
        y, x = abs(np.indices(SHAPE, np.float32) / side % 2 - 1) - rng.uniform(0.3, 0.7, (2, 1, 1))
        shade = -8 * (y * y + x * x)
    if chance(rng, 0.55 if color else 0.2):  # glass, whose few gray levels form terraces
        tint = rng.uniform(0.8, 0.97) * rng.uniform(0.96, 1, 3 if color else 1)
        image = (1 + shade * log_uniform(rng, 0.001, 0.05))[..., None] * tint
        image = camera.store(rng, image + white_noise(rng, image.shape) * log_uniform(rng, 0.001, 0.02), 0.6)
        image = image if color else image.reshape(SHAPE)
    elif chance(rng, 0.4):
        image = rng.poisson(log_uniform(rng, 0.003, 10) * np.exp(rng.uniform(0, 0.2) * shade)).astype(np.float32)
    else:
        image = white_noise(rng) if chance(rng, 0.75) else rng.uniform(-2, 2, SHAPE).astype(np.float32)
        image = image + shade * sometimes(rng, 0.5, 0.1, 20)
        image += spots(rng, 10, 0.3) * sometimes(rng, 0.3, 3, 30)
    if chance(rng, 0.45):
        image = blur(image, rng.uniform(0.4, 1.3))
    if chance(rng, 0.55):
        image = camera.enlarged(rng, image, 4)
    return Scene(image.astype(np.float32), np.zeros(SHAPE, np.int32))
