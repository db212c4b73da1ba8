"""Cells that are seen by their walls: fluorescent, stained, in electron micrographs, or as a probability map."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from . import camera
from .blobs import simple_blobs
from .chance import (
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
    strands,
    texture,
    varied,
)
from .mosaics import Mosaic, mosaic
from .scene import SHAPE, SIDE, Array, Scene


def with_empty_space(rng: Generator, cells: Mosaic, size: float) -> Mosaic:
    """Cut a tissue out of the mosaic: along cell walls, or along a smooth outline that may have no wall."""
    if chance(rng, 0.5):
        y, x = np.indices(SHAPE) - rng.uniform(0, SIDE, (2, 1, 1))
        inside = np.hypot(y * rng.uniform(0.7, 1.4), x) < rng.uniform(0.25, 0.7) * SIDE + size / 2
    else:
        inside = camera.ramp(rng) + field(rng, size * 3) * size * rng.uniform(0.1, 0.8) < 0.15 * SIDE
    if chance(rng, 0.5):
        share = np.bincount(cells.labels.ravel(), inside.ravel()) / np.maximum(np.bincount(cells.labels.ravel()), 1)
        inside = (share > 0.5)[cells.labels]
    depth, height = (cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, 5) - 0.5 for part in (inside, ~inside))
    if chance(rng, 0.75):
        nearer = inside & (depth < cells.wall)
        wall = np.where(inside, np.minimum(cells.wall, depth), height)
        cells = cells._replace(wall=wall, beyond=np.where(nearer | ~inside, 0, cells.beyond))
    else:
        cells = cells._replace(wall=np.where(inside, cells.wall, cells.wall + height))
    return cells._replace(labels=cells.labels * inside)


def with_round_cells(rng: Generator, cells: Mosaic, size: float) -> Mosaic:
    """Set a few small cells into the mosaic: single, as in mitosis, or in pairs, as in stomata."""
    labels, wall = cells.labels.copy(), cells.wall.copy()
    for _ in range(rng.integers(1, 7)):
        y, x = np.indices(SHAPE, np.float32) - rng.uniform(0, SIDE, (2, 1, 1))
        angle, radius = rng.uniform(0, math.pi), size * rng.uniform(0.25, 0.5)
        along, across = y * math.cos(angle) + x * math.sin(angle), x * math.cos(angle) - y * math.sin(angle)
        outside = np.hypot(along / rng.uniform(1, 1.5), across) - radius
        inside, pair = outside < 0, chance(rng, 0.65)
        labels[inside] = labels.max() + 1 + pair * (across[inside] > 0)
        pore = sigmoid(12 * (rng.uniform(0.3, 0.6) - np.abs(along) / radius)) * sometimes(rng, 0.6, 1, 4)  # unstained
        wall = np.minimum(np.abs(outside), np.where(inside, np.abs(across) + pore if pair else SIDE, wall))
    return cells._replace(labels=labels, wall=wall.astype(np.float32))


def each_wall(rng: Generator, cells: Mosaic) -> Array:
    """A standard normal number for each wall, the same from both sides."""
    low, high = np.minimum(cells.labels, cells.beyond), np.maximum(cells.labels, cells.beyond)
    return blur(rng.standard_normal(1009)[(low * 131 + high * 31) % 1009], 0.7)


def wall_stain(rng: Generator, cells: Mosaic, size: float, width: float) -> Array:
    """Walls of about 1 that vary in width and strength, with beads and gaps."""
    widths = width * np.exp(field(rng, size * 0.6) * rng.uniform(0, 0.3) + each_wall(rng, cells) * rng.uniform(0, 0.2))
    stain = np.exp(-0.5 * (np.minimum(cells.wall / widths, 6)) ** rng.choice([1.3, 2, 2, 3]))
    if chance(rng, 0.25):  # junctions of three cells stand out
        stain *= (blur(stain, width * 2.5 + 1) * 2 + 0.1) ** rng.uniform(0.3, 1)
    stain *= np.exp(each_wall(rng, cells) * rng.uniform(0.03, 0.45) + field(rng, size * 0.5) * rng.uniform(0, 0.35))
    stain *= np.exp(field(rng, width * rng.uniform(1.5, 4)) * sometimes(rng, 0.65, 0.1, 0.7))
    if chance(rng, 0.2):  # young walls are far fainter than old ones
        stain *= 1 - sigmoid(6 * (each_wall(rng, cells) - 0.5)) * rng.uniform(0.5, 0.8)
    if chance(rng, 0.45):
        stain *= 1 - patches(rng, size * rng.uniform(0.12, 0.35), rng.uniform(0.6, 1.6), 5) * rng.uniform(0.6, 1)
    return stain


def contents(rng: Generator, cells: Mosaic, size: float) -> Array:
    """What the stain also shows inside cells: cytoplasm, nuclei, vesicles and fibers."""
    labels, objects = cells.labels, (SIDE / size) ** 2
    light = sometimes(rng, 0.8, 0.03, 1.2) * varied(rng, labels, log_uniform(rng, 0.02, 0.4))
    light = light * np.exp(texture(rng, log_uniform(rng, 1, max(size * 0.12, 1.1))) * log_uniform(rng, 0.04, 0.4))
    if chance(rng, 0.4):
        extent = rng.uniform(0.25, 0.55) * varied(rng, labels, 0.15) * np.exp(0.12 * field(rng, size * 0.25))
        nucleus = sigmoid((1 - cells.center / extent) * log_uniform(rng, 3, 20)) * sigmoid(cells.wall - size * 0.08)
        if chance(rng, 0.7):
            grain = np.exp(texture(rng, size * 0.06) * rng.uniform(0.05, 0.35)) * varied(rng, labels, 0.35)
            light += (nucleus + blur(nucleus, size * 0.12) * rng.random()) * grain * log_uniform(rng, 0.15, 2)
        else:
            light *= 1 - nucleus * rng.uniform(0.3, 0.9)
    if chance(rng, 0.5):
        sigma = log_uniform(rng, 0.5, max(size * 0.05, 0.6))
        light += spots(rng, objects * log_uniform(rng, 0.3, 20), sigma) * log_uniform(rng, 0.15, 1.5)
    if chance(rng, 0.15):
        light += np.maximum(fibers(rng, 1.5), 0) * patches(rng, size) * log_uniform(rng, 0.08, 0.35)
    if chance(rng, 0.1):
        light += np.minimum(spots(rng, 2, size * rng.uniform(0.06, 0.2)) * 2, 1) * log_uniform(rng, 1, 8)
    return light * np.where(labels > 0, 1, sometimes(rng, 0.4, 0.05, 0.6)).astype(np.float32)


def sheet(rng: Generator, size: float, section: bool, irregular: bool, space: float) -> tuple[Mosaic, Array | None]:
    """A mosaic, with empty space at the probability `space`; and in a section, the walls that lie along it."""
    cells = mosaic(rng, size, section=section or chance(rng, 0.12), irregular=irregular)
    if not section and chance(rng, 0.15):
        cells = with_round_cells(rng, cells, size)
    if chance(rng, space):
        cells = with_empty_space(rng, cells, size)
    return cells, (cells.wall < 0.9) & (cells.labels > 0) if section else None


def probability_map(rng: Generator, size: float, section: bool) -> Scene:
    """Another network's output: saturated walls on a flat ground, with doubts and false rings."""
    cells, walls = sheet(rng, size, section, chance(rng, 0.6), 0.06)
    width = log_uniform(rng, 0.5, max(size * 0.1, 0.8))
    stain = np.minimum(wall_stain(rng, cells, size, width), 1.2) ** rng.uniform(0.3, 0.8)
    logit = rng.uniform(6, 11) * stain - rng.uniform(3, 5)
    logit += texture(rng, size * 0.1) * sometimes(rng, 0.85, 0.2, 1.1)
    if chance(rng, 0.5):
        rings = simple_blobs(rng, size * rng.uniform(0.2, 0.5), log_uniform(rng, 0.01, 0.1), 1.0)
        logit += rings.cover * np.minimum(rings.reach, 1) ** 2 * patches(rng, size * 0.3) * rng.uniform(2, 6)
    logit += strands(rng, int(rng.integers(0, 12)), size * 0.6, width * 0.7) * rng.uniform(1, 4)
    image = blur(sigmoid(logit), rng.uniform(0.3, 0.9))
    if section and chance(rng, 0.4):
        image = camera.thick_slices(image, log_uniform(rng, 1, 4))
    return Scene(camera.add_noise(rng, image, sometimes(rng, 0.2, 0.01, 0.1)), cells.labels, walls)


def junction_belts(rng: Generator, size: float) -> Scene:
    """A section of one layer of cells, each with a thin belt of junctions. From the side, that is a row of dots."""
    cells, side = mosaic(rng, size), chance(rng, 0.65)
    height = field(rng, size * rng.uniform(4, 12)) * size * rng.uniform(0.1, 0.6)  # of a pixel over the belts
    if side:
        cells = Mosaic(*(np.repeat(plane[SIDE // 2, None], SIDE, axis=0) for plane in cells))
        height = height[0] + np.arange(SIDE, dtype=np.float32)[:, None] - rng.uniform(0.3, 0.7) * SIDE
    stain = wall_stain(rng, cells, size, log_uniform(rng, 0.5, max(size * 0.08, 0.6)))
    focus = np.exp(-0.5 * (height / (size * log_uniform(rng, 0.03, 0.16))) ** 2)
    haze = np.exp(-np.abs(height) / (size * rng.uniform(0.15, 0.5))) * np.exp(0.3 * field(rng, size * 0.15))
    signal = (stain + rng.uniform(0, 0.3)) * focus + blur(stain, size * 0.08) * haze * rng.uniform(0.1, 0.5)
    signal += np.exp(0.4 * field(rng, size * rng.uniform(0.08, 0.2))) * sometimes(rng, 0.7, 0.02, 0.15)
    image = camera.fluorescence(rng, signal, size, blurriest=size * 0.07, noisiest=0.25, side=side)
    return Scene(image, cells.labels * (np.abs(height) < 0.33 * size))


def bright_membranes(rng: Generator, size: float, section: bool) -> Scene:
    if section and chance(rng, 0.22):
        return junction_belts(rng, size)
    if chance(rng, 0.25 if section else 0.08):
        return probability_map(rng, size, section)
    cells, walls = sheet(rng, size, section, chance(rng, 0.08), 0.3)
    side = section and chance(rng, 0.55)
    stain = wall_stain(rng, cells, size, log_uniform(rng, 0.45, max(size * 0.06, 0.5)))
    if side:  # walls that face the lens are faint
        stain *= 1 - cells.facing * rng.uniform(0, 0.75)
    if chance(rng, 0.15):  # cells that express more or less of the marker
        stain *= blur(varied(rng, cells.labels, rng.uniform(0.2, 0.7)), 0.8)
    signal = stain + contents(rng, cells, size) * (1 - np.minimum(stain, 1) * rng.random()) * rng.choice([0.1, 1, 1, 1])
    if chance(rng, 0.2):  # another layer shines through
        signal += patches(rng, size * 2) * np.exp(texture(rng, 1.3) * rng.uniform(0, 0.3)) * log_uniform(rng, 0.2, 1.3)
    blurriest = size * (0.1 if chance(rng, 0.2) else 0.045)
    image = camera.fluorescence(rng, signal, size, blurriest=blurriest, noisiest=0.55, side=side)
    return Scene(image, cells.labels, walls)


def electron_density(rng: Generator, cells: Mosaic, size: float) -> Array:
    """Neurites: thin and smeared membranes, around mitochondria, vesicles and filaments."""
    width = log_uniform(rng, 0.55, max(size * 0.055, 0.6))
    density = np.minimum(wall_stain(rng, cells, size, width), 1.4)
    smeared = patches(rng, size * 0.6, rng.uniform(0.5, 1.5))
    density += smeared * (blur(density, width * 2.5) * 1.3 - density)
    corners = sigmoid((blur(cells.wall < width * 1.3, size * 0.07) - rng.uniform(0.5, 0.9)) * 15)
    density = np.maximum(density, corners * rng.uniform(0.3, 0.9))
    inside = sigmoid(2 * (cells.wall - 2.5 * width))
    plasm = rng.uniform(0.1, 0.3) * varied(rng, cells.labels, rng.uniform(0.2, 0.6))
    plasm += texture(rng, size * rng.uniform(0.04, 0.08)) * rng.uniform(0.04, 0.16)
    dots = spots(rng, (SIDE / size) ** 2 * rng.uniform(15, 70), size * rng.uniform(0.025, 0.045))
    vesicles = np.minimum(dots, 1) if chance(rng, 0.5) else np.exp(-(((dots - 0.45) / 0.25) ** 2))
    plasm += vesicles * some(rng, cells.labels, 0.35) * patches(rng, size * 0.7, -0.3) * rng.uniform(0.25, 0.6) * inside
    plasm += strands(rng, int(rng.integers(0, 40)), size * 0.35, width * 0.8) * rng.uniform(0.2, 0.6) * inside
    bodies = simple_blobs(rng, size * rng.uniform(0.3, 0.75), rng.uniform(0.1, 0.5), 0.9)
    crossing = np.bincount(bodies.labels.ravel(), (cells.wall < width).ravel()) > 0
    body = bodies.cover * ~crossing[bodies.labels]
    filling = rng.uniform(0.4, 0.85) * varied(rng, bodies.labels, 0.2) + 0.12 * field(rng, size * 0.05, 3)
    plasm += body * (filling + rng.uniform(0.1, 0.4) * (bodies.reach > 0.8) - plasm)
    return density + plasm * (1 - np.minimum(density, 1) * 0.8)


def dark_membranes(rng: Generator, size: float, section: bool) -> Scene:
    look = rng.random()
    if look < (0.3 if section else 0.08):
        scene = probability_map(rng, size, section)
        return scene._replace(image=1 - scene.image)
    if look < 0.58:
        cells, walls = sheet(rng, size, section, chance(rng, 0.85), 0.03)
        light = np.exp(-electron_density(rng, cells, size) * rng.uniform(0.6, 1.8))
    else:
        cells, walls = sheet(rng, size, section, False, 0.25)
        stain = wall_stain(rng, cells, size, log_uniform(rng, 0.5, max(size * 0.08, 0.6)))
        density = stain + contents(rng, cells, size) * rng.uniform(0.2, 0.8)
        density += varied(rng, cells.labels, 0.5) * sometimes(rng, 0.4, 0.05, 0.5) * (cells.labels > 0)
        light = np.exp(-density * log_uniform(rng, 0.25, 1.6))
        if chance(rng, 0.3):  # cells that glow, with nothing around them
            light *= np.where(cells.labels > 0, 1, rng.uniform(0.1, 0.6)).astype(np.float32)
        light *= np.minimum(camera.lighting(rng, size) ** 0.5, 1.2)
    image = camera.transmission(rng, light, blurriest=size * 0.05, noisiest=0.1)
    if section and chance(rng, 0.4):
        image = camera.thick_slices(image, log_uniform(rng, 1, 4))
    return Scene(image, cells.labels, walls)
