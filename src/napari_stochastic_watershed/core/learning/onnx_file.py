"""Finding things in an ONNX file without the `onnx` package, which is many times the size of the network."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..tiles.grid import Array

#: Field numbers in ONNX's protocol buffers: of a model, a graph, a node, a tensor and an output.
_GRAPH = 7
_NODE, _NO_MEANING, _INITIALIZER, _OUTPUT = 1, 3, 5, 12
_NODE_INPUT, _NODE_OUTPUT = 1, 2
_DIMS, _TENSOR_NAME, _RAW_DATA = 1, 8, 9
_OUTPUT_NAME = 1
_VARINT, _BYTES = 0, 2


class _Value(NamedTuple):
    key: int  #: where its field's number stands
    start: int
    stop: int


class StoredWeights(NamedTuple):
    shape: tuple[int, ...]
    #: In the file.
    offset: int

    def view(self, file: bytes | bytearray) -> Array:
        """Kernels come as (y, x, inputs, outputs), which suits pixels that hold their channels together."""
        values = np.frombuffer(file, "<f4", math.prod(self.shape), self.offset).reshape(self.shape)
        return values.transpose(2, 3, 1, 0) if values.ndim == 4 else values


def initializers(file: bytes) -> Iterator[tuple[str, StoredWeights]]:
    for tensor in _graph(file)[_INITIALIZER]:
        own = _fields(file, tensor)
        shape = tuple(_varint(file, side.start)[0] for side in own[_DIMS])
        yield _names(file, tensor, _TENSOR_NAME)[0], StoredWeights(shape, own[_RAW_DATA][0].start)


def only_for(file: bytes, output: str) -> bytes:
    """Without the nodes that one output does not need, which onnxruntime would run all the same."""
    graph, needed, pruned = _graph(file), {output}, bytearray(file)
    dropped = [own for own in graph[_OUTPUT] if _names(file, own, _OUTPUT_NAME) != [output]]
    for node in reversed(graph[_NODE]):
        if needed.isdisjoint(_names(file, node, _NODE_OUTPUT)):
            dropped.append(node)
        else:
            needed.update(_names(file, node, _NODE_INPUT))
    for value in dropped:  # readers pass over a field that they do not know, so no length has to change
        pruned[value.key] = _NO_MEANING << 3 | _BYTES
    return bytes(pruned)


def _graph(file: bytes) -> dict[int, list[_Value]]:
    (graph,) = _fields(file, _Value(0, 0, len(file)))[_GRAPH]
    return _fields(file, graph)


def _names(file: bytes, message: _Value, field: int) -> list[str]:
    return [file[start:stop].decode() for _, start, stop in _fields(file, message).get(field, ())]


def _fields(file: bytes, message: _Value) -> dict[int, list[_Value]]:
    """Where the values of each field lie. These messages hold only integers and runs of bytes."""
    fields, at = dict[int, list[_Value]](), message.start
    while at < message.stop:
        key, start = _varint(file, at)
        assert key & 7 in (_VARINT, _BYTES)
        length, stop = _varint(file, start)
        if key & 7 == _BYTES:
            start, stop = stop, stop + length
        fields.setdefault(key >> 3, []).append(_Value(at, start, stop))
        at = stop
    return fields


def _varint(file: bytes, start: int) -> tuple[int, int]:
    """The number, and where it ends."""
    end = next(at for at in range(start, len(file)) if file[at] < 128) + 1
    return sum((byte & 127) << 7 * place for place, byte in enumerate(file[start:end])), end
