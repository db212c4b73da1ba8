"""Random patches of the lessons: turned, stretched, and with other brightness, blur and noise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...jit import kernel
from ...tiles.grid import Array
from .lessons import INPUTS, Lesson, Plane

#: In pixels: between two and three objects.
SIDE = 64
#: How often a patch lies on a contour, on any known pixel, on known background, and on unknown pixels.
_SHARES = 1.0, 0.3, 0.2, 0.3
_PLACES = 2000
#: Deviations of the logarithms: of the scale, of each axis's own, of the gain, and of each input's own.
_SCALE, _STRETCH, _GAIN, _TINT = 0.2, 0.08, 0.3, 0.1
_OFFSET = 0.1
#: How often, and up to which deviation.
_BLUR, _NOISE = (0.3, 1.2), (0.5, 0.08)
#: So often, a patch is up to so many octaves off the scale. It then teaches only the estimate of sizes.
_OFF_SCALE = 0.08, 2.3


class Patches(NamedTuple):
    #: (patches, SIDE, SIDE, inputs and planes)
    planes: Array
    #: By how many octaves each is enlarged.
    octaves: Array


class Deck:
    """The places of the lessons from which patches are drawn, without one half if that is `hidden`."""

    def __init__(self, lessons: Sequence[Lesson]) -> None:
        rng, self._lessons = np.random.default_rng(0), lessons
        found = [(index, *own) for index, lesson in enumerate(lessons) for own in _places(lesson, rng)]
        #: Rows of a lesson, y and x.
        self._places = np.concatenate([np.insert(places, 0, index, axis=1) for index, places, _ in found])
        self._halves = np.concatenate([lessons[index].planes[*places.T, Plane.HALF] for index, places, _ in found])
        chances = np.concatenate([np.full(len(places), share / len(places)) for _, places, share in found])
        self._totals = {hidden: np.cumsum(chances * (self._halves * hidden <= 0)) for hidden in (-1, 0, 1)}
        self._has_colors = any(np.ptp(lesson.planes[::8, ::8, INPUTS], axis=-1).any() for lesson in lessons)

    def draw(self, rng: np.random.Generator, count: int, hidden: int = 0, *, varied: bool = True) -> Patches:
        totals = self._totals[hidden]
        patches = np.empty((count, SIDE, SIDE, self._lessons[0].planes.shape[-1]), np.float32)
        octaves = rng.normal(0, _SCALE / math.log(2), count) * varied
        octaves = np.where(
            rng.random(count) < _OFF_SCALE[0] * varied, rng.uniform(-1, 1, count) * _OFF_SCALE[1], octaves
        )
        for patch, octave in zip(patches, octaves, strict=True):
            index, *center = self._places[np.searchsorted(totals, rng.random() * totals[-1])]
            angle, scales = rng.uniform(0, 2 * math.pi), 2**-octave * np.exp(rng.normal(0, _STRETCH, 2))
            turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
            matrix = turn * scales * (1, 1 if rng.random() < 0.5 else -1)
            corner = center - matrix @ (SIDE * rng.uniform(0.25, 0.75, 2))
            _warp(self._lessons[index].planes, matrix, corner, max(1, round(2**-octave)), patch)
            if varied:
                patch[..., INPUTS] = self._varied(patch[..., INPUTS].transpose(2, 0, 1), rng).transpose(1, 2, 0)
        if hidden:
            is_shown = patches[..., Plane.HALF, None] * hidden <= 0
            patches[..., Plane.FOREGROUND_WEIGHT : Plane.KNOWN + 1] *= is_shown
        return Patches(patches, octaves.astype(np.float32))

    def _varied(self, inputs: Array, rng: np.random.Generator) -> Array:
        inputs = np.ascontiguousarray(inputs if self._has_colors else inputs[:1])
        gains = np.exp(rng.normal(0, _GAIN) + rng.normal(0, _TINT, (len(inputs), 1, 1)))
        inputs = inputs * gains.astype(np.float32) + rng.normal(0, _OFFSET)
        if rng.random() < _BLUR[0]:
            apart = np.subtract.outer(*[np.arange(SIDE, dtype=np.float32)] * 2) / (rng.uniform(0.3, 1) * _BLUR[1])
            bell = np.exp(-0.5 * apart**2, where=abs(apart) < 4, out=np.zeros_like(apart))
            bell /= bell.sum(axis=1, keepdims=True)
            inputs = bell @ inputs @ bell.T
        if rng.random() < _NOISE[0]:
            inputs += rng.standard_normal((SIDE, SIDE), np.float32) * rng.uniform(0, _NOISE[1])
        return inputs


def _places(lesson: Lesson, rng: np.random.Generator) -> list[tuple[Array, float]]:
    """Some pixels of each sort, with their share. By the root of its contours, no one lesson drowns the others."""
    inside, contour, known = (lesson.planes[..., own] > 0 for own in (Plane.FOREGROUND, Plane.CONTOUR, Plane.KNOWN))
    contour &= inside
    sorts = map(np.argwhere, (contour, known, known & ~inside, lesson.unknown))
    weight = math.sqrt(np.count_nonzero(contour) + SIDE)
    pairs = zip(sorts, _SHARES, strict=True)
    return [(own[rng.integers(len(own), size=_PLACES)], share * weight) for own, share in pairs if len(own)]


@kernel
def _warp(planes: Array, matrix: Array, corner: Array, taps: int, out: Array) -> None:
    """Sample linearly at `corner + matrix @ pixel`, mirrored at the edges. Each pixel averages `taps`² samples."""
    height, width, depth = planes.shape
    out[:] = 0
    for row in range(len(out) * taps):
        for column in range(out.shape[1] * taps):
            v, u = (row + 0.5) / taps - 0.5, (column + 0.5) / taps - 0.5
            y, x = corner[0] + matrix[0, 0] * v + matrix[0, 1] * u, corner[1] + matrix[1, 0] * v + matrix[1, 1] * u
            if not (0 <= y < height - 1 and 0 <= x < width - 1):
                y = height - 1 - abs(y % (2 * height - 2) - height + 1)
                x = width - 1 - abs(x % (2 * width - 2) - width + 1)
            top, left = min(int(y), height - 2), min(int(x), width - 2)
            down, right, share = np.float32(y - top), np.float32(x - left), np.float32(1 / taps**2)
            upper, lower, result = planes[top], planes[top + 1], out[row // taps, column // taps]
            for at in range(depth):
                above = upper[left, at] + right * (upper[left + 1, at] - upper[left, at])
                below = lower[left, at] + right * (lower[left + 1, at] - lower[left, at])
                result[at] += share * (above + down * (below - above))
