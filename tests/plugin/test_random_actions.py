"""Whatever the user does, in any order, the layer, the export, the table and the reopened work agree."""

import queue
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import tifffile
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from napari.components import ViewerModel
from plugin.scenes import CENTERS, disks

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.core.levels import Regions, Strength
from napari_stochastic_watershed.core.selection import Keep
from napari_stochastic_watershed.plugin.layers.image import LayerImage
from napari_stochastic_watershed.plugin.model import runner
from napari_stochastic_watershed.plugin.model.channels import first_choice, on_choice
from napari_stochastic_watershed.plugin.model.storage import resumed, save, saved_choice
from napari_stochastic_watershed.plugin.model.work import Work
from napari_stochastic_watershed.plugin.model.workspace import Workspace
from napari_stochastic_watershed.workflow.corrections import CLICKS, correct
from napari_stochastic_watershed.workflow.saved_work import SavedWork

MOVIE = np.stack([disks(), np.full((84, 116), 200, np.uint16), disks(CENTERS[:3])])
PIXELS = st.sampled_from([*CENTERS, (14, 16), (42, 66), (78, 110)])
SETTINGS = [
    {"level": Strength(0.01)},
    {"level": Regions(2)},
    {"object_size": 40, "unit": None},
    {"keep": Keep(min_size=370)},
    {"keep": Keep()},
]


class Session(RuleBasedStateMachine):
    """The dock's model in a viewer without a window. Actions do not wait for each other unless the draw says so."""

    def __init__(self):
        super().__init__()
        self.folder, self.pause = tempfile.TemporaryDirectory(), runner._PAUSE
        runner._PAUSE = 0
        self.open_viewer()
        self.workspace.start(self.work)

    def teardown(self):
        self.settle()
        runner._PAUSE = self.pause
        self.folder.cleanup()

    def open_viewer(self):
        self.viewer, self.posted = ViewerModel(), queue.SimpleQueue()
        choice = first_choice(self.viewer.add_image(MOVIE, name="movie", axis_labels=list("tyx")), self.viewer)
        self.workspace = Workspace.of(self.viewer, self.posted.put)
        self.workspace.count_docks(1)
        recipe = on_choice(sw.Recipe.preset("nuclei"), choice)
        self.work = Work(self.workspace.viewer, self.workspace.runner, "objects", recipe, choice)

    def settle(self):
        workspace = self.workspace
        while not (workspace.runner.is_idle and self.posted.empty()) or workspace.recovery.is_busy:
            with suppress(queue.Empty):
                self.posted.get(timeout=0.002)()

    def written(self, kind, name):
        with self.work.status.reporting():
            save(self.work, kind, path := Path(self.folder.name, name))
        self.settle()
        assert not self.work.status.error
        return path

    def exported(self):
        self.settle()
        return tifffile.imread(self.written("labels", "a.tif"))

    @rule(tool=st.sampled_from(list(CLICKS)), pixels=st.tuples(PIXELS, PIXELS))
    def correct(self, tool, pixels):
        self.work.act(lambda scene: correct(scene, tool, pixels[: CLICKS[tool]]))

    @rule(pixel=PIXELS, label=st.sampled_from([0, 1, 77]))
    def paint(self, pixel, label):
        self.settle()
        self.work.outputs.labels.layer.paint((self.work.frame, *pixel), label)
        self.settle()
        assert self.work.outputs.labels.layer.data[(self.work.frame, *pixel)] == label

    @rule(way=st.sampled_from(["undo", "redo"]))
    def step(self, way):
        getattr(self.work, way)()

    @rule(changes=st.sampled_from(SETTINGS))
    def change_a_setting(self, changes):
        self.work.change(self.work.recipe.replace(**changes))

    @rule(frame=st.integers(0, 2))
    def change_the_frame(self, frame):
        self.viewer.dims.set_current_step(0, frame)

    @rule()
    def delete_the_layer_and_run_again(self):
        before = self.exported()
        self.viewer.layers.remove(self.work.outputs.labels.layer)
        self.settle()
        self.workspace.start(self.work)
        assert np.array_equal(self.exported(), before)

    @rule(crash=st.booleans())
    def reopen(self, crash):
        before, found = self.exported(), []
        if crash and self.work.is_unsaved:
            self.workspace.recovery.look(self.work.choice.layer, [], found.append)
            self.settle()
        saved = SavedWork.load(found[0] if found else self.written("work", "a.watershed"))
        self.open_viewer()
        source = LayerImage(saved_choice(saved, self.viewer, self.work.choice))
        self.work.take_over(source.choice, resumed(saved, source)[0])
        self.workspace.start(self.work)
        assert np.array_equal(self.exported(), before)

    @rule()
    def export(self):
        labels, shown = self.exported(), self.work.outputs.labels.layer.data
        assert self.work.frame == self.viewer.dims.current_step[0]
        assert np.array_equal(shown[self.work.frame], labels[self.work.frame])
        assert all(np.array_equal(own, saved) or not own.any() for own, saved in zip(shown, labels, strict=True))
        _, *rows = (line.split(",")[:3] for line in self.written("table", "a.csv").read_text("utf-8").splitlines())
        areas = [(at, *own) for at in range(3) for own in zip(*np.unique(labels[at], return_counts=True), strict=True)]
        assert [tuple(map(float, row)) for row in rows] == [own for own in areas if own[1]]

    @invariant()
    def errors_are_only_refusals(self):
        assert "Error" not in self.work.status.error


TestSession = Session.TestCase
TestSession.settings = settings(max_examples=15, stateful_step_count=14)
