"""Saying what the image shows."""

from ...core.levels import Level, MarkersOnly
from ...workflow.recipe import PRESETS, Recipe, Segmented
from ..controls.basics import Choice
from ..model.work import Work
from .dock import Dock, Panel, RecipePanel


class SubjectPanel(Panel):
    """The preset, the object size, and for cells, the channel whose nuclei they grow from."""

    def __init__(self, dock: Dock) -> None:
        self.shows = Choice(dock.status, "It shows", "This sets every other setting.", self._choose_preset, "preset")
        tip = "Grow one cell from each nucleus in another channel. Cell and nucleus get the same label."
        self.seeds = Choice(dock.status, "Nuclei in", tip, self._choose_nuclei, "nuclei")
        super().__init__(dock, self.shows, RecipePanel(dock, Recipe, "object_size"), self.seeds)

    def display(self, work: Work) -> None:
        recipe, own = work.recipe, [(work.recipe.name or "Own recipe", work.recipe.name)]
        self.shows.display(
            recipe.name, [(title, name) for name, title in PRESETS.items()] + own * (recipe.name not in PRESETS)
        )
        nuclei = recipe.markers.recipe.channel if isinstance(recipe.markers, Segmented) else None
        others = [(title, channel) for title, channel in self.dock.context.channels if channel != recipe.channel]
        self.seeds.display(nuclei, [("No channel", None), *others])
        self.seeds.visible = nuclei is not None or (bool(others) and recipe.relief.may_grow_from_nuclei)

    def _choose_preset(self, name: str) -> None:
        former, recipe = self.dock.work.recipe, Recipe.preset(name)
        if self.seeds.value in dict(self.dock.context.channels).values() and recipe.relief.may_grow_from_nuclei:
            recipe = recipe.replace(markers=former.markers, level=former.level)
        self.dock.work.change(recipe.replace(channel=former.channel, object_size=former.object_size, unit=former.unit))

    def _choose_nuclei(self, channel: int | str | None) -> None:
        recipe = self.dock.work.recipe
        seeds = recipe.markers if isinstance(recipe.markers, Segmented) else Segmented()
        recipe = recipe.replace(
            markers=None if channel is None else seeds.replace(recipe=seeds.recipe.replace(channel=channel))
        )
        self.dock.work.change(recipe.replace(level=own_level(recipe)))


def own_level(recipe: Recipe) -> Level:
    """The level that the recipe had before anyone moved it."""
    if recipe.markers is not None:
        return MarkersOnly()
    return (Recipe.preset(recipe.name) if recipe.name in PRESETS else Recipe()).level
