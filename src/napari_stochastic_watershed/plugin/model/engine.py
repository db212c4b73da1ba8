"""The worker thread's side of a segmentation: from a frozen request to arrays that are ready to show."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from ...blocks import Blocks, BlockSpace
from ...core.cuts import Cut
from ...core.feedback import InputError, notify, stage
from ...core.fields import Field
from ...core.grid import Array, available_memory
from ...core.hierarchy import Hierarchy
from ...core.markers import Markers
from ...core.tables import look_up
from ...workflow.corrections import Corrections, Corrector, Scene
from ...workflow.corrections.state import Hold
from ...workflow.pipeline import Pipeline
from ...workflow.recipe import Input, MarkersOnly, Recipe, Regions, Segmented, Strength
from ...workflow.settings import Settings
from ..layers.colors import Palette, neighbors_at_any_level, prepare_wide_labels, touching_basins
from ..layers.marks import Marks
from ..layers.outputs import is_vast
from ..layers.source import Frame, Source
from ..layers.views import CORRECTED, LOCKED, Overview, lazy_pyramid

#: A recipe's peak, the two sets of basins that a pipeline remembers, and the layers.
_BYTES_PER_PIXEL = 48
_LIVE = Input(name="the markers layer")
_NARROW = np.iinfo(np.uint16).max


def input_names(part: Any) -> Iterator[str]:
    """The names of the `Input` sources anywhere in a recipe."""
    if isinstance(part, Input):
        yield part.name
    elif isinstance(part, Settings | tuple):
        for inner in part if isinstance(part, tuple) else dict(part).values():
            yield from input_names(inner)


class Pipelines:
    """Makes a source's pipelines, and keeps the last one that was worked on. Derived hierarchies share it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        needed = source.frame_bytes + _BYTES_PER_PIXEL * math.prod(source.spatial_shape)
        self.in_blocks = needed > available_memory()
        self._kept: tuple[Frame, Pipeline] | None = None

    def at(self, frame: Frame, inputs: Mapping[str, Any], *, keep: bool = True) -> Pipeline:
        if self._kept is not None and self._kept[0] == frame:
            pipeline = self._kept[1]
        else:
            array, spacing, channel_axis = self.source.image(frame, lazy=self.in_blocks).frame()
            blocks = Blocks() if self.in_blocks else None
            if self.in_blocks:
                notify(
                    "The image is too large for memory, so it is kept on disk in blocks"
                    + ", one frame at a time" * bool(frame)
                    + "."
                )
            pipeline = Pipeline(array, spacing=spacing, channel_axis=channel_axis, blocks=blocks)
            if keep:
                self._kept = frame, pipeline
        for name, data in inputs.items():
            pipeline.inputs[name] = (
                data if isinstance(data, Markers) else self.source.frame_of_overlay(data, frame, name)
            )
        return pipeline


class Action(NamedTuple):
    """A correction, if `apply` returns `Corrections`; or else a question, whose answer goes to `answer`."""

    frame: Frame
    apply: Callable[[Scene], Any]
    answer: Callable[[Any], None] = lambda _: None
    failed: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Choices:
    """All that decides the labels of every frame, apart from corrections."""

    pipelines: Pipelines
    recipe: Recipe
    inputs: Mapping[str, Any] = field(compare=False)
    marks: Marks | None
    #: The level to use while the markers that should decide alone are still missing.
    stand_in: Any


@dataclass(eq=False)
class Result:
    choices: Choices
    frame: Frame
    scene: Scene
    #: With a number for every "auto".
    resolved: Recipe
    objects: int
    colormap: Any
    #: The objects whose contours stand out.
    kinds: dict[int, int]
    #: The new contents of the layers "labels", "strength" and "nuclei". What has not changed is left out.
    layers: dict[str, Any]
    #: For each action, its answer or its `InputError`.
    answers: list[Any]

    @property
    def regions(self) -> int:
        """Where the level stands among the hierarchy's cuts, before markers, corrections and filters."""
        hierarchy, level = self.scene.hierarchy, self.resolved.level
        if isinstance(level, Strength) and isinstance(level.value, float):
            return hierarchy.regions_at(level.value)
        count = int(level.count) if isinstance(level, Regions) else self.objects
        return max(hierarchy.min_regions, min(count, hierarchy.max_regions))


class Engine:
    """Remembers what the next request can reuse."""

    def __init__(self) -> None:
        self._corrector: Corrector | None = None
        self._markers: Any = None
        self._colored: tuple[Hierarchy, Array] | None = None
        self._overview: Overview | None = None
        self._palette = Palette()

    def scene(self, choices: Choices, frame: Frame, corrections: Corrections | None, *, live: bool = True) -> Scene:
        pipeline, recipe = choices.pipelines.at(frame, choices.inputs, keep=live), choices.recipe
        markers = choices.marks and choices.marks.in_frame(choices.pipelines.source, frame)
        if markers is not None:
            if not _same_markers(markers, self._markers):  # the same object spares the corrector a new cut
                self._markers = markers
            pipeline.inputs[_LIVE.name], recipe = self._markers, recipe.replace(markers=_LIVE)
        elif recipe.markers is None and isinstance(recipe.level, MarkersOnly):
            recipe = recipe.replace(level=choices.stand_in)
        corrector = self._corrector
        if corrector is None or corrector.pipeline is not pipeline:
            corrector = Corrector(pipeline)
        if live:
            self._corrector = corrector
        return corrector.show(recipe, corrections)

    def run(
        self,
        choices: Choices,
        frame: Frame,
        corrections: Corrections | None,
        *,
        actions: tuple[Action, ...] = (),
        shown: Result | None = None,
        strength: bool = False,
        first_strength: bool = False,
        live: bool = True,
    ) -> Result:
        scene, answers = self.scene(choices, frame, corrections, live=live), []
        for action in actions:
            try:
                answers.append(action.apply(scene))
            except InputError as error:
                answers.append(error.with_traceback(None))
            if isinstance(answers[-1], Corrections):
                scene = scene.corrector.show(scene.recipe, answers[-1])
        # With other choices, the other frames of a series have to go, even if this one stays as it is.
        is_series = bool(frame) and shown is not None and shown.choices != choices
        before = shown.scene if shown is not None and shown.frame == frame else None
        ids, source = scene.ids(), choices.pipelines.source
        largest = int(ids.max(initial=0))
        layers: dict[str, Any] = {}
        if before is None or is_series or before.cut is not scene.cut:
            layers["labels"] = self._labels(source, frame, scene, scene.cut, largest)
        if strength and (first_strength or before is None or before.hierarchy is not scene.hierarchy):
            with stage("Drawing the strength map"):
                layers["strength"] = _image(source, frame, scene, scene.hierarchy.lazy_strength_map())
        seeds = scene.recipe.markers
        if isinstance(seeds, Segmented) and (before is None or before.recipe.markers != seeds):
            nuclei = scene.pipeline.markers(scene.pipeline.resolve(scene.recipe))
            assert isinstance(nuclei, Cut)
            layers["nuclei"] = self._labels(source, frame, scene, nuclei, int(nuclei.table.max()))
        if live:
            only_level_moved = shown is not None and not actions and shown.choices.marks is choices.marks
            only_level_moved &= before is not None and before.recipe.markers == seeds
            self._color(scene, largest, only_level_moved=only_level_moved)
        marks = scene.corrections.edits.marks
        kinds = {mark.label: LOCKED if mark.hold == Hold.LOCKED else CORRECTED for mark in marks if mark.label}
        if len(ids) == 0:
            notify("No objects were found. Check what the image shows, and the object size.")
        resolved, colormap = scene.pipeline.resolve(scene.recipe), self._palette.colormap() if live else None
        return Result(choices, frame, scene, resolved, len(ids), colormap, kinds, layers, answers)

    def _labels(self, source: Source, frame: Frame, scene: Scene, cut: Cut, largest: int) -> Any:
        space = scene.pipeline.space
        import_module("pandas")  # napari's first labels layer would, and freeze the window meanwhile
        if largest > _NARROW or isinstance(space, BlockSpace) or is_vast(source):
            prepare_wide_labels()
        if not isinstance(space, BlockSpace):
            return fill(scene, cut, np.int32 if largest > _NARROW else np.uint16)
        overview = self._overview
        if overview is None or overview.of is not cut.basins:
            with stage("Making an overview"):
                overview = self._overview = Overview(source, space, cut.basins)
        return lazy_pyramid(source, frame, scene.grid, cut, overview)

    def _color(self, scene: Scene, largest: int, *, only_level_moved: bool) -> None:
        hierarchy = scene.hierarchy
        if self._colored is None or self._colored[0] is not hierarchy:
            with stage("Choosing colors"):
                touching = touching_basins(hierarchy)
                self._palette.tell_apart(neighbors_at_any_level(hierarchy, touching), max(hierarchy.max_regions, 1))
            self._colored, only_level_moved = (hierarchy, touching), False
        if not only_level_moved and (scene.recipe.markers is not None or scene.layout is not None):
            apart = scene.cut.take(np.array(scene.corrections.edits.reviewed, np.int64).reshape(-1)).reshape(-1, 2)
            pairs = look_up(scene.cut.table, self._colored[1])
            self._palette.tell_apart(np.vstack([pairs.compress(pairs[:, 0] != pairs[:, 1], axis=0), apart]), largest)


def fill(scene: Scene, values: Field, dtype: Any) -> Array:
    """A field in memory as a new array. napari draws 16-bit labels several times as fast as wider ones."""
    space, out = scene.pipeline.space, np.empty(scene.grid.extent, dtype)
    space.map(lambda tile: values.read_into(space.tiles[tile], out[space.tiles[tile]]))
    return out.reshape(scene.grid.shape)


def _image(source: Source, frame: Frame, scene: Scene, values: Field) -> Any:
    space = scene.pipeline.space
    if isinstance(space, BlockSpace):
        return lazy_pyramid(source, frame, scene.grid, values, Overview(source, space, values))
    return space.result(values)


def _same_markers(first: Any, second: Any) -> bool:
    if isinstance(first, Markers) and isinstance(second, Markers):
        return np.array_equal(first.points, second.points) and np.array_equal(first.labels, second.labels)
    return isinstance(first, np.ndarray) and isinstance(second, np.ndarray) and np.array_equal(first, second)
