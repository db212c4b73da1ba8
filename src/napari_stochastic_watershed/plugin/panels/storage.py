"""Recipes, whole work and tables, to and from files."""

from functools import partial
from pathlib import Path
from typing import Any, Protocol

from ...core.feedback import InputError
from ...workflow.recipe import Recipe
from ...workflow.saved_work import SUFFIX, SavedWork
from ..files import SAVED_IN
from ..layers.roles import sibling_channels
from ..model.runner import Status
from ..model.segmentation import Segmentation
from ..model.work import Resumed, labels_writer, resume, saved_source, table_writer, work_writer
from ..model.workspace import Workspace
from . import dialogs
from .basics import Rows, button, row
from .source import SourcePanel


class Owner(Protocol):
    """The Segment dock."""

    workspace: Workspace
    status: Status
    source: SourcePanel
    segmentation: Segmentation | None

    def portable_recipe(self) -> Recipe: ...
    def use_recipe(self, recipe: Recipe) -> None: ...
    def go_on_with(self, resumed: Resumed, work: SavedWork) -> None: ...


class StoragePanel(Rows):
    def __init__(self, owner: Owner) -> None:
        super().__init__()
        self._owner, self._status, self._workspace = owner, owner.status, owner.workspace
        self._tried: set[tuple[int, int]] = set()
        self.save_work = button("Save…", "Save the recipe, level, corrections and labels in one file.", self._save_work)
        self.open_work = button("Open…", "Go on with saved work on its image.", self._open_work)
        self.save_recipe = button(
            "Save…", "Save the settings and level, for other images and the command.", self._save_recipe
        )
        self.open_recipe = button("Open…", "Use saved settings.", self._open_recipe)
        tip = "Size, centroid, mean intensities and border strength of each object. They are the layer's features too."
        self.save_table = button("Table…", tip, self._save_table)
        tip = "Save the labels with their pixel size: as TIFF, or as OME-Zarr if the image is too large for memory."
        self.save_labels = button("Labels…", tip, self._save_labels)
        self.add("Export", row(self.save_labels, self.save_table))
        self.add("Work", row(self.save_work, self.open_work))
        self.add("Recipe", row(self.save_recipe, self.open_recipe))
        self._workspace.viewer.layers.events.inserted.connect(self._layer_added)

    def show_segmentation(self, segmentation: Segmentation | None) -> None:
        for push in self.save_work, self.save_table, self.save_labels:
            push.setEnabled(segmentation is not None and segmentation.result is not None)

    def look_for_opened_work(self) -> None:
        """Go on with work that napari's reader has opened as plain labels. Each chosen image gets one try."""
        for layer in list(self._workspace.viewer.layers):
            attempt = id(layer), len(self._workspace.images())
            if SAVED_IN in layer.metadata and attempt not in self._tried:
                self._tried.add(attempt)
                self.open(Path(layer.metadata[SAVED_IN]), stand_in=layer)

    def open(self, path: Path, stand_in: Any = None) -> None:
        self._workspace.runner.submit(partial(SavedWork.load, path), partial(self._find_image, stand_in), self._status)

    def _layer_added(self) -> None:
        self._workspace.runner.post(self.look_for_opened_work)

    def _find_image(self, stand_in: Any, work: SavedWork) -> None:
        workspace, info, panel = self._workspace, work.image, self._owner.source
        with self._status.reporting():
            if not workspace.images() and info.path and Path(info.path).exists():
                self._tried |= {(id(stand_in), count) for count in range(64)}
                workspace.viewer.open(info.path, plugin=work.view.get("reader"))
                for layer in workspace.images():
                    layer.scale, layer.units = work.view.get("scale", layer.scale), work.view.get("units", layer.units)
            images = workspace.images()
            layer = next((image for image in images if image.name == info.name), panel.layer)
            if layer is None:
                raise InputError(f"The work was saved for {info.name}. Open that image too.")
            panel.layers.choose(layer)
            source = saved_source(work, layer, sibling_channels(layer, images), images, panel.roles)
            done = partial(self._resumed, stand_in, work)
            workspace.runner.submit(partial(resume, work, source), done, self._status, title="Opening the work")

    def _resumed(self, stand_in: Any, work: SavedWork, resumed: Resumed) -> None:
        layers, notices = self._workspace.viewer.layers, self._status.notices
        if resumed.pipelines.source.layer in layers:
            if stand_in in layers:
                layers.remove(stand_in)
            with self._status.reporting():
                self._owner.go_on_with(resumed, work)
                if (segmentation := self._owner.segmentation) is not None:
                    segmentation.announce(*notices)

    def _open_work(self) -> None:
        if path := dialogs.file_to_open(self, "Open work", SUFFIX):
            self.open(path)

    def _save_work(self) -> None:
        segmentation = self._owner.segmentation
        if segmentation and (path := dialogs.file_to_save(self, "Save work", segmentation.name, SUFFIX)):
            self._write(segmentation, work_writer, path, lambda _: f"Saved {path.name}.")

    def _save_table(self) -> None:
        segmentation = self._owner.segmentation
        if segmentation and (path := dialogs.file_to_save(self, "Save the objects", segmentation.name, ".csv")):
            self._write(segmentation, table_writer, path, lambda count: f"Saved {count:,} objects in {path.name}.")

    def _save_labels(self) -> None:
        if (segmentation := self._owner.segmentation) is not None:
            suffix = ".ome.zarr" if segmentation.pipelines.in_blocks else ".tif"
            if path := dialogs.file_to_save(self, "Save the labels", f"{segmentation.name}_labels", suffix):
                self._write(segmentation, labels_writer, path, lambda _: f"Saved {path.name}.")

    def _write(self, segmentation: Segmentation, writer: Any, path: Path, summary: Any) -> None:
        def start(_: Any) -> None:
            with self._status.reporting():
                work = writer(segmentation, path)
                self._workspace.runner.submit(work, lambda result: self._status.say(summary(result)), self._status)

        segmentation.act(lambda _: None, start)  # after the corrections that are still on their way

    def _open_recipe(self) -> None:
        if path := dialogs.file_to_open(self, "Open a recipe", ".toml"):
            with self._status.reporting():
                self._owner.use_recipe(Recipe.load(path))

    def _save_recipe(self) -> None:
        with self._status.reporting():
            recipe = self._owner.portable_recipe()
            if path := dialogs.file_to_save(self, "Save the recipe", recipe.name or "recipe", ".toml"):
                recipe.save(path)
                self._status.say(f"Saved {path.name}.")
