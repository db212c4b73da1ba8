"""What every generator returns."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]

SIDE = 160
SHAPE = (SIDE, SIDE)


class Scene(NamedTuple):
    image: Array  # (SIDE, SIDE), or with three channels last
    labels: Array  # 0 is the background
    walls: Array | None = None  # contours that the labels cannot show, because they lie along the plane
