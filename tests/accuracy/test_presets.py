"""The untouched presets, on images whose objects are known."""

import tracemalloc

import numpy as np
import pytest
from accuracy.scenes import cells, covering, f1, nuclei, patches, stained, variation_of_information
from scipy import ndimage
from skimage import data

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.core.color.classes import ColorClass
from napari_stochastic_watershed.core.levels import Regions, Strength
from napari_stochastic_watershed.core.sources import Input, Threshold
from napari_stochastic_watershed.workflow.recipe import PRESETS

NUCLEI, FAST_NUCLEI = sw.Recipe.preset("nuclei"), sw.Recipe.preset("nuclei", fast=True)
RECIPES = {sw.Recipe.preset(name, fast=fast): f"{'fast ' * fast}{name}" for fast in (True, False) for name in PRESETS}
every_preset = pytest.mark.parametrize("recipe", RECIPES, ids=RECIPES.values())


def scene(preset):
    """An image, its labels and its channel axis."""
    if preset.endswith("membranes"):
        image, truth = cells()
        return (-image if preset == "dark-membranes" else image), truth, None
    return {
        "nuclei": (*nuclei(), None),
        "cells": (*nuclei(), None),
        "stained-nuclei": (*stained(), -1),
        "edges": (*patches(), -1),
    }[preset]


def is_right(preset, result, truth):
    if preset.endswith(("nuclei", "cells")):
        return f1(result, truth) > 0.95
    return covering(result, truth) > 0.95 if preset == "edges" else variation_of_information(result, truth) < 0.1


def in_blocks(recipe, image, side, **options):
    return np.asarray(recipe.run(image, blocks=sw.Blocks(side=side), **options))


def lamp(image, axis):
    light = np.linspace(0.4, 1, image.shape[0])
    return (image - image.min() + 0.3 * np.ptp(image)) * light.reshape(-1, *[1] * (image.ndim - 1))


def hot_pixels(image, axis):
    image = image.astype(float)
    image[5::37, 7::41] += 100 * np.ptp(image)
    return image


def noisier(image, axis):
    return image + np.random.default_rng(1).normal(0, 0.05 * np.ptp(image), image.shape)


@every_preset
@pytest.mark.parametrize("zoom", [0.6, 1, 3])
def test_any_magnification(recipe, zoom):
    image, truth, axis = scene(recipe.name)
    image = ndimage.zoom(image, (zoom, zoom, 1)[: image.ndim], order=1)
    assert is_right(recipe.name, recipe.run(image, channel_axis=axis), ndimage.zoom(truth, zoom, order=0))


@every_preset
@pytest.mark.parametrize("spoil", [lamp, hot_pixels, noisier])
def test_faults_of_the_microscope(recipe, spoil):
    image, truth, axis = scene(recipe.name)
    assert is_right(recipe.name, recipe.run(spoil(image, axis), channel_axis=axis), truth)


@every_preset
def test_what_changes_nothing(recipe):
    image, _, axis = scene(recipe.name)
    image = np.round((image - image.min()) / np.ptp(image) * 200).astype(np.uint8)
    pipeline = sw.Pipeline(image, channel_axis=axis)
    labels, resolved = pipeline.run(recipe), pipeline.resolve(recipe)
    assert "auto" not in resolved.to_toml()
    assert np.array_equal(np.unique(labels[labels > 0]), np.arange(1, labels.max() + 1))
    for same in (
        sw.Recipe.from_toml(resolved.to_toml()).run(image, channel_axis=axis),
        recipe.run(image.astype(np.uint16) * 257 + 1000, channel_axis=axis),
        recipe.run(image, channel_axis=axis, spacing=2.0**-22),
        in_blocks(recipe, image, 53, channel_axis=axis),
    ):
        assert np.array_equal(same, labels)


@pytest.mark.parametrize("preset", ["nuclei", "stained-nuclei", "bright-membranes"])
def test_anisotropic_stacks_whole_and_in_blocks(preset):
    spacing, recipe = (1.2, 0.4, 0.4), sw.Recipe.preset(preset)
    if preset == "bright-membranes":
        image, truth = (array[::3] for array in cells((60, 60, 60), 22, blur=1.3))
    else:
        image, truth = nuclei((18, 70, 70), 8, 14, spacing=spacing)
    image = -image if preset == "stained-nuclei" else image
    labels = recipe.run(image, spacing=spacing)
    assert is_right(preset, labels, truth)
    assert np.array_equal(in_blocks(recipe, image, 26, spacing=spacing), labels)


def test_a_few_nuclei_in_the_corner_of_a_large_noisy_field():
    image, truth = nuclei((80, 80), 14, 5, noise=0)
    image, truth = np.pad(image, (0, 900), constant_values=0.2), np.pad(truth, (0, 900))
    image += np.random.default_rng(0).normal(0, 0.12, image.shape)
    labels = NUCLEI.run(image)
    assert f1(labels, truth) == 1
    assert np.array_equal(in_blocks(NUCLEI, image, 333), labels)


def test_nuclei_as_wide_as_a_third_of_the_sample():
    image, truth = nuclei((1000, 1000), 260, 5)
    assert f1(NUCLEI.run(image), truth) == 1


def test_mottled_nuclei_stay_whole():
    _, truth = nuclei((36, 90, 90), 30, 4)
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=truth.shape), 2)
    assert f1(NUCLEI.run(ndimage.gaussian_filter((truth > 0) * (1 + 0.2 * texture / texture.std()), 1)), truth) == 1


@pytest.mark.parametrize(("diameter", "noise", "blur"), [(12, 0, 0), (12, 0.1, 1), (30, 0.3, 1)])
def test_thin_dense_walls_are_not_taken_for_noise(diameter, noise, blur):
    image, truth = cells((96, 96), diameter, noise=noise, blur=blur)
    assert variation_of_information(sw.Recipe.preset("bright-membranes").run(image), truth) < 0.15


def test_a_tiny_grid_of_cells_is_not_taken_for_noise():
    y, x = np.ogrid[:24, :32]
    grid = np.maximum(abs(y % 8 - 3.5), abs(x % 8 - 3.5))
    assert sw.Recipe.preset("bright-membranes", fast=True).run(grid).max() == 12


EMPTY = {
    "white": lambda rng: rng.normal(size=(200, 200)),
    "uniform": lambda rng: rng.random((200, 200)),
    "stack": lambda rng: rng.normal(size=(30, 60, 60)),
    "few photons": lambda rng: rng.poisson(0.2, (200, 200)),
    "one photon": lambda rng: rng.poisson(1, (500, 500)),
    "blurred": lambda rng: ndimage.gaussian_filter(rng.normal(size=(200, 200)), 0.8),
    "ramp": lambda rng: np.add.outer(np.arange(200), np.arange(200)) + rng.normal(0, 20, (200, 200)),
    "constant": lambda rng: np.ones((40, 40)),
    "one pixel": lambda rng: np.ones((1, 1)),
}


@every_preset
@pytest.mark.parametrize("kind", EMPTY)
def test_nothing_is_found_where_nothing_is(recipe, kind):
    image, axis = EMPTY[kind](np.random.default_rng(0)), None
    if recipe == sw.Recipe.preset("stained-nuclei"):  # as a color camera sees glass
        image, axis = 220 + 10 * np.stack([image] * 3, -1) / (np.ptp(image) or 1), -1
    elif recipe.name == "dark-membranes":
        image = -image
    assert recipe.run(image, channel_axis=axis).max() == (0 if recipe.relief.has_background else 1)


@every_preset
@pytest.mark.parametrize("shape", [(1, 30), (2, 2), (3, 3, 3), (2, 40), (2, 20, 20)])
def test_tiny_images_with_missing_pixels(recipe, shape):
    image = np.random.default_rng(0).random(shape)
    image.flat[0] = np.nan
    labels = recipe.run(image)
    assert labels.flat[0] == 0
    assert np.array_equal(in_blocks(recipe, image, 7), labels)


@every_preset
def test_levels_nest_and_give_the_count_asked_for(recipe):
    image, truth, axis = scene(recipe.name)
    pipeline = sw.Pipeline(image, channel_axis=axis)
    count = len(np.unique(truth[truth > 0]))
    assert is_right(recipe.name, pipeline.run(recipe.replace(level=Regions(count=count))), truth)
    fine, coarse = (pipeline.run(recipe.replace(level=Strength(value=value))) for value in (0.0, 0.9))
    assert fine.max() >= count >= coarse.max()
    assert len(np.unique(np.stack([fine, coarse]).reshape(2, -1), axis=1).T) == len(np.unique(fine))


def test_gray_saved_as_rgb():
    image, _ = nuclei()
    assert f1(NUCLEI.run(np.dstack([image] * 3), channel_axis=-1), NUCLEI.run(image), 0.99) == 1


def test_a_color_class_is_split_into_objects():
    image, truth = stained()
    image, truth = image[:, :160], truth[:, :160]
    labels = NUCLEI.replace(mask=ColorClass(classes=2, index=1)).run(image, channel_axis=-1)
    assert np.array_equal(labels > 0, sw.segment_colors(image, 2).labels == 1)
    assert f1(labels, truth) > 0.95


def test_a_mask_is_a_region_of_interest_unless_it_is_the_foreground():
    image, truth = nuclei()
    left = np.broadcast_to(np.arange(160) < 80, image.shape)
    within = FAST_NUCLEI.replace(mask=Input(name="mask"))
    for recipe in within, NUCLEI.replace(mask=within.mask):
        assert np.mean((recipe.run(image, inputs={"mask": left}) > 0) == (truth > 0) & left) > 0.97
    splitting = within.replace(relief=FAST_NUCLEI.relief.replace(foreground="mask"))
    assert f1(splitting.run(image, inputs={"mask": truth > 0}), truth, 0.8) > 0.95
    assert f1(NUCLEI.replace(mask=Threshold(sigma=1, dark=True)).run(-image), truth) > 0.95
    with pytest.raises(sw.InputError, match="there is none"):
        splitting.replace(mask=None).run(image)


def with_speck(image, truth):
    image[76:79, 3:6] = 60
    return image, truth


def with_a_bright_one(image, truth):
    return image + 9 * ndimage.gaussian_filter((truth == 1) * 0.8, 0.7), truth


def with_border(image, truth):
    return np.pad(image + 5, ((30, 0), (12, 40))), np.pad(truth, ((30, 0), (12, 40)))


def turned(image, truth):
    return (ndimage.rotate(own, 20, order=0) for own in (image + 5, truth))


def with_no_data(image, truth):
    image[(truth == 0) & (np.indices(truth.shape)[0] % 50 < 4)] = -9999
    return image, truth


@pytest.mark.parametrize("recipe", [NUCLEI, FAST_NUCLEI], ids=["learned", "fast"])
@pytest.mark.parametrize("spoil", [with_speck, with_a_bright_one, with_border, turned, with_no_data])
def test_no_estimate_hangs_on_a_few_pixels(recipe, spoil):
    image, truth = spoil(*nuclei())
    labels = recipe.run(image)
    assert f1(labels, truth) > 0.9
    assert np.array_equal(in_blocks(recipe, image, 64), labels)


def test_a_no_data_value_beside_highlights():
    image, truth = with_no_data(*nuclei())
    image = np.where(image > -9999, 800 * with_a_bright_one(image, truth)[0], image)
    labels = NUCLEI.run(image)
    assert not labels[image == -9999].any()
    assert f1(labels, truth) > 0.95


@pytest.mark.parametrize("count", [1, 22])
def test_a_black_background_is_no_border(count):
    image, truth = nuclei(count=count)
    assert f1(NUCLEI.run(image * (truth > 0)), truth) > 0.95


@pytest.mark.parametrize(("least", "most"), [(14, 48), (8, 48), (10, 60), (20, 100)])
def test_small_and_large_objects_in_one_image(least, most):
    (small, many), (large, few) = nuclei((256, 256), least, 30), nuclei((256, 256), most, 4)
    assert f1(NUCLEI.run(np.hstack([small, large])), np.hstack([many, (few + 30) * (few > 0)])) > 0.9


def test_the_space_around_a_tissue_is_background():
    image, truth = cells(noise=0)
    inner = np.isin(truth, truth[50:110, 50:110]) & (truth > 0)
    tissue = ndimage.binary_dilation(inner, iterations=3)
    image = np.pad(image * ndimage.gaussian_filter(tissue * 1.0, 0.5), 60)
    labels = sw.Recipe.preset("bright-membranes").run(image + np.random.default_rng(0).normal(0, 0.05, image.shape))
    assert np.mean(labels[~np.pad(ndimage.binary_dilation(tissue, iterations=4), 60)] > 0) < 0.02
    assert variation_of_information(labels[60:-60, 60:-60], truth * inner) < 0.15


def test_a_stack_that_is_a_boundary_map_is_taken_as_it_is():
    image, truth = cells((48, 48, 48), 18, noise=0)
    pipeline, recipe = sw.Pipeline(image.clip(0, 0.8)), sw.Recipe.preset("bright-membranes")
    assert pipeline.resolve(recipe).relief.kind == "boundary-map"
    assert variation_of_information(pipeline.run(recipe), truth) < 0.1
    assert np.array_equal(pipeline.resolve(recipe).run(pipeline.image), pipeline.run(recipe))


def test_the_highest_sensitivity_finds_fainter_objects_and_leaves_the_outlines_of_clear_ones():
    image, truth = nuclei(count=12, noise=0)
    image = 0.2 + (image - 0.2) * np.where(ndimage.grey_dilation(truth, 5) > 8, 0.06, 1)
    image += np.random.default_rng(0).normal(0, 0.05, image.shape)
    usual, more = NUCLEI.run(image), NUCLEI.replace(relief=NUCLEI.relief.replace(sensitivity=1)).run(image)
    assert np.mean(more[truth > 8] > 0) > np.mean(usual[truth > 8] > 0)
    clear = ndimage.binary_dilation((truth > 0) & (truth <= 8), iterations=2)
    assert np.mean((more > 0)[clear] == (usual > 0)[clear]) > 0.97


@pytest.mark.parametrize("threads", [1, 3])
def test_an_image_of_several_patches_has_no_seams_and_threads_change_nothing(threads):
    image, truth = nuclei((80, 2300), count=150)
    with sw.using_threads(threads):
        labels = NUCLEI.run(image)
    assert f1(labels, truth) > 0.97
    assert np.array_equal(in_blocks(NUCLEI, image, 500), labels)


def test_brown_glands_are_not_taken_for_nuclei():
    areas = np.bincount(sw.Recipe.preset("stained-nuclei").run(data.immunohistochemistry(), channel_axis=-1).ravel())
    assert len(areas) > 100
    assert areas[1:].max() < 40**2


def test_tiny_objects_take_no_more_memory_than_large_ones():
    image, truth = nuclei((1200, 1200), 5, 300, noise=0.02)
    NUCLEI.run(image[:64, :64])
    tracemalloc.start()
    with sw.using_threads(1):
        labels = NUCLEI.replace(object_size=4).run(image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert labels.max() == pytest.approx(truth.max(), rel=0.03)
    assert peak < 50 * image.size


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 0.5, 0.5)])
def test_a_clean_nucleus_has_its_true_volume(spacing):
    offsets = (np.moveaxis(np.indices((32, 64, 64)), 0, -1) - (16, 32, 32)) * spacing
    ball = np.linalg.norm(offsets, axis=-1) < 9
    image = ndimage.gaussian_filter(ball * 1.0, 1) + np.random.default_rng(0).normal(0, 0.015, ball.shape)
    assert np.count_nonzero(NUCLEI.run(image, spacing=spacing)) == pytest.approx(ball.sum(), rel=0.12)
