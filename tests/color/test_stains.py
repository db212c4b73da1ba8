"""A pale second stain gets its class, beside a strong one of uneven density, and makes no rim around it."""

import numpy as np
import pytest
from color.color_scenes import two_stains
from scipy import ndimage
from skimage.data import immunohistochemistry

import napari_stochastic_watershed as sw

# The real image's truth is what anyone would call brown, blue or pale, by its red and blue channels.
TISSUE = immunohistochemistry()
RED, _, BLUE = np.moveaxis(ndimage.gaussian_filter(TISSUE * 1.0, (1, 1, 0)), -1, 0)
IS_BROWN, IS_BLUE, IS_PALE = RED - BLUE > 55, BLUE - RED > 20, (RED > 210) & (abs(RED - BLUE) < 8)
GLANDS = ndimage.binary_fill_holes(ndimage.binary_closing(np.pad(RED - BLUE > 25, 8, "edge"), iterations=6))[8:-8, 8:-8]
OUTLINES = (
    ndimage.binary_dilation(GLANDS, iterations=3) & ~ndimage.binary_erosion(GLANDS, border_value=1) & (RED > BLUE)
)
NUCLEI = ndimage.label(ndimage.binary_erosion(IS_BLUE, iterations=2))[0]


def iou(first, second):
    return np.count_nonzero(first & second) / np.count_nonzero(first | second)


def assert_only_nuclei(found):
    assert found[IS_BLUE].mean() > 0.8
    assert found[IS_BROWN | IS_PALE].mean() < 0.01
    assert found[OUTLINES].mean() < 0.15


@pytest.mark.parametrize("options", [{}, {"space": "hed"}, {"space": "lab"}, {"sigma": 0}], ids=str)
def test_three_classes_are_brown_blue_and_pale(options):
    result = sw.segment_colors(TISSUE, 3, **options)
    assert_only_nuclei(result.labels == 2)
    assert np.mean(result.labels[IS_BROWN] == 1) > 0.95
    assert np.mean(result.labels[IS_PALE] == 3) > 0.95
    assert result.colors[1].argmax() == 2


@pytest.mark.parametrize("space", ["rgb", "hed"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("as_points", [True, False])
def test_a_marked_stain_has_no_rim_around_the_glands(as_points, classes, space):
    largest = np.argsort(-np.bincount(NUCLEI.ravel()))[1:5]
    points = sw.Markers(ndimage.center_of_mass(IS_BLUE, NUCLEI, largest), [classes + 1] * 4)
    markers = points if as_points else np.isin(NUCLEI, largest) * (classes + 1)
    assert_only_nuclei(sw.segment_colors(TISSUE, classes, space=space, markers=markers).labels == classes + 1)


@pytest.mark.parametrize(("share", "blue"), [(0.015, 0.7), (0.03, 0.4), (0.06, 0.55), (0.08, 0.3)])
def test_rare_and_faint_nuclei_are_found_with_and_without_a_marker(share, blue):
    image, truth = two_stains(share, blue)
    assert max(iou(sw.segment_colors(image, 3).labels == label, truth == 2) for label in (1, 2)) > 0.8
    point = np.unravel_index(ndimage.distance_transform_edt(truth == 2).argmax(), truth.shape)
    assert iou(sw.segment_colors(image, 2, markers=sw.Markers([point], [3])).labels == 3, truth == 2) > 0.8


def test_one_stain_is_divided_into_shades():
    image, truth = two_stains(nuclei_share=0)
    assert iou(sw.segment_colors(image, 3).labels == 3, truth == 3) > 0.9


def test_the_order_of_channels_and_a_dark_background_change_nothing():
    expected = sw.segment_colors(TISSUE).labels
    assert np.array_equal(sw.segment_colors(TISSUE[..., ::-1]).labels, expected)
    assert np.mean(sw.segment_colors(255 - TISSUE).labels == 4 - expected) > 0.99
