"""Synthetic images with known objects, and scores computed the plain way, on pixels."""

import numpy as np
from scipy import ndimage
from skimage.segmentation import find_boundaries


def nearest(shape, centers, spacing=None):
    """Each pixel's distance to the nearest center, and that center's number."""
    seeds = np.zeros(shape, np.int32)
    seeds[tuple(np.array(centers, int).T)] = np.arange(1, len(centers) + 1)
    distances, indices = ndimage.distance_transform_edt(seeds == 0, spacing, return_indices=True)
    return distances, seeds[tuple(indices)]


def scattered(shape, gap, count, margin, spacing, rng):
    steps = np.array(spacing or np.ones(len(shape)))
    centers = []
    for place in rng.uniform(margin, np.array(shape) * steps - margin, (50 * count, len(shape))):
        if len(centers) < count and all(np.linalg.norm(place - other) > gap for other in centers):
            centers.append(place)
    return np.array(centers) / steps


def nuclei(shape=(160, 160), diameter=20, count=22, *, noise=0.05, spacing=None, seed=0):
    """Balls of unequal brightness, many of which touch: the image and the labels."""
    rng = np.random.default_rng(seed)
    distances, cells = nearest(shape, scattered(shape, 0.88 * diameter, count, diameter / 2, spacing, rng), spacing)
    labels = cells * (distances <= diameter / 2)
    brightness = np.append(0, rng.uniform(0.6, 1, count))[labels]
    return ndimage.gaussian_filter(brightness, 0.7) + 0.2 + rng.normal(0, noise, shape), labels


def stained(**options):
    """Purple nuclei on pink, beside a band of blood that is as dark."""
    density, labels = nuclei(noise=0.02, **options)
    density, labels = np.pad(density - 0.2, ((0, 0), (0, 40))), np.pad(labels, ((0, 0), (0, 40)))
    eosin = np.full(labels.shape, 0.3)
    eosin[:, -30:-12] = 2.5
    colors = np.exp(-density[..., None] * (1.3, 1.6, 0.6) - eosin[..., None] * (0.04, 1.0, 0.5))
    return (240 * colors).clip(0, 255).astype(np.uint8), labels


def cells(shape=(160, 160), diameter=24, *, noise=0.1, blur=1.0, seed=0):
    """Bright walls: the image, and labels that are 0 on the walls."""
    rng = np.random.default_rng(seed)
    count = int(np.prod(shape) / diameter ** len(shape))
    labels = nearest(shape, scattered(shape, diameter / 2, count, 1, None, rng))[1]
    walls = find_boundaries(labels)
    image = ndimage.gaussian_filter(walls * 1.0, blur)
    return image / image[walls].mean() + rng.normal(0, noise, shape), labels * ~walls


def patches(shape=(120, 160), seed=0):
    """Five noisy colors of equal brightness."""
    rng = np.random.default_rng(seed)
    labels = nearest(shape, scattered(shape, 45, 5, 10, None, rng))[1]
    colors = np.array([[0, 0, 0], [180, 90, 90], [90, 180, 90], [90, 90, 180], [150, 150, 60], [120, 120, 120]])
    return colors[labels] + rng.normal(0, 12, (*shape, 3)), labels


def overlaps(result, truth):
    table = np.zeros((result.max() + 1, truth.max() + 1))
    np.add.at(table, (result, truth), 1)
    return table


def ious(result, truth):
    """Of each found object with each true one."""
    table = overlaps(result, truth)
    found, true = table.sum(axis=1, keepdims=True), table.sum(axis=0)
    return (table / np.maximum(found + true - table, 1))[1:, 1:][found[1:, 0] > 0][:, true[1:] > 0]


def f1(result, truth, iou=0.5):
    table = ious(result, truth)
    return 2 * np.count_nonzero(table > iou) / sum(table.shape)


def variation_of_information(result, truth):
    joint = overlaps(result, truth)[:, 1:] / np.count_nonzero(truth)

    def entropy(shares):
        return -np.sum(shares[shares > 0] * np.log2(shares[shares > 0]))

    return 2 * entropy(joint) - entropy(joint.sum(axis=0)) - entropy(joint.sum(axis=1))


def covering(result, truth):
    sizes = np.bincount(truth.ravel())[1:]
    return np.average(ious(result, truth).max(axis=0, initial=0), weights=sizes[sizes > 0])
