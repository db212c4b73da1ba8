"""Running the dock's recipe on a folder, whose files are read as the dock's image was."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, FileEdit, LineEdit, TextEdit
from qtpy.QtGui import QTextCursor

from ... import io
from ...core.channel_names import ChannelNames
from ...core.feedback import InputError, collecting_notices
from ...core.levels import Regions
from ...core.sources import input_names
from ...io.channel_files import group_files, split_tokens
from ...io.stored import UNKNOWN
from ...workflow.batch import Batch, Outcome
from ...workflow.reading import Reading
from ..controls.basics import Choice, Rows, button, row, wrapped
from ..controls.status import StatusLine
from ..layers.image import layer_lengths
from ..model.channels import named_channels
from ..model.runner import Runner, Status
from ..model.work import Work
from .batch_results import BatchResultsPanel
from .dock import Dock, Panel

_FILES_LOOKED_AT = 10


class BatchPanel(Panel):
    """It has its own progress and its own thread, so that the dock stays usable meanwhile."""

    def __init__(self, dock: Dock) -> None:
        self.status, self._runner = Status(), Runner(dock.workspace.runner.post)
        self.images = _folder("Images", "A folder of images. Subfolders are not searched.", "images_folder")
        self.output = _folder(
            "Results", "Where the labels go. By default “results” in the images' folder.", "results_folder"
        )
        self.marks = _folder(
            "Markers", "A folder with a table of points or a label image for each image.", "markers_folder"
        )
        self.extras = {
            "table": CheckBox(text="Tables", value=True, name="tables", tooltip="Write the tables and the report."),
            "overlay": CheckBox(
                text="Pictures", value=True, name="pictures", tooltip="Write a picture with the contours."
            ),
        }
        self.replace = CheckBox(text="Overwrite", name="overwrite", tooltip="Replace results of other settings.")
        tip = "Run this recipe on every image. A second run goes on where the first one stopped."
        self.start = button(self.status, "Run on the folder", tip, self._run, name="run_folder")
        self.pairs, self.log = Rows(labels=False), TextEdit(label="", name="log", tooltip="What became of each image.")
        tip = "If each channel has a file of its own: what differs in their names, as in _D,_F,_R."
        self.tokens = LineEdit(label="Channel files", tooltip=wrapped(tip), name="channel_files")
        self._found_tokens = ()
        self.results = BatchResultsPanel(dock, self._runner)
        options = row(*self.extras.values(), self.replace)
        super().__init__(
            dock,
            self.images,
            self.output,
            self.tokens,
            self.marks,
            self.pairs,
            options,
            self.start,
            StatusLine(self.status),
            self.log,
            self.results,
        )
        self.log.read_only, self.log.max_height, self.log.visible = True, 90, False
        self._offered: Path | None = None
        self._pairings: dict[str, Choice] = {}
        self.images.changed.connect(partial(self._ask, [], ChannelNames()))
        for folder in self.images, self.output:
            folder.changed.connect(lambda: self.results.look_in(self._output()))
        self.status.changed.connect(lambda: setattr(self.start, "enabled", not self.status.busy))

    def display(self, work: Work) -> None:
        if (tokens := work.choice.tokens if work.choice else ()) != self._found_tokens:
            self._found_tokens, self.tokens.value = cast(Any, tokens), ",".join(tokens)
        self.tokens.visible = work.choice is not None and len(work.choice.channels) > 1
        if work.choice and (path := work.choice.layer.source.path) and _path(self.images) in (None, self._offered):
            self.images.value = self._offered = Path(path).parent
        self.marks.visible = bool(input_names(work.recipe))
        if self.status.busy and not self.dock.is_open:
            self.status.cancel()

    def _output(self) -> Path | None:
        return _path(self.output) or ((images := _path(self.images)) and images / "results")

    def _run(self) -> None:
        images, choice = _path(self.images), self.dock.work.choice
        if images is None:
            raise InputError("Choose the folder of images first.")
        tokens = split_tokens(self.tokens.value) if choice is not None and len(choice.channels) > 1 else ()
        reading = Reading(all_channels=choice is not None and len(choice.channel_names) > 1, channel_files=tokens)
        if choice is not None and len(choice.roles) > 2 and len(choice.channels) == 1 and UNKNOWN not in choice.roles:
            axes = choice.roles.replace("p", "z") + "c" * choice.layer.rgb
            reading = replace(reading, axes=axes, by_plane="p" in choice.roles)
        self._runner.submit(partial(_first_images, images, reading), partial(self._begin, images, reading), self.status)

    def _begin(self, images: Path, reading: Reading, first: list[io.Image]) -> None:
        recipe, choice = self.dock.recipe, self.dock.work.choice
        pairs = tuple((name, box.value) for name, box in self._pairings.items() if box.value is not None)
        names = [name for name in named_channels(recipe) if isinstance(name, str)]
        names = [name for name in names if not first or first[0].channels.stain(name) is None]
        if first and any(name not in dict(pairs) and not first[0].channels.has(name) for name in names):
            self._ask(names, first[0].channels)
            raise InputError("The files do not name their channels as the layers do. Pair them above, and run again.")
        if choice is not None and not any(image.spacing for image in first):  # then they get the layer's
            own = layer_lengths(choice.layer, choice.roles.replace("p", "z"))
            reading = replace(reading, spacing=own.spacing, unit=own.unit)
        output = cast(Path, self._output())
        extras = [kind for kind, box in self.extras.items() if box.value]
        options: dict[str, Any] = {"extras": extras, "markers": _path(self.marks) if input_names(recipe) else None}
        batch = partial(
            Batch, [images], output, recipe, reading=replace(reading, pairs=pairs), overwrite=self.replace.value
        )
        self.log.value = ""
        if isinstance(level := getattr(recipe, "level", None), Regions) and level.count != "auto":
            self._log(f"The level is a count, so every image is cut into {level.count} regions.")
        self._runner.submit(lambda: batch(**options).run(self._report), partial(self._sum_up, output), self.status)

    def _ask(self, names: list[str], channels: ChannelNames, *_: Any) -> None:
        options = [("Choose…", None), *((f"Channel {index} {name}", index) for index, name in enumerate(channels))]
        tip, self._pairings = "The channel of the files that this layer stands for.", {}
        for name in names:
            box = Choice(self.status, f"{name} is", tip, None, f"pair_{name}", options)
            box.display(channels.find(name) if channels.has(name) else None)
            self._pairings[name] = box
        self.pairs.refill(map(Rows, self._pairings.values()))

    def _report(self, outcome: Outcome) -> None:
        result = "done before" if outcome.status == "skipped" else outcome.message
        line = " ".join([f"{outcome.source.name}: {result}", *outcome.notices])
        self._runner.post(lambda: self._log(line) if self.status.busy else None)

    def _log(self, line: str) -> None:
        self.log.native.moveCursor(QTextCursor.MoveOperation.End)
        self.log.native.insertPlainText(line + "\n")
        self.log.visible = True

    def _sum_up(self, output: Path, outcomes: list[Outcome]) -> None:
        failed = sum(outcome.status == "failed" for outcome in outcomes)
        summary = f"{len(outcomes) - failed} of {len(outcomes)} images are in {output}."
        self.results.look_in(output)
        self.status.say(summary, error=f"{summary} The list says what is wrong with the others." * bool(failed))


def _first_images(folder: Path, reading: Reading) -> list[io.Image]:
    images = []
    with collecting_notices():
        for own in [own for own in group_files(io.list_images(folder), reading.channel_files) if not own.missing][
            :_FILES_LOOKED_AT
        ]:
            with suppress(InputError):
                images.append(reading.open(*own.files))
    return images


def _folder(title: str, tip: str, name: str) -> FileEdit:
    edit = FileEdit(mode=FileDialogMode.EXISTING_DIRECTORY, label=title, tooltip=wrapped(tip), name=name)
    edit.line_edit.value, edit.choose_btn.text = "", "…"
    edit.line_edit.min_width, edit.choose_btn.max_width = 40, 30
    return edit


def _path(edit: FileEdit) -> Path | None:
    return Path(typed).expanduser() if (typed := edit.line_edit.value.strip()) else None
