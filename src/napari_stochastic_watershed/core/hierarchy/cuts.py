"""Cuts: merge in order up to a level, refusing to join different markers."""

from functools import cached_property
from typing import Any

import numpy as np

from ..feedback import notify
from ..tiles.fields import Box, Field
from ..tiles.grid import Array
from ..tiles.reductions import look_up
from ..tiles.runs import Runs, distinct
from .flooding import flood_basins
from .graph import pass_pixels
from .markers import MarkedPixels, markers_within
from .partition import Partition
from .tree import Tree, grow_markers

_NO_PIXELS = np.empty(0, np.int64), np.empty(0, np.int32)


class Cut(Field):
    """A label image as a label for each basin, and a patch of pixels that differ from their basin."""

    def __init__(self, basins: Field, table: Array, patch: tuple[Array, Array] = _NO_PIXELS) -> None:
        self.basins, self.table = basins, table
        #: Increasing flat positions, and their labels.
        self.patch = patch
        self.extent, self.dtype = basins.extent, table.dtype

    def read_into(self, box: Box, out: Array) -> None:
        look_up(self.table, self.basins.read(box), out)
        positions, labels = self.patch
        plane = self.extent[1] * self.extent[2]
        near = slice(*np.searchsorted(positions, [box[0].start * plane, box[0].stop * plane]))
        if near.stop > near.start:
            Runs(positions[near], np.ones_like(positions[near])).paint(labels[near], self.extent, box, out)

    def take(self, positions: Array) -> Array:
        return _patched(self.table[self.basins.take(positions)], positions, self.patch)


def _patched(labels: Array, positions: Array, patch: tuple[Array, Array]) -> Array:
    if len(patch[0]):
        at = np.minimum(np.searchsorted(patch[0], positions), len(patch[0]) - 1)
        return np.where(patch[0][at] == positions, patch[1][at], labels).astype(labels.dtype)
    return labels


class PlacedMarkers:
    """Markers in their basins: the part of a marker cut that depends on neither the hierarchy nor the level."""

    def __init__(self, markers: Any, partition: Partition) -> None:
        placed = markers_within(markers, partition.space, partition.offsets, partition.labels)
        #: Each basin's marker label, or one of them where it is shared.
        self.owners = np.zeros(partition.count + 1, np.int32)
        self.owners[placed.basins] = placed.labels
        self.is_shared = np.zeros(len(self.owners), bool)
        self.is_shared[placed.basins[self.owners[placed.basins] != placed.labels]] = True
        self.patch = _NO_PIXELS
        if self.is_shared.any():
            sharing = self.is_shared[placed.basins]
            self.patch = flood_basins(partition, MarkedPixels(*(column[sharing] for column in placed)))
        self.partition, self._labels = partition, placed.labels

    @cached_property
    def free_ids(self) -> Array:
        return _avoiding(self._labels, self.partition.count)

    def attach(self, forest: Array, edges: Array) -> tuple[Array, Array]:
        """The edges and owners, with each edge of a shared basin moved to a new node, owned as its pass pixel is."""
        if not self.is_shared.any():
            return edges, self.owners
        touched = np.flatnonzero(self.is_shared[edges[:, 0]] | self.is_shared[edges[:, 1]])
        pixels = pass_pixels(forest[touched], self.partition.grid.extent, self.partition.offsets).reshape(-1)
        ends = self.partition.labels.take(pixels)
        moved = self.is_shared[ends]
        pieces = _patched(self.owners[ends[moved]], pixels[moved], self.patch)
        ends[moved] = len(self.owners) + np.arange(len(pieces))
        edges = edges.copy()
        edges[touched] = ends.reshape(-1, 2)
        return edges, np.append(self.owners, pieces)


def cut_forest(
    partition: Partition, forest: Array, tree: Tree, merged: int | None, markers: PlacedMarkers | None
) -> Cut:
    """Cut at the level where `merged` edges have merged; with no level, every region grows from a marker."""
    count = partition.count
    automatic = np.zeros(count + 1, np.int32) if merged is None else tree.region_ids(merged)[: count + 1]
    if markers is None:
        return Cut(partition.labels, automatic)
    owners = grow_markers(*markers.attach(forest[:merged], tree.edges[:merged]))[0][: count + 1]
    if merged is None and not owners[1:].all():
        notify("Parts of the mask hold no marker, and are left as background.")
    table = np.maximum(owners, 0)
    if merged is not None:
        table = np.where(owners == 0, look_up(markers.free_ids, automatic), table)
    return Cut(partition.labels, table, (markers.patch[0], np.maximum(markers.patch[1], 0)))


def _avoiding(labels: Array, count: int) -> Array:
    """A table that moves the ids in 1..count that markers use to free ones above, and leaves all others put."""
    taken = distinct(labels)
    clashes = taken[(taken > 0) & (taken <= count)]
    ids = np.arange(count + 1, dtype=np.int32)
    ids[clashes] = np.setdiff1d(np.arange(count + 1, count + 1 + len(taken)), taken)[: len(clashes)]
    return ids
