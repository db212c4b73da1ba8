"""Two learners side by side: each on one half of the labels, and then as one on all of them.

There are always two, each with its own random numbers, so the result does not depend on the threads.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...feedback import report, watching
from ...tiles.grid import Array
from ...tiles.threads import map_threads
from ..network import Network
from .backpropagation import Pass
from .layers import layers_of
from .lessons import INPUTS
from .loss import loss_slopes
from .patches import Deck

#: The half that each learner does not see.
HALVES = -1, 1
_PATCHES = 2
#: Between two reports of progress, at which learners that work as one also take their mean.
_ROUND = 6
_WARM_UP = 8
#: The longest gradient. One odd patch would else undo many steps.
_STEEPEST = 0.5
#: Adam's: how much of the mean gradient, and of its mean square, is kept at each step.
_MOMENTUM, _MEMORY = 0.85, 0.99


class _Learner:
    def __init__(self, network: Network, vector: Array, deck: Deck, hidden: int, seed: Sequence[int]) -> None:
        self.layers, self.flags = layers_of(network.name), network.flags
        self.deck, self.hidden, self.rng = deck, hidden, np.random.default_rng(seed)
        self.vector, self.steps = vector.copy(), 0
        self.slope, self.mean, self.square = np.zeros((3, len(vector)), np.float32)
        self.weights, self.slopes = self.layers.shipped | self.layers.split(self.vector), self.layers.split(self.slope)

    def learn(self, rates: Sequence[float]) -> None:
        """A step of Adam at each rate."""
        for rate in rates:
            patches = self.deck.draw(self.rng, _PATCHES, self.hidden)
            answers = Pass(self.weights, self.flags, patches.planes[..., INPUTS])
            answers.backward(*loss_slopes(answers.maps, answers.sizes, patches), self.slopes)
            self.steps += 1
            self.slope /= max(float(np.linalg.norm(self.slope)) / _STEEPEST, 1)
            self.mean += (1 - _MOMENTUM) * (self.slope - self.mean)
            self.square += (1 - _MEMORY) * (self.slope**2 + 1e-16 - self.square)
            unbiased = (1 - _MEMORY**self.steps) ** 0.5 / (1 - _MOMENTUM**self.steps)
            self.vector -= rate * unbiased * self.mean / np.sqrt(self.square)


def train_apart(network: Network, vectors: Sequence[Array], deck: Deck, steps: int, rate: float) -> list[Array]:
    """A vector of weights for each of the `HALVES` learns on without that half."""
    learners = [_Learner(network, vectors[number], deck, half, (0, number)) for number, half in enumerate(HALVES)]
    _train(learners, steps, rate, as_one=False)
    return [learner.vector for learner in learners]


def train_together(network: Network, vector: Array, deck: Deck, steps: int, rate: float) -> Array:
    learners = [_Learner(network, vector, deck, 0, (1, number)) for number in range(len(HALVES))]
    _train(learners, steps, rate, as_one=True)
    return learners[0].vector


def _train(learners: list[_Learner], steps: int, rate: float, *, as_one: bool) -> None:
    from threadpoolctl import threadpool_limits

    rates = [rate * min((step + 1) / _WARM_UP, 1) * (1 - step / steps) for step in range(steps)]
    with threadpool_limits(1, "blas"):  # threads of its own would only slow products this small, and round otherwise
        for done in range(0, steps, _ROUND):
            with watching(lambda *_: None):
                map_threads(partial(_Learner.learn, rates=rates[done : done + _ROUND]), learners)
            if as_one:
                mean = np.mean([learner.vector for learner in learners], axis=0)
                for learner in learners:
                    learner.vector[...] = mean
            report(min((done + _ROUND) / steps, 1))
