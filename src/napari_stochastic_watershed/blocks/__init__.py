"""Runs the core block by block, on dask, for images larger than memory."""

from .driver import Blocks, BlockSpace, LazyImage

__all__ = ["BlockSpace", "Blocks", "LazyImage"]
