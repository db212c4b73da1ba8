"""Teaching from the work on one or more images."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Labels

from ...core.feedback import InputError
from ...workflow.fitting import Example, Fit, fit_examples, marked_boxes
from ...workflow.series import Series
from ...workflow.units import spacing_in, unit_of
from ..layers.inputs import LayerInput
from .channels import on_choice
from .runner import Runner
from .work import Work


def example_count(work: Work) -> int:
    """The objects that the user has drawn, corrected or locked."""
    return sum(mark.label > 0 for own in list(work.corrections.values()) for mark in own.edits.marks)


def teach(work: Work, others: Sequence[Work], layer: Labels | None = None) -> None:
    """From the corrections in all frames of this work and the others; or from a layer of true labels."""
    if not work.is_running:
        raise InputError("There is nothing to learn from yet. Press Segment, and draw or correct a few objects.")
    truth = None if layer is None else LayerInput(work.viewer, layer, work.source)
    alike = [own for own in others if own.source and len(own.source.channel_names) == len(work.source.channel_names)]
    unit, start, in_view = work.unit or unit_of(work.source.image), work.whole_recipe(), work.frame
    taught = [own.series() for own in [work, *alike * (truth is None)]]

    def examples() -> list[Example]:
        frames = [(series, at) for series in taught for at, own in dict(series.corrections).items() if own.edits.marks]
        if truth is not None:
            frames = [
                (taught[0], at) for at in (range(len(taught[0])) if truth.varies else [in_view]) if np.any(truth(at))
            ]
        if not frames:
            raise InputError("There is nothing to learn from yet. Draw or correct a few objects first.")
        return [_example(series, at, unit, truth) for series, at in frames]

    def learn(found: list[Example]) -> None:  # on a thread of its own, so that the dock stays usable
        Runner(work.runner.post).submit(partial(fit_examples, found, start), use, work.status, title="Learning")

    def use(fit: Fit) -> None:
        if fit.recipe != start and work.choice is not None:
            work.change_undoably(on_choice(fit.recipe.replace(unit=unit), work.choice, all_together=True))
        work.status.say(str(fit))

    work.runner.submit(examples, learn, work.status, title="Gathering the examples")


def _example(series: Series, frame: int, unit: str | None, truth: LayerInput | None) -> Example:
    scene = series.scene(frame, keep=False)
    own, (labels, known) = scene.pipeline, scene.ground_truth() if truth is None else (truth(frame), None)
    reading: dict[str, Any] = {"channel_axis": own.channel_axis, "channel_names": own.names, "inputs": dict(own.inputs)}
    reading["boxes"] = marked_boxes(scene) if truth is None else None
    return Example(own.image, labels, known=known, spacing=spacing_in(unit, series.frame(frame)), **reading)
