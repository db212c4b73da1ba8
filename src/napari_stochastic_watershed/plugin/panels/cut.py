"""The cut panel, which all hierarchy widgets share: a live slider over a plot of the levels."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QSlider, QWidget

from ...workflow.recipe import MarkersOnly, Regions, Strength
from ..model.levels import Levels
from ..model.segmentation import Segmentation
from .basics import Entry, button, choice, fill_with, heading, ignore_wheel, number_text, offer, row, wrapped
from .plot import Plot

_TICKS = 2000
_HANDLE_RADIUS = 8
_KINDS = [("By strength", "strength"), ("By region count", "regions")]


class CutPanel(QWidget):
    """`automatic` gives the level to which the Reset button goes back."""

    def __init__(self, automatic: Callable[[], Any] | None = None) -> None:
        super().__init__()
        self.segmentation: Segmentation | None = None
        self.levels: Levels | None = None
        self._automatic = automatic
        #: Whether the user prefers counts. If not, a count stands in only where no strength gives the cut.
        self._by_count = False
        self.count = QLabel()
        self.count.setStyleSheet("padding-top: 5px")
        self.plot = Plot(58, margin=_HANDLE_RADIUS)
        self.plot.setToolTip(
            wrapped(
                "The strength of contours against the number of regions. A good level often lies just after a drop."
            )
        )
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(0, _TICKS)
        self.slider.setPageStep(_TICKS // 20)
        self.slider.setAccessibleName("Level")
        self.slider.setToolTip(wrapped("Left merges, right splits. The arrow keys go one region at a time."))
        ignore_wheel(self.slider)
        self.kind = choice(_KINDS, self._choose_kind)
        self.kind.native.setToolTip(
            wrapped("What the recipe keeps. A strength carries over to other images, and a count is the same for all.")
        )
        self.value = Entry()
        self.value.setFixedWidth(72)
        self.value.setToolTip("The level, exactly")
        self.reset = button("Reset", "Go back to the recipe's own level.", self._reset)
        controls = row(self.kind, self.value, self.reset)
        self.reset.setVisible(automatic is not None)
        fill_with(self, row(heading("Level"), None, self.count), self.plot, self.slider, controls)
        self.slider.valueChanged.connect(lambda tick: self._slide(tick / _TICKS))
        self.plot.picked.connect(lambda share: self.slider.setValue(round(share * _TICKS)))
        self.value.entered.connect(self._type)
        self.show_segmentation(None)

    def show_segmentation(self, segmentation: Segmentation | None) -> None:
        if segmentation is not None and segmentation is not self.segmentation:
            self._by_count = isinstance(segmentation.recipe.level, Regions)
        self.segmentation, result = segmentation, segmentation.result if segmentation else None
        self.setEnabled(result is not None)
        if segmentation is None or result is None:
            self.levels, self.plot.mark = None, None
            self.plot.show_curve([], bottom=("fewer", "more"))
            self.count.clear()
            self.value.show_text("")
            return
        if self.levels is None or self.levels.hierarchy is not result.scene.hierarchy:
            self.levels = levels = Levels(result.scene.hierarchy)
            strongest = f"strength up to {number_text(levels.hierarchy.strength_at(1), 3)}"
            self.plot.show_curve(levels.curve(120), ("", strongest), (f"{levels.fewest:,}", f"{levels.most:,} regions"))
            self.slider.setEnabled(levels.most > levels.fewest)
        self.count.setText(f"{result.objects:,} object{'s' * (result.objects != 1)}")
        level, regions = segmentation.recipe.level, result.regions
        has_markers = segmentation.marks is not None or segmentation.recipe.markers is not None
        by_markers = isinstance(level, MarkersOnly)
        kinds = _KINDS + [("By markers alone", "markers")] * (has_markers or by_markers)
        offer(self.kind, kinds + [("Automatic", level.kind)] * (level.kind not in dict(kinds).values()), level.kind)
        self.value.setEnabled(not by_markers)
        exact: Any = getattr(level, "count", getattr(level, "value", "auto"))
        estimate = regions if isinstance(level, Regions) else self.levels.strength(regions)
        self.value.show_text(
            "" if exact == "auto" else number_text(exact, 8), "" if by_markers else number_text(estimate, 3)
        )
        self.plot.mark = None if by_markers else self.levels.share(regions)
        self.plot.update()
        if result.choices.recipe.level == level and not self.slider.isSliderDown():
            self._place_slider(self.levels, regions)

    def set_level(self, level: Any) -> None:
        if self.segmentation is not None and level != self.segmentation.recipe.level:
            self.segmentation.set_recipe(self.segmentation.recipe.replace(level=level))

    def step(self, by: int) -> None:
        """So many regions more or fewer."""
        if self.levels is not None and self.segmentation is not None and self.segmentation.result is not None:
            regions = self.segmentation.result.regions + by
            self.set_level(self._level_of(min(max(regions, self.levels.fewest), self.levels.most)))

    def _place_slider(self, levels: Levels, regions: int) -> None:
        self.slider.blockSignals(True)
        self.slider.setSingleStep(
            max(1, round(_TICKS * abs(levels.share(regions + 1) - levels.share(regions - 1)) / 2))
        )
        if levels.regions(self.slider.value() / _TICKS) != regions:
            self.slider.setValue(round(_TICKS * levels.share(regions)))
        self.slider.blockSignals(False)

    def _level_of(self, regions: int) -> Any:
        assert self.levels is not None
        regions = max(regions, 1)
        strength = self.levels.strength(regions)
        if self._by_count or self.levels.hierarchy.regions_at(strength) != regions:
            return Regions(count=regions)
        return Strength(value=strength)

    def _reset(self) -> None:
        if self._automatic is not None:
            self._by_count = isinstance(level := self._automatic(), Regions)
            self.set_level(level)

    def _slide(self, share: float) -> None:
        if self.levels is not None:
            self.set_level(self._level_of(self.levels.regions(share)))

    def _choose_kind(self, kind: str) -> None:
        if kind == "markers":
            self.set_level(MarkersOnly())
        elif kind in dict(_KINDS).values() and self.segmentation is not None and self.segmentation.result is not None:
            self._by_count = kind == "regions"
            regions = max(self.segmentation.result.regions, 1)
            strength = Levels(self.segmentation.result.scene.hierarchy).strength(regions)
            self.set_level(Regions(count=regions) if self._by_count else Strength(value=strength))

    def _type(self) -> None:
        if self.segmentation is not None:
            level = self.segmentation.recipe.level
            with self.segmentation.status.reporting():
                if (number := self.value.number()) is not None:
                    self.set_level(level.replace(**{"count" if isinstance(level, Regions) else "value": number}))
            self.show_segmentation(self.segmentation)
