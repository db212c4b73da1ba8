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
from .reliefs import Edges, Relief, setting
from .settings import Amount, Auto, Count, Index, Positive, Settings, Share

if TYPE_CHECKING:
    from ..blocks import Blocks

VERSION = 1
PRESETS = ("nuclei", "stained-nuclei", "bright-membranes", "dark-membranes", "edges")
_LONGEST_TEXT = 1 << 20


class Threshold(Settings):
    """Where the smoothed image is above a level in its range 0..1, or below it if `dark`."""

    kind: Literal["threshold"] = "threshold"
    channel: Index | None = setting(None, "The channel to threshold, counted from 0; by default the mean of all.")
    sigma: Amount = setting(0.0, "The smoothing before the threshold, as a length.")
    level: Share | Auto = setting("auto", "The threshold, as a share of the image's range. Auto is Otsu's.")
    dark: bool = setting(False, "Take what is below the threshold.")


class ColorClass(Settings):
    """One class of the color segmentation, counted from 1, the darkest."""

    kind: Literal["color-class"] = "color-class"
    classes: Annotated[int, Field(ge=2)] | Auto = setting(3, "How many color classes the image has.")
    index: Count = setting(1, "The class to take, counted from 1, the darkest.")


class Channel(Settings):
    """The values of a channel."""

    kind: Literal["channel"] = "channel"
    index: Index = setting(0, "The channel, counted from 0.")


class Input(Settings):
    """An array that the caller passes under this name."""

    kind: Literal["input"] = "input"
    name: str = Field(description="The name under which the array is passed.")


class Segmented(Settings):
    """The labels that another recipe finds in the same image."""

    kind: Literal["recipe"] = "recipe"
    recipe: "Recipe" = Field(description="The recipe whose labels to take.")


Source = Annotated[Threshold | ColorClass | Channel | Input | Segmented, Field(discriminator="kind")]


class _Step(Settings):
    enabled: bool = setting(True, "Switch the step off without losing its settings.")


class GermsStep(_Step):
    """Weigh each contour by the probability that random germs, used as markers, select it."""

    kind: Literal["germs"] = "germs"
    count: Count | None = setting(None, "The number of germs; 100 unless there is an object size.")
    object_size: Positive | Auto | None = setting(
        None, "In place of a count: one germ for each object of this diameter. Auto is the recipe's."
    )
    measure: Measure = setting(Germs.measure, "Germs fall by a region's area, its lake's volume, or its depth.")
    gamma: Amount = setting(
        Germs.gamma, "The power of the level or depth. Above 1, contrast counts for more than size."
    )
    contrast: Positive | Auto | None = setting(
        None,
        "With an object size: the level or depth at which an object gets its one germ. "
        "By default a typical contour's; auto is just above the image's clutter.",
    )
    radius: Amount = setting(Germs.radius, "Germs are balls of this radius, and must fit inside a region.")
    footprint: tuple[tuple[int, ...], ...] | tuple[tuple[tuple[int, ...], ...], ...] | None = setting(
        None, "In place of a radius: the germs' shape, as rows of 0 and 1."
    )
    prior: Source | None = setting(None, "The relative density of germs.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.germs(object_size=1.0, prior=None)
        return self

    def germs(self, object_size: float, prior: Any) -> Germs:
        size = object_size if self.object_size == "auto" else self.object_size
        shared = {name: getattr(self, name) for name in ("count", "measure", "gamma", "radius", "footprint")}
        contrast = None if size is None or self.contrast == "auto" else self.contrast
        return Germs(**shared, object_size=size, contrast=contrast, prior=prior)


class ExtinctionStep(_Step):
    """Weigh each contour by the lesser of the two lakes that meet there."""

    kind: Literal["extinction"] = "extinction"
    attribute: Attribute = setting(Extinction.attribute, "Lakes are compared by depth (dynamics), area or volume.")


class RoundnessStep(_Step):
    """Strengthen the contours that cut a clump into ellipses, and weaken those that cut up an ellipse."""

    kind: Literal["roundness"] = "roundness"


class RegroupStep(_Step):
    """Merge the largest regions anew, by their colors and textures as well as by the contours between them."""

    kind: Literal["regroup"] = "regroup"
    object_size: Positive | Auto = setting("auto", "The diameter in which sizes are counted. Auto is the recipe's.")
    size_weight: Amount = setting(0.3, "The power of the regions' size. Higher merges small regions sooner.")


class MinimumSizeStep(_Step):
    """Merge, for good, the regions under a size."""

    kind: Literal["minimum-size"] = "minimum-size"
    size: Amount | Auto = setting("auto", "An area or volume. Auto is a twentieth of an object's.")


class CombineStep(_Step):
    """The min or max with a second chain, which starts again from the basins."""

    kind: Literal["combine"] = "combine"
    how: Combination = setting("max", "Max keeps the contours that either chain finds, min those that both find.")
    dissimilarity: Dissimilarity | None = setting(None, "The second chain's dissimilarity; by default the first's.")
    steps: tuple["Step", ...] = setting((), "The second chain.")


Step = Annotated[
    GermsStep | ExtinctionStep | RoundnessStep | RegroupStep | MinimumSizeStep | CombineStep,
    Field(discriminator="kind"),
]


class Regions(Settings):
    """Cut into a number of regions."""

    kind: Literal["regions"] = "regions"
    count: Count | Auto = setting("auto", "The number of regions. Auto is as many objects as fit in the mask.")


class Strength(Settings):
    """Keep the contours whose weight is above a value."""

    kind: Literal["strength"] = "strength"
    value: Amount = setting(0.5, "After germs, a probability. Higher gives fewer regions.")


class MarkersOnly(Settings):
    """Every region grows from a marker."""

    kind: Literal["markers"] = "markers"


Level = Annotated[Regions | Strength | MarkersOnly, Field(discriminator="kind")]


class Keep(Settings):
    """Which objects stay in the result. Sizes are areas or volumes."""

    min_size: Amount = setting(0.0, "Drop objects with a smaller area or volume.")
    max_size: Positive | None = setting(None, "Drop objects with a larger area or volume.")
    at_edge: bool = setting(True, "Keep objects that touch the image's edge.")


class Recipe(Settings):
    """How to segment one kind of image. Lengths and sizes are in the units of the spacing.

    Examples
    --------
    >>> from skimage.data import coins
    >>> int(Recipe.preset("edges").replace(level=Regions(count=25)).run(coins()).max())
    25
    """

    name: str = setting("", "The preset from which it descends, or any other title.")
    unit: str | None = setting(None, 'The unit of its lengths, such as "µm" or "pixel". By default the image\'s.')
    channel: Index | None = setting(None, "The channel to segment, counted from 0; by default all together.")
    object_size: Positive | Auto = setting("auto", "The objects' diameter, from which other automatic values follow.")
    connectivity: Literal[1, 2, 3] = setting(1, "1 joins pixels across faces only; the number of axes, across corners.")
    dissimilarity: Dissimilarity = setting(
        "pass", "A border's weight: its lowest pass, its mean, that mean after every merge, or the colors' distance."
    )
    mask: Source | None = setting(None, "Only these pixels are segmented.")
    relief: Relief = Field(default_factory=Edges, description="What makes a contour.")
    steps: tuple[Step, ...] = setting((), "Reevaluations of the contours, from first to last.")
    markers: Source | None = setting(None, "Regions with different markers never merge, and take their labels.")
    level: Level = Field(default_factory=Regions, description="Where the hierarchy is cut.")
    keep: Keep = Field(default_factory=Keep, description="Which objects stay in the result.")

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
        """Write the file whole or not at all."""
        from ..io import atomic

        with atomic(Path(path)) as draft:
            draft.write_text(self.to_toml(), "utf-8")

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
