"""Fluorescent nuclei."""

import cv2
import numpy as np
from numpy.random import Generator

from . import camera
from .blobs import Blobs, draw, gentle_warp, nuclear_outlines, scatter, simple_blobs
from .chance import (
    blur,
    chance,
    each,
    field,
    log_uniform,
    patches,
    sigmoid,
    some,
    sometimes,
    spots,
    strands,
    texture,
    varied,
)
from .scene import SHAPE, SIDE, Array, Scene


def seams(labels: Array) -> Array:
    """1 on both sides of a border between two objects."""
    ids, cross = labels.astype(np.float32), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    lowest = cv2.erode(np.where(labels > 0, ids, np.float32(np.inf)), cross)
    return ((cv2.dilate(ids, cross) > lowest) & (labels > 0)).astype(np.float32)


def chromatin(rng: Generator, nuclei: Blobs, size: float) -> Array:
    """The stain in each nucleus, around 1: its profile, grain, nucleoli, foci and rim."""
    labels, objects = nuclei.labels, (SIDE / size) ** 2
    stain = nuclei.cover * (nuclei.depth() + 0.05) ** rng.choice([0, rng.uniform(0, 0.6), rng.uniform(0.3, 1.2)])
    grain = texture(rng, size * log_uniform(rng, 0.04, 0.16)) * varied(rng, labels, 0.3)
    stain = stain * np.exp(grain * sometimes(rng, 0.9, 0.04, 0.4))
    if chance(rng, 0.4):
        holes = spots(rng, objects * rng.uniform(1, 5), size * rng.uniform(0.05, 0.12))
        stain *= 1 - np.minimum(holes * 1.5, 1) * rng.uniform(0.3, 0.9) * (nuclei.reach < 0.8)
    if chance(rng, 0.35):
        foci = spots(rng, objects * log_uniform(rng, 2, 25), size * rng.uniform(0.02, 0.06))
        foci = np.minimum(foci * 2, 1) if chance(rng, 0.3) else foci
        stain *= 1 + foci * log_uniform(rng, 0.4, 6) * some(rng, labels, rng.uniform(0.5, 1.5))
    if chance(rng, 0.25):
        rim = np.exp(-(((1 - np.minimum(nuclei.reach, 1)) / rng.uniform(0.12, 0.4)) ** 2))
        amount = log_uniform(rng, 0.3, 3)
        stain *= (1 + rim * amount) / (1 + amount / 3)
    if chance(rng, 0.25):  # condensed chromosomes
        threads = 0.35 + 2 * sigmoid(3 * field(rng, size * 0.12))
        stain *= 1 + some(rng, labels, 0.08) * (threads - 1)
    stain *= 1 - np.minimum(blur(seams(labels), max(size * 0.03, 0.4)), 1) * rng.uniform(0, 0.7)
    return stain * np.maximum(nuclei.layers, 1) ** sometimes(rng, 0.25, 0.3, 1)


def brightness(rng: Generator, labels: Array) -> Array:
    factors = np.maximum(rng.lognormal(0, rng.uniform(0.03, 0.5), labels.max() + 1), 0.35)
    if chance(rng, 0.2):
        factors[rng.integers(len(factors), size=rng.integers(1, 4))] *= log_uniform(rng, 2, 14)
    return each(labels, factors)


def clutter(rng: Generator, labels: Array, size: float) -> Array:
    """Light that is no nucleus: cytoplasm, tissue, specks and fibers."""
    light = np.zeros(SHAPE, np.float32)
    if chance(rng, 0.3):
        around = blur(labels > 0, size * rng.uniform(0.3, 0.7)) * np.exp(0.6 * field(rng, size * 0.6))
        body = sigmoid((around - 0.15) * rng.uniform(15, 60)) * np.exp(texture(rng, size * 0.1) * rng.uniform(0, 0.3))
        light += body * log_uniform(rng, 0.02, 0.3)
    if chance(rng, 0.2):
        tissue = patches(rng, size * rng.uniform(2, 6), -0.3, rng.uniform(2, 20))
        light += tissue * np.exp(texture(rng, size * 0.12) * rng.uniform(0.1, 0.4)) * log_uniform(rng, 0.03, 0.4)
    if chance(rng, 0.3):
        light += spots(rng, log_uniform(rng, 1, 50), min(size * rng.uniform(0.02, 0.06), 1.5)) * log_uniform(
            rng, 0.1, 4
        )
    if chance(rng, 0.05):
        light += spots(rng, 1.5, rng.uniform(0.6, 2.5)) * log_uniform(rng, 5, 60)
    if chance(rng, 0.08):
        light += strands(rng, int(rng.integers(1, 8)), size * 5, rng.uniform(0.5, 1.5)) * log_uniform(rng, 0.05, 0.8)
    return light


def other_planes(rng: Generator, size: float, coverage: float) -> Array:
    """The glow of nuclei above and below a section."""
    glow = np.zeros(SHAPE, np.float32)
    for width in rng.uniform(0.13, 0.25), rng.uniform(0.25, 0.5):
        ghosts = simple_blobs(rng, size, coverage * rng.uniform(0.3, 1.2))
        glow += blur(ghosts.cover * varied(rng, ghosts.labels, 0.4), size * width) * width
    return glow * log_uniform(rng, 0.2, 2)


def random_coverage(rng: Generator) -> float:
    return log_uniform(rng, 0.01, 0.3) if chance(rng, 0.4) else rng.uniform(0.3, 1.3)


def nuclei(rng: Generator, size: float) -> Scene:
    coverage = random_coverage(rng)
    radii = nuclear_outlines(rng, size, coverage, log_uniform(rng, 0.2, 1.3))
    centers, radii = scatter(rng, radii, size)
    blobs = draw(centers, radii, gentle_warp(rng, size), rng.random(len(radii)) * sometimes(rng, 0.35, 0.2, 2))
    labels = blobs.labels
    if chance(rng, 0.05):
        return drawing(rng, blobs)
    signal = chromatin(rng, blobs, size) * brightness(rng, labels)
    if chance(rng, 0.3):  # nuclei out of focus, some of them rounded up and bright
        astray = signal * some(rng, labels, log_uniform(rng, 0.04, 0.4))
        glow = blur(astray, size * rng.uniform(0.05, 0.12)) + blur(astray, size * 0.3) * rng.uniform(0, 1)
        signal += glow * log_uniform(rng, 0.7, 3) - astray
    signal += clutter(rng, labels, size) * (1 - 0.7 * blobs.cover)
    noisiest = 0.7 if chance(rng, 0.25) else 0.2
    image = camera.fluorescence(rng, signal, size, blurriest=size * 0.1, noisiest=noisiest, side=False)
    return Scene(camera.coarse_pixels(rng, image, size) if coverage < 0.3 and chance(rng, 0.3) else image, labels)


def nuclei_in_section(rng: Generator, size: float) -> Scene:
    """A plane of a stack, seen from above or from the side. Nuclei of other planes are not labeled."""
    coverage, side = random_coverage(rng), chance(rng, 0.6)
    centers, radii = scatter(rng, nuclear_outlines(rng, size * 1.15, coverage, log_uniform(rng, 0.2, 1)), size)
    heights = rng.uniform(0, 1.15, (len(radii), 1))  # of the plane over each center, in radii
    grid = gentle_warp(rng, size)
    if side:  # flat nuclei, or a wrong spacing
        squash = log_uniform(rng, 0.75, 2.2) ** 0.5
        grid[0], grid[1] = (grid[0] - SIDE / 2) * squash + SIDE / 2, (grid[1] - SIDE / 2) / squash + SIDE / 2

    def plane(shift: float, margin: float = 0.0) -> Blobs:
        share = np.sqrt(np.maximum(1 - np.maximum(heights + shift, 0) ** 2, 0))
        return draw(centers, radii * share + margin * (share > 0) + 1e-3, grid)

    blobs, thickness = plane(0), rng.uniform(0.05, 0.2) if side else rng.uniform(0.1, 0.5)
    if chance(rng, 0.03):
        return drawing(rng, blobs)
    levels = brightness(rng, np.arange(len(radii) + 1))
    signal = 0.6 * chromatin(rng, blobs, size) * each(blobs.labels, levels)
    for neighbor in plane(-thickness), plane(thickness):
        signal += 0.25 * blur(neighbor.cover * each(neighbor.labels, levels), size * thickness * 0.2)
    is_tiny = coverage < 0.3 and chance(rng, 0.35)  # then all of them are blurred, in any plane
    astray = other_planes(rng, size, coverage) + clutter(rng, blobs.labels, size)
    signal += astray * (1 - 0.4 * blobs.cover) * (0.25 if is_tiny else 1)
    if side:  # light from out of focus spreads along the axis
        signal += blur(signal, size * rng.uniform(0.1, 0.3), size * rng.uniform(0.3, 1)) * sometimes(rng, 0.6, 0.1, 1)
    image = camera.fluorescence(rng, signal, size, blurriest=size * 0.09, noisiest=0.6, side=side)
    # People outline all that they see of a nucleus: more than the plane cuts, above all where it has room around it.
    seen = plane(-thickness * 0.8, size * 0.04) if coverage < 0.5 else plane(-thickness / 3, size * 0.015)
    return Scene(camera.coarse_pixels(rng, image, size) if is_tiny else image, seen.labels)


def drawing(rng: Generator, blobs: Blobs) -> Scene:
    """A mask or a test image: flat shapes with little or no noise."""
    image = (blobs.labels > 0) * varied(rng, blobs.labels, sometimes(rng, 0.4, 0.1, 0.6))
    image = blur(image, sometimes(rng, 0.5, 0.4, 1.5))
    return Scene(camera.add_noise(rng, image, sometimes(rng, 0.4, 0.01, 0.15)), blobs.labels)
