"""Saying what the image shows."""

from collections.abc import Callable

from magicgui.widgets import FloatSlider
from qtpy.QtWidgets import QSlider

from ...core.levels import Level, MarkersOnly
from ...workflow.recipe import CORRECTED_NUCLEI, PRESETS, Recipe, Segmented, with_nuclei, without_markers
from ..controls.basics import Choice, button, ignore_wheel, row, wrapped
from ..model.work import Work
from .dock import Dock, Panel, RecipePanel

TEACH = "teach"


class SubjectPanel(Panel):
    """The preset, the object size, how faint an object may be, and for cells, the nuclei from which they grow."""

    def __init__(self, dock: Dock, correct_nuclei: Callable[[], None]) -> None:
        self.shows = Choice(dock.status, "It shows", "This sets every other setting.", self.choose_preset, "preset")
        tip = "Grow one cell from each nucleus in another channel. Cell and nucleus get the same label."
        self.seeds = Choice(dock.status, "", tip, self._choose_nuclei, "nuclei")
        tip = "Go to the nuclei and correct them. The cells follow when you choose this image again."
        self.correct = button(dock.status, "Correct", tip, correct_nuclei, name="correct_nuclei")
        self.nuclei_row = row(self.seeds, self.correct, label="Nuclei in")
        tip = wrapped("Left drops dim objects, and right finds fainter ones.")
        self.faint = FloatSlider(
            min=-1,
            max=1,
            step=0.1,
            readout=False,
            tracking=False,
            label="Fewer or fainter",
            tooltip=tip,
            name="sensitivity",
        )
        super().__init__(dock, self.shows, self.nuclei_row, RecipePanel(dock, Recipe, "object_size"), self.faint)
        ignore_wheel(self.faint.native.findChild(QSlider))
        self.faint.changed.connect(self._choose_sensitivity)

    def display(self, work: Work) -> None:
        recipe, options = work.recipe, [(title, name) for name, title in PRESETS.items()]
        name = TEACH if work.is_teaching else recipe.name
        own = [(name or "Own recipe", name)] * (name not in (*PRESETS, TEACH))
        self.shows.display(name, [*options, ("Something else (teach)", TEACH), *own])
        nuclei = recipe.markers.recipe.channel if isinstance(recipe.markers, Segmented) else None
        others = [(title, channel) for title, channel in self.dock.context.channels if channel != recipe.channel]
        self.seeds.display(nuclei, [("No channel", None), *others])
        self.nuclei_row.visible = nuclei is not None or (
            bool(others) and (recipe.relief.may_grow_from_nuclei or name == "cells")
        )
        self.correct.visible = nuclei is not None and work.choice is not None and not work.choice.has_own_channels
        self.faint.visible = hasattr(recipe.relief, "sensitivity") and not recipe.name.endswith("membranes")
        with self.faint.changed.blocked():
            self.faint.value = getattr(recipe.relief, "sensitivity", 0.0)

    def choose_preset(self, name: str, *, fast: bool = False) -> None:
        """What concerns the image and the table stays."""
        work, former = self.dock.work, self.dock.work.recipe
        work.is_teaching = name == TEACH
        if work.is_teaching:
            return work.change() if work.is_running else self.dock.run()
        recipe = Recipe.preset(name, fast=fast)
        if isinstance(former.markers, Segmented) and not name.endswith("nuclei"):
            recipe = recipe.replace(markers=former.markers, level=MarkersOnly())
        kept = "channel", "object_size", "unit", "mask", "spots"
        return work.change(recipe.replace(**{key: getattr(former, key) for key in kept}))

    def _choose_nuclei(self, channel: int | str | None) -> None:
        work, recipe = self.dock.work, self.dock.work.recipe
        work.inputs.pop(CORRECTED_NUCLEI, None)
        work.change(
            without_markers(recipe, own_level(recipe.replace(markers=None)))
            if channel is None
            else with_nuclei(recipe, channel)
        )

    def _choose_sensitivity(self, value: float) -> None:
        work = self.dock.work
        with self.dock.status.reporting():
            work.change(work.recipe.replace(relief=work.recipe.relief.replace(sensitivity=round(value, 1))))


def own_level(recipe: Recipe) -> Level:
    """The level that the recipe had before anyone moved it."""
    if recipe.markers is not None:
        return MarkersOnly()
    return (Recipe.preset(recipe.name) if recipe.name in PRESETS else Recipe()).level
