"""A recipe's region, shown and edited as a shapes layer."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from napari.components import ViewerModel
from napari.layers import Shapes
from napari.utils.events import Event

from ...core.region import Region
from ...io.stored import UNKNOWN
from ..layers.image import LayerImage
from ..layers.placement import Placement, world_units
from .work import Work

_DIGITS = 2
PREVIEW_NAME = "preview area"


def shapes_layer(whole: LayerImage, name: str, mode: str, viewer: ViewerModel) -> Shapes:
    """An empty one that lies on the image, ready to draw in."""
    style = {"face_color": "transparent", "edge_color": "#f59e0b", "edge_width": max(whole.spatial_shape) / 250}
    layer = Shapes(ndim=len(whole.shape), name=name, opacity=1.0, **style, **whole.placement.properties())
    viewer.add_layer(layer)
    layer.mode = mode
    return layer


class RegionLayer:
    """Keeps one layer and the region of a dock's work alike, whichever of them changes."""

    def __init__(self) -> None:
        self.layer: Any = None
        self._is_ours, self._work, self._known = False, cast(Any, None), cast(Any, None)

    def follow(self, work: Work) -> None:
        region, is_new = work.recipe.mask, work is not self._work
        if not isinstance(region, Region) or work.choice is None or UNKNOWN in work.choice.roles:
            return self._let_go(work)
        if self.layer is not None and self.layer not in work.viewer.layers:
            self._let_go(work)
            return None if is_new else work.change(work.recipe.replace(mask=None))
        known, self._work, self._known = self._known, work, (region, work.choice.level)
        drawn = [own for own in work.viewer.layers if isinstance(own, Shapes) and own.name != PREVIEW_NAME]
        if self.layer is None and drawn and region == Region():
            self.layer, self._is_ours = drawn[-1], False
            self.layer.events.data.connect(self._edited)
            self._read()
        elif self.layer is None or is_new or known[0] != region:
            self._draw(work, region)
        elif known != self._known:  # the same shapes are other pixels at another resolution
            self._read()
        return None

    def _whole(self) -> LayerImage:
        return LayerImage(replace(self._work.choice, box=None))

    def _let_go(self, work: Work) -> None:
        layer, self.layer = self.layer, None
        if layer is not None:
            layer.events.data.disconnect(self._edited)
            if self._is_ours and layer in work.viewer.layers:
                work.viewer.layers.remove(layer)

    def _draw(self, work: Work, region: Region) -> None:
        self._let_go(work)
        whole, viewer = self._whole(), work.viewer
        self.layer = shapes_layer(whole, "region", "add_ellipse" if region == Region() else "pan_zoom", viewer)
        self._is_ours = True
        here = whole.placement.to_pixels(viewer.dims.point, world_units(viewer)).round()
        boxes = [own[0] + np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) @ own[1:] for own in region.half_axes()]
        for kind, outlines in ("polygon", [np.reshape(own, (-1, 2)) for own in region.polygons]), ("ellipse", boxes):
            for outline in outlines:
                corners = np.tile(here, (len(outline), 1))
                corners[:, whole.space_axes[-2:]] = outline
                self.layer.add(corners, shape_type=kind)
        self.layer.events.data.connect(self._edited)

    def _edited(self, event: Event) -> None:
        if event.action in ("added", "changed", "removed"):
            self._work.runner.post(self._read)  # only once napari has finished with the shape

    def _read(self) -> None:
        work, layer = self._work, self.layer
        if layer is None or work.choice.layer not in work.viewer.layers:
            return
        whole, units, polygons, ellipses = self._whole(), world_units(work.viewer), list[Any](), list[Any]()
        for kind, corners in zip(layer.shape_type, layer.data, strict=True):
            world = np.tile(work.viewer.dims.point, (len(corners), 1))
            world[:, -layer.ndim :] = Placement.of(layer).to_world(corners, units)
            pixels = whole.placement.to_pixels(world, units)[:, whole.space_axes[-2:]]
            if kind == "ellipse":
                pixels = np.array([pixels.mean(axis=0), (pixels[3] - pixels[0]) / 2, (pixels[1] - pixels[0]) / 2])
            if len(pixels) > 2:
                (ellipses if kind == "ellipse" else polygons).append(pixels.round(_DIGITS).ravel().tolist())
        self._known = (region := Region(polygons=polygons, ellipses=ellipses)), work.choice.level
        with work.status.reporting():
            work.change(work.recipe.replace(mask=region))
