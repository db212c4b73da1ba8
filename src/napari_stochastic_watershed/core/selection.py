"""Choosing among a cut's objects: by size, for touching the image's edge, or by any measurement."""

import re
from collections.abc import Mapping

import numpy as np

from .feedback import InputError
from .hierarchy.cuts import Cut
from .hierarchy.partition import Partition
from .measure import length_power
from .measurements.contacts import labels_at_edge
from .settings import Amount, Positive, Settings, setting
from .tiles.grid import Array
from .tiles.runs import compact


class Rule(Settings):
    """The objects whose value in a column of the table lies beyond a threshold."""

    column: str
    threshold: float
    above: bool = True

    @classmethod
    def from_text(cls, text: str) -> "Rule":
        if not (found := re.fullmatch(r"\s*(.+?)\s*([<>])\s*([-+]?[\d.]+(?:e[-+]?\d+)?)\s*", text, re.IGNORECASE)):
            raise InputError(f'{text!r} is no rule. Write a column, < or >, and a number, as in "mean_GFP>200".')
        return cls(column=found[1], threshold=found[3], above=found[2] == ">")

    def __str__(self) -> str:
        return f"{self.column} {'>' if self.above else '<'} {self.threshold:.4g}"

    @property
    def has_lengths(self) -> bool:
        return length_power(self.column) > 0

    def holds(self, table: Mapping[str, Array], unit: float) -> Array:
        """For each row. A length of 1 in the recipe is `unit` in the table."""
        names = [name for name in table if name.casefold() == self.column.casefold()]
        if self.column not in table and len(names) != 1:
            raise InputError(f"The table has no column {self.column!r}. Use one of {', '.join(table)}.")
        values = table[self.column if self.column in table else names[0]]
        return (np.greater if self.above else np.less)(values, self.threshold * unit ** length_power(self.column))


class Keep(Settings):
    """Which objects stay in the result."""

    min_size: Amount = setting(0.0, "Smallest object", "Drop objects with a smaller area or volume.", unit="size")
    max_size: Positive | None = setting(
        None, "Largest object", "Drop objects with a larger area or volume.", unit="size", unset="any size"
    )
    at_edge: bool = setting(True, "Keep objects at the image's edge", "Untick it to drop those that are cut off.")
    drop: tuple[Rule, ...] = ()

    def apply(self, partition: Partition, cut: Cut) -> Cut:
        """By size and edge. Dropped objects become 0; the others keep their ids."""
        if not self.min_size and self.max_size is None and self.at_edge:
            return cut
        positions, patched = cut.patch
        ids, index = compact(np.concatenate([cut.table, patched]))
        of_basin, of_patch = index[: len(cut.table)], index[len(cut.table) :]
        pixels = np.bincount(of_basin, partition.areas, len(ids)) + np.bincount(of_patch, minlength=len(ids))
        pixels -= np.bincount(of_basin[partition.labels.take(positions)], minlength=len(ids))
        sizes = pixels * partition.grid.pixel_size
        dropped = (sizes < self.min_size) | (sizes > (self.max_size or np.inf))
        if not self.at_edge:
            dropped |= np.isin(ids, labels_at_edge(partition.grid, cut))
        ids[dropped] = 0
        return Cut(cut.basins, ids[of_basin], (positions, ids[of_patch]))


def without(cut: Cut, ids: Array) -> Cut:
    table, patched = (np.where(np.isin(own, ids), 0, own) for own in (cut.table, cut.patch[1]))
    return Cut(cut.basins, table, (cut.patch[0], patched))


def dim_objects(partition: Partition, cut: Cut, brightness: Array, share: float) -> Array:
    """The objects that rise above the background by less than a share of what the typical one does.

    `brightness` is each basin's sum, with the background's first.
    """
    ids, index = compact(cut.table)
    pixels = np.append(partition.grid.size - partition.areas[1:].sum(), partition.areas[1:])
    means = np.bincount(index, brightness) / np.maximum(np.bincount(index, pixels), 1)
    heights = abs(means[1:] - means[0])
    return ids[1:][heights < share * np.median(heights)] if len(heights) else ids[1:]
