"""Saving results, recipes and whole work, and opening the last two."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...core.measurements.measurement import all_measurements
from ...workflow.saved_work import SUFFIX
from ..controls import dialogs
from ..controls.basics import button, row, text
from ..model.storage import save
from ..model.work import Work
from .dock import Dock, Panel


class _Output(NamedTuple):
    title: str
    suffix: str
    tip: str


_OUTPUTS = {
    "labels": _Output("Labels…", ".tif", "The labels of all frames, with their pixel size."),
    "nuclei": _Output("Nuclei…", ".tif", "The nuclei, each with the label of its cell."),
    "strength": _Output("Strength map…", ".tif", "The strength of every contour, with the pixel size."),
    "table": _Output(
        "Table…", ".csv", "A row for each object: " + "; ".join(f"{own.__doc__}".lower() for own in all_measurements())
    ),
    "recipe": _Output("Recipe…", ".toml", "The settings and level, for other images and the command."),
    "work": _Output("All my work…", SUFFIX, "The recipe, corrections and labels in one file, to go on another day."),
}


class FilesPanel(Panel):
    def __init__(self, dock: Dock, *kinds: str, open_file: Callable[[Path], None] | None = None) -> None:
        self.savers = {
            kind: button(dock.status, own.title, own.tip, partial(self._save, kind), name=f"save_{kind}")
            for kind, own in _OUTPUTS.items()
            if kind in kinds
        }
        self._open_file = open_file
        self._suffixes = [_OUTPUTS[kind].suffix for kind in ("recipe", "work") if kind in kinds]
        title = "Open a recipe" + " or saved work" * ("work" in kinds) + "…"
        opener = button(dock.status, title, "Go on with what was saved.", self._open, name="open_button")
        pushes = list(self.savers.values())
        super().__init__(dock, text("Save"), *(row(*pushes[at : at + 2]) for at in range(0, len(pushes), 2)), opener)
        opener.visible = open_file is not None

    def display(self, work: Work) -> None:
        for kind, push in self.savers.items():
            push.visible = kind != "nuclei" or work.recipe.has_nuclei
            push.enabled = kind == "recipe" or (work.result is not None and work.source.choice.box is None)

    def _save(self, kind: str) -> None:
        work, own = self.dock.work, _OUTPUTS[kind]
        suffix = ".ome.zarr" if own.suffix == ".tif" and work.source.in_blocks else own.suffix
        name = (work.name or "recipe") + f"_{kind}" * (own.suffix == ".tif")
        if path := dialogs.file_to_save(self.native, f"Save {own.title.lower()[:-1]}", name, suffix):
            save(work, kind, path)

    def _open(self) -> None:
        if self._open_file and (path := dialogs.file_to_open(self.native, "Open", " *".join(self._suffixes))):
            self._open_file(path)
