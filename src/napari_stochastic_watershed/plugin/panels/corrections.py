"""The correction tools, their keys, and the review of doubtful contours."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from magicgui.widgets import Label
from qtpy.QtWidgets import QSizePolicy

from ...workflow.corrections.drawing import Pen
from ...workflow.corrections.state import Corrections
from ...workflow.corrections.tools import Tool
from ..controls.basics import button, row, text, wrapped
from ..model.editor import Editor
from ..model.keys import Shortcuts
from ..model.work import REDO, UNDO, Work
from .dock import Dock, Panel


class _ToolWords(NamedTuple):
    key: str
    hint: str
    second_hint: str = ""


_TOOLS: dict[Tool, _ToolWords] = {
    "new": _ToolWords("N", "Click on an object that was missed."),
    "merge": _ToolWords("J", "Click on two objects to join them.", "Now click on the other object."),
    "split": _ToolWords("S", "Click once in each of an object's two parts.", "Now click in the other part."),
    "trim": _ToolWords("T", "Click on the part that is really background."),
    "delete": _ToolWords("D", "Click on an object to remove it."),
    "lock": _ToolWords("H", "Click on an object to hold it as it is."),
    "release": _ToolWords("R", "Click on an object to forget its corrections."),
}


class CorrectionsPanel(Panel):
    """`more_keys` are bound along with its own. None is one of napari's for the viewer, or for images and labels."""

    def __init__(self, dock: Dock, more_keys: Mapping[str, Callable[[], None]]) -> None:
        status, self.made, self.hint = dock.status, text(style="count", name="correction_count"), text()
        self.editor: Any = None
        tip = "A recovery copy is kept for 30 days. To keep the corrections for good, save your work."
        self.unsaved = Label(name="unsaved", tooltip=wrapped(tip))
        self.tools = {
            tool: button(
                status, tool.capitalize(), f"{words.hint} Key: {words.key}", partial(self.toggle, tool), name=tool
            )
            for tool, words in _TOOLS.items()
        }
        self.back = button(status, "↶", "Undo. Key: Ctrl+Z, or Cmd+Z", lambda: self.editor.undo(), name="undo")
        self.again = button(status, "↷", "Redo. Key: Ctrl+Shift+Z", lambda: dock.work.redo(), name="redo")
        tip = "Go to the contour that the level only just keeps or merges, and that you have not yet reviewed. Key: G"
        self.next = button(status, "Next doubtful contour", tip, lambda: self.editor.review_next(), name="review")
        self.keep = button(
            status, "Keep (K)", "It is a border between two objects.", lambda: self.editor.decide(keep=True)
        )
        self.join = button(status, "Merge (J)", "Both sides are one object.", lambda: self.editor.decide(keep=False))
        tip = "Forget all corrections of this frame. It can be undone."
        self.forget = button(
            status, "✕", tip, lambda: dock.work.act(lambda scene: scene.corrections.cleared()), "small"
        )
        tools = [*self.tools.values(), row(self.back, self.again)]
        for push in tools:
            push.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        title = row(text("Correct", "heading"), self.made, self.unsaved, self.forget)
        review = row(self.keep, self.join, self.next)
        super().__init__(dock, title, row(*tools[:4]), row(*tools[4:]), review, self.hint)
        for push in self.tools.values():
            push.native.setCheckable(True)
        self._shortcuts, self._more_keys = Shortcuts(), more_keys

    def toggle(self, tool: Tool | Pen) -> None:
        self.editor.choose(None if self.editor.tool == tool else tool)

    def display(self, work: Work) -> None:
        self.enabled = usable = self.dock.is_open and work.result is not None and work.source.choice.box is None
        if self.editor is not None and not (usable and self.editor.work is work):
            self.editor.close()
            self.editor = None
        if self.editor is None and usable:
            self.editor = Editor(work)
            self.editor.changed.connect(self.dock.display)
        tool, doubt = (self.editor.tool, self.editor.doubt) if usable else (None, None)
        for own, push in self.tools.items():
            with push.changed.blocked():
                push.value = own == tool
        corrections = work.corrections.get(work.frame, Corrections())
        self.made.value = f"{len(corrections)} correction{'s' * (len(corrections) != 1)}" * bool(corrections)
        self.unsaved.value = "not saved" * work.is_unsaved
        self.back.enabled, self.again.enabled = corrections.can_undo, corrections.can_redo
        self.forget.visible, self.keep.visible, self.join.visible = bool(corrections), bool(doubt), bool(doubt)
        self.next.text = "Skip (G)" if doubt else "Next doubtful contour"
        hint = tool in _TOOLS and (_TOOLS[tool].second_hint if self.editor.clicks else _TOOLS[tool].hint)
        self.hint.value = (
            f"The pink contour is {'kept' if doubt.is_shown else 'merged'} now. Esc stops." if doubt else hint or ""
        )
        self.hint.visible = bool(self.hint.value)
        owners = [work.viewer, work.outputs.labels.layer] if usable and work.outputs.labels.is_shown else []
        self._shortcuts.bind(self._keys(is_busy=bool(tool or doubt)), *owners)

    def _keys(self, *, is_busy: bool) -> dict[Any, Callable[[], None]]:
        """Escape stays napari's for as long as there is nothing to put down."""
        pushes = {words.key: self.tools[tool] for tool, words in _TOOLS.items()}
        pushes |= {"K": self.keep, "G": self.next, UNDO: self.back, REDO: self.again}  # type: ignore[dict-item]
        keys: dict[Any, Any] = {key: push.clicked.emit for key, push in pushes.items()}
        keys |= (
            {"O": partial(self.toggle, "object"), "B": partial(self.toggle, "background")}
            if self.dock.work.is_teaching
            else {}
        )
        keys["J"] = lambda: (self.join if self.editor.doubt else self.tools["merge"]).clicked.emit()
        return {**keys, **self._more_keys, **({"Escape": lambda: self.editor.choose(None)} if is_busy else {})}
