"""The relief and foreground of a network that has learned from the user's own examples."""

import math
from typing import Annotated, Any, Literal, Self

import pydantic

from ..context import Context
from ..feedback import InputError
from ..learning.inputs import usual_values
from ..learning.network import SUBJECTS, Network, NetworkName
from ..learning.object_size import voted_size
from ..learning.prediction import Prediction, predict
from ..learning.teaching.layers import layers_of
from ..learning.teaching.mixing import Mix, mixed, scaled
from ..learning.teaching.subjects import TAUGHT_SUBJECTS, TaughtSubject
from ..learning.teaching.weights import WAY_ON, Weights
from ..settings import Positive, Share, setting
from ..tiles.fields import Field
from ..tiles.grid import Array
from .predicted import Predicted

#: No teaching goes beyond these: the objects' diameter in the network's pixels, and a channel's share in an input.
WORKING_SIZES, _LARGEST_SHARE = (8.0, 64.0), 100.0
#: In octaves. A size this near is taken for that of the examples, so that the frames of a movie are seen alike.
_SAME_SIZE = 0.3
#: Added to the foreground's logit. A doubtful object would else shrink to its sure middle, and match no label.
_BIAS = 0.3


class Taught(Predicted):
    """What a network that has learned from your examples takes for contours and for background."""

    kind: Literal["taught"] = "taught"
    title = "Taught by examples"
    uses_channels = True

    example_size: Positive = setting(
        ..., "Size in the examples", "The diameter of a typical object that it learned from.", unit="length"
    )
    contour_share: Share = setting(
        0.4, "Contour share", "The relief is this much contour, and for the rest nearness to the outline."
    )
    network: NetworkName = "outlines-1"
    subject: TaughtSubject
    #: Whether it learned from the sections of stacks.
    sections: bool = False
    working_size: Annotated[float, pydantic.Field(ge=WORKING_SIZES[0], le=WORKING_SIZES[1])]
    #: The name of each channel that it learned from, or "".
    channels: tuple[str, ...]
    #: Whether those are the colors of one picture, and share one range.
    colors: bool = False
    #: Each channel's share in each of the network's three inputs.
    mix: Mix
    weights: Annotated[Any, pydantic.AfterValidator(Weights.checked)]

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if (count := len(self.weights.changes)) != (wanted := len(layers_of(self.network).vector)):
            raise InputError(f"There are {count:,} taught weights, but {self.network} takes {wanted:,}. {WAY_ON}")
        if not all(len(row) == len(self.channels) and 0 < sum(map(abs, row)) <= _LARGEST_SHARE for row in self.mix):
            raise InputError(f"A row of `mix` is not a share for each of the `channels`. {WAY_ON}")
        return self

    @pydantic.field_serializer("weights")
    def _dump(self, weights: Weights, info: pydantic.SerializationInfo) -> Any:
        """With a dictionary as the context, only their number in that."""
        return weights.table() if info.context is None else info.context.setdefault(weights, len(info.context))

    @property
    def may_grow_from_nuclei(self) -> bool:
        return True

    def summary(self) -> str:
        return "taught"

    def is_dark(self, guess: bool) -> bool:
        return self.subject == "stained-nuclei" or (guess and self.subject != "nuclei")

    def object_size(self, context: Context) -> float:
        size = voted_size(context.grid, self.inputs(context), self.taught_network, self.example_size)
        return size if abs(math.log2(size / self.example_size)) > _SAME_SIZE else self.example_size

    def predict(self, context: Context) -> Prediction:
        return predict(context.space, self.inputs(context), self.taught_network, context.size())

    @property
    def taught_network(self) -> Network:
        size, subject = self.working_size, TAUGHT_SUBJECTS[self.subject]
        subject = subject._replace(trained_size=size, working_size=size, contour_share=self.contour_share, bias=_BIAS)
        subject = subject._replace(fine_preference=SUBJECTS["nuclei"].fine_preference, most_detail=1.0)
        return Network(self.network, subject, self.sections, self.weights)

    def inputs(self, context: Context) -> list[Field]:
        return mixed(self.mix, scaled_channels(context, self.channels, colors=self.colors))


def channel_order(taught: tuple[str, ...], context: Context) -> list[int]:
    """Where the image has each taught channel: by name if it has them all, and else in their order."""
    names = [name.casefold() for name in context.names]
    if all(name and names.count(name.casefold()) == 1 for name in taught) and len(set(taught)) == len(taught):
        return [names.index(name.casefold()) for name in taught]
    if len(context.channels) != len(taught):
        named = f" ({', '.join(taught)})" if all(taught) else ""
        raise InputError(
            f"The recipe was taught on {len(taught)} channel{'s' * (len(taught) > 1)}{named}, but this image has "
            f"{len(context.channels)}. Give it the same channels, or teach a recipe on this kind of image."
        )
    return list(range(len(taught)))


def scaled_channels(context: Context, taught: tuple[str, ...], *, colors: bool) -> list[Field]:
    """The taught channels, whichever one the recipe names."""
    order = channel_order(taught, context)
    channels = [context.channels[own] for own in order]
    return scaled(channel_sample(context)[order], channels, context.specimen, together=colors)


def channel_sample(context: Context, of_whole: Array | None = None) -> Array:
    """(channels, n) usual values. A crop that is first given those of its whole image is scaled as that is."""

    def sample() -> Array:
        return usual_values(context.space, context.channels, context.specimen) if of_whole is None else of_whole

    return context.estimate("channel sample", sample, context.mask)
