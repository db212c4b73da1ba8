"""The shipped U-Net again in NumPy, with its gradients. onnxruntime, which runs it on images, has none.

Arrays are (patches, height, width, channels), so that a convolution is one product of matrices.
"""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np

from ...jit import kernel
from ...tiles.grid import Array

#: The graph's own constants: where highlights begin to be compressed, the least local deviation, and its cell.
_KNEE, _LEAST_DEVIATION, _CELL = 0.15, 0.02, 8
_LEVELS = 3


class _Node:
    """Values, and the loss's gradient with respect to them."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self.slope: Array | None = None

    def add_slope(self, slope: Array) -> None:
        self.slope = slope if self.slope is None else self.slope + slope


class Pass:
    """One pass of patches through the network, which remembers its way. Their sides are multiples of 16.

    `maps` and `sizes` are the outputs of `Network.run`, with their channels last.
    """

    def __init__(self, weights: Mapping[str, Array], flags: Array, patches: Array) -> None:
        self._weights, self._way_back = weights, list[Callable[[Mapping[str, Array]], None]]()
        told = [flags @ values for name, values in weights.items() if "MatMul" in name]
        self._input = _Node(_two_views(patches, float((flags @ weights["dark"]).item())))
        skipped = [self._convolve("stem.2", self._convolve("stem.0", self._input, stride=2))]
        for level in range(_LEVELS):
            halved = self._convolve(f"down.{level}.halve", skipped[-1], stride=2, offset=told[level])
            inner = self._convolve(f"down.{level}.block.first", halved)
            skipped.append(self._convolve(f"down.{level}.block.second", inner, plus=halved))
        decoded = [skipped.pop()]
        for level in range(_LEVELS):
            joined = self._join(self._convolve(f"up.{level}.narrow", decoded[-1], relu=False), skipped.pop())
            decoded.append(self._convolve(f"up.{level}.refine", self._convolve(f"up.{level}.mix", joined)))
        self._maps = self._convolve("maps", decoded[-1], relu=False)
        self._sizes = self._convolve("sizes", decoded[1], relu=False)
        # Each pixel of the last level holds the maps of two by two.
        squares = self._maps.values.reshape(*self._maps.values.shape[:3], -1, 2, 2)
        self.maps = squares.transpose(0, 1, 4, 2, 5, 3).reshape(*patches.shape[:3], -1)
        self.sizes = self._sizes.values

    def backward(self, maps: Array, sizes: Array, slopes: Mapping[str, Array]) -> None:
        """From the gradients of the outputs, fill in those of the weights that `slopes` has an array for. Only once."""
        count, height, width, _ = shape = self._maps.values.shape
        self._maps.slope = maps.reshape(count, height, 2, width, 2, -1).transpose(0, 1, 3, 5, 2, 4).reshape(shape)
        self._sizes.slope = sizes
        while self._way_back:
            self._way_back.pop()(slopes)

    def discard(self) -> None:
        """In place of `backward`. Its steps refer to this pass, which would otherwise wait for the collector."""
        self._way_back.clear()

    def _convolve(
        self,
        name: str,
        source: _Node,
        *,
        stride: int = 1,
        relu: bool = True,
        plus: _Node | None = None,
        offset: Array | int = 0,
    ) -> _Node:
        taps, values = self._weights[f"{name}.weight"], source.values
        (side, _, inputs, outputs), (count, height, width, _) = taps.shape, values.shape
        matrix, shape, columns = taps.reshape(-1, outputs), (count, height // stride, width // stride), values
        if side > 1:
            columns = np.empty((*shape, side, side * inputs), np.float32)
            _unfold(values.reshape(count, height, -1), stride, columns, False)
        rows = columns.reshape(-1, len(matrix))
        result = _Node((rows @ matrix).reshape(*shape, outputs))
        result.values += self._weights[f"{name}.bias"] + offset
        if plus is not None:
            result.values += plus.values
        if relu:
            np.maximum(result.values, 0, out=result.values)

        def back(slopes: Mapping[str, Array]) -> None:
            assert result.slope is not None
            slope = result.slope * (result.values > 0) if relu else result.slope
            if plus is not None:
                plus.add_slope(slope)
            slope = slope.reshape(-1, outputs)
            slopes[f"{name}.bias"][...] = np.ones(len(slope), np.float32) @ slope
            if f"{name}.weight" in slopes:
                np.matmul(rows.T, slope, out=slopes[f"{name}.weight"].reshape(matrix.shape))
            if side == 1:
                source.add_slope((slope @ matrix.T).reshape(values.shape))
            elif source is not self._input:
                np.matmul(slope, matrix.T, out=rows)
                _unfold(total := np.zeros((count, height, width * inputs), np.float32), stride, columns, True)
                source.add_slope(total.reshape(values.shape))

        self._way_back.append(back)
        return result

    def _join(self, coarse: _Node, fine: _Node) -> _Node:
        """Their sum, with each coarse pixel on four fine ones."""
        result = _Node(coarse.values.repeat(2, axis=2).repeat(2, axis=1) + fine.values)

        def back(_: Mapping[str, Array]) -> None:
            assert result.slope is not None
            fine.add_slope(result.slope)
            rows = result.slope[:, ::2] + result.slope[:, 1::2]
            coarse.add_slope(rows[:, :, ::2] + rows[:, :, 1::2])

        self._way_back.append(back)
        return result


def _two_views(patches: Array, dark: float) -> Array:
    """The patches with their highlights compressed, and that again relative to its local mean and deviation."""
    planes = np.ascontiguousarray(patches.transpose(3, 0, 1, 2))
    planes = planes / np.sqrt(np.sqrt(planes * planes + _KNEE**2)) * (1 - 2 * dark) + dark
    (pool_y, spread_y), (pool_x, spread_x) = map(_cells, planes.shape[2:])
    mean, square = (pool_y @ own @ pool_x.T for own in (planes, planes * planes))
    deviation = np.sqrt(np.maximum(square - mean * mean, 0) + _LEAST_DEVIATION**2)
    mean, deviation = (spread_y @ own @ spread_x.T for own in (mean, deviation))
    return np.stack([*(2 * planes - 1), *((planes - mean) / deviation)], axis=-1)


@cache
def _cells(length: int) -> tuple[Array, Array]:
    """Matrices for one axis: from pixels to the mean of each cell and its neighbors, and linearly back."""
    pixels, cells = np.arange(length), np.arange(length // _CELL)
    near = abs(pixels // _CELL - cells[:, None]) <= 1
    places = ((pixels + 0.5) / _CELL - 0.5).clip(0, cells[-1])
    spread = np.maximum(1 - abs(places[:, None] - cells), 0)
    return (near / near.sum(axis=1, keepdims=True)).astype(np.float32), spread.astype(np.float32)


@kernel
def _unfold(values: Array, stride: int, columns: Array, backward: bool) -> None:
    """Copy each output pixel's window, with 0 beyond the patch; or `backward`, add it to where it came from.

    A row of a window is one run in a row of `values`.
    """
    count, height, width, side, run = columns.shape
    margin, inputs, pixels, windows = (side - 1) // 2, run // side, values.reshape(-1), columns.reshape(-1)
    at = np.uint64(0)
    for patch in range(count):
        for y in range(height):
            for x in range(width):
                left = (x * stride - margin) * inputs
                for row in range(y * stride - margin, y * stride - margin + side):
                    first, last = max(-left, 0), min(values.shape[2] - left, run) * (0 <= row < values.shape[1])
                    start = np.uint64((patch * values.shape[1] + row) * values.shape[2] + left + first)
                    inside, length = at + np.uint64(first), np.uint64(max(last - first, 0))
                    if backward:
                        for i in range(length):
                            pixels[start + i] += windows[inside + i]
                    else:
                        for i in range(np.uint64(run * (last - first < run))):
                            windows[at + i] = 0
                        for i in range(length):
                            windows[inside + i] = pixels[start + i]
                    at += np.uint64(run)
