"""Runs the core block by block, on dask, for images larger than memory."""

from ..core.lazy import LazyImage
from .driver import Blocks, BlockSpace

__all__ = ["BlockSpace", "Blocks", "LazyImage"]
