"""A dock that starts from an image layer."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, cast

from napari.components import ViewerModel
from napari.layers import Image

from ...core.feedback import InputError
from ...core.region import Region
from ...core.settings import renamed
from ...core.sources import Input
from ...io.stored import UNKNOWN
from ...workflow.recipe import BaseRecipe, Recipe, Segmented, without_markers
from ...workflow.units import with_unit
from ..layers.image import LayerChoice
from ..layers.origin import FileFacts, file_facts
from ..layers.outputs import user_images
from ..layers.placement import calibrate
from ..layers.roles import SERIES, layer_shape, possible_channels
from ..model.channels import first_choice, layers_by_channel, offered_channels, on_choice
from ..model.region import RegionLayer
from ..model.work import Work
from ..panels.dock import Dock
from ..panels.image import ImagePanel
from ..panels.subject import own_level


class ImageDock(Dock):
    """The recipe goes along to the next image; one that is segmented already brings its own back."""

    #: The layers that its work shows beside the labels.
    extras: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, viewer: ViewerModel, recipe: BaseRecipe) -> None:
        super().__init__(viewer, recipe)
        self.image_panel = ImagePanel(self, self.choose)
        #: As it came from a file, if it did.
        self.opened: Any = None
        self._region = RegionLayer()

    def choose(self, layer: Image | None) -> None:
        works = self.workspace.of_role(self.role)
        if (found := next((own for own in works if own.choice and own.choice.layer is layer), None)) is not None:
            return self.attach(found)
        choice = None if layer is None else first_choice(layer, self.viewer)
        self.attach(self.new_work(self.work.recipe if choice is None else self.carried_to(choice), choice))
        if layer is not None and layer.source.path and SERIES not in layer.metadata:
            ask = partial(file_facts, layer.source.path, layer_shape(layer), rgb=layer.rgb)
            self.workspace.runner.submit(ask, partial(self._learn, self.work), self.status, title="Reading the file")
        return None

    def carried_to(self, choice: LayerChoice) -> Any:
        """An object size that was typed for one image says nothing about another."""
        recipe, former = self.work.recipe, self.work.choice
        is_related = former is None or choice.layer in former.channels
        if (
            isinstance(recipe, Recipe)
            and not is_related
            and recipe.object_size != getattr(self.opened, "object_size", 0)
        ):
            recipe = with_unit(recipe.replace(object_size="auto"), None)
        if isinstance(recipe.markers, Input) and not is_related:
            recipe = without_markers(recipe)
        if former is not None and not is_related:  # channels go by name; where that fails, the user chooses anew
            recipe = renamed(recipe, former.file_channels, "channel")
        recipe = on_choice(recipe, choice)
        offered = [name for _, name in offered_channels(choice, self.viewer)]
        if (spots := getattr(recipe, "spots", None)) and spots.channel not in offered:
            recipe = recipe.replace(spots=None)
        if (
            isinstance(recipe.mask, Region)
            and former
            and layer_shape(former.layer)[-2:] != layer_shape(choice.layer)[-2:]
        ):
            recipe = recipe.replace(mask=None)
        if isinstance(recipe.markers, Segmented) and (
            len(choice.channel_names) == 1 or recipe.markers.recipe.channel == recipe.channel
        ):
            # No other channel can hold its nuclei.
            return without_markers(recipe, own_level(recipe.replace(markers=None)))
        return recipe

    def new_work(self, recipe: BaseRecipe, choice: LayerChoice | None) -> Work:
        work = Work(self.viewer, self.workspace.runner, self.role, recipe, choice)
        work.extras, work.all_frames = {*self.extras, *self.work.extras}, self.work.all_frames
        work.in_front = self.work.in_front or ("strength" if "strength" in self.extras else None)
        work.is_teaching = self.work.is_teaching
        return work

    def display(self) -> None:
        super().display()
        if self.is_open and (self._region.layer is not None or isinstance(self.work.recipe.mask, Region)):
            self.workspace.runner.post(lambda: self._region.follow(self.work))  # not amid a change of the layers

    def show_layer(self, kind: str, wanted: bool) -> None:
        self.work.show(kind, wanted)

    def open(self, path: str | Path) -> None:
        """Use a saved recipe."""
        with self.status.reporting():
            self.use_recipe(BaseRecipe.load(path))

    def use_recipe(self, recipe: Any) -> None:
        if type(recipe) is not type(self.work.recipe):
            raise InputError(
                f"Open this recipe in {'Segment' if isinstance(recipe, Recipe) else 'Color segmentation'}."
            )
        self.opened, choice = recipe, self.work.choice
        if choice is not None:
            own = getattr(renamed(recipe, layers_by_channel(choice), "channel"), "channel", None)
            possible = possible_channels(choice.layer, choice.roles, user_images(self.viewer))
            for layer in (layer for layer in possible if layer.name == own and layer is not choice.layer):
                self.choose(layer)
            recipe = on_choice(recipe, cast(LayerChoice, self.work.choice), all_together=True)
        self.work.is_teaching = isinstance(recipe, Recipe) and recipe.relief.kind == "taught"
        self.work.change(recipe)

    def follow_workspace(self) -> None:
        images, choice = user_images(self.viewer), self.work.choice
        if (choice is None and images) or (choice is not None and choice.layer not in images):
            active = self.viewer.layers.selection.active
            self.choose(active if active in images else next(iter(images), None))
        elif choice is not None and not self.work.is_running:
            self.work.follow_layers()
        self.display()

    def _learn(self, work: Work, facts: FileFacts | None) -> None:
        if facts is None or work.choice is None or work.choice.layer not in self.viewer.layers:
            return
        layer = work.choice.layer
        roles = facts.roles if facts.roles and UNKNOWN in work.choice.roles else work.choice.roles
        choice = replace(work.choice, roles=roles, named=facts.channel_names)
        work.change(on_choice(work.recipe, choice), choice)
        if facts.calibration is not None and all(step == 1 for step in layer.scale):
            calibrate(self.viewer, layer, *facts.calibration)
            self.display()
