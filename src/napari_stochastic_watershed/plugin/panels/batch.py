"""Running the dock's recipe on a folder."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, FileEdit
from qtpy.QtWidgets import QPlainTextEdit

from ...core.feedback import InputError
from ...workflow.batch import Outcome
from ...workflow.recipe import Recipe, Regions
from ..layers.source import Source
from ..model.batch import BatchPlan
from ..model.runner import Runner, Status
from .basics import Rows, button, row
from .status import StatusPanel

#: The dock's recipe, and the image on which it was tuned.
Settings = Callable[[], tuple[Recipe, Source | None]]


class BatchPanel(Rows):
    """It has its own progress and its own thread, so that the dock stays usable meanwhile."""

    def __init__(self, runner: Runner, settings: Settings) -> None:
        super().__init__()
        self._runner, self._settings, self.status = runner, settings, Status()
        self.images = self.add("Images", _folder(), "A folder of images. Subfolders are not searched.")
        self.output = self.add("Results", _folder(), "Where the labels go. By default “results” in the images' folder.")
        self.table, self.overlay = CheckBox(text="Tables", value=True), CheckBox(text="Overlays", value=True)
        self.overwrite = CheckBox(
            text="Replace", tooltip="Replace results of other settings. Images are never replaced."
        )
        self.add(
            None, row(self.table, self.overlay, self.overwrite), "What is written beside the labels and the recipe."
        )
        tip = "Segment every image with this recipe and level. A second run goes on where the first one stopped."
        self.start = self.add(None, button("Segment the folder", tip, self.run))
        self.add(None, StatusPanel(self.status))
        self.log = self.add(None, QPlainTextEdit(readOnly=True, maximumHeight=90))
        self.show_row(self.log, False)
        self.status.changed.connect(self._update)

    def run(self) -> None:
        with self.status.reporting():
            if not self.images.line_edit.value.strip():
                raise InputError("Choose the folder of images first.")
            images = Path(self.images.value).expanduser()
            output = Path(self.output.value).expanduser() if self.output.line_edit.value.strip() else images / "results"
            recipe, source = self._settings()
            outputs = {"table": self.table.value, "overlay": self.overlay.value}
            plan = BatchPlan(recipe, source, overwrite=self.overwrite.value, **outputs)
            self.log.clear()
            if isinstance(recipe.level, Regions) and recipe.level.count != "auto":
                self.log.appendPlainText(
                    f"The level is a count, so every image is cut into {recipe.level.count} regions."
                )
            work = partial(plan.run, images, output, self._report)
            self._runner.submit(work, partial(self._sum_up, output), self.status)

    def _report(self, outcome: Outcome) -> None:
        self._runner.post(partial(self._log, outcome))

    def _log(self, outcome: Outcome) -> None:
        if self.status.busy:
            result = "done before" if outcome.status == "skipped" else outcome.message
            result = result.replace("with --overwrite", "by ticking Replace")
            self.log.appendPlainText(" ".join([f"{outcome.source.name}: {result}", *outcome.notices]))
            self.show_row(self.log, True)

    def _sum_up(self, output: Path, outcomes: list[Outcome]) -> None:
        counts = Counter(outcome.status for outcome in outcomes)
        summary = f"{len(outcomes) - counts['failed']} of {len(outcomes)} images are in {output}."
        if counts["failed"]:
            self.status.say(error=f"{summary} The list says what is wrong with the others.")
        else:
            self.status.say(summary)

    def _update(self) -> None:
        self.start.setEnabled(not self.status.busy)


def _folder() -> FileEdit:
    edit = FileEdit(mode=FileDialogMode.EXISTING_DIRECTORY)
    edit.line_edit.value, edit.choose_btn.text = "", "…"
    edit.line_edit.min_width, edit.choose_btn.max_width = 40, 30
    return edit
