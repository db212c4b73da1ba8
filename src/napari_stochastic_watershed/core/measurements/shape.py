"""Each object's outline and axes, in physical units."""

import math
from functools import cache, partial
from typing import ClassVar

import numpy as np

from ..directions import even_directions
from ..jit import kernel
from ..tiles.fields import Box, Field, box_corner, box_shape, kernel_ready, with_margin
from ..tiles.grid import Array, Grid
from ..tiles.runs import covariances, sum_over_runs
from .measurement import MeasuredObjects, Measurement

#: The weights of directions are whole numbers that add up to about this, so that sums are exact in any order.
_WHOLE = 1 << 24
_PROBES = 1 << 15


class Shape(Measurement):
    """Its perimeter or surface, roundness and axes"""

    place = 20
    powers: ClassVar = {"perimeter": 1, "surface": 2, "major_axis": 1, "middle_axis": 1, "minor_axis": 1}

    def columns(self, objects: MeasuredObjects) -> dict[str, Array]:
        grid, (_, pixels, sums), ndim = objects.grid, objects.moments, objects.grid.ndim
        if ndim < 2:
            return {}
        outline, steps = _outlines(objects), np.take(grid.spacing, list(grid.axes))
        ball = math.pi * grid.diameter(pixels * grid.pixel_size) ** (ndim - 1)
        spread = (covariances([own / pixels for own in sums], ndim) - np.eye(ndim) / 12) * np.outer(steps, steps)
        axes = 2 * np.sqrt((ndim + 2) * np.linalg.eigvalsh(spread).clip(0)).T[::-1]
        names = ["major_axis", *["middle_axis"] * (ndim == 3), "minor_axis"]
        roundness = np.minimum((ball / outline) ** (2 if ndim == 2 else 1), 1)
        return {
            "perimeter" if ndim == 2 else "surface": outline,
            "roundness": roundness,
            **dict(zip(names, axes, strict=True)),
        }


def _outlines(objects: MeasuredObjects) -> Array:
    """Crofton's formula: the outline follows from how often lines in 4 or 13 directions cross it."""
    offsets, weights = _directions(objects.grid)
    unit = weights.sum() / _WHOLE
    terms = partial(_crossings, objects.labels, offsets, np.rint(weights / unit).astype(np.int32))
    return sum_over_runs(objects.space, objects.labels, terms)[1][0] * unit


@cache
def _directions(grid: Grid) -> tuple[Array, Array]:
    """The offsets to all neighbors, and what a crossing toward each adds to an outline.

    That is the share of all directions that are nearest to its own, times the room that each of its lines stands for.
    """
    offsets, probes = grid.neighbors(3), even_directions(grid.ndim, _PROBES, 0.5).T
    lines = (offsets * grid.finite_steps)[:, list(grid.axes.values())]
    lengths = np.linalg.norm(lines, axis=1)
    shares = np.bincount(np.argmax(lines / lengths[:, None] @ probes, axis=0), minlength=len(lines)) / _PROBES
    return offsets, (shares + shares[::-1]) / 2 * (math.pi if grid.ndim == 2 else 4) * grid.pixel_size / lengths


def _crossings(labels: Field, offsets: Array, weights: Array, box: Box, starts: Array, lengths: Array) -> list[Array]:
    around, own = with_margin(labels, box)
    around = kernel_ready(around, np.int32)
    strides = np.array(around.strides) // around.itemsize
    firsts = np.ravel_multi_index(
        tuple(np.add(np.unravel_index(starts, box_shape(box)), np.array(box_corner(own))[:, None])), around.shape
    )
    out = np.zeros(len(starts))
    _cross(around.reshape(-1), firsts, lengths, offsets @ strides, weights, out)
    return [out]


@kernel
def _cross(labels: Array, starts: Array, lengths: Array, offsets: Array, weights: Array, out: Array) -> None:
    """For each run of an object, weigh the pixels beside it, in each direction, that have another label."""
    for run in range(len(starts)):
        label = labels[starts[run]]
        for direction in range(len(offsets)):
            first, others = np.uint64(starts[run] + offsets[direction]), 0
            for at in range(np.uint64(lengths[run])):
                others += labels[first + at] != label
            out[run] += others * np.int64(weights[direction])
