"""Teaching a recipe by labeled examples.

survey → windows → truths → course (what the network learns from) → scoring → levels → teaching
"""

from .api import fit, fit_examples
from .doubt import next_example
from .examples import Example, marked_boxes, read_examples
from .outcome import Fit

__all__ = ["Example", "Fit", "fit", "fit_examples", "marked_boxes", "next_example", "read_examples"]
