"""A batch that reads its files as the dock's image was read."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ... import io
from ...core.feedback import InputError, collecting_notices
from ...workflow.batch import Batch, Outcome
from ...workflow.jobs import ALL_CHANNELS, SegmentJob
from ...workflow.recipe import Recipe
from ..layers.source import Source
from .engine import input_names
from .units import Calibration

_FILES_LOOKED_AT = 10


class BatchPlan:
    """Made on the GUI thread, and run on another."""

    def __init__(self, recipe: Recipe, source: Source | None, *, overwrite: bool, table: bool, overlay: bool) -> None:
        if name := next(input_names(recipe), None):
            raise InputError(f"The recipe uses the layer {name}, which the files lack. Choose another mask or prior.")
        if source is not None and "p" in source.roles:
            raise InputError("A batch runs whole volumes. For single planes, set that axis to time.")
        together = source is not None and recipe.channel is None and len(source.channel_names) > 1
        self._job = SegmentJob(recipe, channel=ALL_CHANNELS if together else None, table=table, overlay=overlay)
        self._options: dict[str, Any] = {"overwrite": overwrite}
        self._spacing = () if source is None else Calibration.of(source.layer, source.roles).spacing
        if source is not None and len(source.roles) > 2 and len(source.channels) == 1:
            self._options["axes"] = source.roles + "c" * source.rgb

    def run(self, images: Path, output: Path, on_outcome: Callable[[Outcome], None]) -> list[Outcome]:
        borrows = set(self._spacing) - {1} and not self._is_calibrated(images)
        return Batch(images, output, spacing=self._spacing if borrows else None, **self._options).run(
            self._job, on_outcome
        )

    def _is_calibrated(self, folder: Path) -> bool:
        """Whether one of the first files has a pixel size of its own, which the layer's must not replace."""
        for path in io.list_images(folder)[:_FILES_LOOKED_AT]:
            with suppress(InputError), collecting_notices():
                if io.read_image(path, axes=self._options.get("axes")).spacing is not None:
                    return True
        return False
