"""Correcting with the mouse: tools, clicks, and the review of doubtful contours."""

from functools import partial
from itertools import pairwise
from typing import Any, get_args

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer, Points
from psygnal import Signal
from scipy.ndimage import binary_dilation

from ...core.feedback import InputError
from ...core.tiles.fields import box_around, box_corner, widen
from ...core.tiles.grid import Array
from ...workflow.corrections import (
    CLICKS,
    Corrections,
    Doubt,
    Scene,
    Tool,
    correct,
    decide,
    detect,
    next_doubt,
    pick,
    scribble,
)
from ...workflow.corrections.drawing import Pen, draw
from ...workflow.fitting import next_example
from ..layers.inputs import LABEL, LayerInput
from ..layers.placement import world_units, zoom_on_pixels
from .work import Work

_LONGEST_CLICK = 4  # screen pixels; a longer move is a drag, which pans
_DOT_RADIUS = 4  # screen pixels
#: A contour under review is shown among about so many objects across the view.
_OBJECTS_IN_VIEW = 6
PENS = get_args(Pen)


class Editor:
    """The tool in the user's hand, for the work on one image."""

    changed = Signal()

    def __init__(self, work: Work) -> None:
        self.work, self.viewer = work, work.viewer
        self.tool: Any = None
        #: The pixels clicked so far, for a tool that takes two.
        self.clicks: list[tuple[int, ...]] = []
        self.doubt: Doubt | None = None
        self._skipped: list[Doubt] = []
        self._suggested: list[Any] = []
        self._frame = work.frame
        self.viewer.mouse_drag_callbacks.append(self._on_mouse)
        work.changed.connect(self._leave_frame)

    def close(self) -> None:
        self.viewer.mouse_drag_callbacks.remove(self._on_mouse)
        self.work.changed.disconnect(self._leave_frame)
        self._point_at([])
        self._let_pan(True)
        self.tool, self.doubt, self.clicks = None, None, []

    def choose(self, tool: Tool | Pen | None) -> None:
        """Take up a tool; None puts it down and ends a review."""
        self.tool, self.doubt, self.clicks, self._skipped = tool, None, [], []
        self._point_at([])
        if tool is not None:
            self._take_mouse()
        self._let_pan(tool not in PENS)
        self.changed.emit()

    def undo(self) -> None:
        if self.clicks:
            self.choose(self.tool)
        else:
            self.work.undo()

    def apply_layer(self, layer: Layer) -> None:
        """Take scribbles, labeled points or plain detections as one correction."""
        marks, frame = LayerInput(self.viewer, layer, self.work.source), self.work.frame
        labeled = not isinstance(layer, Points) or (LABEL in layer.features and bool(layer.features[LABEL].any()))

        def apply(scene: Scene) -> Corrections:
            found = marks.points(frame)
            if len(found.points) == 0:
                raise InputError(f"The layer {marks.name} is empty here. Add points or scribbles to it first.")
            return scribble(scene, found.points, found.labels.astype(int)) if labeled else detect(scene, found.points)

        self.work.act(apply)

    def review_next(self) -> None:
        """Go to the next doubtful contour, and leave the present one undecided."""
        self._skipped += filter(None, [self.doubt])
        self.tool, self.doubt, self.clicks = None, None, []
        self._take_mouse()
        self._let_pan(True)
        self.work.act(partial(_find_doubt, tuple(self._skipped)), self._show_doubt)

    def decide(self, *, keep: bool) -> None:
        if (doubt := self.doubt) is not None:
            self.doubt = None
            self.work.act(lambda scene: decide(scene, doubt, keep=keep))
            self.review_next()

    def click(self, position: Any, direction: Any = None) -> None:
        """Use the tool at a place in the world; in a 3D view, on the first object along the line of sight."""
        source, units, tool = self.work.source, world_units(self.viewer), self.tool
        pixel = source.placement.to_pixels(position, units)
        ray = None if direction is None else source.placement.to_pixels(np.add(position, direction), units) - pixel
        if tool is None:
            return
        if any(
            self.viewer.dims.ndim - len(source.shape) + axis in self.viewer.dims.displayed for axis in source.frame_axes
        ):
            raise InputError("This view runs through several frames. Correct in a view of one.")
        locate = partial(_locate, pixel[source.space_axes], None if ray is None else ray[source.space_axes])
        if CLICKS[tool] == 1:
            self.work.act(lambda scene: correct(scene, tool, [locate(scene)]))
        else:
            # Actions run in order, so even a quick second click finds the first one here.
            self.work.act(partial(_gather, tool, self.clicks, locate), self._show_clicks)

    def _on_mouse(self, viewer: ViewerModel, event: Any) -> Any:
        if (
            self.tool is None
            or event.button != 1
            or getattr(viewer.layers.selection.active, "mode", "pan_zoom") != "pan_zoom"
        ):
            return
        if self.tool in PENS:
            yield from self._draw(event)
            return
        start, position, direction = np.array(event.pos), tuple(event.position), event.view_direction
        yield
        while event.type == "mouse_move":
            if np.abs(event.pos - start).max() > _LONGEST_CLICK:
                return
            yield
        with self.work.status.reporting():
            self.click(position, direction if viewer.dims.ndisplay == 3 else None)

    def _draw(self, event: Any) -> Any:
        source, pen, path = self.work.source, self.tool, list[Array]()
        while event.type != "mouse_release":
            path.append(source.placement.to_pixels(event.position, world_units(self.viewer))[source.space_axes])
            self._point_at(
                np.vstack([path[0], *(np.linspace(a, b, int(abs(b - a).max()) + 2) for a, b in pairwise(path))])
            )
            yield
        self._point_at([])
        with self.work.status.reporting():
            if self.viewer.dims.ndisplay == 3:
                raise InputError("Examples are drawn in a slice. Switch to the 2D view first.")
            self.work.act(lambda scene: draw(scene, pen, path))

    def _let_pan(self, wanted: bool) -> None:
        if self.work.outputs.labels.is_shown:
            self.work.outputs.labels.layer.mouse_pan = wanted

    def _take_mouse(self) -> None:
        """With the labels selected, no other layer's brush or keys get in the way."""
        labels = self.work.outputs.labels
        if labels.is_shown:
            labels.layer.mode, self.viewer.layers.selection.active = "pan_zoom", labels.layer

    def _leave_frame(self) -> None:
        if self._frame != self.work.frame:
            self._frame = self.work.frame
            self.choose(self.tool)

    def _show_clicks(self, _: Any) -> None:
        axes, radius = len(self.work.source.space_axes), max(1, round(_DOT_RADIUS / self._zoom_on_pixels()))
        dot = np.argwhere(np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius + 0.3) - radius
        dot = np.pad(dot, ((0, 0), (max(0, axes - 2), 0)))[:, -axes:]
        self._point_at(np.reshape([dot + pixel for pixel in self.clicks], (-1, axes)))
        self.changed.emit()

    def _show_doubt(self, found: tuple[Doubt, Array, float] | None) -> None:
        if found is None:
            self.choose(None)
            self.work.status.say("There is no contour left to review.")
            return
        self.doubt, contour, size = found
        self._go_to(self.doubt.pixels[0], contour, size)

    def show_next_example(self) -> None:
        def find(scene: Scene) -> tuple[Any, float]:
            return next_example(scene, skip=tuple(self._suggested)), scene.object_size / scene.grid.spacing[-1]

        def show(found: tuple[Any, float]) -> None:
            pixel, size = found
            if pixel is None:
                return self.work.status.say("No place is in doubt.")
            self._suggested.append(pixel)
            angles = np.linspace(0, 2 * np.pi, int(8 * size) + 8)
            ring = np.tile(np.array(pixel, float), (int(8 * size) + 8, 1))
            ring[:, -2:] += size * np.stack([np.sin(angles), np.cos(angles)], axis=1)
            self._go_to(pixel, ring, size)
            return self.work.status.say("Draw, correct or lock what is in the pink ring.")

        self.work.act(find, show)

    def _go_to(self, pixel: Any, marked: Array, size: float) -> None:
        source, viewer = self.work.source, self.viewer
        spot = source.placement.to_world(source.in_result(self._frame, [pixel]), world_units(viewer))[0]
        viewer.dims.ndisplay = 2  # a contour in a volume is hidden by its own objects
        viewer.dims.set_point(range(viewer.dims.ndim - len(spot), viewer.dims.ndim), spot)
        camera = viewer.scene.camera
        camera.center = tuple(viewer.dims.point[axis] for axis in viewer.dims.displayed)
        wanted = min(viewer.canvas.size) / (_OBJECTS_IN_VIEW * size)
        camera.zoom *= max(1.0, wanted / self._zoom_on_pixels())
        self.work.outputs.contours.reveal()
        self._point_at(marked)
        self.changed.emit()

    def _zoom_on_pixels(self) -> float:
        return zoom_on_pixels(self.viewer, self.work.source.placement)

    def _point_at(self, pixels: Any) -> None:
        self.work.outputs.contours.point_at(self.work.source.in_result(self._frame, pixels))


def _locate(pixel: Array, ray: Array | None, scene: Scene) -> tuple[int, ...]:
    if ray is None:
        return scene.point(int(scene.positions([pixel])[0][0]))
    far = np.abs(pixel).sum() + sum(scene.grid.shape)
    found = pick(scene, pixel - far * ray / np.abs(ray).max(), ray)
    if found is None:
        raise InputError("There is no object under the cursor. To work on the background, switch to the 2D view.")
    return found


def _gather(tool: Tool, clicks: list[tuple[int, ...]], locate: Any, scene: Scene) -> Corrections | None:
    clicks.append(locate(scene))
    if len(clicks) < CLICKS[tool]:
        return None
    try:
        return correct(scene, tool, clicks)
    finally:
        clicks.clear()


def _find_doubt(skipped: tuple[Doubt, ...], scene: Scene) -> tuple[Doubt, Array, float] | None:
    """The next doubt, the pixels along its contour, and the objects' size in pixels."""
    doubt = next_doubt(scene, skip=skipped)
    if doubt is None:
        return None
    grid, positions = scene.grid, scene.positions(doubt.pixels)[0]
    apart = scene if doubt.is_shown else scene.corrector.show(scene.recipe, decide(scene, doubt, keep=True))
    box = widen(box_around(positions, grid.extent), scene.reach(2 * scene.object_size), grid.extent)
    labels, (first, second) = apart.cut.read(box), apart.cut.take(positions)
    one, other = labels == first, labels == second
    along = np.argwhere((one & binary_dilation(other)) | (other & binary_dilation(one))) + box_corner(box)
    contour = np.zeros((len(along), len(grid.shape)))
    contour[:, list(grid.axes)] = along[:, list(grid.axes.values())]
    return doubt, contour, scene.object_size / grid.spacing[-1]
