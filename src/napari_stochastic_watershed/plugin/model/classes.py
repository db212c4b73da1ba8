"""The color classes of an image, and their layers."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from napari.utils.colormaps import DirectLabelColormap
from psygnal import Signal

from ...core.color import ColorSegmentation, color_memory, segment_colors
from ...core.feedback import InputError, notify
from ...core.grid import Array, require_memory
from ...core.markers import Markers
from ...workflow.recipe import ColorClass, Input, Recipe
from ..layers.colors import Palette
from ..layers.marks import Marks
from ..layers.outputs import LabelsOutput
from ..layers.source import Frame, Source
from .runner import Job, Runner, Status

#: A point marks the pixels this near to it, so that one noisy pixel does not set a class's color.
_POINT_REACH = 1


@dataclass(frozen=True)
class ColorSettings:
    classes: int | Literal["auto"] = 3
    method: Literal["robust", "paper"] = "robust"
    space: Literal["rgb", "lab", "hed"] = "rgb"
    marks: Marks | None = None
    marker_mode: Literal["add", "replace"] = "add"


class ColorClasses:
    """Each frame is segmented when it is asked for; frames from other settings are cleared."""

    changed = Signal()

    def __init__(self, viewer: Any, runner: Runner, status: Status, source: Source) -> None:
        self.source, self._runner, self._status = source, runner, status
        name = source.layer.name
        self.labels = LabelsOutput(viewer, f"{name} classes", opacity=0.6)
        self.extras = {kind: LabelsOutput(viewer, f"{name} {kind}", opacity=1.0) for kind in ("seeds", "concordance")}
        self.result: ColorSegmentation | None = None
        self.settings, self.frame = ColorSettings(), Frame()
        self._job: Job | None = None

    def run(self, source: Source, frames: list[Frame], settings: ColorSettings, extras: set[str]) -> None:
        """The first of the frames is the one in view, whose `result` is kept."""
        self.stop()
        if not source.same_grid(self.source):
            for output in self.labels, *self.extras.values():
                output.remove()
        kept = source.same_grid(self.source) and source.channels == self.source.channels and settings == self.settings
        self.source = source
        self._submit(frames, 0, settings, extras, kept)

    def stop(self) -> None:
        if self._job is not None:
            self._job.cancel()

    def class_colors(self) -> Array:
        """The RGBA in which the labels layer shows each class."""
        assert self.result is not None
        return _class_colors(self.result.classes)

    def splitting(self, index: int) -> tuple[Recipe, dict[str, Any]]:
        """The recipe that splits a class into objects, with its inputs."""
        assert self.result is not None
        recipe = Recipe.preset("nuclei")
        recipe = recipe.replace(name="A color class", relief=recipe.relief.replace(foreground="mask"))
        if self.settings == ColorSettings(self.settings.classes):
            return recipe.replace(mask=ColorClass(classes=self.settings.classes, index=index)), {}
        if not self.labels.is_shown:
            raise InputError("The layer of the classes is gone. Segment the colors again.")
        # A recipe cannot name markers or another method for its classes, so it gets this very class.
        name = f"class {index} of {self.source.layer.name}"
        return recipe.replace(mask=Input(name=name)), {name: np.asarray(self.labels.layer.data) == index}

    def _submit(self, frames: list[Frame], at: int, settings: ColorSettings, extras: set[str], kept: bool) -> None:
        def done(found: tuple[ColorSegmentation, dict[str, Array]]) -> None:
            result, layers = found
            colors = dict(enumerate(_class_colors(100), 1)) | {None: np.zeros(4), 0: np.zeros(4)}
            for kind, output in {"labels": self.labels, **self.extras}.items():
                if kind not in layers:
                    output.remove()
                    continue
                style = (
                    {}
                    if kind == "concordance" or output.is_shown
                    else {"colormap": DirectLabelColormap(color_dict=colors)}
                )
                output.put(self.source, frames[at], layers[kind], keep_others=kept, **style)
                output.move(self.source)
            if at == 0:
                self.result, self.settings, self.frame = result, settings, frames[0]
                self.changed.emit()
            if at + 1 < len(frames):
                self._submit(frames, at + 1, settings, extras, True)

        title = f"Frame {at + 1} of {len(frames)}" if len(frames) > 1 else ""
        work = partial(_classify, self.source, frames[at], settings, extras)
        self._job = self._runner.submit(work, done, self._status, title=title)


def _class_colors(count: int) -> Array:
    palette = Palette()
    palette.tell_apart(np.empty((0, 2), np.int64), count)
    return palette.colormap().colors[1 : count + 1]


def _classify(
    source: Source, frame: Frame, settings: ColorSettings, extras: set[str]
) -> tuple[ColorSegmentation, dict[str, Array]]:
    needed = color_memory((*source.spatial_shape, len(source.channel_names)), source.dtype)
    require_memory(needed, "Color segmentation", "Choose a coarser resolution, or crop the image.")
    array, spacing, channel_axis = source.image(frame).frame()
    markers = settings.marks and settings.marks.in_frame(source, frame)
    if isinstance(markers, Markers):
        markers = _dabs(markers, source.spatial_shape)
    settings = settings if markers is not None else replace(settings, marker_mode="add")
    options = {name: getattr(settings, name) for name in ("method", "space", "marker_mode")}
    result = segment_colors(
        array, settings.classes, channel_axis=channel_axis, spacing=spacing, markers=markers, has_alpha=False, **options
    )
    layers = {kind: getattr(result, kind) for kind in ("labels", *extras)}
    return result, {kind: labels.astype(np.min_scalar_type(int(labels.max()))) for kind, labels in layers.items()}


def _dabs(markers: Markers, shape: tuple[int, ...]) -> Array | None:
    """Points as a label image."""
    pixels = np.floor(markers.points + 0.5).astype(np.int64)
    inside = np.all((pixels >= 0) & (pixels < shape), axis=1)
    if not inside.all():
        notify(f"Skipped {np.count_nonzero(~inside)} of {len(inside)} points, which lie outside the image.")
    image = np.zeros(shape, np.int32)
    for pixel, label in zip(pixels[inside].tolist(), markers.labels[inside], strict=True):
        image[(*pixel[:-2], *(slice(max(at - _POINT_REACH, 0), at + _POINT_REACH + 1) for at in pixel[-2:]))] = label
    return image if inside.any() else None
