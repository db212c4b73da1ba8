"""A rectangle that the user draws, to try settings on a part of a large image."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from napari.utils.events import Event

from ...core.feedback import InputError
from ...core.levels import Regions
from ...core.tiles.fields import Box, box_shape
from ...io.record import SPACE
from ..layers.placement import Placement, world_units
from .region import PREVIEW_NAME, shapes_layer
from .work import Work


class Preview:
    """A shapes layer that holds only the last shape drawn, and crops the work to it."""

    def __init__(self, work: Work, start: Callable[[], None]) -> None:
        if work.viewer.dims.ndisplay == 3:
            raise InputError("A rectangle is drawn in a slice. Switch to the 2D view first.")
        self.work, self._start, self._was_running, self._whole = work, start, work.is_running, work.read()
        self.layer = shapes_layer(self._whole, PREVIEW_NAME, "add_rectangle", work.viewer)
        self.layer.events.data.connect(self._edited)

    def close(self) -> None:
        self.layer.events.data.disconnect(self._edited)
        if self.layer in self.work.viewer.layers:
            self.work.viewer.layers.remove(self.layer)
        if not self._was_running:
            self.work.stop()
            self.work.outputs.remove()
        self._crop(None)

    def _edited(self, event: Event) -> None:
        if event.action in ("added", "changed"):
            self.work.runner.post(self._follow)  # only once napari has finished with the shape

    def _follow(self) -> None:
        viewer, whole = self.work.viewer, self._whole
        if self.layer not in viewer.layers or not self.layer.nshapes:
            return
        self.layer.remove(list(range(self.layer.nshapes - 1)))
        corners = Placement.of(self.layer).to_world(np.asarray(self.layer.data[-1]), units := world_units(viewer))
        pixels, box = np.floor(whole.placement.to_pixels(corners, units) + 0.5), list(whole.box)
        with self.work.status.reporting():
            for axis in (axis - viewer.dims.ndim for axis in viewer.dims.displayed[-2:]):
                if -axis <= len(whole.axes) and whole.axes[axis] in SPACE:
                    low, high = np.clip([pixels[:, axis].min(), pixels[:, axis].max() + 1], 0, box[axis].stop)
                    if high - low < 2:
                        raise InputError("The rectangle holds too little of the image. Draw a larger one on it.")
                    box[axis] = slice(int(low), int(high))
            self._crop(tuple(box))
            self._start()

    def _crop(self, box: Box | None) -> None:
        """A count of regions grows and shrinks with the part."""
        recipe, choice = self.work.recipe, self.work.choice
        assert choice is not None
        if isinstance(recipe.level, Regions) and recipe.level.count != "auto":
            new, old = (math.prod(box_shape(each or self._whole.box)) for each in (box, choice.box))
            recipe = recipe.replace(level=Regions(count=max(1, round(recipe.level.count * new / old))))
        self.work.change(recipe, replace(choice, box=box))
