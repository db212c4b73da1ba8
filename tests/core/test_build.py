import higra
import numba
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from oracles import Scene, by_edge, levels_of, literal_basins, literal_borders, merge_levels, scenes
from scipy import ndimage

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.core.hierarchy import build
from napari_stochastic_watershed.core.hierarchy.sorting import row_order, sortable
from napari_stochastic_watershed.core.jit import list_flagged


def region_graph(borders, count):
    graph = higra.UndirectedGraph(count)
    graph.add_edges(*(np.array(list(borders)).T - 1))
    return graph


@given(scenes())
def test_basins_follow_the_definition(scene):
    np.testing.assert_array_equal(scene.build().basins, literal_basins(scene))


@given(scenes(), st.sampled_from([("pass", np.min), ("mean", np.mean)]))
def test_forest_spans_the_region_graph_at_least_cost(scene, kind):
    hierarchy = scene.build(dissimilarity=kind[0])
    weights = {pair: kind[1](heights) for pair, heights in literal_borders(scene, hierarchy.basins).items()}
    count = hierarchy.basins.max()
    assert len(hierarchy.edges) == count - ndimage.label(scene.mask, scene.structure)[1]
    assert np.all(np.diff(hierarchy.weights, prepend=0) >= 0)
    assert by_edge(hierarchy) == pytest.approx({edge: weights[edge] for edge in by_edge(hierarchy)}, abs=1e-5)
    np.testing.assert_allclose(levels_of(hierarchy), merge_levels(count, weights), atol=1e-5)


@given(scenes())
def test_tree_agrees_with_higra(scene):
    hierarchy = scene.build()
    assume(hierarchy.min_regions == 1 < hierarchy.max_regions)
    borders = literal_borders(scene, hierarchy.basins)
    graph = region_graph(borders, hierarchy.max_regions)
    tree, altitudes = higra.bpt_canonical(graph, np.array([min(heights) for heights in borders.values()]))
    np.testing.assert_array_equal(hierarchy.weights, altitudes[tree.num_leaves() :])
    levels = levels_of(hierarchy)
    np.testing.assert_array_equal([levels[pair] for pair in borders], higra.saliency(tree, altitudes))


@pytest.mark.parametrize(("shape", "connectivity"), [((39, 48), 1), ((39, 48), 2), ((9, 12, 15), 1)])
def test_average_linkage_agrees_with_higra(shape, connectivity):
    scene = Scene(np.random.default_rng(0).random(shape, np.float32), np.ones(shape, bool), connectivity, 0)
    # Square basins have long borders, whose means do not tie.
    squares = 1 + np.ravel_multi_index(tuple(np.indices(shape) // 3), shape)
    hierarchy = scene.build(dissimilarity="average", basins=squares)
    borders = literal_borders(scene, hierarchy.basins)
    means, lengths = (np.array([measure(heights) for heights in borders.values()], float) for measure in (np.mean, len))
    graph = region_graph(borders, hierarchy.max_regions)
    tree, altitudes = higra.binary_partition_tree_average_linkage(graph, means, lengths)
    levels = levels_of(hierarchy)
    np.testing.assert_allclose([levels[pair] for pair in borders], higra.saliency(tree, altitudes), atol=1e-9)


@given(scenes())
def test_average_linkage_always_merges_the_lowest_mean(scene):
    hierarchy = scene.build(dissimilarity="average")
    borders, owner = literal_borders(scene, hierarchy.basins), np.arange(hierarchy.basins.max() + 1)
    for (a, b), weight in zip(hierarchy.edges, hierarchy.weights, strict=True):
        joined = {}
        for pair, heights in borders.items():
            if len(regions := frozenset(owner[list(pair)])) == 2:
                joined.setdefault(regions, []).extend(heights)
        assert weight == pytest.approx(np.mean(joined[frozenset(owner[[a, b]])]), abs=1e-5)
        assert weight == pytest.approx(min(map(np.mean, joined.values())), abs=1e-5)
        owner[owner == owner[b]] = owner[a]


@given(scenes(), st.sampled_from([0, -1]))
def test_color_dissimilarity_is_the_distance_of_mean_colors(scene, axis):
    colors = np.random.default_rng(scene.seed).integers(0, 256, (3, *scene.relief.shape))
    hierarchy = scene.build(dissimilarity="color", image=np.moveaxis(colors, 0, axis), channel_axis=axis)
    basins = hierarchy.basins
    weights = {
        (a, b): np.linalg.norm(colors[:, basins == a].mean(axis=1) - colors[:, basins == b].mean(axis=1))
        for a, b in literal_borders(scene, basins)
    }
    np.testing.assert_allclose(levels_of(hierarchy), merge_levels(basins.max(), weights), atol=1e-4)


@given(scenes())
def test_own_basins_are_renumbered_and_linked(scene):
    own = np.random.default_rng(scene.seed).choice([0, 3, 7, 8, 10**12], scene.relief.shape)
    hierarchy = scene.build(basins=own)
    scene.mask = scene.mask & (own > 0)
    assume(scene.mask.any())
    expected = np.searchsorted(np.union1d(own[scene.mask], 0), own * scene.mask)
    np.testing.assert_array_equal(hierarchy.basins, expected)
    passes = {pair: min(heights) for pair, heights in literal_borders(scene, expected).items()}
    np.testing.assert_array_equal(levels_of(hierarchy), merge_levels(expected.max(), passes))


@given(scenes(), st.sampled_from(["dynamics", "area", "volume"]))
def test_extinction_agrees_with_higra(scene, attribute):
    hierarchy = scene.build()
    assume(hierarchy.min_regions == 1 < hierarchy.max_regions)
    count, borders = hierarchy.max_regions, literal_borders(scene, hierarchy.basins)
    ids = np.arange(1, count + 1)
    floors = ndimage.minimum(scene.relief, hierarchy.basins, ids) - scene.relief[scene.mask].min()
    # A pendant vertex at each basin's minimum makes that basin a minimum of the graph.
    graph = region_graph([*borders, *zip(ids, ids + count, strict=True)], 2 * count)
    weights = np.array([*map(min, borders.values()), *floors], float)
    areas = (
        {}
        if attribute == "dynamics"
        else {"vertex_area": np.append(np.bincount(hierarchy.basins.flat)[1:], 0 * floors)}
    )
    tree, altitudes = getattr(higra, f"watershed_hierarchy_by_{attribute}")(graph, weights, **areas)
    ours = hierarchy.reevaluate(sw.Extinction(attribute))
    expected = higra.saliency(tree, altitudes)[: len(borders)]
    if len(set(hierarchy.weights)) == len(hierarchy.weights):  # otherwise the two may pick different spanning trees
        np.testing.assert_allclose([levels_of(ours)[pair] for pair in borders], expected)
    assert set(ours.weights) == set(expected)


def test_hierarchy_is_immutable_and_outlives_edits_of_its_input():
    relief = np.array([[0, 10, 20, 30, 40, 50, 9]], np.float32)
    markers = np.array([[1, 0, 0, 0, 2, 0, 0]])
    hierarchy = sw.build_hierarchy(relief)
    before = hierarchy.cut(markers=markers)
    relief[:] = relief[:, ::-1]
    np.testing.assert_array_equal(hierarchy.cut(markers=markers), before)
    assert not any(array.flags.writeable for array in (hierarchy.basins, hierarchy.edges, hierarchy.weights))


def test_large_relief_is_not_copied_but_an_edit_is_noticed(monkeypatch):
    monkeypatch.setattr(build, "_LARGEST_COPY", 4)
    relief = np.array([[0, 5, 1, 9, 2]], np.float32)
    untouched, edited = sw.build_hierarchy(relief), sw.build_hierarchy(relief)
    assert untouched.reevaluate(sw.Extinction()).weights.tolist() == [4, 7]
    relief[0, 2] = 3
    with pytest.raises(sw.InputError, match="changed after"):
        edited.reevaluate(sw.Extinction())


@given(st.lists(st.tuples(st.floats(allow_nan=False), st.integers(-2, 2))))
def test_row_order_is_a_stable_lexicographic_sort(rows):
    rows = rows * 5
    table = np.column_stack([sortable(np.array([row[0] for row in rows])), np.array([row[1] for row in rows], int)])
    assert row_order(table).tolist() == sorted(range(len(rows)), key=rows.__getitem__)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask": np.ones((4, 5))}, r"\(4, 5\).*\(4, 4\)"),
        ({"spacing": (1, 2, 3)}, "one for each spatial axis"),
        ({"spacing": (1, 0)}, "positive"),
        ({"connectivity": 8}, "connectivity"),
        ({"dissimilarity": "max"}, "pass, mean"),
        ({"dissimilarity": "color"}, "image="),
        ({"basins": np.full((4, 4), 0.5)}, "whole numbers"),
        ({"relief": np.zeros((2, 2, 2, 2))}, "three spatial axes"),
        ({"relief": np.zeros((0, 4))}, "no pixels"),
        ({"relief": np.zeros((4, 4), complex)}, "real numbers"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.build_hierarchy(**{"relief": np.zeros((4, 4)), **options})


@given(st.lists(st.tuples(*[st.integers(-8, 7)] * 4), min_size=1), st.tuples(*[st.integers(0, 28)] * 4))
def test_row_order_where_few_bits_vary(rows, shifts):
    halves = np.array(rows) << shifts
    table = halves[:, ::2] << 32 | halves[:, 1::2] & 0xFFFFFFFF
    assert np.array_equal(row_order(table), np.lexsort(table.T[::-1]))


@pytest.mark.parametrize("threads", [2, 3, 8])
@pytest.mark.parametrize("keys", [1, 3, 10**6])
def test_row_order_of_a_long_table_on_several_threads(threads, keys):
    table = np.random.default_rng(0).integers(keys, size=(300_000, 2))
    with sw.using_threads(threads):
        assert np.array_equal(row_order(table), np.lexsort(table.T[::-1]))


@numba.njit
def flagged(flags, length):
    places = np.empty(length + 1, np.int64)
    return places[: list_flagged(flags, length, places)]


@given(st.integers(0, 999), st.integers(0, 200), st.floats(0, 1))
def test_list_flagged_at_any_length(seed, length, share):
    flags = (np.random.default_rng(seed).random(200) < share).view(np.uint8)
    assert flagged(flags, length).tolist() == np.flatnonzero(flags[:length]).tolist()
