"""The recipe: every setting from image to labels, as frozen data that holds no image."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import tomli_w
from pydantic import Field, model_validator

from ..core.build import Dissimilarity
from ..core.combination import Combination
from ..core.feedback import InputError
from ..core.germs import Germs, Measure
from ..core.grid import Spacing
from ..core.rankings import Attribute, Extinction
from .reliefs import Edges, Relief
from .settings import Amount, Auto, Count, Index, Positive, Settings, Share

if TYPE_CHECKING:
    from ..blocks import Blocks

VERSION = 1
PRESETS = ("nuclei", "stained-nuclei", "bright-membranes", "dark-membranes", "edges")
_LONGEST_TEXT = 1 << 20


class Threshold(Settings):
    """Where the smoothed image is above a level in its range 0..1, or below it if `dark`."""

    kind: Literal["threshold"] = "threshold"
    channel: Index | None = None
    sigma: Amount = 0.0
    level: Share | Auto = "auto"
    dark: bool = False


class ColorClass(Settings):
    """One class of the color segmentation, counted from 1, the darkest."""

    kind: Literal["color-class"] = "color-class"
    classes: Annotated[int, Field(ge=2)] | Auto = 3
    index: Count = 1


class Channel(Settings):
    """The values of a channel."""

    kind: Literal["channel"] = "channel"
    index: Index = 0


class Input(Settings):
    """An array that the caller passes under this name."""

    kind: Literal["input"] = "input"
    name: str


class Segmented(Settings):
    """The labels that another recipe finds in the same image."""

    kind: Literal["recipe"] = "recipe"
    recipe: "Recipe"


Source = Annotated[Threshold | ColorClass | Channel | Input | Segmented, Field(discriminator="kind")]


class _Step(Settings):
    enabled: bool = True


class GermsStep(_Step):
    """`Germs`, with a source for the prior. An `object_size` of "auto" is the recipe's."""

    kind: Literal["germs"] = "germs"
    count: Count | None = None
    object_size: Positive | Auto | None = None
    measure: Measure = Germs.measure
    gamma: Amount = Germs.gamma
    radius: Amount = Germs.radius
    footprint: tuple[tuple[int, ...], ...] | tuple[tuple[tuple[int, ...], ...], ...] | None = None
    prior: Source | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.germs(object_size=1.0, prior=None)
        return self

    def germs(self, object_size: float, prior: Any) -> Germs:
        size = object_size if self.object_size == "auto" else self.object_size
        shared = {name: getattr(self, name) for name in ("count", "measure", "gamma", "radius", "footprint")}
        return Germs(**shared, object_size=size, prior=prior)


class ExtinctionStep(_Step):
    kind: Literal["extinction"] = "extinction"
    attribute: Attribute = Extinction.attribute


class MinimumSizeStep(_Step):
    """A `size` of "auto" is a twentieth of an object's area or volume."""

    kind: Literal["minimum-size"] = "minimum-size"
    size: Amount | Auto = "auto"


class CombineStep(_Step):
    """The min or max with a second chain, which starts again from the basins, with its own dissimilarity if given."""

    kind: Literal["combine"] = "combine"
    how: Combination = "max"
    dissimilarity: Dissimilarity | None = None
    steps: tuple["Step", ...] = ()


Step = Annotated[GermsStep | ExtinctionStep | MinimumSizeStep | CombineStep, Field(discriminator="kind")]


class Regions(Settings):
    """A count of "auto" is as many objects of the recipe's size as fit in the mask."""

    kind: Literal["regions"] = "regions"
    count: Count | Auto = "auto"


class Strength(Settings):
    """Keep the contours whose weight is above a value."""

    kind: Literal["strength"] = "strength"
    value: Amount = 0.5


class MarkersOnly(Settings):
    """Every region grows from a marker."""

    kind: Literal["markers"] = "markers"


Level = Annotated[Regions | Strength | MarkersOnly, Field(discriminator="kind")]


class Keep(Settings):
    """Which objects stay in the result. Sizes are areas or volumes."""

    min_size: Amount = 0.0
    max_size: Positive | None = None
    at_edge: bool = True


class Recipe(Settings):
    """How to segment one kind of image. Lengths and sizes are in the units of the spacing.

    Examples
    --------
    >>> from skimage.data import coins
    >>> int(Recipe.preset("edges").replace(level=Regions(count=25)).run(coins()).max())
    25
    """

    #: The preset from which it descends, or any other title.
    name: str = ""
    #: None uses all channels together.
    channel: Index | None = None
    #: The objects' diameter, from which other "auto" values follow.
    object_size: Positive | Auto = "auto"
    connectivity: Literal[1, 2, 3] = 1
    dissimilarity: Dissimilarity = "pass"
    mask: Source | None = None
    relief: Relief = Field(default_factory=Edges)
    steps: tuple[Step, ...] = ()
    markers: Source | None = None
    level: Level = Field(default_factory=Regions)
    keep: Keep = Field(default_factory=Keep)

    @classmethod
    def preset(cls, name: str) -> Self:
        if name not in PRESETS:
            raise InputError(f"There is no preset {name!r}. Use one of {', '.join(PRESETS)}.")
        return cls.from_toml((files(__package__) / "presets" / f"{name}.toml").read_text("utf-8"))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        try:
            with Path(path).open(encoding="utf-8-sig") as file:
                return cls.from_toml(file.read(_LONGEST_TEXT + 1))
        except UnicodeError:
            raise InputError(
                f"The recipe {path} is not UTF-8 text. Save it as UTF-8, or choose a .toml file."
            ) from None
        except OSError as error:
            raise InputError(f"The recipe {path} cannot be read: {error.strerror}.") from error
        except InputError as error:
            raise InputError(f"The recipe {path} cannot be used. {error}") from None

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_text(self.to_toml(), "utf-8")

    @classmethod
    def from_toml(cls, text: str) -> Self:
        if len(text) > _LONGEST_TEXT:
            raise InputError("It is longer than 1 MB, which no recipe is.")
        try:
            values = tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"It is not valid TOML: {error}.") from None
        version = values.pop("version", None)
        if type(version) is not int or version < 1:
            raise InputError(
                f"`version` is {'missing' if version is None else repr(version)}. Begin with `version = {VERSION}`."
            )
        if version > VERSION:
            raise InputError(f"It has `version` {version}, newer than this release's {VERSION}. Upgrade the package.")
        return cls(**values)

    def to_toml(self) -> str:
        return tomli_w.dumps({"version": VERSION, **self.model_dump(mode="json", exclude_none=True)})

    def run(
        self,
        image: Any,
        *,
        spacing: Spacing = None,
        channel_axis: int | None = None,
        inputs: Mapping[str, Any] | None = None,
        blocks: "Blocks | None" = None,
    ) -> Any:
        """Return the int32 labels of a 2D or 3D image.

        A dask or zarr array, or any image with `blocks`, runs block by block and gives a dask array of the same labels.
        `inputs` holds the arrays that `Input` sources name.
        """
        from .pipeline import Pipeline  # it depends on this module's classes

        return Pipeline(image, spacing=spacing, channel_axis=channel_axis, inputs=inputs, blocks=blocks).run(self)
