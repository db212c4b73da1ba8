"""Build hierarchy: from an image to its strength map and a first cut."""

from napari import Viewer

from ...workflow.recipe import Recipe
from ..controls.basics import Section, button
from ..panels.dock import RecipePanel
from ..panels.files import FilesPanel
from ..panels.level import LevelPanel
from ..panels.markers import MarkersPanel
from ..panels.results import ResultsPanel
from .image_dock import ImageDock


class BuildHierarchyWidget(ImageDock):
    """The plain flooding hierarchy, which the reevaluation docks start from."""

    role, extras = "hierarchy", frozenset({"strength"})

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, Recipe())
        tip = "Flood the relief, and rank all contours. Later changes apply at once."
        self.lay_out(
            self.image_panel,
            RecipePanel(self, Recipe, "relief", "object_size", "mask", "dissimilarity", "connectivity"),
            button(self.status, "Build hierarchy", tip, self.run, "main", name="run_button"),
            ResultsPanel(self, lambda: self.new_work(self.work.recipe, self.work.choice)),
            MarkersPanel(self),
            Section("Save and open", FilesPanel(self, "labels", "strength", "table", "recipe", open_file=self.open)),
            pinned=[LevelPanel(self)],
        )
