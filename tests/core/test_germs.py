import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import by_edge, scenes, sides
from scipy import ndimage

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.core.steps.probability import binomial_log_tails, poisson_log_tails

mpmath.mp.dps = 700


def exact_probability(a, b, count):
    a, b = mpmath.mpf(a), mpmath.mpf(b)
    return 1 - (1 - a) ** count - (1 - b) ** count + max(1 - a - b, 0) ** count


def exact_odds(probability, complement):
    return float(mpmath.log(probability) if probability < 0.5 else -mpmath.log(complement))


def ball(radius, spacing):
    offsets = np.meshgrid(
        *[np.arange(-int(radius / step), int(radius / step) + 1) * step for step in spacing], indexing="ij"
    )
    return sum(offset**2 for offset in offsets) <= radius**2


def fits(region, footprint):
    """Where the footprint, centered at half its shape and clipped at the image's edge, lies in the region."""
    padded = np.pad(region, [(n // 2, n - 1 - n // 2) for n in footprint.shape], constant_values=True)
    return np.lib.stride_tricks.sliding_window_view(padded, footprint.shape)[..., footprint].all(axis=-1)


@given(st.floats(-250, -0.01), st.floats(-250, 0), st.sampled_from([2, 3, 100, 10**4, 10**9]))
def test_binomial_odds_keep_their_digits(exponent_a, exponent_b, count):
    for squeeze in (1, 0.02):  # the second reaches P near 1
        a = 10 ** (exponent_a * squeeze)
        b = (1 - a) * 10 ** (exponent_b * squeeze) * 0.999
        x, y = mpmath.mpf(a), mpmath.mpf(b)
        expected = exact_odds(
            exact_probability(a, b, count), (1 - x) ** count + (1 - y) ** count - (1 - x - y) ** count
        )
        assert binomial_log_tails(np.array([a]), np.array([b]), count)[0] == pytest.approx(expected, rel=1e-12)


@given(st.floats(-200, 6), st.floats(-3, 6))
def test_poisson_odds_keep_their_digits(exponent_x, exponent_y):
    x, y = 10**exponent_x, 10**exponent_y
    miss_x, miss_y = mpmath.exp(-x), mpmath.exp(-y)
    expected = exact_odds((1 - miss_x) * (1 - miss_y), miss_x + miss_y - miss_x * miss_y)
    assert poisson_log_tails(np.array([x]), np.array([y]))[0] == pytest.approx(expected, rel=1e-12)


@given(
    scenes(largest=(14, 6)),
    st.sampled_from(["area", "volume", "depth"]),
    st.sampled_from([1, 2, 30, 5000]),
    st.sampled_from([1.0, 2.5]),
    st.sampled_from(["point", "ball", "footprint"]),
    st.booleans(),
    st.booleans(),
)
def test_every_formula_agrees_with_brute_force(scene, measure, count, gamma, shape, with_prior, chained):
    rng, ndim = np.random.default_rng(scene.seed), scene.relief.ndim
    spacing = rng.choice([1.0, 0.5, 2.0], ndim)
    options, footprint = {}, np.ones((1,) * ndim, bool)
    if shape == "ball":
        options["radius"] = rng.choice([1, 1.5, 2])
        footprint = ball(options["radius"], spacing)
    elif shape == "footprint":
        options["footprint"] = footprint = rng.random(rng.integers(1, 6, ndim)) < 0.7 / ndim**2
        footprint[tuple(n // 2 for n in footprint.shape)] = True
    density = rng.integers(1, 5, scene.mask.shape) if with_prior else np.ones(scene.mask.shape)
    base = scene.build(spacing=spacing)
    parent = base.reevaluate(sw.Germs(20)) if chained else base
    heights = scene.relief.astype(float) - scene.relief[scene.mask].min()
    passes, expected = by_edge(base), []
    for edge, weight, regions in zip(by_edge(parent), parent.weights, sides(parent), strict=True):
        shares = []
        for region in regions:
            level = {
                "area": 1,
                "volume": weight / (parent.weights[-1] or 1),
                "depth": max(passes[edge] - heights[region].mean(), 0) / heights[scene.mask].max(),
            }[measure]
            shares.append(mpmath.mpf(level**gamma * density[fits(region, footprint)].sum()) / density[scene.mask].sum())
        expected.append(max(0, float(exact_probability(*shares, count))))
    germs = sw.Germs(count, measure=measure, gamma=gamma, prior=density if with_prior else None, **options)
    # Depths and priors pass through float32.
    tolerance = (
        {"rel": 1e-3, "abs": 1e-9} if measure == "depth" else {"rel": 1e-6 if with_prior else 1e-11, "abs": 1e-300}
    )
    assert by_edge(parent.reevaluate(germs)) == pytest.approx(by_edge(parent, expected), **tolerance)


@pytest.mark.parametrize("radius", [3, 5, 7.5])
@pytest.mark.parametrize("shape", [(60, 70), (18, 24, 30)])
def test_large_balls_agree_with_erosion(shape, radius):
    hierarchy = sw.build_hierarchy(ndimage.gaussian_filter(np.random.default_rng(1).random(shape), 4))
    footprint = ball(radius, (1,) * len(shape))
    eroded = [
        [ndimage.binary_erosion(side, footprint, border_value=1).mean() for side in pair] for pair in sides(hierarchy)
    ]
    expected = [float(exact_probability(a, b, 50)) for a, b in eroded]
    assert by_edge(hierarchy.reevaluate(sw.Germs(50, radius=radius))) == pytest.approx(by_edge(hierarchy, expected))


def assert_within_sampling_error(hierarchy, selected, trials, reevaluated):
    predicted = np.array([by_edge(reevaluated)[edge] for edge in by_edge(hierarchy)])
    assert predicted.max() > 0.2
    assert np.all(abs(selected / trials - predicted) < 4.5 * np.sqrt(predicted * (1 - predicted) / trials) + 2 / trials)


@pytest.mark.parametrize("chained", [False, True])
@pytest.mark.parametrize("shape", [(14, 14), (5, 6, 6)])
def test_area_germs_agree_with_simulated_marker_cuts(shape, chained):
    rng, count, trials = np.random.default_rng(2), 12, 2500
    mask = rng.random(shape) < 0.95
    hierarchy = sw.build_hierarchy(rng.integers(0, 6, shape), mask=mask)
    hierarchy = hierarchy.reevaluate(sw.Germs(30, measure="volume")) if chained else hierarchy
    basins, selected = hierarchy.basins, 0
    pixel_of = np.unique(basins, return_index=True)[1]
    for _ in range(trials):
        markers = np.zeros(shape, int)
        hit = rng.choice(np.flatnonzero(mask), count)
        markers.flat[hit] = basins.flat[hit]
        ends = hierarchy.cut(regions=1, markers=markers).flat[pixel_of][hierarchy.edges]
        selected += ends[:, 0] != ends[:, 1]
    assert_within_sampling_error(hierarchy, selected, trials, hierarchy.reevaluate(sw.Germs(count)))


@pytest.mark.parametrize(("measure", "radius"), [("volume", 0), ("area", 2), ("volume", 2)])
def test_volume_and_ball_germs_agree_with_simulation(measure, radius):
    rng, count, trials = np.random.default_rng(3), 15, 20_000
    hierarchy = sw.build_hierarchy(ndimage.gaussian_filter(rng.random((40, 40)), 2))
    places, heights = rng.integers(0, 1600, (trials, count)), rng.random((trials, count)) * hierarchy.weights[-1]
    selected = []
    for weight, regions in zip(hierarchy.weights, sides(hierarchy), strict=True):
        submerged = heights < weight if measure == "volume" else True
        hits = [(fits(region, ball(radius, (1, 1))).flat[places] & submerged).any(axis=1) for region in regions]
        selected.append(np.sum(hits[0] & hits[1]))
    reevaluated = hierarchy.reevaluate(sw.Germs(count, measure=measure, radius=radius))
    assert_within_sampling_error(hierarchy, np.array(selected), trials, reevaluated)


@given(scenes())
def test_object_size_gives_one_poisson_germ_for_each_object(scene):
    hierarchy = scene.build(spacing=0.5)
    ndim = sum(length > 1 for length in scene.relief.shape)
    per_pixel = 0.5**ndim / {0: 1, 1: 3, 2: np.pi * 1.5**2, 3: 4 / 3 * np.pi * 1.5**3}[ndim]
    expected = [np.prod([1 - np.exp(-per_pixel * side.sum()) for side in pair]) for pair in sides(hierarchy)]
    assert by_edge(hierarchy.reevaluate(sw.Germs(object_size=3))) == pytest.approx(by_edge(hierarchy, expected))


@pytest.mark.parametrize("measure", ["volume", "depth"])
def test_high_gamma_does_not_thin_out_germs_by_object_size(measure):
    y, x = np.indices((96, 96))
    walls = (y % 16 == 0) | (x % 16 == 0)
    relief = ndimage.gaussian_filter(walls + np.random.default_rng(0).normal(0, 0.05, walls.shape), 1)
    relief[48, 48] = 50  # a hot pixel sets the range
    counts = [
        sw.build_hierarchy(relief).reevaluate(sw.Germs(object_size=16, measure=measure, gamma=gamma)).regions_at(0.05)
        for gamma in (2, 8)
    ]
    assert all(30 <= count <= 42 for count in counts)


def test_order_survives_probabilities_that_round_to_one():
    rng = np.random.default_rng(4)
    hierarchy = sw.build_hierarchy(rng.random((30, 30)))
    smaller = by_edge(hierarchy, [min(a.sum(), b.sum()) for a, b in sides(hierarchy)])
    saturated = hierarchy.reevaluate(sw.Germs(10**6))
    assert np.all(saturated.weights == 1)
    for ranked in (saturated, sw.combine(saturated, saturated, "max")):
        assert np.all(np.diff([smaller[edge] for edge in by_edge(ranked)]) >= 0)


@given(scenes())
def test_a_chain_is_its_steps_from_left_to_right_and_ties_keep_their_order(scene):
    hierarchy, steps = scene.build(), [sw.Germs(9), sw.Extinction("area"), sw.Germs(5, measure="volume", radius=1)]
    chained, stepwise = hierarchy.reevaluate(*steps), hierarchy
    for step in steps:
        stepwise = stepwise.reevaluate(step)
    np.testing.assert_array_equal(chained.edges, stepwise.edges)
    np.testing.assert_array_equal(chained.weights, stepwise.weights)
    np.testing.assert_array_equal(chained.reevaluate(sw.Germs(1)).edges, chained.edges)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": 0}, "or equal to 1"),
        ({"count": 2.5}, "whole number"),
        ({"count": 5, "object_size": 3}, "not both"),
        ({"object_size": 0}, "greater than 0"),
        ({"measure": "size"}, "'area', 'volume' or 'depth'"),
        ({"gamma": float("nan")}, "gamma"),
        ({"radius": -1}, "radius"),
        ({"radius": 1, "footprint": np.ones((3, 3))}, "not both"),
        ({"footprint": 1 - np.eye(3)}, "center"),
        ({"footprint": np.ones((3, 3, 3))}, "3 axes"),
        ({"prior": np.zeros((8, 8))}, "0 everywhere"),
        ({"prior": -np.ones((8, 8))}, "never negative"),
        ({"prior": np.ones((8, 9))}, r"\(8, 9\)"),
    ],
)
def test_bad_germs_are_explained(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.build_hierarchy(np.random.default_rng(0).random((8, 8))).reevaluate(sw.Germs(**options))
