"""What a batch does with one image: its time points one by one, and the files that result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal

import numpy as np

from .. import io
from ..blocks import Blocks, BlockSpace, LazyImage
from ..core.feedback import InputError, stage
from ..core.fields import Field
from ..core.grid import Array, Grid, available_memory, require_memory
from ..core.markers import Markers
from ..core.measure import measure_objects
from .destinations import Destination
from .lengths import spacing_in, unit_of, with_unit
from .pipeline import Pipeline
from .recipe import Input, MarkersOnly, Recipe, Regions

ALL_CHANNELS = "all"
#: The peak of a whole recipe in memory, beyond the image.
_BYTES_PER_PIXEL = 28


@dataclass(frozen=True)
class Task:
    """One image, ready to be worked on."""

    image: io.Image
    markers: io.Markers | None
    destination: Destination
    provenance: str
    #: To call when the new labels are about to replace any old ones.
    before_replacing: Callable[[], None]


@dataclass(frozen=True)
class Job(ABC):
    _: KW_ONLY
    #: Write a table: of the objects, or of the color classes.
    table: bool = False
    overlay: bool = False

    @abstractmethod
    def settings(self) -> str:
        """All that decides the labels."""

    @abstractmethod
    def outputs(self) -> list[str]:
        """The kinds of file that it writes."""

    @abstractmethod
    def run(self, task: Task) -> str:
        """Write the outputs, and return a few words on the result."""


@dataclass(frozen=True)
class SegmentJob(Job):
    """Run a recipe.

    Parameters
    ----------
    channel : an index, a name or "all", optional
        In place of the recipe's.
    regions : int, optional
        In place of the recipe's level. Without it, markers that the recipe does not name are the only seeds.
    blocks : Blocks
        An image runs in blocks if it does not fit their memory budget, or if they name a side or a scheduler.
    """

    recipe: Recipe
    _: KW_ONLY
    channel: int | str | None = None
    regions: int | None = None
    strength: bool = False
    blocks: Blocks = field(default_factory=Blocks)

    def settings(self) -> str:
        return f"{self.recipe.to_toml()} {self.channel} {self.regions}"

    def outputs(self) -> list[str]:
        return [
            "labels",
            "recipe",
            *["strength"] * self.strength,
            *["objects"] * self.table,
            *["overlay"] * self.overlay,
        ]

    def run(self, task: Task) -> str:
        image, paths, recipe = task.image, task.destination, self._recipe_for(task)
        blocks = self._blocks_for(task)
        held: dict[int, Pipeline] = {}
        resolved: list[Recipe] = []
        tables: list[dict[str, Array]] = []
        shown: list[Any] = []
        counts: list[int] = []

        def pipeline_at(time: int) -> Pipeline:
            if time not in held:
                held.clear()
                held[time] = _pipeline(task, recipe, time, blocks)
            return held[time]

        def labels_at(time: int) -> Any:
            pipeline = pipeline_at(time)
            resolved.append(with_unit(pipeline.resolve(recipe), unit_of(image.spacing, image.unit)))
            cut = pipeline.cut(recipe)
            counts.append(len(np.setdiff1d(np.append(cut.table, cut.patch[1]), 0)))
            if self.table:
                tables.append(_objects(image, pipeline, recipe, cut))
            labels = _array(pipeline, cut)
            if self.overlay and time == 0:
                shown.append(labels)
            return labels

        def strength_at(time: int) -> Any:
            return _array(pipeline_at(time), pipeline_at(time).hierarchy(recipe).lazy_strength_map())

        writing: dict[str, Any] = {"provenance": task.provenance}
        if blocks is not None:
            space = pipeline_at(0).space
            assert isinstance(space, BlockSpace)
            writing |= {"block": space.block_shape, "map_blocks": space.run_tasks}
        with stage("Writing"):
            io.write_labels(paths["labels"], _frames(task, labels_at), image, **writing)
            if self.strength:
                io.write_strength(paths["strength"], map(strength_at, range(image.frame_count)), image, **writing)
        if tables:
            io.write_table(paths["objects"], _stack(tables, image))
        if shown:
            io.write_overlay(paths["overlay"], image, shown[0], channel=recipe.channel)
        with io.atomic(paths["recipe"]) as draft:
            draft.write_text(_recipe_text(recipe, resolved), "utf-8")
        return f"{sum(counts):,} regions"

    def _recipe_for(self, task: Task) -> Recipe:
        recipe = with_channel(with_unit(self.recipe, None), task.image, self.channel)
        if task.markers is not None and not isinstance(recipe.markers, Input):
            recipe = recipe.replace(markers=Input(name="markers"), level=MarkersOnly())
        return recipe if self.regions is None else recipe.replace(level=Regions(count=self.regions))

    def _blocks_for(self, task: Task) -> Blocks | None:
        image, blocks = task.image, self.blocks
        needed = np.prod(image.spatial_shape, dtype=float) * _BYTES_PER_PIXEL + _frame_bytes(image)
        if blocks.side is None and blocks.scheduler is None and needed < (blocks.memory or available_memory()):
            return None
        if blocks.scratch is None:  # beside the output, since the temporary folder is often small or held in memory
            task.destination.scratch.mkdir(parents=True, exist_ok=True)
            return replace(blocks, scratch=task.destination.scratch)
        return blocks


@dataclass(frozen=True)
class ColorJob(Job):
    """Run `segment_colors`, which has to hold a time point in memory."""

    classes: int | Literal["auto"]
    _: KW_ONLY
    method: Literal["robust", "paper"] = "robust"
    space: Literal["rgb", "lab", "hed"] = "rgb"
    memory: int | None = None

    def settings(self) -> str:
        return f"{self.classes} {self.method} {self.space}"

    def outputs(self) -> list[str]:
        return ["labels", *["classes"] * self.table, *["overlay"] * self.overlay]

    def run(self, task: Task) -> str:
        from ..core.color import color_memory, segment_colors

        image, paths = task.image, task.destination
        needed = color_memory((*image.spatial_shape, image.channel_count), image.data.dtype)
        way_on = "Color classes grow over the whole image, so they cannot run in blocks. Crop it, or allow more memory."
        require_memory(needed, "Color segmentation", way_on, self.memory)
        columns = [f"mean_{name}" for name in _column_names(image)]
        tables: list[dict[str, Array]] = []
        shown: list[Any] = []

        def labels_at(time: int) -> Array:
            array, spacing, channel_axis = image.frame(time)
            options: dict[str, Any] = {"method": self.method, "space": self.space, "has_alpha": False}
            result = segment_colors(array, self.classes, channel_axis=channel_axis, spacing=spacing, **options)
            means = dict(zip(columns, result.colors.T, strict=True))
            tables.append({"class": np.arange(1, result.classes + 1), "share": result.shares, **means})
            if self.overlay and time == 0:
                shown.append(result.labels)
            return result.labels

        io.write_labels(paths["labels"], _frames(task, labels_at), image, provenance=task.provenance)
        if self.table:
            io.write_table(paths["classes"], _stack(tables, image))
        if shown:
            io.write_overlay(paths["overlay"], image, shown[0])
        return f"{len(tables[0]['class'])} classes"


def with_channel(recipe: Recipe, image: io.Image, channel: int | str | None) -> Recipe:
    """The recipe on the channel that the user chose. Without a choice, refuse an image where it is ambiguous."""
    if channel is not None:
        return recipe.replace(channel=None if channel == ALL_CHANNELS else image.channel_index(channel))
    if recipe.channel is None and image.channel_count > 1 and not image.rgb and recipe.relief.kind != "edges":
        raise InputError(
            f"The image has the channels {image.channel_list}. "
            f"Say which one to segment with --channel, or use their mean with --channel {ALL_CHANNELS}."
        )
    return recipe


def _frames(task: Task, labels_at: Callable[[int], Any]) -> Iterator[Any]:
    yield from map(labels_at, range(task.image.frame_count))
    task.before_replacing()


def _frame_bytes(image: io.Image) -> float:
    return float(np.prod(image.spatial_shape, dtype=float)) * image.channel_count * image.data.dtype.itemsize


def _pipeline(task: Task, recipe: Recipe, time: int, blocks: Blocks | None) -> Pipeline:
    array, _, channel_axis = task.image.frame(time)
    spacing, inputs = spacing_in(recipe.unit, task.image), {}
    if task.markers is not None and isinstance(recipe.markers, Input):
        markers = task.markers.at(time)
        inputs[recipe.markers.name] = Markers(*markers) if isinstance(markers, io.Points) else markers
    with stage("Reading"):
        array = np.asarray(array) if blocks is None else array
    return Pipeline(array, spacing=spacing, channel_axis=channel_axis, inputs=inputs, blocks=blocks)


def _array(pipeline: Pipeline, values: Field) -> Any:
    in_blocks = isinstance(pipeline.space, BlockSpace)
    return LazyImage(values, pipeline.grid) if in_blocks else pipeline.space.result(values)


def _column_names(image: io.Image) -> tuple[str, ...]:
    """A distinct name for each channel, also where the file repeats one."""
    names = image.channel_names or tuple(map(str, range(image.channel_count)))
    return names if len(set(names)) == len(names) else tuple(f"{index}_{name}" for index, name in enumerate(names))


def _objects(image: io.Image, pipeline: Pipeline, recipe: Recipe, labels: Field) -> dict[str, Array]:
    names = _column_names(image)
    space = copy(pipeline.space)
    space.grid = Grid.of(image.spatial_shape, image.spacing)  # the table is in the file's unit, not the recipe's
    return measure_objects(
        space,
        labels,
        channels=dict(zip(names if image.channel_count > 1 else ["intensity"], pipeline.channels, strict=True)),
        hierarchy=pipeline.hierarchy(recipe),
        axes=image.spatial_axes,
        origin=image.origin,
    )


def _stack(tables: list[dict[str, Array]], image: io.Image) -> dict[str, Array]:
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    times = np.repeat(np.arange(len(tables)), [len(next(iter(table.values()))) for table in tables])
    return {"time": times, **columns} if image.frame_count > 1 else columns


def _recipe_text(recipe: Recipe, resolved: list[Recipe]) -> str:
    """A recipe that repeats the run. Time points that resolved differently are recorded below it as comments."""
    if len(set(resolved)) == 1:
        return resolved[0].to_toml()
    notes = (f"\nResolved at time point {time}:\n{each.to_toml()}" for time, each in enumerate(resolved))
    return recipe.to_toml() + "".join(f"# {line}".rstrip() + "\n" for line in "".join(notes).splitlines())
