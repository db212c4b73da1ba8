"""napari with a sample, segmented in the Segment dock."""

from typing import Any

import napari

from .widgets.dock import PLUGIN


def show_demo(viewer: Any) -> Any:
    """Start on the sample in a viewer, and return the dock's widget."""
    viewer.open_sample(PLUGIN, "nuclei_2d")
    _, widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Segment")
    viewer.fit_to_view()
    widget.run()
    return widget


def open_demo() -> None:
    """Open a window, and return when it is closed."""
    viewer = napari.Viewer()
    show_demo(viewer)
    napari.run()
