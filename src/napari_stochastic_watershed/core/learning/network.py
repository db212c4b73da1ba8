"""The shipped networks, and what they can be told that an image shows."""

import threading
from functools import lru_cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from ..feedback import InputError
from ..tiles.grid import Array
from .onnx_file import only_for

#: A network's weights and the numbers in this folder never change, so that a stored recipe keeps its labels.
NetworkName = Literal["outlines-1"]
SubjectName = Literal["nuclei", "stained-nuclei", "bright-membranes", "dark-membranes", "cells"]
#: In pixels: beyond which the network sees next to nothing, and of what its input's sides are multiples.
HALO, ALIGNMENT = 48, 16
_FLAGS, _SECTION_FLAG = 7, 6
_loading = threading.Lock()
#: What each says that an image shows.
SUBJECT_TITLES: dict[str, str] = {
    "nuclei": "Bright nuclei or spots",
    "stained-nuclei": "Dark, stained nuclei",
    "cells": "Cells, stained cytoplasm",
    "bright-membranes": "Cells, bright membranes",
    "dark-membranes": "Cells, dark membranes",
}


class Subject(NamedTuple):
    """Sizes are diameters in pixels."""

    flag: int
    #: What the network's estimate of sizes refers to.
    trained_size: float
    #: The image is scaled so that its objects are this large.
    working_size: float
    #: The relief is this much contour, and for the rest nearness to the outline.
    contour_share: float
    #: Added to the foreground's logit.
    bias: float
    #: The quantile that stands in for missing pixels: that of empty space.
    blank: float
    #: Whether the network knows its sections through stacks.
    has_sections: bool
    #: Clumps and glands look like objects from afar, so votes on the size count by this power of the zoom.
    fine_preference: float = 0.5
    #: In a stack a contour has more places to be weak, so the relief is made this much steeper.
    stack_gain: float = 1.6
    #: The working size may grow by this factor: in a stack, where most sections show less than an object's full width;
    #: and for large objects, where that costs little and keeps smaller ones in sight.
    most_detail: float = 1.0
    #: The range spans at least this share of the light, so that empty glass is not stretched into a texture.
    least_absorbed: float = 0.0


SUBJECTS: dict[SubjectName, Subject] = {
    "nuclei": Subject(0, 18, 15, 0.4, 0.0, 0.15, True, most_detail=1.4),
    "stained-nuclei": Subject(1, 18, 19, 0.4, 0.0, 0.85, False, fine_preference=2.2, least_absorbed=0.2),
    "bright-membranes": Subject(2, 26, 35, 0.6, 1.5, 0.3, True, stack_gain=2.6),
    "dark-membranes": Subject(3, 26, 24, 0.72, 3.5, 0.7, True, stack_gain=2.6),
    "cells": Subject(4, 26, 30, 0.4, 0.0, 0.05, False),
}


class Changes(Protocol):
    """What was taught."""

    def applied_to(self, name: NetworkName) -> bytes:
        """The ONNX file of the changed network."""

    def __hash__(self) -> int: ...


class Network(NamedTuple):
    """A network that has been told what it looks at."""

    name: NetworkName
    subject: Subject
    in_stack: bool
    changes: Changes | None = None

    @property
    def flags(self) -> Array:
        flags = np.zeros((1, _FLAGS), np.float32)
        flags[0, self.subject.flag], flags[0, _SECTION_FLAG] = 1, self.in_stack and self.subject.has_sections
        return flags

    def run(self, plane: Array, output: str) -> Array:
        """From (1 or 3, height, width) in about 0..1. An output may be coarser than the plane, and then covers it.

        "maps" holds the logits of foreground, contour and depth; "sizes" a logit for objects near the trained size,
        and by how many octaves they miss it.
        """
        _, height, width = plane.shape
        padded = np.pad(plane, [(0, 0), (0, -height % ALIGNMENT), (0, -width % ALIGNMENT)], "symmetric")
        with _loading:
            session = _session(self.name, self.changes, output)
        ((result,),) = session.run([output], {"image": padded[None], "flags": self.flags})
        step = padded.shape[1] // result.shape[1]
        return result[:, : -(-height // step), : -(-width // step)]

    def maps(self, plane: Array) -> Array:
        return self.run(plane, "maps")


def network_file(name: NetworkName) -> bytes:
    return (files(__package__) / "networks" / f"{name}.onnx").read_bytes()


@lru_cache(8)  # two outputs each: teaching compares the shipped network with up to three of its own
def _session(name: NetworkName, changes: Changes | None, output: str) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise InputError(
            f"onnxruntime does not load: {error}. On Windows, PyQt5 brings a runtime that is too old for it: install "
            "this package's `pyqt` extra. Until then, the fast presets work without it."
        ) from error
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # patches run side by side
    options.log_severity_level = 3  # errors; it would warn of the weights that pruning leaves unused
    weights = only_for(network_file(name) if changes is None else changes.applied_to(name), output)
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
