"""What a color segmentation returns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..tiles.grid import Array
from .fusion import concordance
from .histograms import PlaneHistogram


@dataclass(frozen=True, eq=False, repr=False)
class ColorSegmentation:
    """The classes of an image, and the stages that led to them. Row k − 1 of a table describes class k.

    Attributes
    ----------
    labels : int32 array of the image's spatial shape
        Classes from 1; 0 outside the mask.
    seeds : int32 array of the same shape
        The pixels from which the classes grew; 0 elsewhere.
    colors : (classes, channels) array
        Each class's mean, in the image's own channels and units. NaN for a number that the markers skip.
    shares : (classes,) array
        Each class's share of the labeled area.
    histograms : tuple of PlaneHistogram
        One for each plane of the color space.
    alphas : array
        The α of each iteration of the growth.
    sigma : float
        The smoothing under which the seeds were found, in the units of the spacing.
    found : int
        The number of classes that were found, without those that markers added.
    """

    labels: Array
    seeds: Array
    colors: Array
    shares: Array
    histograms: tuple[PlaneHistogram, ...]
    alphas: Array
    sigma: float
    found: int
    _intervals: Array
    _inside: Array | None

    @property
    def classes(self) -> int:
        return len(self.shares)

    @property
    def mean_alpha(self) -> float:
        return float(np.mean(self.alphas))

    @cached_property
    def concordance(self) -> Array:
        """One label for each combination of the planes' intervals that occurs; 0 outside the mask."""
        return concordance(self._intervals, self._inside).reshape(self.labels.shape)

    def __repr__(self) -> str:
        return f"ColorSegmentation(shape={self.labels.shape}, shares={self.shares.round(3).tolist()})"
