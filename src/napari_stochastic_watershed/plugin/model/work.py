"""The plugin's model: the work on one image, which owns its recipe, corrections and layers."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, cast
from weakref import WeakSet

import numpy as np
from app_model.types import KeyCode, KeyMod
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.events import Event
from psygnal import Signal

from ...core.cache import Cache
from ...core.feedback import InputError
from ...core.settings import renamed
from ...core.tiles.fields import box_shape
from ...core.tiles.grid import Array
from ...io.stored import UNKNOWN
from ...workflow.corrections.painting import paint
from ...workflow.corrections.scene import Scene
from ...workflow.corrections.state import Corrections, Edits
from ...workflow.recipe import CORRECTED_NUCLEI, Recipe, Segmented
from ...workflow.series import Series
from ...workflow.units import unit_of, with_unit
from ..layers.colors import Palette
from ..layers.image import LayerChoice, LayerImage, layer_lengths
from ..layers.inputs import LayerInput
from ..layers.outputs import user_images
from ..layers.placement import MOVES, Placement, world_units
from ..layers.roles import layer_shape
from .channels import first_choice, on_choice, portable, with_named_layers
from .inputs import CorrectedNuclei, edited_input, read_inputs
from .measured import Measured
from .outputs import Outputs
from .rendering import Rendering, render
from .runner import Job, Runner, Status

#: The key under which the labels layer's metadata names its work, for napari's writer.
TOKEN = "stochastic_watershed_id"
#: Cmd on a Mac, and Ctrl elsewhere.
UNDO, REDO = KeyMod.CtrlCmd | KeyCode.KeyZ, KeyMod.CtrlCmd | KeyMod.Shift | KeyCode.KeyZ


class Work:
    """Lives on the GUI thread. Each change has the runner render a snapshot, a `Series`.

    A new level or correction waits for the rendering under way, so that a moving slider gets a steady stream of
    results. Other changes stop it. Corrections are made on the runner's thread, in the order of the clicks.
    """

    changed = Signal()
    #: The work whose hierarchy it starts from.
    parent: "Work | None" = None

    def __init__(self, viewer: ViewerModel, runner: Runner, role: str, recipe: Any, choice: LayerChoice | None) -> None:
        self.viewer, self.runner, self.role, self.recipe, self.choice = viewer, runner, role, recipe, choice
        self.token, self.status, self.cache = uuid.uuid4().hex, Status(), Cache()
        #: The image as it was last read; None until the work is started.
        self.source: Any = None
        self.inputs: dict[str, Any] = {}
        #: The layers that are wanted beside the labels.
        self.extras: set[str] = set()
        #: The one kind of layer to show, where they would hide each other.
        self.in_front: str | None = None
        self.all_frames = self.is_running = self.is_watched = self.is_teaching = False
        #: The other work of its dock.
        self.siblings: Callable[[], list[Work]] = list
        self.measured, self._quiet, self._nuclei_state = Measured(), Status(), cast(Any, None)
        self._recipe_steps: dict[Edits, tuple[Recipe, Recipe]] = {}
        self.outputs = Outputs(viewer, self._after_stroke if isinstance(recipe, Recipe) else None, {TOKEN: self.token})
        if isinstance(recipe, Recipe):  # napari's own undo would write old labels over new ones
            self.outputs.labels.keys = {UNDO: lambda _: self.undo(), REDO: lambda _: self.redo()}
        self.frame, self._palette = 0, Palette()
        self.result: Rendering | None = None
        #: For each way of reading the layer, so that they come back with it.
        self._corrections: dict[Any, dict[int, Corrections]] = defaultdict(dict)
        self._strokes, self._again, self._images = 0, False, WeakSet(user_images(viewer))
        #: For the successor of a result that was kept.
        self.starts_on_change: Callable[[], None] | None = None
        self._saved: set[Edits] = set()
        self._job: Job | None = None
        self._background: list[Job] = []

    @property
    def corrections(self) -> dict[int, Corrections]:
        return self._corrections[self.source and self.source.grid]

    @property
    def correction_count(self) -> int:
        return sum(map(len, list(self.corrections.values())))

    @property
    def name(self) -> str:
        """The image's, and for the hierarchy docks, the settings."""
        name, recipe = self.choice.layer.name if self.choice else "", self.recipe
        return f"{recipe.relief.summary()}, {recipe.dissimilarity} ({name})" if self.role == "hierarchy" else name

    @property
    def unit(self) -> str | None:
        """Of the recipe's lengths."""
        return self.recipe.unit

    @property
    def resolved(self) -> Any:
        """The recipe with a number for every "auto", if those are known."""
        return self.result and self.result.scene.resolved

    @property
    def nuclei_work(self) -> "Work | None":
        """That on the layer from whose nuclei its cells grow."""
        name = self.recipe.markers.recipe.channel if isinstance(self.recipe.markers, Segmented) else None
        others = (own for own in self.siblings() if own is not self and own.source and not own.recipe.markers)
        return next((own for own in others if name is not None and own.choice and own.choice.layer.name == name), None)

    @property
    def is_unsaved(self) -> bool:
        return any(len(own) and own.edits not in self._saved for own in list(self.corrections.values()))

    def mark_saved(self, corrections: Mapping[int, Corrections]) -> None:
        self._saved = {own.edits for own in corrections.values()}
        self.changed.emit()

    def follows(self, other: "Work") -> bool:
        return other is self

    def detach(self) -> None:
        """Go on alone, with the settings of the moment."""

    def whole_recipe(self) -> Any:
        """As it runs and is saved."""
        return portable(self.recipe, self.choice)

    def series(self) -> Series:
        self._queue_painting()
        options = {"inputs": dict(self.inputs), "corrections": self.corrections, "cache": self.cache}
        return self.source.series(self.whole_recipe(), **options)

    def read(self) -> LayerImage:
        """The pixels as they are now."""
        if self.choice is None:
            hint = "Open one, or try File > Open Sample > Stochastic Watershed."
            if any(isinstance(layer, Labels) for layer in self.viewer.layers):
                hint = "If napari has opened it as labels, right-click it and choose Convert to Image."
            raise InputError(f"There is no image. {hint}")
        self.choice = with_named_layers(self.choice, self.recipe, user_images(self.viewer))
        return LayerImage(self.choice)

    def start(self) -> None:
        self.use(self.read())
        for layer, event in product(self.source.choice.channels, ("data", *MOVES)):
            layer.events[event].connect(self._image_changed)

    def use(self, source: LayerImage) -> None:
        self._queue_painting()
        if self.source is not None and source.grid != self.source.grid:
            self.stop()
            self.outputs.remove()
        for output in self.outputs:
            if output.is_shown and not Placement.of(output.layer).same_as(source.placement):
                source.placement.apply_to(output.layer)
        self.source, self.is_running, self.starts_on_change = source, True, None
        self.frame = self._frame_at(self.viewer.dims.point)
        self._read_inputs()
        self.refresh(interrupt=True)

    def change(self, recipe: Any = None, choice: LayerChoice | None = None) -> None:
        """Go on with other settings, or another way of reading the layer. Lengths are in the recipe's own unit."""
        former, former_choice, recipe = self.recipe, self.choice, recipe or self.recipe
        self.choice = choice or self.choice
        self.choice = self.choice and with_named_layers(self.choice, recipe, user_images(self.viewer))
        self.recipe = with_unit(
            recipe, unit_of(layer_lengths(self.choice.layer, self.choice.roles)) if self.choice else None
        )
        try:
            if self.is_running and self.choice != former_choice and UNKNOWN not in getattr(self.choice, "roles", ""):
                self.start()
            elif not self.is_running and self.starts_on_change:
                self.starts_on_change()
            elif self.is_running:
                self._read_inputs()
                cut_only = {
                    name: getattr(former, name) for name in ("level", "keep", "positive") if hasattr(former, name)
                }
                self.refresh(interrupt=self.recipe.replace(**cut_only) != former)
                if cut_only.get("positive") != getattr(self.recipe, "positive", None):
                    self.color_by(self.measured.color_by)
        finally:
            self.changed.emit()

    def take_over(self, choice: LayerChoice, series: Series) -> None:
        """Be ready to start from saved work. Corrections that it replaces can be brought back by undoing."""
        self.stop()
        self.choice, self.recipe = choice, on_choice(series.recipe, choice, all_together=True)
        self.inputs, own = dict(series.inputs), self._corrections[self.read().grid]
        for frame in {*own, *series.corrections}:
            saved = series.corrections.get(frame, Corrections())
            own[frame] = own[frame].then(saved.edits) if own.get(frame) else saved

    def bring_to_front(self, kind: str) -> None:
        if self.in_front is not None:
            self.in_front = kind
            for own, output in self.outputs.by_kind.items():
                output.reveal(own == kind)
            self.changed.emit()

    def show(self, kind: str, wanted: bool) -> None:
        """Add or remove one of the extra layers."""
        self.extras = self.extras | {kind} if wanted else self.extras - {kind}
        self.outputs.filled &= {self.frame}
        self.refresh(interrupt=True)

    def act(
        self, apply: Callable[[Scene], Any], answer: Callable[[Any], None] = lambda _: None, **options: Any
    ) -> None:
        """Correct the frame in view, if `apply` returns `Corrections`, or else ask about it."""
        with self.status.reporting():
            self._submit_action(self.series(), self.frame, apply, answer, **options)
            self.refresh()

    def color_by(self, column: str | None) -> None:
        """Color the objects by a column of their table."""
        self.measured.color_by = column
        if self.result is not None:
            self.outputs.recolor(self.result, self.measured.colormap(self.recipe.positive))
        self.changed.emit()

    def change_undoably(self, recipe: Recipe) -> None:
        """As one more step of the frame's corrections, whose undo brings the former recipe back."""
        own = self.corrections.get(self.frame, Corrections())
        self.corrections[self.frame] = own.then(step := replace(own.edits))
        self._recipe_steps[step] = self.recipe, recipe
        self.change(recipe)

    def undo(self) -> None:
        def step_back(scene: Scene) -> Corrections:
            self._take_step(scene.corrections.edits if scene.corrections.can_undo else None, 0)
            return scene.corrections.undo()

        self.act(step_back)

    def redo(self) -> None:
        def step_on(scene: Scene) -> Corrections:
            self._take_step(next(iter(scene.corrections.future), None), 1)
            return scene.corrections.redo()

        self.act(step_on)

    def _take_step(self, step: Edits | None, side: int) -> None:
        """From the runner's thread. The status stays busy until the recipe is changed."""
        if step is not None and step in self._recipe_steps:
            self.runner.post(partial(self.change, self._recipe_steps[step][side]))

    def follow_view(self) -> None:
        if self.is_running and self.is_watched and (frame := self._frame_at(self.viewer.dims.point)) != self.frame:
            self.frame = frame
            self.refresh(interrupt=True)

    def refresh(self, *, interrupt: bool = False) -> None:
        if not self.is_running:
            return
        series = self.series()
        self._again = self._job is not None and not interrupt
        if self._again:
            return
        self._cancel_jobs()
        settings, result = (self.source, series.recipe, tuple(self.inputs.values())), self.result
        shown = dict(result.fields) if result and result.frame == self.frame else {}
        shown = {kind: own for kind, own in shown.items() if self.outputs.by_kind[kind].is_shown}
        if settings != self.outputs.settings and self.source.frame_count > 1:  # the other frames have to go
            shown.pop("labels", None)
        work = partial(render, self.source, series, self.frame, self.extras - {"contours"}, shown, self._palette)
        self._job = self.runner.submit(
            work, partial(self._arrive, settings, self._strokes), self.status, failed=self._fail
        )

    def release(self) -> None:
        """Free all but the settings, corrections and layers."""
        self._cancel_jobs()
        self.cache, self.result, self.measured = Cache(), None, Measured(color_by=self.measured.color_by)

    def stop(self) -> None:
        self.is_running = False
        self.release()

    def follow_names(self) -> None:
        """The recipe goes on with layers that were renamed."""
        names = {name: own.layer.name for name, own in self.inputs.items() if isinstance(own, LayerInput)}
        self.inputs = {names.get(name, name): own for name, own in self.inputs.items()}
        self.recipe = renamed(self.recipe, names, "input")
        if self.source is not None and self.choice and self.source.channel_names != self.choice.channel_names:
            layers = dict(zip(self.source.channel_names, self.source.choice.channel_names, strict=True))
            self.recipe = renamed(self.recipe, layers, "channel")
            self._image_changed()

    def follow_layers(self) -> None:
        """Before the start: napari adds the channels of an image one by one."""
        assert self.choice is not None
        images, (former, self._images) = user_images(self.viewer), (self._images, WeakSet(user_images(self.viewer)))
        new = [layer for layer in first_choice(self.choice.layer, self.viewer).channels if layer not in former]
        choice = with_named_layers(replace(self.choice, channels=(*self.choice.channels, *new)), self.recipe, images)
        self.choice, self.recipe = choice, on_choice(self.recipe, choice, all_together=True)

    def _cancel_jobs(self) -> None:
        for job in filter(None, [self._job, *self._background]):
            job.cancel()
        self._job, self._background = None, []

    def _frame_at(self, point: Sequence[float]) -> int:
        return self.source.frame_at(point, world_units(self.viewer))

    def _read_inputs(self) -> None:
        if (nuclei := self.nuclei_work) is not None and nuclei.source.grid == self.source.grid:
            state = nuclei.recipe, dict(nuclei.corrections)
            if state != self._nuclei_state:
                own = nuclei.recipe.replace(expand=0, spots=None, positive=None)
                self._nuclei_state, self.recipe = state, self.recipe.replace(markers=Segmented(recipe=own))
                self.recipe = with_unit(self.recipe, nuclei.unit)
                self.inputs[CORRECTED_NUCLEI] = CorrectedNuclei(nuclei.series())
        self.inputs = read_inputs(self.viewer, self.source, self.whole_recipe(), self.inputs, self._input_changed)

    def _input_changed(self, event: Event) -> None:
        if (new := edited_input(self.viewer, self.inputs.get(event.source.name), event)) is not None:
            self.inputs[new.name] = new
            with self.status.reporting():
                self.change()

    def _image_changed(self, event: Event | None = None) -> None:
        if not (self.is_running and self.choice) or (event and event.source not in self.choice.channels):
            return
        shape = layer_shape(self.choice.layer, min(self.choice.level, len(self.choice.layer.level_shapes) - 1))
        if self.correction_count and shape != box_shape(self.source.box):
            self.outputs.labels.hand_over()  # no way of reading the layer brings these back
        try:
            self.start()
        except InputError as error:  # its results would be out of date
            self.stop()
            self.outputs.remove()
            self.status.say(error=str(error))
        self.changed.emit()

    def _submit_action(
        self, series: Series, frame: int, apply: Callable[[Scene], Any], answer: Any, **options: Any
    ) -> None:
        corrections = self.corrections

        def act() -> Any:
            if isinstance(outcome := apply(series.scene(frame)), Corrections):
                corrections[frame] = outcome
            return outcome

        def done(outcome: Any) -> None:
            answer(outcome)
            if not self.is_running:  # no result will tell of it
                self.changed.emit()

        self.runner.submit(act, done, self.status, lasting=True, **options)

    def _fail(self) -> None:
        self._job = None
        if self._again and self.status.error:  # a later change may have put it right
            self.refresh()
        self.changed.emit()

    def _arrive(self, settings: Any, strokes: int, result: Rendering) -> None:
        self._job = None
        # Strokes that came meanwhile are not in this result; the job that takes them in shows it all.
        if strokes == self.outputs.labels.strokes or not self.outputs.labels.is_shown:
            self._show(settings, result)
        if self._again:
            self.refresh()
        elif not self.is_watched:
            self.release()
        elif self._job is None and self.result is result:
            self._measure(result)
            self._fill_next_frame()

    def _show(self, settings: Any, result: Rendering) -> None:
        outputs, is_new, self.result = self.outputs, "labels" in result.layers, result
        if is_new and outputs.labels.is_shown:
            outputs.labels.show_table(result.frame, None)
        outputs.call(self.name)
        for kind in outputs.by_kind.keys() - result.fields.keys() - self.extras:
            outputs.by_kind[kind].remove()
        # napari takes a while to add a layer, so each new one gets a turn of its own.
        later = [kind for kind in list(result.fields)[1:] if not outputs.by_kind[kind].is_shown]
        outputs.show(result, settings, [kind for kind in result.fields if kind not in later])
        for kind in later:
            self._later(result, partial(outputs.show, result, settings, [kind]))
        if "contours" in self.extras and outputs.contours.layer is None:
            self._later(result, partial(outputs.outline, result))
        elif is_new and outputs.contours.is_shown:
            outputs.outline(result)
        self.changed.emit()

    def _later(self, result: Rendering, show: Callable[[], None]) -> None:
        self.runner.after_drawing(lambda: show() if self.result is result else None, self.status)

    def _measure(self, result: Rendering) -> None:
        def done(measured: Measured) -> None:
            if self.result is result and self.outputs.labels.is_shown:
                self.outputs.labels.show_table(result.frame, measured.shown)
                self.measured, color_by = measured, self.measured.color_by
                self.color_by(color_by)

        if not self.source.in_blocks and isinstance(result.scene, Scene):
            self._background.append(
                self.runner.submit(partial(Measured.of, result), done, self._quiet, background=True)
            )

    def _fill_next_frame(self) -> None:
        def done(result: Rendering) -> None:
            self.outputs.show(result, self.outputs.settings, list(result.fields))
            if self.outputs.contours.is_shown and self.result is not None:
                self.outputs.outline(self.result)
            self._fill_next_frame()

        source, filled = self.source, self.outputs.filled
        if self.all_frames and not source.in_blocks and len(filled) < source.frame_count:
            frame = next(frame for frame in range(source.frame_count) if frame not in filled)
            work = partial(render, source, self.series(), frame, self.extras - {"contours"}, {}, None)
            title = f"Frame {len(filled) + 1} of {source.frame_count}"
            self._background.append(self.runner.submit(work, done, self.status, background=True, title=title))

    def _after_stroke(self) -> None:
        self.frame = self._frame_at(self.viewer.dims.point)
        self.runner.post(self.refresh)  # napari may not have sent all of the stroke's events yet

    def _queue_painting(self) -> None:
        labels = self.outputs.labels
        is_painted, self._strokes = labels.strokes != self._strokes and labels.is_shown, labels.strokes
        if is_painted:
            frame = self._frame_at(labels.painted_at)
            shown = self.result.scene if self.result is not None and self.result.frame == frame else None
            canvas, was_blank = labels.layer.data[self.source.index(frame)], frame not in self.outputs.filled
            apply = partial(_painted, canvas, shown, was_blank=was_blank)
            self._submit_action(self.series(), frame, apply, lambda _: None, failed=labels.hand_over)


def _painted(canvas: Array, shown: Scene | None, scene: Scene, *, was_blank: bool) -> Corrections:
    """The correction that the differences between a layer and the scene that it showed amount to."""
    canvas = np.array(canvas).reshape(-1)
    changed = np.flatnonzero(canvas != (0 if was_blank else (shown or scene).labels().reshape(-1)))
    changed = changed[scene.cut.take(changed) != canvas[changed]]  # an earlier action may have taken them in
    return paint(scene, changed, canvas[changed])
