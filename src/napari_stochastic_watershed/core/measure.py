"""The object table: one row for each label, summed over runs of equal pixels, tile by tile."""

from collections.abc import Mapping

import numpy as np

from .cuts import Cut
from .feedback import InputError, stage
from .fields import Field, box_corner
from .graph import pass_pixels
from .grid import Array
from .hierarchy import Hierarchy
from .space import Space


def row_runs(values: Array) -> tuple[Array, Array]:
    """The flat start and the length of each run of equal values along the last axis."""
    changes = np.empty(values.shape, bool)
    changes[..., 0] = True
    np.not_equal(values[..., 1:], values[..., :-1], out=changes[..., 1:])
    starts = np.flatnonzero(changes)
    return starts, np.diff(starts, append=values.size)


def compact(ids: Array) -> tuple[Array, Array]:
    """The distinct ids in order and each one's index among them, without a sort where they lie close together."""
    if len(ids) == 0 or int(ids.max()) - int(ids.min()) > 8 * len(ids):
        return np.unique(ids, return_inverse=True)
    offsets = ids.astype(np.int64) - int(ids.min())
    present = np.bincount(offsets) > 0
    return (np.flatnonzero(present) + int(ids.min())).astype(ids.dtype), (np.cumsum(present) - 1)[offsets]


@stage("Measuring objects")
def measure_objects(
    space: Space,
    labels: Field,
    *,
    channels: Mapping[str, Field] | None = None,
    hierarchy: Hierarchy | None = None,
    axes: str | None = None,
    origin: tuple[float, ...] | None = None,
) -> dict[str, Array]:
    """Return the table of the objects (labels above 0) as columns, in the order of the labels.

    The columns are `label`; `area` or `volume`; `diameter`, of a ball of that size; `centroid_<axis>`; `mean_<name>`
    for each of `channels`, in its own units and over its finite values; and with `hierarchy`, `border_strength`.
    Lengths are in the units of the grid's spacing.

    Parameters
    ----------
    axes : str, optional
        A letter for each of the grid's axes; by default the last ones of "zyx".
    origin : tuple, optional
        Where the first pixel's center lies.
    """
    grid, tiles, channels = space.grid, space.tiles, dict(channels or {})
    names = list(axes or "zyx"[-len(grid.shape) :])
    if len(names) != len(grid.shape):
        raise InputError(f"The image has {len(grid.shape)} spatial axes. Give `axes` a letter for each.")

    def tile_sums(tile: int) -> tuple[Array, Array]:
        values = labels.read(tiles[tile])
        starts, lengths = row_runs(values)
        ids, index = compact(values.reshape(-1)[starts])
        z, y, x = np.unravel_index(starts, values.shape)
        middles = zip((z, y, x + (lengths - 1) / 2), box_corner(tiles[tile]), strict=True)
        terms = [lengths, *((at + corner) * lengths for at, corner in middles)]
        for channel in channels.values():
            terms += _finite_sums(channel.read(tiles[tile]).reshape(-1), starts, lengths)
        return ids, np.stack([np.bincount(index, term) for term in terms], axis=1)

    found, parts = map(np.concatenate, zip(*space.map(tile_sums), strict=True))
    ids, index = compact(found[found > 0])
    pixels, *sums = (np.bincount(index, column, len(ids)) for column in parts[found > 0].T)
    sizes = pixels * grid.pixel_size
    table = {
        "label": ids,
        "volume" if grid.ndim == 3 else "area": sizes,
        "diameter": (sizes / grid.ball_size(1)) ** (1 / max(grid.ndim, 1)),
    }
    for axis, name in enumerate(names):
        center = sums[grid.axes[axis]] / pixels if axis in grid.axes else np.zeros(len(ids))
        table[f"centroid_{name}"] = center * grid.spacing[axis] + (origin[axis] if origin else 0.0)
    for name, total, count in zip(channels, sums[3::2], sums[4::2], strict=True):
        table[f"mean_{name}"] = total / np.where(count > 0, count, np.nan)
    if hierarchy is not None:
        table["border_strength"] = _weakest_borders(hierarchy, labels, ids)
    return table


def _finite_sums(values: Array, starts: Array, lengths: Array) -> list[Array]:
    """Each run's sum of finite values, and their number."""
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        values, lengths = np.where(finite, values, 0), np.add.reduceat(finite, starts, dtype=np.int64)
    return [np.add.reduceat(values, starts, dtype=np.float64), lengths]


def _weakest_borders(hierarchy: Hierarchy, labels: Field, ids: Array) -> Array:
    """The least weight of the forest's edges that leave each object: NaN for none, 0 where objects share a basin."""
    partition, weights = hierarchy.partition, hierarchy.weights
    passes = pass_pixels(hierarchy.forest, partition.grid.extent, partition.offsets)
    ends = labels.take(passes.reshape(-1)).reshape(-1, 2)
    leaving = ends[:, 0] != ends[:, 1]
    owners, strengths = ends[leaving].reshape(-1), np.repeat(weights[leaving], 2)
    if isinstance(labels, Cut):
        positions, patched = labels.patch
        basins = labels.basins.take(positions)
        # A basin's own label counts only if the patch leaves it some pixels.
        left = np.flatnonzero(np.bincount(basins, minlength=len(partition.areas)) < partition.areas)
        basins, within = np.append(basins, left), np.append(patched, labels.table[left])
        basins, within = basins[(basins > 0) & (within > 0)], within[(basins > 0) & (within > 0)]
        one = np.zeros(len(partition.areas), within.dtype)
        one[basins] = within
        sharing = within[np.isin(basins, basins[one[basins] != within])]
        owners, strengths = np.append(owners, sharing), np.append(strengths, np.zeros(len(sharing)))
    weakest = np.full(len(ids), np.inf)
    np.minimum.at(weakest, np.searchsorted(ids, owners[owners > 0]), strengths[owners > 0])
    return np.where(weakest < np.inf, weakest, np.nan)
