"""The recipe: every setting from image to labels, as frozen data that holds no image."""

from dataclasses import replace
from functools import partial
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar

from ..core.color.classes import ColorClass, ColorClasses
from ..core.color.result import ColorSegmentation
from ..core.context import ChannelName, Context, Source
from ..core.feedback import InputError, stage
from ..core.hierarchy.build import DISSIMILARITIES, Dissimilarity, find_partition
from ..core.hierarchy.cuts import Cut, PlacedMarkers
from ..core.hierarchy.hierarchy import Hierarchy
from ..core.hierarchy.partition import Partition
from ..core.learning.network import SUBJECT_TITLES
from ..core.levels import Level, MarkersOnly, Regions
from ..core.reliefs.edges import Edges
from ..core.reliefs.forecast import forecast_basins
from ..core.reliefs.relief import Relief
from ..core.selection import Keep
from ..core.settings import Auto, Part, Positive, Settings, parts_of, setting
from ..core.sources import KEPT_SOURCES, Threshold
from ..core.steps.chain import Step, run_chain
from ..core.tiles.fields import Field, UserField, masked
from ..core.tiles.reductions import value_range
from ..io.atomic import atomic
from . import recipe_file
from .pipeline import Pipeline

__all__ = ["PRESETS", "AnyRecipe", "BaseRecipe", "ColorRecipe", "Recipe", "Regions", "Segmented", "Threshold"]

#: With what each says that the image shows.
PRESETS = SUBJECT_TITLES | {"edges": "Regions with edges"}
#: Enough for a recipe within another, and for one setting to be turned back.
_KEPT_BASINS, _KEPT_CUTS = 2, 4


class BaseRecipe(Settings):
    """Lengths and sizes are in the units of the spacing."""

    #: The preset from which it descends, or any other title.
    name: str = ""
    #: The unit of its lengths, such as "µm" or "pixel". By default the image's.
    unit: str | None = None

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Any:
        """The `Recipe` or `ColorRecipe` in a file."""
        with recipe_file.reading_recipe(path) as text:
            return cls.from_toml(text)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the file whole or not at all."""
        with atomic(Path(path)) as draft:
            draft.write_text(self.to_toml(), "utf-8")

    @staticmethod
    def from_toml(text: str) -> Any:
        values = recipe_file.from_toml(text)
        return (ColorRecipe if "kind" in values else Recipe)(**values)

    def to_toml(self) -> str:
        if not all(part.kind in part.kinds for part in parts_of(self) if isinstance(part, Part)):
            raise InputError("A file cannot hold an array. Name it as an input, and pass it to `run`.")
        return recipe_file.to_toml(self.model_dump(mode="json", exclude_none=True, serialize_as_any=True))

    def run(self: Any, image: Any, **reading: Any) -> Any:
        """Return the int32 labels of a 2D or 3D image, which is read as `Pipeline(image, **reading)` does.

        That takes `spacing`, `channel_axis`, `channel_names`, and `inputs` with the arrays that `Input` sources name.
        A dask or zarr array, or any image with `blocks`, runs block by block and gives a dask array of the same labels.
        """
        return Pipeline(image, **reading).run(self)


class Segmentation(NamedTuple):
    """What a recipe finds in an image."""

    resolved: "Recipe"
    hierarchy: Hierarchy
    cut: Cut


class Recipe(BaseRecipe):
    """How to find the objects in one kind of image.

    Examples
    --------
    >>> from skimage.data import coins
    >>> int(Recipe.preset("edges").replace(level=Regions(count=25)).run(coins()).max())
    25
    """

    channel: ChannelName | None = setting(None, "Channel", "The one to segment.", unit="channel", unset="all")
    object_size: Positive | Auto = setting(
        "auto", "Object size", "The diameter of a typical object. Leave it empty to have it estimated.", unit="length"
    )
    relief: Relief = setting(Edges(), "Relief", "What makes a contour.")
    mask: Source | None = setting(None, "Mask", "Only these pixels are segmented.", unset="the whole image")
    connectivity: Literal[1, 2, 3] = setting(
        1, "Pixels touch at", "Which are neighbors.", choices={1: "Faces", 2: "Faces and edges", 3: "Corners too"}
    )
    dissimilarity: Dissimilarity = setting(
        "pass", "Border weight", "What the border between two basins counts by.", choices=DISSIMILARITIES
    )
    steps: tuple[Step, ...] = setting((), "Steps", "Each weighs the contours anew, from top to bottom.")
    markers: Source | None = setting(None, "Markers", "Regions with different markers never merge.")
    level: Level = Regions()
    keep: Keep = Keep()

    @classmethod
    def preset(cls, name: str, *, fast: bool = False) -> "Recipe":
        """A `fast` one has filters in place of the network."""
        if name not in PRESETS:
            raise InputError(f"There is no preset {name!r}. Use one of {', '.join(PRESETS)}.")
        folder = files(__package__) / "presets"
        return cls.from_toml(
            (folder / "fast" if fast and name != "edges" else folder).joinpath(f"{name}.toml").read_text("utf-8")
        )

    def resolve(self, context: Context) -> Self:
        return self.build(context)[0]

    def cut(self, context: Context) -> Cut:
        return self.segment(context).cut

    def build(self, context: Context) -> tuple[Self, Hierarchy]:
        """The recipe resolved, and the hierarchy at the end of its chain."""
        context = context.on_channel(self.channel)
        mask, markers = (own and own.resolve(context) for own in (self.mask, self.markers))
        # Only a relief with a background heeds nuclei, which must not lie in that.
        nuclei = markers if markers and markers.are_objects and self.relief.has_background else None
        context = replace(context, mask=mask, markers=nuclei, dissimilarity=self.dissimilarity)
        size, given = self.object_size, (self.relief, mask, nuclei)
        if size == "auto":
            with stage("Estimating the object size"):
                size = context.estimate("object size", partial(self.relief.object_size, context), *given)
        context = replace(context, object_size=context.size(size))
        relief = context.estimate("relief", partial(self.relief.resolve, context), *given, size)
        key = context.channel, size, mask, nuclei, relief, self.connectivity
        partition = context.cache.get("basins", key, partial(self._find_basins, relief, context), keep=_KEPT_BASINS)
        hierarchy, steps = run_chain(partition, self.steps, context)
        resolved = self.replace(
            channel=context.channel,
            object_size=size,
            mask=mask,
            relief=relief,
            steps=steps,
            markers=markers,
            level=self.level.resolve(hierarchy, context),
        )
        return resolved, hierarchy

    def segment(self, context: Context) -> Segmentation:
        if self.markers is None and isinstance(self.level, MarkersOnly):
            raise InputError("The recipe grows every region from a marker, but has no markers. Give some, or a level.")
        resolved, hierarchy = self.build(context)
        partition, markers, regions = hierarchy.partition, resolved.markers, resolved.level.regions(hierarchy)

        def cut() -> Cut:
            placed = markers and context.cache.get(
                "markers", (partition, markers), lambda: PlacedMarkers(markers.as_markers(context), partition)
            )
            level = None if regions is None else max(regions, 1)
            return self.keep.apply(partition, hierarchy.lazy_cut(regions=level, markers=placed))

        key = hierarchy, regions, markers, self.keep
        return Segmentation(resolved, hierarchy, context.cache.get("cuts", key, cut, keep=_KEPT_CUTS))

    def _find_basins(self, relief: Relief, context: Context) -> Partition:
        space = context.space
        if space.in_blocks:
            forecast_basins(relief, context, self.connectivity)
        with stage("Computing the relief"):
            heights = relief.compute(context)
            heights = space.keep(heights if context.mask is None else masked(heights, context.mask.field(context)))
            extremes = value_range(space, heights)
        return find_partition(space, lambda: heights, extremes, self.connectivity)


class Segmented(Source):
    """The labels that another recipe finds in the same image."""

    kind: Literal["recipe"] = "recipe"
    title = "Another recipe"
    are_objects = True

    recipe: Recipe = setting(Recipe.preset("nuclei"), "Recipe", "The recipe whose labels to take.")

    def resolve(self, context: Context) -> Self:
        return self.replace(
            recipe=context.on_channel(None).estimate("recipe", partial(self.recipe.resolve, context), self)
        )

    def field(self, context: Context) -> Field:
        return context.cache.get("sources", (self,), partial(self.recipe.cut, context), keep=KEPT_SOURCES)

    def own_channel(self) -> int | str | None:
        return self.recipe.channel

    def object_size(self) -> float:
        return float(self.recipe.object_size)


class ColorRecipe(ColorClasses, BaseRecipe):
    """How to divide one kind of image into color classes. The settings are those of `segment_colors`."""

    kind: Literal["colors"] = "colors"

    def segment(self, context: Context) -> ColorSegmentation:
        return self.classify(context)

    def cut(self, context: Context) -> Field:
        return UserField(self.classify(context).labels, context.grid)

    def splitting(self, index: int) -> Recipe:
        """The recipe that finds the separate objects in one class, counted from 1."""
        recipe, mask = Recipe.preset("nuclei"), ColorClass(**dict(self.classes_only()), index=index)
        return recipe.replace(name=mask.title, unit=self.unit, mask=mask)


AnyRecipe = TypeVar("AnyRecipe", Recipe, ColorRecipe)


def without_markers(recipe: Any, level: Level | None = None) -> Any:
    """With `level`, or else the default one, if markers alone decided."""
    if isinstance(recipe, ColorRecipe):
        return recipe.replace(markers=None, marker_mode="add")
    return recipe.replace(
        markers=None, level=level or Regions() if isinstance(recipe.level, MarkersOnly) else recipe.level
    )
