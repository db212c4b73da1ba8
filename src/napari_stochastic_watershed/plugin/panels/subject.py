"""Saying what the image shows."""

from collections.abc import Callable
from typing import Any

from ...core.feedback import InputError
from ...workflow.recipe import PRESETS, MarkersOnly, Recipe, Segmented
from ..layers.roles import can_be_channel, channel_names
from ..layers.source import Source
from ..model.workspace import Workspace
from . import wording
from .basics import Rows, choice, offer
from .form import Context, Form
from .source import SourcePanel


class SubjectPanel(Rows):
    """The preset, the object size, and for cells, the channel whose nuclei they grow from."""

    def __init__(
        self,
        workspace: Workspace,
        source: SourcePanel,
        context: Context,
        propose: Callable[[Recipe], None],
        rerun: Callable[[Recipe], None],
    ) -> None:
        super().__init__()
        self._workspace, self._source, self._propose, self._rerun = workspace, source, propose, rerun
        self.preset = self.add("It shows", choice([], self._choose_preset), "This sets every other setting.")
        self.size_form = self.add(None, Form(Recipe, context, propose, names=["object_size"]))
        tip = "Grow one cell from each nucleus in another channel. Cell and nucleus get the same label."
        self.nuclei = self.add("Nuclei in", choice([], self._choose_nuclei), tip)
        #: A layer, or the index of a channel within the image's layer.
        self._nuclei: Any = None

    def show_value(self, recipe: Recipe, resolved: Recipe | None) -> None:
        presets = [(wording.PRESETS.get(name, name), name) for name in PRESETS]
        offer(
            self.preset,
            presets + [(recipe.name or "Own recipe", recipe.name)] * (recipe.name not in PRESETS),
            recipe.name,
        )
        self.size_form.show_value(recipe, resolved)
        others = self._other_channels()
        if not isinstance(recipe.markers, Segmented) or (others and self._nuclei not in dict(others).values()):
            self._nuclei = None
        offer(self.nuclei, [("No channel", None), *others], self._nuclei)
        self.show_row(self.nuclei, bool(others) and (recipe.relief.kind != "objects" or self._nuclei is not None))

    def find_nuclei(self, recipe: Recipe, channels: list[Any]) -> None:
        """For a recipe from elsewhere, which names the nuclei's channel by its index."""
        index = recipe.markers.recipe.channel if isinstance(recipe.markers, Segmented) else None
        self._nuclei = channels[index] if index is not None and index < len(channels) > 1 else index

    def channels(self) -> list[Any]:
        """The layers of the image's channels, with that of the nuclei."""
        siblings = self._source.siblings() if self._source.layer else []
        return (
            siblings if isinstance(self._nuclei, int | None) or self._nuclei in siblings else [*siblings, self._nuclei]
        )

    def fitted_to(self, source: Source, recipe: Recipe) -> Recipe:
        """With the chosen channels' indices in this source."""
        recipe = recipe.replace(channel=self._source.channel_index(source))
        if self._nuclei is None or not isinstance(recipe.markers, Segmented):
            return recipe
        index = self._nuclei if isinstance(self._nuclei, int) else source.channels.index(self._nuclei)
        if index >= len(source.channel_names):
            raise InputError(
                "The recipe grows cells from nuclei in a channel that this image lacks. Say anew what it shows."
            )
        return recipe.replace(markers=Segmented(recipe=recipe.markers.recipe.replace(channel=index)))

    def _other_channels(self) -> list[tuple[str, Any]]:
        layer = self._source.layer
        if layer is None:
            return []
        if layer.rgb or "c" in self._source.roles:
            names = channel_names(layer, self._source.roles)
            return [(name.capitalize(), index) for index, name in enumerate(names)]
        return [
            (other.name, other)
            for other in self._workspace.images()
            if other is not layer and can_be_channel(layer, other)
        ]

    def _choose_preset(self, name: str) -> None:
        if name in PRESETS:
            former, recipe = self.size_form.value, Recipe.preset(name)
            if self.nuclei.value is not None and recipe.relief.kind != "objects":
                recipe = recipe.replace(markers=former.markers, level=former.level)
            self._propose(recipe.replace(channel=former.channel, object_size=former.object_size))

    def _choose_nuclei(self, nuclei: Any) -> None:
        recipe, self._nuclei = self.size_form.value, nuclei
        if nuclei is None:
            recipe = recipe.replace(markers=None, level=own_level(recipe.replace(markers=None)))
        elif not isinstance(recipe.markers, Segmented):
            recipe = recipe.replace(markers=Segmented(recipe=Recipe.preset("nuclei")), level=MarkersOnly())
        self._rerun(recipe)


def own_level(recipe: Recipe) -> Any:
    """The level that the recipe had before anyone moved it."""
    if recipe.markers is not None:
        return MarkersOnly()
    return (Recipe.preset(recipe.name) if recipe.name in PRESETS else Recipe()).level
