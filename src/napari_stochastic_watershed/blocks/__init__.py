"""Runs the core block by block, on dask, for images larger than memory."""
