"""What teaching reaches on images that it has not seen, beside the preset and a random forest.

    python benchmarks/teaching.py DATA [--tables whole counts times] [--sets NAME ...]

DATA is as for accuracy.py. The first images of a set teach, and all the others are scored.
"""

import time
import warnings
from dataclasses import replace

import accuracy
import numpy as np
from scipy import ndimage
from skimage import feature, segmentation
from sklearn.ensemble import RandomForestClassifier
from timing import hardware, header, row

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.workflow import samples

#: How many images teach.
SETS = {
    "phase_bacteria": 1,
    "dic_cho": 2,
    "brightfield_yeast": 4,
    "phase_with_nuclei": 2,
    "cytoplasm_neuroblastoma": 2,
    "junctions_endothelium": 2,
    "he_monuseg": 2,
    "nuclei_3t3": 2,
    "particles_em": 2,
    "pebbles": 2,
    "embryo_nuclei_3d": 1,
    "nuclei_2d": 2,
    "nuclei_16bit": 2,
    "stained_nuclei": 2,
    "junctions_fly": 1,
    "leaf_pavement": 1,
    "cornea_alizarine": 2,
}
COUNTS, DAB_RADIUS = (4, 10, 30), 5


def measure_of(name):
    return accuracy.SETS[name][1] if name in accuracy.SETS else accuracy.f1


def three_planes(example):
    held, labels = np.flatnonzero(example.labels.any(axis=(1, 2))), np.zeros_like(example.labels)
    chosen = held[len(held) * np.arange(1, 4) // 4]
    labels[chosen] = example.labels[chosen]
    return replace(example, labels=labels)


def a_few(example, count, rng, is_sheet):
    """Random objects, and as many dabs of background: their labels, and the known pixels."""
    truth = example.labels
    labels = truth * np.isin(truth, rng.permutation(np.unique(truth[truth > 0]))[:count])
    if is_sheet:
        return labels, labels > 0
    places, dabs = np.argwhere(truth == 0), np.zeros(truth.shape, bool)
    dabs[*places[rng.integers(len(places), size=count)].T] = True
    return labels, (labels > 0) | ((ndimage.distance_transform_edt(~dabs) <= DAB_RADIUS) & (truth == 0))


def taught(examples, labels, known=None):
    reading = {"spacing": examples[0].spacing, "channel_axis": examples[0].channel_axis}
    return sw.fit([own.image for own in examples], list(labels), known=known and list(known), **reading)


def forest_features(example):
    image = example.image.astype(np.float32)
    low, high = np.quantile(image, (0.01, 0.99))
    return feature.multiscale_basic_features(
        (image - low) / (high - low), sigma_max=8, channel_axis=example.channel_axis
    )


def forest_score(examples, labels, known, others, measure):
    """Inside, outline and background by a random forest, then a seeded watershed, as one does with ilastik.

    The seeds' threshold is the best one for the scored images, which flatters it.
    """
    rng, values, classes = np.random.default_rng(0), [], []
    for example, own, where in zip(examples, labels, known, strict=True):
        kinds, features = np.where(segmentation.find_boundaries(own), 2, own > 0), forest_features(example)
        for kind in range(3):
            pixels = np.flatnonzero((kinds == kind) & (where | (kinds == 2)))
            pixels = rng.permutation(pixels)[:8000]
            values.append(features.reshape(-1, features.shape[-1])[pixels])
            classes.append(np.full(len(pixels), kind))
    forest = RandomForestClassifier(30, max_depth=14, n_jobs=-1, random_state=0)
    forest.fit(np.concatenate(values), np.concatenate(classes))
    table = []
    for example in others:
        features, votes = forest_features(example), np.zeros((*example.labels.shape, 3))
        votes[..., forest.classes_] = forest.predict_proba(features.reshape(-1, features.shape[-1])).reshape(
            *example.labels.shape, -1
        )
        ground, inside, outline = (ndimage.gaussian_filter(votes[..., kind], 1) for kind in range(3))
        table.append([])
        for least in 0.4, 0.55, 0.7:
            seeds = ndimage.label(inside > least)[0]
            seeds *= (np.bincount(seeds.ravel()) >= 15)[seeds]
            found = segmentation.watershed(outline - inside, seeds, mask=inside + outline / 2 > ground + outline / 2)
            table[-1].append(measure(found, example.labels))
    return np.mean(table, axis=0).max()


def whole_table(sets):
    header("set", "images that teach", "preset", "taught", "its worst image", "what changed", "seconds")
    for name, examples, others in sets:
        examples, measure = [three_planes(own) if own.labels.ndim == 3 else own for own in examples], measure_of(name)
        start = time.perf_counter()
        fit = taught(examples, [own.labels for own in examples])
        seconds, scores, preset = time.perf_counter() - start, accuracy.scores(fit.recipe, others, measure), ""
        if name in accuracy.SETS:
            preset = f"{np.mean(accuracy.scores(accuracy.recipe_for(accuracy.SETS[name][0]), others, measure)):.3f}"
        row(name, len(examples), preset, f"{np.mean(scores):.3f}", f"{min(scores):.2f}", fit.change, f"{seconds:.1f}")


def counts_table(sets):
    header("ours / random forest", *(f"{count} objects" for count in COUNTS), "whole images")
    table = []
    for name, examples, others in (own for own in sets[:10] if own[1][0].labels.ndim == 2):
        measure, scores = measure_of(name), []
        for count in *COUNTS, None:
            if count is None:
                labels, known = [own.labels for own in examples], [np.True_] * len(examples)
            else:
                rng, shares = np.random.default_rng(0), map(len, np.array_split(range(count), len(examples)))
                pairs = zip(examples, shares, strict=True)
                labels, known = zip(*(a_few(*own, rng, measure is accuracy.sheet_f1) for own in pairs), strict=True)
            recipe = taught(examples, labels, count and known).recipe
            rival = forest_score(examples, labels, known, others[:4], measure)
            scores.append((np.mean(accuracy.scores(recipe, others[:4], measure)), rival))
        row(name, *(f"{ours:.2f} / {theirs:.2f}" for ours, theirs in scores))
        table.append(scores)
    row("mean", *(f"{ours:.2f} / {theirs:.2f}" for ours, theirs in np.mean(table, axis=0)))


def times_table(_):
    header("teaching", "seconds")
    image, truth = (np.pad(own, 32, "symmetric") for own in (samples.bacteria().data, samples.bacteria_labels()))
    truth = accuracy.morphology.label(truth)
    sw.fit(image, truth, seconds=0.1)

    def timed(title, images, labels, recipe=None, **options):
        start = time.perf_counter()
        recipe = sw.fit(images, labels, recipe, **options).recipe
        row(title, f"{time.perf_counter() - start:.1f}")
        return recipe

    timed("two whole 512² images", [image, image.T], [truth, truth.T])
    ten, more = (truth * (truth % 7 == 0) * (truth <= 7 * count) for count in (10, 14))
    recipe = timed("ten objects in one", image, ten, known=ten > 0)
    timed("again, with four more", image, more, recipe, known=more > 0)
    large, ten = np.pad(image, (0, 7680), "symmetric"), np.pad(ten, (0, 7680))
    timed("ten objects in an 8192² image", large, ten, known=ten > 0)


TABLES = {"whole": whole_table, "counts": counts_table, "times": times_table}

if __name__ == "__main__":
    options = accuracy.table_parser(__doc__, TABLES, SETS).parse_args()
    warnings.simplefilter("ignore", sw.Notice)
    read = [(name, accuracy.read_examples(options.data / name)) for name in options.sets]
    print(hardware())
    for table in options.tables:
        TABLES[table]([(name, examples[: SETS[name]], examples[SETS[name] :]) for name, examples in read])
