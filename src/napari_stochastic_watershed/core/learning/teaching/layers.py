"""The shipped network's weights as arrays: read from its ONNX file, and written back with changes."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from ...tiles.grid import Array
from ..network import NetworkName, network_file

#: Larger kernels hold what the network knows of shapes, and stay. Teaching them too scored no better.
_LARGEST_TAUGHT = 15_000
#: Field numbers in ONNX's protocol buffers.
_GRAPH, _INITIALIZER, _DIMS, _NAME, _RAW_DATA = 7, 5, 1, 8, 9
_VARINT, _BYTES = 0, 2


class _Stored(NamedTuple):
    shape: tuple[int, ...]
    #: In the file.
    offset: int

    def view(self, file: bytes | bytearray) -> Array:
        """Kernels come as (y, x, inputs, outputs), which suits pixels that hold their channels together."""
        values = np.frombuffer(file, "<f4", math.prod(self.shape), self.offset).reshape(self.shape)
        return values.transpose(2, 3, 1, 0) if values.ndim == 4 else values


class Layers:
    """All weights by name. Those that can be taught are also one vector, in the file's order."""

    def __init__(self, file: bytes) -> None:
        self._file, self._stored = file, dict(_initializers(file))
        self.shipped = {name: np.array(own.view(file), np.float32, order="C") for name, own in self._stored.items()}
        self._taught = [
            name
            for name, values in self.shipped.items()
            if name.endswith((".weight", ".bias")) and values.size <= _LARGEST_TAUGHT
        ]
        self.vector = np.concatenate([self.shipped[name].ravel() for name in self._taught])

    def split(self, vector: Array) -> dict[str, Array]:
        """Views of a vector's part for each layer that can be taught."""
        parts = np.split(vector, np.cumsum([self.shipped[name].size for name in self._taught]))
        return {name: part.reshape(self.shipped[name].shape) for name, part in zip(self._taught, parts, strict=False)}

    def file_with(self, vector: Array) -> bytes:
        """No length changes, so the numbers are overwritten in place."""
        file = bytearray(self._file)
        for name, values in self.split(vector).items():
            self._stored[name].view(file)[...] = values
        return bytes(file)


@cache
def layers_of(name: NetworkName) -> Layers:
    return Layers(network_file(name))


def _initializers(file: bytes) -> Iterator[tuple[str, _Stored]]:
    (graph,) = _fields(file, slice(0, len(file)))[_GRAPH]
    for tensor in _fields(file, graph)[_INITIALIZER]:
        own = _fields(file, tensor)
        shape = tuple(_varint(file, side.start)[0] for side in own[_DIMS])
        yield file[own[_NAME][0]].decode(), _Stored(shape, own[_RAW_DATA][0].start)


def _fields(file: bytes, message: slice) -> dict[int, list[slice]]:
    """Where the values of each field lie. These messages hold only integers and runs of bytes."""
    fields, at = dict[int, list[slice]](), message.start
    while at < message.stop:
        key, start = _varint(file, at)
        assert key & 7 in (_VARINT, _BYTES)
        length, at = _varint(file, start)
        if key & 7 == _BYTES:
            start, at = at, at + length
        fields.setdefault(key >> 3, []).append(slice(start, at))
    return fields


def _varint(file: bytes, start: int) -> tuple[int, int]:
    """The number, and where it ends."""
    end = next(at for at in range(start, len(file)) if file[at] < 128) + 1
    return sum((byte & 127) << 7 * place for place, byte in enumerate(file[start:end])), end
