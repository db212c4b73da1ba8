"""Small plots in the theme's colors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from magicgui.widgets import Container, Widget
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from ...core.tiles.grid import Array
from .basics import ACCENT, wrapped

_LEFT, _RIGHT, _TOP = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight, Qt.AlignmentFlag.AlignTop
_BOTTOM = Qt.AlignmentFlag.AlignBottom


class _Canvas(QWidget):
    """A filled curve over 0..1 in both directions, with dividers, a mark, and words in the corners."""

    #: The user has pressed or dragged at this share of the width.
    picked = Signal(float)

    def __init__(self, height: int, margin: int = 0) -> None:
        super().__init__()
        self.setFixedHeight(height)
        self._margin = margin
        self.heights: Array = np.empty(0)
        self.dividers: Sequence[float] = ()
        self.mark: float | None = None
        self.color: QColor | None = None
        self._words = ("", "", "", "")

    def show_curve(self, heights: Any, top: tuple[str, str] = ("", ""), bottom: tuple[str, str] = ("", "")) -> None:
        """Heights at even steps. `top` and `bottom` are the words at the left and the right."""
        self.heights, self._words = np.asarray(heights, float), (*top, *bottom)
        self.update()

    def _frame(self) -> QRectF:
        below = self.fontMetrics().height() - 2 if any(self._words[2:]) else 0
        return QRectF(self._margin, 1, self.width() - 2 * self._margin, self.height() - below - 2)

    def paintEvent(self, event: Any) -> None:
        painter, frame, ink = QPainter(self), self._frame(), self.palette().color(self.foregroundRole())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillRect(frame, _faded(ink, 0.06))
        if len(self.heights):
            self._draw_curve(painter, frame, self.color or ink)
        painter.setPen(QPen(ACCENT, 1.5))
        for share in (*self.dividers, *([] if self.mark is None else [self.mark])):
            x = frame.left() + share * frame.width()
            painter.drawLine(QPointF(x, frame.top()), QPointF(x, frame.bottom()))
        if self.mark is not None and len(self.heights):
            height = np.interp(self.mark, np.linspace(0, 1, len(self.heights)), self.heights)
            painter.setBrush(ACCENT)
            painter.drawEllipse(_place(frame, self.mark, float(height)), 2.5, 2.5)
        font = painter.font()
        font.setPointSizeF(0.85 * font.pointSizeF())
        painter.setFont(font)
        painter.setPen(_faded(ink, 0.8))
        inside, below = frame.adjusted(4, 1, -4, 0), QRectF(frame.left(), 0, frame.width(), self.height())
        corners = (inside, _LEFT | _TOP), (inside, _RIGHT | _TOP), (below, _LEFT | _BOTTOM), (below, _RIGHT | _BOTTOM)
        for (box, alignment), words in zip(corners, self._words, strict=True):
            painter.drawText(box, alignment, words)
        painter.end()

    def _draw_curve(self, painter: QPainter, frame: QRectF, color: QColor) -> None:
        heights = self.heights if len(self.heights) > 1 else np.repeat(self.heights, 2)
        line = [
            _place(frame, x, y) for x, y in zip(np.linspace(0, 1, len(heights)).tolist(), heights.tolist(), strict=True)
        ]
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(_faded(color, 0.22))
        painter.drawPolygon(QPolygonF([frame.bottomLeft(), *line, frame.bottomRight()]))
        painter.setPen(QPen(_faded(color, 0.8), 1))
        painter.drawPolyline(QPolygonF(line))

    def mousePressEvent(self, event: Any) -> None:
        frame = self._frame()
        self.picked.emit(min(max((event.position().x() - frame.left()) / frame.width(), 0.0), 1.0))

    def mouseMoveEvent(self, event: Any) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.mousePressEvent(event)


class Plot(Container[Widget]):
    def __init__(self, height: int, tip: str, margin: int = 0) -> None:
        super().__init__(labels=False, tooltip=wrapped(tip))
        self.canvas, self.margins = _Canvas(height, margin), (0, 0, 0, 0)
        self.native.layout().addWidget(self.canvas)


def _place(frame: QRectF, x: float, y: float) -> QPointF:
    return QPointF(frame.left() + x * frame.width(), frame.bottom() - y * (frame.height() - 2))


def _faded(color: QColor, opacity: float) -> QColor:
    faded = QColor(color)
    faded.setAlphaF(opacity)
    return faded
