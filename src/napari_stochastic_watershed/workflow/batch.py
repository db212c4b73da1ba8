"""Running a recipe on files and folders: one bad file does not stop the others, and a rerun resumes."""

import math
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from .. import io
from ..blocks.driver import Blocks
from ..core.feedback import InputError, collecting_notices, describe, notify, report, stage
from ..core.settings import renamed
from ..core.sources import input_names
from ..core.tiles.grid import Spacing
from ..io.images import open_stored
from ..io.readers.ome_sets import companions
from .destinations import Destination, destinations, identity, is_output, provenance_of
from .recipe import AnyRecipe, ColorRecipe, Recipe
from .series import Series
from .side_by_side import side_by_side

#: Up to so many pixels a time point, files run side by side; a larger one gets all cores and all memory.
_SMALL = 1 << 22
#: From so many files on, starting processes pays.
_MANY = 256
_FAILURES_SHOWN = 3


@dataclass(frozen=True)
class Outcome:
    """What became of one input. "skipped" means that an earlier run finished it."""

    source: Path
    status: Literal["done", "skipped", "failed"]
    labels: Path
    message: str = ""
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reading:
    """How each file is read: `axes` and `spacing` as for `read_image`. Without a `series`, a batch runs them all."""

    axes: str | None = None
    spacing: Spacing = None
    series: int | None = None
    #: That of `spacing`.
    unit: str | None = None
    #: Pairs of a name that the recipe uses and the file's channel that it stands for.
    pairs: tuple[tuple[str, int | str], ...] = ()
    #: Whether a recipe that names no channel is meant to take the mean of several.
    all_channels: bool = False
    by_plane: bool = False

    def open(self, path: Path) -> io.Image:
        image = io.read_image(path, axes=self.axes, spacing=self.spacing, series=self.series)
        return image if self.unit is None else replace(image, unit=self.unit)

    def paired(self, recipe: AnyRecipe, image: io.Image) -> AnyRecipe:
        """The recipe on this image's channels. Without a choice, an image where that is ambiguous is refused."""
        is_clear = self.all_channels or image.channel_count == 1 or image.rgb
        if isinstance(recipe, Recipe) and recipe.channel is None and not (is_clear or recipe.relief.uses_channels):
            raise InputError(
                f"The image has the channels {image.channels}. "
                "Say which one to segment with --channel, or use their mean with --channel all."
            )
        return renamed(recipe, dict(self.pairs), "channel")


@dataclass
class Batch:
    """The images that `inputs` name, with their place in the `output` folder.

    Parameters
    ----------
    extras
        What to write beside the labels and the recipe: any of "table", "overlay" and "strength".
    markers : path, optional
        A file for all images, or a folder with a file for each: the input that the recipe names.
    overwrite : bool
        Replace existing results. Inputs are never replaced.
    """

    inputs: Sequence[Path]
    output: Path
    recipe: Any
    _: KW_ONLY
    reading: Reading = field(default_factory=Reading)
    extras: Collection[str] = ()
    markers: Path | None = None
    overwrite: bool = False
    blocks: Blocks = field(default_factory=Blocks)

    def __post_init__(self) -> None:
        if self.output.exists() and not self.output.is_dir():
            raise InputError(f"The output {self.output} is a file. Give a folder.")
        if self.markers is not None and not self.markers.exists():
            raise InputError(f"The markers {self.markers} do not exist. Check the path.")
        for name in input_names(self.recipe)[self.markers is not None :]:
            raise InputError(f"The recipe uses the layer or input {name!r}, which the files lack. Give it (--markers).")
        folder = identity(self.output) if self.output.exists() else None
        self.images = [
            path
            for path in io.list_images(self.inputs)
            if path in self.inputs or identity(path.parent) != folder or not is_output(path)
        ]
        self._protected = {identity(path) for path in (*self.images, *filter(None, [self.markers])) if path.exists()}
        self._settings = f"{self.recipe.to_toml()} {self.reading}"

    def run(self, on_outcome: Callable[[Outcome], None] = lambda _: None, *, processes: bool = False) -> list[Outcome]:
        """Return an outcome for each image, in order. `on_outcome` gets each as it is known, on this thread.

        `processes` lets hundreds of small files run in other processes; a calling script then needs a `__main__` guard.
        """
        self.output.mkdir(parents=True, exist_ok=True)
        entries = list(zip(self.images, destinations(self.images, self.output), strict=True))
        outcomes: dict[Path, Outcome] = {}

        def record(outcome: Outcome | None) -> None:
            if outcome is not None:
                outcomes[outcome.source] = outcome
                on_outcome(outcome)

        if len(entries) > 1:
            processes = processes and len(entries) >= _MANY
            if processes:  # so that the kernels are compiled once, not in each process
                record(self._run_one(math.inf, entries[0]))
            small = side_by_side(partial(self._run_one, _SMALL), entries[len(outcomes) :], processes=processes)
            # If a process dies, what is left runs here.
            with stage("Segmenting"), closing(small), suppress(BrokenExecutor):
                for outcome in small:
                    record(outcome)
        for entry in entries:
            if entry[0] not in outcomes:
                record(self._run_one(math.inf, entry))
        return [outcomes[path] for path in self.images]

    def _run_one(self, largest: float, entry: tuple[Path, Destination]) -> Outcome | None:
        """None if the image has more than `largest` pixels."""
        with collecting_notices() as notices:
            try:
                outcome = self._write(largest, *entry)
            except Exception as error:
                report(1.0)  # raises again if it was the watcher that stopped the work
                outcome = Outcome(entry[0], "failed", entry[1]["labels"], describe(error))
        return outcome and replace(outcome, notices=() if outcome.status == "skipped" else tuple(notices))

    def _write(self, largest: float, path: Path, destination: Destination) -> Outcome | None:
        reading = self.reading
        stored = open_stored(path, series=reading.series or 0)
        count = stored.series_count if reading.series is None else 1
        if count > 1 and self.markers is not None:
            raise InputError(f"The file holds {count} images, and markers belong to one. Say which (--series).")
        markers = [] if self.markers is None else [io.find_markers(self.markers, path)]
        provenance = provenance_of(self._settings, [path, *companions(path), *markers])
        found, failures = [], []
        for number in range(count):
            try:
                image = (open_stored(path, series=number) if number else stored).image(reading.axes, reading.spacing)
                if math.prod(image.spatial_shape) > largest:
                    return None  # It resumes in turn.
                own = f"{provenance} {number}" if number else provenance
                found.append(self._write_image(image, markers, destination.of_series(number), own))
            except InputError as error:  # One file often holds images of different kinds.
                failures.append(f"Series {number}: {error}" if count > 1 else str(error))
        if count > 1:
            last = destination.of_series(count - 1)["labels"].name
            notify(f"It holds {count} images, each with its own results: {destination['labels'].name} to {last}.")
        if failures:
            raise InputError(" ".join(failures[:_FAILURES_SHOWN]) + f" In all, {len(failures)} failed." * (count > 1))
        if set(found) == {None}:
            return Outcome(path, "skipped", destination["labels"])
        noun = "classes" if isinstance(self.recipe, ColorRecipe) else "regions"
        return Outcome(path, "done", destination["labels"], f"{sum(filter(None, found)):,} {noun}")

    def _write_image(
        self, image: io.Image, markers: list[Path], destination: Destination, provenance: str
    ) -> int | None:
        """Write what is missing, and count the objects; None if nothing was."""
        rows = "classes" if isinstance(self.recipe, ColorRecipe) else "objects"
        kinds = {rows if kind == "table" else kind: kind for kind in ("labels", "recipe", *self.extras)}
        protected = self._protected | {identity(markers[0])} if markers else self._protected
        rules: dict[str, Any] = {"overwrite": self.overwrite, "inputs": protected}
        if not (missing := destination.to_write(list(kinds), provenance, **rules)):
            return None
        inputs = {name: io.read_markers(markers[0], image).at for name in input_names(self.recipe)}
        # Beside the output, since the temporary folder is often small or held in memory.
        with io.scratch_folder(destination["labels"]) as scratch:
            blocks, recipe = replace(self.blocks, scratch=scratch), self.reading.paired(self.recipe, image)
            return Series(image, recipe, inputs=inputs, by_plane=self.reading.by_plane, blocks=blocks).write(
                provenance=provenance,
                before_replacing=partial(destination.make_way, missing, provenance, **rules),
                **{kinds[kind]: destination[kind] for kind in missing},
            )
