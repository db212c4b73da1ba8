"""What a color segmentation found: its classes, each plane's histogram, and α."""

from collections.abc import Callable
from functools import partial

import numpy as np
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QLabel, QPushButton, QWidget

from ...core.color import ColorSegmentation
from ...core.grid import Array
from ..model.classes import ColorClasses
from .basics import button, column, empty, fill_with, heading, number_text, row, wrapped
from .plot import Plot

_PLANE_COLORS = {"red": "#ef5350", "green": "#4caf50", "blue": "#5c8dff"}


class ClassesPanel(QWidget):
    def __init__(self, split: Callable[[int], None]) -> None:
        super().__init__()
        self._split, self._list = split, column()
        self.split_buttons: list[QPushButton] = []
        self.shares: list[QLabel] = []
        self.plots: list[Plot] = []
        fill_with(self, self._list)

    def show_classes(self, classes: ColorClasses | None) -> None:
        layout = self._list.layout()
        assert layout is not None
        empty(layout)
        self.split_buttons, self.shares, self.plots = [], [], []
        if classes is None or classes.result is None:
            return
        result, rows = classes.result, []
        means = _shown_colors(result, classes)
        for index, (label_color, share) in enumerate(zip(classes.class_colors(), result.shares, strict=True), 1):
            tip = "Find the separate objects in this class, and go on with them in the Segment dock."
            self.split_buttons.append(button("Split into objects", tip, partial(self._split, index)))
            self.shares.append(QLabel(f"{share:.1%}"))
            self.shares[-1].setToolTip("Its share of the area")
            mean = "Mean: " + ", ".join(number_text(value, 4) for value in result.colors[index - 1].tolist())
            swatches = _swatch(label_color, str(index), "Its color in the layer"), _swatch(means[index - 1], "", mean)
            rows.append(row(*swatches, self.shares[-1], None, self.split_buttons[-1]))
        names = classes.source.channel_names if classes.settings.space == "rgb" else ()
        for at, histogram in enumerate(result.histograms):
            name = names[at] if len(names) == len(result.histograms) else histogram.name
            plot = self._plot(46, "The plane's histogram, on a square-root scale. Lines divide its intervals.")
            plot.color = QColor(_PLANE_COLORS[name]) if name in _PLANE_COLORS else None
            plot.dividers = (histogram.bounds[1:-1] / len(histogram.counts)).tolist()
            ends = number_text(float(histogram.edges[0]), 3), number_text(float(histogram.edges[-1]), 3)
            plot.show_curve(np.sqrt(histogram.counts / max(histogram.counts.max(), 1)), (name, ""), ends)
        plot = self._plot(50, "The gradient's weight against the color's, from 0 to 1, as the classes grew.")
        alphas = np.interp(np.linspace(0, len(result.alphas) - 1, 200), range(len(result.alphas)), result.alphas)
        words = (
            (f"α up to {alphas.max():.2f}", f"mean {result.mean_alpha:.2f}"),
            ("1", f"{len(result.alphas)} iterations"),
        )
        plot.show_curve(alphas / (1.3 * alphas.max() or 1), *words)
        for part in heading("Classes"), *rows, heading("Histograms"), *self.plots[:-1], heading("Growth"), plot:
            layout.addWidget(part)

    def _plot(self, height: int, tip: str) -> Plot:
        self.plots.append(Plot(height + 8))
        self.plots[-1].setToolTip(wrapped(tip))
        return self.plots[-1]


def _shown_colors(result: ColorSegmentation, classes: ColorClasses) -> Array:
    """Each class's mean as the image's layers would show it."""
    source, means = classes.source, np.nan_to_num(result.colors)
    layers = source.channels if len(source.channels) > 1 else source.channels * means.shape[1]
    limits = np.array([layer.contrast_limits for layer in layers], float)
    levels = np.clip((means - limits[:, 0]) / np.ptp(limits, axis=1), 0, 1)
    if source.rgb:
        return levels
    shown = np.array([layer.colormap.map(levels[:, at])[:, :3] for at, layer in enumerate(layers)])
    return np.clip(shown.sum(axis=0), 0, 1) if len(source.channels) > 1 else shown.mean(axis=0)


def _swatch(color: Array, title: str, tip: str) -> QLabel:
    swatch = QLabel(title)
    swatch.setFixedSize(28, 20)
    swatch.setToolTip(tip)
    fill = QColor.fromRgbF(*color[:3].tolist())
    ink = "black" if fill.lightnessF() > 0.6 else "white"
    swatch.setStyleSheet(
        f"QLabel {{ background: {fill.name()}; color: {ink}; border-radius: 3px; qproperty-alignment: AlignCenter }}"
    )
    return swatch
