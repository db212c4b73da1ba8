"""The object table: one row for each label, with the columns of all measurements."""

from collections.abc import Mapping

import numpy as np

from .feedback import InputError, stage
from .hierarchy.hierarchy import Hierarchy
from .measurements.compartments import COMPARTMENTS
from .measurements.measurement import MeasuredObjects, all_measurements
from .tiles.fields import Field
from .tiles.grid import Array, Grid, Spacing
from .tiles.space import Space


@stage("Measuring objects")
def measure_objects(
    space: Space,
    labels: Field,
    *,
    channels: Mapping[str, Field] | None = None,
    hierarchy: Hierarchy | None = None,
    axes: str | None = None,
    spacing: Spacing = None,
    origin: tuple[float, ...] | None = None,
    directions: Array | None = None,
    nuclei: Field | None = None,
    spots: Array | None = None,
) -> dict[str, Array]:
    """Return the table of the objects (labels above 0) as columns, in the order of the labels.

    Parameters
    ----------
    axes : str, optional
        A letter for each of the grid's axes; by default the last ones of "zyx".
    spacing : optional
        In place of the space's, for a table in another unit.
    origin, directions : optional
        Where the first pixel's center lies, and a unit vector along each axis.
    nuclei, spots : optional
        The part of each object that is its nucleus, with the same label; and the flat positions of spots.
    """
    count = len(space.grid.shape)
    grid, axes = Grid.of(space.grid.shape, spacing or space.grid.spacing), axes or "zyx"[-count:]
    if len(axes) != count:
        raise InputError(f"The image has {count} spatial axes. Give `axes` a letter for each.")
    placement = np.array(origin or 0.0), np.eye(count) if directions is None else directions
    objects = MeasuredObjects(space, labels, channels or {}, hierarchy, grid, axes, *placement, nuclei, spots)
    parts = [measurement.columns(objects) for measurement in all_measurements()]
    return {"label": objects.moments.ids} | {name: column for part in parts for name, column in part.items()}


def length_power(column: str) -> int:
    """The power of the unit of length in which a column is: 2 for an area, and 0 for a brightness."""
    part, _, rest = column.partition("_")
    return max(own.powers.get(rest if part in COMPARTMENTS else column, 0) for own in all_measurements())
