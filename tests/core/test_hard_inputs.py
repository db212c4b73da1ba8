"""Small inputs on which watershed tools are known to fail."""

import subprocess
import sys

import dask.array
import numpy as np
import pytest
from scipy import ndimage

import napari_stochastic_watershed as sw

NOISE = ndimage.gaussian_filter(np.random.default_rng(0).random((24, 26)), 1)
IMAGE = np.round((NOISE - NOISE.min()) / np.ptp(NOISE) * 100).astype(np.uint8)


def grown(relief, markers, **options):
    return sw.build_hierarchy([relief], **options).cut(markers=[markers])[0].tolist()


def segment(image, kind="edges", dissimilarity="pass", **options):
    relief = sw.compute_relief(image, kind, sigma=1, **options)
    hierarchy = sw.build_hierarchy(relief, dissimilarity=dissimilarity, spacing=options.get("spacing"))
    return hierarchy.reevaluate(sw.Germs(measure="volume")).cut(regions=6)


def test_plateau_is_shared_evenly():
    assert grown([0, 5, 5, 5, 5, 5, 5, 0], [1, 0, 0, 0, 0, 0, 0, 2]) == [1, 1, 1, 1, 2, 2, 2, 2]


@pytest.mark.parametrize("connectivity", [1, 2])
def test_flat_square_splits_along_the_diagonal(connectivity):
    labels = sw.build_hierarchy(np.zeros((6, 6)), connectivity=connectivity).cut(markers=sw.Markers([[0, 0], [5, 5]]))
    side = np.indices((6, 6)).sum(axis=0) - 5
    np.testing.assert_array_equal(labels[side != 0], 1 + (side > 0)[side != 0])


def test_marker_on_a_slope_owns_its_basin():
    assert grown([8, 4, 0, 2, 5, 2, 0], [1, 0, 0, 0, 0, 0, 2]) == [1, 1, 1, 1, 1, 2, 2]


def test_two_markers_in_one_basin_both_survive():
    assert grown([0, 10, 20, 30, 40], [1, 0, 0, 0, 2]) == [1, 1, 1, 2, 2]


def test_neighbors_of_a_shared_basin_join_the_piece_at_their_pass():
    assert grown([0, 7, 3, 2, 2, 3, 8, 1], [0, 0, 5, 0, 0, 6, 0, 0]) == [5, 5, 5, 5, 6, 6, 6, 6]


def test_boolean_markers_are_one_region_for_each_part():
    assert grown([0, 0, 9, 0, 0], [True, True, False, False, True]) == [1, 1, 1, 2, 2]


@pytest.mark.parametrize("shape", [(5, 6), (1, 1), (3, 4, 5)])
def test_constant_image_is_one_region(shape):
    np.testing.assert_array_equal(segment(np.full(shape, 7)), np.ones(shape))


def test_parts_of_the_mask_never_merge():
    hierarchy = sw.build_hierarchy([[0] * 5], mask=[[1, 1, 0, 1, 1]])
    assert hierarchy.cut(regions=1).tolist() == [[1, 1, 0, 2, 2]]
    with pytest.warns(sw.Notice, match="no marker"):
        assert hierarchy.cut(markers=[[1, 0, 0, 0, 0]]).tolist() == [[1, 1, 0, 0, 0]]
    with pytest.warns(sw.Notice, match="1 marker outside the mask"):
        assert hierarchy.cut(markers=[[1, 0, 3, 0, 2]]).tolist() == [[1, 1, 0, 2, 2]]


@pytest.mark.parametrize("dissimilarity", ["pass", "mean", "average", "color"])
def test_empty_mask_gives_zeros(dissimilarity):
    hierarchy = sw.build_hierarchy(IMAGE, mask=IMAGE < 0, dissimilarity=dissimilarity, image=IMAGE)
    hierarchy = sw.combine(hierarchy, hierarchy.reevaluate(sw.Germs(radius=2), sw.Extinction()), "max")
    assert not hierarchy.cut(regions=3).any()
    assert not hierarchy.strength_map().any()


@pytest.mark.parametrize("missing", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("kind", ["edges", "bright-membranes", "dark-membranes"])
def test_nan_is_outside_the_mask_and_does_not_spread(missing, kind):
    row = np.array([[0, 1, missing, 1, 0]], np.float32)
    assert sw.build_hierarchy(row).cut(regions=1).tolist() == [[1, 1, 0, 2, 2]]
    holed = IMAGE.astype(float)
    holed[3, 4] = missing
    relief, whole = (sw.compute_relief(image, kind, sigma=1) for image in (holed, IMAGE))
    np.testing.assert_array_equal(np.isnan(relief), ~np.isfinite(holed))
    assert np.nanmax(abs(relief - whole)) < 0.03


def test_points_outside_are_skipped_and_none_wraps_around():
    with pytest.warns(sw.Notice, match="3 markers outside the image"):
        labels = sw.build_hierarchy(np.eye(4)).cut(markers=sw.Markers([(-1, 2), (4, 0), (3.6, 0), (-0.4, 3.4)]))
    assert set(labels.flat) == {4}


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_axis_of_length_one_takes_no_part(axis):
    spacing = np.insert([0.5, 0.5], axis, 2)
    labels = segment(np.expand_dims(IMAGE, axis), spacing=spacing)
    np.testing.assert_array_equal(labels, np.expand_dims(segment(IMAGE, spacing=0.5), axis))


@pytest.mark.parametrize(
    "image",
    [
        IMAGE.astype(">u2"),
        IMAGE.astype(">f4"),
        IMAGE.astype(np.float16),
        IMAGE > 50,
        IMAGE.astype(np.int64) * 2**40,
        IMAGE.astype(np.int8) - 90,
        IMAGE * 2.0**-900,
        IMAGE * 2.0**900,
        np.asfortranarray(IMAGE),
        IMAGE.astype(np.float32)[::-1, ::2],
        np.broadcast_to(IMAGE.astype(np.float32), IMAGE.shape),
        dask.array.from_array(IMAGE, chunks=7),
    ],
)
def test_any_array_is_as_its_plain_float_copy(image):
    plain = np.array(image, float, order="C")
    np.testing.assert_array_equal(segment(image), segment(plain))
    direct, copied = sw.build_hierarchy(image), sw.build_hierarchy(plain)
    np.testing.assert_array_equal(direct.cut(regions=9), copied.cut(regions=9))
    np.testing.assert_array_equal(direct.weights, copied.weights)
    np.testing.assert_array_equal(image, plain)


@pytest.mark.parametrize("kind", ["edges", "bright-membranes", "dark-membranes", "objects"])
@pytest.mark.parametrize("dissimilarity", ["pass", "mean", "average"])
def test_offset_and_bit_depth_change_nothing(kind, dissimilarity):
    for other in (IMAGE + 100, IMAGE.astype(np.uint16) * 257, IMAGE + np.int64(10**12)):
        np.testing.assert_array_equal(segment(other, kind, dissimilarity), segment(IMAGE, kind, dissimilarity))
        direct = [sw.build_hierarchy(image, dissimilarity=dissimilarity).cut(regions=9) for image in (other, IMAGE)]
        np.testing.assert_array_equal(*direct)


def test_shape_alone_never_decides_a_role():
    image = np.random.default_rng(0).random((8, 8, 3))
    assert segment(image, channel_axis=-1).shape == (8, 8)
    assert segment(image).shape == (8, 8, 3)
    assert segment(image.T[:2], channel_axis=0).shape == (8, 8)


@pytest.mark.parametrize("function", [sw.build_hierarchy, sw.compute_relief])
def test_huge_lazy_array_is_refused_unread(function):
    class Unreadable:
        shape, dtype, ndim = (4096,) * 3, np.dtype("u1"), 3

    with pytest.raises(sw.InputError, match=r"needs about \d+ GB.*block by block"):
        function(Unreadable())


def test_refusal_gives_a_plain_number():
    with pytest.raises(sw.InputError, match="about 112,000 GB"):
        sw.build_hierarchy(np.broadcast_to(0, (20_000,) * 3))


def test_more_regions_than_16_bits_hold():
    checkers = np.indices((400, 400)).sum(axis=0) % 2
    assert len(np.unique(sw.build_hierarchy(checkers).reevaluate(sw.Germs()).cut(regions=70_000))) == 70_000


def test_runs_without_a_writable_cache_and_without_napari():
    script = (
        "import sys, numba.core.caching as caching; caching.CacheImpl._locator_classes = []\n"
        "import napari_stochastic_watershed as sw\n"
        "print(sw.build_hierarchy([0, 1, 0]).cut(regions=2).tolist(), {'napari', 'qtpy'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "[1, 1, 2] set()", result.stderr
