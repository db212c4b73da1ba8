import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from oracles import by_edge, levels_of, literal_borders, merge_levels, neighbors, refines, same_partition, scenes, sides
from scipy import ndimage

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.core.feedback import collecting_notices, watching
from napari_stochastic_watershed.core.selection import Keep

chains = st.lists(
    st.sampled_from([sw.Germs(10), sw.Germs(40, measure="volume", radius=1), sw.Extinction(), sw.MinimumSize(4)]),
    max_size=3,
)


@given(scenes(), chains)
def test_cuts_nest_are_connected_and_as_many_as_asked(scene, steps):
    hierarchy = scene.build().reevaluate(*steps)
    parts, coarser = ndimage.label(scene.mask, scene.structure)[1], None
    for asked in range(1, min(hierarchy.max_regions, 12) + 3):
        labels = hierarchy.cut(regions=asked)
        count = np.clip(asked, parts, hierarchy.max_regions)
        assert set(labels[scene.mask]) == set(range(1, count + 1))
        assert not labels[~scene.mask].any()
        assert all(ndimage.label(labels == label, scene.structure)[1] == 1 for label in range(1, count + 1))
        if coarser is not None and count > coarser.max():
            assert refines(labels, coarser)
            new = labels == count
            np.testing.assert_array_equal(labels != coarser, new)  # all other ids stay put
            assert new.sum() <= np.sum(labels == coarser[new][0])
        coarser = labels


@given(scenes(), chains, st.data())
def test_thresholded_strength_map_equals_the_cut(scene, steps, data):
    hierarchy = scene.build().reevaluate(*steps)
    strengths = hierarchy.strength_map()
    level = float(data.draw(st.sampled_from([0.0, *hierarchy.weights])))
    labels, borders = hierarchy.cut(strength=level), np.zeros_like(scene.mask)
    for pixel in map(tuple, np.argwhere(scene.mask)):
        borders[pixel] = any(labels[other] != labels[pixel] for other in neighbors(scene, pixel))
    assert strengths.dtype == np.float32
    np.testing.assert_array_equal(strengths > level, borders)
    assert labels.max() == hierarchy.min_regions + np.sum(hierarchy.weights.astype("f4") > np.float32(level))


@given(scenes(), chains, st.none() | st.integers(1, 9))
def test_marker_cut_merges_in_order_but_never_two_labels(scene, steps, regions):
    hierarchy = scene.build().reevaluate(*steps)
    basins, markers = hierarchy.basins, scene.markers()
    owners = {}
    for pixel in map(tuple, np.argwhere(markers)):
        markers[pixel] = owners.setdefault(basins[pixel], markers[pixel])
    group = np.arange(basins.max() + 1)
    unmarked = hierarchy.cut(regions=regions or 1)
    for a, b in hierarchy.edges[: basins.max() - unmarked.max()]:
        labels = {label for basin, label in owners.items() if group[basin] in (group[a], group[b])}
        if len(labels) < 2:
            group[group == group[b]] = group[a]
    owner_of_group = {group[basin]: label for basin, label in owners.items()}
    expected = np.array([owner_of_group.get(root, 0) for root in group])[basins]
    with collecting_notices():
        labels = hierarchy.cut(regions=regions, markers=markers)
    np.testing.assert_array_equal(labels[expected != 0], expected[expected != 0].clip(0))
    free = (expected == 0) & scene.mask
    if regions is None:
        assert not labels[free].any()
    else:
        assert same_partition(labels[free], unmarked[free])
        assert not np.isin(labels[free], [0, *owners.values()]).any()
        keeps = free & ~np.isin(unmarked, list(owners.values()))
        np.testing.assert_array_equal(labels[keeps], unmarked[keeps])


@given(scenes(levels=(1, 2, 4)), chains)
def test_no_marker_is_lost_and_every_piece_holds_its_marker(scene, steps):
    markers = abs(scene.markers(8))
    with collecting_notices():
        labels = scene.build().reevaluate(*steps).cut(markers=markers)
    np.testing.assert_array_equal(labels[markers > 0], markers[markers > 0])
    for label in np.unique(markers[markers > 0]):
        pieces, count = ndimage.label(labels == label, scene.structure)
        assert set(pieces[markers == label]) == set(range(1, count + 1))


def test_marker_cut_agrees_with_scikit_image_from_the_minima():
    from skimage.segmentation import watershed

    rng = np.random.default_rng(0)
    relief = ndimage.gaussian_filter(rng.random((120, 130)), 2).astype(np.float32)
    hierarchy, markers = sw.build_hierarchy(relief), np.zeros(relief.shape, int)
    for label, basin in enumerate(rng.choice(hierarchy.max_regions, 12, replace=False), 1):
        markers[ndimage.minimum_position(relief, hierarchy.basins, basin + 1)] = label
    # Pixel flooding also lets a lake creep along the ridge of a dry basin, which a cut of basins never does.
    assert np.mean(hierarchy.cut(markers=markers) == watershed(relief, markers)) > 0.95


@given(scenes(), chains, st.integers(1, 20))
def test_minimum_size_removes_small_regions_for_good(scene, steps, size):
    parent = scene.build(spacing=2).reevaluate(*steps)
    pixel = 2 ** sum(length > 1 for length in scene.mask.shape)
    filtered = parent.reevaluate(sw.MinimumSize(size * pixel))
    large = [min(a.sum(), b.sum()) >= size for a, b in sides(parent)]
    assert filtered.max_regions == parent.min_regions + sum(large[parent.contracted :])
    parts = ndimage.label(scene.mask, scene.structure)[0]
    for hierarchy in (
        filtered,
        filtered.reevaluate(sw.Germs(), sw.Extinction("area")),
        sw.combine(filtered, parent, "min"),
    ):
        finest = hierarchy.cut(regions=10**9)
        assert same_partition(finest, filtered.cut(strength=-1))
        assert np.all(np.bincount(finest.flat)[finest] >= np.minimum(size, np.bincount(parts.flat)[parts]))


@given(scenes(), chains, chains, st.sampled_from(["min", "max"]), st.sampled_from(["pass", "average"]))
def test_combine_agrees_with_brute_force(scene, first_steps, second_steps, how, dissimilarity):
    first = scene.build().reevaluate(*first_steps)
    second = scene.build(dissimilarity=dissimilarity).reevaluate(*second_steps)
    levels = getattr(np, how)([levels_of(first), levels_of(second)], axis=0)
    weights = {pair: levels[pair] for pair in literal_borders(scene, first.basins)}
    combined = sw.combine(first, second, how)
    np.testing.assert_array_equal(levels_of(combined), merge_levels(first.basins.max(), weights))
    assert np.all(np.diff(combined.weights, prepend=0) >= 0)
    assert list(by_edge(sw.combine(first, first, how))) == list(by_edge(first))


def test_combine_refuses_different_basins():
    with pytest.raises(sw.InputError, match="different basins"):
        sw.combine(sw.build_hierarchy([0, 1, 2, 0]), sw.build_hierarchy([0, 2, 3, 1, 0]), "max")


@given(scenes(), st.integers(0, 9), st.integers(3, 40), st.booleans())
def test_dropping_objects_agrees_with_pixel_counts(scene, least, most, at_edge):
    assume(min(scene.mask.shape) > 1)
    hierarchy = scene.build()
    cut = hierarchy.lazy_cut(regions=9, markers=scene.markers(9))
    labels = hierarchy.partition.space.result(cut)
    sizes = np.bincount(labels.flat)[labels]
    on_edge = np.isin(labels, labels[~ndimage.binary_erosion(np.ones_like(scene.mask))])
    kept = Keep(min_size=least, max_size=most, at_edge=not at_edge).apply(hierarchy.partition, cut)
    expected = labels * ((sizes >= least) & (sizes <= most) & ~(on_edge & at_edge))
    np.testing.assert_array_equal(hierarchy.partition.space.result(kept), expected)


def test_work_reports_progress_and_can_be_cancelled():
    def cancel(stage, fraction):
        if stage == "Finding borders":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), watching(cancel):
        sw.build_hierarchy(np.eye(5))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say where"),
        ({"regions": 2, "strength": 1}, "not both"),
        ({"regions": 0}, "at least 1"),
        ({"strength": np.nan}, "NaN"),
        ({"markers": np.full((4, 4), -2)}, "-1 for background"),
        ({"markers": np.full((4, 4), 2**31)}, "below"),
        ({"markers": np.ones((2, 2))}, r"\(2, 2\)"),
        ({"markers": sw.Markers([[1, 2, 3]])}, "2 spatial axes"),
        ({"markers": sw.Markers([[1, 2]], [1, 2])}, "one label for each"),
    ],
)
def test_bad_cuts_are_explained(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.build_hierarchy(np.eye(4)).cut(**options)
