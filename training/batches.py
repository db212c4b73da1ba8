"""An endless, seeded stream of training batches."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import IterableDataset

from .kinds import FLAGS, SECTION_FLAG, Kind
from .scenes.camera import deface
from .scenes.chance import chance, log_uniform
from .scenes.cytoplasm import cells
from .scenes.empty import empty
from .scenes.examples import Examples, read_examples, real_nuclei, real_stained_nuclei
from .scenes.membranes import bright_membranes, dark_membranes
from .scenes.nuclei import nuclei, nuclei_in_section
from .scenes.others import any_objects
from .scenes.scene import SIDE, Array, Scene
from .scenes.stains import stained_nuclei
from .targets import targets

SHARES = {
    Kind.NUCLEI: 0.29,
    Kind.STAINED_NUCLEI: 0.19,
    Kind.BRIGHT_MEMBRANES: 0.19,
    Kind.DARK_MEMBRANES: 0.11,
    Kind.CELLS: 0.16,
    Kind.ANY_OBJECTS: 0.06,
}
# Patches in a batch, and their height and width. Small ones stand for small images and thin stacks.
LAYOUTS = ((16, 112, 112),) * 6 + ((48, 48, 64), (48, 32, 96))
FRESH = 2  # new scenes for each batch; a scene costs more to make than to learn from, so it is used several times
POOL = 3000
RANGE = (0.01, 0.99)  # the quantiles that become 0 and 1, here as in the presets


class Sample(NamedTuple):
    image: Tensor  # (3, height, width)
    flags: Tensor
    target: Tensor


def random_size(rng: Generator, kind: Kind) -> float:
    if chance(rng, 0.16):
        return kind.working_size * log_uniform(rng, 0.14, 9)
    return kind.working_size * 2 ** float(np.clip(rng.normal(0, 0.5), -1.3, 1.3))


def random_scene(rng: Generator, examples: Examples, kind: Kind, size: float, section: bool) -> Scene:
    if chance(rng, 0.075):
        return empty(rng, kind is Kind.STAINED_NUCLEI)
    match kind:
        case Kind.NUCLEI if section:
            return nuclei_in_section(rng, size)
        case Kind.NUCLEI:
            return real_nuclei(rng, examples, size) if chance(rng, 0.45) else nuclei(rng, size)
        case Kind.STAINED_NUCLEI:
            return real_stained_nuclei(rng, examples, size) if chance(rng, 0.42) else stained_nuclei(rng, size)
        case Kind.BRIGHT_MEMBRANES:
            return bright_membranes(rng, size, section)
        case Kind.DARK_MEMBRANES:
            return dark_membranes(rng, size, section)
        case Kind.CELLS:
            return cells(rng, size)
        case Kind.ANY_OBJECTS:
            return any_objects(rng, size)


def normalized(image: Array) -> Array:
    low, high = np.quantile(image[::2, ::2], RANGE)
    return (image - low) / ((high - low) or np.ptp(image) or 1)


def random_sample(rng: Generator, examples: Examples) -> Sample:
    kind = Kind(rng.choice(list(SHARES), p=list(SHARES.values())))
    section = kind in (Kind.NUCLEI, Kind.BRIGHT_MEMBRANES, Kind.DARK_MEMBRANES) and chance(rng, 0.25)
    size = random_size(rng, kind)
    scene = deface(rng, random_scene(rng, examples, kind, size, section), kind.dark)
    image = np.atleast_3d(scene.image)
    if kind is Kind.CELLS:  # its channels are separate exposures
        image = np.dstack([normalized(image[..., channel]) for channel in range(image.shape[2])])
    else:
        image = normalized(image)
    if not scene.labels.any() and chance(rng, 0.5):  # an empty part of an image that has objects elsewhere
        image = image * log_uniform(rng, 0.01, 1) + kind.dark * rng.uniform(0, 0.9)
    flags = torch.zeros(FLAGS)
    flags[kind], flags[SECTION_FLAG] = 1, section
    channels = torch.from_numpy(image).clamp(-1e3, 1e3).permute(2, 0, 1).half().contiguous().expand(3, -1, -1)
    return Sample(channels, flags, torch.from_numpy(targets(scene, kind, size)).half())


def random_patch(rng: Generator, sample: Sample, height: int, width: int) -> Sample:
    top, left = rng.integers(SIDE - height + 1), rng.integers(SIDE - width + 1)
    planes = torch.cat([part[:, top : top + height, left : left + width] for part in (sample.image, sample.target)])
    planes = planes.float().flip([axis for axis in (1, 2) if chance(rng, 0.5)])
    planes = planes.transpose(1, 2) if height == width and chance(rng, 0.5) else planes
    # A whole image has another range than a part of it: far wider with a bright speck, and narrower if it is sparse.
    gain = log_uniform(rng, 0.6, 1.5)
    if chance(rng, 0.2):
        gain = log_uniform(rng, 0.3, 2) if Kind(int(sample.flags.argmax())).dark else log_uniform(rng, 0.03, 12)
    floor = rng.uniform(-0.03, 0.05) if chance(rng, 0.75) else rng.uniform(0, 0.7)
    return Sample(planes[:3] * gain + floor * min(gain, 1) ** 0.5, sample.flags, planes[3:])


class Batches(IterableDataset[tuple[Tensor, ...]]):
    """Batches of images, flags and targets, cut from a pool of scenes that is renewed as training goes."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.examples, self.seed = read_examples(folder), seed

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        cv2.setNumThreads(0)
        rng = np.random.default_rng(self.seed)
        pool = [random_sample(rng, self.examples) for _ in range(POOL // 10)]
        while True:
            pool = pool[-POOL:] + [random_sample(rng, self.examples) for _ in range(FRESH)]
            count, height, width = LAYOUTS[rng.integers(len(LAYOUTS))]
            patches = [random_patch(rng, pool[index], height, width) for index in rng.integers(len(pool), size=count)]
            yield tuple(torch.stack(parts) for parts in zip(*patches, strict=True))
