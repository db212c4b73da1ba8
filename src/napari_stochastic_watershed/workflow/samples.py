"""Synthetic microscope images to try things on. They need no download, and are the same at each call."""

import numpy as np

from ..core.tiles.grid import Array
from ..io.record import Image

MICRONS = "µm"


def nuclei_2d() -> Image:
    """Fluorescent nuclei, many of them in touching clumps, under uneven light."""
    random, spacing = np.random.default_rng(7), (0.32, 0.32)
    nuclei = _nuclei(random, (512, 512), spacing, radius=4.6, count=95)
    return Image(_photographed(random, nuclei, blur=1.1), "yx", spacing, MICRONS)


def nuclei_3d() -> Image:
    """A confocal stack of touching nuclei, whose planes lie further apart than its pixels."""
    random, spacing = np.random.default_rng(3), (1.0, 0.4, 0.4)
    nuclei = _nuclei(random, (40, 192, 192), spacing, radius=5.0, count=60)
    return Image(_photographed(random, nuclei, blur=(0.6, 1.0, 1.0)), "zyx", spacing, MICRONS)


def cells_2d() -> Image:
    """An epithelium in two channels: membranes with faint stretches, and one nucleus in each cell."""
    from scipy.spatial import KDTree

    random, shape, spacing = np.random.default_rng(5), (512, 512), (0.32, 0.32)
    centers = _centers(random, np.multiply(shape, spacing), gap=14.0, count=200, clumped=0.0)
    bends = np.stack([1.3 * _texture(random, shape, 14.0) for _ in shape], axis=-1)
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing + bends
    distances, _ = KDTree(centers).query(places, k=2)
    walls = np.exp(-(((distances[..., 1] - distances[..., 0]) / 1.1) ** 2))
    membranes = walls * np.clip(0.7 + 0.22 * _texture(random, shape, 9.0), 0.1, 1) + 0.02 * _texture(random, shape, 2.0)
    nuclei = (distances[..., 0] < 3.8) * (0.75 + 0.08 * _texture(random, shape, 2.0))
    channels = np.stack([_photographed(random, channel, blur=1.0) for channel in (membranes, nuclei)])
    return Image(channels, "cyx", spacing, MICRONS, channel_names=("membranes", "nuclei"))


def stained_tissue() -> Image:
    """An RGB section as after hematoxylin and eosin: purple nuclei in pink tissue, with white gaps."""
    from scipy.ndimage import gaussian_filter

    random, shape, spacing = np.random.default_rng(11), (512, 512), (0.32, 0.32)
    nuclei = _nuclei(random, shape, spacing, radius=3.8, count=110)
    tissue = (_texture(random, shape, 26.0) + 2.5 * gaussian_filter(nuclei, 12.0) > -0.25) | (nuclei > 0)
    hematoxylin = gaussian_filter((nuclei > 0) * 0.45 + 0.75 * nuclei, 1.2)
    eosin = gaussian_filter(tissue * (0.55 + 0.07 * _texture(random, shape, 2.5)), 1.2)
    density = hematoxylin[..., None] * (0.95, 1.25, 0.45) + eosin[..., None] * (0.14, 0.95, 0.42)
    colors = 244 * np.exp(-density) + random.normal(0, 5, density.shape)
    return Image(np.clip(colors, 0, 255).astype(np.uint8), "yxc", spacing, MICRONS, rgb=True)


def cultured_cells() -> Image:
    """Cells in a dish, in three channels: DNA, a cytoplasm stain, and foci in the nuclei."""
    from scipy.spatial import KDTree

    random, shape, spacing = np.random.default_rng(2), (512, 512), (0.32, 0.32)
    centers = _centers(random, np.multiply(shape, spacing), gap=17.0, count=42, clumped=0.7)
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing
    bends = np.stack([_texture(random, shape, 16.0) for _ in shape], -1)
    (near, further), (cell, _) = (own.transpose(2, 0, 1) for own in KDTree(centers).query(places + 1.6 * bends, k=2))
    body = (near < 11.5) * (1 - 0.4 * (near / 11.5) ** 2) * (1 - 0.45 * np.exp(-((further - near) ** 2)))
    actin = body * random.uniform(0.5, 0.9, len(centers))[cell] * (1 + 0.12 * _texture(random, shape, 2.0))
    inside = KDTree(centers).query(places + 0.5 * bends)[0] < 4.6
    dna = inside * random.uniform(0.6, 0.9, len(centers))[cell] * (1 + 0.09 * _texture(random, shape, 2.0))
    foci = 0.1 * inside + 9.0 * inside * (random.random(shape) < random.uniform(0, 0.012, len(centers))[cell])
    channels = np.stack([_photographed(random, channel, blur=1.2) for channel in (dna, actin, foci)])
    return Image(channels, "cyx", spacing, MICRONS, channel_names=("DNA", "actin", "foci"))


def colony_plate() -> Image:
    """A photograph of colonies in a Petri dish, whose rim glares."""
    from scipy.ndimage import gaussian_filter

    random, shape = np.random.default_rng(4), (600, 600)
    radius = np.hypot(*np.ogrid[-300:300, -300:300])
    colonies = np.pad(_nuclei(random, (330, 330), (1, 1), radius=6.0, count=110), 135) > 0
    glare = np.exp(-(((radius - 272) / 5) ** 2)) * (0.8 + 0.3 * _texture(random, shape, 6.0))
    light = gaussian_filter(0.08 + 0.3 * (radius < 270) + 0.4 * colonies + 0.6 * glare, 1.0)
    colors = light[..., None] * (250, 240, 205) + random.normal(0, 3, (*shape, 3))
    return Image(np.clip(colors, 0, 255).astype(np.uint8), "yxc", rgb=True)


def dab_tissue() -> Image:
    """An RGB section after immunostaining: about a third of the blue nuclei are brown with DAB."""
    from scipy.ndimage import gaussian_filter, label

    random, shape, spacing = np.random.default_rng(13), (512, 512), (0.32, 0.32)
    nuclei = _nuclei(random, shape, spacing, radius=3.6, count=130)
    clumps, count = label(nuclei)
    brown = nuclei * (random.random(count + 1) < 1 / 3)[clumps]
    blue = 0.12 + 0.02 * _texture(random, shape, 3.0) + nuclei - 0.6 * brown
    stains = gaussian_filter(blue, 1.2)[..., None] * (1.1, 1.15, 0.5) + gaussian_filter(brown, 1.2)[..., None] * (
        0.6,
        1.3,
        1.8,
    )
    colors = 244 * np.exp(-stains) + random.normal(0, 4, stains.shape)
    return Image(np.clip(colors, 0, 255).astype(np.uint8), "yxc", spacing, MICRONS, rgb=True)


def bacteria() -> Image:
    """Rods in phase contrast: dark, with a bright halo, and packed in small colonies. No preset knows them."""
    from scipy.ndimage import gaussian_filter

    random, rods = np.random.default_rng(8), bacteria_labels()
    body = gaussian_filter((rods > 0) * 1.0, 1.3)
    light = 0.6 - 0.62 * body + 0.5 * gaussian_filter(body, 5.0) + 0.015 * _texture(random, rods.shape, 7.0)
    light += 0.1 * body * _texture(random, rods.shape, 1.5)
    return Image(_photographed(random, 3 * light, blur=0.5), "yx", (0.065, 0.065), MICRONS)


def bacteria_labels() -> Array:
    """The true labels of `bacteria`."""
    random, labels = np.random.default_rng(6), np.zeros((448, 448), np.int32)
    places, colonies = np.moveaxis(np.indices(labels.shape), 0, -1), random.uniform(50, 400, (9, 3))
    for *center, heading in colonies[random.integers(len(colonies), size=1500)]:
        middle, angle = center + random.normal(0, 24, 2), heading + random.normal(0, 0.25)
        box = tuple(slice(max(int(at) - 28, 0), max(int(at) + 28, 0)) for at in middle)
        along, across = ((places[box] - middle) @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]).T
        reach = np.hypot((abs(along) - random.uniform(7, 17)).clip(0), across).T
        if (reach < 5.5).sum() > 100 and not labels[box][reach < 6].any():
            labels[box][reach < 5.5] = labels.max() + 1
    return labels


def _centers(random: np.random.Generator, extent: Array, *, gap: float, count: int, clumped: float) -> Array:
    """Up to `count` places at least `gap` apart. A share `clumped` of the tries lies right beside an earlier one."""
    centers = random.uniform(0, extent, (1, len(extent)))
    for _ in range(40 * count):
        place = random.uniform(0, extent)
        if random.random() < clumped:
            direction = random.normal(size=len(extent))
            place = random.choice(centers) + 1.02 * gap * direction / np.linalg.norm(direction)
        if np.all((place > 0) & (place < extent)) and np.linalg.norm(centers - place, axis=1).min() >= gap:
            centers = np.vstack([centers, place])
        if len(centers) == count:
            break
    return centers


def _nuclei(
    random: np.random.Generator, shape: tuple[int, ...], spacing: tuple[float, ...], *, radius: float, count: int
) -> Array:
    """Mottled ellipsoids that are dimmer at their rims, about 1 at their brightest, on 0."""
    image, nearest = np.zeros(shape), np.ones(shape)
    for center in _centers(random, np.multiply(shape, spacing), gap=1.85 * radius, count=count, clumped=0.6):
        low, high = (center - 1.4 * radius) / spacing, (center + 1.4 * radius) / spacing
        box = tuple(slice(max(int(a), 0), min(int(b) + 1, n)) for a, b, n in zip(low, high, shape, strict=True))
        rotation, _ = np.linalg.qr(random.normal(size=(len(shape),) * 2))
        offsets = (np.moveaxis(np.mgrid[box], 0, -1) * spacing - center) @ rotation
        reach = np.linalg.norm(offsets / (radius * random.uniform(0.82, 1.2, len(shape))), axis=-1)
        own = reach < nearest[box]
        nearest[box][own] = reach[own]
        image[box][own] = random.uniform(0.6, 0.9) * (1 - 0.4 * reach[own] ** 4)
    return image * (1 + 0.09 * _texture(random, shape, 0.6 / np.array(spacing)))


def _texture(random: np.random.Generator, shape: tuple[int, ...], grain: float | Array) -> Array:
    """Smooth noise of mean 0 and deviation 1."""
    from scipy.ndimage import gaussian_filter

    noise = gaussian_filter(random.normal(size=shape), grain, mode="wrap")
    return (noise - noise.mean()) / noise.std()


def _photographed(random: np.random.Generator, signal: Array, *, blur: float | tuple[float, ...]) -> Array:
    """As a 16-bit camera sees it: blurred, darker to the left, with haze, shot noise and an offset."""
    from scipy.ndimage import gaussian_filter

    light = np.linspace(0.8, 1.0, signal.shape[-1])
    photons = 160 * light * (gaussian_filter(signal, blur).clip(0) + 0.07)
    return (100 + 12 * random.poisson(photons)).astype(np.uint16)
