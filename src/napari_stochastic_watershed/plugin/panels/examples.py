"""The user's own points and labels: as corrections, or as examples to fit the recipe to."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels

from ...core.feedback import InputError
from ...workflow.corrections import Scene
from ...workflow.fitting import Example, Fit, fit_examples
from ...workflow.recipe import Recipe
from ..layers.outputs import is_output
from ..model.runner import Status
from ..model.segmentation import Segmentation
from ..model.workspace import Workspace
from .basics import LayerChoice, Rows, button, row
from .corrections import CorrectionsPanel
from .markers import can_mark


class ExamplesPanel(Rows):
    def __init__(
        self, workspace: Workspace, status: Status, corrections: CorrectionsPanel, use_recipe: Callable[[Recipe], None]
    ) -> None:
        super().__init__()
        self._workspace, self._status, self._corrections, self._use_recipe = workspace, status, corrections, use_recipe
        self._segmentation: Segmentation | None = None
        self._before_fit: Recipe | None = None
        self.marks = LayerChoice(workspace.viewer, can_mark, "Choose a layer…")
        self.apply = button("Apply", "Take the layer as one correction, which can be undone.", self._apply)
        tip = (
            "Points: each gets an object of its own. Scribbles in a labels layer: one label across objects joins them, "
            "two in one object split it, and one on the background makes a new object."
        )
        self.add("Correct by", row(self.marks, self.apply), tip)
        self.truth = LayerChoice(
            workspace.viewer, lambda layer: isinstance(layer, Labels) and not is_output(layer), "My corrections"
        )
        self.add("Examples", self.truth, "The objects that you have corrected or locked, or a layer of true labels.")
        self.fit = button("Fit to my labels", "Search for the settings that reproduce the examples best.", self._fit)
        self.unfit = button("Undo fit", "Go back to the settings from before the fit.", self._unfit)
        self.add(None, row(self.fit, self.unfit))

    def show_segmentation(self, segmentation: Segmentation | None) -> None:
        self._segmentation = segmentation
        self.setEnabled(segmentation is not None and segmentation.result is not None)
        self.unfit.setEnabled(self._before_fit is not None)

    def _apply(self) -> None:
        if self.marks.layer is None:
            self._status.say(error="Choose a points or labels layer first.")
        elif self._corrections.editor is not None:
            self._corrections.editor.apply_layer(self.marks.layer)

    def _fit(self) -> None:
        segmentation, layer = self._segmentation, self.truth.layer
        if segmentation is None:
            return
        source, frame = segmentation.source, segmentation.frame
        truth = None if layer is None else (layer.data[source.level] if layer.multiscale else layer.data, layer.name)

        def example(scene: Scene) -> Example:
            pipeline, known = scene.pipeline, None
            if segmentation.pipelines.in_blocks:
                raise InputError(
                    "This image is too large to fit on. Fit on a crop or a coarser level, and keep the recipe."
                )
            if truth is None:
                labels, known = scene.ground_truth()
            else:
                labels = np.array(source.frame_of_overlay(truth[0], frame, truth[1]))
            options: dict[str, Any] = {"spacing": source.spacing, "channel_axis": pipeline.channel_axis, "known": known}
            return Example(pipeline.image, labels, inputs=dict(pipeline.inputs), **options)

        segmentation.act(example, partial(self._search, segmentation))

    def _search(self, segmentation: Segmentation, example: Example) -> None:
        search = partial(fit_examples, [example], segmentation.recipe)
        self._workspace.side_runner.submit(search, partial(self._fitted, segmentation), self._status)

    def _fitted(self, segmentation: Segmentation, fit: Fit) -> None:
        if segmentation is self._segmentation:
            self._before_fit, notices = segmentation.recipe, self._status.notices
            self._use_recipe(fit.recipe)
            segmentation.announce(str(fit), *notices)

    def _unfit(self) -> None:
        recipe, self._before_fit = self._before_fit, None
        if recipe is not None:
            self._use_recipe(recipe)
