import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.core.filters.dilation import over_boxes
from napari_stochastic_watershed.core.filters.resampling import cubic, resized, triangle
from napari_stochastic_watershed.core.tiles.fields import ArrayField, whole

shapes = st.lists(st.integers(2, 20), min_size=2, max_size=3)


def unit_image(shape):
    image = np.random.default_rng(shape).random(shape)
    return (image - image.min()) / np.ptp(image)


@given(shapes, st.floats(0, 2), st.sampled_from([1, 4]))
def test_membranes_are_the_smoothed_image_or_its_negative(shape, sigma, stretch):
    image, spacing = unit_image(shape), np.array([stretch, 1, 1][: len(shape)])
    expected = ndimage.gaussian_filter(image, sigma / spacing)
    bright, dark = (
        sw.compute_relief(image, f"{tone}-membranes", sigma=sigma, spacing=spacing) for tone in ("bright", "dark")
    )
    np.testing.assert_allclose(bright, expected, atol=2e-4)
    np.testing.assert_allclose(dark, 1 - expected, atol=2e-4)


@given(shapes, st.floats(1, 2), st.integers(1, 4))
def test_edges_are_di_zenzos_gradient(shape, sigma, channels):
    image = unit_image([channels, *shape])
    orders = np.eye(len(shape), dtype=int)
    slopes = np.array([[ndimage.gaussian_filter(plane, sigma, order=order) for order in orders] for plane in image])
    expected = np.sqrt(np.linalg.eigvalsh(np.einsum("ci...,cj...->...ij", slopes, slopes))[..., -1])
    relief = sw.compute_relief(image, "edges", sigma=sigma, channel_axis=0)
    np.testing.assert_allclose(relief, expected, atol=3e-4)


@pytest.mark.parametrize("sigma", [0, 0.5, 3])
def test_gradient_is_per_unit_of_length(sigma):
    y, x = np.indices((40, 60))
    ramp = 3 * (4 * y) + 4 * x
    relief = sw.compute_relief(ramp, "edges", sigma=sigma, spacing=(4, 1))
    np.testing.assert_allclose(relief[15:25, 20:40], 5 / ramp.max(), rtol=1e-4)


@given(st.tuples(*[st.integers(2, 20)] * 3), st.tuples(*[st.integers(2, 20)] * 3))
def test_resizing_is_pillows_and_the_same_in_any_box(old, new):
    values = np.random.default_rng(0).random((old[0], 1, old[2]), np.float32)
    for shape, resampling in (triangle, PIL.Image.BILINEAR), (cubic, PIL.Image.BICUBIC):
        field = resized(ArrayField(values), (new[0], 1, new[2]), shape)
        ours = field.read(whole(field.extent))
        np.testing.assert_allclose(
            ours[:, 0], PIL.Image.fromarray(values[:, 0]).resize((new[2], new[0]), resampling), atol=1e-5
        )
        assert np.array_equal(field.read(box := np.s_[1 : new[0], 0:1, new[2] // 2 : new[2]]), ours[box])


@given(st.integers(0, 999), st.tuples(*[st.integers(1, 12)] * 3), st.tuples(*[st.integers(0, 14)] * 3))
def test_extremes_over_boxes_equal_scipys(seed, shape, reach):
    values = np.random.default_rng(seed).random(shape)
    for extreme, oracle in (np.maximum, ndimage.maximum_filter), (np.minimum, ndimage.minimum_filter):
        assert np.array_equal(over_boxes(extreme, values, reach), oracle(values, [2 * own + 1 for own in reach]))
