"""The level, which all hierarchy docks share: a live slider under a plot of the contours' strengths."""

from collections.abc import Callable
from typing import Any, cast

from magicgui.widgets import Slider
from qtpy.QtWidgets import QSlider

from ...core.levels import Level, MarkersOnly, Regions
from ..controls.basics import Choice, Entry, button, ignore_wheel, number_text, row, text, wrapped
from ..controls.plot import Plot
from ..model.levels import Levels
from ..model.work import Work
from .dock import Dock, Panel

_TICKS = 2000
_HANDLE_RADIUS = 8


class LevelPanel(Panel):
    """`own_level` gives the level to which the Reset button goes back."""

    def __init__(self, dock: Dock, own_level: Callable[[], Level] | None = None) -> None:
        status, self.levels, self.objects = dock.status, cast(Any, None), text(style="count", name="object_count")
        tip = "The strength of contours against the number of regions. A good level often lies just after a drop."
        self.plot = Plot(54, tip, margin=_HANDLE_RADIUS)
        tip = "Left merges, right splits. The arrow keys go one region at a time."
        self.slider = Slider(min=0, max=_TICKS, readout=False, tooltip=wrapped(tip), name="slider", label="")
        tip = "What the recipe keeps. A strength carries over to other images, and a count is the same for all."
        self.kind = Choice(status, "", tip, self._choose_kind, "level_kind")
        self.exact = Entry(status, "", "The level, exactly.", self._type, "level", empty="auto")
        reset = button(
            status,
            "Reset",
            "Go back to the recipe's own level.",
            lambda: self._set(cast(Any, own_level)()),
            name="reset",
        )
        controls = row(self.kind, self.exact, reset)
        super().__init__(dock, row(text("Level", "heading"), self.objects), self.plot, self.slider, controls)
        reset.visible, self.exact.max_width = own_level is not None, 72
        self.handle = self.slider.native.findChild(QSlider)
        self.handle.setPageStep(_TICKS // 20)
        ignore_wheel(self.handle)
        self.slider.changed.connect(self._slide)
        self.plot.canvas.picked.connect(lambda share: self.handle.setValue(round(share * _TICKS)))

    def display(self, work: Work) -> None:
        result, level, plot = work.result, work.recipe.level, self.plot.canvas
        self.enabled, by_markers = result is not None, isinstance(level, MarkersOnly)
        kinds = [kind for kind in Level.kinds.values() if kind is not MarkersOnly or work.recipe.markers is not None]
        self.kind.display(level.kind, [(kind.title, kind().kind) for kind in kinds])
        self.exact.enabled = not by_markers
        exact = next((getattr(level, name) for name in level.wording()), "auto")
        if result is None:
            self.levels, plot.mark, self.objects.value = None, None, ""
            plot.show_curve([], bottom=("fewer", "more"))
            return self.exact.display(exact, "auto")
        hierarchy, regions, by_count = result.scene.hierarchy, result.scene.regions, isinstance(level, Regions)
        if self.levels is None or (self.levels.hierarchy, self.levels.by_count) != (hierarchy, by_count):
            self.levels = levels = Levels(hierarchy, by_count=by_count)
            strongest = f"strength up to {number_text(hierarchy.strength_at(1), 3)}"
            plot.show_curve(levels.curve(120), ("", strongest), (f"{levels.fewest:,}", f"{levels.most:,} regions"))
            self.slider.enabled = levels.most > levels.fewest
        self.objects.value = f"{result.objects:,} object{'s' * (result.objects != 1)}"
        self.exact.display(exact, "" if by_markers else str(regions))
        plot.mark = None if by_markers else self.levels.share(regions)
        plot.update()
        if result.scene.recipe.level == level and not self.handle.isSliderDown():
            self._place_slider(regions)
        return None

    def step(self, *, finer: bool) -> None:
        if (result := self.dock.work.result) is not None:
            regions = result.scene.regions
            with self.dock.status.reporting():
                self._set(self.levels.level(self.levels.next_finer(regions) if finer else regions - 1))

    def _place_slider(self, regions: int) -> None:
        share = self.levels.share
        self.handle.setSingleStep(max(1, round(_TICKS * abs(share(regions + 1) - share(regions - 1)) / 2)))
        if self.levels.regions(self.slider.value / _TICKS) != regions:
            with self.slider.changed.blocked():
                self.slider.value = round(_TICKS * share(regions))

    def _set(self, level: Level) -> None:
        if level != (work := self.dock.work).recipe.level:
            work.change(work.recipe.replace(level=level))

    def _slide(self, tick: int) -> None:
        if self.levels is not None:
            with self.dock.status.reporting():
                self._set(self.levels.level(self.levels.regions(tick / _TICKS)))

    def _choose_kind(self, kind: str) -> None:
        level, result = Level.kinds[kind](), self.dock.work.result
        if result is not None and not isinstance(level, MarkersOnly):
            level = Levels(result.scene.hierarchy, by_count=isinstance(level, Regions)).level(result.scene.regions)
        self._set(level)

    def _type(self, number: Any) -> None:
        level = self.dock.work.recipe.level
        self._set(level.replace(**dict.fromkeys(level.wording(), number)))
