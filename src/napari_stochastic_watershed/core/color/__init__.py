"""Color classes by histogram fusion and the color watershed (Lezoray and Cardot)."""

from .histograms import PlaneHistogram
from .result import ColorSegmentation
from .segment import color_memory, segment_colors

__all__ = ["ColorSegmentation", "PlaneHistogram", "color_memory", "segment_colors"]
