"""Color segmentation: classes by histogram fusion and the color watershed."""

from functools import partial
from typing import cast

from napari import Viewer

from ...workflow.recipe import ColorRecipe
from ..controls.basics import Section, Switch, button
from ..model.channels import on_choice
from ..panels.batch import BatchPanel
from ..panels.classes import ClassesPanel
from ..panels.dock import RecipePanel
from ..panels.files import FilesPanel
from ..panels.markers import MarkersPanel
from .image_dock import ImageDock
from .segment import open_segment_dock

_LEAST_OFFERED_CLASSES = 8
_STAGES = {
    "seeds": ("Show the seeds", "A layer with the pixels from which the classes grew."),
    "concordance": (
        "Show the concordance map",
        "A layer with a label for each combination of the histograms' intervals.",
    ),
}


class ColorSegmentationWidget(ImageDock):
    role = "colors"

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer, ColorRecipe())
        self.stages = {
            kind: Switch(self.status, *words, partial(self.show_layer, kind), f"show_{kind}")
            for kind, words in _STAGES.items()
        }
        self.mode, self.batch = RecipePanel(self, ColorRecipe, "marker_mode"), BatchPanel(self)
        options = RecipePanel(self, ColorRecipe, "space", "method", "alpha", "sigma", "mask")
        tip = "Find the classes. Later changes apply at once."
        self.lay_out(
            self.image_panel,
            RecipePanel(self, ColorRecipe, "classes"),
            button(self.status, "Segment colors", tip, self.run, "main", name="run_button"),
            ClassesPanel(self, self.split),
            Section("Markers", MarkersPanel(self, self._marker_classes), self.mode),
            Section("Options", options, *self.stages.values()),
            Section("Save and open", FilesPanel(self, "labels", "table", "recipe", open_file=self.open)),
            Section("Run on a folder", self.batch),
        )

    def split(self, index: int) -> None:
        """Split a class, counted from 1, into objects in the Segment dock."""
        work, segment = self.work, open_segment_dock(cast(Viewer, self.viewer))
        with segment.status.reporting():
            source = work.read()
            segment.choose(source.choice.layer)
            segment.work.change(
                on_choice(work.recipe.splitting(index), source.choice, all_together=True), source.choice
            )
            segment.run()

    def display(self) -> None:
        super().display()
        self.mode.visible = self.work.recipe.markers is not None
        for kind, switch in self.stages.items():
            switch.display(kind in self.work.extras)

    def _marker_classes(self) -> list[tuple[str, int | None]]:
        found = self.work.result.objects if self.work.result is not None else 0
        return [(f"Class {index}", index) for index in range(1, max(found + 1, _LEAST_OFFERED_CLASSES) + 1)]
