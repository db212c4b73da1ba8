"""Fitting a recipe to labeled examples."""

from .examples import Example, read_examples
from .search import Fit, fit, fit_examples

__all__ = ["Example", "Fit", "fit", "fit_examples", "read_examples"]
