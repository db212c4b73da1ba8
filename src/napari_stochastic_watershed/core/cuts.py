"""Cuts: merge in order up to a level, refusing to join different markers."""

import numpy as np

from .feedback import notify
from .fields import Box, Field, box_corner, box_shape
from .flooding import flood_basins
from .graph import pass_pixels
from .grid import Array
from .markers import Placed
from .partition import Partition
from .tables import look_up
from .tree import Tree

_NO_PIXELS = np.empty(0, np.int64), np.empty(0, np.int32)


class Cut(Field):
    """A label image as a label for each basin, and a patch of pixels that differ from their basin."""

    def __init__(self, basins: Field, table: Array, patch: tuple[Array, Array] = _NO_PIXELS) -> None:
        self.basins, self.table = basins, table
        #: Increasing flat positions, and their labels.
        self.patch = patch
        self.extent, self.dtype = basins.extent, table.dtype

    def read(self, box: Box) -> Array:
        out = np.empty(box_shape(box), self.dtype)
        self.read_into(box, out)
        return out

    def read_into(self, box: Box, out: Array) -> None:
        look_up(self.table, self.basins.read(box), out)
        positions, labels = self.patch
        plane = self.extent[1] * self.extent[2]
        near = slice(*np.searchsorted(positions, [box[0].start * plane, box[0].stop * plane]))
        where = np.array(np.unravel_index(positions[near], self.extent)).T - box_corner(box)
        inside = np.all((where >= 0) & (where < out.shape), axis=1)
        out[tuple(where[inside].T)] = labels[near][inside]

    def take(self, positions: Array) -> Array:
        return _patched(self.table[self.basins.take(positions)], positions, self.patch)


def _patched(labels: Array, positions: Array, patch: tuple[Array, Array]) -> Array:
    if len(patch[0]):
        at = np.minimum(np.searchsorted(patch[0], positions), len(patch[0]) - 1)
        return np.where(patch[0][at] == positions, patch[1][at], labels).astype(labels.dtype)
    return labels


def cut_forest(partition: Partition, forest: Array, tree: Tree, merged: int | None, markers: Placed | None) -> Cut:
    """Cut at the level where `merged` edges have merged; with no level, every region grows from a marker."""
    count = partition.count
    automatic = np.zeros(count + 1, np.int32) if merged is None else tree.region_ids(merged)[: count + 1]
    if markers is None:
        return Cut(partition.labels, automatic)
    edges, owners, patch = _seat_markers(partition, forest[:merged], tree.edges[:merged], markers)
    owners = tree.grow_markers(edges, owners)[: count + 1]
    if merged is not None:
        automatic = _avoiding(markers.labels, count)[automatic]
    elif not owners[1:].all():
        notify("Parts of the mask hold no marker, and are left as background.")
    table = np.where(owners == 0, automatic, np.maximum(owners, 0))
    return Cut(partition.labels, table, (patch[0], np.maximum(patch[1], 0)))


def _seat_markers(
    partition: Partition, forest: Array, edges: Array, markers: Placed
) -> tuple[Array, Array, tuple[Array, Array]]:
    """Give each marked basin an owner. A shared basin's edges go to new nodes, owned as their pass pixels are."""
    owners = np.zeros(partition.count + 1, np.int32)
    owners[markers.basins] = markers.labels
    is_shared = np.zeros(len(owners), bool)
    is_shared[markers.basins[owners[markers.basins] != markers.labels]] = True
    if not is_shared.any():
        return edges, owners, _NO_PIXELS
    patch = flood_basins(partition, Placed(*(column[is_shared[markers.basins]] for column in markers)))
    touched = np.flatnonzero(is_shared[edges[:, 0]] | is_shared[edges[:, 1]])
    pixels = pass_pixels(forest[touched], partition.grid.extent, partition.offsets).reshape(-1)
    ends = partition.labels.take(pixels)
    moved = is_shared[ends]
    pieces = _patched(owners[ends[moved]], pixels[moved], patch)
    ends[moved] = len(owners) + np.arange(len(pieces))
    edges = edges.copy()
    edges[touched] = ends.reshape(-1, 2)
    return edges, np.append(owners, pieces), patch


def _avoiding(labels: Array, count: int) -> Array:
    """A table that moves the ids in 1..count that markers use to free ones above, and leaves all others put."""
    taken = np.unique(labels[np.append(True, labels[1:] != labels[:-1])]) if len(labels) else labels
    clashes = taken[(taken > 0) & (taken <= count)]
    ids = np.arange(count + 1, dtype=np.int32)
    ids[clashes] = np.setdiff1d(np.arange(count + 1, count + 1 + len(taken)), taken)[: len(clashes)]
    return ids
