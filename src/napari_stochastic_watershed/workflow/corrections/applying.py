"""Applying marks to a cut. Only tables are touched, so it is quick enough for a slider."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.hierarchy.cuts import Cut
from ...core.hierarchy.hierarchy import Hierarchy
from ...core.hierarchy.tree import grow_markers
from ...core.jit import kernel
from ...core.tiles.fields import Box
from ...core.tiles.grid import Array
from ...core.tiles.runs import Runs, compact
from .layout import Layout, Pieces
from .state import Constraint

_APART, _LOCKED = int(Constraint.APART), int(Constraint.LOCKED)
#: What is left beside a lock is a rim, and no object, if the lock covers more than this share of its basins.
_RIM = 0.6
#: A mark lies in a region if it covers over a half of the region, or a third of the mark is there. Else it grazes it.
_OF_REGION, _OF_MARK = 2, 3
#: What marks do to a region.
_GROWN_IN, _CUT_BY_LOCK = 1, 2


class _Claims(NamedTuple):
    owners: Array  #: for each basin, 1 + the index of the mark that has most pixels in it, or 0...
    pixels: Array  #: ...and their number
    touched: Array  #: for each region: 0, _GROWN_IN or _CUT_BY_LOCK
    freed: Array  #: for each piece, whether a finer level has parted it from a mark that allows that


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

    owners, touched = np.zeros(len(table), np.int32), np.zeros(len(ids), np.int32)
    freed = np.zeros(len(piece_regions), bool)
    claims = _Claims(owners, np.zeros(len(table)), touched, freed)
    _claim(layout.pieces, piece_regions, np.bincount(regions, areas), np.zeros(len(ids)), claims)
    state = touched[regions]
    is_cut = state == _CUT_BY_LOCK
    is_locked = is_cut & (layout.locked == areas)
    owners[is_locked] = -1
    owners, roots = grow_markers(hierarchy.tree.edges, owners, (regions + 1) * ((state > 0) & ~is_locked))

    rest = np.flatnonzero(is_cut & (owners == 0))
    parts = roots[rest]
    if finest is not None:
        least = np.full(len(table), np.iinfo(np.int32).max, np.int32)
        np.minimum.at(least, parts, finest[rest])
        table[rest] = least[parts]
    sizes, locked = np.bincount(parts, areas[rest]), np.bincount(parts, layout.locked[rest])
    table[rest[((locked > _RIM * sizes) | (sizes - locked < min_pixels))[parts]]] = 0

    span = max(hierarchy.max_regions, 1)
    piece_labels, freed_labels = layout.labels[layout.piece_marks], base.table[layout.basins[freed]]
    table, patched, piece_labels[freed] = _avoiding(reserved, span, ids, table, patched, freed_labels)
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
def _claim(pieces: Pieces, regions: Array, region_areas: Array, overlaps: Array, claims: _Claims) -> None:
    """Let each mark claim its basins in the regions that it lies in. `regions` has each piece's.

    For one mark at a time: sum its `overlaps` with the regions, judge each piece by its region's, and clear them.
    """
    (constraints, firsts, basins, counts), (owners, pixels, touched, freed) = pieces, claims
    for mark in range(len(constraints)):
        main, area = 0, 0
        for piece in range(firsts[mark], firsts[mark + 1]):
            region = regions[piece]
            area += counts[piece]
            overlaps[region] += counts[piece] * (region > 0)
            main = region if overlaps[region] > overlaps[main] else main
        for piece in range(firsts[mark], firsts[mark + 1]):
            region, basin = regions[piece], basins[piece]
            inside = _OF_REGION * overlaps[region] > region_areas[region]
            if inside and region != main and constraints[mark] == _APART:
                freed[piece] = True
            elif inside or _OF_MARK * overlaps[region] >= area:
                touched[region] = max(touched[region], _CUT_BY_LOCK if constraints[mark] == _LOCKED else _GROWN_IN)
                if constraints[mark] != _LOCKED and counts[piece] > pixels[basin]:
                    owners[basin], pixels[basin] = mark + 1, counts[piece]
        for piece in range(firsts[mark], firsts[mark + 1]):
            overlaps[regions[piece]] = 0
