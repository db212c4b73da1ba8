"""A volume of cell walls from and to OME-Zarr, in blocks and in memory: python benchmarks/large.py [SIDE...]

The default sides are 475 and 1024, a tenth of the voxels and all of them. The larger needs about 20 GB of disk.
"""

import shutil
import sys
import tempfile
from itertools import product
from pathlib import Path

import images
import numpy as np
import psutil
import zarr
from timing import COMMAND, hardware, header, row, run_process

BYTES_IN_MEMORY = 20


def write_volume(path, side):
    """uint8 walls, repeated by reflection, with noise that does not repeat."""
    walls = images.cell_walls((256,) * 3, cell=40, noise=0, sigma=1)[0]
    walls, rng = np.pad(walls * (150 / walls.max()) + 40, [(0, 256)] * 3, "symmetric"), np.random.default_rng(0)
    axes = [{"name": name, "type": "space"} for name in "zyx"]
    datasets = [{"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1]}]}]
    group = zarr.create_group(
        path, zarr_format=2, attributes={"multiscales": [{"version": "0.4", "axes": axes, "datasets": datasets}]}
    )
    array = group.create_array("0", shape=(side,) * 3, chunks=(128,) * 3, dtype="u1")
    for corner in product(range(0, side, 256), repeat=3):
        clean = walls[tuple(slice(at % 512, at % 512 + min(256, side - at)) for at in corner)]
        noisy = clean + 12 * rng.standard_normal(clean.shape, np.float32)
        array[tuple(slice(at, at + 256) for at in corner)] = noisy.clip(0, 255).astype(np.uint8)


def measure(folder, side):
    write_volume(volume := folder / "walls.ome.zarr", side)
    in_blocks = ["--memory", "3GB", "--chunks", "256"]
    for name, options in (
        ("blocks", in_blocks),
        ("blocks, fast", [*in_blocks, "--fast"]),
        ("memory", ["--memory", "1TB"]),
    ):
        if name == "memory" and BYTES_IN_MEMORY * side**3 > psutil.virtual_memory().available:
            continue
        line = [*COMMAND, "segment", volume, "--preset", "bright-membranes", "--output", folder / name, *options]
        seconds, peak, output = run_process(line)
        row(
            f"{side}³",
            name,
            f"{seconds:.1f}",
            f"{side**3 / seconds / 1e6:.1f}",
            f"{peak / 1e9:.2f}",
            output.split(": ")[-1].strip(),
        )
    shutil.rmtree(volume)


if __name__ == "__main__":
    print(hardware())
    header("volume", "path", "seconds", "million voxels a second", "peak GB", "result")
    for side in map(int, sys.argv[1:] or (475, 1024)):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), side)
