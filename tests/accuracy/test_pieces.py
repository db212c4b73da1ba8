"""The presets' parts, against scipy, scikit-image and brute force, on any tiling."""

import numpy as np
import pytest
from accuracy.scenes import nuclei
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.measure import block_reduce, regionprops

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.core.context import Context
from napari_stochastic_watershed.core.filters.coarse_grid import CoarseGrid
from napari_stochastic_watershed.core.filters.despeckle import Despeckled
from napari_stochastic_watershed.core.filters.distance import distance_map
from napari_stochastic_watershed.core.filters.small_parts import flip_small_parts
from napari_stochastic_watershed.core.intensity.noise import noise_gain, noise_level
from napari_stochastic_watershed.core.intensity.samples import Sample
from napari_stochastic_watershed.core.intensity.thresholds import two_classes
from napari_stochastic_watershed.core.steps.regroup import Regroup
from napari_stochastic_watershed.core.steps.roundness import Roundness
from napari_stochastic_watershed.core.tiles.fields import ArrayField, block_runs
from napari_stochastic_watershed.core.tiles.grid import Grid
from napari_stochastic_watershed.core.tiles.space import Space


@st.composite
def tiled(draw):
    """A space with random tiles and spacing, and random values in the image's shape."""
    shape = draw(st.lists(st.integers(3, 11), min_size=2, max_size=3))
    grid = Grid.of(shape, [draw(st.sampled_from([0.5, 1, 2])) for _ in shape])
    values = np.random.default_rng(draw(st.integers(0, 999))).random(shape, np.float32)
    return Space(grid, block_runs(grid.extent, draw(st.tuples(*[st.integers(2, 11)] * 3)))), values


def field(space, values):
    return ArrayField(values.reshape(space.grid.extent))


@given(tiled(), st.sampled_from([1.5, 4, 50]))
def test_distance_map(case, cap):
    space, values = case
    mask = values > np.quantile(values, 0.05)
    expected = ndimage.distance_transform_edt(mask, space.grid.spacing).clip(max=cap)
    np.testing.assert_allclose(space.result(distance_map(space, field(space, mask), cap)), expected, rtol=1e-6)


@given(tiled(), st.booleans(), st.booleans(), st.integers(1, 12), st.integers(1, 5))
def test_small_parts_are_flipped(case, value, by_plane, size, length):
    space, values = case
    mask, steps = values > 0.6, np.array(space.grid.spacing)
    expected = mask.copy()
    for part in expected if by_plane and mask.ndim == 3 else [expected]:
        parts, own = ndimage.label(part == value)[0], steps[-part.ndim :]
        for region in regionprops(parts):
            if region.area * own.prod() < size and np.all(region.image.shape <= np.ceil(length / own)):
                part[parts == region.label] = not value
    flipped = flip_small_parts(space, field(space, mask), value, size, length, by_plane=by_plane)
    assert np.array_equal(space.result(flipped), expected)


@given(tiled())
def test_despeckling(case):
    space, values = case
    cross = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]).reshape((1, 3, 3)[-values.ndim :])
    limits = (rank(values, footprint=cross, mode="mirror") for rank in (ndimage.minimum_filter, ndimage.maximum_filter))
    assert np.array_equal(space.result(Despeckled(field(space, values))), values.clip(*limits))


@given(tiled(), st.integers(1, 5), st.integers(0, 9))
def test_lattice(case, side, reach):
    space, values = case
    coarse, whole = CoarseGrid.of(space.grid, side), field(space, values)
    means = coarse.means(space, whole)
    assert np.array_equal(means, coarse.means(Space(space.grid), whole))
    np.testing.assert_allclose(means, block_reduce(whole.array, coarse.cell, np.nanmean, np.nan), rtol=1e-5)
    window = [2 * round(reach / step) + 1 for step in coarse.grid.spacing]
    assert np.array_equal(coarse.spread(np.maximum, means, reach), ndimage.maximum_filter(means, window))
    at = (np.indices(whole.extent).T + 0.5) / coarse.cell - 0.5
    between = ndimage.map_coordinates(means, at.T, order=1, mode="nearest")
    normalized = space.result(coarse.normalize(whole, means, means + 1)).reshape(whole.extent)
    np.testing.assert_allclose(normalized, (whole.array - between) / (between + 1), atol=1e-6)


@pytest.mark.parametrize("shape", [(300, 1, 300), (40, 80, 80)])
def test_noise_is_measured_on_a_slope_and_predicted_after_smoothing(shape):
    noise = np.random.default_rng(0).normal(0, 3, shape).astype(np.float32)
    sample = Sample.of(noise + np.arange(shape[2], dtype=np.float32), (2, 1, 1))
    assert noise_level(sample) == pytest.approx(3, rel=0.15)
    assert sample._replace(values=noise).smoothed(2).std() == pytest.approx(3 * noise_gain(sample.grid, 2), rel=0.1)


def test_two_classes_are_otsus():
    values = nuclei()[0]
    assert two_classes(values)[0][-1] == pytest.approx(threshold_otsu(values, 4096), abs=0.02)


@pytest.mark.parametrize("diameter", [9, 25, 70])
def test_object_size(diameter):
    image, _ = nuclei((7 * diameter,) * 2, diameter, 14)
    size = sw.Pipeline(image, spacing=0.3).resolve(sw.Recipe.preset("nuclei")).object_size
    assert size == pytest.approx(0.3 * diameter, rel=0.15)


def test_plain_reliefs():
    image = np.random.default_rng(0).random((30, 40))
    image = (image - image.min()) / np.ptp(image)
    smoothed = ndimage.gaussian_filter(image, 2)
    np.testing.assert_allclose(sw.compute_relief(image, "bright-membranes", sigma=2), smoothed, atol=1e-5)
    np.testing.assert_allclose(sw.compute_relief(image, "dark-membranes", sigma=2), 1 - smoothed, atol=1e-5)
    np.testing.assert_allclose(sw.compute_relief(image), ndimage.gaussian_gradient_magnitude(image, 1.5), atol=1e-3)


def test_germs_of_a_given_contrast():
    hierarchy = sw.build_hierarchy([[0, 0, 3, 3, 0, 0, 0, 0]])  # three pixels on one side, five on the other
    germs = sw.Germs(object_size=4, measure="volume", gamma=2, contrast=2)
    expected = np.prod([1 - np.exp(-pixels / 4 * (3 / 2) ** 2) for pixels in (3, 5)])
    assert hierarchy.reevaluate(germs).weights == pytest.approx([expected])


def test_roundness_tells_a_pair_of_disks_from_a_halved_ellipse():
    y, x = np.mgrid[-20:21, -40:41]
    pair, ellipse = np.hypot(y, abs(x) - 14) < 16, np.hypot(2 * y, x) < 30
    weights = [sw.build_hierarchy(1 - abs(x) / 64, mask=mask) for mask in (pair, ellipse)]
    gains = [before.reevaluate(Roundness()).weights[0] / before.weights[0] for before in weights]
    assert gains[0] > 1.5
    assert gains[1] < 0.6


def test_regrouping_merges_alike_regions_across_a_stronger_contour():
    relief = np.tile([0, 0, 0, 5, 0, 0, 0, 4, 0, 0, 0], (4, 1))
    before = sw.build_hierarchy(relief)
    colors = np.int32(before.basins == 3).reshape(before.partition.grid.extent)
    after = Regroup(object_size=4).reevaluate(before, Context(before.partition.space, [ArrayField(colors)]))
    assert len(set(before.cut(regions=2)[0, [0, 5]])) == 2
    assert len(set(after.cut(regions=2)[0, [0, 5]])) == 1
