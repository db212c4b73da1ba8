"""Running a network over an image or a stack, at the scale that it knows."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..feedback import InputError, stage
from ..filters.resampling import resized, resized_array
from ..tiles.fields import Field, MappedField, relative, widen
from ..tiles.grid import Array, Grid, Triple
from ..tiles.space import Space
from .network import ALIGNMENT, HALO, Network

#: By the number of axes. Beyond it, enlarging shows nothing new.
LARGEST_ZOOM = (4.0, 4.0, 4.0, 3.0)
#: Each view of a stack cuts an object so many times. With fewer planes than the second, side views show nothing.
_SECTIONS_PER_OBJECT, _LEAST_PLANES = 8, 4
#: Objects count as large from this multiple of the working size on.
_LARGE = 1.4
#: Patches depend on the image alone, so that neither threads nor blocks change a single bit.
_PATCH_SIDE, _PATCH_PIXELS = 768, 1 << 19
#: Logits are stored in steps of one over this.
_STEPS = 1024
_LOGITS = np.dtype([(name, np.int16) for name in ("foreground", "contour", "depth")])


class Prediction(NamedTuple):
    """On a grid that is nowhere finer than the image's."""

    space: Space
    relief: Field
    #: A logit.
    foreground: Field


def working_extent(grid: Grid, size: float, working_size: float) -> Triple:
    """The extent at which objects of `size` are `working_size` pixels across along every axis."""
    pixel = max(size / working_size, grid.finest_step / LARGEST_ZOOM[grid.ndim])
    lengths = zip(grid.extent, grid.finite_steps, strict=True)
    return tuple(max(round(length * step / pixel), 2) if length > 1 else 1 for length, step in lengths)


def view_axes(extent: Triple) -> list[int]:
    """The kernel axes across which the image is cut into planes."""
    viable = [axis for axis in range(3) if min(np.delete(extent, axis)) >= _LEAST_PLANES]
    return viable or [int(np.argmin(extent))]


def predict(space: Space, channels: Sequence[Field], network: Network, size: float) -> Prediction:
    """A stack is seen from up to three sides, whose logits are averaged."""
    grid, subject = space.grid, network.subject
    detail = math.inf if grid.ndim == 3 else math.sqrt(size / grid.finest_step / (_LARGE * subject.working_size))
    working = working_extent(grid, size, subject.working_size * min(max(detail, 1), subject.most_detail))
    common = space.resized(tuple(map(min, grid.extent, working)))
    views, extent = list[Field](), common.grid.extent
    if len(axes := view_axes(grid.extent)) > 1:  # side views would read the user's chunks many times over
        channels = [common.keep(resized(channel, extent)) for channel in channels]
    for axis in axes:
        count = min(math.ceil(grid.extent[axis] * grid.finite_steps[axis] / size * _SECTIONS_PER_OBJECT), extent[axis])
        sections = *extent[:axis], max(count, min(2, extent[axis])), *extent[axis + 1 :]
        with stage("Running the network"):
            views.append(
                _in_patches(space, [resized(channel, sections) for channel in channels], network, axis, working)
            )

    def mean_of(name: str) -> Field:
        own = [resized(MappedField(lambda logits: logits[name], view, dtype=np.float32), extent) for view in views]
        return MappedField(lambda *each: sum(each[1:], each[0]) / (_STEPS * len(each)), *own, dtype=np.float32)

    mix = partial(_relief, subject.contour_share, subject.stack_gain if grid.ndim == 3 else 1.0)
    relief = common.compute(mix, mean_of("contour"), mean_of("depth"), dtype=np.float32)
    return Prediction(common, relief, common.keep(mean_of("foreground")))


def _relief(contour_share: float, top: float, contour: Array, depth: Array) -> Array:
    """From logits to 0..top."""
    return top * contour_share / (1 + np.exp(-contour)) + top * (1 - contour_share) / (1 + np.exp(depth))


def _in_patches(space: Space, channels: Sequence[Field], network: Network, axis: int, working: Triple) -> Field:
    """Where `working` is finer than the channels, one plane at a time is enlarged, so that memory follows the image."""
    extent = channels[0].extent
    zooms = np.where(np.arange(3) == axis, 1, np.divide(working, extent))
    sides = [
        math.ceil(length / math.ceil(length * zoom / _PATCH_SIDE)) for length, zoom in zip(extent, zooms, strict=True)
    ]
    sides = [ALIGNMENT * math.ceil(side / ALIGNMENT) for side in sides]
    sides[axis] = max(1, int(_PATCH_PIXELS * sides[axis] / math.prod(sides * zooms)))
    patches = space.resized(extent, sides)
    halo = tuple(math.ceil(HALO / zooms[own]) * (own != axis) for own in range(3))
    tiles = patches.tiles

    def fill(tile: int, out: Array) -> None:
        outer = widen(tiles[tile], halo, extent)
        planes = np.moveaxis(np.array([channel.read(outer) for channel in channels]), axis + 1, 0)
        rows, columns = (side for own, side in enumerate(relative(tiles[tile], outer)) if own != axis)
        enlarged = np.rint(planes.shape[2:] * np.delete(zooms, axis)).astype(int).tolist()
        for plane, result in zip(planes, np.moveaxis(out, axis, 0), strict=True):
            if not np.isfinite(maps := network.maps(resized_array(plane, (len(plane), *enlarged)))).all():
                raise InputError("The network gives no finite result. If the recipe was taught, teach it again.")
            maps = resized_array(maps, (len(maps), *plane.shape[1:]))
            maps[0] += network.subject.bias
            for name, logits in zip(_LOGITS.names or (), maps, strict=True):
                result[name] = np.rint(logits[rows, columns] * _STEPS).clip(-32767, 32767)

    return patches.fill(_LOGITS, fill)[0]
