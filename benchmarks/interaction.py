"""Time the five docks in a real window: from a slider move or a click to refreshed layers, drawing aside.

    python benchmarks/interaction.py            # needs a display; without one, put `xvfb-run -a` in front

A call is the plugin's own work on the GUI thread. A pause is any time in which the event loop stood still, be it for
napari's `add_layer`, Python's garbage collector or the compiler. To include compiling, set NUMBA_CACHE_DIR to an empty
folder.
"""

import argparse
import gc
import threading
import time
from functools import partial

import images
import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QApplication
from timing import hardware, header, row, size_name

from napari_stochastic_watershed import Recipe

CASES = {
    "nuclei": lambda shape: images.nuclei(shape),
    "bright-membranes": lambda shape: images.cell_walls(shape, sigma=1.0)[0],
}
PLUGIN = "napari-stochastic-watershed"
MOVES, CLICKS = 30, 12


class Stopwatch:
    """Wraps functions, and keeps the time of each call, less that of the wrapped calls within it."""

    def __init__(self):
        self.seconds, self._within = {}, 0.0

    def wrap(self, name, function):
        def timed(*arguments):
            before, self._within, start = self._within, 0.0, time.perf_counter()
            try:
                return function(*arguments)
            finally:
                spent = time.perf_counter() - start
                self.seconds.setdefault(name, []).append(spent - self._within)
                self._within = before + spent

        return timed

    def longest(self, name):
        return f"{1000 * max(self.seconds.pop(name, [0])):.0f}"


def spin(seconds):
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def jobs_threads():
    return [thread for thread in threading.enumerate() if thread.name.endswith("-jobs")]


def until_shown(dock, action):
    """The seconds until the result of an action is in the layers; NaN if there is nothing to show."""
    loop, end, former = QEventLoop(), [], dock.work.result

    def check():
        if dock.work.result is not former:
            end.append(time.perf_counter())
            loop.quit()

    start = time.perf_counter()
    action()
    if not dock.status.busy:
        return np.nan
    dock.work.changed.connect(check)
    loop.exec()
    dock.work.changed.disconnect(check)
    return end[0] - start


def milliseconds(times):
    return f"{1000 * np.nanmedian(times):.0f} ({1000 * np.nanpercentile(times, 90):.0f})"


def slide(dock):
    ticks = np.linspace(20, dock.slider.max - 20, MOVES).round().astype(int).tolist()
    return [until_shown(dock, partial(setattr, dock.slider, "value", tick)) for tick in ticks]


def add_markers(viewer, dock, shape, count):
    dock.new_markers.clicked.emit()
    dock.wait()
    points, middle = dock.markers.value, viewer.dims.current_step[:-2]
    pixels = np.random.default_rng(0).integers(shape[-2:], size=(count, 2))
    return [until_shown(dock, partial(points.add, (*middle, *pixel))) for pixel in pixels]


def other_docks(viewer, shape):
    """On cell walls. A click adds a marker."""
    walls, docks = CASES["bright-membranes"](shape), []
    viewer.add_image(walls, axis_labels=list("zyx"[-len(shape) :]))
    for name in "Build hierarchy", "Stochastic strength", "Chained reevaluation", "Color segmentation":
        docks.append(dock := viewer.window.add_plugin_dock_widget(PLUGIN, name, tabify=True)[1])
        spin(0.2)
        dock.native.window().setUpdatesEnabled(False)
        dock.run()
        dock.wait()
        spin(0.5)
        is_color = name.startswith("Color")
        moves = "" if is_color else milliseconds(slide(dock))
        row(
            size_name(shape), name, moves, milliseconds(add_markers(viewer, dock, shape, CLICKS if is_color else MOVES))
        )
        viewer.layers.remove(dock.markers.value)
        dock.wait()
    for dock in docks:
        viewer.window.remove_dock_widget(dock.native)
    viewer.layers.clear()


def measure(viewer, dock, watch, preset, shape):
    image = viewer.add_image(CASES[preset](shape), axis_labels=list("zyx"[-len(shape) :]))
    dock.use_recipe(Recipe.preset(preset))
    spin(0.2)
    dock.native.window().setUpdatesEnabled(False)  # drawing in software takes longer than all the rest
    watch.seconds.clear()
    beats, heart = [time.perf_counter()], QTimer()
    heart.timeout.connect(lambda: beats.append(time.perf_counter()))
    heart.start(2)
    until_shown(dock, watch.wrap("plugin", dock.run))
    while jobs_threads():
        spin(0.1)
    heart.stop()
    first = watch.longest("plugin"), watch.longest("napari"), f"{1000 * np.diff(beats).max():.0f}"
    objects, editor, moves = dock.work.result.objects, dock.corrections.editor, slide(dock)
    until_shown(dock, dock.reset.clicked.emit)
    labels, middle = dock.labels_layer.data, viewer.dims.current_step[:-2]
    pixels = np.argwhere(labels[middle])
    clicks = []
    for tool in "delete", "lock", "new":
        editor.choose(tool)
        for pixel in np.random.default_rng(len(clicks)).choice(pixels, CLICKS):
            clicks.append(until_shown(dock, lambda pixel=pixel: editor.click(image.data_to_world((*middle, *pixel)))))
    corrected = slide(dock)
    spin(0.8)
    times = map(milliseconds, (moves, clicks, corrected))
    row(
        size_name(shape),
        preset,
        f"{objects:,}",
        f"{dock.work.result.scene.hierarchy.max_regions:,}",
        *times,
        watch.longest("plugin"),
        *first,
    )
    dock.native.window().setUpdatesEnabled(True)
    viewer.layers.clear()
    spin(0.05)
    gc.collect()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shapes", nargs="+", default=["2048x2048", "256x256x256"])
    parser.add_argument("--presets", nargs="*", default=list(CASES), choices=list(CASES))
    options = parser.parse_args()
    viewer, watch = napari.Viewer(), Stopwatch()
    viewer.window.resize(1366, 740)
    dock = viewer.window.add_plugin_dock_widget(PLUGIN, "Segment")[1]
    post = dock.workspace.runner.post
    dock.workspace.runner.post = lambda call: post(watch.wrap("plugin", call))
    napari.Viewer.add_layer = watch.wrap("napari", napari.Viewer.add_layer)
    print(f"{hardware()}, Qt platform {QApplication.platformName()}. Milliseconds: median (90th percentile).")
    times = "slider", "click", f"slider over {3 * CLICKS} corrections"
    header(
        "image",
        "preset",
        "objects",
        "finest cut",
        *times,
        "longest call",
        "first run: longest call",
        "napari's add_layer",
        "longest pause",
    )
    for shape in options.shapes:
        for preset in options.presets:
            measure(viewer, dock, watch, preset, tuple(map(int, shape.split("x"))))
    header("image", "dock", "slider", "click")
    for shape in options.shapes:
        other_docks(viewer, tuple(map(int, shape.split("x"))))
    viewer.close()


if __name__ == "__main__":
    main()
