"""Nuclei, cytoplasm, spots, stains, regions and thresholds on columns, where the right answer is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.color import rgb2hed
from skimage.measure import grid_points_in_poly

import napari_stochastic_watershed as sw
from napari_stochastic_watershed import io
from napari_stochastic_watershed.core.filters.expansion import expanded
from napari_stochastic_watershed.core.region import Region
from napari_stochastic_watershed.core.tiles.fields import UserField, block_runs
from napari_stochastic_watershed.core.tiles.grid import Grid
from napari_stochastic_watershed.core.tiles.space import Space
from napari_stochastic_watershed.workflow import samples
from napari_stochastic_watershed.workflow.corrections import correct
from napari_stochastic_watershed.workflow.recipe import with_nuclei

CENTERS = [(30, 30), (30, 90), (90, 30), (90, 90)]
NUCLEI = sw.Recipe.preset("nuclei").replace(channel="dna")
CELLS = with_nuclei(sw.Recipe.preset("cells").replace(channel="actin"), "dna")


def disks(radius, values=(1, 1, 1, 1)):
    y, x = np.indices((120, 120))
    return sum(value * (np.hypot(y - cy, x - cx) < radius) for (cy, cx), value in zip(CENTERS, values, strict=True))


def field(spacing=None, unit=None):
    """Nuclei; cytoplasm; a protein that the nuclei hold 1 to 4 times as much of; and 0 to 3 foci in each."""
    foci = np.zeros((120, 120))
    for count, (y, x) in enumerate(CENTERS):
        for dy, dx in [(-5, 0), (3, 5), (4, -4)][:count]:
            foci[y + dy, x + dx] = 4000
    signals = 900 * disks(11), 500 * disks(24), 200 * (disks(24) + disks(11, (0, 1, 2, 3))), foci + 200 * disks(11)
    data = ndimage.gaussian_filter(np.array(signals, float), (0, 1, 1)) + np.random.default_rng(0).normal(
        0, 8, (4, 120, 120)
    )
    return io.Image(data, "cyx", spacing, unit, channel_names=("dna", "actin", "protein", "foci"))


def by_place(series, column):
    labels, table = series.labels(), series.table()
    return [table[column][table["label"] == labels[center]].item() for center in CENTERS]


def test_cells_hold_their_nuclei_and_stop_at_the_background():
    series = sw.Series(field(), CELLS)
    cells, nuclei, table = series.labels(), series.labels("nuclei"), series.table()
    assert np.array_equal(nuclei, sw.Series(field(), NUCLEI).labels())
    assert np.array_equal(cells[nuclei > 0], nuclei[nuclei > 0])
    assert np.mean((cells > 0) == disks(24)) > 0.96
    np.testing.assert_allclose(by_place(series, "nucleus_to_cytoplasm_protein"), [1, 2, 3, 4], rtol=0.2)
    for row, label in enumerate(table["label"]):
        inside, around = nuclei == label, (cells == label) & (nuclei == 0)
        assert (table["nucleus_area"][row], table["cytoplasm_area"][row]) == (inside.sum(), around.sum())
        assert table["cytoplasm_mean_dna"][row] == pytest.approx(series.image.data[0][around].mean())


def test_a_nucleus_goes_wherever_its_cell_goes():
    series = sw.Series(field(), CELLS)
    deleted = correct(series.scene(), "delete", [(30, 48)])
    nuclei = sw.Series(field(), CELLS, corrections={0: deleted}).labels("nuclei")
    assert [nuclei[center] > 0 for center in CENTERS] == [False, True, True, True]


@pytest.mark.parametrize("blocks", [sw.Blocks(), sw.Blocks(side=37)])
def test_foci_are_counted_and_edges_are_not(blocks):
    series = sw.Series(field(), NUCLEI.replace(spots={"channel": "foci"}, expand=6), blocks=blocks)
    assert by_place(series, "spots") == by_place(series, "nucleus_spots") == [0, 1, 2, 3]
    assert by_place(sw.Series(field(), NUCLEI.replace(spots={"channel": "protein"})), "spots") == [0] * 4


def test_spots_in_a_stack_count_once():
    z, y, x = np.indices((20, 48, 48))
    nucleus, foci = np.sqrt((2 * (z - 10)) ** 2 + (y - 24) ** 2 + (x - 24) ** 2) < 16, np.zeros(z.shape)
    foci[[7, 13, 10], [24, 24, 15], [24, 24, 20]] = 9000
    data = ndimage.gaussian_filter([nucleus * 900.0, foci], (0, 0.8, 1.2, 1.2)) + np.random.default_rng(0).normal(
        0, 8, (2, *z.shape)
    )
    recipe = NUCLEI.replace(channel=0, spots={"channel": 1})
    assert sw.Series(io.Image(data, "czyx", (2, 1, 1)), recipe).table()["spots"].tolist() == [3]


@given(st.integers(0, 999), st.sampled_from([(11, 13), (5, 6, 7)]), st.integers(2, 9), st.floats(0.5, 6))
def test_expansion_is_the_nearest_label_for_any_tiles(seed, shape, side, length):
    rng = np.random.default_rng(seed)
    labels, spacing = (rng.random(shape) < 0.04) * rng.integers(1, 5, shape), rng.uniform(0.5, 2, len(shape))
    labels.flat[0], grid = 1, Grid.of(shape, spacing)
    space = Space(grid, block_runs(grid.extent, (side,) * 3))
    distances, nearest = ndimage.distance_transform_edt(labels == 0, spacing, return_indices=True)
    ours = space.result(expanded(space, UserField(labels, grid), length))
    assert np.array_equal(ours > 0, distances <= length)
    for label in np.unique(ours[ours != labels[tuple(nearest)] * (ours > 0)]):  # only ties may differ
        own = ndimage.distance_transform_edt(labels != label, spacing)
        np.testing.assert_allclose(own[ours == label], distances[ours == label])


@given(st.integers(0, 999))
def test_a_region_is_the_inside_of_its_shapes(seed):
    corners, pipeline = (
        np.random.default_rng(seed).uniform(-5, 35, (5, 2)),
        sw.Pipeline(np.zeros((3, 30, 31)), blocks=sw.Blocks(side=16)),
    )
    region = Region(polygons=[corners.ravel()], ellipses=[(5.2, 6.1, 4)])
    expected = grid_points_in_poly((30, 31), corners) | (np.hypot(*np.ogrid[-5.2:24, -6.1:24]) < 4)
    assert np.array_equal(pipeline.space.result(region.field(pipeline.context())), [expected] * 3)


@pytest.mark.parametrize("fast", [False, True])
def test_what_lies_outside_a_region_takes_no_part(fast):
    recipe = sw.Recipe.preset("nuclei", fast=fast).replace(mask=Region(polygons=[(0, 0, 0, 120, 60, 120, 60, 0)]))
    image = field().data[0]
    spoiled = np.vstack([image[:60], np.random.default_rng(0).normal(0, 1e5, (60, 120))])
    labels = sw.Recipe.from_toml(recipe.to_toml()).run(spoiled)
    assert labels.max() == 2
    assert np.array_equal(labels, recipe.run(image))


def test_a_threshold_is_in_gray_values():
    image = np.arange(100, 200, dtype=np.uint16).reshape(10, 10)
    recipe = sw.Recipe(mask={"kind": "threshold", "value": 130})
    assert np.array_equal(recipe.run(image) > 0, image > 130)
    assert sw.Pipeline(image).resolve(sw.Recipe(mask={"kind": "threshold"})).mask.value == pytest.approx(149.5, abs=1)


def test_rules_drop_and_count_in_any_unit():
    rules = {"keep": {"drop": [{"column": "mean_protein", "threshold": 300, "above": False}]}}
    series = sw.Series(field(), NUCLEI.replace(**rules, positive={"column": "mean_protein", "threshold": 470}))
    assert series.labels()[CENTERS[0]] == 0
    assert sorted(series.table()["positive"]) == [0, 1, 1]
    large = NUCLEI.replace(unit="µm", positive={"column": "area", "threshold": 100})
    for spacing, unit, count in (1, "µm", 4), (1000, "nm", 4), (300, "nm", 0):
        assert sw.Series(field((spacing,) * 2, unit), large).table()["positive"].sum() == count
    with pytest.raises(sw.InputError, match=r"no column 'size'.*area"):
        sw.Series(field(), NUCLEI.replace(positive={"column": "size", "threshold": 1})).table()


@pytest.mark.parametrize("preset", ["nuclei", "stained-nuclei"])
@pytest.mark.parametrize("fast", [False, True])
def test_stains_are_channels_as_scikit_image_separates_them(preset, fast):
    image = samples.stained_tissue()
    series = sw.Series(image, sw.Recipe.preset(preset, fast=fast).replace(channel="Hematoxylin"))
    labels, table, stains = series.labels(), series.table(), rgb2hed(image.data)
    assert 100 <= labels.max() <= 120
    for at, name in enumerate(["hematoxylin", "eosin", "DAB"]):
        np.testing.assert_allclose(
            table[f"mean_{name}"], ndimage.mean(stains[..., at], labels, table["label"]), atol=1e-6
        )
