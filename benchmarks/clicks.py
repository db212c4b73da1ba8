"""Clicks that a simulated user needs to bring each image to F1 0.95: python benchmarks/clicks.py DATA_FOLDER

The user knows the truth and always takes the largest error: a true nucleus or a found object without a match at
IoU > 0.5. They click in the middle of what they mean, and undo a fix that does not help. Each click and undo counts.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import threshold_li
from skimage.io import imread
from skimage.segmentation import relabel_sequential, watershed

from napari_stochastic_watershed.core.feedback import InputError
from napari_stochastic_watershed.workflow.corrections import Corrector, correct
from napari_stochastic_watershed.workflow.pipeline import Pipeline
from napari_stochastic_watershed.workflow.recipe import Recipe

GOAL = 0.95


class View:
    """A result beside the truth. Row 0 and column 0 of `shared` are the background."""

    def __init__(self, labels, truth):
        self.labels, self.truth = relabel_sequential(labels)[0], truth
        shape = self.labels.max() + 1, truth.max() + 1
        self.shared = np.bincount((self.labels * shape[1] + truth).ravel(), minlength=np.prod(shape)).reshape(shape)
        self.found, self.true = self.shared.sum(axis=1), self.shared.sum(axis=0)
        self.iou = self.shared / np.maximum(self.found[:, None] + self.true - self.shared, 1)
        self.iou[0] = self.iou[:, 0] = 0
        self.f1 = 2 * np.count_nonzero(self.iou > 0.5) / (sum(shape) - 2)

    def errors(self):
        """("missed", true id) and ("extra", found id), the largest first."""
        missed = [(self.true[t], "missed", t) for t in np.flatnonzero(self.iou.max(axis=0) <= 0.5)[1:]]
        extra = [(self.found[r], "extra", r) for r in np.flatnonzero(self.iou.max(axis=1) <= 0.5)[1:]]
        return [error[1:] for error in sorted(missed + extra, reverse=True)]

    def nuclei_in(self, found):
        return np.flatnonzero(2 * self.shared[found] > self.true)[int(2 * self.shared[found, 0] > self.true[0]) :]

    def pieces_of(self, true):
        return [r for r in np.flatnonzero(2 * self.shared[:, true] > self.found) if r]

    def spot(self, found=None, true=None):
        """The middle of where a found and a true object, or their backgrounds, overlap."""
        mask = (True if found is None else self.labels == found) & (True if true is None else self.truth == true)
        box = ndimage.find_objects(mask.view(np.uint8))[0]
        depth = ndimage.distance_transform_edt(np.pad(mask[box], 1))[1:-1, 1:-1]
        middle = np.unravel_index(depth.argmax(), depth.shape)
        return tuple(int(at + side.start) for at, side in zip(middle, box, strict=True))


class Ours:
    """The `nuclei` preset, untouched, with its corrections."""

    def __init__(self, image):
        self.corrector, self.recipe = Corrector(Pipeline(image)), Recipe.preset("nuclei")
        self.start = None

    def labels(self, state):
        return self.corrector.show(self.recipe, state).labels()

    def apply(self, state, tool, points):
        try:
            return correct(self.corrector.show(self.recipe, state), tool, points)
        except InputError:
            return state

    def fixes(self, view, _, kind, which):
        """What to try, in turn."""
        if kind == "extra":
            true = view.shared[which].argmax()
            whole = view.iou[:, true].argmax()
            if true and whole not in (0, which):
                yield "merge", [view.spot(which, true), view.spot(whole, true)]
            if not len(view.nuclei_in(which)):
                yield "delete", [view.spot(which)]
            return
        pieces, main = view.pieces_of(which), view.iou[:, which].argmax()
        outside, inside = view.shared[0, which], view.shared[pieces, which].sum()
        if main and main not in pieces and view.shared[main, which] >= outside:  # swallowed by something larger
            nuclei = np.union1d(view.nuclei_in(main), [which]).astype(int)
            if len(nuclei) < 3:
                yield "new", [view.spot(main, which)]
            if len(nuclei) > 1:
                yield "split", [view.spot(main, t) for t in nuclei]
            else:
                yield "trim", [view.spot(main, (view.shared[main] * (np.arange(len(view.true)) != which)).argmax())]
        elif len(pieces) > 1 and 2 * inside > view.true[which]:
            yield "merge", [view.spot(r, which) for r in pieces]
        elif outside:
            if len(pieces) < 2:
                yield "new", [view.spot(*pieces or [0], which)]
            if pieces:
                yield "merge", [view.spot(r, which) for r in (*pieces, 0)]


class Seeded:
    """scikit-image's seeded watershed of the distance map in a thresholded mask. A click adds or removes a seed."""

    def __init__(self, image, *, automatic):
        smooth = ndimage.gaussian_filter(image.astype(float), 1)
        self.mask = ndimage.binary_fill_holes(smooth > threshold_li(smooth))
        self.depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(self.mask), 1)
        parts, count = ndimage.label(self.mask)
        radius = np.median(ndimage.maximum(self.depth, parts, np.arange(1, count + 1)))
        peaks = peak_local_max(self.depth, max(2, round(radius)), 1.5, exclude_border=False, labels=parts)
        self.start = frozenset(map(tuple, peaks.tolist())) if automatic else frozenset()

    def labels(self, state):
        markers = np.zeros(self.mask.shape, np.int32)
        for label, seed in enumerate(sorted(state), 1):
            markers[seed] = label
        return watershed(-self.depth, markers, mask=self.mask)

    def apply(self, state, _, points):
        return state ^ set(points)

    def fixes(self, view, seeds, kind, which):
        if kind == "extra":
            if not len(view.nuclei_in(which)):
                yield "remove", [seed for seed in seeds if view.labels[seed] == which]
            return
        own = sorted(seed for seed in seeds if view.truth[seed] == which)
        if len(own) > 1:
            yield "remove", sorted(own, key=lambda seed: self.depth[seed])[:-1]
        elif not own and self.mask[spot := view.spot(true=which)]:
            yield "add", [spot]


def simulate(method, truth):
    """Return the clicks, and the F1 before and after them."""
    state, clicks, tried = method.start, 0, set()
    view = View(method.labels(state), truth)
    first = view.f1
    while view.f1 < GOAL:
        options = ((error, fix) for error in view.errors() for fix in method.fixes(view, state, *error))
        error, fix = next(((error, fix) for error, fix in options if (fix[0], *fix[1]) not in tried), (None, None))
        if fix is None:
            break
        tried.add((fix[0], *fix[1]))
        fixed = method.apply(state, *fix)
        after = View(method.labels(fixed), truth)
        closer = error[0] == "missed" and after.iou[:, error[1]].max() > view.iou[:, error[1]].max() + 0.05
        helped = after.f1 > view.f1 or closer
        clicks += len(fix[1]) + (not helped)
        if helped:
            state, view = fixed, after
    return clicks, first, view.f1


def examples(folder):
    for path in sorted((folder / "images").iterdir()):
        image = imread(path)
        truth = relabel_sequential(imread(folder / "truth" / f"{path.stem}.tif").astype(np.int64))[0]
        yield image if image.ndim == 2 else image[..., :3].mean(axis=-1), truth


METHODS = {
    "`nuclei` preset and corrections": Ours,
    "scikit-image, every seed clicked": lambda image: Seeded(image, automatic=False),
    "scikit-image, automatic seeds edited": lambda image: Seeded(image, automatic=True),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with nuclei_2d/images and nuclei_2d/truth")
    data = list(examples(parser.parse_args().data / "nuclei_2d"))
    print(f"{len(data)} images with {sum(truth.max() for _, truth in data)} nuclei\n")
    print("| method | F1 before | F1 after | images at 0.95 | clicks | clicks where both reach it, theirs : ours |")
    print("|---|---|---|---|---|---|")
    ours = None
    for name, method in METHODS.items():
        clicks, before, after = np.transpose([simulate(method(image), truth) for image, truth in data])
        ours = ours or (clicks, after >= GOAL)
        both = ours[1] & (after >= GOAL)
        print(
            f"| {name} | {before.mean():.3f} | {after.mean():.3f} | {np.count_nonzero(after >= GOAL)} "
            f"| {clicks.sum():.0f} | {clicks[both].sum():.0f} : {ours[0][both].sum():.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
