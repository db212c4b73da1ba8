"""Colors for labels, such that neighbors differ and nothing flashes as the level moves."""

from typing import Any

import numpy as np
from napari.utils.colormaps import CyclicLabelColormap, DirectLabelColormap
from napari.utils.colormaps.standardize_color import transform_color

from ...core.hierarchy.graph import basin_pairs
from ...core.hierarchy.hierarchy import Hierarchy
from ...core.tiles.grid import Array

#: No yellow, which is for contours, and no gray, which is for the image. The first few suit color blindness.
_COLORS = transform_color(
    [
        *("#4363d8", "#f58231", "#22d3ee", "#f032e6", "#3cb44b", "#e6194b", "#c3a6ff", "#9be22d"),
        *("#a93ae0", "#0d9488", "#ff9db8", "#a8642a", "#8ff5c0", "#9c1c50", "#5aa9ff", "#ffc38a"),
    ]
)
_MOST_COLORS = 65_520  # napari's limit, as a multiple of the palette; labels past it start over
_SPARE, _UNKNOWN = 256, np.array([0.5, 0.5, 0.5, 1])
_MOST_BASINS_FOR_BORDERS = 1 << 20


class Palette:
    """The color of each label. It changes only where two neighbors would share one, and then for the later label."""

    def __init__(self) -> None:
        self._choices = np.empty(0, np.int64)
        self._colormap: Any = None

    def colormap(self) -> Any:
        """The same object for as long as no color has changed."""
        if self._colormap is None:
            self._colormap = CyclicLabelColormap(colors=np.vstack([np.zeros(4), _COLORS[self._choices]]))
        return self._colormap

    def tell_apart(self, pairs: Array, largest: int) -> None:
        """Give the labels in each row of `pairs` different colors, where their other neighbors leave one free."""
        if len(self._choices) < min(largest, _MOST_COLORS):
            more = np.arange(len(self._choices), min(largest + _SPARE, _MOST_COLORS)) % len(_COLORS)
            self._choices, self._colormap = np.append(self._choices, more), None
        pairs = pairs[(pairs[:, 0] != pairs[:, 1]) & (pairs[:, 0] > 0) & (pairs[:, 1] > 0)]
        first, second = ((pairs - 1) % len(self._choices)).T
        earlier, later = np.minimum(first, second), np.maximum(first, second)
        choices, count = self._choices, len(_COLORS)
        for _ in range(4 * count):  # a label moves on to the next color, which may disturb later ones
            clashing = np.zeros(len(choices), bool)
            clashing[later[(choices[earlier] == choices[later]) & (earlier != later)]] = True
            near, taken = clashing[later], np.zeros(len(choices), np.int64)
            np.bitwise_or.at(taken, later[near], 1 << choices[earlier[near]])
            moving = np.flatnonzero(clashing & (taken != (1 << count) - 1))
            if len(moving) == 0:
                break
            tried = (choices[moving, None] + np.arange(count)) % count
            choices[moving] = tried[np.arange(len(moving)), np.argmin(taken[moving, None] >> tried & 1, axis=1)]
            self._colormap = None


def touching_basins(hierarchy: Hierarchy) -> Array:
    """All pairs of adjacent basins; or only the forest's, where finding all would take too much memory."""
    partition = hierarchy.partition
    return basin_pairs(partition.borders) if partition.count < _MOST_BASINS_FOR_BORDERS else hierarchy.tree.edges


def neighbors_at_any_level(hierarchy: Hierarchy, touching: Array) -> Array:
    """The pairs of ids that touch in some cut of the hierarchy."""
    tree = hierarchy.tree
    merged = max(hierarchy.contracted, hierarchy.partition.count - max(_MOST_COLORS, hierarchy.min_regions))
    ids = tree.region_ids(merged)
    sides = ids[tree.children[merged:]]
    split_from = np.zeros(ids.max(initial=0) + 1, np.int64)
    split_from[sides.max(axis=1)] = sides.min(axis=1)
    first, second = ids[touching].astype(np.int64).T
    found = [np.empty(0, np.int64)]
    while len(first):  # at coarser levels, the later of two ids has gone back into the one from which it split
        keys = np.sort((np.maximum(first, second) << 32 | np.minimum(first, second))[(first != second) & (first > 0)])
        found.append(keys[np.diff(keys, prepend=-1) != 0])
        first, second = split_from[found[-1] >> 32], found[-1] & 0xFFFFFFFF
    return np.stack(np.divmod(np.concatenate(found), 1 << 32), axis=1)


def colormap_of(labels: Array, colors: Array) -> Any:
    """These labels in these colors, and any other in gray."""
    if labels.max() > _MOST_COLORS:  # napari takes far longer over this kind
        return DirectLabelColormap(color_dict={None: _UNKNOWN, **dict(zip(labels.tolist(), colors, strict=True))})
    table = np.full((min(labels.max() + _SPARE, _MOST_COLORS) + 1, 4), _UNKNOWN)
    table[0], table[labels] = 0, colors
    return CyclicLabelColormap(colors=table)
