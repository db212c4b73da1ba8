"""An image's frames under one recipe: the one owner of their labels, table and files."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import io
from ..blocks.driver import Blocks, BlockSpace
from ..core.cache import Cache
from ..core.color.segment import color_memory
from ..core.feedback import InputError, report, stage
from ..core.memory import available_memory, require_memory
from ..core.tiles.fields import Field
from ..core.tiles.grid import Array, Spacing
from ..core.tiles.lazy import LazyImage
from ..core.tiles.space import Space
from ..io.lazy import Stack
from ..io.overlays import overlay
from .classes import ClassScene
from .corrections.scene import Corrector, Scene
from .corrections.state import Corrections
from .pipeline import Pipeline
from .recipe import BaseRecipe, ColorRecipe, Recipe
from .units import spacing_in, unit_of, with_unit

#: The peak of a whole recipe in memory, beyond the image.
RECIPE_BYTES_PER_PIXEL = 28

Table = dict[str, Array]
OUTPUTS = ("labels", "nuclei", "strength", "table", "overlay", "recipe")


def exceeds_memory(image: io.Image, bytes_per_pixel: int, budget: int | None = None) -> bool:
    """Whether one time point needs more than the budget, or than is free."""
    needed = math.prod(image.spatial_shape) * (bytes_per_pixel + image.channel_count * image.data.dtype.itemsize)
    return needed >= (budget or available_memory())


@dataclass(frozen=True, eq=False)
class Series:
    """Python, the command and the docks all get their results here. Frames are counted from 0.

    Parameters
    ----------
    image : io.Image
        Its spacing is converted to the recipe's unit. Tables and files are in the image's own.
    inputs : mapping, optional
        For each `Input` source an array or `Markers`, or a function that gives them for a frame.
    corrections : mapping, optional
        From a frame to its `Corrections`.
    by_plane : bool
        Each plane of a stack is a frame of its own.
    blocks : Blocks, optional
        Frames run in blocks if they do not fit its memory budget, or if it names a side or a scheduler.
    """

    image: io.Image
    recipe: Recipe | ColorRecipe
    _: KW_ONLY
    inputs: Mapping[str, Any] = field(default_factory=dict)
    corrections: Mapping[int, Corrections] = field(default_factory=dict)
    by_plane: bool = False
    blocks: Blocks = field(default_factory=Blocks)
    #: In place of the choice by `blocks`.
    in_blocks: bool | None = None
    #: The table's columns for the frames, with their lengths, where the image's time stands for several axes.
    frame_columns: Mapping[str, int] | None = None
    #: As `measure_objects` takes them.
    directions: Array | None = None
    #: Holds the pipeline of the frame last asked for. Copies made by `replace` share it.
    cache: Cache = field(default_factory=Cache, repr=False)

    def __len__(self) -> int:
        return self.image.frame_count * self._planes

    @property
    def _planes(self) -> int:
        return self.image.length("z") if self.by_plane else 1

    def frame(self, number: int) -> io.Image:
        if not 0 <= number < len(self):
            raise InputError(f"There is no frame {number}: the image has 0 to {len(self) - 1}.")
        image = self.image.at("t", number // self._planes)
        return image.at("z", number % self._planes) if self.by_plane else image

    def scene(self, number: int = 0, *, keep: bool = True) -> Any:
        """A frame's `Scene`, or `ClassScene`. Unless `keep`, it does not displace the frame that is remembered."""
        pipeline, recipe = self.pipeline(number, keep=keep), self.recipe
        if isinstance(recipe, ColorRecipe):
            return ClassScene(pipeline, recipe, pipeline.resolve(recipe), pipeline.segment(recipe))
        return Corrector(pipeline).show(recipe, self.corrections.get(number))

    def pipeline(self, number: int, *, keep: bool = True) -> Pipeline:
        key = self.image, number, spacing_in(self.recipe.unit, self.frame(number))
        read = partial(self._read, *key[1:])
        pipeline = self.cache.get("frames", key, read) if keep or self.cache.holds("frames", key) else read()
        for name, given in self.inputs.items():
            if callable(given):
                given = pipeline.cache.get(f"input {name}", (given,), partial(_read_only, given, number))
            pipeline.inputs[name] = given
        return pipeline

    def labels(self, kind: str = "labels") -> Array:
        """The "labels" or "nuclei" of all frames, in the image's shape without its channels, and with time first."""
        scenes = (self.scene(number, keep=False) for number in range(len(self)))
        frames = [np.asarray(_array(scene, _image(scene, kind))) for scene in scenes]
        return np.reshape(frames, (-1,) * ("t" in self.image.axes) + self.image.spatial_shape)

    def table(self) -> Table:
        """A row for each object, or color class, of each frame."""
        return _joined([self.table_of(self.scene(number, keep=False), number) for number in range(len(self))])

    def table_of(self, scene: Scene | ClassScene, number: int) -> Table:
        image, table = self.frame(number), scene.table()
        lengths = self.frame_columns or {"time": self.image.frame_count, "plane": self._planes}
        place, rows = zip(lengths, np.unravel_index(number, [*lengths.values()]), strict=True), len(scene.ids())
        frame = {name: np.full(rows, index) for name, index in place if lengths[name] > 1}
        return frame | table | {"unit": np.full(rows, unit_of(image) or "unnamed")}

    def write(
        self,
        *,
        provenance: str | None = None,
        before_replacing: Callable[[], None] = lambda: None,
        afterwards: Callable[[Table, int, Callable[[int], Array]], None] | None = None,
        **paths: Path | str,
    ) -> int:
        """Write any of the `OUTPUTS` in one pass, and count the objects.

        `afterwards` gets the table, that count, and a function that gives the overlay with at most a side's pixels.
        """
        if unknown := paths.keys() - {*OUTPUTS}:
            raise InputError(f"There is no output {min(unknown)!r}. Use one of {', '.join(OUTPUTS)}.")
        tables, resolved, objects, shown = [], [], 0, None
        with stage("Writing"), ExitStack() as files:
            writers: dict[str, Callable[[Any], None]] = {}
            for number in range(len(self)):
                scene = self.scene(number, keep=False)
                for kind in (
                    kind for kind in ("strength", "nuclei", "labels") if kind in paths
                ):  # labels then close first
                    if kind not in writers:
                        file = self._file(paths[kind], kind, scene.pipeline.space, provenance)
                        writers[kind] = self._by_time(files.enter_context(file))
                    writers[kind](_array(scene, _image(scene, kind)))
                if (afterwards or "overlay" in paths) and number == self._planes // 2:
                    channel = getattr(scene.resolved, "channel", None)
                    shown = (
                        self.frame(number),
                        _array(scene, _image(scene, "labels")),
                        channel if isinstance(channel, int) else None,
                    )
                tables += [self.table_of(scene, number)] if afterwards or "table" in paths else []
                resolved.append(with_unit(scene.resolved, unit_of(self.image)))
                objects += len(scene.ids())
                del scene  # so that it is not held while the next is computed
                report((number + 1) / len(self))
            before_replacing()
        if "table" in paths:
            io.write_table(paths["table"], _joined(tables))
        if shown and "overlay" in paths:
            io.write_overlay(paths["overlay"], *shown[:2], channel=shown[2])
        if "recipe" in paths:
            with io.atomic(paths["recipe"]) as draft:
                draft.write_text(_recipe_text(self.recipe, resolved), "utf-8")
        if shown and afterwards:
            afterwards(_joined(tables), objects, partial(overlay, *shown[:2], channel=shown[2]))
        return objects

    def _read(self, number: int, spacing: Spacing) -> Pipeline:
        image, blocks, in_blocks = self.frame(number), self.blocks, self.in_blocks
        if isinstance(self.recipe, ColorRecipe):
            needed, in_blocks = color_memory((*image.spatial_shape, image.channel_count), image.data.dtype), False
            way_on = "Color classes grow over the whole image, so they cannot run in blocks. Crop it, or allow more."
            require_memory(needed, "Color segmentation", way_on, blocks.memory)
        elif in_blocks is None:
            in_blocks = bool(blocks.side or blocks.scheduler) or exceeds_memory(
                image, RECIPE_BYTES_PER_PIXEL, blocks.memory
            )
        array, _, channel_axis = image.frame()
        with stage("Reading the image"):
            array = array if in_blocks else np.asarray(array)
        options: dict[str, Any] = {"channel_names": image.channel_names, "blocks": blocks if in_blocks else None}
        pipeline = Pipeline(array, spacing=spacing, channel_axis=channel_axis, opacity=image.alpha, **options)
        pipeline.placement = {
            "axes": image.spatial_axes,
            "spacing": image.spacing or 1.0,
            "origin": image.origin,
            "directions": self.directions,
        }
        return pipeline

    def _file(self, path: Path | str, kind: str, space: Space, provenance: str | None) -> Any:
        options: dict[str, Any] = {"provenance": provenance}
        if isinstance(space, BlockSpace) and not self.by_plane:
            options |= {"block": space.block_shape, "map_blocks": space.run_tasks}
        return io.output_file(path, self.image, np.float32 if kind == "strength" else np.uint32, **options)

    def _by_time(self, write: Callable[[Any], None]) -> Callable[[Any], None]:
        """A file takes whole time points, so single planes wait for their stack."""
        planes: list[Any] = []

        def gather(plane: Any) -> None:
            planes.append(plane)
            if len(planes) == self._planes:
                write(Stack(planes.__getitem__, len(planes)))
                planes.clear()

        return gather if self.by_plane else write


def _read_only(read: Callable[[int], Any], number: int) -> Any:
    """Which spares the pipeline a checksum with each move of a slider."""
    if isinstance(value := read(number), np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def _image(scene: Any, kind: str) -> Field:
    if kind == "strength":
        return scene.hierarchy.lazy_strength_map()
    if kind not in (results := scene.results()):
        raise InputError(f"The recipe gives no {kind}. Name a channel of nuclei, or expand the objects into cells.")
    return results[kind]


def _array(scene: Scene | ClassScene, values: Field) -> Any:
    space = scene.pipeline.space
    return LazyImage(values, space.grid) if space.in_blocks else space.result(values)


def _joined(tables: list[Table]) -> Table:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _recipe_text(recipe: BaseRecipe, resolved: Sequence[BaseRecipe]) -> str:
    """A recipe that repeats the run. Frames that resolved differently follow as comments, without taught weights."""
    if len(set(resolved)) == 1:
        return resolved[0].to_toml()
    notes = (f"\nResolved at time point {time}:\n{each.to_toml({})}" for time, each in enumerate(resolved))
    return recipe.to_toml() + "".join(f"# {line}".rstrip() + "\n" for line in "".join(notes).splitlines())
