"""Looking through a batch's results, and correcting one of its images."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast
from weakref import WeakKeyDictionary

from napari.layers import Layer
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices

from ... import io
from ...core.feedback import InputError
from ...workflow.corrections.state import Corrections
from ...workflow.destinations import AFTER_CORRECTIONS, Destination
from ...workflow.overview import unusual_first, write_overview
from ...workflow.reading import Reading
from ...workflow.recipe import Recipe
from ...workflow.results import Results
from ...workflow.summaries import Summary, read_summaries, read_summary
from ..controls.basics import Choice, button, row
from ..model.runner import Runner, Status
from ..model.storage import saving
from ..model.work import Work
from ..reader import layer_data
from .dock import Panel

#: For each layer that was opened from a batch, where its results lie.
_origins = WeakKeyDictionary[Any, Results]()


class BatchResultsPanel(Panel):
    def __init__(self, dock: Any, runner: Runner) -> None:
        status, self._runner, self._output = dock.status, runner, cast(Any, None)
        self.images = Choice(status, "", "The images of the results, the most unusual first.", None, "batch_image")
        tip = "Open this image with its result, to correct it."
        self.chooser = row(self.images, button(status, "Correct", tip, self._open, name="open_batch_image"))
        self.report = button(status, "Open the report", "Every image with its contours, in your browser.", self._browse)
        tip = "Replace this image's results with what you see, and update the folder's tables and report."
        self.save = button(status, "Save to the folder's results", tip, self._save, "main", name="save_to_batch")
        super().__init__(dock, self.report, self.chooser, self.save)
        self._offer(None, [])

    def look_in(self, output: Path | None) -> None:
        if output is not None:
            self._runner.submit(lambda: unusual_first(read_summaries(output)), partial(self._offer, output), Status())

    def display(self, work: Work) -> None:
        self.save.visible = work.choice is not None and work.choice.layer in _origins and work.result is not None

    def _offer(self, output: Path | None, ranked: list[tuple[Summary, str]]) -> None:
        self._output, names = output, [own.image for own, _ in ranked if "objects" in own.totals]
        former = self.images.value if self.images.choices else None
        self.images.display(former if former in names else next(iter(names), None), [(name, name) for name in names])
        self.report.visible = bool(ranked)
        self.chooser.visible = bool(names) and isinstance(self.dock.work.recipe, Recipe)

    def _browse(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str((self._output / "report.html").absolute())))

    def _open(self) -> None:
        if (summary := read_summary(self._output, self.images.value)) is None:
            raise InputError("This image's results are gone. Run on the folder again.")
        results = Results(Destination(self._output, summary.image, io.is_zarr(Path(summary.sources[0]))), summary, ())
        reading, files = Reading(**summary.reading), map(Path, summary.sources)
        self._runner.submit(
            partial(reading.open, *files), partial(self._show, results), self.dock.status, title="Opening the image"
        )

    def _show(self, results: Results, image: io.Image) -> None:
        dock, summary = cast(Any, self.dock), results.summary
        layers = [
            dock.viewer.add_layer(Layer.create(data, options, "image"))
            for data, options, _ in layer_data([image], summary.image)
        ]
        _origins.update(dict.fromkeys(layers, results))
        dock.choose(layers[0])
        if summary.provenance.endswith(AFTER_CORRECTIONS):
            return dock.open(results.destination["work"])
        dock.use_recipe(Recipe.load(results.destination["recipe"]))
        if summary.reading["by_plane"]:
            dock.work.change(None, replace(dock.work.choice, roles=dock.work.choice.roles.replace("z", "p")))
        return dock.run()

    def _save(self) -> None:
        work = self.dock.work
        results, series, snapshot = _origins[cast(Any, work.choice).layer], work.series(), saving(work)

        def write() -> dict[int, Corrections]:
            results.replace(series, snapshot())
            write_overview(results.destination.folder)
            return dict(series.corrections)

        def done(corrections: dict[int, Corrections]) -> None:
            work.mark_saved(corrections)
            work.status.say(f"The results of {results.summary.image} and the folder's tables are up to date.")
            self.look_in(self._output)

        work.runner.submit(write, done, work.status, lasting=True)
