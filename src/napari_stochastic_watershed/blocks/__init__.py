"""Runs the core block by block, on dask, for images larger than memory."""

from ..core.tiles.lazy import LazyImage
from .driver import Blocks, BlockSpace

__all__ = ["BlockSpace", "Blocks", "LazyImage"]
