"""What the network should predict for a scene."""

import math
from enum import IntEnum

import cv2
import numpy as np

from .kinds import Kind
from .scenes.nuclei import seams
from .scenes.scene import Array, Scene

FIT_WIDTH = 0.6  # octaves; at this width, images an octave apart leave no size unseen


class Target(IntEnum):
    """The planes of a target."""

    FOREGROUND = 0
    CONTOUR = 1
    DEPTH = 2  # the distance from the outline, as a share of the object's largest
    FIT = 3  # 1 in an object of the working size, falling to 0 in far smaller or larger ones
    OCTAVES = 4  # log2 of the object's diameter over the working size
    WEIGHT = 5  # of a pixel, in the first three


def targets(scene: Scene, kind: Kind, size: float) -> Array:
    labels, inside = scene.labels, scene.labels > 0
    ids, cross = labels.astype(np.float32), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    contour = cv2.dilate(ids, cross) != cv2.erode(ids, cross)
    if scene.walls is not None:
        contour |= scene.walls
    distance = np.minimum(cv2.distanceTransform((inside & ~contour).astype(np.uint8), cv2.DIST_L2, 5), len(labels))
    distance += 0.5 * inside
    largest = np.ones(labels.max() + 1, np.float32)
    np.maximum.at(largest, labels.ravel(), distance.ravel())

    diameters = 2 * np.sqrt(np.maximum(np.bincount(labels.ravel()), 1) / math.pi)
    cut_off = np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]]
    diameters[cut_off] = np.maximum(diameters[cut_off], size)
    octaves = np.log2(diameters / kind.working_size)
    fit = np.exp(-0.5 * (octaves / FIT_WIDTH) ** 2)

    # Scores count objects, so small ones and the borders between neighbors weigh more than their area.
    weight = np.where(inside, np.clip(size / diameters, 0.7, 2)[labels], 1)
    if kind not in (Kind.BRIGHT_MEMBRANES, Kind.DARK_MEMBRANES):
        weight += 2 * cv2.dilate(seams(labels), cross)
    # Scenes far from the working size are there to teach the size.
    weight *= np.clip(2.2 - abs(math.log2(size / kind.working_size)), 0.05, 1)
    planes = inside, contour, distance / largest[labels], fit[labels] * inside, octaves[labels], weight
    return np.array(planes, np.float32)
