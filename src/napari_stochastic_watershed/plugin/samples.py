"""The entries of File > Open Sample."""

from typing import Any

from ..workflow import samples
from .reader import layer_data


def nuclei_2d() -> list[Any]:
    return layer_data([samples.nuclei_2d()], "nuclei")


def nuclei_3d() -> list[Any]:
    return layer_data([samples.nuclei_3d()], "nuclei 3D")


def cells_2d() -> list[Any]:
    return layer_data([samples.cells_2d()], "cells")


def stained_tissue() -> list[Any]:
    return layer_data([samples.stained_tissue()], "tissue")


def cultured_cells() -> list[Any]:
    return layer_data([samples.cultured_cells()], "cells")


def colony_plate() -> list[Any]:
    return layer_data([samples.colony_plate()], "plate")


def dab_tissue() -> list[Any]:
    return layer_data([samples.dab_tissue()], "slide")


def bacteria() -> list[Any]:
    return layer_data([samples.bacteria()], "bacteria")
