"""Segment: from an image to corrected, measured objects, in one dock."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from napari import Viewer
from napari.layers import Image, Layer

from ...core.learning.network import SUBJECT_TITLES
from ...core.levels import Level
from ...core.selection import Keep
from ...workflow.corrections.tools import warm_up
from ...workflow.recipe import Recipe, is_fast
from ...workflow.saved_work import SavedWork
from ...workflow.series import Series
from ..controls.basics import Section, Switch, button, row
from ..files import SAVED_IN
from ..layers.image import LayerChoice, LayerImage
from ..layers.outputs import user_images
from ..layers.roles import is_bright_field
from ..model.preview import Preview
from ..model.runner import Job, Runner, Status
from ..model.storage import resumed, saved_choice
from ..model.work import Work
from ..panels.batch import BatchPanel
from ..panels.corrections import CorrectionsPanel
from ..panels.dock import RecipePanel
from ..panels.examples import ExamplesPanel
from ..panels.files import FilesPanel
from ..panels.level import LevelPanel
from ..panels.measurements import MeasurementsPanel
from ..panels.recovery import RecoveryPanel
from ..panels.spots import SpotsPanel
from ..panels.subject import SubjectPanel, own_level
from ..panels.teaching import TeachingPanel
from .image_dock import ImageDock


class SegmentWidget(ImageDock):
    role, extras = "objects", frozenset({"contours"})

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, Recipe.preset("nuclei"))
        status, self._preview, self._tried = self.status, cast(Any, None), set[Any]()
        run = button(
            status, "Segment", "Find the objects. Later changes apply at once.", self.run, "main", name="run_button"
        )
        tip = "Draw a rectangle to try the settings on a part of the image."
        self.preview = button(status, "Preview area", tip, self._toggle_preview)
        self.preview.native.setCheckable(True)
        level = LevelPanel(self, self._own_level)
        keys = {",": partial(level.step, finer=False), ".": partial(level.step, finer=True)}
        self.corrections, self.batch = CorrectionsPanel(self, keys), BatchPanel(self)
        tip = "A layer with the strength of every contour."
        self.strength = Switch(
            status, "Show the strength map", tip, partial(self.show_layer, "strength"), "show_strength"
        )
        advanced = RecipePanel(self, Recipe, "relief", "connectivity", "dissimilarity", "steps", "markers")
        subject, tip = SubjectPanel(self, self._correct_nuclei), "The preset with filters in place of the network."
        self.fast = Switch(
            status, "Fast preset", tip, lambda on: subject.choose_preset(self.work.recipe.name, fast=on), "fast"
        )
        self.lay_out(
            self.image_panel,
            RecoveryPanel(self, self._open_work),
            subject,
            RecipePanel(self, Recipe, "mask"),
            row(run, self.preview),
            TeachingPanel(self, self.corrections),
            self.corrections,
            Section("Correct by a layer", ExamplesPanel(self, self.corrections)),
            Section("Cells and spots", RecipePanel(self, Recipe, "expand"), SpotsPanel(self)),
            Section("Drop or count objects", MeasurementsPanel(self), RecipePanel(self, Keep, part="keep")),
            Section(
                "Save and open",
                FilesPanel(self, "labels", "nuclei", "strength", "table", "recipe", "work", open_file=self.open),
            ),
            Section("Run on a folder", self.batch),
            Section("Advanced", self.fast, advanced, self.strength),
            pinned=[level],
        )
        self._warm_up: Job | None = None

    def run(self) -> None:
        self._end_preview()
        super().run()

    def open(self, path: str | Path) -> None:
        """Use a recipe, or go on with saved work."""
        if Path(path).suffix.lower() == ".toml":
            return super().open(path)
        with self.status.reporting():
            return self._open_work(Path(path), lambda: self.work.mark_saved(self.work.corrections))

    def carried_to(self, choice: LayerChoice) -> Any:
        """Until the user changes it, the recipe follows what the image looks like."""
        recipe, former = super().carried_to(choice), self.work.choice
        if recipe.replace(channel=None) == _guess(former.layer if former else None) and not self.work.is_running:
            return _guess(choice.layer).replace(channel=recipe.channel)
        return recipe

    def attach(self, work: Work) -> None:
        self._end_preview()
        super().attach(work)

    def follow_workspace(self) -> None:
        super().follow_workspace()
        if self._preview is not None and self._preview.layer not in self.viewer.layers:
            self.workspace.runner.post(self._end_preview)
        self.workspace.runner.post(self._look_for_opened_work)

    def display(self) -> None:
        if not self.is_open:
            self._end_preview()
        super().display()
        self.fast.display(is_fast(self.work.recipe))
        self.fast.visible = self.work.recipe.name in SUBJECT_TITLES
        self.strength.display("strength" in self.work.extras)
        if self.work.result is not None and self._warm_up is None:
            self._warm_up = Runner(self.workspace.runner.post).submit(warm_up, lambda _: None, Status())

    def _correct_nuclei(self) -> None:
        cells, recipe = self.work, self.work.recipe.markers.recipe
        self.choose(self.viewer.layers[recipe.channel])
        if not self.work.is_running:
            self.work.is_teaching = False
            self.work.change(recipe.replace(unit=cells.unit))
            self.run()
        self.status.say(f"When the nuclei are right, choose the image {cells.name} again.")

    def _own_level(self) -> Level:
        recipe = self.work.recipe
        return self.opened.level if self.opened is not None and self.opened.name == recipe.name else own_level(recipe)

    def _look_for_opened_work(self) -> None:
        """Go on with work that napari's reader has opened as plain labels. Each new image gets one try."""
        for layer in list(self.viewer.layers) if self.is_open and not self.status.busy else ():
            attempt = layer.unique_id, len(user_images(self.viewer))
            if SAVED_IN in layer.metadata and attempt not in self._tried:
                self._tried.add(attempt)
                with self.status.reporting():
                    self._open_work(Path(layer.metadata[SAVED_IN]), partial(self._replace, layer))

    def _open_work(self, path: Path, then: Callable[[], None]) -> None:
        submit = partial(self.workspace.runner.submit, status=self.status, title="Opening the work")

        def find_image(saved: SavedWork) -> None:
            source = LayerImage(saved_choice(saved, self.viewer, self.work.choice))
            submit(partial(resumed, saved, source), partial(go_on, source, bool(saved.view.get("all_frames"))))

        def go_on(source: LayerImage, all_frames: bool, found: tuple[Series, int]) -> None:
            if source.choice.layer in self.viewer.layers:
                self.choose(source.choice.layer)
                source.show_frame(self.viewer, found[1])
                self.work.take_over(source.choice, found[0])
                self.work.all_frames = all_frames
                self.workspace.start(self.work)
                then()

        submit(partial(SavedWork.load, path), find_image)

    def _replace(self, stand_in: Layer) -> None:
        self.work.mark_saved(self.work.corrections)
        if stand_in in self.viewer.layers:
            self.viewer.layers.remove(stand_in)

    def _toggle_preview(self) -> None:
        if self._preview is not None:
            return self._end_preview()
        self.preview.native.setChecked(False)
        self._preview = Preview(self.work, partial(self.workspace.start, self.work))
        self.preview.native.setChecked(True)
        return self.status.say("Drag a rectangle on the image. Segment then runs on the whole of it.")

    def _end_preview(self) -> None:
        if (preview := self._preview) is not None:
            self._preview = None
            self.preview.native.setChecked(False)
            preview.close()


def _guess(layer: Image | None) -> Recipe:
    return Recipe.preset("stained-nuclei" if layer is not None and is_bright_field(layer) else "nuclei")


def open_segment_dock(viewer: Viewer) -> SegmentWidget:
    """The one that is open, or a new one under the title by which napari's menu knows it."""
    widget = next((each for each in viewer.window.dock_widgets.values() if isinstance(each, SegmentWidget)), None)
    if widget is None:
        widget = SegmentWidget(viewer)
        viewer.window.add_dock_widget(widget, name="Segment (Stochastic Watershed)", tabify=True)
    widget.native.parentWidget().show()
    widget.native.parentWidget().raise_()
    return widget
