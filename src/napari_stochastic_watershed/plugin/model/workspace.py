"""All work in one viewer."""

import weakref
from functools import partial
from typing import ClassVar
from weakref import WeakSet

from napari.components import ViewerModel
from napari.utils.events import Event
from psygnal import Signal

from ..layers.outputs import is_output
from .recovery import Recovery
from .reevaluation import Reevaluation
from .runner import Post, Runner
from .work import Work


class Workspace:
    """Keeps each dock's work on each image for as long as that image is open."""

    #: Work or layers have come, gone or been renamed.
    changed = Signal()

    _by_viewer: ClassVar[dict[int, "Workspace"]] = {}

    def __init__(self, viewer: ViewerModel, post: Post) -> None:
        self.viewer: ViewerModel = weakref.proxy(viewer)
        self.runner, self.works = Runner(post), list[Work]()
        #: Results that the user has set aside.
        self.kept = WeakSet[Work]()
        self.recovery, self._docks = Recovery(post), 0
        viewer.layers.events.removed.connect(self._layer_removed)
        viewer.layers.events.renamed.connect(self._layer_renamed)
        viewer.layers.events.inserted.connect(self._layer_added)
        viewer.dims.events.point.connect(self._view_moved)

    @classmethod
    def of(cls, viewer: ViewerModel, post: Post) -> "Workspace":
        # napari hands widgets a proxy, through which layers are not identical to themselves.
        viewer = getattr(viewer, "__wrapped__", viewer)
        key = id(viewer.layers)  # the same through a workspace's own weak reference
        if key not in cls._by_viewer:
            cls._by_viewer[key] = cls(viewer, post)
            weakref.finalize(viewer, cls._by_viewer.pop, key)
        return cls._by_viewer[key]

    @classmethod
    def with_token(cls, token: str | None) -> Work | None:
        return next((work for own in cls._by_viewer.values() for work in own.works if work.token == token), None)

    def of_role(self, role: str) -> list[Work]:
        return [work for work in self.works if work.role == role and work not in self.kept]

    def start(self, work: Work) -> None:
        work.siblings = partial(self.of_role, work.role)
        work.start()
        work.is_watched = self._docks > 0
        if work not in self.works:
            self.works.append(work)
            work.changed.connect(partial(self.recovery.keep, weakref.proxy(work)))
        self.recovery.keep(work)
        self.bring_forward(work)
        self.changed.emit()

    def bring_forward(self, work: Work) -> None:
        """Show its layers, and hide those of the image's other work, which would blur into them."""
        side_by_side = self.viewer.canvas.grid.enabled and "strength" in work.extras
        for other in self.works:
            if other.choice and work.choice and other.choice.layer in work.choice.channels:
                for kind, output in other.outputs.by_kind.items():
                    if other is work and not output.is_shown:
                        output.remove()  # one that the user has deleted comes back with the next result
                    is_in_view = other is work or (side_by_side and "strength" in other.extras)
                    output.reveal(is_in_view and work.in_front in (None, kind))

    def count_docks(self, change: int) -> None:
        """With no dock open, nothing is computed or kept, unless the user paints."""
        was_watched, self._docks = self._docks > 0, self._docks + change
        for work in self.works if was_watched != (self._docks > 0) else ():
            work.is_watched = not was_watched
            work.release()

    def finish(self) -> None:
        """Before napari ends: wait for what must not be lost."""
        for work in self.works:
            work.status.abandon()
        self.runner.call(lambda: None)
        for work in self.works:
            self.recovery.keep(work)
        self.recovery.finish()

    def _layer_added(self) -> None:
        self.changed.emit()

    def _layer_renamed(self, event: Event) -> None:
        if not is_output(self.viewer.layers[event.index]):
            for work in self.works:
                work.follow_names()
        self.changed.emit()

    def _layer_removed(self, event: Event) -> None:
        for work in list(self.works):
            lost_image = work.choice is not None and event.value is work.choice.layer
            if lost_image or event.value is work.outputs.labels.layer:
                for child in self.works:
                    if isinstance(child, Reevaluation) and work in (child.parent, child.other):
                        child.detach()
                        self.kept.add(child)
                work.stop()
                self.recovery.keep(work)
                if work.correction_count and not lost_image:
                    work.status.say("Your corrections are kept. The main button brings them back.")
                if lost_image or work in self.kept:
                    self.works.remove(work)
                if lost_image:
                    work.outputs.labels.let_go()
                else:  # not while napari is still removing layers, among which the others may be
                    self.runner.post(partial(_tidy, work))
        self.changed.emit()

    def _view_moved(self) -> None:
        for work in self.works:
            if work.choice and work.choice.layer.ndim <= self.viewer.dims.ndim:
                work.follow_view()


def _tidy(work: Work) -> None:
    if not work.is_running:
        work.outputs.remove()
