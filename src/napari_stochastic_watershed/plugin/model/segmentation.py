"""One hierarchy of one image, with its level, markers, corrections and layers."""

import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from psygnal import Signal

from ...core.feedback import InputError
from ...core.grid import Array
from ...workflow.corrections import Corrections, Scene
from ...workflow.corrections.painting import paint
from ...workflow.recipe import MarkersOnly, Recipe, Regions
from ..layers.marks import Marks
from ..layers.placement import world_units
from ..layers.source import Frame, Source
from .display import Display
from .engine import Action, Choices, Engine, Pipelines, Result, fill, input_names
from .runner import Job, Runner, Status
from .table import object_table


class Segmentation:
    """Lives on the GUI thread. Each change starts a job on a snapshot, and only results that still apply are shown.

    A new level or correction waits for the running job, so that a moving slider gets a steady stream of results. Other
    changes stop it.
    """

    #: A new result, or new settings.
    changed = Signal()
    #: The recipe's hierarchy is another one now.
    rebuilt = Signal()

    def __init__(self, viewer: Any, runner: Runner, name: str, source: Source, recipe: Recipe, status: Status) -> None:
        self.viewer, self.runner, self.name, self.status = viewer, runner, name, status
        self.token = uuid.uuid4().hex
        self.pipelines, self.recipe = Pipelines(source), recipe
        self.inputs: dict[str, Any] = {}
        self.marks: Marks | None = None
        self.corrections: dict[Frame, Corrections] = {}
        self.all_frames, self.with_strength, self.with_contours = False, False, False
        self.display = Display(viewer, name, self.token, self._after_stroke)
        self.engine, self.frame = Engine(), self._frame_in_view()
        self.result: Result | None = None
        #: Whether no dock is open, so that nothing is computed or kept.
        self.asleep = False
        self._stand_in: Any = Regions()
        self._actions: list[Action] = []
        self._strokes = 0
        self._job: Job | None = None
        self._background: list[Job] = []
        self._again = False

    @property
    def source(self) -> Source:
        return self.pipelines.source

    @property
    def is_corrected(self) -> bool:
        return any(map(len, self.corrections.values())) or self.display.labels.strokes != self._strokes

    def choices(self) -> Choices:
        return Choices(self.pipelines, self.recipe, dict(self.inputs), self.marks, self._stand_in)

    def restart(self, pipelines: Pipelines, recipe: Recipe, inputs: dict[str, Any] | None = None) -> None:
        """Go on with other pixels or settings. `inputs` replace the remembered ones; the rest are layers, by name."""
        inputs = dict(self.inputs if inputs is None else inputs)
        for name in set(input_names(recipe)) - set(inputs):
            if name not in self.viewer.layers:
                raise InputError(f"The recipe needs a layer named {name}. Add one, or choose another in the settings.")
            layer = self.viewer.layers[name]
            inputs[name] = (
                layer.data[min(pipelines.source.level, len(layer.data) - 1)] if layer.multiscale else layer.data
            )
        if not pipelines.source.same_grid(self.source):
            self.remove_layers()
            self.corrections, self._actions = {}, []
        elif not pipelines.source.placement.same_as(self.source.placement):
            for output in self.display.outputs:
                output.move(pipelines.source)
        self.pipelines, self.inputs = pipelines, {name: inputs[name] for name in input_names(recipe)}
        self.frame = self._frame_in_view()
        self._set_recipe(recipe)
        self.refresh(interrupt=True)
        self.rebuilt.emit()

    def set_recipe(self, recipe: Recipe) -> None:
        if recipe.replace(level=self.recipe.level, keep=self.recipe.keep) != self.recipe:
            self.restart(self.pipelines, recipe)
        else:
            self._set_recipe(recipe)
            self.refresh()

    def set_marks(self, marks: Marks | None) -> None:
        self.marks = marks
        if marks is None and self.recipe.markers is None and isinstance(self.recipe.level, MarkersOnly):
            self._set_recipe(self.recipe.replace(level=self._stand_in))
        self.refresh()

    def show_strength(self, wanted: bool) -> None:
        self.with_strength = wanted
        if wanted:
            self.display.filled &= {self.frame}
        else:
            self.display.strength.remove()
        self.refresh(interrupt=True)

    def act(self, apply: Callable[[Scene], Any], answer: Callable[[Any], None] = lambda _: None) -> None:
        """Correct the frame in view, or ask about it, after all earlier actions."""
        self._actions.append(Action(self.frame, apply, answer))
        self.refresh()

    def announce(self, *notices: str) -> None:
        """Say something once the labels are up to date, since their arrival would wipe it out."""
        self.act(lambda _: None, lambda _: self.status.say(*notices, *self.status.notices))

    def follow_view(self) -> None:
        if (frame := self._frame_in_view()) != self.frame:
            self.frame = frame
            self.refresh(interrupt=True)

    def refresh(self, *, interrupt: bool = False) -> None:
        self._queue_painting()
        self._again = self._job is not None and not interrupt
        if self._again or self.asleep:
            return
        self.stop()
        frame = self._actions[0].frame if self._actions else self.frame
        actions = tuple(action for action in self._actions if action.frame == frame)
        shown = self.result if self.display.labels.is_shown else None
        options: dict[str, Any] = {"actions": actions, "shown": shown, "strength": self.with_strength}
        options["first_strength"] = self.display.strength.layer is None
        work = partial(self.engine.run, self.choices(), frame, self.corrections.get(frame), **options)
        self._job = self.runner.submit(work, partial(self._arrive, actions), self.status, failed=self._fail)

    def stop(self) -> None:
        for job in filter(None, [self._job, *self._background]):
            job.cancel()
        self._job, self._background = None, []

    def sleep(self) -> None:
        """Free all but the settings and corrections."""
        self.stop()
        self.display.forget_choices()
        self.pipelines, self.engine, self.result, self.asleep = Pipelines(self.source), Engine(), None, True

    def remove_layers(self) -> None:
        """Labels that the user has corrected stay, as a layer of their own."""
        if self.is_corrected:
            self.display.labels.hand_over()
        self.result, self._strokes = None, self.display.labels.strokes
        for output in self.display.outputs:
            output.remove()

    def _set_recipe(self, recipe: Recipe) -> None:
        if not isinstance(recipe.level, MarkersOnly):
            self._stand_in = recipe.level
        self.recipe = recipe
        self.changed.emit()

    def _frame_in_view(self) -> Frame:
        return self.source.frame_at(self.viewer.dims.point, world_units(self.viewer))

    def _fail(self) -> None:
        self._job = None
        self.changed.emit()

    def _arrive(self, actions: tuple[Action, ...], result: Result) -> None:
        self._job, self.corrections[result.frame] = None, result.scene.corrections
        self._actions = [action for action in self._actions if not any(action is done for done in actions)]
        labels = self.display.labels
        for action, answer in zip(actions, result.answers, strict=True):
            if isinstance(answer, InputError):
                self.status.say(error=str(answer))
                action.failed()
        # Strokes that came meanwhile are not in this result; the job that takes them in shows it all.
        painted = labels.strokes != self._strokes or any(action.failed == labels.hand_over for action in self._actions)
        if not (painted and labels.is_shown):
            self._show(result)
        for action, answer in zip(actions, result.answers, strict=True):
            if not isinstance(answer, InputError):
                action.answer(answer)
        if self._job is None and (self._again or self._actions or result.frame != self.frame):
            self.refresh()
        elif self._job is None and self.result is result:
            self._measure(result)
            self._fill_next_frame()

    def _show(self, result: Result) -> None:
        is_new, labels = "labels" in result.layers, self.display.labels
        if is_new and labels.is_shown and len(labels.layer.features):
            labels.layer.features = None
        self.result = result
        # napari takes a while to add a layer, so each new one gets a turn of its own.
        if "strength" in result.layers and self.display.strength.layer is None:
            strength = replace(result, layers={"strength": result.layers.pop("strength")})
            self._later(lambda: self.display.show(strength) if self.result is result else None)
        self.display.show(result)
        if is_new and self.with_contours and self.display.contours.layer is None:
            self._later(lambda: self.display.outline(self.source))
        elif is_new and self.display.contours.is_shown:
            self.display.outline(self.source)
        self.changed.emit()

    def _later(self, show: Callable[[], None]) -> None:
        self.runner.after_drawing(lambda: None if self.asleep else show(), self.status)

    def _measure(self, result: Result) -> None:
        def done(table: dict[str, Array]) -> None:
            if self.result is result and self.display.labels.is_shown:
                self.display.labels.layer.features = {"index": table.pop("label"), **table}

        if not self.pipelines.in_blocks:
            work = partial(object_table, self.source, result.frame, result.scene)
            self._background.append(self.runner.submit(work, done, Status(), background=True))

    def _fill_next_frame(self) -> None:
        def done(result: Result) -> None:
            self.display.show(result, live=False)
            if self.display.contours.is_shown:
                self.display.outline(self.source)
            self._fill_next_frame()

        frame = next((frame for frame in self.source.frames() if frame not in self.display.filled), None)
        if frame is not None and self.all_frames and not self.pipelines.in_blocks:
            options: dict[str, Any] = {"strength": self.with_strength, "live": False}
            work = partial(self.engine.run, self.choices(), frame, self.corrections.get(frame), **options)
            title = f"Frame {len(self.display.filled) + 1} of {self.source.frame_count}"
            self._background.append(self.runner.submit(work, done, self.status, background=True, title=title))

    def _after_stroke(self) -> None:
        self.runner.post(self.refresh)  # napari may not have sent all of the stroke's events yet

    def _queue_painting(self) -> None:
        labels = self.display.labels
        is_painted, self._strokes = labels.strokes != self._strokes and labels.is_shown, labels.strokes
        if is_painted:
            shown = self.result.scene if self.result is not None and self.result.frame == self.frame else None
            canvas = labels.layer.data[self.source.index(self.frame)]
            apply = partial(_painted, canvas, shown, was_blank=self.frame not in self.display.filled)
            self._actions.append(Action(self.frame, apply, failed=labels.hand_over))


def _painted(canvas: Array, shown: Scene | None, scene: Scene, *, was_blank: bool) -> Corrections:
    """The correction that the differences between a layer and the scene that it showed amount to."""
    canvas, shown = np.array(canvas).reshape(-1), shown or scene
    changed = np.flatnonzero(canvas != (0 if was_blank else fill(shown, shown.cut, np.int32).reshape(-1)))
    changed = changed[scene.cut.take(changed) != canvas[changed]]  # an earlier action may have taken them in
    return paint(scene, changed, canvas[changed])
