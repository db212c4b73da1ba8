import numpy as np
import pytest
import tifffile
from accuracy import scenes
from hypothesis import given
from hypothesis import strategies as st

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.core.feedback import watching
from napari_stochastic_watershed.core.hierarchy.scoring import Comparison, Overlaps
from napari_stochastic_watershed.core.levels import MarkersOnly, Regions, Strength
from napari_stochastic_watershed.core.selection import Keep
from napari_stochastic_watershed.core.steps.germs import Germs
from napari_stochastic_watershed.core.tiles.fields import ArrayField
from napari_stochastic_watershed.workflow.fitting import fit_examples, read_examples

NUCLEI = sw.Recipe.preset("nuclei")
#: It never splits a clump.
CLUMPING = NUCLEI.replace(level=Strength(value=1))


@given(st.integers(0, 9999), st.sampled_from([(9, 12), (4, 5, 6)]), st.sampled_from([0, 0.3]))
def test_scores_on_the_tree_equal_scores_on_pixels(seed, shape, masked):
    rng = np.random.default_rng(seed)
    relief = rng.random(shape)
    hierarchy = sw.build_hierarchy(relief, mask=rng.random(shape) >= masked)
    truth = sw.build_hierarchy(relief + 0.3 * rng.random(shape)).cut(regions=6) * (rng.random(shape) > 0.1)
    overlaps = Overlaps.of(hierarchy.partition, ArrayField(truth.reshape(hierarchy.partition.grid.extent)))
    comparison, merged = Comparison(hierarchy.tree, overlaps), np.arange(len(hierarchy.weights) + 1)
    cuts = [hierarchy.cut(regions=hierarchy.partition.count - count) for count in merged]
    for ours, plain in (
        (comparison.f1(merged), scenes.f1),
        (comparison.variation_of_information(merged), scenes.variation_of_information),
        (comparison.best_overlaps(merged, overlaps.sizes), scenes.covering),
    ):
        np.testing.assert_allclose(ours, [plain(cut, truth) for cut in cuts], atol=1e-6)


def test_a_fit_reports_true_scores_and_carries_over_to_other_extents():
    image, truth = scenes.nuclei()
    start = CLUMPING.replace(keep=Keep(max_size=900, at_edge=False))
    result = sw.fit(image, truth, start)
    assert (result.metric, result.held_out, result.recipe.keep) == ("F1", False, start.keep)
    assert result.before == pytest.approx(scenes.f1(start.run(image), truth))
    assert result.after == pytest.approx(scenes.f1(result.recipe.run(image), truth))
    assert result.before < 0.8 < result.after
    other, other_truth = scenes.nuclei((300, 400), count=90, seed=1)
    assert scenes.f1(sw.Recipe.from_toml(result.recipe.to_toml()).run(other), other_truth) > 0.9


def test_counts_of_germs_and_regions_become_a_density_and_a_strength():
    image, truth = scenes.cells()
    start = sw.Recipe(relief={"kind": "bright-membranes"}, steps=[Germs(count=50)], level=Regions(count=5))
    recipe = sw.fit(image, truth, start).recipe
    other, other_truth = scenes.cells((320, 400), seed=1)
    assert scenes.variation_of_information(recipe.run(other), other_truth) < 0.2


def test_the_wrong_preset_is_replaced():
    images, truths = zip(*(scenes.cells((96, 96), seed=seed) for seed in range(3)), strict=True)
    result = sw.fit(images, truths, "dark-membranes")
    assert result.recipe.relief.kind == "bright-membranes"
    assert result.held_out
    assert result.after < 0.1 < 1 < result.before


def test_held_out_scores_come_from_other_examples():
    image, truth = scenes.nuclei()
    clumps = CLUMPING.run(image)
    # Each example can be matched alone, but neither by what the other teaches.
    assert min(sw.fit(image, labels).after for labels in (truth, clumps)) > 0.95
    assert sw.fit([image, image], [truth, clumps]).after < 0.85


def test_a_few_labeled_objects_are_enough():
    image, truth = scenes.nuclei()
    clumps = CLUMPING.run(image)
    some = truth * np.isin(truth, truth[clumps == np.bincount(clumps[clumps > 0]).argmax()])
    with pytest.warns(sw.Notice, match="Most objects have no label"):
        guessed = sw.fit(image, some, CLUMPING)
    for result in guessed, sw.fit(image, some, CLUMPING, known=some > 0):
        assert result.metric == "mean IoU"
        assert scenes.f1(result.recipe.run(image), truth) > 0.9


def test_several_peoples_labels():
    image, truth = scenes.patches()
    people = np.stack([truth, np.minimum(truth, 4)])
    result = sw.fit(image, people, "edges", channel_axis=-1)
    labels = result.recipe.run(image, channel_axis=-1)
    assert result.after == pytest.approx(np.mean([scenes.covering(labels, one) for one in people]))
    assert result.recipe.object_size != "auto"


def test_a_fit_can_be_canceled_and_keeps_to_its_time():
    image, truth = scenes.nuclei()
    fractions = []

    def cancel(stage, fraction):
        fractions.append(fraction)
        if len(fractions) == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), watching(cancel):
        sw.fit(image, truth)
    faint = NUCLEI.replace(relief=NUCLEI.relief.replace(faintest=0.9))
    assert sw.fit(image, truth, faint, seconds=1e-9).recipe.relief == faint.relief
    assert sw.fit(image, truth, faint).recipe.relief != faint.relief


@pytest.mark.parametrize(
    ("labels", "recipe", "message"),
    [
        (np.ones((8, 9), int), "nuclei", r"example 1 have shape \(8, 9\)"),
        (np.ones((8, 8, 3), int), "nuclei", "not a color"),
        (np.full((8, 8), 0.5), "nuclei", "whole numbers"),
        (np.zeros((8, 8), int), "nuclei", "no labeled object"),
        ([np.ones((8, 8), int)] * 2, "nuclei", "1 images and 2"),
        (np.ones((8, 8), int), "cells", "no preset"),
        (np.ones((8, 8), int), sw.Recipe(level=MarkersOnly()), "no level to fit"),
    ],
)
def test_bad_examples(labels, recipe, message):
    with pytest.raises(sw.InputError, match=message):
        sw.fit(np.eye(8), labels, recipe)


@pytest.fixture
def folders(tmp_path):
    images, labels = tmp_path / "images", tmp_path / "labels"
    images.mkdir(), labels.mkdir()
    for seed, (name, labels_name) in enumerate([("a.tif", "A.TIF"), ("b.ome.tif", "b_labels.tif")]):
        image, truth = scenes.nuclei((90, 90), count=7, seed=seed)
        tifffile.imwrite(images / name, image.astype(np.float32))
        tifffile.imwrite(labels / labels_name, truth.astype(np.uint16))
    return images, labels


def test_folders_pair_by_stem(folders):
    examples = read_examples(*folders)
    assert [example.name for example in examples] == ["a.tif", "b.ome.tif"]
    assert fit_examples(examples).after == 1


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("images/c.tif", "no labels for c.tif"),
        ("labels/c.tif", "no image for the labels c.tif"),
        ("labels/b.tif", "several labels for b.ome.tif"),
        ("images/a.tiff", "Several images"),
        ("labels/b_labels.tif", r"b.ome.tif have shape \(5, 5\)"),
    ],
)
def test_unmatched_and_misshapen_files(folders, extra, message):
    tifffile.imwrite(folders[0].parent / extra, np.ones((5, 5), np.uint8))
    with pytest.raises(sw.InputError, match=message):
        fit_examples(read_examples(*folders))
