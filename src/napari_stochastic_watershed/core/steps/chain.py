"""What a step is, and how a chain of them runs."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Self

from ..context import Context
from ..feedback import stage
from ..hierarchy.build import link_partition
from ..hierarchy.hierarchy import Hierarchy
from ..hierarchy.partition import Partition
from ..settings import Part

#: Beside those of the chain in hand.
_KEPT_HIERARCHIES = 12


class Step(Part):
    """One link in a chain of reevaluations."""

    enabled: bool = True

    def resolve(self, hierarchy: Hierarchy, context: Context) -> Self:
        """With a number for every "auto". `hierarchy` is the one that it will be applied to."""
        return self

    @abstractmethod
    def apply(self, hierarchy: Hierarchy, context: Context) -> Hierarchy: ...

    def reevaluate(self, hierarchy: Hierarchy, context: Context | None = None) -> Hierarchy:
        if not (self.enabled and len(hierarchy.weights)):
            return hierarchy
        context = context or Context(hierarchy.partition.space)
        with stage("Reevaluating contours"):
            return self.resolve(hierarchy, context).apply(hierarchy, context)


def run_chain(partition: Partition, steps: Sequence[Step], context: Context) -> tuple[Hierarchy, tuple[Step, ...]]:
    """The hierarchy after the steps, and the steps resolved. A changed step recomputes only what follows it."""
    remembered, resolved = partial(context.cache.get, "hierarchies", keep=_KEPT_HIERARCHIES + len(steps)), []
    link = partial(link_partition, partition, context.dissimilarity, context.intensity.channels)
    hierarchy = remembered((partition, context.dissimilarity), link)
    for step in steps:
        if step.enabled:
            step = step.resolve(hierarchy, context)
            hierarchy = remembered((hierarchy, step), partial(step.reevaluate, hierarchy, context))
        resolved.append(step)
    return hierarchy, tuple(resolved)


def summarize(steps: Sequence[Step]) -> str:
    return " → ".join(step.summary() for step in steps if step.enabled) or "no step"
