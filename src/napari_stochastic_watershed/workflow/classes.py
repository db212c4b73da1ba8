"""The color classes of one frame, as a series shows and measures them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.color.result import ColorSegmentation
from ..core.tiles.fields import Field, UserField
from ..core.tiles.grid import Array, Grid
from .pipeline import Pipeline
from .recipe import ColorRecipe


@dataclass(frozen=True, eq=False)
class ClassScene:
    pipeline: Pipeline
    recipe: ColorRecipe
    resolved: ColorRecipe
    result: ColorSegmentation

    @cached_property
    def cut(self) -> Field:
        return UserField(self.result.labels, self.pipeline.grid)

    def labels(self) -> Array:
        return self.result.labels

    def ids(self) -> Array:
        return np.arange(1, self.result.classes + 1)

    def results(self) -> dict[str, Field]:
        return {"labels": self.cut}

    def table(self) -> dict[str, Array]:
        result, channels = self.result, self.pipeline.context().measured_channels()
        grid = Grid.of(result.labels.shape, self.pipeline.placement.get("spacing", self.pipeline.grid.spacing))
        sizes = result.shares * np.count_nonzero(result.labels) * grid.pixel_size
        means = {f"mean_{name}": column for name, column in zip(channels, result.colors.T, strict=True)}
        names = np.array([self.recipe.name_of(index) for index in self.ids()], str)
        size = "volume" if grid.ndim == 3 else "area"
        return {"class": self.ids(), "share": result.shares, **means, size: sizes, "name": names}
