"""Tiles change nothing: not as slabs on threads, and not as blocks on disk."""

import gc

import dask.array
import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import scenes
from scipy import ndimage

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.blocks import LazyImage
from napari_stochastic_watershed.core.feedback import collecting_notices
from napari_stochastic_watershed.core.hierarchy.build import find_partition, link_partition
from napari_stochastic_watershed.core.levels import Regions
from napari_stochastic_watershed.core.sources import Input
from napari_stochastic_watershed.core.steps.germs import Germs
from napari_stochastic_watershed.core.steps.minimum_size import MinimumSize
from napari_stochastic_watershed.core.tiles.fields import ArrayField, UserField, block_runs
from napari_stochastic_watershed.core.tiles.grid import Grid
from napari_stochastic_watershed.core.tiles.reductions import value_range
from napari_stochastic_watershed.core.tiles.space import Space


def everything(hierarchy, scene):
    prior = scene.relief + 1
    chained = hierarchy.reevaluate(sw.Germs(20, measure="depth"), sw.Germs(9, radius=1.5, prior=prior))
    combined = sw.combine(chained, hierarchy.reevaluate(sw.Extinction()), "max")
    with collecting_notices():
        marked = combined.cut(regions=4, markers=scene.markers(8))
    return hierarchy.basins, hierarchy.edges, hierarchy.weights, chained.weights, combined.strength_map(), marked


def build_in(space, scene, dissimilarity):
    relief = space.keep(UserField(np.where(scene.mask, scene.relief, np.nan), space.grid))
    partition = find_partition(space, relief, value_range(space, relief), scene.connectivity)
    return link_partition(partition, dissimilarity)


@settings(max_examples=150)
@given(scenes(), st.tuples(*[st.integers(1, 8)] * 3), st.sampled_from(["pass", "mean", "average"]))
def test_any_tiling_gives_identical_results(scene, sides, dissimilarity):
    grid = Grid.of(scene.relief.shape)
    tiled = build_in(Space(grid, block_runs(grid.extent, sides)), scene, dissimilarity)
    whole = scene.build(dissimilarity=dissimilarity)
    for ours, expected in zip(everything(tiled, scene), everything(whole, scene), strict=True):
        np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("shape", [(600, 700), (70, 80, 90)])
@pytest.mark.parametrize("levels", [3, 1000])
def test_thread_count_changes_nothing(shape, levels):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).random(shape), 3)
    relief = np.round((noise - noise.min()) / np.ptp(noise) * levels)
    results = []
    for threads in (1, 2, 7):
        with sw.using_threads(threads):
            hierarchy = sw.build_hierarchy(relief, connectivity=2).reevaluate(sw.Germs(radius=2, measure="depth"))
            results.append([hierarchy.edges, hierarchy.weights, hierarchy.cut(regions=30), sw.compute_relief(noise)])
            assert len(hierarchy.partition.space.tiles) >= min(threads, 6)
    for first, *others in zip(*results, strict=True):
        assert all(np.array_equal(first, other) for other in others)


@settings(max_examples=25)
@given(
    scenes(largest=(30, 10)),
    st.integers(3, 12),
    st.sampled_from(["edges", "bright-membranes"]),
    st.sampled_from([0, 1.5]),
)
def test_recipes_on_disk_equal_recipes_in_memory(scene, side, kind, sigma):
    recipe = sw.Recipe(
        relief={"kind": kind, "sigma": sigma},
        connectivity=scene.connectivity,
        mask=Input(name="mask"),
        markers=Input(name="markers"),
        steps=[
            Germs(radius=1),
            Germs(measure="depth", object_size=4),
            MinimumSize(size=2),
        ],
        level=Regions(count=5),
    )
    inputs = {"mask": scene.mask, "markers": scene.markers(8)}
    lazy = recipe.run(dask.array.from_array(scene.relief, chunks=5), inputs=inputs, blocks=sw.Blocks(side=side))
    np.testing.assert_array_equal(lazy.compute(), recipe.run(scene.relief, inputs=inputs))


def test_flat_minimum_across_blocks_is_one_basin():
    recipe = sw.Recipe(relief={"kind": "bright-membranes", "sigma": 0}, level=Regions(count=9))
    assert recipe.run(np.array([[5, 0, 0, 5]]), blocks=sw.Blocks(side=2)).compute().tolist() == [[1, 1, 1, 1]]


def test_smoothing_wider_than_the_last_block():
    image = np.random.default_rng(0).random((129, 129))
    recipe = sw.Recipe(relief={"kind": "edges", "sigma": 3}, level=Regions(count=10**6))
    np.testing.assert_array_equal(recipe.run(image, blocks=sw.Blocks(side=128)).compute(), recipe.run(image))


def test_plateau_that_winds_through_the_blocks():
    maze = np.full((21, 21), 9)
    maze[::2] = maze[1::4, -1] = maze[3::4, 0] = 5
    maze[0, 0] = maze[-1, -1] = 0
    recipe = sw.Recipe(relief={"kind": "bright-membranes", "sigma": 0}, level=Regions(count=2))
    labels = recipe.run(maze, blocks=sw.Blocks(side=8)).compute()
    assert abs(np.sum(labels[maze == 5] == 1) - np.sum(labels[maze == 5] == 2)) <= 1
    np.testing.assert_array_equal(labels, recipe.run(maze))


def test_zarr_array_runs_in_blocks_and_scratch_files_go_with_the_result(tmp_path):
    image = np.random.default_rng(0).integers(0, 255, (1, 40, 50), np.uint8)
    recipe = sw.Recipe.preset("edges")
    labels = recipe.run(zarr.array(image), blocks=sw.Blocks(side=16, scratch=tmp_path))
    gc.collect()
    np.testing.assert_array_equal(labels.compute(), recipe.run(image))
    del labels
    gc.collect()
    assert not list(tmp_path.iterdir())


@given(st.tuples(*[st.integers(-3, 2) | st.slices(6)] * 2))
def test_lazy_image_indexes_like_numpy(index):
    values, grid = np.arange(30).reshape(5, 6), Grid.of((5, 6))
    np.testing.assert_array_equal(LazyImage(ArrayField(values.reshape(grid.extent)), grid)[index], values[index])


def test_too_many_basins_for_the_budget_are_refused():
    noise = np.random.default_rng(0).random((600, 600))
    with pytest.raises(sw.InputError, match="smooth more"):
        sw.Recipe(relief={"kind": "edges", "sigma": 0}).run(noise, blocks=sw.Blocks(memory=4_000_000))


def test_too_many_basins_are_refused_before_anything_is_computed(monkeypatch):
    monkeypatch.setattr("napari_stochastic_watershed.core.reliefs.forecast._WORTH_A_FORECAST", 0)
    monkeypatch.setattr("napari_stochastic_watershed.blocks.scratch.Folder.save", lambda *_: pytest.fail("too late"))
    noise = np.random.default_rng(0).random((600, 600))
    with pytest.raises(sw.InputError, match="smooth more"):
        sw.Recipe(relief={"kind": "edges", "sigma": 0}).run(noise, blocks=sw.Blocks(memory=4_000_000, side=128))


def test_image_too_large_for_the_disk_is_refused_unread():
    with pytest.raises(sw.InputError, match="on disk"):
        sw.Recipe.preset("edges").run(dask.array.zeros((20_000,) * 3, chunks=5000, dtype="u1"))
