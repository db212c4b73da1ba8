"""Running a recipe on files and folders: one bad file does not stop the others, and a rerun resumes."""

import math
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from .. import io
from ..blocks.driver import Blocks
from ..core.feedback import InputError, collecting_notices, describe, notify, report, stage
from ..core.sources import input_names
from ..io.channel_files import ImageFiles, group_files
from ..io.images import open_stored
from ..io.outputs import read_provenance
from ..io.readers.ome_sets import companions
from .destinations import Destination, destinations, identity, is_output, provenance_of
from .overview import write_overview
from .reading import Reading
from .recipe import ColorRecipe
from .results import Results
from .series import Series
from .side_by_side import side_by_side
from .summaries import FOLDER, Summary, read_summary

#: Up to so many pixels a time point, files run side by side; a larger one gets all cores and all memory.
_SMALL = 1 << 22
#: From so many files on, starting processes pays.
_MANY = 256
_FAILURES_SHOWN = 3


class _SeriesError(InputError):
    """Some of a file's images failed, and each is on record."""


@dataclass(frozen=True)
class Outcome:
    """What became of one input. "skipped" means that an earlier run finished it."""

    source: Path
    status: Literal["done", "skipped", "failed"]
    labels: Path
    message: str = ""
    notices: tuple[str, ...] = ()


@dataclass
class Batch:
    """The images that `inputs` name, with their place in the `output` folder.

    Parameters
    ----------
    extras
        What to write beside the labels and the recipe: any of "table", "overlay" and "strength". With "table", the
        folder also gets its tables and its report.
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
        given = set(self.inputs)
        files = [
            own
            for own in io.list_images(self.inputs)
            if own in given or identity(own.parent) != folder or not is_output(own)
        ]
        self.images = group_files(files, self.reading.channel_files)
        self._protected = {identity(path) for path in (*files, *filter(None, [self.markers])) if path.exists()}
        self._settings = f"{self.recipe.to_toml()} {self.reading}"

    def run(self, on_outcome: Callable[[Outcome], None] = lambda _: None, *, processes: bool = False) -> list[Outcome]:
        """Return an outcome for each image, in order. `on_outcome` gets each as it is known, on this thread.

        `processes` lets hundreds of small files run in other processes; a calling script then needs a `__main__` guard.
        """
        self.output.mkdir(parents=True, exist_ok=True)
        entries = list(zip(self.images, destinations([own.name for own in self.images], self.output), strict=True))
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
            if entry[0].name not in outcomes:
                record(self._run_one(math.inf, entry))
        if "table" in self.extras or (self.output / FOLDER).exists():
            write_overview(self.output, overwrite=self.overwrite)
        return [outcomes[own.name] for own in self.images]

    def _run_one(self, largest: float, entry: tuple[ImageFiles, Destination]) -> Outcome | None:
        """None if the image has more than `largest` pixels."""
        with collecting_notices() as notices:
            try:
                outcome = self._write(largest, *entry)
            except Exception as error:
                report(1.0)  # raises again if it was the watcher that stopped the work
                outcome = Outcome(entry[0].name, "failed", entry[1]["labels"], describe(error))
                if not isinstance(error, _SeriesError):
                    self._remember_failure(*entry, 0, outcome.message)
        return outcome and replace(outcome, notices=() if outcome.status == "skipped" else tuple(notices))

    def _write(self, largest: float, source: ImageFiles, destination: Destination) -> Outcome | None:
        if source.missing:
            raise InputError(f"{source.files[0].name} has no partner with {' or '.join(source.missing)}. Add the file.")
        reading, name = self.reading, source.name
        stored = [open_stored(file, series=reading.series or 0) for file in source.files]
        count = stored[0].series_count if reading.series is None else 1
        if count > 1 and self.markers is not None:
            raise InputError(f"The file holds {count} images, and markers belong to one. Say which (--series).")
        markers = [] if self.markers is None else [io.find_markers(self.markers, name)]
        provenance = provenance_of(self._settings, [*source.files, *companions(source.files[0]), *markers])
        rules: dict[str, Any] = {
            "overwrite": self.overwrite,
            "inputs": self._protected | {*map(identity, markers)} if markers else self._protected,
        }
        found, failures = [], []
        for number in range(count):
            own = destination.of_series(number)
            try:
                with collecting_notices() as notices:
                    image = reading.image_of(
                        [open_stored(file, series=number) for file in source.files] if number else stored
                    )
                if math.prod(image.spatial_shape) > largest:
                    return None  # It resumes in turn.
                for notice in notices:
                    notify(notice)
                summary = self._summary(
                    source, own, number, provenance=f"{provenance} {number}" if number else provenance, notices=notices
                )
                found.append(
                    Results(own, summary, self.extras).complete(
                        partial(self._series, image, markers), self.recipe, **rules
                    )
                )
            except InputError as error:  # One file often holds images of different kinds.
                failures.append(f"Series {number}: {error}" if count > 1 else str(error))
                self._remember_failure(source, own, number, str(error))
        if count > 1:
            last = destination.of_series(count - 1)["labels"].name
            notify(f"It holds {count} images, each with its own results: {destination['labels'].name} to {last}.")
        if failures:
            raise _SeriesError(" ".join(failures[:_FAILURES_SHOWN]) + f" In all, {len(failures)} failed." * (count > 1))
        if set(found) == {None}:
            return Outcome(name, "skipped", destination["labels"])
        noun = "classes" if isinstance(self.recipe, ColorRecipe) else "regions"
        return Outcome(name, "done", destination["labels"], f"{sum(filter(None, found)):,} {noun}")

    def _series(self, image: io.Image, markers: list[Path]) -> Series:
        inputs = {name: io.read_markers(markers[0], image).at for name in input_names(self.recipe)}
        recipe = self.reading.paired(self.recipe, image)
        return Series(image, recipe, inputs=inputs, by_plane=self.reading.by_plane, blocks=self.blocks)

    def _summary(self, source: ImageFiles, destination: Destination, number: int, **facts: Any) -> Summary:
        reading = replace(self.reading, series=self.reading.series or number)
        sources = [str(own.absolute()) for own in source.files]
        return Summary(
            image=destination.name, file=source.name.name, sources=tuple(sources), reading=asdict(reading), **facts
        )

    def _remember_failure(self, source: ImageFiles, destination: Destination, number: int, error: str) -> None:
        """Results that are there, such as those of other settings, keep their place in the tables."""
        known = read_summary(self.output, destination.name)
        if "table" in self.extras and not (
            known and not known.error and known.provenance == read_provenance(destination["labels"])
        ):
            with suppress(OSError):
                self._summary(source, destination, number, error=error).save(self.output)
