"""Where an array lies in the viewer's world."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from napari.utils.transforms import Affine

from ...core.tiles.grid import Array
from ...io.units import unit_symbol

#: The events of a layer after which it lies elsewhere.
MOVES = ("scale", "translate", "rotate", "shear", "affine", "units")


@dataclass(frozen=True, eq=False)
class Placement:
    """A copy of a layer's spatial properties, which any thread may use. `rotate`, `shear` and `affine` are matrices."""

    scale: Array
    translate: Array
    rotate: Array
    shear: Array
    affine: Array
    units: tuple[Any, ...]
    axis_labels: tuple[str, ...]

    @classmethod
    def of(cls, layer: Layer) -> "Placement":
        shear = np.array(layer.shear, float)
        if shear.ndim == 1:
            shear, upper = np.eye(layer.ndim), shear
            shear[np.triu_indices(layer.ndim, 1)] = upper
        copies = (np.array(values, float) for values in (layer.scale, layer.translate, layer.rotate))
        scale, translate, rotate = copies
        affine = np.array(layer.affine.affine_matrix)
        return cls(scale, translate, rotate, shear, affine, tuple(layer.units), tuple(layer.axis_labels))

    @property
    def ndim(self) -> int:
        return len(self.scale)

    def properties(self) -> dict[str, Any]:
        """As the arguments of a new layer."""
        names = ("scale", "translate", "rotate", "shear", "units", "axis_labels")
        return {"affine": Affine(affine_matrix=self.affine), **{name: getattr(self, name) for name in names}}

    def apply_to(self, layer: Layer) -> None:
        for name, value in self.properties().items():
            setattr(layer, name, value)

    def same_as(self, other: "Placement") -> bool:
        return self.units == other.units and np.allclose(self._matrix, other._matrix, rtol=1e-9, atol=0)

    def ends(self, other: "Placement") -> bool:
        """Whether it is the same as the other's last axes."""
        return self.same_as(other) if self.ndim >= other.ndim else self.ends(other.without_first_axis())

    def resampled(self, first: Sequence[float], steps: Sequence[float]) -> "Placement":
        """For an array whose pixel `i` lies on this one's `first + steps * i`."""
        return replace(self, scale=self.scale * steps, translate=self._linear @ first + self.translate)

    def without_first_axis(self) -> "Placement":
        vectors = {name: getattr(self, name)[1:] for name in ("scale", "translate", "units", "axis_labels")}
        return replace(self, **vectors, **{name: getattr(self, name)[1:, 1:] for name in ("rotate", "shear", "affine")})

    def spacing(self, axes: Sequence[int]) -> tuple[float, ...]:
        """The length of a pixel along these axes, in the unit of the last one."""
        lengths = np.linalg.norm(self._matrix[:-1, :-1], axis=0)
        factors = (_factor(self.units[axis], self.units[axes[-1]]) for axis in axes)
        return tuple(float(f"{lengths[axis] * factor:.12g}") for axis, factor in zip(axes, factors, strict=True))

    def unit(self, axis: int) -> str | None:
        return unit_symbol(str(self.units[axis]))

    def to_world(self, pixels: Any, units: Sequence[Any] | None = None) -> Array:
        """From rows of pixel coordinates. `units` are the world's, if the viewer converts units."""
        return (np.asarray(pixels) @ self._matrix[:-1, :-1].T + self._matrix[:-1, -1]) * self._factors(units)

    def to_pixels(self, world: Any, units: Sequence[Any] | None = None) -> Array:
        """The inverse of `to_world`. Layers share the world's last axes, so surplus first ones are left out."""
        own = np.asarray(world, float)[..., -self.ndim :] / self._factors(units)
        return (own - self._matrix[:-1, -1]) @ np.linalg.inv(self._matrix[:-1, :-1]).T

    def _factors(self, units: Sequence[Any] | None) -> Array:
        return np.ones(self.ndim) if units is None else np.array(list(map(_factor, self.units, units[-self.ndim :])))

    @property
    def _linear(self) -> Array:
        return self.rotate @ self.shear * self.scale

    @cached_property
    def _matrix(self) -> Array:
        physical = np.eye(self.ndim + 1)
        physical[:-1, :-1], physical[:-1, -1] = self._linear, self.translate
        return self.affine @ physical


def world_units(viewer: ViewerModel) -> Sequence[Any] | None:
    """The units into which the viewer converts all layers; None where their units clash, and it converts nothing."""
    return viewer.layers.extent.units


def zoom_on_pixels(viewer: ViewerModel, placement: Placement) -> float:
    """The screen pixels that one pixel takes along its last axis."""
    ends = placement.to_world(np.outer([0, 1], np.eye(placement.ndim)[-1]), world_units(viewer))
    return float(viewer.scene.camera.zoom * np.linalg.norm(ends[1] - ends[0]))


@cache
def _factor(unit: Any, target: Any) -> float:
    return float((1 * unit).to(target).magnitude) if unit.is_compatible_with(target) else 1.0


def calibrate(viewer: ViewerModel, image: Layer, scale: Sequence[float], units: Sequence[Any]) -> None:
    """Give a pixel size to a layer and to those that lie on it pixel for pixel. The view stays on the same pixels."""
    before, dims, camera = Placement.of(image), viewer.dims, viewer.scene.camera
    center = np.array(dims.point)
    center[list(dims.displayed)] = camera.center[-len(dims.displayed) :]
    pixels, zoom = before.to_pixels([dims.point, center], world_units(viewer)), zoom_on_pixels(viewer, before)
    for layer in [layer for layer in viewer.layers if Placement.of(layer).ends(before)]:
        layer.translate = layer.translate * scale[-layer.ndim :] / layer.scale
        layer.scale, layer.units = scale[-layer.ndim :], units[-layer.ndim :]
    after, axes = Placement.of(image), range(dims.ndim - image.ndim, dims.ndim)
    point, center[axes] = after.to_world(pixels, world_units(viewer))
    dims.set_point(axes, point)
    camera.center, camera.zoom = tuple(center[list(dims.displayed)]), camera.zoom * zoom / zoom_on_pixels(viewer, after)
