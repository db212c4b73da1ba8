"""Build hierarchy: from an image to its strength map and a first cut."""

from typing import Any

from ...workflow.lengths import PIXEL
from ...workflow.recipe import Recipe
from ..model.segmentation import Segmentation
from ..panels.basics import button
from ..panels.cut import CutPanel
from ..panels.form import Form
from ..panels.markers import MarkersPanel
from ..panels.source import SourcePanel
from .dock import HierarchyDock

ROLE = "hierarchy"


class BuildHierarchyWidget(HierarchyDock):
    """The plain flooding hierarchy, which the reevaluation widgets start from. Once built, it follows its settings."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.recipe = Recipe()
        self.source = SourcePanel(self.workspace, self.status)
        names = "relief", "object_size", "mask", "dissimilarity", "connectivity"
        self.form = Form(Recipe, self.context, self.set_recipe, names=names)
        self.run_button = button("Build hierarchy", "Flood the relief, and rank all contours.", self.run, main=True)
        self.cut, self.markers = CutPanel(), MarkersPanel(self.viewer)
        self.lay_out(self.source, self.form, self.run_button, self.cut, self.markers)
        self.source.switched.connect(self.attach)
        self.source.calibrated.connect(lambda: self.set_recipe(self.source.calibration().convert(self.recipe, PIXEL)))
        self.source.edited.connect(self._reread)
        self.start()

    def run(self) -> None:
        with self.status.reporting():
            source = self.source.source()
            recipe = self.recipe.replace(channel=self.source.channel_index(source))
            self.workspace.segment(ROLE, source, recipe, self.status, strength=True)

    def set_recipe(self, recipe: Recipe) -> None:
        if self.segmentation is not None:
            self.segmentation.set_recipe(recipe)
        self.recipe = recipe
        self.sync()

    def _reread(self) -> None:
        if self.segmentation is not None:
            self.run()

    def wanted(self) -> Segmentation | None:
        return self.workspace.find(ROLE, self.source.layer)

    def adopt(self, segmentation: Segmentation) -> None:
        self.source.show_source(segmentation.source, segmentation.recipe.channel)

    def sync(self) -> None:
        if self.segmentation is not None:
            self.recipe = self.segmentation.recipe
        self.use_units_of(self.source.layer, self.source.layer and self.source.roles)
        self.form.show_value(self.recipe, self.resolved())
        self.cut.show_segmentation(self.segmentation)
        self.markers.show_segmentation(self.segmentation)
        self.bind_keys()
