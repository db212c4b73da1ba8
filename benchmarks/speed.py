"""Time this package beside its peers, in one run: python benchmarks/speed.py [PART...] [--data DIR] [--plot FILE]

Parts: peers, nuclei, memory, scaling, kinds, start; all by default. Times are the best of several warm runs.
"""

import argparse
import sys
import tempfile
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import bioimage_cpp
import diplib
import higra
import images
import numpy as np
import tifffile
from scipy import ndimage
from skimage import feature, filters, segmentation
from timing import COMMAND, best_time, hardware, header, row, run_process, size_name

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.core.hierarchy.graph import LENGTH, TOTAL, basin_pairs
from napari_stochastic_watershed.core.hierarchy.linkage import average_linkage
from napari_stochastic_watershed.core.tiles.threads import thread_count
from napari_stochastic_watershed.io import list_images, read_image

SHAPES = (2048, 2048), (256, 256, 256)
GERMS = sw.Germs(100, measure="volume")
walls = cache(images.cell_walls)


def segment(relief, **options):
    return sw.build_hierarchy(relief, **options).reevaluate(GERMS).cut(regions=100)


def higra_dynamics(relief):
    graph = (higra.get_4_adjacency_graph if relief.ndim == 2 else higra.get_6_adjacency_graph)(relief.shape)
    weights = higra.weight_graph(graph, relief, higra.WeightFunction.max)
    return higra.labelisation_horizontal_cut_from_num_regions(
        *higra.watershed_hierarchy_by_dynamics(graph, weights), 100
    )


def scikit_image_nuclei(image):
    smoothed = filters.gaussian(image, 1)
    mask = smoothed > filters.threshold_otsu(smoothed)
    distances = ndimage.distance_transform_edt(mask)
    peaks, markers = feature.peak_local_max(distances, min_distance=6), np.zeros(image.shape, np.int32)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-distances, markers, mask=mask)


def contests(shape):
    """Rows of (work, ours, [(peer, theirs, target ratio)])."""
    relief, seeds = walls(shape)
    built = sw.build_hierarchy(relief)
    borders, count = built.partition.borders, built.partition.count
    graph = higra.UndirectedGraph(count)
    graph.add_edges(*(basin_pairs(borders).T - 1))
    means, lengths = borders[:, TOTAL] / borders[:, LENGTH], borders[:, LENGTH].astype(float)
    seeded = "bioimage-cpp, one seeded watershed", lambda: bioimage_cpp.segmentation.watershed(relief, seeds)
    return [
        (
            "build, reevaluate, cut",
            lambda: segment(relief),
            [(*seeded, 5), ("scikit-image, one seeded watershed", lambda: segmentation.watershed(relief, seeds), None)],
        ),
        (
            "build, reevaluate, strength map",
            lambda: sw.build_hierarchy(relief).reevaluate(sw.Germs(100)).strength_map(),
            [
                (
                    "DIPlib, exact stochastic watershed",
                    lambda: diplib.StochasticWatershed(relief, 100, 1, 0, "exact"),
                    100,
                )
            ],
        ),
        (
            "dynamics hierarchy and cut",
            lambda: sw.build_hierarchy(relief).reevaluate(sw.Extinction("dynamics")).cut(regions=100),
            [("Higra", lambda: higra_dynamics(relief), 50)],
        ),
        ("new marker cut", lambda: built.cut(markers=seeds), [(*seeded, 10)]),
        (
            "`edges` relief",
            lambda: sw.compute_relief(relief, "edges", sigma=1.5),
            [
                ("bioimage-cpp", lambda: bioimage_cpp.filters.gaussian_gradient_magnitude(relief, 1.5), 1),
                ("SciPy", lambda: ndimage.gaussian_gradient_magnitude(relief, 1.5), 4),
            ],
        ),
        (
            "ball germs, radius 5",
            lambda: built.reevaluate(sw.Germs(radius=5)),
            [("our own build", lambda: sw.build_hierarchy(relief), 0.5)],
        ),
        (
            "average linkage",
            lambda: average_linkage(borders, count),
            [
                (
                    "Higra, same region graph",
                    lambda: higra.binary_partition_tree_average_linkage(graph, means, lengths),
                    2,
                )
            ],
        ),
    ]


def peers(options):
    diplib.SetNumberOfThreads(thread_count())
    header("work", "peer", "target", *(f"{size_name(shape)}: ours, peer, ratio" for shape in SHAPES))
    ratios = {}
    for same_work in zip(*map(contests, SHAPES), strict=True):
        work, ours = same_work[0][0], [(run(), best_time(run))[1] for _, run, _ in same_work]
        for same_peer in zip(*(rivals for _, _, rivals in same_work), strict=True):
            peer, _, target = same_peer[0]
            theirs = [best_time(run) for _, run, _ in same_peer]
            cells = [
                f"{a * 1e3:,.0f} ms, {b * 1e3:,.0f} ms, **{b / a:.3g}×**" for a, b in zip(ours, theirs, strict=True)
            ]
            row(work, peer, f"{target}×" if target else "", *cells)
            ratios[f"{work.replace('`', '')}\n{peer}"] = np.divide(theirs, ours)
    if options.plot:
        plot({name: pair for name, pair in ratios.items() if "our own" not in name}, options.plot)


def nuclei(options):
    scenes = {f"touching balls, {size_name(shape)}": images.nuclei(shape) for shape in SHAPES}
    if options.data:
        fields = [read_image(path).data[...] for path in list_images(options.data / "nuclei_2d" / "images")]
        tiles = [field for field in fields if field.shape == (256, 256)]
        scenes["a mosaic of nuclei_2d, 2048²"] = np.block(
            [[tiles[(8 * y + x) % len(tiles)] for x in range(8)] for y in range(8)]
        )
        for name, shape in ("nuclei_3t3", SHAPES[0]), ("nuclei_16bit", SHAPES[0]), ("embryo_nuclei_3d", SHAPES[1]):
            first = read_image(list_images(options.data / name / "images")[0]).data[...]
            scenes[f"{name}, mirrored to {size_name(shape)}"] = images.mirrored(first, shape)
    header("image to labels", "scikit-image", "`nuclei`", "`nuclei`, fast")
    recipes = [sw.Recipe.preset("nuclei", fast=fast) for fast in (False, True)]
    for name, image in scenes.items():
        theirs = best_time(partial(scikit_image_nuclei, image))
        ours = [(recipe.run(image), best_time(partial(recipe.run, image)))[1] for recipe in recipes]
        row(name, f"{theirs:.2f} s", *(f"{own:.2f} s, **{theirs / own:.1f}×**" for own in ours))


def plot(ratios, path):
    from matplotlib.figure import Figure

    figure = Figure((8, 5.5), layout="constrained")
    axes = figure.subplots()
    for index, shape in enumerate(SHAPES):
        values = np.array([pair[index] for pair in ratios.values()])
        bars = axes.barh(np.arange(len(ratios)) + 0.4 * index - 0.2, values - 1, 0.38, left=1, label=size_name(shape))
        axes.bar_label(bars, [f"{value:.3g}×" for value in values], padding=3, fontsize=8)
    axes.set_yticks(range(len(ratios)), list(ratios), fontsize=8)
    axes.set(xscale="log", xlim=(1, 2 * axes.get_xlim()[1]), xlabel="times as fast as the peer")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)


PEAK = """
import resource, sys, numpy as np, psutil, napari_stochastic_watershed as sw
def segment(relief):
    return sw.build_hierarchy(relief).reevaluate(sw.Germs(100, measure="volume")).cut(regions=100)
segment(np.random.default_rng(0).integers(0, 9, (64, 64, 64)).astype("f4"))
relief = np.load(sys.argv[1])
before = psutil.Process().memory_info().rss
segment(relief)
print(before)
"""


def memory(options):
    header("float32 relief to labels", "peak bytes a voxel beyond the input")
    for shape in (256, 256, 256), (256, 512, 512), (512, 512, 512):
        with tempfile.TemporaryDirectory() as folder:
            np.save(path := Path(folder) / "relief.npy", images.mirrored(walls(SHAPES[1])[0], shape))
            _, peak, before = run_process([sys.executable, "-c", PEAK, path])
        row(size_name(shape), f"{(peak - int(before)) / np.prod(shape):.1f}")


def kinds_of_image(ndim, data):
    """For each kind, a function from a shape to a float32 relief, and the options to build it with."""
    base = walls(SHAPES[ndim - 2])[0]

    def like(image):
        return lambda shape: images.mirrored(image.astype(np.float32), shape)

    kinds = {
        "cell walls": (like(base), {}),
        "the same, 8-bit": (like(images.quantized(base)), {}),
        "the same, 5 gray levels": (like(images.quantized(base, 5)), {}),
        "the same, masked": (like(base), {"mask": like(ndimage.uniform_filter(base, 25) > np.median(base))}),
        "the same, anisotropic": (like(base[::4]), {"spacing": lambda shape: (4, 1, 1)[:ndim]}),
        "unsmoothed noise": (lambda shape: np.random.default_rng(0).random(shape, np.float32), {}),
        "noise in 5 gray levels": (lambda shape: np.random.default_rng(0).integers(0, 5, shape).astype("f4"), {}),
        "smooth ramp": (lambda shape: -sum(np.indices(shape, np.float32, sparse=True)), {}),
    }
    if data:
        real = read_image(list_images(data / ("membranes_2d", "cell_walls_3d")[ndim - 2] / "images")[0]).data[...]
        relief = sw.compute_relief(real, ("dark-membranes", "bright-membranes")[ndim - 2], sigma=1.5)
        kinds["real membranes, smoothed"] = like(relief), {}
    return kinds


def kinds(options):
    shapes = (256,) * 2, (2048,) * 2, (64,) * 3, (256,) * 3
    header("build, reevaluate, cut: ms (× bioimage-cpp)", *map(size_name, shapes))
    by_ndim = {ndim: kinds_of_image(ndim, options.data) for ndim in (2, 3)}
    for kind in by_ndim[2]:
        row(kind, *(against_seeded(*by_ndim[len(shape)][kind], shape) for shape in shapes))


def against_seeded(make, options, shape):
    relief, options = make(shape), {name: value(shape) for name, value in options.items()}
    seeds = images.mirrored(walls(SHAPES[len(shape) - 2])[1], shape)
    mask = options["mask"] > 0 if "mask" in options else None
    rivals = lambda: segment(relief, **options), lambda: bioimage_cpp.segmentation.watershed(relief, seeds, mask=mask)
    # In turns, so that a slow spell of the machine hits both.
    ours, theirs = np.min([[best_time(run, patience=1) for run in rivals] for _ in range(3)], axis=0)
    return f"{ours * 1e3:,.{int(ours < 0.01)}f} ({theirs / ours:.2g}×)"


def scaling(options):
    pairs = ((2048,) * 2, (6476,) * 2), ((200,) * 3, (431,) * 3)
    header("time for ten times the voxels (target 13×)", *(" to ".join(map(size_name, pair)) for pair in pairs))
    by_ndim = {ndim: kinds_of_image(ndim, options.data) for ndim in (2, 3)}

    def seconds(kind, shape):
        make, settings = by_ndim[len(shape)][kind]
        relief, settings = make(shape), {name: value(shape) for name, value in settings.items()}
        return best_time(lambda: segment(relief, **settings), patience=8)

    for kind in by_ndim[2]:
        row(kind, *(f"{seconds(kind, large) / seconds(kind, small):.1f}×" for small, large in pairs))


def start(options):
    header("the command, `nuclei` on a 512² TIFF", "seconds", "target")
    with tempfile.TemporaryDirectory() as folder:
        tifffile.imwrite(image := Path(folder) / "nuclei.tif", images.nuclei((512, 512)))
        line = [*COMMAND, "segment", image, "--output", folder, "--preset", "nuclei", "--overwrite"]
        cache = {"NUMBA_CACHE_DIR": str(Path(folder) / "cache")}
        row("first use, with compilation", f"{run_process(line, **cache)[0]:.1f}", 10)
        row("later starts", f"{best_time(lambda: run_process(line, **cache)):.2f}", 1.2)
        row("`--help`", f"{best_time(lambda: run_process([*COMMAND, '--help'])):.2f}", 0.3)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, nuclei, memory, scaling, kinds, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--data", type=Path, help="the folder of accuracy.py, for real images")
    parser.add_argument("--plot", type=Path, help="where to save the chart of the peers")
    arguments = parser.parse_args()
    print(hardware())
    print(", ".join(f"{name} {version(name)}" for name in ("numba", "bioimage-cpp", "diplib", "higra", "scikit-image")))
    for name in arguments.parts or parts:
        parts[name](arguments)
