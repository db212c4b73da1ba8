"""Check that microscope files which no library can write for the tests are read with their right values.

    python benchmarks/vendor_files.py DATA

DATA holds the files below, from the test data of these GitHub repositories: AllenCellModeling/aicspylibczi and
sebi06/czitools (CZI), Arcadia-Science/readlif (LIF), Arcadia-Science/arcadia-microscopy-tools (ND2),
BMCV/galaxy-image-analysis (TIFF, SVS) and tlnagy/OMETIFF.jl (OME-TIFF). It needs the `bioio` extra, and exits with 1
on any mismatch.
"""

import argparse
import pickle
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

from napari_stochastic_watershed import io
from napari_stochastic_watershed.cli import app
from napari_stochastic_watershed.core.feedback import collecting_notices
from napari_stochastic_watershed.io.images import open_stored

# Spacings are in µm and time steps in seconds. What is not given is as in USUAL.
USUAL = {"series": 1, "rgb": False, "spacing": None, "time_step": None, "notice": ""}
RIGHT = {
    "RGB-8bit.czi": {
        "lengths": {"y": 624, "x": 924, "c": 3},
        "rgb": True,
        "spacing": (1.0833, 1.0833),
        "sums": [7962120, 16158347, 8516690],
    },
    "RGB-multichannel.czi": {
        "lengths": {"c": 21, "y": 81, "x": 147},
        "spacing": (2.9585, 2.9585),
        "notice": "7 channels of 3 colors",
    },
    "LSM880_AiryScan.czi": {
        "lengths": {"c": 8, "y": 36, "x": 38},
        "spacing": (0.0353, 0.0353),
        "notice": "32 raw Airyscan detectors",
    },
    "DAPI_GFP.czi": {"lengths": {"c": 2, "y": 640, "x": 640}},
    "PR2729_frameOrderCombinedScanTypes.lif": {
        "lengths": {"t": 2, "c": 2, "z": 3, "y": 64, "x": 64},
        "series": 4,
        "spacing": (6.2276, 3.9683, 3.9683),
        "time_step": 8.271,
        "notice": "4 images",
    },
    "LeicaLASX_wavelength-sweep_example.lif": {
        "lengths": {"c": 20, "y": 64, "x": 64},
        "series": 3,
        "spacing": (0.10481, 0.10481),
        "notice": "3 images",
    },
    "example-zstack.nd2": {"lengths": {"z": 11, "y": 128, "x": 128}, "spacing": (6, 0.3234, 0.3234)},
    "example-timelapse.nd2": {"lengths": {"t": 53, "y": 64, "x": 64}, "spacing": (0.325, 0.325), "time_step": 0.50016},
    "sample_ovule.tiff": {"lengths": {"z": 32, "y": 128, "x": 128}, "spacing": (0.235, 0.15, 0.15)},
    "res.tiff": {"lengths": {"y": 25, "x": 26, "c": 4}},
    "CMU-1-Small-Region.svs": {"lengths": {"y": 2967, "x": 2220, "c": 3}, "rgb": True, "spacing": (0.499, 0.499)},
    "181003_multi_pos_time_course_1_MMStack.ome.tif": {
        "lengths": {"t": 10, "y": 256, "x": 256},
        "series": 2,
        "spacing": (5.2304, 5.2304),
        "time_step": 5,
        "notice": "2 images",
    },
    "multifile-master": {"lengths": {"z": 5, "y": 24, "x": 18}},
}
IN_BLOCKS = {"example-zstack.nd2": ("nuclei", 64), "CMU-1-Small-Region.svs": ("stained-nuclei", 1024)}


def mismatches(source, right):
    (path,) = io.list_images(source)
    with collecting_notices() as notices:
        stored = open_stored(path)
        image = stored.image()
    pixels = np.asarray(image.data)
    seconds = image.time_step and image.time_step * {"s": 1, "ms": 1e-3}[image.time_unit]
    exact = {
        "lengths": dict(zip(image.axes, image.shape, strict=True)),
        "series": stored.series_count,
        "rgb": image.rgb,
        "sums": pixels.sum((0, 1)).tolist(),
    }
    yield from (f"{key}: {got}" for key, got in exact.items() if right.get(key, got) != got)
    for key, got in ("spacing", image.spacing), ("time_step", seconds):
        if np.shape(got) != np.shape(right[key]) or not np.allclose(got or 0, right[key] or 0, rtol=2e-4, atol=0):
            yield f"{key}: {got}"
    if image.unit != (right["spacing"] and "µm"):
        yield f"unit: {image.unit}"
    if right["notice"] not in " ".join(notices) or (notices and not right["notice"]):
        yield f"notices: {notices}"
    copy, rows = pickle.loads(pickle.dumps(image.data)), range(min(len(pixels), 32))
    with ThreadPoolExecutor(8) as pool:
        if not np.array_equal(list(pool.map(lambda row: copy[row, 1:], rows)), pixels[rows, 1:]):
            yield "boxes read by several threads differ from the whole"
    others = [io.read_image(path, series=series).data for series in range(1, stored.series_count)]
    if others and all(np.array_equal(other, pixels) for other in others):
        yield "the other series repeat the first"


def mismatches_in_blocks(path, preset, side):
    results = []
    for options in [], ["--chunks", str(side)]:
        with tempfile.TemporaryDirectory() as folder:
            run = CliRunner().invoke(app, ["segment", str(path), "--output", folder, "--preset", preset, *options])
            if run.exit_code:
                yield run.output
                return
            results.append(np.asarray(io.read_image(Path(folder, f"{io.stem(path)}_labels.tif")).data))
    if not (np.array_equal(*results) and results[0].any()):
        yield "the labels in blocks are empty, or differ from those of the whole"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data, failed = parser.parse_args().data, False
    for name, right in RIGHT.items():
        try:
            wrong = list(mismatches(data / name, USUAL | right))
            wrong += mismatches_in_blocks(data / name, *IN_BLOCKS[name]) if name in IN_BLOCKS else []
        except Exception as error:
            wrong = [repr(error)]
        print(f"{name}: {'WRONG ' + '; '.join(wrong) if wrong else 'right'}", flush=True)
        failed |= bool(wrong)
    sys.exit(failed)


if __name__ == "__main__":
    main()
