"""Color segmentation: classes by histogram fusion and the color watershed."""

from typing import Any

from magicgui.widgets import CheckBox
from napari.layers import Points

from ...core.feedback import InputError
from ..layers.marks import LABEL, Marks
from ..layers.placement import MOVES, world_units
from ..layers.roles import FRAMES, can_be_channel
from ..model.classes import ColorClasses, ColorSettings
from ..model.markers import LiveMarkers, add_points_layer
from ..panels.basics import Entry, LayerChoice, Rows, Section, button, choice, column, empty, offer, row, shrinking
from ..panels.classes import ClassesPanel
from ..panels.markers import can_mark
from ..panels.source import SourcePanel
from .dock import SCOPES, Dock
from .segment import ROLE, open_segment_dock

_SPACES = [("Channels as they are", "rgb"), ("Lab", "lab"), ("Stains (HED)", "hed")]
_METHODS = [("Robust", "robust"), ("As in the paper", "paper")]
_MODES = [("Add to the seeds", "add"), ("Replace the seeds", "replace")]
_LEAST_OFFERED_CLASSES = 8


class ColorSegmentationWidget(Dock):
    """Once run, it follows its settings and markers."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.classes: ColorClasses | None = None
        self.channels: dict[Any, CheckBox] = {}
        self._live: LiveMarkers | None = None
        self._marks: Marks | None = None
        self.source, self.rows, more = SourcePanel(self.workspace, self.status, with_channel=False), Rows(), Rows()
        self._channel_list = self.rows.add("Channels", column(), "The layers that together give the color.")
        self.count = self.rows.add(
            "Classes", Entry(), "The number of colors to tell apart. Leave it empty to have it estimated."
        )
        self.count.show_text(str(ColorSettings.classes), "auto")
        self.scope = self.rows.add("Run on", choice(SCOPES, self._rerun), "Each frame is segmented alone.")
        self.run_button = button(
            "Segment colors", "Find the classes. Later changes apply at once.", self.run, main=True
        )
        self.space = more.add("Color space", choice(_SPACES, self._rerun), "Lab and stains need an RGB image.")
        self.method = more.add("Method", choice(_METHODS, self._rerun), "The printed method is for comparison.")
        self.markers = LayerChoice(self.viewer, can_mark, "None")
        self.new_markers = button(
            "New", "Add a points layer on the image, and click to place markers.", self._add_markers
        )
        more.add("Markers", row(self.markers, self.new_markers), "Points or scribbles whose label is their class.")
        self.next_class = more.add("Next points", choice([], self._choose_next), "The class of the next clicks.")
        self.mode = more.add("They", choice(_MODES, self._rerun), "Whether the automatic seeds stay.")
        self.extras = {"seeds": CheckBox(text="Seeds"), "concordance": CheckBox(text="Concordance")}
        more.add("Show too", row(*self.extras.values()), "Layers with the stages that lead to the classes.")
        self._more, self.section, self.results = more, Section("Markers and options", more), ClassesPanel(self.split)
        self.lay_out(self.source, self.rows, self.run_button, self.section, self.results)
        self.source.switched.connect(self._switch)
        self.source.edited.connect(self._rerun)
        self.count.entered.connect(self._rerun)
        self.markers.changed.connect(self._connect_markers)
        for box in self.extras.values():
            box.native.clicked.connect(lambda: self._rerun())
        self.viewer.layers.events.inserted.connect(self._show_channels)
        self.viewer.layers.events.removed.connect(self._layer_removed)
        self._switch()
        self._connect_markers()

    def run(self) -> None:
        with self.status.reporting():
            ticked = [layer for layer, box in self.channels.items() if box.value or layer is self.source.layer]
            source, count = self.source.source(ticked), self.count.number()
            if self.classes is None:
                self.classes = ColorClasses(self.viewer, self.workspace.runner, self.status, source)
                self.classes.changed.connect(self._show_classes)
            for layer in source.channels:
                for event in "data", *MOVES:
                    layer.events[event].connect(self._layer_changed)
            choices = {"method": self.method.value, "space": self.space.value, "marker_mode": self.mode.value}
            settings = ColorSettings("auto" if count is None else count, marks=self._marks, **choices)
            in_view = source.frame_at(self.viewer.dims.point, world_units(self.viewer))
            frames = [in_view, *(frame for frame in source.frames() if self.scope.value and frame != in_view)]
            self.classes.run(source, frames, settings, {kind for kind, box in self.extras.items() if box.value})

    def split(self, index: int) -> None:
        """Split a class, counted from 1, into objects in the Segment dock."""
        with self.status.reporting():
            if self.classes is None or self.classes.result is None:
                raise InputError("There are no classes yet. Segment the colors first.")
            recipe, inputs = self.classes.splitting(index)
            open_segment_dock(self.viewer).segment(ROLE, self.classes.source, recipe, inputs)
            self.classes.labels.hide()

    def opened_or_closed(self) -> None:
        super().opened_or_closed()
        self._forget()

    def _rerun(self, *_: Any) -> None:
        self._show_channels()
        if self.classes is not None:
            self.run()

    def _layer_changed(self, event: Any) -> None:
        if self.classes is not None and event.source in self.classes.source.channels:
            self.run()

    def _forget(self) -> None:
        if self.classes is not None:
            self.classes.stop()
        self.classes = None
        self._show_classes()

    def _switch(self) -> None:
        if self.classes is not None and self.classes.source.layer is not self.source.layer:
            self._forget()
        self.channels = {}
        self._show_channels()

    def _layer_removed(self, event: Any) -> None:
        if self.classes is not None and event.value in self.classes.source.channels:
            self._forget()
        self._show_channels()

    def _show_channels(self) -> None:
        layer, roles = self.source.layer, self.source.roles if self.source.layer else ""
        images = self.workspace.images() if layer in self.viewer.layers and "c" not in roles else []
        usable = [other for other in images if can_be_channel(layer, other)]
        self.rows.show_row(self.scope, any(role in FRAMES for role in roles))
        self.rows.show_row(self._channel_list, len(usable) > 1)
        if usable != list(self.channels):
            ticked = {other: box.value for other, box in self.channels.items()}
            siblings = self.source.siblings() if usable else []
            empty(layout := self._channel_list.layout())
            self.channels = {other: CheckBox(value=ticked.get(other, other in siblings)) for other in usable}
            for other, box in self.channels.items():
                box.text, box.enabled = other.name.replace("&", "&&"), other is not layer
                box.native.clicked.connect(lambda: self._rerun())
                layout.addWidget(shrinking(box.native))

    def _show_classes(self) -> None:
        self.results.show_classes(self.classes)
        if self.classes is not None and self.classes.result is not None and self.classes.settings.classes == "auto":
            self.count.show_text("", f"auto: {self.classes.result.classes}")
        self._offer_classes()

    def _offer_classes(self) -> None:
        found = self.classes.result.classes if self.classes is not None and self.classes.result is not None else 0
        options = [(f"Class {index}", index) for index in range(1, max(found, _LEAST_OFFERED_CLASSES) + 1)]
        offer(self.next_class, options, self.next_class.value if self.next_class.choices else 1)

    def _add_markers(self) -> None:
        with self.status.reporting():
            self.markers.choose(
                add_points_layer(self.viewer, self.source.source(), f"{self.source.layer.name} class markers")
            )
            self.markers.layer.text = {"string": f"{{{LABEL}}}", "color": "black", "size": 8}
            self.markers.layer.current_size = 2.0 * float(self.markers.layer.current_size)
            self._choose_next(self.next_class.value)

    def _choose_next(self, index: int) -> None:
        if self._live is not None:
            self._live.label_next(index)
            self.viewer.layers.selection.active, self._live.layer.mode = self._live.layer, "add"

    def _connect_markers(self) -> None:
        if self._live is not None:
            self._live.close()
        layer, self._live = self.markers.layer, None
        self._offer_classes()
        self._more.show_row(self.next_class, isinstance(layer, Points))
        self._more.show_row(self.mode, layer is not None)
        if layer is not None:
            self._live = LiveMarkers(self.viewer, layer, self._use_marks)
            self._live.check()
        elif self._marks is not None:
            self._use_marks(None)

    def _use_marks(self, marks: Marks | None) -> None:
        self._marks = marks
        self._rerun()
