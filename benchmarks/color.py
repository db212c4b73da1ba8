"""Color segmentation beside scikit-learn's KMeans: python benchmarks/color.py [DATA_FOLDER]

DATA_FOLDER holds blood_cells/ and blood_smears/, each with images/NAME.png and truth/NAME.tif.
"""

import argparse
import runpy
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from skimage.data import immunohistochemistry
from skimage.io import imread
from sklearn.cluster import KMeans
from sklearn.metrics import confusion_matrix
from timing import best_time, hardware, header, row

from napari_stochastic_watershed.core.color import segment_colors
from napari_stochastic_watershed.core.feedback import Notice
from napari_stochastic_watershed.core.points import Markers

PALETTES = {
    "stain": [[80, 40, 130], [200, 130, 170], [230, 220, 225]],
    "gray": [[60], [120], [180]],
    "4 uncorrelated channels": [[20] * 4, [20, 20, 20, 90], [20, 120, 20, 20], [140, 20, 20, 20], [20, 20, 160, 20]],
}


def k_means(image, classes=3):
    return KMeans(classes, random_state=0).fit_predict(image.reshape(-1, image.shape[-1]))


def noisy_classes(palette, noise, side, size):
    """Smooth regions about 4 × `size` pixels wide under Gaussian noise, and their truth."""
    rng = np.random.default_rng(0)
    truth = np.argmax([ndimage.gaussian_filter(rng.normal(size=(side, side)), size) for _ in palette], 0)
    colors = np.array(palette)[truth]
    return np.clip(colors + rng.normal(0, noise, colors.shape), 0, 255).astype(np.uint8), truth


def tiled(image, side):
    return np.pad(image[:side, :side], [(0, max(side - n, 0)) for n in image.shape[:2]] + [(0, 0)], "symmetric")


def error_rate(labels, truth):
    table = confusion_matrix(labels.ravel(), truth.ravel())
    return 1 - table[linear_sum_assignment(-table)].sum() / truth.size


def class_iou(labels, truth):
    """The mean IoU of the true classes after the best one-to-one matching."""
    table = confusion_matrix(labels.ravel(), truth.ravel())
    iou = table / np.maximum(table.sum(0) + table.sum(1)[:, None] - table, 1)
    return iou[linear_sum_assignment(-iou)].sum() / len(np.unique(truth))


def labeled_set(folder):
    paths = sorted((folder / "images").glob("*.png"))
    return [(imread(path)[..., :3], imread(folder / "truth" / f"{path.stem}.tif")) for path in paths]


def accuracy(sets):
    header("set", "default", "paper", "KMeans", "mean α, default", "mean α, paper")
    for name, pairs in sets.items():
        scores, alphas = [], []
        for method in ("robust", "paper"):
            results = [(segment_colors(image, method=method), truth) for image, truth in pairs]
            scores.append(np.mean([class_iou(result.labels, truth) for result, truth in results]))
            means = [result.mean_alpha for result, _ in results]
            alphas.append(f"{np.mean(means):.2f} ({min(means):.2f} to {max(means):.2f})")
        scores.append(np.mean([class_iou(k_means(image), truth) for image, truth in pairs]))
        row(f"{name} ({len(pairs)})", *(f"{score:.3f}" for score in scores), *alphas)


def noise_errors():
    header("classes", "noise σ", "errors", "KMeans")
    for name, palette in PALETTES.items():
        for noise in (20, 40):
            image, truth = noisy_classes(palette, noise, 256, 6)
            results = segment_colors(image, len(palette)).labels, k_means(image, len(palette))
            row(name, noise, *(f"{error_rate(labels, truth):.1%}" for labels in results))


def stains():
    two_stains = runpy.run_path(Path(__file__).parents[1] / "tests" / "color" / "color_scenes.py")["two_stains"]
    amounts = [(0.06, 0.55), (0.03, 0.4), (0.12, 0.6), (0.015, 0.7), (0.08, 0.3), (0.05, 1.0)]
    scenes = [two_stains(share, blue, seed) for seed, (share, blue) in enumerate(amounts)]

    def marked(image, truth):
        depths = ndimage.distance_transform_edt(truth == 2)
        return segment_colors(image, 2, markers=Markers([np.unravel_index(depths.argmax(), truth.shape)], [3])).labels

    ways = {
        "three classes": lambda image, _: segment_colors(image).labels,
        "three classes in HED": lambda image, _: segment_colors(image, space="hed").labels,
        "two classes, and one point on a nucleus": marked,
        "KMeans": lambda image, _: k_means(image),
    }
    header("how the nuclei get a class", "IoU")
    for name, way in ways.items():
        row(name, f"{np.mean([class_iou(way(image, truth), truth) for image, truth in scenes]):.2f}")


def speed(images):
    header("2048² RGB", "seconds", "KMeans", "speedup", "10 × the pixels")
    for name, source in images.items():
        image, larger = tiled(source, 2048), tiled(source, 6476)
        segment_colors(image)
        ours = best_time(partial(segment_colors, image), repeats=3)
        theirs = best_time(partial(k_means, image), repeats=2)
        scaled = best_time(partial(segment_colors, larger), repeats=2, patience=10)
        row(name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}×", f"{scaled / ours:.0f} × the time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a folder of labeled sets")
    parser.add_argument("--only", choices=["accuracy", "speed"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", Notice)  # the paper's method often finds too few classes
    sets = {name: labeled_set(arguments.data / name) for name in ("blood_cells", "blood_smears") if arguments.data}
    print(hardware())
    if arguments.only != "speed":
        noise_errors()
        stains()
        if sets:
            accuracy(sets)
    if arguments.only != "accuracy":
        images = {
            f"classes, noise σ {noise}": noisy_classes(PALETTES["stain"], noise, 1024, 16)[0] for noise in (5, 25)
        }
        images["immunohistochemistry"] = immunohistochemistry()
        speed(images | ({"blood smear": sets["blood_smears"][0][0]} if sets else {}))
