"""The growth against a slow, literal reading of eq. 5."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_stochastic_watershed.core.color import growth
from napari_stochastic_watershed.core.color.growth import LEVELS, OUTSIDE, grow

SIDES = [(-1, 0, 0), (0, -1, 0), (0, 0, -1), (0, 0, 1), (0, 1, 0), (1, 0, 0)]


def literal_growth(planes, gradient, seeds, fixed):
    labels, alpha = seeds.copy(), fixed or 0.0
    colors = np.moveaxis(planes, 0, -1)
    members = {label: list(colors[seeds == label]) for label in np.unique(seeds[seeds > 0])}
    slopes = gradient.astype(float) / (float(gradient.max()) or 1)
    offers, clock = {}, itertools.count()

    def f(pixel, label, alpha):
        mean = np.mean(members[label], 0, float).astype(np.float32)
        distance = float(np.sqrt(((colors[pixel] - mean) ** 2).sum())) / np.sqrt(len(planes))
        return (1 - alpha) * distance + alpha * slopes[pixel]

    def offer_neighbors(pixel):
        label = labels[pixel]
        for side in SIDES:
            other = tuple(np.add(pixel, side))
            if all(0 <= i < n for i, n in zip(other, labels.shape, strict=True)) and labels[other] == 0:
                level = min(int(f(other, label, alpha) * LEVELS), LEVELS - 1)
                if other not in offers or (offers[other][2] != label and level < offers[other][0]):
                    offers[other] = (level, next(clock), label)

    initial = sum(min(f(tuple(pixel), label, 0) for label in members) for pixel in np.argwhere(seeds == 0))
    for pixel in np.argwhere(seeds > 0):
        offer_neighbors(tuple(pixel))
    alphas, ratios = [], [0.0]
    while offers:
        alphas.append(alpha)
        spent = 0.0
        for _ in range(len(offers)):
            pixel = min(offers, key=offers.get)
            labels[pixel] = label = offers.pop(pixel)[2]
            spent += f(pixel, label, alpha)
            members[label].append(colors[pixel])
            offer_neighbors(pixel)
        if fixed is None and initial:
            ratios.append(min(spent / initial, 1))
            alpha = np.mean(ratios)
    return labels, alphas or [alpha]


def random_case(shape, channels, seed, levels=1000):
    rng = np.random.default_rng(seed)
    seeds = rng.choice([0, 1, 2, 5, OUTSIDE], shape, p=[0.8, 0.04, 0.04, 0.04, 0.08]).astype(np.int32)
    seeds.flat[0] = 1
    planes = (rng.integers(0, levels, (channels, *shape)) / (levels - 0.37)).astype(np.float32)
    return planes, rng.random(shape, np.float32), seeds


@given(
    st.tuples(st.integers(1, 6), st.integers(1, 4), st.integers(1, 7)),
    st.integers(1, 4),
    st.integers(0, 1000),
    st.sampled_from([None, 0.0, 0.3, 1.0]),
)
def test_growth_matches_the_literal_one(shape, channels, seed, alpha):
    case = random_case(shape, channels, seed)
    labels, alphas = literal_growth(*case, alpha)
    result = grow(*case, alpha=alpha)
    assert np.array_equal(result.labels, labels)
    assert result.alphas == pytest.approx(alphas, rel=1e-4)


def test_long_queues_of_ties_keep_their_order():
    case = random_case((36, 1, 36), 1, 0, levels=1)
    assert np.array_equal(grow(*case, alpha=0.0).labels, literal_growth(*case, 0.0)[0])


def test_batches_change_nothing(monkeypatch):
    case = random_case((30, 1, 30), 3, 1)
    whole = grow(*case)
    monkeypatch.setattr(growth, "_BATCH", 7)
    batched = grow(*case)
    assert np.array_equal(batched.labels, whole.labels)
    assert np.array_equal(batched.alphas, whole.alphas)


def grow_row(values, seeds, gradient=None, alpha=None):
    planes = np.array(values, np.float32).reshape(1, 1, 1, -1)
    gradient = np.zeros_like(planes[0]) if gradient is None else np.array([[gradient]], np.float32)
    return grow(planes, gradient, np.array([[seeds]], np.int32), alpha=alpha).labels.ravel().tolist()


def test_a_plateau_is_shared_evenly():
    assert grow_row([0, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0], [1, 0, 0, 0, 0, 0, 0, 2], alpha=1.0) == [1] * 4 + [2] * 4


def test_the_running_mean_follows_the_class():
    # 0.55 is nearer to the right seed, but the left class has moved to 0.3 by then.
    assert grow_row([0, 0.4, 0.4, 0.4, 0.55, 1], [1, 0, 0, 0, 0, 2], alpha=0.0) == [1, 1, 1, 1, 1, 2]


def test_alpha_trades_color_for_gradient():
    values, seeds, gradient = [0, 0, 0, 0, 1, 1], [1, 0, 0, 0, 0, 2], [0, 1, 0, 0, 0, 0]
    assert grow_row(values, seeds, gradient, 0.0) == [1, 1, 1, 1, 2, 2]
    assert grow_row(values, seeds, gradient, 1.0) == [1, 1, 2, 2, 2, 2]
