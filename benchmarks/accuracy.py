"""Accuracy of the presets on labeled sets, beside peers tuned on each set, and on spoiled copies of the images.

    python benchmarks/accuracy.py DATA [--tables main peers spoiled outliers germs] [--sets NAME ...]

DATA holds a folder for each set, with images/NAME.ext and truth/NAME.tif. A truth of one more axis holds several
people's labels. All scores here are computed on pixels. It fails if a score is worse than in the manual's table.
"""

import argparse
import re
import sys
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import higra
import numpy as np
import tifffile
from scipy import ndimage, sparse
from skimage import color, feature, filters, morphology, segmentation, transform
from timing import hardware, header, row

import napari_stochastic_watershed as sw
from napari_stochastic_watershed import io
from napari_stochastic_watershed.core.levels import Strength
from napari_stochastic_watershed.core.steps.germs import Germs
from napari_stochastic_watershed.workflow.recipe import with_nuclei

MANUAL = Path(__file__).parents[1] / "docs" / "accuracy.md"
#: Other processors round the network's sums differently.
TOLERANCE = 0.003


@dataclass
class Example:
    image: np.ndarray
    labels: np.ndarray
    spacing: tuple | None
    channel_axis: int | None


def read_examples(folder):
    paths = io.list_images(folder / "images")
    frames = (io.read_image(path).frame() for path in paths)
    truths = (tifffile.imread(folder / "truth" / f"{io.stem(path)}.tif") for path in paths)
    return [Example(np.asarray(own.array), truth, *own[1:]) for own, truth in zip(frames, truths, strict=True)]


def overlaps(result, truth):
    """For each pair of a found and a true label that occurs: those labels, its pixels, and the two regions' sizes."""
    table = sparse.coo_array((np.ones(result.size), (result.ravel(), truth.ravel()))).tocsr().tocoo()
    found, true = table.coords
    return found, true, table.data, np.bincount(found, table.data)[found], np.bincount(true, table.data)[true]


def f1(result, truth):
    found, true, both, a, b = overlaps(result, truth)
    matches = np.count_nonzero((3 * both > a + b) & (found > 0) & (true > 0))
    return 2 * matches / (np.count_nonzero(np.unique(found)) + np.count_nonzero(np.unique(true)))


def sheet_f1(result, truth):
    """For sheets whose truth is 0 on the lines and on cells that nobody drew: those pixels do not count."""
    labeled = np.bincount(result.ravel(), (truth > 0).ravel()) > np.bincount(result.ravel()) / 2
    return f1(result * (labeled[result] & (truth > 0)), truth)


def vi(result, truth):
    *_, both, a, b = overlaps(result[truth > 0], truth[truth > 0])
    return np.average(np.log2(a * b / both**2), weights=both)


def covering(result, truths):
    scores = []
    for truth in truths:
        _, true, both, a, b = overlaps(result, truth)
        scores.append(np.sum(ndimage.maximum(b * both / (a + b - both), true, np.unique(true))) / both.sum())
    return np.mean(scores)


SETS = {
    "nuclei_2d": ("nuclei", f1),
    "stained_nuclei": ("stained-nuclei", f1),
    "nuclei_3d": ("nuclei", f1),
    "membranes_2d": ("dark-membranes", vi),
    "boundaries_3d": ("bright-membranes", vi),
    "cell_walls_3d": ("bright-membranes", vi),
    "photos": ("edges", covering),
    "nuclei_3t3": ("nuclei", f1),
    "nuclei_16bit": ("nuclei", f1),
    "embryo_nuclei_3d": ("nuclei", f1),
    "he_monuseg": ("stained-nuclei", f1),
    "cytoplasm_neuroblastoma": ("cells", f1),
    "junctions_fly": ("bright-membranes", sheet_f1),
    "junctions_endothelium": ("bright-membranes", sheet_f1),
    "leaf_pavement": ("bright-membranes", sheet_f1),
    "cornea_alizarine": ("dark-membranes", sheet_f1),
    "neurites_3d": ("dark-membranes", vi),
}
NAMES = {f1: "F1", sheet_f1: "F1", vi: "VI", covering: "covering"}


def best(scores, measure):
    return np.min(scores) if measure is vi else np.max(scores)


def recipe_for(preset, fast=False):
    """The cells' images have the cytoplasm in their first channel, and the nuclei in their second."""
    recipe = sw.Recipe.preset(preset, fast=fast)
    return with_nuclei(recipe.replace(channel=0), 1) if preset == "cells" else recipe


def pipeline(example):
    return sw.Pipeline(example.image, spacing=example.spacing, channel_axis=example.channel_axis)


def scores(recipe, examples, measure):
    return [measure(pipeline(example).run(recipe), example.labels) for example in examples]


def gray(example, preset):
    image = example.image.astype(float) if example.channel_axis is None else color.rgb2gray(example.image)
    image = (image - image.min()) / np.ptp(image)
    return 1 - image if preset in ("stained-nuclei", "dark-membranes") else image


def scikit_image_cuts(example, preset):
    """Threshold, distance map, peaks and watershed, for a grid of settings."""
    image = gray(example, preset)
    for sigma, threshold in product((1, 2), (filters.threshold_otsu, filters.threshold_li)):
        smoothed = filters.gaussian(image, sigma)
        mask = morphology.remove_small_objects(ndimage.binary_fill_holes(smoothed > threshold(smoothed)), max_size=20)
        distances = filters.gaussian(ndimage.distance_transform_edt(mask), 1)
        for gap in (3, 5, 7, 10):
            peaks = feature.peak_local_max(distances, min_distance=gap, exclude_border=False)
            markers = np.zeros(mask.shape, np.int32)
            markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
            yield segmentation.watershed(-distances, markers, mask=mask)


def higra_cuts(example, preset):
    """Watershed hierarchies by dynamics and by volume, for a grid of smoothings and region counts."""
    image = gray(example, preset)
    graph = higra.get_nd_regular_graph(image.shape, higra.mask_2_neighbours(cross(image.ndim)))
    photo = preset == "edges"
    for sigma in (1, 2) if photo else (0.5, 1.5):
        relief = filters.gaussian(image, sigma)
        if photo:
            planes = np.moveaxis(color.rgb2lab(example.image), -1, 0)
            relief = np.linalg.norm([ndimage.gaussian_gradient_magnitude(plane, sigma) for plane in planes], axis=0)
        weights = higra.weight_graph(graph, relief, higra.WeightFunction.mean)
        for ranking in higra.watershed_hierarchy_by_dynamics, higra.watershed_hierarchy_by_volume:
            explorer = higra.HorizontalCutExplorer(*(hierarchy := ranking(graph, weights)))
            for count in (4, 6, 8, 12, 18) if photo else np.geomspace(10, 1000, 40).astype(int):
                cut = explorer.horizontal_cut_from_num_regions(int(count))
                yield np.unique(cut.labelisation_leaves(hierarchy[0]), return_inverse=True)[1].reshape(image.shape)


def cross(ndim):
    neighbors = ndimage.generate_binary_structure(ndim, 1)
    neighbors[(1,) * ndim] = False
    return neighbors


def peer(examples, preset, measure):
    """The best mean score of one setting for the whole set."""
    cuts, name = (scikit_image_cuts, "scikit-image") if measure is f1 else (higra_cuts, "Higra")
    table = [[measure(cut, example.labels) for cut in cuts(example, preset)] for example in examples]
    return f"{best(np.mean(table, axis=0), measure):.3f}, {name}"


def main_table(sets):
    header("set", "images", "score", "preset", "its worst image", "fast preset")
    promised, worse = (
        dict(re.findall(r"^\| (\w+) \| \d+ \| \w+ \| ([\d.]+) \|", MANUAL.read_text("utf-8"), re.MULTILINE)),
        [],
    )
    for name, examples, preset, measure in sets:
        own, fast = (scores(recipe_for(preset, fast), examples, measure) for fast in (False, True))
        sign = -1 if measure is vi else 1
        row(
            name,
            len(examples),
            NAMES[measure],
            f"{np.mean(own):.3f}",
            f"{min(own, key=lambda score: sign * score):.2f}",
            f"{np.mean(fast):.3f}",
        )
        if not sign * (np.mean(own) - float(promised.get(name, "nan"))) >= -TOLERANCE:
            worse.append(name)
    if worse:
        sys.exit(f"Worse than in {MANUAL.name}, or missing there: {', '.join(worse)}.")


def peers_table(sets):
    header("set", "best peer, tuned on the set")
    for name, examples, preset, measure in sets:
        if preset != "cells":
            row(name, peer(examples, preset, measure))


def rescaled(example, zoom):
    """The image and its labels at another magnification."""
    spatial = example.image.shape[: example.image.ndim - (example.channel_axis is not None)]
    shape = tuple(round(length * zoom) for length in spatial)
    labels = transform.resize(example.labels, example.labels.shape[: -len(shape)] + shape, 0, anti_aliasing=False)
    return replace(example, image=transform.resize(example.image, shape, 1, preserve_range=True), labels=labels)


def noisy(example):
    spread = 0.05 * np.ptp(np.percentile(example.image, [0.1, 99.9]))
    return replace(example, image=example.image + np.random.default_rng(0).normal(0, spread, example.image.shape))


def sixteen_bit(example):
    image = example.image / example.image.max() * 40_000 + 5_000
    return replace(example, image=image.round().astype(np.uint16))


def shaded(example):
    light = np.linspace(0.4, 1, example.labels.shape[-1])
    return replace(example, image=example.image * (light if example.channel_axis is None else light[:, None]))


SPOILS = {
    "× 0.5": lambda example: rescaled(example, 0.5),
    "× 2": lambda example: rescaled(example, 2),
    "5% noise": noisy,
    "16-bit, offset": sixteen_bit,
    "light from 40% to 100%": shaded,
}


def spoiled_table(sets):
    header("set", *SPOILS)
    for name, examples, preset, measure in sets:
        means = (np.mean(scores(recipe_for(preset), map(spoil, examples), measure)) for spoil in SPOILS.values())
        row(name, *(f"{mean:.3f}" for mean in means))


def germs_table(sets):
    """Each chain at its best strength for the whole set."""
    header("set", "preset's chain", "without its germs", "area germs alone")
    strengths = np.unique([*np.geomspace(1e-3, 0.1, 12), *np.arange(0.1, 1, 0.05), 0.99, 0.999, 0.9999])
    for name, examples, preset, measure in sets:
        if preset == "cells":  # its markers decide
            continue
        recipe, table = pipeline(examples[0]).resolve(recipe_for(preset)), []
        recipe = recipe if recipe.relief.kind == "boundary-map" else recipe_for(preset)
        plain = [step for step in recipe.steps if not isinstance(step, Germs)]
        chains = recipe.steps, plain, [Germs(object_size="auto")]
        for example in examples:
            run = pipeline(example).run
            cuts = (recipe.replace(steps=steps, level=Strength(value=at)) for steps in chains for at in strengths)
            table.append([measure(run(cut), example.labels) for cut in cuts])
        row(name, *(f"{best(means, measure):.3f}" for means in np.mean(table, axis=0).reshape(3, -1)))


def with_speck(image, labels):
    middle = np.array(image.shape) // 3
    image[middle[0] : middle[0] + 5, middle[1] : middle[1] + 5] = 30 * image.max()


def with_bright_nucleus(image, labels):
    chosen = ndimage.gaussian_filter((labels == np.bincount(labels[labels > 0]).argmax()) * 1.0, 1)
    image += 9 * chosen * (image - np.median(image[labels == 0]))


def with_scale_bar(image, labels):
    image[-14:-9, -image.shape[1] // 4 : -10] = 1.5 * image.max()


def with_no_data(image, labels):
    image[(labels == 0) & (np.indices(image.shape)[1] % 97 < 6)] = -9999


def with_dim_half(image, labels):
    ground, share = np.median(image[labels == 0]), np.linspace(-1, 1, image.shape[1])
    image[...] = ground + (image - ground) * np.interp(share, (-0.05, 0.05), (1, 0.15))


def in_place(change):
    def spoil(example):
        change(image := example.image.astype(float), example.labels)
        return replace(example, image=image)

    return spoil


OUTLIERS = {
    "none": lambda example: example,
    "a speck": in_place(with_speck),
    "a nucleus 10 times as bright": in_place(with_bright_nucleus),
    "a border of zeros": lambda own: replace(own, image=np.pad(own.image + 500.0, 30), labels=np.pad(own.labels, 30)),
    "a scale bar": in_place(with_scale_bar),
    "a no-data value": in_place(with_no_data),
    "half at 15%": in_place(with_dim_half),
}


def outliers_table(sets):
    header("set", *OUTLIERS)
    for name, examples, preset, measure in sets:
        if preset == "nuclei" and examples[0].labels.ndim == 2:
            gray = [
                own if own.channel_axis is None else Example(own.image.mean(-1), own.labels, None, None)
                for own in examples
            ]
            row(
                name,
                *(
                    f"{np.mean(scores(recipe_for(preset), map(spoil, gray), measure)):.3f}"
                    for spoil in OUTLIERS.values()
                ),
            )


def table_parser(description, tables, sets):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--sets", nargs="+", choices=sets, default=sets)
    return parser


TABLES = {
    "main": main_table,
    "peers": peers_table,
    "spoiled": spoiled_table,
    "outliers": outliers_table,
    "germs": germs_table,
}

if __name__ == "__main__":
    parser = table_parser(__doc__, TABLES, SETS)
    options = parser.parse_args()
    present = [name for name in options.sets if (options.data / name).is_dir()]
    if not present:
        parser.error(f"{options.data} holds none of the sets {', '.join(options.sets)}")
    sets = [(name, read_examples(options.data / name), *SETS[name]) for name in present]
    print(hardware())
    for table in options.tables:
        TABLES[table](sets)
