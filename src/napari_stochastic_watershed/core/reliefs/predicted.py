"""What the reliefs that come from a network have in common: from its prediction to a relief with a background."""

from abc import abstractmethod
from functools import partial

import numpy as np

from ..context import Context
from ..filters.dilation import over_boxes
from ..filters.resampling import cubic, resized
from ..filters.small_parts import flip_small_parts
from ..learning.prediction import Prediction
from ..settings import Share, setting
from ..tiles.fields import Field, MappedField, masked
from ..tiles.grid import Array
from .relief import SENSITIVITY, Relief, Sensitivity

#: As logits: what the middle of a sure object reaches, and how much less will do at the highest sensitivity.
_SURE, _MOST_LIFT = 2.5, 8.0
#: What falls short of that is lowered by so many times its shortfall.
_PENALTY = 4
#: As a share of a typical object: smaller holes in the foreground are filled.
_LARGEST_HOLE = 0.1
#: In diameters: how far from an object's rim its middle may be.
_PEAK_REACH = 0.4


class Predicted(Relief):
    has_background = True
    metric = "F1"

    sensitivity: Sensitivity = SENSITIVITY
    smallest: Share = setting(0.05, "Smallest speck", "As a share of a typical object. Anything smaller is background.")

    @abstractmethod
    def predict(self, context: Context) -> Prediction: ...

    def outlined(self, context: Context, prediction: Prediction) -> Field:
        """The foreground's final logits."""
        return prediction.foreground

    def resolve(self, context: Context) -> Relief:
        return self

    def compute(self, context: Context) -> Field:
        space, size = context.space, context.size()
        key = context.channel, context.mask, context.nuclei_channel, size, self.replace(sensitivity=0, smallest=0)
        prediction = context.cache.get("predictions", key, partial(self.predict, context))
        logits = self.outlined(context, prediction._replace(foreground=self._sifted(prediction, size)))
        relief, logits = (resized(own, space.grid.extent, cubic) for own in (prediction.relief, logits))
        inside = space.compute(lambda values: values > 0, logits, dtype=bool)
        inside = flip_small_parts(space, inside, False, _LARGEST_HOLE * space.grid.ball_size(size), size)
        if context.mask is not None and context.mask.is_foreground:
            inside = space.compute(np.asarray, context.mask.field(context), dtype=bool)
        elif context.specimen is not None:
            inside = space.compute(np.logical_and, inside, context.specimen, dtype=bool)
        inside = flip_small_parts(space, inside, True, self.smallest * space.grid.ball_size(size), size)
        if context.nuclei is not None:
            inside = MappedField(np.logical_or, inside, context.nuclei, dtype=bool)
        return masked(relief, inside)

    def _sifted(self, prediction: Prediction, size: float) -> Field:
        """Doubtful objects are lowered or raised as a whole, so that the outlines of sure ones stay where they are."""
        gain = max(self.sensitivity, 0) * _MOST_LIFT
        reach = tuple(round(_PEAK_REACH * size / step) for step in prediction.space.grid.steps)

        def lift(logits: Array) -> Array:
            lack = (_SURE - over_boxes(np.maximum, logits, reach)).clip(0)
            return logits + np.minimum(lack, gain + _PENALTY * (gain - lack))

        return prediction.space.compute(lift, prediction.foreground, dtype=np.float32, halo=reach)
