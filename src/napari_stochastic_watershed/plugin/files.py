"""napari's reader and writer of saved work."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..core.feedback import InputError
from ..workflow.recipe import Recipe
from ..workflow.saved_work import SUFFIX, SavedWork
from .layers.roles import FRAMES
from .model.storage import saving
from .model.work import TOKEN
from .model.workspace import Workspace

#: The key under which a layer's metadata names the file that it came from, for the Segment dock to go on with.
SAVED_IN = "stochastic_watershed_work"


def get_reader(path: str | list[str]) -> Callable[[str], list[Any]] | None:
    return read_work if isinstance(path, str) and path.lower().endswith(SUFFIX) else None


def read_work(path: str) -> list[Any]:
    """The labels as they were saved. The Segment dock makes them live again, once their image is open too."""
    work = SavedWork.load(path)
    info, saved = work.image, {time: frame.labels for time, frame in work.frames.items() if frame.labels is not None}
    if not saved:
        raise InputError(f"{path} holds no labels, since its image is too large. Open it from the Segment dock.")
    counts = tuple(work.view.get("frames", [max(saved) + 1] if max(saved) else []))
    roles = str(work.view.get("roles", "t" * len(counts) + info.axes)).replace("c", "")
    labels = np.zeros((*counts, *info.spatial_shape), np.int32)
    for time, frame in saved.items():
        labels[np.unravel_index(time, counts)] = frame
    labels = np.moveaxis(labels, range(len(counts)), [axis for axis, role in enumerate(roles) if role in FRAMES])

    def by_axis(values: Any, fill: Any) -> list[Any]:
        spatial = iter(values or ())
        return [fill if role in FRAMES else next(spatial, fill) for role in roles]

    options = {"scale": by_axis(info.spacing, 1.0), "translate": by_axis(info.origin, 0.0)}
    options["units"] = by_axis(info.unit and [info.unit] * len(roles), "pixel")
    return [(labels, {"name": Path(path).stem, "metadata": {SAVED_IN: path}, **options}, "labels")]


def write_work(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """What the layer shows, also if it is a copy that has been painted on."""
    work = Workspace.with_token(attributes.get("metadata", {}).get(TOKEN))
    if work is None or not isinstance(work.recipe, Recipe) or work.source.choice.box or data.shape != work.source.shape:
        raise InputError(
            "Only the labels of a hierarchy can be saved as work, while its image is open. Save it as TIFF."
        )
    target = Path(path if path.lower().endswith(SUFFIX) else path + SUFFIX)
    snapshot = saving(work, data if isinstance(data, np.ndarray) else None)
    work.runner.call(lambda: snapshot().save(target))
    work.mark_saved(work.corrections)
    return [str(target)]
