import tomllib

import numpy as np
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.core.feedback import watching
from napari_stochastic_watershed.core.levels import Regions, Strength
from napari_stochastic_watershed.core.sources import Input
from napari_stochastic_watershed.core.steps.combine import Combine
from napari_stochastic_watershed.core.steps.germs import Germs
from napari_stochastic_watershed.workflow.recipe import PRESETS

IMAGE = ndimage.gaussian_filter(np.random.default_rng(0).random((2, 60, 70)), (0, 2, 2))

EVERY_PART = """
version = 1
name = "all \\"parts\\""
channel = 0
object_size = 12
connectivity = 2
dissimilarity = "mean"
mask = { kind = "threshold", channel = 1, level = 0.1 }
relief = { kind = "dark-membranes", sigma = 1 }
level = { kind = "regions", count = 9 }
keep = { min_size = 3, at_edge = true }

[markers]
kind = "recipe"
recipe = { channel = 1, level = { kind = "regions", count = 4 }, keep = { max_size = 900 } }

[[steps]]
kind = "germs"
count = 50
footprint = [[0, 1, 0], [1, 1, 1], [0, 1, 0]]
prior = { kind = "channel", index = 1 }

[[steps]]
kind = "minimum-size"
size = 10

[[steps]]
kind = "extinction"
enabled = false

[[steps]]
kind = "combine"
how = "min"
steps = [{ kind = "germs", object_size = "auto", measure = "depth", gamma = 2 }]
"""


@pytest.mark.parametrize("recipe", [*map(sw.Recipe.preset, PRESETS), sw.Recipe.from_toml(EVERY_PART)])
def test_saved_and_resolved_recipes_give_the_same_labels(recipe, tmp_path):
    recipe.save(tmp_path / "recipe.toml")
    assert sw.Recipe.load(tmp_path / "recipe.toml") == recipe
    resolved = sw.Recipe.from_toml(sw.Pipeline(IMAGE, channel_axis=0).resolve(recipe).to_toml())
    assert "auto" not in resolved.to_toml()
    np.testing.assert_array_equal(resolved.run(IMAGE, channel_axis=0), recipe.run(IMAGE, channel_axis=0))


def test_recipe_is_the_functions_in_order():
    mask = IMAGE[1] > 0.47
    recipe = sw.Recipe(
        channel=0,
        relief={"kind": "edges", "sigma": 2},
        mask=Input(name="tissue"),
        steps=[Germs(count=30, radius=3), Combine(steps=[Germs(measure="volume")])],
        level=Strength(value=0.2),
    )
    base = sw.build_hierarchy(sw.compute_relief(IMAGE[0], "edges", sigma=2, spacing=(2, 1)), spacing=(2, 1), mask=mask)
    expected = sw.combine(base.reevaluate(sw.Germs(30, radius=3)), base.reevaluate(sw.Germs(measure="volume")), "max")
    labels = recipe.run(IMAGE, channel_axis=0, spacing=(2, 1), inputs={"tissue": mask})
    np.testing.assert_array_equal(labels, expected.cut(strength=0.2))
    with pytest.raises(sw.InputError, match="needs the input 'tissue'"):
        recipe.run(IMAGE, channel_axis=0)


def test_a_change_recomputes_only_what_follows_it(monkeypatch):
    pipeline, applied, stages = sw.Pipeline(IMAGE[0]), [], set()
    steps = [Germs(count=count) for count in (10, 20, 30)]
    recipe = sw.Recipe(steps=steps)
    pipeline.run(recipe)
    monkeypatch.setattr(
        sw.Germs, "apply", lambda germs, *on, apply=sw.Germs.apply: applied.append(germs.count) or apply(germs, *on)
    )
    with watching(lambda stage, fraction: stages.add(stage)):
        pipeline.run(recipe.replace(level=Regions(count=3)))
        pipeline.run(recipe.replace(steps=[steps[0], Germs(count=21), steps[2]]))
    assert applied == [21, 30]
    assert not stages & {"Computing the relief", "Finding basins", "Finding borders"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 3", "`version` 3, newer"),
        ("name = 'x'", "`version` is missing"),
        ("version = 1\nstpes = []", "`stpes` is not a setting.*`steps`"),
        ("version = 1\n[relief]\nkind = 'edges'\nsigma = -1", "`relief.sigma` is -1"),
        ("version = 1\n[relief]\nkind = 'edges'\nsigma = true", "`relief.sigma` is True"),
        ("version = 1\n[relief]\nkind = 'edges'\nsigma = nan", "`relief.sigma` is nan"),
        ("version = 1\n[[steps]]\nkind = 'germs'\n[[steps]]\nkind = 'germs'\ngama = 2", r"`steps\[2\].gama`.*`gamma`"),
        ("version = 1\n[[steps]]\nkind = 'germ'", "'germ'.*'germs'"),
        ("version = 1\n[[steps]]\ncount = 3", "needs a `kind`"),
        ("version = 1\n[[steps]]\nkind = 'germs'\ncount = 3\nobject_size = 3", "not both"),
        ("version = 1\n[[steps]]\nkind = 'germs'\nfootprint = [[1], [1, 1]]", "footprint"),
        ("version = 1\nmask = { kind = 'input' }", "`mask.name` is missing"),
        ("version = 1\nsigma 2", "not valid TOML.*line 2"),
        ("version = 1\nname = " + "[" * 5000, "not valid TOML"),
    ],
)
def test_faulty_recipe_names_its_fault(text, message, tmp_path):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(sw.InputError, match=f"r.toml.*{message}"):
        sw.Recipe.load(tmp_path / "r.toml")


def test_recipe_saved_by_notepad(tmp_path):
    (tmp_path / "r.toml").write_text(EVERY_PART, "utf-8-sig", newline="\r\n")
    assert sw.Recipe.load(tmp_path / "r.toml") == sw.Recipe.from_toml(EVERY_PART)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


scalars = (
    st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats()
    | st.sampled_from(["", "auto", "germs", "kind", "input"])
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["kind", "name", "x"]), inner),
    max_leaves=4,
)


@pytest.mark.filterwarnings("ignore::napari_stochastic_watershed.Notice")
@settings(max_examples=300)
@given(st.data())
def test_any_edit_of_a_recipe_runs_or_is_explained(data):
    table = tomllib.loads(sw.Recipe.from_toml(EVERY_PART).to_toml())
    owner, key = data.draw(st.sampled_from(list(places(table))))
    owner[key] = data.draw(values)
    try:
        outcome = sw.Recipe.from_toml(tomli_w.dumps(table)).run(IMAGE[:, :20, :20], channel_axis=0).shape
    except sw.InputError as error:
        outcome = str(error)
    assert outcome == (20, 20) or outcome.endswith(".")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("power", [0, 50, 1e300])
def test_absurd_powers_do_not_overflow(power):
    recipe = sw.Recipe(object_size=2, steps=[{"kind": "regroup", "size_weight": power}], level=Regions(count=5))
    assert recipe.run(IMAGE[0]).max() == 5


def test_edges_are_smoothed_alike_alone_and_in_a_recipe():
    image = ndimage.zoom(IMAGE[0], 8)
    sigma = sw.Pipeline(image).resolve(sw.Recipe()).relief.sigma
    assert sigma > 2
    assert np.array_equal(sw.compute_relief(image, "edges"), sw.compute_relief(image, "edges", sigma=sigma))


def test_a_color_class_beyond_those_found_is_an_error_and_auto_resolves():
    image, mask = np.dstack([IMAGE[0] > 0.5] * 3) * 200, {"kind": "color-class", "classes": "auto"}
    assert sw.Pipeline(image, channel_axis=-1).resolve(sw.Recipe(mask=mask | {"index": 2})).mask.classes == 2
    with pytest.raises(sw.InputError, match="class"):
        sw.Recipe(mask=mask | {"index": 5}).run(image, channel_axis=-1)


def test_an_input_that_is_edited_in_place_counts():
    mask, recipe = np.ones((60, 70), bool), sw.Recipe(mask=Input(name="mask"))
    pipeline = sw.Pipeline(IMAGE[0], inputs={"mask": mask})
    assert pipeline.run(recipe).all()
    mask[:30] = False
    assert np.array_equal(pipeline.run(recipe) > 0, mask)
