"""The user's own points and labels: as corrections, or as examples to fit the recipe to."""

from functools import partial
from typing import Any, cast

from napari.layers import Labels

from ...core.feedback import InputError
from ...workflow.corrections.scene import Scene
from ...workflow.fitting.examples import Example
from ...workflow.fitting.search import Fit, fit_examples
from ..controls.basics import Choice, button, row
from ..layers.image import LayerChoice
from ..layers.inputs import LayerInput
from ..model.channels import on_choice
from ..model.runner import Runner
from ..model.work import Work
from .corrections import CorrectionsPanel
from .dock import Dock, Panel
from .markers import marker_layers


class ExamplesPanel(Panel):
    def __init__(self, dock: Dock, corrections: CorrectionsPanel) -> None:
        status, self._corrections, self._before_fit = dock.status, corrections, cast(Any, None)
        tip = (
            "Points: each gets an object of its own. Scribbles in a labels layer: one label across objects joins them, "
            "two in one object split it, and one on the background makes a new object."
        )
        self.marks = Choice(status, "", tip, None, "correct_by")
        apply = button(
            status, "Apply", "Take the layer as one correction, which can be undone.", self._apply, name="apply"
        )
        tip = "The objects that you have corrected or locked, or a layer of true labels."
        self.truth = Choice(status, "Examples", tip, None, "examples")
        fit = button(
            status, "Fit to my labels", "Search for the settings that reproduce them best.", self._fit, name="fit"
        )
        self.unfit = button(status, "Undo fit", "Go back to the settings from before.", self._unfit, name="undo_fit")
        super().__init__(dock, row(self.marks, apply, label="Correct by layer"), self.truth, row(fit, self.unfit))

    def display(self, work: Work) -> None:
        self.enabled, self.unfit.enabled = self._corrections.editor is not None, self._before_fit is not None
        layers = marker_layers(work.viewer)
        labels = [(name, layer) for name, layer in layers if isinstance(layer, Labels)]
        for box, options in (
            (self.marks, [("Choose…", None), *layers]),
            (self.truth, [("My corrections", None), *labels]),
        ):
            box.display(box.value if box.choices and box.value in work.viewer.layers else None, options)

    def _apply(self) -> None:
        if self.marks.value is None:
            raise InputError("Choose a points or labels layer first.")
        self._corrections.editor.apply_layer(self.marks.value)

    def _fit(self) -> None:
        work, frame, layer = self.dock.work, self.dock.work.frame, self.truth.value
        truth = None if layer is None else LayerInput(work.viewer, layer, work.source)
        if work.source.in_blocks:
            raise InputError(
                "This image is too large to fit on. Fit on a crop or a coarser level, and keep the recipe."
            )

        def example(scene: Scene) -> Example:
            own, (labels, known) = scene.pipeline, scene.ground_truth() if truth is None else (truth(frame), None)
            reading: dict[str, Any] = {
                "spacing": own.grid.spacing,
                "channel_axis": own.channel_axis,
                "channel_names": own.names,
            }
            return Example(own.image, labels, known=known, inputs=dict(own.inputs), **reading)

        def search(example: Example) -> None:  # on a thread of its own, so that the dock stays usable
            Runner(work.runner.post).submit(partial(fit_examples, [example], work.whole_recipe()), use, work.status)

        def use(fit: Fit) -> None:
            self._before_fit = work, work.recipe
            work.change(on_choice(fit.recipe, cast(LayerChoice, work.choice), all_together=True))
            work.status.say(str(fit))

        work.act(example, search)

    def _unfit(self) -> None:
        (work, recipe), self._before_fit = self._before_fit, None
        work.change(recipe)
