"""A labeled plane at the network's scale, with what the network should answer there and how much that counts."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...tiles.grid import Array
from ..network import Network

#: In pixels: the rim of an object, in which it is known to have ended.
_RIM = 2.0
#: How much an unknown rim counts as background. Below one half, objects that touch still get no gap between them.
_RIM_WEIGHT = 0.4
#: How much a guess counts on the other unknown pixels. It keeps the network from drifting where no label holds it.
_GUESS_WEIGHT = 0.05
#: Scores count objects, so the borders between neighbors weigh more than their area.
_SEAM_WEIGHT = 3.0
#: A few dabs stand for all background, so their pixels count up to this many times.
_MOST_DAB_WEIGHT = 4.0


class Plane(IntEnum):
    """What a lesson holds for each pixel, after the network's three inputs."""

    FOREGROUND = 3
    CONTOUR = 4
    #: The distance from the outline, as a share of the object's largest.
    DEPTH = 5
    #: By how many octaves the object misses the working size.
    OCTAVES = 6
    FOREGROUND_WEIGHT = 7
    #: Of contour and depth.
    OUTLINE_WEIGHT = 8
    KNOWN = 9
    #: -1 or 1 for the half of the labels to which it belongs; 0 if it is never held out.
    HALF = 10


INPUTS, MAPS = slice(0, Plane.FOREGROUND), slice(Plane.FOREGROUND, Plane.DEPTH + 1)


class Lesson(NamedTuple):
    #: (height, width, inputs and planes), float32.
    planes: Array
    #: Neither known nor a rim.
    unknown: Array

    @classmethod
    def of(cls, inputs: Array, labels: Array, known: Array, halves: Array, working_size: float) -> "Lesson":
        """From (3, height, width) inputs, and planes of that height and width."""
        from scipy import ndimage
        from skimage.measure import label

        labels = label(labels, connectivity=2)
        inside, (contour, seams) = labels > 0, contours_of(labels)
        away, nearest = ndimage.distance_transform_edt(~inside, return_indices=True)
        rim = (away <= _RIM) & inside.any()
        weight = np.where(ndimage.binary_dilation(seams), _SEAM_WEIGHT, 1)
        vacant = known & ~inside
        dabs = np.where(vacant, np.clip(inside.sum() / max(vacant.sum(), 1), 1, _MOST_DAB_WEIGHT), 1)
        planes = {
            Plane.FOREGROUND: inside,
            Plane.CONTOUR: contour,
            Plane.DEPTH: depths_of(labels, contour),
            Plane.OCTAVES: _octaves(labels, working_size)[labels],
            Plane.FOREGROUND_WEIGHT: np.where(known, weight * dabs, rim * _RIM_WEIGHT),
            Plane.OUTLINE_WEIGHT: (known | contour) * weight,
            Plane.KNOWN: known,
            Plane.HALF: np.where(rim, halves[tuple(nearest)], halves),
        }
        return cls(np.stack([*inputs, *(planes[own] for own in Plane)], axis=-1, dtype=np.float32), ~(known | rim))

    def maps_by(self, network: Network) -> Array:
        """The network's own answers, from 0 to 1, in the layout of `MAPS`."""
        return logistic(network.maps(self.planes[..., INPUTS].transpose(2, 0, 1))).transpose(1, 2, 0)

    def guess(self, network: Network, trust: float) -> None:
        """Fill in the unknown pixels with the network's answers, or without `trust` with background."""
        if self.unknown.any():
            self.planes[self.unknown, MAPS] = self.maps_by(network)[self.unknown] * trust if trust else 0
            self.planes[self.unknown, Plane.FOREGROUND_WEIGHT : Plane.OUTLINE_WEIGHT + 1] = _GUESS_WEIGHT


def logistic(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def depths_of(labels: Array, contour: Array) -> Array:
    from scipy.ndimage import distance_transform_edt

    inside, largest = labels > 0, np.ones(labels.max() + 1)
    distances = (distance_transform_edt(inside & ~contour) + 0.5) * inside
    np.maximum.at(largest, labels[inside], distances[inside])
    return distances / largest[labels]


def contours_of(labels: Array) -> tuple[Array, Array]:
    """The pixels on both sides of every border, and of those between two objects."""
    contour, seams = np.zeros((2, *labels.shape), bool)
    for first, second in (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]):
        differ = labels[first] != labels[second]
        touch = differ & (labels[first] > 0) & (labels[second] > 0)
        for side in first, second:
            contour[side] |= differ
            seams[side] |= touch
    return contour, seams


def _octaves(labels: Array, working_size: float) -> Array:
    """For each label. An object that the edge cuts off is taken to be no smaller than usual."""
    octaves = np.log2(2 * np.sqrt(np.maximum(np.bincount(labels.ravel()), 1) / math.pi) / working_size)
    cut_off = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    octaves[cut_off], octaves[0] = np.maximum(octaves[cut_off], 0), 0
    return octaves
