"""Choosing a channel whose spots are counted."""

from typing import Any

from ...core.spots import Spots
from ..controls.basics import Choice
from ..controls.forms import Form
from ..model.work import Work
from .dock import Dock, Panel


class SpotsPanel(Panel):
    def __init__(self, dock: Dock) -> None:
        self.source = Choice(
            dock.status, "Count spots in", "The table gets each object's number of them.", self._choose, "spots"
        )
        self.form = Form(dock.status, Spots, self._change, ("size", "contrast"))
        super().__init__(dock, self.source, self.form)
        self.form.fields["size"].name, self.form.fields["contrast"].name = "spot_size", "spot_contrast"

    def display(self, work: Work) -> None:
        spots = work.recipe.spots
        self.source.display(spots and spots.channel, [("No channel", None), *self.dock.context.channels])
        self.form.visible = spots is not None
        if spots is not None:
            self.form.display(spots, getattr(work.resolved, "spots", None), self.dock.context)

    def _choose(self, channel: Any) -> None:
        self._change(None if channel is None else Spots(channel=channel))

    def _change(self, spots: Spots | None) -> None:
        self.dock.work.change(self.dock.work.recipe.replace(spots=spots))
