"""The kinds of image that the network is told about."""

from enum import IntEnum


class Kind(IntEnum):
    """The position of a kind's flag in the network's `flags` input."""

    NUCLEI = 0
    STAINED_NUCLEI = 1
    BRIGHT_MEMBRANES = 2
    DARK_MEMBRANES = 3
    CELLS = 4
    ANY_OBJECTS = 5

    @property
    def dark(self) -> bool:
        """Whether the signal is darker than its ground."""
        return self in (Kind.STAINED_NUCLEI, Kind.DARK_MEMBRANES)

    @property
    def working_size(self) -> float:
        """The diameter, in pixels, around which the network sees most objects of this kind."""
        return 18.0 if self in (Kind.NUCLEI, Kind.STAINED_NUCLEI) else 26.0


# One more flag says that the plane is a section of a stack. There, a blurred object belongs to another plane.
SECTION_FLAG = len(Kind)
FLAGS = len(Kind) + 1
