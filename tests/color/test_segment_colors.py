"""The whole segmentation: accuracy, invariance, options and bad input."""

import itertools
import tracemalloc

import dask.array as da
import numpy as np
import pytest
from color.color_scenes import FLUOROPHORES, GRAYS, STAIN, blobs, paint, textured
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.ndimage import distance_transform_edt, gaussian_filter
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import confusion_matrix

from napari_stochastic_watershed import ColorRecipe, Markers, Pipeline
from napari_stochastic_watershed.core.color import color_memory, segment_colors
from napari_stochastic_watershed.core.feedback import InputError, Notice, TooLargeError, collecting_notices, watching
from napari_stochastic_watershed.core.tiles.threads import using_threads

TRUTH = blobs(3)
CLEAN, NOISY, TEXTURED = paint(TRUTH), paint(TRUTH, noise=25), textured(TRUTH)
each_kind = pytest.mark.parametrize("image", [CLEAN, NOISY, TEXTURED], ids=["clean", "noisy", "textured"])


def labels_of(image, *args, **options):
    return segment_colors(image, *args, **options).labels


def errors(labels, truth):
    table = confusion_matrix(labels.ravel(), truth.ravel())
    return 1 - table[linear_sum_assignment(-table)].sum() / truth.size


@pytest.mark.parametrize("noise", [18, 30, 45])
@pytest.mark.parametrize("shape", [(128, 128), (20, 36, 36)])
@pytest.mark.parametrize("palette", [STAIN, GRAYS, FLUOROPHORES], ids=["stain", "gray", "uncorrelated"])
def test_under_half_the_errors_of_k_means(palette, shape, noise):
    truth = blobs(len(palette), shape, seed=noise)
    image = paint(truth, palette, noise)
    peer = KMeans(len(palette), random_state=0).fit_predict(image.reshape(truth.size, -1))
    assert np.mean(labels_of(image, len(palette)) != truth) < errors(peer, truth) / 2


@pytest.mark.parametrize("method", ["robust", "paper"])
@each_kind
def test_the_result_describes_itself(image, method):
    with collecting_notices():
        result = segment_colors(image, method=method)
    numbers = range(1, result.classes + 1)
    assert np.unique(result.labels).tolist() == list(numbers)
    assert np.allclose(result.colors, [image[result.labels == k].mean(0) for k in numbers])
    assert np.allclose(result.shares, [np.mean(result.labels == k) for k in numbers])
    assert np.all(np.diff(result.colors.sum(1)) > 0)
    assert np.array_equal(result.labels[result.seeds > 0], result.seeds[result.seeds > 0])
    assert result.concordance.shape == TRUTH.shape
    assert result.alphas[0] == 0 <= result.mean_alpha <= 1
    for channel, histogram in enumerate(result.histograms):
        assert histogram.counts.sum() == pytest.approx(TRUTH.size)
        middles = (histogram.edges[1:] + histogram.edges[:-1]) / 2
        assert np.average(middles, weights=histogram.counts) == pytest.approx(image[..., channel].mean(), rel=0.15)
        assert 1 <= len(histogram.intervals) <= 3


def test_the_printed_method_by_hand():
    colors = [[10, 10], [10, 200], [100, 10], [100, 100], [200, 100], [200, 200]]
    areas = [400, 10, 20, 300, 30, 500]  # in lexicographic order, with maxima at 400, 300 and 500
    image = np.repeat(np.array(colors, np.uint8), areas, 0)[None]
    result = segment_colors(image, method="paper")
    assert result.histograms[0].intervals.tolist() == [[-0.5, 55.5], [55.5, 150.5], [150.5, 255.5]]
    assert np.array_equal(result.concordance[0], np.repeat([1, 2, 3, 4, 5, 6], areas))
    assert np.array_equal(result.seeds[0], np.repeat([1, 0, 0, 2, 0, 3], areas))
    assert result.labels.all()


@each_kind
def test_channel_order_changes_nothing(image):
    expected = labels_of(image)
    for order in itertools.permutations(range(3)):
        assert np.array_equal(labels_of(image[..., order]), expected)


@each_kind
def test_type_scale_and_layout_change_nothing(image):
    expected, wide = labels_of(image), image.astype(np.uint16)
    frozen = image.copy()
    frozen.flags.writeable = False
    forms = [wide * 257, wide + 100, wide.astype(">u2"), image.astype(np.float16), image.astype(np.int64) - 300]
    forms += [image / 256, frozen, np.asfortranarray(image), np.repeat(image, 2, 1)[:, ::2], da.from_array(image, 40)]
    for form in forms:
        assert np.array_equal(labels_of(form), expected)
    assert np.array_equal(labels_of(np.moveaxis(image, -1, 0).copy(), channel_axis=0), expected)
    assert np.array_equal(labels_of(image[None], spacing=(2, 0.5, 0.5)), expected[None])


def test_threads_change_nothing():
    for image in (np.tile(NOISY, (6, 6, 1)), np.tile(TEXTURED, (6, 6, 1))):
        with using_threads(1):
            expected = labels_of(image)
        with using_threads(3):
            assert np.array_equal(labels_of(image), expected)


@given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=4, max_side=6), elements=st.sampled_from([0, 1, 90, 200, 255])),
    st.integers(2, 5),
)
def test_as_many_classes_as_asked_or_as_there_are_colors(image, classes):
    with collecting_notices() as notices:
        result = segment_colors(image, classes, channel_axis=0)
    colors = np.unique(image.reshape(len(image), -1), axis=1).shape[1]
    assert np.unique(result.labels).tolist() == list(range(1, min(classes, colors) + 1))
    assert any("Found only" in notice for notice in notices) == (colors < classes)


def test_clean_detail_is_kept_exactly():
    truth = np.random.default_rng(0).integers(1, 4, (40, 40))
    assert np.array_equal(labels_of(paint(truth, GRAYS)), truth)
    assert np.array_equal(labels_of(paint(truth, noise=3)), truth)


def test_a_color_that_the_sample_misses_is_found():
    truth = np.ones((700, 700), int)
    truth[350:], truth[5, 7] = 2, 3
    assert np.array_equal(labels_of(paint(truth)), truth)


def test_a_rare_class_beats_splitting_a_noisy_background():
    truth = np.ones((200, 200), int)
    truth[:60], truth[100:108, 100:108] = 2, 3
    labels = labels_of(paint(truth, [[30, 30], [130, 30], [30, 200]], noise=12))
    assert np.mean(labels != truth) < 0.001


def test_a_dim_channel_counts_beside_a_bright_one():
    truth = blobs(4)
    image = paint(truth, [[50, 50], [50, 150], [150, 50], [150, 150]], noise=6) * np.array([200, 1])
    assert errors(labels_of(image, 4), truth) < 0.02


def test_a_hot_pixel_does_not_set_the_scale():
    image = NOISY.astype(np.uint16)
    image[3, 3] = 65535
    assert np.mean(labels_of(image) != TRUTH) < 0.02


@pytest.mark.parametrize("noise", [0, 5, 25])
@pytest.mark.parametrize("palette", [STAIN[:2], STAIN, GRAYS, FLUOROPHORES])
def test_auto_counts_the_classes(palette, noise):
    truth = blobs(len(palette), (128, 128))
    assert np.mean(labels_of(paint(truth, palette, noise), "auto") != truth) < 0.03


@pytest.mark.parametrize("sigma", ["auto", 0, 1.5])
@each_kind
def test_auto_gives_the_labels_of_the_count_that_it_found(image, sigma):
    result = segment_colors(image, "auto", sigma=sigma)
    assert np.array_equal(labels_of(image, result.found, sigma=sigma), result.labels)


@given(arrays(np.uint8, (2, 5, 6), elements=st.sampled_from([0, 1, 90, 200, 255])))
def test_auto_does_so_on_any_small_image(image):
    with collecting_notices():
        result = segment_colors(image, "auto", channel_axis=0)
        assert np.array_equal(labels_of(image, max(result.found, 2), channel_axis=0), result.labels)


@pytest.mark.parametrize("space", ["lab", "hed"])
def test_color_spaces(space):
    image = paint(TRUTH, noise=6)
    result = segment_colors(image, space=space)
    assert np.mean(result.labels != TRUTH) < 0.02
    assert np.allclose(result.colors, STAIN, atol=3)
    assert result.histograms[0].name == {"lab": "L", "hed": "hematoxylin"}[space]
    for form in (image.astype(np.uint16) * 257, image / 255, image.astype(float)):
        assert np.mean(labels_of(form, space=space) != result.labels) < 0.001


def test_smoothing_is_in_the_units_of_the_spacing():
    assert segment_colors(NOISY, spacing=0.25).sigma == segment_colors(NOISY).sigma / 4 > 0
    assert np.array_equal(labels_of(TEXTURED, spacing=4, sigma=8), labels_of(TEXTURED, sigma=2))
    slices = 1 + np.arange(9).repeat(32 * 32).reshape(9, 32, 32) % 3
    assert np.mean(segment_colors(paint(slices, noise=25), spacing=(10, 1, 1)).labels != slices) < 0.005


def test_fixed_alpha():
    assert set(segment_colors(TEXTURED, alpha=0.3).alphas) == {0.3}


@each_kind
def test_nothing_outside_the_mask_matters(image):
    mask = np.ones(TRUTH.shape, bool)
    mask[20:50, 30:] = False
    mask[30, 40] = True  # an island
    result = segment_colors(image, mask=mask)
    assert np.array_equal(result.labels > 0, mask)
    assert np.array_equal(result.concordance > 0, mask)
    assert np.mean(result.labels[mask] != TRUTH[mask]) < 0.12
    assert result.shares.sum() == pytest.approx(1)
    assert np.array_equal(labels_of(np.where(mask[..., None], image, np.int64(999)), mask=mask), result.labels)
    assert np.array_equal(labels_of(np.where(mask[..., None], image, [np.nan, 0, np.inf])), result.labels)


def test_an_empty_mask():
    with pytest.warns(Notice, match="mask is empty"):
        result = segment_colors(CLEAN, mask=np.zeros(TRUTH.shape))
    assert result.classes == result.labels.max() == result.concordance.max() == 0


@pytest.mark.parametrize("opacity", [255, 128, np.arange(96) * 255 // 95, np.arange(96) // 80 * 255])
def test_opacity_is_a_mask_and_not_a_color(opacity):
    rgba = np.dstack([NOISY, np.broadcast_to(opacity, TRUTH.shape).astype(np.uint8)])
    with collecting_notices() as notices:
        assert np.array_equal(labels_of(rgba), labels_of(NOISY, mask=rgba[..., 3] > 0))
    assert len(notices) == np.ndim(opacity)


def test_the_caller_can_say_what_the_last_channel_is():
    image = paint(TRUTH, [[9, 9, 9, 0], [9, 9, 9, 255], [200, 200, 200, 0]])
    assert np.array_equal(labels_of(image, has_alpha=False), TRUTH)
    assert np.array_equal(labels_of(np.moveaxis(image, -1, 0), channel_axis=0), TRUTH)
    assert segment_colors(image[..., 2:] | np.uint8([0, 1]), 2, has_alpha=True).colors.tolist() == [[9], [200]]


def test_gray_images():
    gray = paint(TRUTH, GRAYS)[..., 0]
    assert np.array_equal(labels_of(gray, channel_axis=None), TRUTH)
    assert np.array_equal(labels_of(gray > 100, 2, channel_axis=None), 1 + (TRUTH > 1))
    with pytest.warns(Notice, match="read as gray"):
        assert np.array_equal(labels_of(gray), TRUTH)


@pytest.mark.parametrize("method", ["robust", "paper"])
@pytest.mark.parametrize("shape", [(1, 1, 3), (8, 8, 3)])
def test_a_constant_image_is_one_class(shape, method):
    with pytest.warns(Notice, match="only 1 of 3"):
        assert np.all(labels_of(np.full(shape, 7.0), method=method) == 1)


def test_a_constant_channel_changes_nothing():
    with pytest.warns(Notice, match="channel 2, which is constant"):
        assert np.array_equal(labels_of(CLEAN * [1, 1, 0]), TRUTH)


def three_bands():
    truth = 1 + np.arange(60 * 60).reshape(60, 60) % 60 // 20
    return truth, paint(truth, noise=20), np.zeros(truth.shape, int)


def test_markers_replace_the_seeds_and_keep_their_numbers():
    truth, image, markers = three_bands()
    markers[28:32, 8:12], markers[28:32, 28:32], markers[28:32, 48:52] = 4, -1, 2
    result = segment_colors(image, markers=markers, marker_mode="replace")
    assert np.mean(result.labels != np.array([0, 4, 0, 2])[truth]) < 0.03
    assert np.array_equal(result.seeds, np.maximum(markers, 0))
    assert np.isnan(result.colors[:, 0]).tolist() == [True, False, True, False]


def test_added_markers_overrule_the_seeds():
    truth, image, markers = three_bands()
    markers[5, 5], markers[40:44, 50:54], markers[20, 30], markers[50, 5] = 3, 1, -1, 60_000
    labels = labels_of(image, markers=markers)
    assert np.array_equal(labels[markers != 0], np.maximum(markers[markers != 0], 0))
    assert np.mean(labels != truth) < 0.02


def test_a_marker_on_a_new_color_adds_its_class_everywhere():
    markers = np.zeros(TRUTH.shape, int)
    markers.flat[distance_transform_edt(TRUTH == 2).argmax()] = 3
    assert np.mean(labels_of(CLEAN, 2, markers=markers) != np.array([0, 1, 3, 2])[TRUTH]) < 0.01


@pytest.mark.parametrize("image", [paint(blobs(3), noise=25), textured(blobs(3))], ids=["noise", "texture"])
def test_markers_that_come_and_go_give_what_a_fresh_run_does(image):
    pipeline, recipe = Pipeline(image, channel_axis=-1), ColorRecipe(classes=2, markers={"kind": "input", "name": "m"})
    points = np.argwhere(blobs(3) == 2)[::400][:3]
    for labels, changes in [
        ([], {}),
        ([1], {}),
        ([1, 3], {}),
        ([1, 3, 2], {}),
        ([3], {}),
        ([], {}),
        ([2], {"sigma": 3}),
    ]:
        pipeline.inputs["m"] = markers = Markers(points[: len(labels)], labels)
        reused = pipeline.segment(recipe.replace(**changes))
        fresh = segment_colors(image, 2, markers=markers, **changes)
        assert np.array_equal(reused.labels, fresh.labels)
        assert np.array_equal(reused.seeds, fresh.seeds)


def test_boolean_markers_give_a_class_for_each_patch():
    options = {"channel_axis": None, "marker_mode": "replace"}
    assert labels_of([0, 0, 9, 9], markers=[True, False, False, True], **options).tolist() == [1, 1, 2, 2]


def test_parts_of_the_mask_without_a_marker_stay_unlabeled():
    with collecting_notices() as notices:
        options = {"mask": [1, 1, 0, 1, 1], "markers": [1, 0, 2, 0, 0], "marker_mode": "replace"}
        assert labels_of(np.zeros(5), channel_axis=None, **options).tolist() == [1, 1, 0, 0, 0]
    assert len(notices) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[({"classes": count}, "`classes` is .* it should be") for count in (1, 0, 2.5, 101, "three", None)],
        ({"classes": "auto", "method": "paper"}, "cannot choose"),
        ({"method": "fast"}, "'robust' or 'paper'"),
        ({"space": "hsv"}, "'rgb', 'lab' or 'hed'"),
        ({"alpha": 1.5}, "`alpha` is .* or 'adaptive'"),
        ({"sigma": np.inf}, "`sigma` is .* finite number"),
        ({"sigma": -1}, "`sigma` is .* or equal to 0"),
        ({"spacing": (1, 1, 1)}, "spacing"),
        ({"channel_axis": 3}, "only 3 axes"),
        ({"mask": np.ones((3, 3))}, "shape of the mask"),
        ({"markers": np.full(TRUTH.shape, 0.5)}, "whole numbers"),
        ({"markers": np.full(TRUTH.shape, np.nan)}, "whole numbers"),
        ({"marker_mode": "replace"}, "no markers"),
        ({"marker_mode": "replace", "markers": 0 * TRUTH}, "no marker inside"),
        ({"image": CLEAN[..., :2], "space": "lab"}, "red, green and blue"),
        ({"image": np.zeros((10, 64, 64))}, "too long for channels"),
        ({"image": np.zeros((4, 4, 0))}, "no channels"),
        ({"image": np.zeros((0, 4, 3))}, "no pixels"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        segment_colors(**{"image": CLEAN, **options})


def test_a_huge_lazy_image_is_refused_unread():
    def fail(block):
        raise AssertionError("read")

    image = da.zeros((4096, 4096, 4096, 3), dtype=np.uint8, chunks=1024).map_blocks(fail, meta=np.empty(0, np.uint8))
    with pytest.raises(TooLargeError, match="GB"):
        segment_colors(image)


@pytest.mark.parametrize("method", ["robust", "paper"])
@pytest.mark.parametrize("kind", [NOISY, TEXTURED], ids=["noisy", "textured"])
def test_the_memory_estimate_holds(kind, method):
    image = np.tile(kind, (8, 8, 1))
    with collecting_notices():
        segment_colors(kind, method=method)  # compiling takes memory too
        tracemalloc.start()
        segment_colors(image, method=method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < color_memory(image.shape) < 2.5 * peak


def test_progress_can_cancel():
    def cancel(name, _fraction):
        if name == "Growing classes":
            raise KeyboardInterrupt

    with watching(cancel), pytest.raises(KeyboardInterrupt):
        segment_colors(NOISY)


def test_fluorophores_of_uneven_brightness():
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:200, :200]
    image, centers = np.full((200, 200, 3), 10.0), list(itertools.product(range(20, 200, 32), repeat=2))
    for number, (row, column) in enumerate(centers):
        image[np.hypot(y - row, x - column) < rng.uniform(4, 9), number % 3] = rng.uniform(70, 120)
    result = segment_colors(rng.poisson(gaussian_filter(image, (1, 1, 0))), "auto")
    assert result.classes == 4
    assert [result.colors[result.labels[center] - 1].argmax() for center in centers] == [0, 1, 2] * 12
    assert all(result.labels[center] > 1 for center in centers)


def test_soft_edges_make_no_rim_of_the_middle_class():
    truth = np.ones((120, 120), int)
    truth[20:50, 20:100], truth[70:100, 20:100] = 3, 2
    image = gaussian_filter(paint(truth, GRAYS) * 1.0, (1, 1, 0)) + np.random.default_rng(0).normal(0, 8, (120, 120, 1))
    assert np.count_nonzero(labels_of(image)[:60] == 2) < np.count_nonzero(abs(image[:60] - 120) < 30) / 2
