"""How a batch reads each of its images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .. import io
from ..core.feedback import InputError
from ..core.settings import renamed
from ..core.tiles.grid import Spacing
from ..io.channel_files import merged, token_name
from ..io.images import open_stored
from ..io.stored import Stored
from .recipe import AnyRecipe, Recipe


@dataclass(frozen=True)
class Reading:
    """`axes` and `spacing` are as for `read_image`. Without a `series`, a batch runs them all."""

    axes: str | None = None
    spacing: Spacing = None
    series: int | None = None
    #: That of `spacing`.
    unit: str | None = None
    #: Pairs of a name that the recipe uses and the file's channel that it stands for.
    pairs: tuple[tuple[str, int | str], ...] = ()
    #: Whether a recipe that names no channel is meant to take the mean of several.
    all_channels: bool = False
    by_plane: bool = False
    #: Files whose names differ only in these tokens are the channels of one image.
    channel_files: tuple[str, ...] = ()

    def open(self, *files: Path) -> io.Image:
        return self.image_of([open_stored(file, series=self.series) for file in files])

    def image_of(self, files: Sequence[Stored]) -> io.Image:
        images = [own.image(self.axes, self.spacing) for own in files]
        image = merged(images, [own.path for own in files], self.channel_files) if len(files) > 1 else images[0]
        return image if self.unit is None else replace(image, unit=self.unit)

    def paired(self, recipe: AnyRecipe, image: io.Image) -> AnyRecipe:
        """The recipe on this image's channels. Without a choice, an image where that is ambiguous is refused."""
        is_clear = self.all_channels or image.channel_count == 1 or image.rgb
        if isinstance(recipe, Recipe) and recipe.channel is None and not (is_clear or recipe.relief.uses_channels):
            raise InputError(
                f"The image has the channels {image.channels}. "
                "Say which one to segment with --channel, or use their mean with --channel all."
            )
        tokens = {token: token_name(token) for token in self.channel_files}
        return renamed(recipe, tokens | dict(self.pairs), "channel")
