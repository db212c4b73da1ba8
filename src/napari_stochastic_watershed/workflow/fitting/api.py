"""The public functions that teach."""

from collections.abc import Sequence
from typing import Any

from ...core.feedback import InputError, stage
from ...core.tiles.grid import Spacing
from ..recipe import Recipe
from .examples import Example
from .outcome import Fit
from .teaching import Teaching


def fit(
    images: Any,
    labels: Any,
    recipe: Recipe | str | None = None,
    *,
    channel_axis: int | None = None,
    spacing: Spacing = None,
    partial: bool | None = None,
    known: Any = None,
    seconds: float | None = None,
) -> Fit:
    """Learn to find the labeled objects, from all channels. The same examples always give the same recipe.

    Parameters
    ----------
    images, labels : an array each, or lists of as many arrays
        In the labels, 0 is background, or a line between cells. Planes of a stack without any label are unknown.
    recipe : Recipe or the name of a preset, optional
        What teaching has to beat; by default the best of the presets. Its mask, markers and `keep` stay as they are.
        A taught recipe learns on from where it is.
    partial : bool, optional
        Whether only some objects are labeled. By default that is assumed, with a notice, if about half of what looks
        like them has no label.
    known : a boolean array or a list of them, optional
        Where the labels are known, if they are partial. An unlabeled pixel there is background.
    seconds : float, optional
        About how long to learn, on two cores. It sets a number of steps, so a slower machine takes longer.
    """
    images, labels = (list(each) if isinstance(each, list | tuple) else [each] for each in (images, labels))
    known = list(known) if isinstance(known, list | tuple) else [known] * len(images)
    if not len(images) == len(labels) == len(known):
        counts = f"{len(images)} images and {len(labels)} label images"
        raise InputError(
            f"There are {counts}{f', and {len(known)} in `known`' * (len(known) != len(images))}. Give one for each."
        )
    examples = [
        Example(image, truth, spacing=spacing, channel_axis=channel_axis, known=where, name=f"example {number}")
        for number, (image, truth, where) in enumerate(zip(images, labels, known, strict=True), 1)
    ]
    return fit_examples(examples, recipe, partial=partial, seconds=seconds)


def fit_examples(
    examples: Sequence[Example],
    recipe: Recipe | str | None = None,
    *,
    partial: bool | None = None,
    seconds: float | None = None,
) -> Fit:
    """`fit` for examples that each have their own spacing and channel axis, such as those of `read_examples`."""
    given = Recipe.preset(recipe) if isinstance(recipe, str) else recipe
    if not isinstance(given, Recipe | None):
        raise InputError(
            "Only a recipe for objects can be taught, and not one for color classes. Give another, or none."
        )
    if seconds is not None and not seconds > 0:
        raise InputError(f"seconds is {seconds!r}. Give a time above 0, or none.")
    with stage("Learning"):
        return Teaching(examples, given, partial, seconds).run()
