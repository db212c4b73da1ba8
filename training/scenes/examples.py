"""Scenes cut from real, labeled images of nuclei, and altered to look like other laboratories'."""

import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import tifffile
from numpy.random import Generator
from PIL import Image

from . import camera, stains
from .chance import blur, chance, log_uniform, some, sometimes, spots, varied
from .nuclei import clutter
from .scene import SHAPE, SIDE, Array, Scene


class Example(NamedTuple):
    image: Array  # from 0 to 1
    labels: Array
    size: float


class Examples(NamedTuple):
    fluorescent: list[Example]
    stained: list[Example]


def read_examples(folder: Path) -> Examples:
    """Read `images/NAME.*` with `truth/NAME.tif`. Color images count as stained, and gray ones as fluorescent."""
    examples = Examples([], [])
    for path in sorted((folder / "images").iterdir()):
        image = np.asarray(Image.open(path), np.float32) / 255
        labels = tifffile.imread(folder / "truth" / f"{path.stem}.tif").astype(np.int32)
        areas = np.bincount(labels.ravel())[1:]
        size = 2 * math.sqrt(np.median(areas[areas > 0]) / math.pi)
        (examples.stained if image.ndim == 3 else examples.fluorescent).append(Example(image, labels, size))
    if not all(examples):
        raise ValueError(f"{folder} needs both gray and color images of nuclei.")
    return examples


def cut_out(rng: Generator, examples: list[Example], size: float) -> Scene:
    """A turned and stretched part of an example, in which nuclei are about `size` across."""
    image, labels, own_size = examples[rng.integers(len(examples))]
    zoom, angle, stretch = size / own_size, rng.uniform(0, 2 * math.pi), math.exp(rng.normal(0, 0.1))
    if chance(rng, 0.5):  # a turn needs mirrored corners, which hold odd shapes
        angle = rng.integers(4) * math.pi / 2
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    matrix = turn * [stretch, 1 / stretch] / zoom
    extent = np.array(labels.shape[::-1])
    margin = np.minimum(SIDE / zoom, extent) / 2
    center = margin + rng.random(2) * (extent - 2 * margin)
    affine = np.c_[matrix, center - matrix @ (SIDE / 2, SIDE / 2)]

    def warp(values: Array, order: int) -> Array:
        return cv2.warpAffine(values, affine, SHAPE, flags=order | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REFLECT)

    image = warp(blur(image, 0.35 / zoom) if zoom < 0.8 else image, cv2.INTER_LINEAR)
    # Mirrored copies of a nucleus need labels of their own.
    y, x = np.indices(SHAPE)
    copies = [(row[0] * x + row[1] * y + row[2] + 0.5) // length for row, length in zip(affine, extent, strict=True)]
    ids = warp(labels.astype(np.float32), cv2.INTER_NEAREST).astype(np.int64)
    on_edge = np.isin(ids, np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    ids += (copies[0] % 8 * 8 + copies[1] % 8).astype(np.int64) * (labels.max() + 1) * (ids > 0) * ~on_edge
    return Scene(image, np.searchsorted(np.unique(np.r_[0, ids.ravel()]), ids).astype(np.int32))


def as_signal(values: Array, labels: Array) -> Array:
    """Scale so that the ground is near 0 and nuclei are near 1."""
    ground = np.quantile(values[::2, ::2], 0.1)
    level = np.median(values[labels > 0]) if labels.any() else ground + 0.3
    return np.maximum(values - ground, 0).astype(np.float32) / max(float(level - ground), 0.03)


def density_of(image: Array) -> Array:
    return -np.log(np.maximum(image, 0.02))


def real_nuclei(rng: Generator, examples: Examples, size: float) -> Scene:
    if chance(rng, 0.15):  # stained sections stand in for fluorescent tissue
        image, labels, _ = cut_out(rng, examples.stained, size)
        image = as_signal(density_of(image[..., 0]), labels) ** rng.uniform(1, 1.6)
    else:
        image, labels, _ = cut_out(rng, examples.fluorescent, size)
    if chance(rng, 0.4):
        return Scene(image, labels)
    signal = as_signal(image, labels)
    if chance(rng, 0.25):
        signal *= 1 + blur(some(rng, labels, 0.08) * (labels > 0), 0.6) * log_uniform(rng, 1, 10)
    if chance(rng, 0.2):
        foci = spots(rng, (SIDE / size) ** 2 * log_uniform(rng, 3, 25), size * rng.uniform(0.02, 0.06))
        signal *= 1 + foci * (labels > 0) * log_uniform(rng, 0.5, 5)
    signal += clutter(rng, labels, size) * 0.6
    return Scene(camera.fluorescence(rng, signal, size, blurriest=size * 0.05, noisiest=0.25, side=False), labels)


def real_stained_nuclei(rng: Generator, examples: Examples, size: float) -> Scene:
    fluorescent = chance(rng, 0.12)
    image, labels, _ = cut_out(rng, examples.fluorescent if fluorescent else examples.stained, size)
    if not fluorescent and chance(rng, 0.45):
        mixing = (np.eye(3) + rng.normal(0, 0.1, (3, 3))) * log_uniform(rng, 0.6, 1.5)
        return Scene(stains.photograph(rng, density_of(image) @ mixing.astype(np.float32), size * 0.5), labels)
    # The examples have few colors, so their hematoxylin gets a new hue and a new counterstain.
    stain = as_signal(
        image if fluorescent else density_of(image[..., :2].mean(axis=-1) / 2 + image[..., 0] / 2), labels
    )
    if chance(rng, 0.25):
        brown = blur(some(rng, labels, rng.uniform(0.1, 0.8)) * (labels > 0) * varied(rng, labels, 0.4), 0.7)
        density = stains.absorb(rng, (stain + 0.1) * log_uniform(rng, 0.25, 1.1), stains.BLUE_HEMATOXYLIN)
        density += stains.absorb(rng, stain * brown * log_uniform(rng, 0.6, 2.2), stains.DAB)
    else:
        darkness = log_uniform(rng, 0.7, 2.6)
        density = stains.absorb(rng, stain * darkness, stains.HEMATOXYLIN)
        density += stains.absorb(rng, np.minimum(stain + 0.05, 0.3) * sometimes(rng, 0.6, 0.5, 3), stains.EOSIN)
        density += stains.counterstain(rng, labels, size, darkness * 0.8) * rng.uniform(0.4, 1)
    return Scene(stains.photograph(rng, density, size * 0.6), labels)
