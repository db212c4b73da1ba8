"""What release 0.1.0 stored opens with the labels that it gave."""

from pathlib import Path

import numpy as np
import pytest

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.workflow.corrections import Corrector
from napari_stochastic_watershed.workflow.saved_work import SavedWork

HERE = Path(__file__).parent
IMAGES, LABELS = (dict(np.load(HERE / name)) for name in ("images.npz", "labels.npz"))
READING = {
    "nuclei": {"spacing": 0.32},
    "volume": {"spacing": (1, 0.4, 0.4)},
    "cells": {"spacing": 0.32, "channel_axis": 0},
    "tissue": {"spacing": 0.32, "channel_axis": -1},
}


@pytest.mark.parametrize("path", sorted((HERE / "recipes").glob("*.toml")), ids=lambda path: path.stem)
def test_a_recipe_gives_the_same_labels_also_when_saved_again(path):
    recipe, image = sw.Recipe.load(path), path.stem.split("-")[0]
    assert sw.Recipe.from_toml(recipe.to_toml()) == recipe
    assert np.array_equal(recipe.run(IMAGES[image], **READING[image]), LABELS[path.stem])


@pytest.mark.parametrize("time", range(3))
def test_the_dock_s_work_gives_the_same_labels_without_locking_them(time):
    work = SavedWork.load(HERE / "work" / "dock-movie.watershed")
    pipeline = sw.Pipeline(IMAGES["movie"][time], spacing=0.5, channel_axis=0, inputs=work.inputs_at(time))
    scene = work.restore(Corrector(pipeline), time)
    assert np.array_equal(scene.labels(), LABELS["dock-movie"][time])
    assert len(scene.corrections) == (time > 0)
