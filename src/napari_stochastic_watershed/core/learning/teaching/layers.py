"""The shipped network's weights as arrays: read from its ONNX file, and written back with changes."""

from functools import cache

import numpy as np

from ...tiles.grid import Array
from ..network import NetworkName, network_file
from ..onnx_file import initializers

#: Larger kernels hold what the network knows of shapes, and stay. Teaching them too scored no better.
_LARGEST_TAUGHT = 15_000


class Layers:
    """All weights by name. Those that can be taught are also one vector, in the file's order."""

    def __init__(self, file: bytes) -> None:
        self._file, self._stored = file, dict(initializers(file))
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
