"""Saving a segmentation as a whole, bringing it back, and exporting its table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ... import io
from ...blocks import BlockSpace, LazyImage
from ...core.feedback import InputError, stage
from ...io.record import SPACE
from ...workflow.corrections import Corrections, Corrector, Scene
from ...workflow.recipe import Recipe
from ...workflow.saved_work import FrameWork, ImageInfo, SavedWork
from ..layers.source import Frame, Source
from .engine import Pipelines
from .segmentation import Segmentation
from .table import joined, object_table


def _scenes(segmentation: Segmentation) -> Callable[[], Iterator[tuple[Frame, Scene]]]:
    """A snapshot for the worker: all frames if all are run, or else the one in view and those with corrections."""
    engine, choices, corrections = segmentation.engine, segmentation.choices(), dict(segmentation.corrections)
    worked_on = {segmentation.frame, *(frame for frame, made in corrections.items() if len(made))}
    frames = list(segmentation.source.frames()) if segmentation.all_frames else sorted(worked_on)
    return lambda: ((frame, engine.scene(choices, frame, corrections.get(frame), live=False)) for frame in frames)


def table_writer(segmentation: Segmentation, path: Path) -> Callable[[], int]:
    """Work that writes the objects as CSV, and returns their number."""
    scenes, source = _scenes(segmentation), segmentation.source

    def write() -> int:
        table = joined(object_table(source, frame, scene) for frame, scene in scenes())
        io.write_table(path, table)
        return len(table["label"])

    return write


def labels_writer(segmentation: Segmentation, path: Path) -> Callable[[], None]:
    """Unlike napari's own writer, it keeps the calibration, and writes an image in blocks block by block."""
    source, result = segmentation.source, segmentation.result
    layer, is_filling = segmentation.display.labels.layer, len(segmentation.display.filled) < source.frame_count
    if result is None or layer is None or (segmentation.all_frames and is_filling and not layer.multiscale):
        raise InputError("The labels are not complete yet. Wait until the work is done, and save them then.")
    space, options = result.scene.pipeline.space, dict[str, Any]()
    if isinstance(space, BlockSpace):
        labels: Any = LazyImage(result.scene.cut, space.grid)
        axes = "".join(source.axes[axis] for axis in source.space_axes)
        options = {"block": space.block_shape, "map_blocks": space.run_tasks}
    else:
        labels, axes = layer.data[tuple(0 if role == "c" else slice(None) for role in source.axes)], source.axes
        axes = axes.replace("c", "").replace("p", "z")
    spatial = [axis for axis, role in enumerate(source.axes) if role.replace("p", "z") in set(axes) & set(SPACE)]
    origin = source.placement.to_world(np.zeros(len(source.shape)))[spatial]
    like = io.Image(labels, axes, source.placement.spacing(spatial), source.unit, origin=tuple(origin))
    return lambda: io.write_labels(path, labels, like, **options)


def work_writer(segmentation: Segmentation, path: Path) -> Callable[[], None]:
    scenes, source, choices = _scenes(segmentation), segmentation.source, segmentation.choices()
    if choices.marks is not None:
        raise InputError("Work is saved from the Segment dock. Save these markers as a layer, and the labels as TIFF.")
    name, origin, in_view = source.layer.name, source.layer.source.path, segmentation.frame
    view = {
        "roles": source.roles,
        "frame": list(in_view),
        "frames": [source.shape[axis] for axis in source.frame_axes],
        "all_frames": segmentation.all_frames,
        "scale": source.layer.scale.tolist(),
        "units": list(map(str, source.layer.units)),
        "reader": source.layer.source.reader_plugin,
        "channels": [layer.name for layer in source.channels],
    }

    def write() -> None:
        with stage("Saving"):
            info = ImageInfo.of(source.image(in_view, lazy=True), name=name, path=origin, level=source.level)
            frames = {_number(source, frame): FrameWork.of(scene) for frame, scene in scenes()}
            SavedWork(info, choices.recipe, frames, choices.inputs, view).save(path)

    return write


@dataclass(frozen=True)
class Resumed:
    pipelines: Pipelines
    recipe: Recipe
    corrections: dict[Frame, Corrections]
    frame: Frame


def saved_source(work: SavedWork, layer: Any, siblings: list[Any], images: list[Any], roles: str) -> Source:
    """A layer, read as the work's image was. `roles` serve for work that does not name any."""
    by_name = {image.name: image for image in images}
    channels = [by_name.get(name) for name in work.view.get("channels", ())]
    roles = str(work.view.get("roles", roles))
    if len(roles) != layer.ndim or work.image.level >= len(layer.level_shapes):
        raise InputError(f"The work was saved for {work.image.name}, which has other axes or levels than {layer.name}.")
    named = layer in channels and None not in channels
    return Source(layer, roles, channels=channels if named else siblings, level=work.image.level)


def resume(work: SavedWork, source: Source) -> Resumed:
    """On the worker: check the image, and bring each frame back as it was saved."""
    frames, in_view = list(source.frames()), tuple(work.view.get("frame", (0,) * len(source.frame_axes)))
    if in_view not in frames or max(work.frames, default=0) >= len(frames):
        raise InputError("The work was saved for a series with more frames. Choose that image, and open it again.")
    with stage("Comparing the image"):
        if difference := work.image.difference(source.image(in_view, lazy=True).data):
            raise InputError(f"{difference} Choose that image, and open the work again.")
    if work.image.spacing is not None and not np.allclose(work.image.spacing, source.spacing, rtol=1e-6, atol=0):
        raise InputError(
            f"The work was saved with the pixel size {work.image.spacing}, but this layer has {source.spacing}. "
            "Give the layer that scale, and open the work again."
        )
    pipelines, corrections = Pipelines(source), {}
    for number in sorted({*work.frames, _number(source, in_view)}, key=lambda number: frames[number] != in_view):
        frame = frames[number]
        scene = work.restore(Corrector(pipelines.at(frame, work.inputs_at(number), keep=frame == in_view)), number)
        corrections[frame] = scene.corrections
        if frame == in_view:
            others = {time: replace(each, resolved=None) for time, each in work.frames.items()}
            work = replace(work, recipe=scene.recipe, frames=others)
    return Resumed(pipelines, work.recipe, corrections, in_view)


def _number(source: Source, frame: Frame) -> int:
    return int(np.ravel_multi_index(frame, [source.shape[axis] for axis in source.frame_axes])) if frame else 0
