"""Recipes name channels. A dock's recipe always names the channel in use, by its layer if that is one."""

from dataclasses import replace
from typing import Any

from napari.components import ViewerModel

from ...core.channel_names import STAINS
from ...core.settings import parts_of, renamed
from ...workflow.recipe import BaseRecipe, ColorRecipe, Recipe
from ..layers.image import LayerChoice
from ..layers.outputs import user_images
from ..layers.roles import composite, guess_roles, possible_channels


def channel_values(choice: LayerChoice) -> list[int | str]:
    """As a recipe names each channel."""
    return [name if name and not choice.layer.rgb else index for index, name in enumerate(choice.channel_names)]


def layers_by_channel(choice: LayerChoice) -> dict[Any, int | str]:
    """From an index, or a name in the file, to the name that the dock uses."""
    return dict(enumerate(channel_values(choice))) | {own: name for name, own in choice.file_channels.items()}


def named_channels(recipe: BaseRecipe) -> list[Any]:
    values = (getattr(part, name) for part in parts_of(recipe) for name in part.named("channel"))
    return [value for value in dict.fromkeys(values) if value is not None]


def on_choice(recipe: Any, choice: LayerChoice, *, all_together: bool = False) -> Any:
    """For a layer that was just chosen. Unless `all_together`, none starts with the mean of its channels."""
    values = channel_values(choice)
    recipe = renamed(recipe, layers_by_channel(choice), "channel")
    if isinstance(recipe, ColorRecipe) or (recipe.channel is None and len(values) > 1 and all_together):
        return recipe
    if not choice.has_own_channels:
        return recipe.replace(channel=choice.layer.name)
    is_known = recipe.channel in values or (choice.layer.rgb and recipe.channel in STAINS)
    return recipe if is_known else recipe.replace(channel=None if choice.layer.rgb else values[0])


def with_named_layers(choice: LayerChoice, recipe: BaseRecipe, images: list[Any]) -> LayerChoice:
    """With the layers that the recipe names as channels, and without those that no longer can be any."""
    possible, names = possible_channels(choice.layer, choice.roles, images), named_channels(recipe)
    wanted = [*choice.channels, choice.layer, *(layer for layer in possible if layer.name in names)]
    return replace(choice, channels=tuple(layer for layer in dict.fromkeys(wanted) if layer in possible))


def portable(recipe: Any, choice: LayerChoice | None) -> Any:
    """With channels named as in their file. The name of a layer that is the only one would mean nothing elsewhere."""
    if choice is None or len(choice.channel_names) > 1:
        return renamed(recipe, names, "channel") if choice and (names := choice.file_channels) else recipe
    (name,) = channel_values(choice)
    return renamed(recipe.replace(channel=None) if isinstance(recipe, Recipe) else recipe, {name: 0}, "channel")


def first_choice(layer: Any, viewer: ViewerModel) -> LayerChoice:
    roles = guess_roles(layer)
    return LayerChoice(layer, roles, composite(layer, possible_channels(layer, roles, user_images(viewer))))


def offered_channels(choice: LayerChoice, viewer: ViewerModel) -> tuple[tuple[str, int | str], ...]:
    """The title and the name in a recipe of each channel, and of each layer that may be one."""
    if not choice.has_own_channels:
        return tuple((own.name, own.name) for own in possible_channels(choice.layer, choice.roles, user_images(viewer)))
    titles = [name or f"Channel {index}" for index, name in enumerate(choice.channel_names)]
    return *zip(titles, channel_values(choice), strict=True), *((name, name) for name in STAINS if choice.layer.rgb)
