"""A batch that reads its files as the dock's image was read."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ... import io
from ...core.feedback import InputError, collecting_notices
from ...io.record import SPACE
from ...workflow.batch import Batch, Outcome
from ...workflow.jobs import ALL_CHANNELS, SegmentJob
from ...workflow.recipe import Recipe
from ..layers.placement import Placement
from ..layers.source import Source
from .engine import input_names


class BatchPlan:
    """Made on the GUI thread, and run on another. `has_lengths` says whether the recipe depends on the unit."""

    def __init__(
        self, recipe: Recipe, source: Source | None, *, has_lengths: bool, overwrite: bool, table: bool, overlay: bool
    ) -> None:
        if name := next(input_names(recipe), None):
            raise InputError(f"The recipe uses the layer {name}, which the files lack. Choose another mask or prior.")
        if source is not None and "p" in source.roles:
            raise InputError("A batch runs whole volumes. For single planes, set that axis to time.")
        together = source is not None and recipe.channel is None and len(source.channel_names) > 1
        self._job = SegmentJob(recipe, channel=ALL_CHANNELS if together else None, table=table, overlay=overlay)
        self._options: dict[str, Any] = {"overwrite": overwrite}
        self._source, self._has_lengths = source, has_lengths
        if source is not None:
            spatial = [axis for axis, role in enumerate(source.roles) if role in SPACE]
            self._spacing = Placement.of(source.layer).spacing(spatial)  # of the finest level, as in the files
            if len(source.roles) > 2 and len(source.channels) == 1:
                self._options["axes"] = source.roles + "c" * source.rgb

    def run(self, images: Path, output: Path, on_outcome: Callable[[Outcome], None]) -> list[Outcome]:
        options, first = dict(self._options), self._first_image(images)
        if self._source is not None and first is not None:
            if first.spacing is None and set(self._spacing) != {1}:
                options["spacing"] = self._spacing
            elif first.unit not in (None, self._source.unit) and self._has_lengths:
                raise InputError(
                    f"The recipe's sizes are in {self._source.unit or 'pixels'}, but the files' are in {first.unit}. "
                    "Open one of the files, use its pixel size, and set the sizes again."
                )
        return Batch(images, output, **options).run(self._job, on_outcome)

    def _first_image(self, folder: Path) -> io.Image | None:
        for path in io.list_images(folder):
            with suppress(InputError), collecting_notices():
                return io.read_image(path, axes=self._options.get("axes"))
        return None
