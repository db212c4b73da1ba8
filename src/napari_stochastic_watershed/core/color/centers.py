"""Colors, float32 (C, n), beside the centers of their classes, float64 (classes, C)."""

import numpy as np

from ..jit import inline, kernel
from ..tiles.grid import Array
from ..tiles.threads import map_slices


def nearest(colors: Array, centers: Array) -> tuple[Array, Array]:
    """Each color's nearest center, and its squared distance from it."""
    labels, squares = np.empty(colors.shape[1], np.int32), np.empty(colors.shape[1], np.float32)
    _nearest(np.ascontiguousarray(colors), centers.astype(np.float32), labels, squares, np.empty_like(squares))
    return labels, squares


def separations(centers: Array) -> Array:
    """The distances between all centers, infinite on the diagonal."""
    distances = np.linalg.norm(centers[:, None] - centers, axis=2)
    np.fill_diagonal(distances, np.inf)
    return distances


def class_means(colors: Array, labels: Array, highest: int) -> tuple[Array, Array]:
    """For each int32 label 0..highest, its mean color, or NaN, and its size. Negative labels are left out."""

    def add(part: slice) -> Array:
        totals = np.zeros((4, highest + 1, len(colors) + 1))
        _add(colors, labels[part], part.start, totals)
        return totals.sum(0)

    totals = sum(map_slices(add, len(labels), max(1 << 17, 64 * highest)), np.zeros(1))
    return totals[:, :-1] / np.where(totals[:, -1:], totals[:, -1:], np.nan), totals[:, -1]


@inline
def squared_distances(colors: Array, start: int, color: Array, out: Array) -> None:
    """From consecutive pixels to one color, a channel at a time so that the loops vectorize."""
    for i in range(len(out)):
        out[i] = 0
    for channel in range(len(colors)):
        row, center = colors[channel, start:], color[channel]
        for i in range(len(out)):
            out[i] += (row[i] - center) * (row[i] - center)


@kernel
def _nearest(colors: Array, centers: Array, labels: Array, least: Array, squares: Array) -> None:
    """Of equally near centers, the first wins."""
    for label in range(len(centers)):
        squared_distances(colors, 0, centers[label], squares)
        for pixel in range(len(labels)):
            closer = (label == 0) | (squares[pixel] < least[pixel])
            labels[pixel] = label if closer else labels[pixel]
            least[pixel] = squares[pixel] if closer else least[pixel]


@kernel
def _add(colors: Array, labels: Array, start: int, totals: Array) -> None:
    """Successive pixels use different copies of the totals, so that no addition waits for the last."""
    for pixel in range(len(labels)):
        if labels[pixel] >= 0:
            label = np.uint64(labels[pixel])
            for channel in range(len(colors)):
                totals[pixel & 3, label, channel] += colors[channel, np.uint64(start + pixel)]
            totals[pixel & 3, label, len(colors)] += 1
