"""Teaching, through `sw.fit`. Lessons are short here, so scores are lower than in the manual."""

import pickle
import re
import tomllib

import dask.array as da
import numpy as np
import pytest
import tifffile
from accuracy import scenes
from scipy import ndimage

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.core.feedback import watching
from napari_stochastic_watershed.core.levels import Strength
from napari_stochastic_watershed.core.selection import Keep
from napari_stochastic_watershed.io import Image
from napari_stochastic_watershed.workflow.fitting import Example, fit_examples, read_examples
from napari_stochastic_watershed.workflow.saved_work import ImageInfo, SavedWork

NUCLEI = sw.Recipe.preset("nuclei")


def embossed(seed, shape=(160, 160), count=22):
    """As in DIC, lit from the side; beside bright spots that are no objects."""
    truth = scenes.nuclei(shape, count=count, seed=seed)[1]
    rng, height = np.random.default_rng(seed), np.sqrt(ndimage.distance_transform_edt(truth > 0))
    spots = ndimage.gaussian_filter((rng.random(shape) < 0.002) * (truth == 0) * 60.0, 2.5)
    return ndimage.gaussian_filter(height, 1, order=(1, 0)) + spots + rng.normal(0, 0.03, shape), truth


@pytest.fixture(scope="module")
def taught():
    return sw.fit(*zip(embossed(0), embossed(1), strict=True), spacing=0.5, seconds=3)


def test_a_kind_that_no_preset_knows_is_learned_and_carries_over(taught):
    image, truth = embossed(2, (200, 300), 50)
    assert (taught.change, taught.metric, taught.held_out) == ("taught", "F1", True)
    assert taught.before + 0.05 < taught.after
    assert scenes.f1(taught.recipe.run(image, spacing=0.5), truth) > 0.9
    assert "learned outlines and background from 44 objects" in str(taught)


def test_the_recipe_is_plain_numbers_and_gives_the_same_labels_everywhere(taught, tmp_path):
    image, _ = embossed(2)
    taught.recipe.save(path := tmp_path / "mine.toml")
    assert set(map(type, tomllib.loads(path.read_text("utf-8"))["relief"]["weights"]["changes"])) == {int}
    labels = taught.recipe.run(image, spacing=0.5)
    for recipe in sw.Recipe.load(path), pickle.loads(pickle.dumps(taught.recipe)):
        assert recipe == taught.recipe
        assert np.array_equal(recipe.run(image, spacing=0.5, blocks=sw.Blocks(side=53)), labels)


def test_saved_work_holds_the_weights(taught, tmp_path):
    movie = Image(np.stack([embossed(seed)[0] for seed in (2, 3, 4)]), "tyx", (0.5, 0.5))
    series = sw.Series(movie, taught.recipe)
    SavedWork.of(series, ImageInfo.of(movie), range(3), {}, {}).save(path := tmp_path / "work.watershed")
    opened = SavedWork.load(path)
    assert opened.recipe == taught.recipe
    assert opened.frames[2].resolved.relief.weights is opened.recipe.relief.weights
    assert np.array_equal(opened.resume(sw.Series(movie, opened.recipe), 0).labels(), series.labels())


@pytest.mark.parametrize("spacing", [0.25, None])
def test_another_pixel_size(taught, spacing):
    image, truth = embossed(2)
    labels = taught.recipe.run(ndimage.zoom(image, 2, order=1), spacing=spacing or 0.5)
    assert scenes.f1(labels, ndimage.zoom(truth, 2, order=0)) > 0.85


def test_another_number_of_channels(taught):
    with pytest.raises(sw.InputError, match="taught on 1 channel, but this image has 2"):
        taught.recipe.run(np.stack([embossed(2)[0]] * 2), channel_axis=0)


@pytest.mark.parametrize(
    ("first", "message"),
    [("", "taught weights, but"), ("99999,", "whole numbers"), ("nan,", "whole numbers"), ('"os",', "whole numbers")],
)
def test_damaged_weights(taught, first, message):
    with pytest.raises(sw.InputError, match=message):
        sw.Recipe.from_toml(re.sub(r"(changes = \[\n)-?\d+,", rf"\g<1>{first}", taught.recipe.to_toml()))


def test_threads_change_nothing():
    recipes = []
    for threads in 1, 3:
        with sw.using_threads(threads):
            recipes.append(sw.fit(*embossed(0), partial=False, seconds=1).recipe)
    assert recipes[0].relief.kind == "taught"
    assert recipes[0] == recipes[1]


def test_what_is_not_labeled_is_unknown():
    image, truth = embossed(0, (240, 240), 50)
    some, dabs = truth * (truth <= 10), np.zeros(truth.shape, bool)
    dabs[::40, ::40] = True
    known = (some > 0) | (ndimage.binary_dilation(dabs, iterations=5) & (truth == 0))
    result = sw.fit(image, some, known=known, seconds=4)
    assert result.metric == "mean IoU"
    assert np.mean(result.recipe.run(image)[truth > 10] > 0) > 0.8
    with pytest.warns(sw.Notice, match="Most objects have no label"):
        assert sw.fit(scenes.nuclei((240, 240), count=50)[0], some, seconds=0.1).metric == "mean IoU"


def test_the_telling_one_of_many_channels_is_found():
    def example(seed):
        (image, truth), noise = embossed(seed), np.random.default_rng(seed).normal(size=(4, 160, 160))
        return np.stack([*noise[:3], scenes.nuclei(seed=seed)[0], image]), truth

    recipe, (image, truth) = sw.fit(*example(0), channel_axis=0, seconds=2).recipe, example(1)
    assert scenes.f1(recipe.run(image, channel_axis=0), truth) > 0.9


def test_a_few_labeled_planes_of_a_stack():
    image, truth = scenes.nuclei((30, 80, 80), 16, 14)
    planes = np.zeros_like(truth)
    planes[8::7] = truth[8::7]
    assert scenes.f1(sw.fit(-image, planes, "nuclei", seconds=3).recipe.run(-image), truth) > 0.9


def test_a_start_that_is_as_good_comes_back():
    start = NUCLEI.replace(keep=Keep(max_size=900))
    result = sw.fit(*scenes.nuclei(), start, seconds=1)
    assert (result.recipe, result.before) == (start, result.after)
    assert "comes back unchanged" in str(result)


def test_a_level_that_never_splits_is_mended():
    result = sw.fit(*scenes.nuclei(), NUCLEI.replace(level=Strength(value=1)), seconds=0.1)
    image, truth = scenes.nuclei((300, 400), count=90, seed=1)
    assert result.before < 0.8
    assert scenes.f1(result.recipe.run(image), truth) > 0.9


def test_labels_that_follow_nothing_cannot_be_learned_by_heart():
    image = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(160, 160)), 1)
    with pytest.raises(sw.InputError, match="follow nothing"):
        sw.fit(image, scenes.nuclei(diameter=14)[1], partial=False, seconds=1)


def test_contradictory_examples():
    image, truth = scenes.nuclei()
    with pytest.raises(sw.InputError, match="contradict"):
        sw.fit([image, image], [truth, ndimage.label(ndimage.minimum_filter(truth == 0, 3))[0]], partial=False)


def test_of_a_huge_image_only_the_labeled_part_is_read():
    (image, truth), reads = embossed(0, (256, 256), 40), []

    def block(values):
        reads.append(values.size)
        return image

    huge = da.zeros((25_600, 25_600), chunks=256).map_blocks(block, dtype=float, meta=np.empty((0, 0)))
    labels = da.pad(da.from_array(truth), (0, 25_344))
    example = Example(huge, labels, known=labels > 0, boxes=[np.s_[:256, :256]])
    assert fit_examples([example], seconds=0.1).objects == 40
    assert sum(reads) < 0.01 * huge.size


def test_progress_never_goes_back_and_can_cancel():
    fractions = []

    def cancel(stage, fraction):
        fractions.append(fraction)
        if fraction > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), watching(cancel):
        sw.fit(*embossed(0), seconds=1)
    assert fractions == sorted(fractions)
    assert fractions[-1] < 0.5


@pytest.mark.parametrize(
    ("labels", "recipe", "message"),
    [
        (np.ones((8, 9), int), None, r"example 1 have shape \(8, 9\)"),
        (np.ones((8, 8, 3), int), None, "not a color"),
        (np.full((8, 8), 0.5), None, "whole numbers"),
        (np.zeros((8, 8), int), None, "no labeled object"),
        (np.ones((8, 8), int), None, "only one labeled object"),
        (np.diag(range(8)), None, "single dots"),
        ([np.ones((8, 8), int)] * 2, None, "1 images and 2"),
        (np.ones((8, 8), int), "grains", "no preset"),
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
    assert fit_examples(examples, seconds=0.1).after == 1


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
