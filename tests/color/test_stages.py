"""Each stage alone, against hand-worked cases and peers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from skimage.morphology import reconstruction

from napari_stochastic_watershed.core.color import clusters, fusion, histograms, seeds
from napari_stochastic_watershed.core.color.pixels import flat_colors
from napari_stochastic_watershed.core.color.planes import color_gradient, make_planes
from napari_stochastic_watershed.core.tiles.grid import Grid


@pytest.mark.parametrize(
    ("counts", "height"),
    [([9, 0, 0, 0, 9], 1), ([4] + [0] * 9 + [4], 3), ([0, 16, 0], 4)],  # σ and √max are 2 and 3, 5 and 2, 0 and 4
)
def test_equation_1(counts, height):
    assert histograms.paper_height(np.array(counts)) == pytest.approx(height)


def test_simplification_levels_a_shallow_peak():
    assert histograms.simplify(np.array([0, 9, 4, 5, 1, 6, 0]), 2).tolist() == [0, 7, 4, 4, 1, 4, 0]


@given(arrays(float, st.integers(1, 30), elements=st.integers(0, 20)), st.integers(0, 25))
def test_simplification_is_grayscale_reconstruction(counts, height):
    expected = reconstruction(np.maximum(counts - height, 0), counts)
    assert np.array_equal(histograms.simplify(counts, height), expected)


@pytest.mark.parametrize(
    ("counts", "bounds"),
    [
        ([0, 7, 4, 4, 1, 4, 0], [0, 5, 7]),
        ([5, 0, 0, 0, 0, 9], [0, 3, 6]),
        ([3, 3, 1, 2, 2, 1, 1, 8], [0, 3, 6, 8]),
        ([2, 2, 2], [0, 3]),
    ],
)
def test_watershed_1d(counts, bounds):
    assert histograms.watershed_1d(np.array(counts)).tolist() == bounds


def test_equation_2_joins_the_sparser_neighbor_not_the_smaller():
    counts, bounds = np.array([6, 6, 3, 4, 4, 4, 4, 30]), np.array([0, 2, 3, 7, 8])  # 12, 3, 16 and 30 pixels
    assert histograms.merge_intervals(counts, bounds, 3).tolist() == [0, 2, 7, 8]  # mean counts 6 and 4
    assert histograms.merge_intervals(counts, bounds, 2).tolist() == [0, 7, 8]
    assert histograms.merge_intervals(counts, bounds, 5).tolist() == bounds.tolist()


def test_prominences():
    assert histograms.prominences(np.array([0, 9, 4, 5, 1, 6, 0])) == [5, 1]


def test_robust_cut_keeps_a_rare_mode_and_ignores_chance():
    rng = np.random.default_rng(0)
    levels = np.concatenate([rng.normal(60, 15, 30_000), rng.normal(200, 3, 100)]).clip(0, 255)
    _, bounds = histograms.cut_at_modes(np.bincount(levels.astype(int), minlength=256), 4)
    assert len(bounds) == 3
    assert 110 < bounds[1] < 190


@given(arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 30)), elements=st.integers(0, 4)))
def test_concordance_numbers_combinations_in_lexicographic_order(intervals):
    expected = 1 + np.unique(intervals.T, axis=0, return_inverse=True)[1].ravel()
    assert np.array_equal(fusion.concordance(intervals), expected)


def test_concordance_leaves_out_what_is_masked():
    assert fusion.concordance(np.array([[0, 1, 2]]), np.array([True, False, True])).tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("classes", "kept"), [(2, [0, 1, 0, 0, 0, 0, 2]), (3, [0, 1, 0, 0, 2, 0, 3]), (4, [0, 1, 0, 0, 2, 0, 3])]
)
def test_equation_4_keeps_local_maxima_not_the_largest_cells(classes, kept):
    areas = [8, 9, 7, 1, 3, 2, 5]
    assert np.array_equal(fusion.fuse(np.repeat(np.arange(1, 8), areas), classes), np.repeat(kept, areas))


def test_robust_fusion_does_not_depend_on_the_cells_numbers():
    colors = np.array([[0, 0], [0.1, 0], [1, 0], [0, 1], [0, 0.9]], np.float32)
    cells = np.repeat(np.arange(5), [30, 10, 5, 10, 10])
    for numbers in ([1, 2, 3, 4, 5], [3, 5, 1, 2, 4]):
        centers = clusters.group_cells(np.ascontiguousarray(colors[cells].T), np.array(numbers)[cells], 3)
        assert np.allclose(sorted(centers.tolist()), [[0, 0.95], [0.025, 0], [1, 0]])


def test_gradient_is_di_zenzos():
    y, x = np.mgrid[:6, :6]
    grid = Grid.of((6, 6), (2, 1))
    image = np.dstack([3 * x, 15 - 3 * x, 4 * y]).astype(np.uint8)  # opposite slopes add up, crossing ones do not
    planes = make_planes(flat_colors(image, -1), grid, None, "rgb", robust=False)
    assert color_gradient(planes, planes.values)[3, 0, 3] * 255 == pytest.approx(np.sqrt(18), rel=1e-5)


def test_only_a_color_between_two_others_can_be_a_blend():
    assert seeds.transition_spans(np.array([[0, 0], [1, 0.1], [3, 0], [1, 5]])).tolist() == [np.inf, 3, np.inf, np.inf]


def test_grades():
    values, gradient = np.array([[0.1, 0.35, 0.5, 1.2, 1.0]], np.float32), np.array([0, 0, 0, 0, 9], np.float32)
    grades = seeds.grade_pixels(values, gradient, np.array([[0.0], [1.0]]), np.array([1.0, 1.0]), sure=0.3, exact=0)
    assert grades.tolist() == [3, 2, 0, 5, 0]


@given(
    arrays(np.uint8, array_shapes(min_dims=3, max_dims=3, max_side=9), elements=st.sampled_from([0, 2, 3, 3, 3, 4, 5])),
    st.integers(0, 6),
)
def test_patches_match_connected_components(grades, least):
    def areas(mask):
        patches = ndimage.label(mask)[0]
        return patches, np.bincount(patches.ravel())[patches] * mask

    expected = np.zeros(grades.shape, int)
    for label in (1, 2):
        sure = grades == 2 * label + 1
        _, sure_area = areas(sure)
        needed = min(least, 0.1 * np.exp(np.log(sure_area[sure]).sum() / max(sure.sum(), 1)))
        kept = sure & (sure_area >= needed - 1e-9)
        patches, area = areas(grades >> 1 == label)
        expected[kept | ((area > 0) & (area >= 2 * needed - 1e-9) & ~np.isin(patches, patches[kept]))] = label
    assert np.array_equal(seeds.keep_patches(grades, np.full(2, least)), expected)
