"""The correction tools, their keys, and the review of doubtful contours."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from qtpy.QtWidgets import QGridLayout, QLabel, QWidget

from ...workflow.corrections import Tool
from ..model.editor import Editor
from ..model.segmentation import Segmentation
from .basics import button, fill_with, heading, row, small_button, text


class _ToolWords(NamedTuple):
    title: str
    key: str
    hint: str
    second_hint: str = ""


TOOLS: dict[Tool, _ToolWords] = {
    "new": _ToolWords("New", "N", "Click on an object that was missed."),
    "merge": _ToolWords("Merge", "J", "Click on two objects to join them.", "Now click on the other object."),
    "split": _ToolWords("Split", "S", "Click once in each of an object's two parts.", "Now click in the other part."),
    "trim": _ToolWords("Trim", "T", "Click on the part that is really background."),
    "delete": _ToolWords("Delete", "D", "Click on an object to remove it."),
    "lock": _ToolWords("Lock", "H", "Click on an object to hold it as it is."),
    "release": _ToolWords("Release", "R", "Click on an object to forget its corrections."),
}


class CorrectionsPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.editor: Editor | None = None
        self.count, self.hint, tools = QLabel(), text(), QWidget()
        self.count.setStyleSheet("padding-top: 5px")
        self.tools = {
            tool: button(words.title, f"{words.hint} Key: {words.key}", partial(self.toggle, tool))
            for tool, words in TOOLS.items()
        }
        self.undo = button("↶", "Undo. Key: Ctrl+Z", partial(self._tell, Editor.undo))
        self.redo = button("↷", "Redo. Key: Ctrl+Shift+Z", partial(self._tell, Editor.redo))
        grid = QGridLayout(tools)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(4)
        for at, push in enumerate([*self.tools.values(), row(self.undo, self.redo)]):
            grid.addWidget(push, at // 4, at % 4)
            grid.setColumnStretch(at % 4, 1)
        for push in self.tools.values():
            push.setCheckable(True)
        tip = "Go to the contour that the level only just keeps or merges, and that you have not yet reviewed. Key: G"
        self.next = button("Next doubtful contour", tip, partial(self._tell, Editor.review_next))
        self.keep = button("Keep (K)", "It is a border between two objects.", partial(self._decide, keep=True))
        self.merge = button("Merge (J)", "Both sides are one object.", partial(self._decide, keep=False))
        self.clear = small_button("✕", "Forget all corrections of this frame. It can be undone.")
        self.clear.clicked.connect(lambda: self._tell(Editor.clear))
        title = row(heading("Correct"), None, self.count, self.clear)
        fill_with(self, title, tools, row(self.keep, self.merge, self.next), self.hint)
        self._update()

    def keys(self) -> dict[str, Callable[[], None]]:
        """None of them is one of napari's keys for the viewer, or for image and labels layers."""
        keys: dict[str, Callable[[], None]] = {words.key: partial(self.toggle, tool) for tool, words in TOOLS.items()}
        return keys | {
            "J": lambda: self._decide(keep=False) if self.editor and self.editor.doubt else self.toggle("merge"),
            "K": partial(self._decide, keep=True),
            "G": partial(self._tell, Editor.review_next),
            "Escape": partial(self._tell, Editor.choose, None),
            "Control-Z": partial(self._tell, Editor.undo),
            "Control-Shift-Z": partial(self._tell, Editor.redo),
        }

    def show_segmentation(self, segmentation: Segmentation | None) -> None:
        if segmentation is not None and segmentation.result is None:
            segmentation = None
        if self.editor is not None and self.editor.segmentation is not segmentation:
            self.editor.close()
            self.editor = None
        if self.editor is None and segmentation is not None:
            self.editor = Editor(segmentation)
            self.editor.changed.connect(self._update)
        self._update()

    def toggle(self, tool: Tool) -> None:
        self._tell(Editor.choose, None if self.editor and self.editor.tool == tool else tool)

    def _decide(self, *, keep: bool) -> None:
        self._tell(partial(Editor.decide, keep=keep))

    def _tell(self, method: Callable[..., None], *arguments: Any) -> None:
        if self.editor is not None:
            method(self.editor, *arguments)

    def _update(self) -> None:
        editor = self.editor
        self.setEnabled(editor is not None)
        tool, doubt = (editor.tool, editor.doubt) if editor else (None, None)
        for its, push in self.tools.items():
            push.setChecked(its == tool)
        made = len(editor.corrections) if editor else 0
        self.count.setText(f"{made} correction{'s' * (made != 1)}" if made else "")
        self.clear.setVisible(made > 0)
        self.undo.setEnabled(editor is not None and editor.corrections.can_undo)
        self.redo.setEnabled(editor is not None and editor.corrections.can_redo)
        self.keep.setVisible(doubt is not None)
        self.merge.setVisible(doubt is not None)
        self.next.setText("Next doubtful contour" if doubt is None else "Skip (G)")
        hint = ""
        if doubt is not None:
            hint = f"The pink contour is {'kept' if doubt.is_shown else 'merged'} now. Esc stops."
        elif editor is not None and tool is not None:
            hint = TOOLS[tool].second_hint if editor.clicks else TOOLS[tool].hint
        self.hint.setText(hint)
        self.hint.setVisible(bool(hint))
