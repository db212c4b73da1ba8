"""Random sequences of corrections, slider moves and rebuilds, checked on the label images alone."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import ndimage

from napari_stochastic_watershed.blocks import Blocks
from napari_stochastic_watershed.core.feedback import InputError
from napari_stochastic_watershed.core.levels import Regions
from napari_stochastic_watershed.core.reliefs.membranes import BrightMembranes
from napari_stochastic_watershed.core.selection import Keep
from napari_stochastic_watershed.core.sources import Input
from napari_stochastic_watershed.workflow.corrections import CLICKS, Corrections, Corrector, correct, detect, scribble
from napari_stochastic_watershed.workflow.pipeline import Pipeline
from napari_stochastic_watershed.workflow.recipe import Recipe

SHAPES = st.sampled_from([(14, 17), (5, 7, 8), (1, 12, 12), (9, 1, 11), (40,)])
SEEDS = st.integers(0, 10**6)


def random_setup(rng, shape, **options):
    markers = np.zeros(shape, int)
    markers.reshape(-1)[rng.choice(markers.size, 6, replace=False)] = rng.choice([1, 2, 3, 500, -1], 6)
    mask = ndimage.gaussian_filter(rng.normal(size=shape), 1.5) > -0.1
    inputs = {"mask": mask | (markers != 0), "markers": markers}
    recipe = Recipe(
        object_size=4,
        mask=Input(name="mask") if rng.random() < 0.6 else None,
        markers=Input(name="markers") if rng.random() < 0.3 else None,
        keep=Keep(min_size=3 * (rng.random() < 0.3)),
    )
    return Corrector(Pipeline(rng.random(shape), inputs=inputs, **options)), rebuilt(rng, recipe)


def slid(rng, recipe):
    return recipe.replace(level=Regions(count=int(rng.integers(1, 16))))


def rebuilt(rng, recipe):
    return slid(rng, recipe.replace(relief=BrightMembranes(sigma=float(rng.choice([0, 0.7, 1.5])))))


def random_click(rng, labels):
    tool = str(rng.choice([tool for tool in CLICKS if tool != "release"]))
    points = [tuple(rng.integers(0, labels.shape).tolist()) for _ in range(CLICKS[tool])]
    if tool == "split":
        points[1] = tuple(rng.choice(np.argwhere(labels == labels[points[0]])).tolist())
    return tool, points


def random_session(rng, corrector, recipe, steps):
    """Yield the recipe, corrections, tool, points and labels before and after each click that applies."""
    corrections = Corrections()
    for _ in range(steps):
        recipe = rng.choice([slid, rebuilt, lambda _, same: same])(rng, recipe)
        scene = corrector.show(recipe, corrections)
        before = np.asarray(scene.labels())
        tool, points = random_click(rng, before)
        try:
            corrections = correct(scene, tool, points)
        except InputError:
            clicked = [before[point] for point in points]
            assert not all(clicked) or points[0] == points[-1] != points[:1] or clicked[0] == clicked[1]
            continue
        yield recipe, corrections, tool, points, before, np.asarray(corrector.show(recipe, corrections).labels())


def assert_others_stay(before, after, clicked):
    others = (before > 0) & ~np.isin(before, clicked)
    np.testing.assert_array_equal(after[others], before[others])
    assert not np.isin(after[~others], before[others]).any()


@settings(max_examples=120)
@given(SHAPES, SEEDS)
@example((5, 7, 8), 101)
@example((5, 7, 8), 741)
@example((1, 12, 12), 577)
def test_each_click_does_what_it_says_and_nothing_else(shape, seed):
    rng = np.random.default_rng(seed)
    for _, _, tool, points, before, after in random_session(rng, *random_setup(rng, shape), 10):
        was, now = [before[point] for point in points], [after[point] for point in points]
        is_cap = tool == "new" and was == [0] and min(shape) > 1 and len(shape) == 3 and now[0] in before
        was = now if is_cap else was
        assert_others_stay(before, after, was)
        clicked = np.isin(before, was) & (before > 0)
        if tool == "merge":
            assert now[0] == now[1] > 0
            assert np.all(after[clicked] == now[0])
        elif tool == "split":
            assert now[0] != now[1]
            assert was[0] in now
            np.testing.assert_array_equal(np.isin(after, now), clicked)
        elif tool == "new":
            assert now[0] > 0
            assert after[clicked].all()
            assert len(np.unique(after[clicked])) > 1 or clicked.sum() <= 1 or np.sum(after == now[0]) > clicked.sum()
        elif tool == "trim":
            assert now[0] == 0
            assert after[clicked].any() or clicked.sum() == 1
        elif tool == "delete":
            assert not after[clicked].any()
        else:
            np.testing.assert_array_equal(after[before > 0], before[before > 0])


@given(SHAPES, SEEDS)
def test_the_last_click_holds_at_any_level_and_after_a_rebuild(shape, seed):
    rng = np.random.default_rng(seed)
    corrector, recipe = random_setup(rng, shape)
    for used, corrections, tool, points, before, after in random_session(rng, corrector, recipe, 5):
        later = corrector.show(rng.choice([slid, rebuilt])(rng, used), corrections).labels()
        made = after == after[points[0]]
        if tool == "merge":
            assert np.all(later[made] == after[points[0]])
        elif tool == "split":
            assert 0 != later[points[0]] != later[points[1]] != 0
        elif tool == "new":
            assert later[made].all()
        elif tool == "lock":
            np.testing.assert_array_equal(later == after[points[0]], made)
        else:
            assert not later[made & (before == before[points[0]])].any()


@given(SHAPES, SEEDS)
def test_undo_and_redo_retrace_the_labels_without_the_caches(shape, seed):
    rng = np.random.default_rng(seed)
    corrector, recipe = random_setup(rng, shape)
    steps = list(random_session(rng, corrector, recipe, 5))
    state = steps[-1][1] if steps else Corrections()
    for recipe, _, _, _, before, _ in reversed(steps):
        state = state.undo()
        np.testing.assert_array_equal(corrector.show(recipe, state).labels(), before)
    assert not state.can_undo
    for recipe, *_, after in steps:
        state = state.redo()
        scene = Corrector(corrector.pipeline).show(recipe, state)
        np.testing.assert_array_equal(scene.labels(), after)
        np.testing.assert_array_equal(scene.cut.take(np.arange(after.size)), after.reshape(-1))
    assert not state.can_redo
    assert len(state) == len(steps)


@settings(max_examples=6)
@given(SHAPES, SEEDS)
def test_blocks_give_the_same_labels(shape, seed):
    sessions = []
    for options in {}, {"blocks": Blocks(side=6)}:
        rng = np.random.default_rng(seed)
        sessions.append([step[-1] for step in random_session(rng, *random_setup(rng, shape, **options), 5)])
    np.testing.assert_array_equal(*sessions)


@given(SHAPES, SEEDS, st.booleans())
def test_each_detection_and_each_stroke_gets_its_own_object(shape, seed, painted):
    rng = np.random.default_rng(seed)
    corrector, recipe = random_setup(rng, shape)
    steps = list(random_session(rng, corrector, recipe, 3))
    scene = corrector.show(recipe, steps[-1][1] if steps else None)
    before = scene.labels()
    where = np.unravel_index(rng.choice(before.size, 7, replace=False), shape)
    strokes = rng.choice([-1, 4, 5, 2**40], 7) if painted else np.arange(1, 8)
    points = np.transpose(where)
    after = corrector.show(recipe, scribble(scene, points, strokes) if painted else detect(scene, points)).labels()
    np.testing.assert_array_equal(after[where][:, None] == after[where], strokes[:, None] == strokes)
    np.testing.assert_array_equal(after[where] == 0, strokes == -1)
    assert_others_stay(before, after, before[where])
