"""What was taught, as one immutable value that is quick to hash and compare."""

import hashlib
from typing import Any, Self

import numpy as np

from ...feedback import InputError
from ...tiles.grid import Array
from ..network import NetworkName
from .layers import layers_of

#: Changes are whole multiples of one over this, so that most take a digit or two in a file.
STEPS = 256
#: No teaching comes near these: the largest change, and the root of the mean square.
_LARGEST, _LARGEST_MEAN = 32 * STEPS, STEPS // 2
#: What a float holds exactly.
_LARGEST_PLACE = 2**53
WAY_ON = "Take an undamaged copy of the recipe, or teach it again."


class Weights:
    """`changes` are added to the shipped weights.

    `seen` lists the objects that taught them, in pairs: a checksum of the image, and a flat position in the object, or
    -1 for all of that image.
    """

    __slots__ = ("_digest", "changes", "seen")

    def __init__(self, changes: Any, seen: Any = ()) -> None:
        self.changes = _whole_numbers(changes, "changes", -_LARGEST, _LARGEST, np.int16)
        self.seen = _whole_numbers(seen, "seen", -1, _LARGEST_PLACE, np.int64)
        if len(self.seen) % 2:
            raise InputError(f"The taught `seen` are not pairs of numbers. {WAY_ON}")
        if np.square(self.changes, dtype=float).sum() > _LARGEST_MEAN**2 * len(self.changes):
            raise InputError(f"The taught weights are far larger than teaching makes them. {WAY_ON}")
        self._digest = hashlib.sha256(self.changes.tobytes()).digest() + hashlib.sha256(self.seen.tobytes()).digest()

    @classmethod
    def of(cls, name: NetworkName, vector: Array, seen: Any = ()) -> Self:
        return cls(np.rint((vector - layers_of(name).vector) * STEPS).clip(-_LARGEST, _LARGEST), np.ravel(seen))

    @classmethod
    def checked(cls, given: Any) -> Self:
        """From itself, or from a file's table."""
        if isinstance(given, cls):
            return given
        if not (isinstance(given, dict) and {"changes"} <= given.keys() <= {"changes", "seen"}):
            raise InputError(f"The taught weights are not a table of `changes` and `seen`. {WAY_ON}")
        return cls(**given)

    def table(self) -> dict[str, list[int]]:
        return {"seen": self.seen.tolist(), "changes": self.changes.tolist()}

    def vector(self, name: NetworkName) -> Array:
        return layers_of(name).vector + self.changes / np.float32(STEPS)

    def applied_to(self, name: NetworkName) -> bytes:
        return layers_of(name).file_with(self.vector(name))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Weights) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.changes, self.seen)

    def __repr__(self) -> str:
        return f"<{len(self.changes):,} taught weights, {self._digest.hex()[:8]}>"


def _whole_numbers(given: Any, name: str, least: int, most: int, dtype: type) -> Array:
    """As a read-only array."""
    is_plain = isinstance(given, list | tuple) and set(map(type, given)) <= {int, float}
    values = np.asarray(given if is_plain or isinstance(given, np.ndarray) else None)
    is_list = values.ndim == 1 and values.dtype.kind in "iuf"
    if not (is_list and np.all((least <= values) & (values <= most) & (values == np.floor(values)))):
        raise InputError(f"The taught `{name}` are not a list of whole numbers from {least} to {most}. {WAY_ON}")
    return np.frombuffer(values.astype(dtype).tobytes(), dtype)
