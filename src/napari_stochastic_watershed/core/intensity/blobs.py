"""At which scales a sample holds more than noise and illumination, and how large its blobs are."""

import math
from collections.abc import Iterator
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np

from .noise import TEXTURE_SCALE, Noise, noise_gain
from .samples import Sample


class Band(NamedTuple):
    """What a difference of Gaussians, at `sigma` and √2 times that, finds."""

    sigma: float
    #: The mean cube of what it finds above the noise.
    response: float
    #: Whether it holds more than noise can explain, even photon noise or noise that was blurred a little.
    stands_out: bool


def bands(sample: Sample, noise: Noise, *, rim: float = 0) -> Iterator[Band]:
    """From under a pixel to a fifth of the sample, on a pyramid. A `rim` of so many sigmas is left out."""
    grid, step = sample.grid, sample.grid.finest_step
    usual = math.inf
    blurred = sample._replace(values=sample.smoothed(step / math.sqrt(2)))
    for index in count(-1):
        if (sigma := step * 2 ** (index / 2)) >= sample.side / 4.5:
            return
        wider = blurred._replace(values=blurred.smoothed(sigma))
        band, gain = blurred.values - wider.values, noise_gain(grid, sigma)
        sides = zip(band.shape, wider.grid.steps, strict=True)
        widths = [min(round(rim * sigma / side), length // 4) for length, side in sides]
        band = band[tuple(slice(width, -width or None) for width in widths)]
        left, peak, spread = max(noise.deviation * gain, 1e-7), float(band.max()), float(band.std())
        excess = (band[band > 2 * left] - 2 * left).astype(float)
        # From a few pixels on, noise of any kind fades as white noise does, give or take the sampling error.
        usual = spread / gain if index == 1 else usual
        is_strong = spread / gain > 2.2 * usual * (1 + 2 / (gain * math.sqrt(grid.size)))
        is_rare = peak > (max(4 * left, 8 * spread) if index > 3 else math.inf) or peak > 11 * left
        stands_out = is_strong or is_rare or (noise.is_texture and sigma < TEXTURE_SCALE * step)
        yield Band(sigma, float(np.sum(excess * excess * excess)) / band.size, stands_out)
        cell = tuple(2 if sigma > 1.35 * side else 1 for side in wider.grid.steps)
        blurred = wider.pooled(cell) if max(cell) > 1 else wider


def has_detail(sample: Sample, noise: Noise) -> bool:
    """Whether anything much finer than the illumination stands out."""
    widest = max(sample.side / 24, 3 * sample.grid.finest_step)
    # At the image's edge, a slope meets its own reflection in a ridge.
    fine = takewhile(lambda band: band.sigma < widest, bands(sample, noise, rim=3))
    return not noise.deviation or any(band.stands_out for band in fine)


def blob_size(sample: Sample, noise: Noise) -> float | None:
    """The diameter of bright blobs, from the scale with the greatest response.

    None if no scale stands out: in noise, or where the response only grows with the scale, as under a lamp.
    """
    found = list(bands(sample, noise))
    # Larger blobs would win by their area alone.
    responses = [0.0, *(band.response * (found[0].sigma / band.sigma) ** 0.25 for band in found)]
    peaks = [
        i
        for i in range(1, len(found))
        if responses[i - 1] < responses[i] >= responses[i + 1] and (found[i - 1].stands_out or found[i].stands_out)
    ]
    if not peaks:
        return None
    best = max(peaks, key=responses.__getitem__)
    before, top, after = np.log(np.maximum(responses[best - 1 : best + 2], responses[best] / 20))
    return float(4 * found[best - 1].sigma * 2 ** ((before - after) / (before - 2 * top + after) / 4))
