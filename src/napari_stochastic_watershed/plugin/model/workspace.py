"""All segmentations of one viewer."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from napari.layers import Image
from psygnal import Signal

from ...core.feedback import InputError
from ...workflow.recipe import Recipe, Regions, Step
from ..layers.outputs import is_output
from ..layers.placement import MOVES
from ..layers.source import Source
from .engine import Pipelines
from .runner import Post, Runner, Status
from .segmentation import Segmentation


@dataclass
class _Lineage:
    """A hierarchy that is another one with more steps."""

    parent: Segmentation
    steps: tuple[Step, ...]


class Workspace:
    """Keeps each widget's segmentation of each image for as long as their layers exist, and in step with them."""

    #: A segmentation has come or gone.
    changed = Signal()

    _by_viewer: ClassVar[dict[int, "Workspace"]] = {}

    def __init__(self, viewer: Any, post: Post) -> None:
        self.viewer = weakref.proxy(viewer)
        #: One thread for what the user waits for, and one for long work that needs none of its pipelines.
        self.runner, self.side_runner = Runner(post), Runner(post)
        self.segmentations: dict[tuple[str, Any], Segmentation] = {}
        self._lineages: dict[Segmentation, _Lineage] = {}
        self._docks = 0
        viewer.layers.events.removed.connect(self._layer_removed)
        viewer.dims.events.point.connect(self._view_moved)

    @classmethod
    def of(cls, viewer: Any, post: Post) -> "Workspace":
        # napari hands widgets a proxy, through which layers are not identical to themselves.
        viewer = getattr(viewer, "__wrapped__", viewer)
        key = id(viewer.layers)  # the same through a workspace's own weak reference
        if key not in cls._by_viewer:
            cls._by_viewer[key] = cls(viewer, post)
            weakref.finalize(viewer, cls._by_viewer.pop, key)
        return cls._by_viewer[key]

    @classmethod
    def with_token(cls, token: str | None) -> Segmentation | None:
        everywhere = (each for workspace in cls._by_viewer.values() for each in workspace.segmentations.values())
        return next((each for each in everywhere if each.token == token), None)

    def images(self) -> list[Any]:
        return [layer for layer in self.viewer.layers if isinstance(layer, Image) and not is_output(layer)]

    def find(self, role: str, of: Any) -> Segmentation | None:
        """A widget's segmentation of a layer, or of another segmentation."""
        return self.segmentations.get((role, of))

    def segment(
        self,
        role: str,
        source: Source,
        recipe: Recipe,
        status: Status,
        inputs: dict[str, Any] | None = None,
        **show: bool,
    ) -> Segmentation:
        """Start afresh from the pixels as they are now. An earlier segmentation keeps its layers and corrections."""
        name = f"{source.layer.name} {role}".strip()
        segmentation = self.find(role, source.layer) or self._new(name, source, recipe, status, show)
        segmentation.restart(Pipelines(source), recipe, inputs or {})
        for layer in source.channels:
            for event in "data", *MOVES:
                getattr(layer.events, event).connect(self._layer_changed)
        return self._add((role, source.layer), segmentation)

    def derive(self, role: str, parent: Segmentation, steps: tuple[Step, ...], status: Status) -> Segmentation:
        """The parent's hierarchy with more steps. It follows the parent from now on."""
        child = self.find(role, parent)
        if child is None:
            level = Regions(count=max(1, parent.result.regions)) if parent.result else Regions()
            name = f"{parent.source.layer.name} {role}"
            child = self._new(name, parent.source, parent.recipe.replace(level=level), status, {"strength": True})
        self._inherit(child, _Lineage(parent, steps))
        parent.rebuilt.connect(self._follow_parents, unique=True)
        return self._add((role, parent), child)

    def ancestry(self, segmentation: Segmentation) -> list[Segmentation]:
        """Itself, its parent, and so on."""
        lineage = self._lineages.get(segmentation)
        return [segmentation, *([] if lineage is None else self.ancestry(lineage.parent))]

    def added_steps(self, segmentation: Segmentation) -> tuple[Step, ...]:
        return self._lineages[segmentation].steps

    def bring_forward(self, segmentation: Segmentation) -> None:
        """Show its layers, and hide those of the image's other segmentations, which would blur into them."""
        for other in self.segmentations.values():
            if other is not segmentation and other.source.layer in segmentation.source.channels:
                for output in other.display.outputs:
                    output.hide()
        for output in segmentation.display.outputs:
            if not output.is_shown:
                output.remove()  # one that the user has deleted comes back with the next result
            output.reveal()

    def close(self, segmentation: Segmentation, *, remove_layers: bool = False) -> None:
        self.segmentations = {key: each for key, each in self.segmentations.items() if each is not segmentation}
        self._lineages = {
            child: lineage for child, lineage in self._lineages.items() if segmentation not in (child, lineage.parent)
        }
        # A hierarchy outlives its parent, which the key must not keep in memory.
        self.segmentations = {
            (role, each.token if of is segmentation else of): each for (role, of), each in self.segmentations.items()
        }
        segmentation.sleep()
        segmentation.display.let_go()
        if remove_layers:
            segmentation.remove_layers()
        self.changed.emit()

    def dock_opened(self) -> None:
        self._docks += 1

    def dock_closed(self) -> None:
        self._docks -= 1
        if self._docks == 0:
            for segmentation in self.segmentations.values():
                segmentation.sleep()

    def wake(self, segmentation: Segmentation, status: Status) -> None:
        """For the dock that shows it from now on."""
        segmentation.status = status
        if segmentation.asleep:
            segmentation.asleep = False
            self._try(
                segmentation, lambda: segmentation.restart(Pipelines(segmentation.source.reread()), segmentation.recipe)
            )

    def _new(self, name: str, source: Source, recipe: Recipe, status: Status, show: dict[str, bool]) -> Segmentation:
        new = Segmentation(self.viewer, self.runner, name, source, recipe, status)
        new.with_strength, new.with_contours = show.get("strength", False), show.get("contours", False)
        new.all_frames = show.get("all_frames", False)
        return new

    def _add(self, key: tuple[str, Any], segmentation: Segmentation) -> Segmentation:
        self.segmentations[key] = segmentation
        self.bring_forward(segmentation)
        self.changed.emit()
        return segmentation

    def _inherit(self, child: Segmentation, lineage: _Lineage) -> None:
        parent = lineage.parent
        child.restart(parent.pipelines, self._recipe_of(child, lineage), parent.inputs)
        self._lineages[child] = lineage

    def _recipe_of(self, child: Segmentation, lineage: _Lineage) -> Recipe:
        recipe = lineage.parent.recipe
        return recipe.replace(steps=(*recipe.steps, *lineage.steps), markers=None, level=child.recipe.level)

    def _follow_parents(self) -> None:
        for child, lineage in list(self._lineages.items()):
            if child.pipelines is not lineage.parent.pipelines or child.recipe != self._recipe_of(child, lineage):
                self._try(child, lambda: self._inherit(child, lineage))  # noqa: B023 - it is called at once

    def _layer_removed(self, event: Any) -> None:
        for segmentation in list(self.segmentations.values()):
            if event.value is segmentation.display.labels.layer:
                self.close(segmentation)
                # Not while napari is still removing layers, among which these may be.
                for output in segmentation.display.outputs:
                    self.runner.post(output.remove)
            elif event.value is segmentation.source.layer:
                self.close(segmentation)

    def _layer_changed(self, event: Any) -> None:
        for each in list(self.segmentations.values()):
            if event.source in each.source.channels and each not in self._lineages and not each.asleep:
                self._try(each, lambda: each.restart(Pipelines(each.source.reread()), each.recipe))  # noqa: B023

    def _view_moved(self) -> None:
        for segmentation in self.segmentations.values():
            if segmentation.source.layer.ndim <= self.viewer.dims.ndim:
                segmentation.follow_view()

    def _try(self, segmentation: Segmentation, change: Callable[[], None]) -> None:
        """A segmentation that cannot follow its image would be out of date, so it goes."""
        try:
            change()
        except InputError as error:
            self.close(segmentation, remove_layers=True)
            segmentation.status.say(error=str(error))
