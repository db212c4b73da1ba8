"""From points or a label image to marked pixels."""

from typing import Any, NamedTuple

import numpy as np

from ..feedback import notify
from ..points import Markers, checked_labels, marker_count
from ..tiles.fields import Field, UserField, flat_positions
from ..tiles.grid import Array
from ..tiles.space import Space
from .basins import find_components


class MarkedPixels(NamedTuple):
    """Markers inside the mask, at distinct and increasing flat positions."""

    positions: Array
    labels: Array
    basins: Array


def marked_pixels(markers: Any, space: Space, offsets: Array) -> tuple[Array, Array]:
    """The increasing flat positions and labels of `Markers`, or of a label image. Each boolean patch is one marker."""
    if isinstance(markers, Markers):
        return markers.pixels(space.grid)
    tiles, field = space.tiles, UserField.checked(markers, space.grid, "markers")
    if field.dtype == bool:
        field = find_components(space, field, offsets).labels

    def find(tile: int) -> tuple[Array, Array]:
        values = field.read(tiles[tile]).reshape(-1)
        marked = np.flatnonzero(values != 0)
        return flat_positions(marked, tiles[tile], field.extent), checked_labels(values[marked])

    positions, labels = map(np.concatenate, zip(*space.map(find), strict=True))
    order = np.argsort(positions, kind="stable")
    return positions[order], labels[order]


def markers_within(markers: Any, space: Space, offsets: Array, regions: Field) -> MarkedPixels:
    """The marked pixels where `regions` is not 0, with its values there."""
    positions, labels = marked_pixels(markers, space, offsets)
    under = regions.take(positions)
    if not (inside := under > 0).all():
        # A painted marker may well overhang the mask. Only one that is wholly outside is lost.
        lost = labels[~inside] if isinstance(markers, Markers) else np.setdiff1d(labels[~inside], labels[inside])
        if len(lost):
            notify(f"Skipped {marker_count(len(lost))} outside the mask.")
    return MarkedPixels(positions[inside], labels[inside], under[inside])
