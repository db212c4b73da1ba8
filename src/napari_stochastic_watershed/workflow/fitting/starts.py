"""What teaching has to beat: the given recipe, or else the best of the presets."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ...core.learning.teaching.subjects import Origin
from ...core.reliefs.relief import Metric
from ...core.reliefs.taught import Taught
from ..recipe import PRESETS, Recipe, with_nuclei
from .levels import Trial, as_it_is
from .material import Piece
from .scoring import Judge

#: Up to so many presets are run: those whose network's error is within this factor of the least.
_MOST_PRESETS, _LIKELY = 4, 1.7
#: The merit by which a less likely preset must beat a more likely one, plus the second over the root of the objects.
_CLEARLY = 0.03, 0.4
#: Labels are whole if this share of the pixels around their objects is known.
_KNOWN_RIMS = 0.8
#: Labels are regions rather than objects if they leave less than this share empty, and a typical pixel lies in one
#: that fills the second share of the image.
_MOST_EMPTY, _LEAST_REGION = 0.02, 0.08


def metric_for(pieces: Sequence[Piece], given: Recipe | None) -> Metric:
    truths = [truth for piece in pieces for truth in piece.truths]
    rims, known = np.sum([truth.rims for truth in truths if truth.filled is None] or [(0, 0)], axis=0)
    if known < _KNOWN_RIMS * rims:
        return "mean IoU"
    if given is not None and not isinstance(given.relief, Taught):
        return given.relief.metric
    shares = [np.bincount(truth.labels[truth.known], minlength=1) / max(truth.known.sum(), 1) for truth in truths]
    empty, typical = np.mean([(own[0], own[1:] @ own[1:]) for own in shares], axis=0)
    has_lines = any(truth.filled is not None for truth in truths)
    return "covering" if empty < _MOST_EMPTY and typical > _LEAST_REGION and not has_lines else "F1"


def best_preset(origins: Sequence[tuple[float, Origin]], relief: Taught, judge: Judge) -> Trial:
    """From the origins with their errors, each on the channel that it was shown."""
    found, known = dict[Recipe, None](), [(error, origin) for error, origin in origins if origin.subject in PRESETS]
    for subject, order in (origin for error, origin in known if error <= _LIKELY * known[0][0]):
        cells, nuclei = (int(np.argmax(np.abs(relief.mix[own]))) for own in order[:2])
        preset = Recipe.preset(subject)
        if len(relief.channels) > 1 and not relief.colors and len(set(order)) < 3:
            preset = preset.replace(channel=cells)
            preset = preset if cells == nuclei else with_nuclei(preset, nuclei)
        found[preset] = None
    presets = [Recipe.preset("edges")] * (judge.metric == "covering") + list(found)
    presets = sorted(presets[:_MOST_PRESETS], key=_breadth)
    trials = (as_it_is(preset, judge) for preset in presets)
    margin = _CLEARLY[0] + _CLEARLY[1] / max(judge.objects, 1) ** 0.5
    return reduce(lambda best, other: other if other.merit > best.merit + margin else best, trials)


def _breadth(preset: Recipe) -> int:
    """A narrower preset that does as well on the labels also knows what is no object, so it comes first."""
    return 0 if preset.name.endswith("nuclei") or preset.markers else 2 if preset.name == "cells" else 1


def in_words(start: Recipe) -> str:
    if isinstance(start.relief, Taught):
        return "the earlier teaching"
    if start.name in PRESETS and all(
        getattr(start, name) == getattr(Recipe.preset(start.name), name) for name in ("relief", "steps")
    ):
        return f"the {start.name} preset" + f" on channel {start.channel}" * (start.channel is not None)
    return "the starting recipe"
