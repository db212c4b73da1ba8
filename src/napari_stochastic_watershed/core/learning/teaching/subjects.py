"""What the network is told that a taught image shows, and the choice of that from the labels."""

from functools import partial
from itertools import permutations
from typing import Literal, NamedTuple, get_args

import numpy as np

from ...tiles.grid import Array
from ...tiles.threads import map_threads
from ..network import SUBJECTS, Network, NetworkName, SubjectName
from .backpropagation import Pass
from .layers import layers_of
from .lessons import INPUTS, MAPS, Plane, logistic
from .patches import Deck, Patches

TaughtSubject = Literal[SubjectName, "any"]
#: The network also knows phase contrast, bright field, particles and stones a little, which no preset asks for.
TAUGHT_SUBJECTS = {str(name): own for name, own in SUBJECTS.items()} | {"any": SUBJECTS["cells"]._replace(flag=5)}
#: Those that it has seen in color.
_IN_COLOR: tuple[TaughtSubject, ...] = "stained-nuclei", "any"
#: Of foreground, contour and depth. The first two change with how the outlines were drawn, which is quickly learned.
_ERROR_WEIGHTS = 0.3, 0.15, 1.0
_PATCHES, _AT_ONCE = 16, 4


class Origin(NamedTuple):
    """A way to show the inputs to the shipped network."""

    subject: TaughtSubject
    #: The input that goes into each of its three.
    order: tuple[int, ...]

    def vector(self, name: NetworkName) -> Array:
        """The weights that do the same on the inputs as they are. Those that are left out can still be learned."""
        layers = layers_of(name)
        vector = layers.vector.copy()
        first = layers.split(vector)["stem.0.weight"]
        first[...] = np.kron(np.eye(2), np.eye(3)[list(self.order)].T) @ first  # it takes two views of each input
        return vector


def ranked_origins(
    name: NetworkName, deck: Deck, inputs: int, *, colors: bool, in_stack: bool
) -> list[tuple[float, Origin]]:
    """With their errors on some patches, the least first. `inputs` of the three differ."""
    subjects = [own for own in get_args(TaughtSubject) if not (colors and own in _IN_COLOR)]
    origins = [Origin(subject, (own,) * 3) for own in range(inputs) for subject in subjects]
    origins += [Origin(subject, (0, 1, 2)) for subject in _IN_COLOR] * (inputs == 3)
    origins += [
        Origin("cells", (cells, nuclei, cells)) for cells, nuclei in permutations(range(inputs), 2) if not colors
    ]
    rng, ranked = np.random.default_rng(0), []
    batches = [deck.draw(rng, _AT_ONCE, varied=False) for _ in range(_PATCHES // _AT_ONCE)]
    for origin in origins:
        network = Network(name, TAUGHT_SUBJECTS[origin.subject], in_stack)
        ranked.append((sum(map_threads(partial(_error, network, origin.order), batches)), origin))
    return sorted(ranked)


def _error(network: Network, order: tuple[int, ...], patches: Patches) -> float:
    planes = patches.planes
    answers = Pass(layers_of(network.name).shipped, network.flags, planes[..., INPUTS][..., order])
    answers.discard()
    weights = planes[..., [Plane.FOREGROUND_WEIGHT, Plane.OUTLINE_WEIGHT, Plane.OUTLINE_WEIGHT]] * _ERROR_WEIGHTS
    return float((np.square(logistic(answers.maps) - planes[..., MAPS]) * weights).sum())
