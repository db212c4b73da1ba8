"""The user's own points and scribbles, as corrections."""

from ...core.feedback import InputError
from ..controls.basics import Choice, button, row
from ..model.work import Work
from .corrections import CorrectionsPanel
from .dock import Dock, Panel
from .markers import marker_layers


class ExamplesPanel(Panel):
    def __init__(self, dock: Dock, corrections: CorrectionsPanel) -> None:
        tip = (
            "Points: each gets an object of its own. Scribbles in a labels layer: one label across objects joins them, "
            "two in one object split it, and one on the background makes a new object."
        )
        self.marks, self._corrections = Choice(dock.status, "", tip, None, "correct_by"), corrections
        tip = "Take the layer as one correction, which can be undone."
        super().__init__(dock, row(self.marks, button(dock.status, "Apply", tip, self._apply, name="apply")))

    def display(self, work: Work) -> None:
        self.enabled, box = self._corrections.editor is not None, self.marks
        chosen = box.value if box.choices and box.value in work.viewer.layers else None
        box.display(chosen, [("Choose…", None), *marker_layers(work.viewer)])

    def _apply(self) -> None:
        if self.marks.value is None:
            raise InputError("Choose a points or labels layer first.")
        self._corrections.editor.apply_layer(self.marks.value)
