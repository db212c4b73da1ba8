"""What a measurement is, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from ..hierarchy.hierarchy import Hierarchy
from ..tiles.fields import Field
from ..tiles.grid import Array, Grid
from ..tiles.runs import Moments
from ..tiles.space import Space


@dataclass(frozen=True, eq=False)
class MeasuredObjects:
    """The labels above 0, with what several measurements need of them."""

    space: Space
    labels: Field
    channels: Mapping[str, Field]
    hierarchy: Hierarchy | None
    #: The space's shape, with the spacing in the table's unit.
    grid: Grid
    #: A letter for each of its axes.
    axes: str
    origin: Array
    #: A row for each axis: where it points, if the image is shown turned.
    directions: Array
    #: Each cell's nucleus, with the cell's label; and the flat positions of spots.
    nuclei: Field | None
    spots: Array | None

    @cached_property
    def moments(self) -> Moments:
        return Moments.of(self.space, self.labels)


class Measurement(ABC):
    """Defining a subclass adds it to every table. Its docstring is what the docks say of it."""

    #: Columns come in the order of this number.
    place: ClassVar[int]
    #: For its columns that change with the unit of length, the power by which they do.
    powers: ClassVar[Mapping[str, int]] = {}

    @abstractmethod
    def columns(self, objects: MeasuredObjects) -> dict[str, Array]:
        """One value for each of `objects.moments.ids`."""


def all_measurements() -> list[Measurement]:
    kinds: list[Any] = Measurement.__subclasses__()
    return [kind() for kind in sorted(kinds, key=lambda kind: kind.place)]
