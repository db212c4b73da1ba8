"""Between the work in a dock and files."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image

from ...core.feedback import InputError, stage
from ...workflow.corrections.state import Corrections
from ...workflow.saved_work import ImageInfo, SavedWork
from ...workflow.series import Series
from ..layers.image import LayerChoice, LayerImage
from ..layers.outputs import user_images
from ..layers.placement import calibrate
from .channels import first_choice
from .work import Work


def saving(work: Work, shown: Any = None, *, light: bool = False) -> Callable[[], SavedWork]:
    """A snapshot for the runner: the frames that are shown or corrected. `shown` is labels that it must give.

    A `light` one has no labels, and so needs none of the work's cache.
    """
    source, series, in_view, choice = work.source, work.series(), work.frame, work.source.choice
    layer, frames = choice.layer, {in_view, *work.outputs.filled}
    view = {
        "roles": choice.roles,
        "frame": list(map(int, np.unravel_index(in_view, source.frame_shape))),
        "frames": list(source.frame_shape),
        "all_frames": work.all_frames,
        "scale": layer.scale.tolist(),
        "units": list(map(str, layer.units)),
        "reader": layer.source.reader_plugin,
        "channels": [each.name for each in choice.channels],
    }
    about: dict[str, Any] = {"name": layer.name, "path": layer.source.path, "level": choice.level}

    @stage("Saving")
    def snapshot() -> SavedWork:
        wanted = {frame: shown[source.index(frame)] for frame in range(len(series))} if shown is not None else {}
        wanted = {frame: labels for frame, labels in wanted.items() if frame in frames or np.any(labels)}
        return SavedWork.of(
            series, ImageInfo.of(series.frame(in_view), **about), None if light else frames, wanted, view
        )

    return snapshot


def saved_choice(saved: SavedWork, viewer: ViewerModel, chosen: LayerChoice | None) -> LayerChoice:
    """The saved work's image among the layers, or else the chosen one. If none is open, its file is opened."""
    info, view = saved.image, saved.view
    if not user_images(viewer) and info.path and Path(info.path).exists():
        viewer.open(info.path, plugin=view.get("reader"))
    images = {image.name: image for image in user_images(viewer)}
    layer: Image | None = images.get(info.name, chosen.layer if chosen else next(iter(images.values()), None))
    if layer is None:
        raise InputError(f"The work was saved for {info.name}. Open that image too.")
    choice = chosen if chosen and chosen.layer is layer else first_choice(layer, viewer)
    roles, channels = str(view.get("roles", choice.roles)), tuple(map(images.get, view.get("channels", ())))
    if len(roles) != layer.ndim or info.level >= len(layer.level_shapes):
        raise InputError(f"The work was saved for {info.name}, which has other axes or levels than {layer.name}.")
    if all(step == 1 for step in layer.scale) and layer.ndim == len(view.get("scale", ())):
        calibrate(viewer, layer, view["scale"], view["units"])
    named: Any = channels if layer in channels and None not in channels else choice.channels
    return replace(choice, roles=roles, channels=named, level=info.level, box=None)


def resumed(saved: SavedWork, source: LayerImage) -> tuple[Series, int]:
    """For the runner: the series as it was saved, and the frame that was in view, whose pixels must be the same."""
    in_view = tuple(saved.view.get("frame", (0,) * len(source.frame_shape)))
    frames = list(np.ndindex(source.frame_shape))
    if in_view not in frames or max(saved.frames, default=0) >= len(frames):
        raise InputError("The work was saved for a series with more frames. Choose that image, and open it again.")
    series, frame = source.series(saved.recipe), frames.index(in_view)
    with stage("Comparing the image"):
        if difference := saved.image.difference(series.frame(frame).data):
            raise InputError(f"{difference} Choose that image, and open the work again.")
    if not np.allclose(saved.image.spacing or 1, spacing := series.frame(frame).spacing or 1, rtol=1e-6, atol=0):
        raise InputError(
            f"The work was saved with the pixel size {saved.image.spacing or 1}, but this layer has {spacing}. "
            "Give the layer that size, and open the work again."
        )
    return saved.resume(series, frame), frame


def save(work: Work, kind: str, path: Path) -> None:
    """It is finished even if the dock is closed meanwhile."""
    if kind == "recipe":
        work.whole_recipe().save(path)
        return work.status.say(f"Saved {path.name}.")
    if not work.is_running:
        raise InputError("There is no result to save yet. Press the dock's main button first.")
    series, snapshot = work.series(), saving(work)
    write = (lambda: snapshot().save(path)) if kind == "work" else partial(series.write, **cast(Any, {kind: path}))

    def written() -> dict[int, Corrections]:
        write()
        return dict(series.corrections)

    def done(corrections: dict[int, Corrections]) -> None:
        if kind == "work":
            work.mark_saved(corrections)
        work.status.say(f"Saved {path.name}.")

    work.runner.submit(written, done, work.status, lasting=True)
    return work.refresh()  # after a cancel, the layers must come to agree with the file
