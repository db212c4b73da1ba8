"""Stained nuclei in tissue, on smears and in cultures."""

import cv2
import numpy as np
from numpy.random import Generator

from . import camera
from .blobs import Blobs, draw, gentle_warp, nuclear_outlines, scatter, simple_blobs
from .chance import (
    bent,
    blur,
    chance,
    fibers,
    field,
    log_uniform,
    patches,
    sigmoid,
    some,
    sometimes,
    spots,
    texture,
    varied,
    warped_grid,
)
from .nuclei import seams
from .scene import SHAPE, SIDE, Array, Scene

# Optical densities in red, green and blue.
HEMATOXYLIN = (0.65, 0.72, 0.29)
BLUE_HEMATOXYLIN = (0.72, 0.6, 0.3)
VIOLET = (0.45, 0.85, 0.25)
EOSIN = (0.12, 0.92, 0.33)
DAB = (0.3, 0.56, 0.78)
BLOOD = (0.1, 0.75, 0.55)
FAST_RED = (0.2, 0.8, 0.55)
ANILINE_BLUE = (0.85, 0.48, 0.2)


def absorb(rng: Generator, amount: Array, stain: tuple[float, float, float]) -> Array:
    """The optical density of an `amount` of a stain, whose hue differs between laboratories."""
    return amount[..., None] * np.abs(stain + rng.normal(0, 0.06, 3)).astype(np.float32)


def photograph(rng: Generator, density: Array, size: float) -> Array:
    light = np.exp(-np.maximum(density, 0)) * np.exp(-np.abs(rng.normal(0, 0.06, 3))).astype(np.float32)
    light += sometimes(rng, 0.6, 0.01, 0.1) * (1 - light)  # glare
    image = camera.transmission(rng, light, blurriest=size * 0.07, noisiest=0.04)
    if chance(rng, 0.12):
        return image @ rng.dirichlet((3, 4, 1)).astype(np.float32)
    return image


def nuclear_stain(rng: Generator, nuclei: Blobs, size: float) -> Array:
    """About 1 in a dense nucleus. Vesicular nuclei are pale, with a rim, clumps and a nucleolus."""
    labels, objects = nuclei.labels, (SIDE / size) ** 2
    grain = texture(rng, size * log_uniform(rng, 0.05, 0.13))
    dense = np.exp(grain * log_uniform(rng, 0.06, 0.35)) * (nuclei.depth() + 0.15) ** rng.uniform(0, 0.4)
    rim = np.exp(-(((1 - np.minimum(nuclei.reach, 1)) / rng.uniform(0.12, 0.28)) ** 2))
    pale = rng.uniform(0.15, 0.55) * np.exp(grain * rng.uniform(0.2, 0.6))
    pale += rim * rng.uniform(0.15, 0.7) * np.exp(0.45 * field(rng, size * 0.25))
    pale += np.minimum(spots(rng, objects * rng.uniform(1, 5), size * rng.uniform(0.04, 0.08)), 1) * rng.uniform(
        0.3, 1.2
    )
    vesicular = some(rng, labels, rng.choice([0, 0.3, 0.6, 0.9]))
    stain = (dense + vesicular * (pale - dense)) * varied(rng, labels, rng.uniform(0.08, 0.35)) * nuclei.cover
    stain *= 1 - seams(labels) * rng.uniform(-0.1, 0.5)
    return stain * np.maximum(nuclei.layers, 1) ** sometimes(rng, 0.4, 0.2, 0.8)


def tissue(rng: Generator, labels: Array, size: float) -> tuple[Array, Array]:
    """How much cytoplasm and how much stroma each pixel has, both around 1, with clefts and vacuoles."""
    near = blur(labels > 0, size * rng.uniform(0.3, 0.9)) * np.exp(0.4 * field(rng, size))
    cellular = sigmoid((near - rng.uniform(0.03, 0.3)) * rng.uniform(15, 80))
    cytoplasm = cellular * np.exp(texture(rng, size * 0.08, 4) * rng.uniform(0.1, 0.45))
    streaks = 0.8 * fibers(rng, size * log_uniform(rng, 0.07, 0.3)) + 0.6 * texture(rng, size * 0.1)
    stroma = (1 - cellular) * np.exp(streaks * rng.uniform(0.15, 0.6)) * sometimes(rng, 0.85, 0.3, 1.3)
    solid = np.exp(field(rng, rng.uniform(1, 2)) * rng.uniform(0.03, 0.2))
    if chance(rng, 0.6):  # bundles and lumps with sharp edges, as large as nuclei
        lumps = bent(
            field(rng, size * rng.uniform(0.2, 0.6), rng.uniform(1, 4)), warped_grid(rng, (size * 0.4 + 2, 0.4))
        )
        solid *= 1 + rng.uniform(0.2, 0.7) * np.tanh(rng.uniform(1, 4) * (lumps + 0.4 * texture(rng, size * 0.08)))
    if chance(rng, 0.6):
        solid *= 1 - patches(rng, size * rng.uniform(1, 4), rng.uniform(0.3, 1.3), 20) * (near < 0.4)
    if chance(rng, 0.6):
        clefts = fibers(rng, size * 0.25) if chance(rng, 0.5) else texture(rng, size * 0.2, 2)
        solid *= 1 - sigmoid(rng.uniform(3, 9) * (clefts - rng.uniform(0.4, 1.5))) * rng.uniform(0.6, 1)
    if chance(rng, 0.2):  # cytoplasm shrinks away from nuclei
        solid *= 1 - np.minimum(3 * blur(some(rng, labels, 0.5) * (labels > 0), size * 0.1), 1) * 0.85
    return cytoplasm * solid, stroma * solid


def counterstain(rng: Generator, labels: Array, size: float, darkness: float) -> Array:
    """The density of eosin, or the like, and of blood around nuclei whose own density is about `darkness`."""
    cytoplasm, stroma = tissue(rng, labels, size)
    outside = 1 - blur(labels > 0, 0.6) * rng.uniform(0.1, 1)
    color = EOSIN if chance(rng, 0.88) else (ANILINE_BLUE, DAB, FAST_RED)[rng.integers(3)]
    strength = log_uniform(rng, 0.25, 1.4) if color is EOSIN else darkness * log_uniform(rng, 0.1, 0.35)
    density = absorb(rng, (cytoplasm * rng.uniform(0.4, 1.1) + stroma) * outside * strength, color)
    basophil = (cytoplasm + stroma * rng.uniform(0.1, 0.8)) * outside * darkness * rng.uniform(0.04, 0.4)
    density += absorb(rng, basophil, HEMATOXYLIN)
    if chance(rng, 0.25):
        blood = red_cells(rng, labels, size, log_uniform(rng, 0.02, 0.5))
        density *= 1 - 0.7 * blood[..., None]
        density += absorb(rng, blood * log_uniform(rng, 0.3, 1.6), EOSIN if chance(rng, 0.6) else BLOOD)
    return density


def red_cells(rng: Generator, labels: Array, size: float, coverage: float) -> Array:
    cells = simple_blobs(rng, size * rng.uniform(0.5, 1.1), coverage, gap=0.85)
    return cells.cover * (1 - cells.depth() ** 8 * rng.uniform(0, 0.7)) * (labels == 0)


def smear(rng: Generator, labels: Array, size: float, darkness: float) -> Array:
    """The density of red cells on glass, and of a rim of cytoplasm around each nucleus."""
    rim = sigmoid(40 * (blur(labels > 0, size * 0.25) * np.exp(0.5 * field(rng, size * 0.6)) - rng.uniform(0.08, 0.3)))
    blood = red_cells(rng, labels, size, rng.uniform(0.2, 1)) * (1 - rim) * darkness * rng.uniform(0.15, 0.4)
    return absorb(rng, blood, (0.25, 0.7, 0.5)) + absorb(rng, rim * darkness * rng.uniform(0.08, 0.3), HEMATOXYLIN)


def brown_islands(rng: Generator, labels: Array, size: float) -> Array:
    """The amount of DAB in glands or nests of cells whose cytoplasm or membranes are positive."""
    islands = simple_blobs(rng, size * rng.uniform(3, 10), rng.uniform(0.3, 1), 0.8)
    gland = islands.cover * (islands.reach > rng.choice([0, 0.3]))
    away = cv2.distanceTransform((labels == 0).astype(np.uint8), cv2.DIST_L2, 3)
    membranes = np.clip(4 * (away - blur(away, 1.2)), 0, 1) * (labels == 0) * sometimes(rng, 0.6, 0.5, 2.5)
    cytoplasm = np.exp(texture(rng, size * 0.1) * rng.uniform(0.1, 0.4)) * (1 - (labels > 0) * rng.uniform(0.5, 1))
    return blur(gland * (cytoplasm + membranes), 0.6)


def stained_nuclei(rng: Generator, size: float) -> Scene:
    coverage = log_uniform(rng, 0.04, 0.3) if chance(rng, 0.45) else rng.uniform(0.25, 1)
    centers, radii = scatter(rng, nuclear_outlines(rng, size, coverage, log_uniform(rng, 0.35, 1.7)), size)
    blobs = draw(centers, radii, gentle_warp(rng, size), rng.random(len(radii)) * sometimes(rng, 0.5, 0.2, 2))
    labels, plain = blobs.labels, chance(rng, 0.05)
    stain = blobs.cover if plain else nuclear_stain(rng, blobs, size)
    if not plain and chance(rng, 0.4):
        astray = stain * some(rng, labels, 0.25)
        stain = stain + blur(astray, size * rng.uniform(0.05, 0.1)) - astray
    if chance(rng, 0.45):  # brown nuclei among pale blue ones
        darkness = log_uniform(rng, 0.2, 1.1)
        positive = some(rng, labels, rng.uniform(-0.2, 0.9)) * varied(rng, labels, 0.4)
        density = absorb(rng, stain * darkness, BLUE_HEMATOXYLIN)
        density += absorb(rng, blur(np.sqrt(np.abs(stain)) * positive, 0.6) * log_uniform(rng, 0.7, 4), DAB)
        cytoplasm, stroma = (part * (1 - 0.8 * blobs.cover) * (not plain) for part in tissue(rng, labels, size))
        density += absorb(rng, (cytoplasm + stroma) * darkness * log_uniform(rng, 0.05, 0.35), BLUE_HEMATOXYLIN)
        if not plain and chance(rng, 0.55):
            density += absorb(rng, brown_islands(rng, labels, size) * log_uniform(rng, 0.1, 1.3), DAB)
    else:
        darkness = log_uniform(rng, 0.7, 3.2)
        color = HEMATOXYLIN if chance(rng, 0.7) else (VIOLET, VIOLET, VIOLET, FAST_RED, ANILINE_BLUE)[rng.integers(5)]
        density = absorb(rng, stain * darkness, color)
        if plain:
            density += absorb(rng, np.full(SHAPE, rng.uniform(0, 0.4), np.float32), EOSIN)
        elif coverage < 0.25 and chance(rng, 0.3):
            density += smear(rng, labels, size, darkness)
        elif chance(rng, 0.9):
            density += counterstain(rng, labels, size, darkness) * (0.3 if color is FAST_RED else 1)
    if chance(rng, 0.3):  # debris and pigment
        dirt = spots(rng, log_uniform(rng, 3, 80), min(size * rng.uniform(0.03, 0.07), 1.6))
        density += absorb(rng, dirt * darkness * rng.uniform(0.3, 1), HEMATOXYLIN if chance(rng, 0.7) else DAB)
    return Scene(photograph(rng, density, size), labels)
