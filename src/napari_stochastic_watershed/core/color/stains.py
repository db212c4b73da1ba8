"""Telling a second stain from the shades of the first.

A stain's shades lie along a line from the background's color. That line is long, so plain distances would sooner cut
it in two than give a class to a paler stain beside it, and would count the first stain's soft edges as the second.
Stretching the colors across the line mends both.
"""

from typing import NamedTuple

import numpy as np

from ..tiles.grid import Array
from .centers import nearest, separations
from .clusters import apart, refine

#: Seen from the background, another stain lies between these angles to the line. One stain's hue bends half as far as
#: the first, and beyond the second lies what is paler than the background.
_OTHER_HUE = np.radians([25, 120]).tolist()
#: An unmarked color that lies nearer to the line than this share of its length is a tint, and no stain.
_FAINTEST = 0.125
#: The stain is stretched to this distance: beyond one half, each color on the line is nearer to an end than to the
#: stain. But it is stretched no more than so many times, since the noise grows alike.
_STRETCHED, _MOST_GAIN = 0.6, 10
#: An unmarked stain has this share of the pixels, unlike dirt; and this many times its mirror image's, unlike noise.
_RAREST, _ONE_SIDED = 0.005, 3
#: A class that lies this share of the way from the line to the stain already stands for it.
_COVERED = 0.4
#: The background is the end at which the colors stop more abruptly, between these quantiles. A stain tails off.
_TAIL = np.array([0.001, 0.05])


class _Line(NamedTuple):
    """From the background to the class that differs most from it."""

    ends: list[int]
    start: Array
    step: Array

    @classmethod
    def of(cls, sample: Array, centers: Array) -> "_Line":
        centers = centers.astype(np.float32)
        a, b = divmod(int(np.nan_to_num(separations(centers), posinf=0).argmax()), len(centers))
        tails = np.ptp(np.quantile((centers[b] - centers[a]) @ sample, [_TAIL, 1 - _TAIL]), axis=1)
        a, b = (a, b) if tails[0] <= tails[1] else (b, a)
        return cls([a, b], centers[a], centers[b] - centers[a])

    def aside(self, colors: Array) -> tuple[Array, Array]:
        """The offsets of `colors` (C, n) from the line, in its lengths; and their angles, if of another hue, or 0."""
        length = np.linalg.norm(self.step)
        reach, along = (colors - self.start[:, None]) / length, self.step / length
        offsets = reach - np.outer(along, along @ reach)
        angles = np.arctan2(np.linalg.norm(offsets, axis=0), along @ reach)
        return offsets, angles * ((_OTHER_HUE[0] < angles) & (angles < _OTHER_HUE[1]))


def second_stain(sample: Array, centers: Array, marked: Array) -> tuple[Array, Array] | None:
    """The matrix (C, C) that sets a second stain apart, and the centers under it; None if there is no need.

    The stain is one of the `marked` colors, which follow the centers. Or else it takes the place of a shade.
    """
    found, centers = len(centers), np.vstack([centers, marked])
    is_mixed = len(centers) > 2 and not apart(sample, refine(sample, centers) if len(marked) else centers)
    if found < 2 or not (is_mixed or len(marked)):
        return None
    line = _Line.of(sample, centers[:found])
    offsets, angles = line.aside(marked.T)
    if (is_stain := (angles > 0) & (is_mixed | (np.linalg.norm(offsets, axis=0) < _STRETCHED))).any():
        stain = found + int(is_stain.argmax())
    elif is_mixed and found > 2 and (color := _missed_color(sample, centers, line)) is not None:
        stain = min(set(range(found)) - {*line.ends}, key=lambda shade: float(np.linalg.norm(centers[shade] - color)))
        centers[stain] = color
    else:
        return None
    # The stain's center stays, or it would drift toward the mixtures, which outnumber its pure pixels.
    others, stretch = np.arange(len(centers)) != stain, _stretch(line, centers[stain])
    unstained = sample.compress(nearest(stretch @ sample, centers @ stretch)[0] != stain, 1)
    centers[others] = refine(unstained, centers[others])
    stretch = _stretch(_Line.of(sample, centers[others]), centers[stain])
    return stretch, centers @ stretch


def _missed_color(sample: Array, centers: Array, line: _Line) -> Array | None:
    """The purer half of the colors that stand far out to one side of the line, unless a class lies that way."""
    offsets, angles = line.aside(sample)
    direction = np.linalg.eigh(offsets @ offsets.T)[1][:, -1]
    heights = direction @ offsets
    peak = max(np.quantile(heights, [_RAREST, 1 - _RAREST]), key=abs)
    stained, mirrored = ((side * heights > peak**2 / 2) & (angles > 0) for side in (peak, -peak))
    if stained.mean() < max(_RAREST, _ONE_SIDED * mirrored.mean()):
        return None
    purer = stained & (angles >= np.median(angles[stained]))
    height, reached = heights[purer].mean(), direction @ line.aside(centers.T)[0]
    is_new = abs(height) > _FAINTEST and (reached / height).max() < _COVERED
    return sample.compress(purer, 1).mean(1, float) if is_new else None


def _stretch(line: _Line, color: Array) -> Array:
    offset = line.aside(color[:, None])[0][:, 0]
    height = np.linalg.norm(offset) + 1e-30
    gain = np.clip(_STRETCHED / height, 1, _MOST_GAIN)
    return (np.eye(len(color)) + (gain - 1) * np.outer(offset / height, offset / height)).astype(np.float32)
