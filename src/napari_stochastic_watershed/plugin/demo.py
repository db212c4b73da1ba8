"""napari with a sample, segmented in the Segment dock."""

import napari
from qtpy.QtCore import QTimer

from .widgets.segment import SegmentWidget, open_segment_dock


def show_demo(viewer: napari.Viewer) -> SegmentWidget:
    """Start on the sample in a viewer, and return the dock's widget."""
    viewer.open_sample("napari-stochastic-watershed", "nuclei_2d")
    widget = open_segment_dock(viewer)
    widget.run()
    QTimer.singleShot(100, viewer.fit_to_view)  # once the dock has taken its room
    return widget


def open_demo() -> None:
    """Open a window, and return when it is closed."""
    viewer = napari.Viewer()
    show_demo(viewer)
    napari.run()
