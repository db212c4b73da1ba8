"""Hierarchical watershed segmentation with closed-form stochastic contour strengths."""

import lazy_loader

# Names load on first use, from __init__.pyi, so that the command starts without numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
