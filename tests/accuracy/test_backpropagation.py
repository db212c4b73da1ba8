"""The network in NumPy, against onnxruntime and against differences."""

import numpy as np
import onnxruntime
import pytest

from napari_stochastic_watershed.core.learning.network import SUBJECTS, Network, network_file
from napari_stochastic_watershed.core.learning.onnx_file import only_for
from napari_stochastic_watershed.core.learning.teaching.backpropagation import Pass
from napari_stochastic_watershed.core.learning.teaching.layers import layers_of
from napari_stochastic_watershed.core.learning.teaching.weights import Weights

LAYERS = layers_of("outlines-1")
PATCHES = np.random.default_rng(0).random((2, 32, 48, 3), np.float32)


def forward(vector, network):
    return Pass(LAYERS.shipped | LAYERS.split(vector), network.flags, PATCHES)


@pytest.mark.parametrize("subject", ["nuclei", "dark-membranes"])
def test_it_answers_as_onnxruntime_does_with_changed_weights(subject):
    weights = Weights(np.random.default_rng(1).integers(-3, 4, len(LAYERS.vector)))
    network = Network("outlines-1", SUBJECTS[subject], True, weights)
    answers = forward(weights.vector("outlines-1"), network)
    for ours, output in (answers.maps, "maps"), (answers.sizes, "sizes"):
        theirs = network.run(PATCHES[1].transpose(2, 0, 1), output)
        np.testing.assert_allclose(ours[1].transpose(2, 0, 1), theirs, atol=5e-3)


def test_each_layers_gradient_is_the_slope_of_the_outputs():
    network, rng = Network("outlines-1", SUBJECTS["nuclei"], False), np.random.default_rng(2)
    answers, gradient = forward(LAYERS.vector, network), np.zeros_like(LAYERS.vector)
    shares = [rng.random(own.shape, np.float32) for own in (answers.maps, answers.sizes)]
    answers.backward(*shares, LAYERS.split(gradient))

    def total(vector):
        own = forward(vector, network)
        return (own.maps * shares[0]).sum(dtype=float) + (own.sizes * shares[1]).sum(dtype=float)

    for name, slopes in LAYERS.split(gradient).items():
        step, length = np.zeros_like(gradient), np.linalg.norm(slopes)
        LAYERS.split(step)[name][...] = 1e-3 * slopes / length
        assert (total(LAYERS.vector + step) - total(LAYERS.vector - step)) / 2e-3 == pytest.approx(length, rel=0.05)


@pytest.mark.parametrize("output", ["maps", "sizes"])
def test_the_pruned_network_answers_as_the_whole_file_does(output):
    network, file = Network("outlines-1", SUBJECTS["nuclei"], False), network_file("outlines-1")
    plane = np.random.default_rng(0).random((1, 48, 64), np.float32)
    ((whole,),) = onnxruntime.InferenceSession(file).run([output], {"image": plane[None], "flags": network.flags})
    np.testing.assert_allclose(network.run(plane, output), whole, atol=1e-5)
    assert [own.name for own in onnxruntime.InferenceSession(only_for(file, output)).get_outputs()] == [output]
