"""Segment: from an image to corrected, measured objects, in one dock."""

from functools import partial
from typing import Any

from magicgui.widgets import CheckBox

from ...core.feedback import InputError
from ...workflow.corrections import warm_up
from ...workflow.lengths import PIXEL, with_unit
from ...workflow.recipe import Keep, Recipe
from ...workflow.saved_work import SavedWork
from ..layers.placement import world_units
from ..layers.roles import FRAMES, UNKNOWN, is_bright_field
from ..layers.source import Source
from ..model.keys import Shortcuts
from ..model.preview import Rectangle, carried_over
from ..model.runner import Runner, Status
from ..model.segmentation import Segmentation
from ..model.work import Resumed
from ..panels.basics import Rows, Section, button, choice, row
from ..panels.batch import BatchPanel
from ..panels.corrections import CorrectionsPanel
from ..panels.cut import CutPanel
from ..panels.examples import ExamplesPanel
from ..panels.form import Form
from ..panels.source import SourcePanel
from ..panels.storage import StoragePanel
from ..panels.subject import SubjectPanel, own_level
from .dock import SCOPES, HierarchyDock

ROLE, _PREVIEW = "", "preview"


class SegmentWidget(HierarchyDock):
    """The recipe stays as other images are chosen; one that is segmented already brings its own back."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        #: Until the user changes it, the recipe follows what the image looks like.
        self.recipe = self._guess = Recipe.preset("nuclei")
        self._own_level = self.recipe.level
        self._rectangle: Rectangle | None = None
        self._shown: Any = None
        self._is_warm = False
        #: The unit of the recipe's lengths: that of the last layer shown.
        self._unit: str | None = None
        self.source = SourcePanel(self.workspace, self.status)
        self.subject = SubjectPanel(self.workspace, self.source, self.context, self.set_recipe, self._rerun)
        self._scope = Rows()
        tip = "Other frames are segmented as you go to them, or all of them in the background."
        self.scope = self._scope.add("Run on", choice(SCOPES, self._choose_scope), tip)
        self.run_button = button("Segment", "Find the objects. Later changes apply at once.", self.run, main=True)
        self.preview = button(
            "Preview area", "Draw a rectangle to try the settings on a part of the image.", self._toggle_preview
        )
        self.preview.setCheckable(True)
        self.cut, self.corrections = CutPanel(lambda: self._own_level), CorrectionsPanel()
        self.examples = ExamplesPanel(self.workspace, self.status, self.corrections, self.use_recipe)
        self.keep = Form(Keep, self.context, lambda keep: self.set_recipe(self.recipe.replace(keep=keep)))
        self.advanced = Form(
            Recipe, self.context, self.set_recipe, hidden=("name", "unit", "channel", "object_size", "level", "keep")
        )
        self.strength = CheckBox(text="Show the strength map", tooltip="A layer with the strength of every contour.")
        self.storage, self.batch = (
            StoragePanel(self),
            BatchPanel(Runner(self.workspace.runner.post), self._batch_settings),
        )
        folded: dict[str, list[Any]] = {
            "Use my points and labels": [self.examples],
            "Drop objects": [self.keep],
            "Save and open": [self.storage],
            "Run on a folder": [self.batch],
            "Advanced": [self.advanced, self.strength],
        }
        self.sections = {title: Section(title, *parts) for title, parts in folded.items()}
        actions = row(self.run_button, self.preview)
        self.lay_out(
            self.source, self.subject, self._scope, actions, self.cut, self.corrections, *self.sections.values()
        )
        keys = {",": partial(self.cut.step, -1), ".": partial(self.cut.step, 1)}
        self.shortcuts = Shortcuts(self.corrections.keys() | keys)
        self.source.switched.connect(self._switch)
        self.source.calibrated.connect(lambda: self.set_recipe(self.source.calibration().convert(self.recipe, PIXEL)))
        self.source.edited.connect(lambda: self._rerun(self.recipe))
        self.strength.native.clicked.connect(lambda: self._show_strength())
        for event in "inserted", "removed":
            self.viewer.layers.events[event].connect(self._layers_changed)
        self.destroyed.connect(lambda *_, status=self.batch.status: status.abandon())
        self.start()
        self._switch()
        self.workspace.runner.post(self.storage.look_for_opened_work)

    def run(self) -> None:
        """Segment the whole image."""
        self._end_preview()
        self._rerun(self.recipe, start=True)

    def set_recipe(self, recipe: Recipe) -> None:
        with self.status.reporting():
            if self.segmentation is not None:
                self.segmentation.set_recipe(recipe)
            if recipe.name != self.recipe.name:
                self._own_level = own_level(recipe)
            self.recipe = recipe
        self.sync()

    def use_recipe(self, recipe: Recipe) -> None:
        """One from a file or a fit, which may name other channels and units."""
        if self.source.layer is None:
            recipe, self._unit = recipe.replace(unit=None), recipe.unit
        else:
            recipe = self.source.calibration().convert(recipe, recipe.unit)
        channels = self.source.siblings() if self.source.layer else []
        if recipe.channel is not None and recipe.channel < len(channels) > 1:
            self.source.layers.choose(channels[recipe.channel])
        self.source.show_channel(recipe.channel)
        self.subject.find_nuclei(recipe, channels)
        self._rerun(recipe)
        self._own_level = recipe.level

    def portable_recipe(self) -> Recipe:
        """For a file or a batch: with its channels and unit."""
        recipe = with_unit(self.recipe, self._unit)
        if self.source.layer is None or UNKNOWN in self.source.roles:
            return recipe
        return self.subject.fitted_to(self.source.source(self.subject.channels()), recipe)

    def go_on_with(self, resumed: Resumed, work: SavedWork) -> None:
        self._end_preview()
        source = resumed.pipelines.source
        if (former := self.workspace.find(ROLE, source.layer)) is not None:
            self.workspace.close(former, remove_layers=True)
        corner = source.placement.to_world(
            source.in_result(resumed.frame, [[0] * len(source.space_axes)]), world_units(self.viewer)
        )
        for axis in source.frame_axes:
            self.viewer.dims.set_point(self.viewer.dims.ndim - len(source.shape) + axis, corner[0, axis])
        self.scope.value = bool(work.view.get("all_frames"))
        segmentation = self.segment(ROLE, source, resumed.recipe, dict(work.inputs))
        segmentation.corrections = resumed.corrections
        segmentation.restart(resumed.pipelines, resumed.recipe)

    def segment(self, role: str, source: Source, recipe: Recipe, inputs: dict[str, Any] | None = None) -> Segmentation:
        if inputs is None and (former := self.workspace.find(ROLE, source.layer)) is not None:
            # Layers are read anew. What is in none, such as a color class or a part of saved work, stays.
            inputs = {name: data for name, data in former.inputs.items() if name not in self.viewer.layers}
        show = {"contours": True, "strength": self.strength.value, "all_frames": self.scope.value}
        segmentation = self.workspace.segment(role, source, recipe, self.status, inputs, **show)
        self.source.layers.choose(source.layer)
        return segmentation

    def wanted(self) -> Segmentation | None:
        return self.workspace.find(_PREVIEW if self._rectangle else ROLE, self.source.layer)

    def adopt(self, segmentation: Segmentation) -> None:
        recipe = segmentation.recipe
        self.source.show_source(segmentation.source, recipe.channel)
        self.subject.find_nuclei(recipe, list(segmentation.source.channels))
        self.scope.value, self.strength.value = segmentation.all_frames, segmentation.with_strength
        if recipe.name != self.recipe.name:
            self._own_level = own_level(recipe)
        self.workspace.bring_forward(segmentation)

    def sync(self) -> None:
        segmentation, layer = self.segmentation, self.source.layer
        whole = None if self._rectangle else segmentation
        self.recipe = self.recipe if segmentation is None else segmentation.recipe
        self.cut.show_segmentation(segmentation)
        self.corrections.show_segmentation(whole)
        self.storage.show_segmentation(whole)
        self.examples.show_segmentation(whole)
        self.bind_keys(self.viewer)
        if segmentation is not None and segmentation.result is not None and not self._is_warm:
            self._is_warm = True
            self.workspace.side_runner.submit(warm_up, lambda _: None, Status(), background=True)
        # The forms are many, and a moving slider changes none of their controls.
        self.advanced.value = self.subject.size_form.value = self.recipe
        resolved = self.resolved()
        shown = (
            [part and {**dict(part), "level": None} for part in (self.recipe, resolved)],
            id(layer),
            layer and (self.source.roles, layer.units, tuple(layer.scale)),
        )
        if shown != self._shown:
            self._shown, self._unit = shown, self._unit if layer is None else self.source.calibration().unit
            self.use_units_of(layer, layer and self.source.roles)
            self._scope.setVisible(layer is not None and any(role in FRAMES for role in self.source.roles))
            self.subject.show_value(self.recipe, resolved)
            self.keep.show_value(self.recipe.keep)
            self.advanced.show_value(self.recipe, resolved)

    def opened_or_closed(self) -> None:
        self._end_preview()
        if self.batch.status.busy:
            self.batch.status.cancel()
        super().opened_or_closed()

    def _rerun(self, recipe: Recipe, *, start: bool = False) -> None:
        """Read the image anew with the panels' choices, if it is segmented already or is to be."""
        self.recipe = recipe
        with self.status.reporting():
            if self._rectangle is not None and self._rectangle.is_drawn:
                self._rectangle.keep_last_only()
                whole = self.source.source(self.subject.channels())
                source = self._rectangle.crop(whole)
                recipe = carried_over(recipe, self.segmentation.source if self.segmentation else whole, source)
                self.segment(_PREVIEW, source, self.subject.fitted_to(source, recipe))
            elif self._rectangle is None and (start or self.segmentation is not None):
                source = self.source.source(self.subject.channels())
                self.segment(ROLE, source, self.subject.fitted_to(source, recipe))
        self.sync()

    def _switch(self) -> None:
        layer, unit = self.source.layer, self._unit
        self._end_preview()
        if layer is not None and self.wanted() is None and self.recipe.replace(channel=None) == self._guess:
            self.recipe = self._guess = Recipe.preset("stained-nuclei" if is_bright_field(layer) else "nuclei")
            self._own_level = self.recipe.level
        if layer is not None and self.wanted() is None:
            self.subject.find_nuclei(self.recipe, self.source.siblings())
            try:
                self.recipe = self.source.calibration().convert(self.recipe, unit)
            except InputError:
                self.status.say(
                    error=f"The sizes that you set were in {unit}, which this layer is not. Set them again."
                )
        self._shown = None
        self.attach()

    def _layers_changed(self) -> None:
        self._shown = None
        if self._rectangle is not None and self._rectangle.layer not in self.viewer.layers:
            self.workspace.runner.post(self._end_preview)
        self.sync()

    def _choose_scope(self, all_frames: bool) -> None:
        if self.segmentation is not None:
            self.segmentation.all_frames = all_frames
            self.segmentation.refresh()

    def _show_strength(self) -> None:
        if self.segmentation is not None:
            self.segmentation.show_strength(self.strength.value)

    def _toggle_preview(self) -> None:
        if self._rectangle is not None:
            return self._end_preview()
        self.preview.setChecked(False)
        with self.status.reporting():
            if self.viewer.dims.ndisplay == 3:
                raise InputError("A rectangle is drawn in a slice. Switch to the 2D view first.")
            # Only once napari has finished with the shape.
            rerun = partial(self.workspace.runner.post, lambda: self._rerun(self.recipe))
            self._rectangle = Rectangle(self.viewer, self.source.source(), rerun)
            self.preview.setChecked(True)
            self.attach()
            self.status.say("Drag a rectangle on the image. Segment then runs on the whole of it.")
        return None

    def _end_preview(self) -> None:
        if self._rectangle is not None:
            rectangle, preview, recipe, self._rectangle = self._rectangle, self.segmentation, self.recipe, None
            rectangle.close()
            if preview is not None:
                recipe = carried_over(recipe, preview.source, preview.source.whole())
                self.workspace.close(preview, remove_layers=True)
            self.preview.setChecked(False)
            self.attach()
            if self.segmentation is None or preview is None or preview.source.layer is self.source.layer:
                self.set_recipe(recipe)

    def _batch_settings(self) -> tuple[Recipe, Source | None]:
        return self.portable_recipe(), self.source.layer and self.source.source(self.subject.channels())


def open_segment_dock(viewer: Any) -> SegmentWidget:
    """The one that is open, or a new one under the title by which napari's menu knows it."""
    widget = next((each for each in viewer.window.dock_widgets.values() if isinstance(each, SegmentWidget)), None)
    if widget is None:
        widget = SegmentWidget(viewer)
        viewer.window.add_dock_widget(widget, name="Segment (Stochastic Watershed)", tabify=True)
    widget.parentWidget().show()
    widget.parentWidget().raise_()
    return widget
