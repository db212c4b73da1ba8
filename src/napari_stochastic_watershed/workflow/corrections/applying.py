"""Applying marks to a cut. Only tables are touched, so it is quick enough for a slider."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...core.hierarchy.cuts import Cut
from ...core.hierarchy.hierarchy import Hierarchy
from ...core.jit import Integer, inline, kernel
from ...core.tiles.fields import Box
from ...core.tiles.grid import Array
from ...core.tiles.runs import compact
from .layout import Layout
from .runs import Runs
from .state import Constraint

_APART, _LOCKED = int(Constraint.APART), int(Constraint.LOCKED)
#: What is left beside a lock is a rim, and no object, if the lock covers more than this share of its basins.
_RIM = 0.6


class CorrectedCut(Cut):
    """A cut with runs painted over it, which do not overlap each other or its patch."""

    def __init__(self, under: Cut, runs: Runs, labels: Array) -> None:
        self.basins, self.table, self.extent, self.dtype = under.basins, under.table, under.extent, under.dtype
        self.under, self.runs, self.run_labels = under, runs, labels

    def read_into(self, box: Box, out: Array) -> None:
        self.under.read_into(box, out)
        self.runs.paint(self.run_labels, self.extent, box, out)

    def take(self, positions: Array) -> Array:
        values, found = self.under.take(positions), self.runs.find(positions)
        values[found >= 0] = self.run_labels[found[found >= 0]]
        return values

    @cached_property
    def patch(self) -> tuple[Array, Array]:  # type: ignore[override]
        order = np.argsort(self.runs.starts)
        runs = self.runs.select(order)
        positions, labels = runs.positions(), np.repeat(self.run_labels[order], runs.lengths)
        at = np.searchsorted(positions, self.under.patch[0])
        return np.insert(positions, at, self.under.patch[0]), np.insert(labels, at, self.under.patch[1])


def apply_marks(
    base: Cut, hierarchy: Hierarchy, layout: Layout, reserved: Array, *, finest: Array | None, min_pixels: float
) -> CorrectedCut:
    """Let the marks share the regions that they lie in, along the hierarchy's edges, and paint them last.

    Where locks cut a region in parts, each takes the least of its basins' `finest` ids: the region's own id in the
    part that holds it, and in the others an id that only finer levels use. Parts under `min_pixels` are dropped.
    """
    areas, table = hierarchy.partition.areas, base.table.copy()
    ids, regions = compact(table)  # the outside makes region 0 the background
    regions = regions.astype(np.int32)
    positions, patched = base.patch
    patch_basins = base.basins.take(positions)
    # A basin that the recipe's markers share belongs to no one region, so a mark in part of it claims nothing.
    shared = np.zeros(len(table), bool)
    shared[patch_basins] = True
    piece_regions = regions[layout.basins] * (layout.fills | ~shared[layout.basins])

    owners, freed = np.zeros(len(table), np.int32), np.zeros(len(layout.basins), bool)
    touched = np.zeros(len(ids), np.int32)
    pieces = layout.firsts, layout.constraints, layout.basins, layout.counts, piece_regions
    _claim(*pieces, np.bincount(regions, areas), np.zeros(len(ids)), np.zeros(len(table)), owners, freed, touched)
    is_cut = (touched == 2)[regions]
    owners[is_cut & (layout.locked == areas)] = -1
    roots = np.arange(len(table), dtype=np.int32)
    _grow(hierarchy.tree.edges, regions, touched, owners, roots)

    rest = np.flatnonzero(is_cut & (owners == 0))
    parts = roots[rest]
    if finest is not None:
        least = np.full(len(table), np.iinfo(np.int32).max, np.int32)
        np.minimum.at(least, parts, finest[rest])
        table[rest] = least[parts]
    sizes, locked = np.bincount(parts, areas[rest]), np.bincount(parts, layout.locked[rest])
    table[rest[((locked > _RIM * sizes) | (sizes - locked < min_pixels))[parts]]] = 0

    piece_labels, freed_labels = layout.labels[layout.piece_marks], base.table[layout.basins[freed]]
    table, patched, piece_labels[freed] = _avoiding(reserved, hierarchy.max_regions, ids, table, patched, freed_labels)
    grown = np.flatnonzero(owners > 0)
    table[grown] = layout.labels[owners[grown] - 1]
    hidden = layout.covered == areas
    table[hidden | (np.bincount(patch_basins, minlength=len(table)) == areas)] = 0
    table[layout.basins[layout.fills]] = piece_labels[layout.fills]
    visible = ~hidden[patch_basins] & (layout.runs.find(positions) < 0)
    under = Cut(base.basins, table, (positions[visible], patched[visible]))
    return CorrectedCut(under, layout.runs, piece_labels[layout.run_pieces])


def _avoiding(reserved: Array, span: int, used: Array, *automatic: Array) -> Iterator[Array]:
    """Move automatic ids off the reserved ones by multiples of `span`, so that they move alike at every level."""
    taken, moved = {*reserved.tolist(), *used[used > span].tolist()}, []
    for label in reserved.tolist():
        free = (label - 1) % span + 1 + span
        while free in taken:
            free += span
        taken.add(free)
        moved.append(free)
    for labels in automatic:
        clashes = np.flatnonzero(np.isin(labels, reserved))
        labels = labels.copy()
        labels[clashes] = np.array(moved, np.int32)[np.searchsorted(reserved, labels[clashes])]
        yield labels


@kernel
def _claim(
    firsts: Array,
    constraints: Array,
    basins: Array,
    counts: Array,
    regions: Array,
    region_areas: Array,
    overlaps: Array,
    claims: Array,
    owners: Array,
    freed: Array,
    touched: Array,
) -> None:
    """Let each mark claim its basins in the regions that it truly lies in, and not in those that it grazes.

    A region in which a mark may grow is `touched` 1, and one that a lock cuts is 2. Pieces are `freed` where a finer
    level has divided a mark that allows it.
    """
    for mark in range(len(constraints)):
        main, area = 0, 0
        for piece in range(firsts[mark], firsts[mark + 1]):
            region = regions[piece]
            area += counts[piece]
            overlaps[region] += counts[piece] * (region > 0)
            main = region if overlaps[region] > overlaps[main] else main
        for piece in range(firsts[mark], firsts[mark + 1]):
            region, basin = regions[piece], basins[piece]
            inside = 2 * overlaps[region] > region_areas[region]
            if inside and region != main and constraints[mark] == _APART:
                freed[piece] = True
            elif inside or 3 * overlaps[region] >= area:
                touched[region] = max(touched[region], 2 if constraints[mark] == _LOCKED else 1)
                if constraints[mark] != _LOCKED and counts[piece] > claims[basin]:
                    owners[basin], claims[basin] = mark + 1, counts[piece]
        for piece in range(firsts[mark], firsts[mark + 1]):
            overlaps[regions[piece]] = 0


@inline
def _top(roots: Array, basin: Integer) -> Integer:
    while roots[basin] != basin:
        above = roots[basin]
        roots[basin] = roots[above]
        basin = above
    return basin


@kernel
def _grow(edges: Array, regions: Array, touched: Array, owners: Array, roots: Array) -> None:
    """Merge in order within each touched region, refusing to join two owners, and to join anything to owner -1."""
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        if touched[regions[a]] and regions[a] == regions[b] and min(owners[a], owners[b]) >= 0:
            a, b = _top(roots, a), _top(roots, b)
            if owners[a] == 0 and (owners[b] != 0 or b < a):
                roots[a] = b
            elif owners[b] == 0:
                roots[b] = a
    for basin in range(len(owners)):
        roots[basin] = _top(roots, basin)
        owners[basin] = owners[roots[basin]]
