"""Cells with a stained cytoplasm, with or without a channel of nuclei."""

import cv2
import numpy as np
from numpy.random import Generator

from . import camera
from .blobs import Blobs, bumps, diameters, draw, ellipses, scatter
from .chance import (
    blur,
    chance,
    each,
    fibers,
    field,
    log_uniform,
    some,
    sometimes,
    spots,
    strands,
    texture,
    varied,
    warped_grid,
)
from .nuclei import brightness, chromatin, seams
from .scene import SIDE, Array, Scene


def spread_cells(rng: Generator, size: float) -> tuple[Blobs, Blobs]:
    """Round, star-shaped or confluent cells, and their nuclei under the same labels."""
    coverage = rng.uniform(0.08, 0.75) if chance(rng, 0.65) else rng.uniform(0.75, 1.8)
    sizes = diameters(rng, size, coverage, rng.uniform(0.1, 0.35))
    ragged = chance(rng, 0.75)
    bodies = ellipses(rng, sizes, rng.uniform(0.3, 1.5) if ragged else 0.4, rng.uniform(0.05, 0.16) if ragged else 0.03)
    centers, bodies = scatter(rng, bodies, size, rng.uniform(0.62, 1))
    count = len(bodies)
    radii = bodies * (rng.uniform(1.2, 1.7) if coverage > 1 and chance(rng, 0.4) else 1)
    if ragged:
        length, width = rng.uniform(0.2, 1.2), rng.uniform(0.08, 0.25)
        arms = [bumps(rng, count, width) * rng.exponential(length, (count, 1)) for _ in range(rng.integers(1, 7))]
        radii = radii * (0.85 + np.minimum(np.max(arms, axis=0), 2))
    grid = warped_grid(rng, (max(size * 0.7, 4), rng.uniform(0.03, 0.22)), (max(size * 0.2, 3), 0.15 * ragged))
    cells = draw(centers, radii, grid, rng.random(count) * sometimes(rng, 0.4, 0.1, 0.5))
    cores = np.sqrt(bodies.mean(axis=1) * 2 * size) * rng.uniform(0.3, 0.6) * rng.lognormal(0, 0.1, count)
    shifts = rng.normal(0, size * rng.uniform(0.02, 0.09), (count, 2))
    nuclei = draw(centers + shifts, 0.65 * ellipses(rng, cores, 0.6, 0.03) + 0.15 * bodies, grid)
    return cells._replace(labels=np.where(nuclei.labels > 0, nuclei.labels, cells.labels)), nuclei


def cytoplasm_stain(rng: Generator, cells: Blobs, nuclei: Blobs, size: float) -> Array:
    labels, inside = cells.labels, cells.labels > 0
    edge = cv2.distanceTransform((inside & (seams(labels) == 0)).astype(np.uint8), cv2.DIST_L2, 3)
    core = cv2.distanceTransform((nuclei.labels == 0).astype(np.uint8), cv2.DIST_L2, 3)
    inward = (edge + 0.5) / (edge + core + 0.5)  # 1 at the nucleus, 0 at the outline
    floor = log_uniform(rng, 0.18, 1)
    stain = floor + (1 - floor) * inward ** rng.uniform(0.7, 2)
    if chance(rng, 0.35):  # a cortex or ruffles
        stain += (
            np.exp(-edge / rng.uniform(0.8, 2)) * np.exp(0.7 * field(rng, size * 0.3)) * log_uniform(rng, 0.15, 1.2)
        )
    else:
        stain *= 1 - blur(seams(labels), rng.uniform(0.5, 1.3)) * rng.uniform(0, 0.8)
    stain *= np.exp(texture(rng, size * log_uniform(rng, 0.03, 0.12)) * log_uniform(rng, 0.05, 0.4))
    if chance(rng, 0.4):
        streaks = np.where(some(rng, labels, 0.5) > 0, fibers(rng, 1.3), fibers(rng, 1.6))
        stain *= np.exp(streaks * rng.uniform(0.1, 0.45))
    if chance(rng, 0.3):
        stain *= 1 + spots(rng, (SIDE / size) ** 2 * log_uniform(rng, 3, 50), rng.uniform(0.5, 1.1)) * rng.uniform(
            0.4, 3
        )
    in_nucleus = rng.uniform(0.15, 0.9) if chance(rng, 0.65) else rng.uniform(0.9, 2.2)
    stain *= 1 + blur(nuclei.cover * (in_nucleus * varied(rng, nuclei.labels, 0.2) - 1), rng.uniform(0.4, 1.2))
    areas = np.maximum(np.bincount(labels.ravel()), 0.15 * size**2)
    thickness = each(labels, (0.7 * size**2 / areas) ** rng.uniform(0, 0.9))  # small cells are round and bright
    overlap = np.maximum(cells.layers, 1) ** sometimes(rng, 0.3, 0.2, 0.7)
    return stain * inside * thickness * overlap * brightness(rng, labels)


def cells(rng: Generator, size: float) -> Scene:
    """With nuclei, the channels are cytoplasm, nuclei, and cytoplasm again."""
    bodies, nuclei = spread_cells(rng, size)
    signal = cytoplasm_stain(rng, bodies, nuclei, size)
    signal += spots(rng, log_uniform(rng, 1, 30), rng.uniform(0.5, 1.5)) * sometimes(rng, 0.3, 0.1, 2)
    signal += strands(rng, int(rng.integers(1, 8)), size * 2, 0.5) * sometimes(rng, 0.2, 0.1, 0.6)
    noisiest = 0.6 * float(np.quantile(signal[bodies.labels > 0], 0.15)) if bodies.labels.any() else 0.1
    image = camera.fluorescence(rng, signal, size, blurriest=size * 0.05, noisiest=noisiest, side=False)
    if chance(rng, 0.3):  # a good camera, and pixels that were binned: each cell's glow shows on a smooth ground
        glow = sum(blur(signal, size * log_uniform(rng, 0.06, 0.6)) * log_uniform(rng, 0.03, 0.3) for _ in range(2))
        image = camera.add_noise(rng, blur(signal, rng.uniform(0.4, 0.9)) + glow, log_uniform(rng, 0.002, 0.02))
    if chance(rng, 0.4):
        return Scene(image, bodies.labels)
    dna = chromatin(rng, nuclei, size * 0.45) * brightness(rng, nuclei.labels) + signal * sometimes(rng, 0.3, 0.02, 0.2)
    dna = camera.fluorescence(rng, dna, size * 0.45, blurriest=size * 0.05, noisiest=0.2, side=False)
    return Scene(np.dstack([image, dna, image]), bodies.labels)
