"""What a color segmentation found: its classes, each plane's histogram, and α."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
from magicgui.widgets import Label, LineEdit
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor

from ...core.color.histograms import PlaneHistogram
from ...core.color.result import ColorSegmentation
from ...core.tiles.grid import Array
from ..controls.basics import Rows, Section, button, number_text, row
from ..controls.plot import Plot
from ..layers.image import LayerChoice
from ..model.work import Work
from .dock import Dock, Panel

_PLANE_COLORS = {"red": "#ef5350", "green": "#4caf50", "blue": "#5c8dff"}
_PLOTTED_STEPS = 200


class ClassesPanel(Panel):
    def __init__(self, dock: Dock, split: Callable[[int], None]) -> None:
        self._split, self._shown = split, cast(Any, None)
        self.lines, self.plots = Rows(labels=False), Rows(labels=False)
        super().__init__(dock, self.lines, Section("Histograms and growth", self.plots))

    def display(self, work: Work) -> None:
        self.visible = work.result is not None
        if work.result is None or (result := work.result.scene.result) is self._shown:
            return
        self._shown, choice = result, work.result.source.choice
        colors = zip(work.result.colormap.colors[1:], _shown_colors(result, choice), strict=False)
        self.lines.refill(self._line(result, index, *pair) for index, pair in enumerate(colors, 1))
        names = choice.channel_names if work.result.scene.recipe.space == "rgb" else ()
        named = zip(names or [""] * len(result.histograms), result.histograms, strict=False)
        self.plots.refill([*(_histogram(name, histogram) for name, histogram in named), _growth(result)])

    def _line(self, result: ColorSegmentation, index: int, in_layer: Array, in_image: Array) -> Rows:
        tip = "Find the separate objects in this class, and go on with them in the Segment dock."
        split = button(self.dock.status, "Objects", tip, partial(self._split, index), name=f"split_{index}")
        mean = "Mean: " + ", ".join(number_text(value, 4) for value in result.colors[index - 1].tolist())
        share = Label(value=f"{result.shares[index - 1]:.1%}", name=f"share_{index}", tooltip="Its share of the area.")
        name = LineEdit(value=self.dock.work.recipe.name_of(index), name=f"name_{index}", tooltip="Its name in tables.")
        name.min_width = 40
        name.changed.connect(partial(self._rename, index))
        return row(
            _swatch(in_layer, str(index), "Its color in the layer"), _swatch(in_image, "", mean), name, share, split
        )

    def _rename(self, index: int, name: str) -> None:
        work = self.dock.work
        names = [*work.recipe.names, *[""] * (index - len(work.recipe.names))]
        work.change(work.recipe.replace(names=(*names[: index - 1], name.strip(), *names[index:])))


def _histogram(name: str, histogram: PlaneHistogram) -> Plot:
    plot = Plot(54, "The plane's histogram, on a square-root scale. Lines divide its intervals.")
    plot.canvas.color = QColor(_PLANE_COLORS[name]) if name in _PLANE_COLORS else None
    plot.canvas.dividers = (histogram.bounds[1:-1] / len(histogram.counts)).tolist()
    ends = number_text(float(histogram.edges[0]), 3), number_text(float(histogram.edges[-1]), 3)
    plot.canvas.show_curve(
        np.sqrt(histogram.counts / max(histogram.counts.max(), 1)), (name or histogram.name, ""), ends
    )
    return plot


def _growth(result: ColorSegmentation) -> Plot:
    plot, count = Plot(58, "The weight of edges against color, from 0 to 1, as the classes grew."), len(result.alphas)
    alphas = np.interp(np.linspace(0, count - 1, _PLOTTED_STEPS), range(count), result.alphas)
    top = f"α up to {alphas.max():.2f}", f"mean {result.mean_alpha:.2f}"
    plot.canvas.show_curve(alphas / (1.3 * alphas.max() or 1), top, ("1", f"{count} iterations"))
    return plot


def _shown_colors(result: ColorSegmentation, choice: LayerChoice) -> Array:
    """Each class's mean as the image's layers would show it."""
    means = np.nan_to_num(result.colors)
    layers = choice.channels if len(choice.channels) > 1 else choice.channels * means.shape[1]
    limits = np.array([layer.contrast_limits for layer in layers], float)
    levels = np.clip((means - limits[:, 0]) / np.ptp(limits, axis=1), 0, 1)
    if choice.layer.rgb:
        return levels
    shown = np.array([layer.colormap.map(levels[:, at])[:, :3] for at, layer in enumerate(layers)])
    return np.clip(shown.sum(axis=0), 0, 1) if len(choice.channels) > 1 else shown.mean(axis=0)


def _swatch(color: Array, title: str, tip: str) -> Label:
    swatch, fill = Label(value=title, tooltip=tip), QColor.fromRgbF(*color[:3].tolist())
    swatch.native.setFixedSize(28, 20)
    swatch.native.setAlignment(Qt.AlignmentFlag.AlignCenter)
    ink = "black" if fill.lightnessF() > 0.6 else "white"
    swatch.native.setStyleSheet(f"QLabel {{ background: {fill.name()}; color: {ink}; border-radius: 3px }}")
    return swatch
