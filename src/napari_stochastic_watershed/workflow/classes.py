"""The color classes of one frame, as a series shows and measures them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.color.result import ColorSegmentation
from ..core.tiles.fields import Field, UserField
from ..core.tiles.grid import Array, Grid, Spacing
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

    def table(self, channels: Mapping[str, Field], *, spacing: Spacing, **_: Any) -> dict[str, Array]:
        grid, result = Grid.of(self.result.labels.shape, spacing), self.result
        sizes = result.shares * np.count_nonzero(result.labels) * grid.pixel_size
        means = {f"mean_{name}": column for name, column in zip(channels, result.colors.T, strict=True)}
        return {"class": self.ids(), "share": result.shares, **means, "volume" if grid.ndim == 3 else "area": sizes}
