"""The recipe: every setting from image to labels, as frozen data that holds no image."""

from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar, cast

import numpy as np

from ..core.channel_names import STAINS
from ..core.color.classes import ColorClass, ColorClasses
from ..core.color.result import ColorSegmentation
from ..core.context import ChannelName, Context, Source
from ..core.feedback import InputError, collecting_notices, stage
from ..core.hierarchy.build import DISSIMILARITIES, Dissimilarity, find_partition
from ..core.hierarchy.cuts import Cut, PlacedMarkers
from ..core.hierarchy.hierarchy import Hierarchy
from ..core.hierarchy.partition import Partition
from ..core.learning.network import SUBJECT_TITLES
from ..core.levels import Level, MarkersOnly, Regions
from ..core.region import Region
from ..core.reliefs.edges import Edges
from ..core.reliefs.forecast import forecast_basins
from ..core.reliefs.relief import Filtered, Relief
from ..core.selection import Keep, Rule, dim_objects, without
from ..core.settings import Amount, Auto, Part, Positive, Settings, parts_of, setting
from ..core.sources import KEPT_SOURCES, Input, Threshold
from ..core.spots import Spots
from ..core.steps.chain import Step, run_chain
from ..core.tiles.fields import Field, UserField, masked
from ..core.tiles.reductions import keep_with_range
from ..io.atomic import atomic
from . import recipe_file
from .objects import FoundObjects
from .pipeline import Pipeline

__all__ = ["PRESETS", "AnyRecipe", "BaseRecipe", "ColorRecipe", "Recipe", "Region", "Regions", "Segmented", "Threshold"]

#: With what each says that the image shows.
PRESETS = SUBJECT_TITLES | {"edges": "Regions with edges"}
#: Enough for a recipe within another, and for one setting to be turned back.
_KEPT_BASINS, _KEPT_CUTS = 2, 4
#: An input of this name, unless it is empty, takes the place of what a recipe within another finds.
CORRECTED_NUCLEI = "corrected nuclei"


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

    def to_toml(self, numbers: dict[Any, int] | None = None) -> str:
        """With `numbers`, for recipes that share taught weights: those are entered there, and given by their number."""
        if not all(part.kind in part.kinds for part in parts_of(self) if isinstance(part, Part)):
            raise InputError("A file cannot hold an array. Name it as an input, and pass it to `run`.")
        values = self.model_dump(mode="json", exclude_none=True, serialize_as_any=True, context=numbers)
        return recipe_file.to_toml(values)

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
    expand: Amount = setting(
        0.0, "Expand into cells by", "The objects are nuclei, and each cell reaches this far around one.", unit="length"
    )
    spots: Spots | None = None
    #: The objects that count as positive.
    positive: Rule | None = None

    @classmethod
    @cache
    def preset(cls, name: str, *, fast: bool = False) -> "Recipe":
        """A `fast` one has filters in place of the network."""
        if name not in PRESETS:
            raise InputError(f"There is no preset {name!r}. Use one of {', '.join(PRESETS)}.")
        return cls.from_toml(recipe_file.preset_text(name, fast=fast))

    def resolve(self, context: Context) -> Self:
        return self.build(context)[0]

    def cut(self, context: Context) -> Field:
        return FoundObjects(*self.segment(context), context).cells

    @property
    def has_nuclei(self) -> bool:
        """Whether its objects are cells with a nucleus each."""
        return bool(self.expand or (self.markers and self.markers.are_objects))

    @property
    def uses_stains(self) -> bool:
        """Whether a color image's stains are measured beside its colors."""
        words = [getattr(part, name) for part in parts_of(self) for name in part.named("channel")]
        words += [rule.column for rule in parts_of(self) if isinstance(rule, Rule)]
        is_named = any(str(word).casefold().endswith(stain.casefold()) for word in words for stain in STAINS)
        return is_named or self.relief.is_dark(False)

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
        own = (
            self.replace(**relief.own_chain(context))
            if relief.kind != self.relief.kind and self._has_preset_chain
            else self
        )
        hierarchy, steps = run_chain(partition, own.steps, replace(context, dissimilarity=own.dissimilarity))
        resolved = own.replace(
            channel=context.channel,
            object_size=size,
            mask=mask,
            relief=relief,
            steps=steps,
            markers=markers,
            level=self.level.resolve(hierarchy, context),
            spots=self.spots
            and context.estimate(
                "spots", partial(self.spots.resolve, context, partition.labels), self.spots, partition
            ),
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
            with collecting_notices() if markers and markers.are_objects else nullcontext():  # debris has no nucleus
                return self.keep.apply(partition, hierarchy.lazy_cut(regions=level, markers=placed))

        key: Any = hierarchy, regions, markers, self.keep.replace(drop=())
        found = FoundObjects(resolved, hierarchy, context.cache.get("cuts", key, cut, keep=_KEPT_CUTS), context)
        dimmest = max(0.0, -getattr(self.relief, "sensitivity", 0.0))
        if not (dimmest or self.keep.drop):
            return Segmentation(resolved, hierarchy, found.cut)
        choose = partial(self._chosen, found, dimmest)
        key = found.cut, self.keep.drop, dimmest, (resolved.expand, resolved.spots)
        return Segmentation(resolved, hierarchy, context.cache.get("chosen", key, choose, keep=2))

    def _chosen(self, found: FoundObjects, dimmest: float) -> Cut:
        context, partition, dropped = found.context.on_channel(self.channel), found.hierarchy.partition, []
        if dimmest:
            sums = context.estimate("brightness", lambda: partition.sums(*context.intensity.gray().channels), partition)
            dropped.append(dim_objects(partition, found.cut, sums, dimmest))
        dropped += [found.table()["label"][rule.holds(found.table(), context.table_unit)] for rule in self.keep.drop]
        return without(found.cut, np.concatenate(dropped))

    @property
    def _has_preset_chain(self) -> bool:
        return self.name in PRESETS and (self.steps, self.dissimilarity) == (self.preset(self.name).steps, "pass")

    def _find_basins(self, relief: Relief, context: Context) -> Partition:
        space = context.space
        if space.in_blocks:
            forecast_basins(relief, context, self.connectivity)
        with stage("Computing the relief"):
            heights = relief.compute(context)
            heights = heights if context.mask is None else masked(heights, context.mask.field(context))
            heights, extremes = keep_with_range(space, heights)
        return find_partition(space, heights, extremes, self.connectivity)


class Segmented(Source):
    """The labels that another recipe finds in the same image."""

    kind: Literal["recipe"] = "recipe"
    title = "Another recipe"
    are_objects = True
    also_reads = (Input(name=CORRECTED_NUCLEI),)

    recipe: Recipe = setting(Recipe.preset("nuclei"), "Recipe", "The recipe whose labels to take.")

    def resolve(self, context: Context) -> Self:
        return self.replace(
            recipe=context.on_channel(None).estimate("recipe", partial(self.recipe.resolve, context), self)
        )

    def field(self, context: Context) -> Field:
        if getattr(context.inputs.get(CORRECTED_NUCLEI), "size", 0):
            return Input(name=CORRECTED_NUCLEI).field(context)
        return context.cache.get("sources", (self,), partial(self.recipe.cut, context), keep=KEPT_SOURCES)

    def own_channel(self) -> int | str | None:
        return self.recipe.channel

    def object_size(self) -> float:
        return float(self.recipe.object_size)


class ColorRecipe(ColorClasses, BaseRecipe):
    """How to divide one kind of image into color classes. The settings are those of `segment_colors`."""

    kind: Literal["colors"] = "colors"
    #: Of the classes in tables, from the first on.
    names: tuple[str, ...] = ()

    def segment(self, context: Context) -> ColorSegmentation:
        return self.classify(context)

    def cut(self, context: Context) -> Field:
        return UserField(self.classify(context).labels, context.grid)

    def name_of(self, index: int) -> str:
        return "".join(self.names[index - 1 : index]) or f"class {index}"

    def splitting(self, index: int) -> Recipe:
        """The recipe that finds the separate objects in one class, counted from 1."""
        recipe, mask = Recipe.preset("nuclei", fast=True), ColorClass(**dict(self.classes_only()), index=index)
        return recipe.replace(name=mask.title, unit=self.unit, mask=mask)


AnyRecipe = TypeVar("AnyRecipe", Recipe, ColorRecipe)


def without_markers(recipe: Any, level: Level | None = None) -> Any:
    """With `level`, or else the default one, if markers alone decided."""
    if isinstance(recipe, ColorRecipe):
        return recipe.replace(markers=None, marker_mode="add")
    return recipe.replace(
        markers=None, level=level or Regions() if isinstance(recipe.level, MarkersOnly) else recipe.level
    )


def with_nuclei(recipe: Recipe, channel: int | str | None) -> Recipe:
    """One cell grows from each nucleus of a channel, by default as the `nuclei` preset finds them."""
    nuclei = (
        recipe.markers.recipe
        if isinstance(recipe.markers, Segmented)
        else Recipe.preset("nuclei", fast=is_fast(recipe))
    )
    return recipe.replace(markers=Segmented(recipe=nuclei.replace(channel=channel)), level=MarkersOnly())


def is_fast(recipe: Recipe) -> bool:
    """Whether it has filters where its preset has the network."""
    return recipe.name != "edges" and isinstance(recipe.relief, Filtered)


def expanding(recipe: Recipe, length: float) -> Recipe:
    """Cells as the nuclei of a recipe, expanded. A recipe for a cell stain gives way to that of its nuclei."""
    if length and (isinstance(recipe.markers, Segmented) or recipe.name == "cells"):
        own = recipe.markers if isinstance(recipe.markers, Segmented) else with_nuclei(recipe, recipe.channel).markers
        kept = {name: getattr(recipe, name) for name in ("unit", "mask", "keep", "spots", "positive")}
        recipe = cast(Segmented, own).recipe.replace(**kept)
    return recipe.replace(expand=length)
