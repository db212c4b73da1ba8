"""Running a job on files and folders: one bad file does not stop the others, and a rerun resumes."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from .. import io
from ..core.feedback import InputError, collecting_notices, describe, report, stage
from ..core.grid import Spacing
from .destinations import Destination, destinations, fingerprint, is_output, remove
from .jobs import Job, Task
from .side_by_side import side_by_side

#: Up to so many pixels a time point, files run side by side; a larger one gets all cores and all memory.
_SMALL = 1 << 22
_MANY = 256


@dataclass(frozen=True)
class Outcome:
    """What became of one input. "skipped" means that an earlier run finished it."""

    source: Path
    status: Literal["done", "skipped", "failed"]
    labels: Path
    message: str = ""
    notices: tuple[str, ...] = ()


class Batch:
    """The images that `inputs` name, with their place in the `output` folder.

    Parameters
    ----------
    axes, spacing, series
        As for `read_image`.
    markers : path, optional
        A file for all images, or a folder with a file for each.
    overwrite : bool
        Replace existing results. Inputs are never replaced.
    """

    def __init__(
        self,
        inputs: Path | str | Iterable[Path | str],
        output: Path | str,
        *,
        axes: str | None = None,
        spacing: Spacing = None,
        series: int | None = None,
        markers: Path | str | None = None,
        overwrite: bool = False,
    ) -> None:
        named = [Path(path) for path in ([inputs] if isinstance(inputs, Path | str) else inputs)]
        self.output, self.markers, self.overwrite = Path(output), None if markers is None else Path(markers), overwrite
        if self.output.exists() and not self.output.is_dir():
            raise InputError(f"The output {self.output} is a file. Give a folder.")
        if self.markers is not None and not self.markers.exists():
            raise InputError(f"The markers {self.markers} do not exist. Check the path.")
        folder = self.output.resolve()
        self.images = [
            path
            for path in io.list_images(named)
            if path in named or path.parent.resolve() != folder or not is_output(path)
        ]
        self._open = partial(io.read_image, axes=axes, spacing=spacing, series=series)
        self._reading = f"{axes} {spacing} {series}"
        self._inputs = {path.resolve() for path in (*self.images, *filter(None, [self.markers]))}

    def run(
        self, job: Job, on_outcome: Callable[[Outcome], None] = lambda outcome: None, *, processes: bool = False
    ) -> list[Outcome]:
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
                record(self._run_one(job, math.inf, entries[0]))
            small = side_by_side(partial(self._run_one, job, _SMALL), entries[len(outcomes) :], processes=processes)
            # If a process dies, what is left runs here.
            with stage("Segmenting"), closing(small), suppress(BrokenExecutor):
                for outcome in small:
                    record(outcome)
        for entry in entries:
            if entry[0] not in outcomes:
                record(self._run_one(job, math.inf, entry))
        return [outcomes[path] for path in self.images]

    def _run_one(self, job: Job, largest: float, entry: tuple[Path, Destination]) -> Outcome | None:
        """None if the image has more than `largest` pixels."""
        path, destination = entry
        outcome = partial(Outcome, path, labels=destination["labels"])
        with collecting_notices() as notices:
            try:
                markers = None if self.markers is None else io.find_markers(self.markers, path)
                sources = [path, *filter(None, [markers])]
                provenance = fingerprint(f"{job.settings()} {self._reading}", sources)
                inputs = self._inputs if markers is None else self._inputs | {markers.resolve()}
                if destination.is_done(job.outputs(), provenance, overwrite=self.overwrite, inputs=inputs):
                    return outcome(status="skipped")
                image = self._open(path)
                if math.prod(image.spatial_shape) > largest:
                    return None
                remove(destination.scratch)  # of a killed run
                marked = None if markers is None else io.read_markers(markers, image)
                tidy = partial(destination.remove_outdated, provenance, inputs)
                message = job.run(Task(image, marked, destination, provenance, tidy))
            except Exception as error:
                report(1.0)  # raises again if it was the watcher that stopped the work
                return outcome(status="failed", message=describe(error), notices=tuple(notices))
            finally:
                with suppress(OSError):
                    remove(destination.scratch)
        return outcome(status="done", message=message, notices=tuple(notices))
