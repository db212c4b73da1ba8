import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from scipy import ndimage
from skimage.measure import regionprops_table

from napari_stochastic_watershed.core.hierarchy.build import build_hierarchy
from napari_stochastic_watershed.core.measure import measure_objects
from napari_stochastic_watershed.core.tiles.fields import UserField, block_runs
from napari_stochastic_watershed.core.tiles.grid import Grid
from napari_stochastic_watershed.core.tiles.space import Space


def table_of(labels, image, spacing=None, side=99, **options):
    grid = Grid.of(labels.shape, spacing)
    space = Space(grid, block_runs(grid.extent, (side,) * 3))
    return measure_objects(space, UserField(labels, grid), channels={"a": UserField(image, grid)}, **options)


@given(
    array_shapes(min_dims=2, max_dims=3, min_side=2, max_side=7),
    st.integers(0, 999),
    st.integers(2, 8),
    st.sampled_from(["u1", ">u2", "f4"]),
)
def test_the_table_is_scikit_images_for_any_tiles(shape, seed, side, dtype):
    rng = np.random.default_rng(seed)
    labels, image = rng.choice([0, 1, 2, 900], shape), rng.integers(0, 256, shape).astype(dtype)
    spacing = tuple(rng.uniform(0.1, 3, len(shape)))
    ours = table_of(labels, image, spacing, side)
    names = {"label": "label", ("area", "volume")[len(shape) - 2]: "area", "diameter": "equivalent_diameter_area"}
    names |= {f"{kind}_a": f"intensity_{kind}" for kind in ("mean", "min", "max", "std")}
    theirs = regionprops_table(
        labels, image.astype(float), [*names.values(), "centroid", "axis_major_length"], spacing=spacing
    )
    names |= {f"centroid_{axis}": f"centroid-{at}" for at, axis in enumerate("zyx"[-len(shape) :])}
    for own, name in (names | {"major_axis": "axis_major_length"}).items():
        np.testing.assert_allclose(ours[own], theirs[name], atol=1e-6)
    for name, column in table_of(labels, image, spacing).items():
        np.testing.assert_array_equal(ours[name], column)
    for label, total, neighbors, at_edge in zip(
        *map(ours.get, ("label", "sum_a", "neighbors", "touches_edge")), strict=True
    ):
        own = labels == label
        assert total == image[own].sum(dtype=float)
        assert neighbors == len({*labels[ndimage.binary_dilation(own)]} - {0, label})
        assert at_edge == (own.sum() > own[(slice(1, -1),) * own.ndim].sum())


@given(st.integers(0, 999))
def test_the_perimeter_is_scikit_images_crofton(seed):
    labels = np.random.default_rng(seed).integers(0, 4, (9, 8))
    theirs = regionprops_table(labels, properties=["perimeter_crofton", "axis_minor_length"])
    np.testing.assert_allclose(table_of(labels, labels)["perimeter"], theirs["perimeter_crofton"], rtol=1e-4)
    np.testing.assert_allclose(table_of(labels, labels)["minor_axis"], theirs["axis_minor_length"])


@pytest.mark.parametrize("spacing", [(1, 1), (0.2, 0.9), (0.5, 0.5, 0.5), (1.5, 0.3, 0.3)])
def test_a_ball_has_its_true_outline_and_axes_on_any_grid(spacing):
    places = np.meshgrid(*(np.arange(-16.1, 16, step) for step in spacing), indexing="ij")
    table = table_of(ball := (np.linalg.norm(places, axis=0) < 15) * 1, ball, spacing, side=40)
    outline = table["perimeter"] / (30 * np.pi) if len(spacing) == 2 else table["surface"] / (900 * np.pi)
    np.testing.assert_allclose(
        [outline, table["roundness"], table["major_axis"] / 30, table["minor_axis"] / 30], 1, 0.02
    )


def test_a_large_offset_does_not_swallow_the_deviation():
    assert table_of(np.ones((2, 2), int), 1e12 + np.array([[1, -1], [-1, 1]]))["std_a"] == 1


def test_missing_values_large_ids_flat_axes_and_origin():
    labels = np.array([[[2**31 - 1, 2**31 - 1, 0, 3]] * 2])
    table = table_of(labels, np.array([[[1, np.nan, 5, np.inf]] * 2]), (9, 2, 2), origin=(1, 10, 100))
    expected = {"label": [3, 2**31 - 1], "area": [8, 16], "centroid_z": [1, 1], "centroid_x": [106, 101]}
    assert {name: table[name].tolist() for name in expected} == expected
    np.testing.assert_array_equal(table["mean_a"], [np.nan, 1])


def test_no_objects_give_empty_columns():
    table = table_of(np.zeros((3, 3), int), np.ones((3, 3)))
    assert [len(column) for column in table.values()] == [0] * len(table_of(np.ones((3, 3), int), np.ones((3, 3))))


@pytest.mark.parametrize(
    ("cut", "expected"),
    [
        ({"regions": 4}, [5, 5, 9, np.nan]),
        ({"regions": 4, "markers": [[0, 0, 0, 0, 7, 8, 0, 0]]}, [5, 5, 0, 0, np.nan]),
    ],
)
def test_border_strength_is_the_weakest_border(cut, expected):
    hierarchy = build_hierarchy([[0, 5, 1, 9, 2, 3, np.nan, 4]])
    table = measure_objects(hierarchy.partition.space, hierarchy.lazy_cut(**cut), hierarchy=hierarchy)
    np.testing.assert_array_equal(table["border_strength"][np.argsort(table["centroid_x"])], expected)
