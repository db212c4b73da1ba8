"""From a specimen to a file: optics, light, noise, and what people and programs do to images."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from .chance import blur, chance, field, log_uniform, patches, sigmoid, sometimes, spots, white_noise
from .scene import SHAPE, SIDE, Array, Scene


def ramp(rng: Generator) -> Array:
    """The signed distance from a random straight line."""
    y, x = np.indices(SHAPE, np.float32) - SIDE / 2
    angle = rng.integers(4) * math.pi / 2 if chance(rng, 0.6) else rng.uniform(0, 2 * math.pi)
    return y * math.cos(angle) + x * math.sin(angle) + rng.uniform(-0.3, 0.3) * SIDE


def lighting(rng: Generator, size: float) -> Array:
    light = np.exp(field(rng, size * rng.uniform(2, 8)) * sometimes(rng, 0.6, 0.05, 0.6))
    return light * dim_part(rng) if chance(rng, 0.04) else light


def dim_part(rng: Generator) -> Array:
    """1 on one side of a sharp or a soft edge, and far less on the other."""
    return log_uniform(rng, 0.06, 0.5) ** sigmoid(ramp(rng) / log_uniform(rng, 0.03, 15))


def focus(rng: Generator, image: Array, widest: float) -> Array:
    sharp = blur(image, log_uniform(rng, 0.35, max(widest, 0.5)))
    if chance(rng, 0.2):  # a specimen that is not flat
        share = patches(rng, rng.uniform(25, 80), 0.5)
        share = share if image.ndim == 2 else share[..., None]
        return sharp + share * (blur(sharp, widest * rng.uniform(0.7, 1.4)) - sharp)
    return sharp


def enlarged(rng: Generator, noise: Array, most: float = 3) -> Array:
    """Noise as it looks once an image of small objects has been scaled up to the working size."""
    part = int(SIDE / rng.uniform(1.1, most))
    return cv2.resize(noise[:part, :part], SHAPE, interpolation=cv2.INTER_LINEAR)


def add_noise(rng: Generator, image: Array, noise: float) -> Array:
    """Photon and read noise, together of deviation `noise` where the image is 1."""
    share = rng.uniform(0.1, 0.97)
    if noise > 0.15 and chance(rng, 0.5):
        photons = 1 / noise**2
        grain = rng.poisson(np.maximum(image, 0) * photons).astype(np.float32) / photons - image
    else:
        grain = white_noise(rng, image.shape) * noise * np.sqrt(share * np.maximum(image, 0) + (1 - share) ** 2)
    if noise < 0.2 and chance(rng, 0.2):
        grain = enlarged(rng, white_noise(rng, image.shape)) * noise * np.sqrt(np.maximum(image, 0.1))
    elif chance(rng, 0.25):  # denoised
        sigma = rng.uniform(0.5, 1.3)
        grain = blur(grain, sigma) * (1 + sigma)
    if image.ndim == 2 and chance(rng, 0.04):  # scan lines
        grain += white_noise(rng, (SIDE, 1)) * noise * 0.4
    return image + grain


def coarse_pixels(rng: Generator, image: Array, size: float) -> Array:
    """Objects that were a few noisy pixels across before they were scaled up to `size`."""
    side = round(SIDE / max(size / rng.uniform(3.2, 7), 1))
    small = blur(cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA), rng.uniform(0.3, 0.8))
    small += white_noise(rng, small.shape) * log_uniform(rng, 0.01, 0.1) * min(small.std() * 3, 1)
    return cv2.resize(small, SHAPE, interpolation=cv2.INTER_LINEAR)


def thick_slices(image: Array, step: float) -> Array:
    """A side view of a stack that has a plane for every `step` rows."""
    planes = cv2.resize(image, (SIDE, max(round(SIDE / step), 2)), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(planes, SHAPE, interpolation=cv2.INTER_LINEAR)


def fluorescence(rng: Generator, signal: Array, size: float, *, blurriest: float, noisiest: float, side: bool) -> Array:
    """Record a `signal` whose objects are about 1. In a `side` view, rows are planes of a stack."""
    vacant = float(np.mean(signal < 0.08))
    if chance(rng, 0.5):
        signal = signal + blur(signal, size * log_uniform(rng, 0.15, 1.2)) * log_uniform(rng, 0.05, 1.2)
    ground = sometimes(rng, 0.8, 0.01, 0.8) * np.exp(field(rng, size * rng.uniform(1.5, 8)) * rng.uniform(0, 0.4))
    light = lighting(rng, size)
    image = focus(rng, signal + ground, blurriest)
    if side:
        image = blur(image, 0.1, blurriest * rng.uniform(0.4, 1.6))
    if chance(rng, 0.95):
        # Dim parts are noisier, but objects that noise hides would teach the network to guess.
        noise = log_uniform(rng, 0.012, max(noisiest * min(size / 20, 1), 0.02)) / math.sqrt(1 + float(ground.mean()))
        image += (add_noise(rng, image, noise) - image) * np.minimum(light**-0.7, max(noisiest / noise, 1))
    image *= light
    if side:
        image = thick_slices(image, log_uniform(rng, 1, max(size / 4, 1.1)))
    if chance(rng, 0.08):
        image += spots(rng, log_uniform(rng, 1, 30), 0.3) * log_uniform(rng, 1, 20)
    if chance(rng, 0.15):  # a subtracted background
        image = np.maximum(image - np.quantile(image[::4, ::4], rng.uniform(0.2, 0.8) * vacant), 0)
    if chance(rng, 0.15):
        image = np.maximum(image, 0) ** rng.uniform(0.5, 1.4)
    if chance(rng, 0.2):
        image = np.minimum(image, max(rng.uniform(0.7, 2), 1.3 * float(np.quantile(image[::4, ::4], 0.7))))
    if chance(rng, 0.3):
        image = store(rng, image / max(image.max(), 1e-3) * log_uniform(rng, 0.15, 1), 0.25)
    return image


def transmission(rng: Generator, light: Array, *, blurriest: float, noisiest: float) -> Array:
    """Record the `light` that a specimen lets through, from 0 to 1."""
    shade = np.exp(field(rng, rng.uniform(50, 200)) * sometimes(rng, 0.5, 0.01, 0.15))
    image = focus(rng, light * (shade if light.ndim == 2 else shade[..., None]), blurriest)
    if chance(rng, 0.2):  # scanners sharpen
        image += rng.uniform(0.3, 1.2) * (image - blur(image, 1.2))
    if chance(rng, 0.95):
        image = add_noise(rng, image, log_uniform(rng, 0.003, noisiest))
    image = store(rng, np.clip(image * rng.uniform(0.75, 1.08), 0, 1) ** log_uniform(rng, 0.7, 1.4), 0.35)
    if chance(rng, 0.06):
        hot = spots(rng, log_uniform(rng, 3, 40), rng.uniform(0.3, 0.9)) * log_uniform(rng, 0.5, 60)
        image += hot if image.ndim == 2 else hot[..., None]
    return image


def store(rng: Generator, image: Array, jpeg: float) -> Array:
    """Round to 8 bits, and compress with the probability `jpeg`."""
    stored = np.clip(image * 255 + 0.5, 0, 255).astype(np.uint8)
    if chance(rng, jpeg):
        file = cv2.imencode(".jpg", stored, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))])[1]
        stored = np.asarray(cv2.imdecode(file, cv2.IMREAD_UNCHANGED))
    return stored.astype(np.float32) / 255


def deface(rng: Generator, scene: Scene, dark: bool) -> Scene:
    """Now and then add a dim part, a constant border, or a scale bar with its text."""
    image, labels = scene.image.copy(), scene.labels.copy()
    low, middle, high = np.quantile(image[::4, ::4], (0.01, 0.5, 0.995))
    if not dark and image.ndim == 2 and chance(rng, 0.08):
        black = rng.choice([0, low, np.quantile(image[::4, ::4], 0.1)])
        image = (black + (image - black) * dim_part(rng)).astype(np.float32)
    if chance(rng, 0.08):
        outside = np.max([ramp(rng) for _ in range(rng.integers(1, 4))], axis=0) > rng.uniform(0.2, 0.4) * SIDE
        image[outside] = rng.choice([0, low, middle, middle, high, low - (high - low) * rng.uniform(0, 3)])
        labels[outside] = 0
    if chance(rng, 0.09):
        ink = np.zeros(SHAPE, np.uint8)
        x, y = (int(value) for value in rng.integers(10, SIDE - 40, 2))
        thickness = int(rng.integers(2, 9))
        ink[y : y + thickness, x : x + thickness * rng.integers(5, 20)] = 255
        if chance(rng, 0.7):
            text = f"{rng.choice([5, 10, 20, 50, 100, 250])} {rng.choice(['um', 'nm', 'min', 'h', 'DAPI'])}"
            cv2.putText(ink, text, (x, y - 4), int(rng.integers(4)), rng.uniform(0.25, 1), 255, 1, cv2.LINE_AA)
        share = blur(ink, rng.uniform(0.1, 1)) / 255
        color = low + (high - low) * (log_uniform(rng, 1, 6) if chance(rng, 0.75) else -0.1)
        image += (share if image.ndim == 2 else share[..., None]) * (color - image)
    return scene._replace(image=image, labels=labels)
