"""Teaching a kind of image that no preset knows."""

from functools import partial
from typing import Any

from napari.layers import Labels

from ..controls.basics import Choice, button, row, text
from ..model.teaching import example_count, teach
from ..model.work import Work
from .corrections import CorrectionsPanel
from .dock import Dock, Panel
from .markers import marker_layers

_HINT = "Draw a few objects and some background, or correct a few. Then press Teach."


class TeachingPanel(Panel):
    def __init__(self, dock: Dock, corrections: CorrectionsPanel) -> None:
        status, self._corrections, self.tally = dock.status, corrections, text(name="example_count")
        self.pens = {
            pen: button(status, title, tip, partial(self._take_up, pen), name=f"draw_{pen}")
            for pen, title, tip in (
                ("object", "Draw an object", "Drag around an object, or along a thin one. Key: O"),
                ("background", "Draw background", "Drag across what is no object. Key: B"),
            )
        }
        tip = "Learn from your examples in all frames, and in the other images that you are teaching. Undo goes back."
        learn = button(status, "Teach", tip, self.teach, "main", name="teach")
        tip = "Go to where another example would help most."
        self.where = button(
            status, "Where next?", tip, lambda: corrections.editor.show_next_example(), name="where_next"
        )
        self.truth = Choice(status, "Learn from", "What you draw, correct or lock; or true labels.", None, "examples")
        super().__init__(dock, row(*self.pens.values()), self.truth, row(learn, self.where), self.tally)
        for push in self.pens.values():
            push.native.setCheckable(True)

    def teach(self) -> None:
        teach(self.dock.work, self._others(), self.truth.value)

    def display(self, work: Work) -> None:
        self.visible, editor = work.is_teaching, self._corrections.editor
        if not work.is_teaching:
            return
        self.where.enabled = editor is not None
        for pen, push in self.pens.items():
            with push.changed.blocked():
                push.value, push.enabled = editor is not None and editor.tool == pen, editor is not None
        layers = [(name, layer) for name, layer in marker_layers(work.viewer) if isinstance(layer, Labels)]
        chosen = self.truth.value if self.truth.choices and self.truth.value in work.viewer.layers else None
        self.truth.display(chosen, [("My examples", None), *layers])
        self.truth.visible = bool(layers)
        counts = [count for own in (work, *self._others()) if (count := example_count(own))]
        images = f" in {len(counts)} images" * (len(counts) > 1)
        self.tally.value = f"{sum(counts)} example{'s' * (sum(counts) > 1)}{images}." if counts else _HINT

    def _take_up(self, pen: Any) -> None:
        self._corrections.toggle(pen)

    def _others(self) -> list[Work]:
        return [
            own for own in self.dock.workspace.of_role(self.dock.role) if own.is_teaching and own is not self.dock.work
        ]
