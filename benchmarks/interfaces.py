"""Seconds from image to labels through Python, the command and the Segment dock: python benchmarks/interfaces.py

The command's time includes its start, reading a TIFF and writing one. The dock needs a display, or `xvfb-run -a`.
"""

import gc
import tempfile
from pathlib import Path

import images
import napari
import numpy as np
import tifffile
from interaction import spin, until_shown
from timing import COMMAND, best_time, hardware, header, row, run_process, size_name

import napari_stochastic_watershed as sw

SHAPES = (256,) * 2, (2048,) * 2, (8192,) * 2, (64,) * 3, (256,) * 3
SCENES = {
    "nuclei": images.nuclei,
    "bright-membranes": lambda shape: images.quantized(images.cell_walls(shape, sigma=1)[0]),
    "cells": lambda shape: images.nuclei(shape, radius=24),
    "edges": lambda shape: images.nuclei(shape, radius=24),
    "colors": lambda shape: images.nuclei(shape, radius=24),
}


def in_dock(viewer, dock, image, recipe):
    viewer.add_image(image, axis_labels=list("zyx"[-image.ndim :]))
    dock.use_recipe(recipe)
    spin(0.2)
    seconds = until_shown(dock, dock.run)
    viewer.layers.clear()
    spin(0.05)
    gc.collect()
    return seconds


def measure(viewer, dock, feature, image):
    recipe = None if feature == "colors" else sw.Recipe.preset(feature)

    def in_python():
        return recipe.run(image) if recipe else sw.segment_colors(image, 2, channel_axis=None)

    with tempfile.TemporaryDirectory() as folder:
        tifffile.imwrite(path := Path(folder) / "a.tif", image, imagej=True, metadata={"axes": "ZYX"[-image.ndim :]})
        options = ["segment", "--preset", feature] if recipe else ["colors", "--classes", 2]
        times = [best_time(in_python, repeats=2, patience=20), run_process([*COMMAND, *options, path, "-o", folder])[0]]
    return [*times, in_dock(viewer, dock, image, recipe)] if recipe else times


if __name__ == "__main__":
    viewer = napari.Viewer()
    dock = viewer.window.add_plugin_dock_widget("napari-stochastic-watershed", "Segment")[1]
    dock.native.window().setUpdatesEnabled(False)  # drawing in software takes longer than all the rest
    print(hardware())
    header("Python / command / dock", *map(size_name, SHAPES))
    for feature, make in SCENES.items():
        bases = {2: make((2048,) * 2), 3: make((256,) * 3)}
        measure(viewer, dock, feature, images.mirrored(bases[3], (80,) * 3))  # loads the kernels
        times = (measure(viewer, dock, feature, images.mirrored(bases[len(shape)], shape)) for shape in SHAPES)
        row(
            f"`{feature}`",
            *(" / ".join(np.format_float_positional(t, 2, False, False, "-") for t in each) for each in times),
        )
    viewer.close()
