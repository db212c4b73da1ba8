"""Each correction on shapes whose right answer is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from napari_stochastic_watershed.core.feedback import InputError, Notice
from napari_stochastic_watershed.core.levels import Regions, Strength
from napari_stochastic_watershed.core.measure import measure_objects
from napari_stochastic_watershed.core.reliefs.membranes import BrightMembranes, DarkMembranes
from napari_stochastic_watershed.core.selection import Keep
from napari_stochastic_watershed.core.sources import Input, Threshold
from napari_stochastic_watershed.workflow.corrections import (
    Corrector,
    correct,
    decide,
    detect,
    next_doubt,
    pick,
    scribble,
    warm_up,
)
from napari_stochastic_watershed.workflow.pipeline import Pipeline
from napari_stochastic_watershed.workflow.recipe import Recipe

SHAPE = 60, 100


def ball(center, radius, shape=SHAPE, spacing=1):
    return np.linalg.norm((np.moveaxis(np.indices(shape), 0, -1) - center) * spacing, axis=-1) <= radius


def iou(a, b):
    return np.sum(a & b) / np.sum(a | b)


def scene_of(image, *, spacing=None, **settings):
    """Bright objects, with a mask at half the brightest one's level and one region for each of its parts."""
    recipe = Recipe(
        object_size=20,
        mask=Threshold(level=0.5),
        relief=DarkMembranes(sigma=4),
        level=Regions(count=1),
    )
    return Corrector(Pipeline(image.astype(float), spacing=spacing)).show(recipe.replace(**settings))


def shown(scene, corrections, **settings):
    return scene.corrector.show(scene.recipe.replace(**settings), corrections)


def after(scene, tool, *points):
    return shown(scene, correct(scene, tool, points))


def object_at(scene, point):
    labels = scene.labels()
    return (labels == labels[point]) & (labels > 0)


def row_of_cells(walls, **settings):
    """Cells of five pixels, between walls of the given heights."""
    profile = np.concatenate([[2, 1, 0, 1, 2, wall] for wall in walls] + [[2, 1, 0, 1, 2]])
    recipe = Recipe(object_size=5, relief=BrightMembranes(sigma=0), **settings)
    return Corrector(Pipeline(np.tile(profile, (4, 1)))).show(recipe)


def cells(scene):
    return scene.labels()[0, 2::6].tolist()


LEFT, RIGHT, FAR = ball((30, 30), 10), ball((30, 48), 10), ball((30, 80), 10)


@pytest.mark.parametrize(
    "make",
    [
        lambda scene: correct(scene, "split", [(27, 24), (33, 45)]),
        lambda scene: correct(scene, "new", [(28, 32)]),
        lambda scene: detect(scene, [(30, 30), (30, 48), (30, 80)]),
        lambda scene: scribble(scene, [(30, 28), (30, 29), (30, 50)], [7, 7, 3]),
    ],
)
def test_touching_objects_part_at_their_waist(make):
    scene = scene_of(LEFT | RIGHT | FAR)
    parted = shown(scene, make(scene))
    assert iou(object_at(parted, (30, 30)), LEFT) > 0.9
    assert iou(object_at(parted, (30, 48)), RIGHT) > 0.9
    assert len(parted.ids()) == 3


@pytest.mark.parametrize("points", [[(30, 40), (30, 60)], [(30, 48), (30, 62)]])
def test_a_split_inside_one_basin_leaves_no_sliver(points):
    scene = scene_of(ball((30, 50), 18) * (3 - np.hypot(*np.ogrid[-30:30, -50:50]) / 18))
    assert scene.hierarchy.partition.count == 1
    labels = after(scene, "split", *points).labels()
    assert min(np.mean(labels[labels > 0] == labels[point]) for point in points) > 0.2


def test_trim_removes_the_clicked_bud():
    bud = ball((30, 43), 5)
    trimmed = after(scene_of(LEFT | bud), "trim", (30, 44)).labels() > 0
    assert iou(trimmed, LEFT) > 0.9
    assert trimmed[bud & ~LEFT].mean() < 0.2


@pytest.mark.parametrize("radius", [4, 10, 16])
def test_a_new_object_outside_the_mask_follows_the_image(radius):
    dim = ball((30, 40 + radius), radius)
    image = np.maximum(LEFT, 0.25 * dim) + np.random.default_rng(0).normal(0, 0.03, SHAPE)
    scene = after(scene_of(image), "new", (31, 41 + radius))
    assert iou(object_at(scene, (31, 41 + radius)), dim) > 0.75


def test_a_new_object_in_a_stack_with_thick_planes():
    shape, spacing = (16, 50, 70), (3, 1, 1)
    bright, dim = (ball((8, 25, x), 10, shape, spacing) for x in (15, 50))
    scene = after(scene_of(bright + 0.3 * dim, spacing=spacing), "new", (8, 27, 48))
    assert iou(object_at(scene, (8, 27, 48)), dim) > 0.8


def test_a_new_object_on_a_blank_spot_is_a_typical_ball():
    assert iou(object_at(after(scene_of(ball((9, 9), 6)), "new", (30, 70)), (30, 70)), ball((30, 70), 10)) > 0.9


@pytest.mark.parametrize("click", [("new", (30, 30)), ("merge", (30, 30), (30, 37))])
def test_a_bright_spot_is_completed_to_its_dim_object(click):
    scene = scene_of(ndimage.gaussian_filter(0.3 * LEFT + 0.7 * ball((30, 30), 4), 0.7))
    completed = after(scene, *click)
    assert iou(object_at(completed, (30, 30)), LEFT) > 0.8
    assert completed.ids().tolist() == scene.ids().tolist()


def test_new_brings_back_what_was_deleted_or_not_kept():
    square = np.zeros(SHAPE, bool)
    square[5:10, 70:76] = True
    unkept, deleted = scene_of(LEFT | square, keep=Keep(min_size=50)), after(scene_of(LEFT | square), "delete", (6, 72))
    for scene in unkept, deleted:
        assert not scene.labels()[square].any()
        np.testing.assert_array_equal(object_at(after(scene, "new", (6, 72)), (6, 72)), square)


@pytest.mark.parametrize(("tool", "objects"), [("lock", 2), ("delete", 1)])
def test_a_wider_mask_leaves_no_ring_around_a_lock_or_deletion(tool, objects):
    scene = after(scene_of(ndimage.gaussian_filter(1.0 * (LEFT | FAR), 2)), tool, (30, 30))
    assert len(np.unique(shown(scene, scene.corrections, mask=Threshold(level=0.25)).labels())) == 1 + objects


def test_a_merge_is_whole_when_finer_and_grows_when_coarser():
    scene = after(row_of_cells([3, 6, 4, 7, 9], level=Regions(count=4)), "merge", (0, 2), (0, 14))
    label = cells(scene)[0]
    for count, size in (6, 4), (4, 4), (2, 5), (1, 6):
        now = cells(shown(scene, scene.corrections, level=Regions(count=count)))
        assert now[:size] == [label] * size
        assert len(set(now)) == 7 - size


def test_the_halves_of_a_split_divide_when_finer_and_stay_apart_when_coarser():
    scene = after(row_of_cells([3, 6, 4, 9], level=Regions(count=2)), "split", (0, 2), (0, 20))
    a, b, c, d, e = cells(shown(scene, scene.corrections, level=Regions(count=1)))
    assert a == b != c == d == e
    assert len(set(cells(shown(scene, scene.corrections, level=Regions(count=5))))) == 5


def test_nothing_merges_across_a_lock_until_it_is_released():
    plain = row_of_cells([3, 6, 4, 9], level=Regions(count=5))
    scene = after(plain, "lock", (0, 14))
    assert scene.locked_ids().tolist() == [cells(plain)[2]]
    coarse = shown(scene, scene.corrections, level=Regions(count=1))
    a, b, c, d, e = cells(coarse)
    assert (a, d, c, len({a, c, d})) == (b, e, cells(plain)[2], 3)
    assert cells(after(coarse, "release", (0, 14))) == [1] * 5
    assert cells(shown(coarse, coarse.corrections.cleared().undo())) == cells(coarse)


def test_cells_keep_the_ids_of_their_nuclei():
    markers = np.zeros((4, 23), int)
    markers[0, 2], markers[0, 20] = 40, 50
    image = row_of_cells([3, 4, 9]).pipeline.image
    recipe = Recipe(relief=BrightMembranes(sigma=0), markers=Input(name="nuclei"), level={"kind": "markers"})
    scene = Corrector(Pipeline(image, inputs={"nuclei": markers})).show(recipe)
    a, b, c, d = cells(after(scene, "split", (0, 8), (0, 14)))
    assert (a, b, d) == (40, 40, 50)
    assert c not in (0, 40, 50)
    scene.pipeline.inputs["nuclei"] = 2 * markers
    assert cells(scene.corrector.show(recipe)) == [80, 80, 80, 100]


def test_review_goes_outward_from_the_level_and_ends():
    scene = row_of_cells([3, 6, 4, 7, 5], level=Strength(value=5.5 / 7))
    first = next_doubt(scene)
    assert next_doubt(scene, skip=[first]).strength == pytest.approx(5 / 7)
    seen = []
    for keep in False, True, True:
        doubt = next_doubt(scene)
        seen.append((round(doubt.strength * 7), doubt.is_shown, (doubt.pixels[0][1] + 3) // 6))
        scene = shown(scene, decide(scene, doubt, keep=keep))
    assert seen == [(6, True, 2), (5, False, 5), (7, True, 4)]
    assert next_doubt(scene) is None
    a, b, c, d, e, f = cells(shown(scene, scene.corrections, level=Regions(count=1)))
    assert a == b == c == d
    assert len({d, e, f}) == 3


@given(st.integers(0, 10**6))
def test_every_decision_takes_effect_and_is_not_asked_again(seed):
    rng = np.random.default_rng(seed)
    recipe = Recipe(object_size=4, relief=BrightMembranes(sigma=0), level=Regions(count=6))
    scene, asked = Corrector(Pipeline(rng.random((7, 8)))).show(recipe), set()
    while doubt := next_doubt(scene):
        assert doubt.pixels not in asked
        asked.add(doubt.pixels)
        keep = rng.random() < 0.6
        scene = shown(scene, decide(scene, doubt, keep=keep))
        assert (scene.labels()[doubt.pixels[0]] != scene.labels()[doubt.pixels[1]]) == keep
    assert asked


def test_a_ray_lands_in_the_first_object():
    near, far = (ball((10, 10, x), 4, (20, 20, 40)) for x in (10, 28))
    scene = scene_of(near | far)
    assert pick(scene, (10, 10, -500), (0, 0, 1)) == (10, 10, 10)
    assert far[pick(scene, (11, 9, 90), (0, 0.01, -2))]
    assert far[pick(scene, (10, 10, 19), (0, 0, 1))]
    assert near[pick(scene, (-10, -10, -10), (1, 1, 1))]
    assert [pick(scene, (y, 10, 0), way) for y, way in ((1, (0, 0, 1)), (99, (0, 0, 1)), (10, (0, 0, 0)))] == [None] * 3


def test_ground_truth_is_what_the_user_vouched_for():
    other = ball((12, 12), 6)
    scene = after(after(scene_of(LEFT | FAR | other), "lock", (30, 30)), "delete", (30, 80))
    truth, known = scene.ground_truth()
    np.testing.assert_array_equal(truth, LEFT * scene.labels()[30, 30])
    np.testing.assert_array_equal(known, LEFT | FAR)


def test_the_table_of_corrected_objects():
    scene = after(scene_of(LEFT * (3 - np.hypot(*np.ogrid[-30:30, -30:70]) / 10)), "split", (30, 25), (30, 35))
    table = measure_objects(scene.pipeline.space, scene.cut, hierarchy=scene.hierarchy)
    assert table["area"].tolist() == np.bincount(scene.labels().ravel())[scene.ids()].tolist()
    assert table["border_strength"].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("tool", "points", "message"),
    [
        ("delete", [(0, 0)], "no object there"),
        ("merge", [(30, 30), (30, 31)], "one object already"),
        ("split", [(30, 30), (30, 80)], "No two of these"),
        ("release", [(30, 30)], "no correction there"),
        ("new", [(-1, 0), (np.nan, 1)], "no point inside"),
        ("new", [(1, 2, 3)], "each of 2 axes"),
        ("melt", [(1, 2)], "no tool 'melt'"),
    ],
)
def test_a_click_that_cannot_apply_says_why(tool, points, message):
    with pytest.raises(InputError, match=message):
        correct(scene_of(LEFT | FAR), tool, points)


def test_stray_points_and_other_images():
    with pytest.warns(Notice, match="Skipped 1 of 2"):
        scene = after(scene_of(LEFT), "delete", (30, 30), (900, 1))
    with pytest.raises(InputError, match=r"shape \(60, 100\)"):
        shown(scene_of(LEFT.T), scene.corrections)


def test_warming_up_compiles_the_kernels():
    from napari_stochastic_watershed.core.hierarchy import tree
    from napari_stochastic_watershed.core.tiles import runs
    from napari_stochastic_watershed.workflow.corrections import applying, sharing

    warm_up()
    kernels = applying._claim, tree._grow_markers, runs._paint, sharing._spread
    assert [len(kernel.signatures) for kernel in kernels] == [1, 1, 2, 1]  # 32-bit and 16-bit labels are painted


def test_new_on_a_dim_cap_completes_the_object_and_on_a_dim_neighbor_does_not():
    shape = 60, 40, 40
    first, second = ball((16, 20, 20), 10, shape), ball((38, 20, 20), 10, shape)
    image = np.maximum(first * np.where(np.arange(60) < 9, 0.4, 1)[:, None, None], 0.4 * second)
    scene = scene_of(image)
    completed = shown(scene, correct(scene, "new", [(7, 20, 20)]))
    assert len(completed.ids()) == 1
    assert iou(scene.labels() > 0, first) < iou(completed.labels() > 0, first) > 0.97
    labels = shown(scene, correct(scene, "new", [(29, 20, 20)])).labels()
    assert 0 != labels[36, 20, 20] != labels[16, 20, 20]


def test_every_tool_on_an_empty_result():
    scene = scene_of(np.zeros(SHAPE))
    for tool in "merge", "split", "trim", "delete", "lock", "release":
        with pytest.raises(InputError, match="There is no"):
            correct(scene, tool, [(5, 5), (40, 40)])
    for corrections in correct(scene, "new", [(30, 30)]), detect(scene, [(30, 30)]), scribble(scene, [(30, 30)], [1]):
        assert shown(scene, corrections).labels()[30, 30] > 0
    assert next_doubt(scene) is None


def test_among_very_many_basins_a_new_object_has_a_small_number_of_its_own_at_every_level():
    corrector = Corrector(Pipeline(np.random.default_rng(0).random((640, 640))))
    recipe = Recipe(relief=BrightMembranes(sigma=0), object_size=20, level=Regions(count=900))
    scene = corrector.show(recipe)
    assert scene.hierarchy.max_regions > 2**16
    corrections = correct(scene, "split", np.argwhere(scene.labels() == 1)[[0, -1]])
    coarse = corrector.show(recipe, corrections).labels()
    (label,) = np.setdiff1d(coarse, scene.labels())
    assert label < 2**16
    finest = corrector.show(recipe.replace(level=Regions(count=10**6)), corrections).labels()
    assert np.all(coarse[finest == label] == label)
