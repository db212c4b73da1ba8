"""The relief and foreground that the shipped network sees in an image."""

from collections.abc import Sequence
from typing import Literal

from ..context import Context
from ..intensity.channels import mean_of
from ..learning.inputs import is_white_noise, normalized, usual_values
from ..learning.network import SUBJECT_TITLES, SUBJECTS, Network, NetworkName, SubjectName
from ..learning.object_size import size_near, voted_size
from ..learning.prediction import Prediction, predict
from ..learning.rims import without_glow
from ..settings import setting
from ..tiles.fields import Field
from .boundary_map import BoundaryMap
from .objects import Objects
from .predicted import Predicted
from .relief import Relief

#: Cells are looked for around this multiple of their nuclei's size.
_CELL_TO_NUCLEUS = 2.2
#: A bias that leaves no foreground.
_NOTHING = -1e3


class Learned(Predicted):
    """What a small network takes for contours and for background."""

    kind: Literal["learned"] = "learned"
    title = "Learned by a network"

    subject: SubjectName = setting(
        "nuclei", "It looks for", "What the network is told that the image shows.", choices=SUBJECT_TITLES
    )
    network: NetworkName = "outlines-1"

    @property
    def may_grow_from_nuclei(self) -> bool:
        return not self.subject.endswith("nuclei")

    def summary(self) -> str:
        return f"learned {self.subject}"

    def is_dark(self, guess: bool) -> bool:
        return self.subject == "stained-nuclei" or (guess and self.subject.endswith("membranes"))

    def object_size(self, context: Context) -> float:
        if splitter := self._splitter(context):
            return splitter.object_size(context)
        given = context.grid, self._inputs(context), self._network(context)
        nucleus = (context.markers and context.markers.object_size()) or 0.0
        follows_nuclei = nucleus and self.subject == "cells"
        return max(size_near(*given, _CELL_TO_NUCLEUS * nucleus) if follows_nuclei else voted_size(*given), nucleus)

    def resolve(self, context: Context) -> Relief:
        """Seen from the side, a stack of another network's output would only lose by this one."""
        if splitter := self._splitter(context):
            return splitter.resolve(context)
        given = BoundaryMap(dark=self.subject == "dark-membranes")
        is_map = self.subject.endswith("membranes") and context.grid.ndim == 3 and given.suits(context)
        return given.resolve(context) if is_map and context.markers is None else self

    def predict(self, context: Context) -> Prediction:
        network, inputs = self._network(context), self._inputs(context)
        if self.subject.endswith("membranes") and is_white_noise(context.space, inputs[0], context.specimen):
            # The network would join its grains into walls.
            network = network._replace(subject=network.subject._replace(bias=_NOTHING))
        return predict(context.space, inputs, network, context.size())

    def outlined(self, context: Context, prediction: Prediction) -> Field:
        if self.subject != "nuclei" or context.grid.ndim < 3:
            return prediction.foreground
        return without_glow(prediction.space, prediction.foreground, self._inputs(context)[0], context.size())

    def _splitter(self, context: Context) -> Relief | None:
        """A mask that is the nuclei themselves is split by its shape, whatever their color."""
        is_given = context.mask is not None and context.mask.is_foreground
        return Objects() if is_given and self.subject.endswith("nuclei") else None

    def _network(self, context: Context) -> Network:
        return Network(self.network, SUBJECTS[self.subject], context.grid.ndim == 3)

    def _inputs(self, context: Context) -> list[Field]:
        """Gray; or the colors of a stain; or a cytoplasm around its nuclei, which are separate exposures."""

        def scaled(channels: Sequence[Field]) -> list[Field]:
            values = usual_values(context.space, channels, context.specimen)
            return normalized(values, channels, context.specimen, SUBJECTS[self.subject])

        def compute() -> list[Field]:
            channels, is_stained = context.chosen, self.subject == "stained-nuclei"
            if is_stained and len(channels) == 3:
                return scaled(channels)
            gray = scaled([mean_of(channels, negative=is_stained and context.is_density)])
            if self.subject == "cells" and context.nuclei_channel is not None:
                return [*gray, *scaled([context.channel_field(context.nuclei_channel)]), *gray]
            return gray

        return context.estimate("network inputs", compute, self.subject, context.mask, context.nuclei_channel)
