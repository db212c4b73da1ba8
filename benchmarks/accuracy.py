"""Accuracy of the presets on labeled sets, beside peers tuned on each set, and on spoiled copies of the images.

    python benchmarks/accuracy.py DATA [--tables main spoiled germs timing] [--sets NAME ...]

DATA holds a folder for each set, with images/NAME.ext and truth/NAME.tif. A truth of one more axis holds several
people's labels. All scores here are computed on pixels, apart from the code that fitting uses.
"""

import argparse
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import higra
import numpy as np
from scipy import ndimage, sparse
from skimage import color, feature, filters, morphology, segmentation, transform
from timing import hardware, header, row

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.core.levels import Strength
from napari_stochastic_watershed.core.steps.germs import Germs
from napari_stochastic_watershed.workflow.fitting import fit_examples, read_examples


def overlaps(result, truth):
    """For each pair of a found and a true label that occurs: those labels, its pixels, and the two regions' sizes."""
    table = sparse.coo_array((np.ones(result.size), (result.ravel(), truth.ravel()))).tocsr().tocoo()
    found, true = table.coords
    return found, true, table.data, np.bincount(found, table.data)[found], np.bincount(true, table.data)[true]


def f1(result, truth):
    found, true, both, a, b = overlaps(result, truth)
    matches = np.count_nonzero((3 * both > a + b) & (found > 0) & (true > 0))
    return 2 * matches / (np.count_nonzero(np.unique(found)) + np.count_nonzero(np.unique(true)))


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
}
NAMES = {f1: "F1", vi: "VI", covering: "covering"}


def best(scores, measure):
    return np.min(scores) if measure is vi else np.max(scores)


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
            for count in (4, 6, 8, 12, 18) if photo else np.geomspace(35, 200, 16).astype(int):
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


def fitted(examples, preset, measure):
    """Each half is scored with the recipe fitted to the other."""
    if len(examples) == 1:
        return f"{scores(fit_examples(examples, preset).recipe, examples, measure)[0]:.3f}, on itself"
    if len(examples) < 4:
        return "too few images"
    halves = examples[::2], examples[1::2]
    both = [scores(fit_examples(seen, preset).recipe, unseen, measure) for seen, unseen in (halves, halves[::-1])]
    return f"{np.concatenate(both).mean():.3f}"


def main_table(sets):
    header("set", "images", "score", "best peer, tuned on the set", "preset, untouched", "fitted on the other half")
    for name, examples, preset, measure in sets:
        untouched = f"{np.mean(scores(sw.Recipe.preset(preset), examples, measure)):.3f}"
        cells = peer(examples, preset, measure), untouched, fitted(examples, preset, measure)
        row(name, len(examples), NAMES[measure], *cells)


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
        means = (np.mean(scores(sw.Recipe.preset(preset), map(spoil, examples), measure)) for spoil in SPOILS.values())
        row(name, *(f"{mean:.3f}" for mean in means))


def germs_table(sets):
    """Each chain at its best strength for the whole set."""
    header("set", "preset's chain", "without its germs", "area germs alone")
    strengths = np.unique([*np.geomspace(1e-3, 0.1, 12), *np.arange(0.1, 1, 0.05), 0.99, 0.999, 0.9999])
    for name, examples, preset, measure in sets:
        recipe, table = sw.Recipe.preset(preset), []
        plain = [step for step in recipe.steps if not isinstance(step, Germs)]
        chains = recipe.steps, plain, [Germs(object_size="auto")]
        for example in examples:
            run = pipeline(example).run
            cuts = (recipe.replace(steps=steps, level=Strength(value=at)) for steps in chains for at in strengths)
            table.append([measure(run(cut), example.labels) for cut in cuts])
        row(name, *(f"{best(means, measure):.3f}" for means in np.mean(table, axis=0).reshape(3, -1)))


def timing_table(sets):
    header("set", "pixels an image", "seconds to fit 1", "seconds to fit 10")
    for name, examples, preset, _ in sets:
        if len(examples) < 10:
            continue
        largest = sorted(examples, key=lambda example: -np.prod(example.labels.shape[-2:]))[:10]
        fit_examples(largest[:1], preset)
        seconds = []
        for count in (1, 10):
            start = time.perf_counter()
            fit_examples(largest[:count], preset)
            seconds.append(f"{time.perf_counter() - start:.1f}")
        row(name, f"{np.mean([np.prod(example.labels.shape[-2:]) for example in largest]):,.0f}", *seconds)


TABLES = {"main": main_table, "spoiled": spoiled_table, "germs": germs_table, "timing": timing_table}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    options = parser.parse_args()
    present = [name for name in options.sets if (options.data / name).is_dir()]
    if not present:
        parser.error(f"{options.data} holds none of the sets {', '.join(options.sets)}")
    sets = [
        (name, read_examples(options.data / name / "images", options.data / name / "truth"), *SETS[name])
        for name in present
    ]
    print(hardware())
    for table in options.tables:
        TABLES[table](sets)
