"""One table, and a folder of fields to one table, beside scikit-image: python benchmarks/tables.py [FIELDS]"""

import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import images
import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage
from skimage import feature, filters, measure, segmentation
from timing import COMMAND, best_time, hardware, header, row, run_process

from napari_stochastic_watershed.core.measure import measure_objects
from napari_stochastic_watershed.workflow import samples
from napari_stochastic_watershed.workflow.pipeline import Pipeline

BRIGHTNESS = ["label", "area", "intensity_mean", "intensity_min", "intensity_max", "intensity_std"]
SHAPE = ["equivalent_diameter_area", "centroid", "perimeter_crofton", "axis_major_length", "axis_minor_length"]


def one_table():
    """scikit-image is spared the sums, the roundness, the neighbors and the edge."""
    seeds = images.cell_walls((2048, 2048), cell=29)[1]
    labels = segmentation.expand_labels(seeds, 13)
    channels = np.random.default_rng(0).integers(0, 4096, (3, *labels.shape), np.uint16)
    pipeline = Pipeline(np.concatenate([labels[None], channels]), channel_axis=0)
    fields = dict(zip("abc", Pipeline(channels, channel_axis=0).channels, strict=True))
    last = np.ascontiguousarray(np.moveaxis(channels, 0, -1))
    ours = best_time(lambda: measure_objects(pipeline.space, pipeline.channels[0], channels=fields), patience=20)
    theirs = best_time(lambda: measure.regionprops_table(labels, last, BRIGHTNESS + SHAPE))
    row(f"the table of {len(np.unique(labels)) - 1:,} objects in three channels, 2048²", *cells(ours, theirs))


def field_by_scikit_image(path):
    """Nuclei by threshold and distance, cells by a seeded watershed, both label images, and the three compartments."""
    image = tifffile.imread(path)
    dna, actin = (filters.gaussian(channel, 1.5) for channel in image[:2])
    inside = dna > filters.threshold_otsu(dna)
    distances, seeds = ndimage.distance_transform_edt(inside), np.zeros(dna.shape, np.int32)
    peaks = feature.peak_local_max(distances, min_distance=8, exclude_border=False)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    nuclei = segmentation.watershed(-distances, seeds, mask=inside)
    whole = segmentation.watershed(-actin, nuclei, mask=(actin > filters.threshold_otsu(actin)) | inside)
    for name, labels in ("labels", whole), ("nuclei", nuclei):
        tifffile.imwrite(path.parent.parent / "theirs" / f"{path.stem}_{name}.tif", labels, compression="zlib")
    colors = np.moveaxis(image, 0, -1)
    table = pd.DataFrame(measure.regionprops_table(whole, colors, BRIGHTNESS + SHAPE)).set_index("label")
    for name, labels in ("nucleus", nuclei), ("cytoplasm", whole * (nuclei == 0)):
        part = pd.DataFrame(measure.regionprops_table(labels, colors, BRIGHTNESS)).set_index("label")
        table = table.join(part.add_prefix(f"{name}_"))
    return table.assign(file=path.name)


def folder(count):
    """Our time is that of the whole command, with its start and its report."""
    sample, rng = samples.cultured_cells().data, np.random.default_rng(0)
    large = np.array([images.mirrored(channel, (2048, 2048)) for channel in sample])
    with tempfile.TemporaryDirectory() as name:
        for part in "in", "theirs":
            Path(name, part).mkdir()
        paths = [Path(name, "in", f"{at}.tif") for at in range(count)]
        for path, (y, x) in zip(paths, rng.integers(0, 1024, (count, 2)), strict=True):
            tifffile.imwrite(path, large[:, y : y + 1024, x : x + 1024], imagej=True, metadata={"axes": "CYX"})
        start = time.perf_counter()
        with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            pd.concat(pool.map(field_by_scikit_image, paths)).to_csv(Path(name, "theirs", "objects.csv"))
        theirs = time.perf_counter() - start
        for fast in [], ["--fast"]:
            options = ["--preset", "cells", "--channel", 1, "--nuclei", 0, "--table", "--overwrite", *fast]
            ours = run_process([*COMMAND, "segment", Path(name, "in"), "--output", Path(name, "ours"), *options])[0]
            row(
                f"{count} fields of 1024² in three channels, to cells and one table {' '.join(fast)}",
                *cells(ours, theirs),
            )


def cells(ours, theirs):
    return f"{ours:.3g} s", f"{theirs:.3g} s", f"**{theirs / ours:.1f}×**"


if __name__ == "__main__":
    print(hardware())
    header("work", "ours", "scikit-image", "ratio")
    one_table()
    folder(int(sys.argv[1]) if len(sys.argv) > 1 else 384)
