"""Merging a hierarchy's largest regions anew, by what they look like as well as by the contours between them."""

import math
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from ..context import Context
from ..hierarchy.basins import Labeling
from ..hierarchy.cuts import Cut
from ..hierarchy.graph import LENGTH, PAIR, TOTAL, basin_pairs, border_one, find_borders, pass_pixels
from ..hierarchy.hierarchy import Hierarchy
from ..hierarchy.linkage import Looks, merge_cheapest
from ..hierarchy.partition import Partition
from ..intensity.blobs import has_detail
from ..intensity.channels import Intensity
from ..intensity.noise import Noise
from ..intensity.samples import Sample
from ..settings import Amount, Auto, Positive, setting
from ..tiles.fields import Field, MappedField
from ..tiles.grid import Array
from ..tiles.reductions import label_sums
from .chain import Step

#: Enough pieces for their borders to hold the true contours, and each large enough to fill a histogram.
_PIECES_PER_OBJECT, _FEWEST_PIECES, _MOST_PIECES = 12, 200, 4000
#: In histograms, hues reach this far from gray, as a share of the range of brightness.
_HUE_REACH = 0.16
#: At this power, size alone decides already. A greater one would overflow.
_GREATEST_POWER = 8.0


class Regroup(Step):
    """Merge the largest regions anew, by their colors and textures as well as by the contours between them."""

    kind: Literal["regroup"] = "regroup"
    title = "Regroup by color"

    object_size: Positive | Auto = setting(
        "auto", "Object size", "The diameter in which sizes are counted. Auto is the recipe's.", unit="length"
    )
    size_weight: Amount = setting(0.3, "Size power", "Higher merges small regions sooner.")

    def resolve(self, hierarchy: Hierarchy, context: Context) -> Self:
        return self.replace(object_size=context.size(self.object_size))

    def apply(self, hierarchy: Hierarchy, context: Context) -> Hierarchy:
        """Cut into a dozen pieces for each object, and merge those again, the cheapest pair of neighbors first.

        The cost is the mean relief along their border, as a multiple of the image's, times the Hellinger distance of
        their histograms, times their size in objects to the power `size_weight`. The weight is cost / (1 + cost).
        """
        partition, grid = hierarchy.partition, hierarchy.partition.grid
        unit = grid.ball_size(float(self.object_size)) / grid.pixel_size
        wanted = np.clip(_PIECES_PER_OBJECT * partition.areas.sum() // unit, _FEWEST_PIECES, _MOST_PIECES)
        # Parts of the mask never merge, so they do not count.
        below = max(len(hierarchy.weights) - int(wanted), hierarchy.contracted)
        table = hierarchy.tree.region_ids(below)[: partition.count + 1]
        borders = _borders_between(partition, table)
        if not len(borders):
            return hierarchy
        ids, ends = np.unique(table[basin_pairs(borders)], return_inverse=True)
        pieces = np.full(int(table.max()) + 1, len(ids), np.int32)
        pieces[ids] = np.arange(len(ids))
        histograms = self._histograms(hierarchy, context.intensity, pieces[table], len(ids))

        mean = partition.relief_sums.sum() / partition.areas.sum()
        totals = borders[:, TOTAL] / (border_one(partition.space, partition.offsets) * (mean or 1.0))
        looks = Looks(np.sqrt(histograms), histograms.sum(axis=1), float(unit), min(self.size_weight, _GREATEST_POWER))
        kept, costs = merge_cheapest(ends.reshape(-1, 2), totals, borders[:, LENGTH], len(ids), looks)

        finer = hierarchy.weights[:below]
        costs = np.append(finer * (costs[0] / (hierarchy.weights[below] or 1.0)), costs)
        forest = np.concatenate([hierarchy.forest[:below], borders[kept, :TOTAL]])
        return Hierarchy(partition, forest, np.maximum.accumulate(costs / (1 + costs)), contracted=hierarchy.contracted)

    def _histograms(self, hierarchy: Hierarchy, image: Intensity, pieces: Array, count: int) -> Array:
        """A row for each of `count` pieces, without the empty bins. Basins in no piece have the piece `count`."""
        bins, bin_count = _color_bins(image)
        partition, starts = hierarchy.partition, pieces * np.int32(bin_count)
        cells = MappedField(lambda basins, bins: starts[basins] + bins, partition.labels, bins, dtype=np.int32)
        histograms = label_sums(partition.space, cells, (count + 1) * bin_count - 1).reshape(count + 1, -1)[:-1]
        return np.ascontiguousarray(histograms[:, histograms.any(axis=0)], float)


def _borders_between(partition: Partition, pieces: Array) -> Array:
    """The graph of the pieces, far smaller than the basins'. Each border names the two basins at its pass."""
    labels = Cut(partition.labels, pieces)
    areas = np.bincount(pieces, partition.areas)
    borders = find_borders(
        partition.space, Labeling(labels, areas), partition.relief(), partition.offsets, partition.heights
    )
    pixels = pass_pixels(borders, partition.grid.extent, partition.offsets)
    borders[:, PAIR] = np.sort(partition.labels.take(pixels.reshape(-1)).reshape(-1, 2)).view(np.int64)[:, 0]
    return borders


def _histogram_bins(channels: Sequence[Field], ranges: Sequence[tuple[float, float, int]]) -> tuple[Field, int]:
    """Each pixel's cell in a joint histogram with (low, high, bins) for each channel, and the number of cells."""

    def cells(*parts: Array) -> Array:
        cell = np.zeros(parts[0].shape, np.int32)
        for part, (low, high, bins) in zip(parts, ranges, strict=True):
            cell *= bins
            cell += np.fmin(np.fmax((part - low) * (bins / (high - low or 1.0)), 0), bins - 1).astype(np.int32)
        return cell

    return MappedField(cells, *channels, dtype=np.int32), math.prod(bins for *_, bins in ranges)


def _color_bins(image: Intensity) -> tuple[Field, int]:
    """Each pixel's cell in a coarse histogram of up to three channels, and the number of cells."""
    low, high = image.usual_range()
    windows = (Sample.of(channel.read(image.views.box), image.space.grid.steps) for channel in image.channels)
    if not any(has_detail(window, Noise.of(window)) for window in windows):  # only the illumination would differ
        return _histogram_bins(image.channels[:1], [(0, 1, 1)])
    if image.is_color:
        hues = (-_HUE_REACH * (high - low), _HUE_REACH * (high - low), 11)
        return _histogram_bins(image.opponent(1).channels, [(low, high, 8), hues, hues])
    if len(image.channels) == 1:
        return _histogram_bins(image.channels, [(low, high, 16)])
    return _histogram_bins(image.channels[:3], [(0, 1, 10)] * len(image.channels[:3]))
