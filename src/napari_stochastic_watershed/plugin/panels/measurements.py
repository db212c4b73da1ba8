"""The histogram of one column of the table, with a threshold that drops objects or counts them as positive."""

from typing import Any, cast

import numpy as np

from ...core.feedback import InputError
from ...core.intensity.thresholds import two_classes
from ...core.measure import length_power
from ...core.selection import Rule
from ...core.tiles.grid import Array
from ..controls.basics import Choice, Entry, Rows, Switch, button, number_text, row, text
from ..controls.plot import Plot
from ..model.work import Work
from .dock import Dock, Panel

_BINS = 48
_NOT_OFFERED = ("label", "time", "plane", "unit", "positive")
_USES = {
    "Do nothing": None,
    "Higher ones are positive": "positive above",
    "Lower ones are positive": "positive below",
    "Drop higher ones": "drop above",
    "Drop lower ones": "drop below",
}


class MeasurementsPanel(Panel):
    def __init__(self, dock: Dock) -> None:
        status, self._column, self._ends, self._shown = dock.status, "", (0.0, 1.0), cast(Any, None)
        self.column = Choice(status, "Measurement", "A column of the table.", self._choose_column, "measurement")
        self.plot = Plot(64, "How many objects have each value. Drag to set the threshold.")
        self.use = Choice(
            status,
            "Threshold does",
            "What becomes of the objects beyond it.",
            self._choose_use,
            "threshold_use",
            _USES.items(),
        )
        self.exact = Entry(status, "Threshold", "In the table's unit.", self._set_threshold, "measurement_threshold")
        self.colors = Switch(status, "Color the objects by it", "From dark blue to yellow.", self._color, "color_by")
        self.rules = text(name="rules")
        self.forget = button(status, "✕", "Forget all thresholds.", self._forget, "small", name="forget_thresholds")
        self.controls = Rows(self.column, self.plot, self.use, self.exact, self.colors)
        super().__init__(dock, self.controls, row(self.rules, self.forget))
        self.plot.canvas.picked.connect(self._drag)

    def display(self, work: Work) -> None:
        table, recipe = work.measured.every_object, work.recipe
        self.controls.enabled, self.forget.visible = bool(table), bool(recipe.positive or recipe.keep.drop)
        columns = [name for name in table if name not in _NOT_OFFERED]
        if columns and self._column not in columns:
            self._column = next(
                (rule.column for rule in (recipe.positive, *recipe.keep.drop) if rule and rule.column in columns),
                columns[0],
            )
        use, rule = self._rule()
        self.column.display(self._column, [(name, name) for name in columns])
        self.use.display(use)
        self.colors.display(work.measured.color_by == self._column)
        self.exact.visible, threshold = rule is not None, None if rule is None else rule.threshold * self._ratio()
        self.exact.display(threshold)
        self._draw(table.get(self._column, np.empty(0)), threshold)
        lines = [f"Dropped: {own}" for own in recipe.keep.drop]
        if (positive := work.measured.positives(recipe.positive)) is not None and len(positive):
            lines.append(
                f"Positive: {positive.sum():,} of {len(positive):,} ({positive.mean():.1%}), by {recipe.positive}"
            )
        self.rules.value, self.rules.visible = "\n".join(lines), bool(lines)

    def _draw(self, column: Array, threshold: float | None) -> None:
        plot, values = self.plot.canvas, column[np.isfinite(column)]
        if column is not self._shown:
            low, high = np.quantile(values, [0.002, 0.998]).tolist() if len(values) else (0.0, 1.0)
            self._shown, self._ends = column, (low, high if high > low else low + 1)
            counts = np.histogram(np.clip(values, *self._ends), _BINS, self._ends)[0]
            ends = number_text(float(low), 4), number_text(float(self._ends[1]), 4)
            plot.show_curve(np.repeat(np.sqrt(counts / max(counts.max(), 1)), 6), bottom=ends)
        plot.dividers = [] if threshold is None else [float(np.interp(threshold, self._ends, (0, 1)))]
        plot.update()

    def _ratio(self) -> float:
        return self.dock.context.ratio ** length_power(self._column)

    def _rule(self) -> tuple[str | None, Rule | None]:
        recipe = self.dock.work.recipe
        for kind, rule in ("positive", recipe.positive), *(("drop", own) for own in recipe.keep.drop):
            if rule is not None and rule.column == self._column:
                return f"{kind} {'above' if rule.above else 'below'}", rule
        return None, None

    def _choose_column(self, column: str) -> None:
        was_colored, self._column = self.colors.value, column
        self._color(was_colored)

    def _color(self, wanted: bool) -> None:
        self.dock.work.color_by(self._column if wanted else None)

    def _choose_use(self, use: str | None) -> None:
        """The threshold starts between Otsu's two classes."""
        values, rule = self._shown[np.isfinite(self._shown)], self._rule()[1]
        dim, bright = two_classes(values, outliers=0.002) if len(values) else ([0], [0])
        self._apply(use, rule.threshold * self._ratio() if rule else float(f"{(dim[-1] + bright[0]) / 2:.4g}"))

    def _drag(self, share: float) -> None:
        if self._rule()[1] is not None:
            with self.dock.status.reporting():
                self._set_threshold(float(f"{np.interp(share, (0, 1), self._ends):.5g}"))

    def _set_threshold(self, value: Any) -> None:
        if not isinstance(value, int | float):
            raise InputError("The threshold is a number. To be rid of it, choose Do nothing.")
        self._apply(self._rule()[0], value)

    def _forget(self) -> None:
        work = self.dock.work
        work.change(work.recipe.replace(keep=work.recipe.keep.replace(drop=()), positive=None))

    def _apply(self, use: str | None, threshold: float) -> None:
        work, former, (kind, _, side) = self.dock.work, self._rule()[1], (use or "").partition(" ")
        rule = Rule(column=self._column, threshold=threshold / self._ratio(), above=side == "above")
        recipe = work.recipe
        drop = [own for own in recipe.keep.drop if own is not former] + [rule] * (kind == "drop")
        positive = rule if kind == "positive" else None if recipe.positive is former else recipe.positive
        work.change(recipe.replace(keep=recipe.keep.replace(drop=drop), positive=positive))
