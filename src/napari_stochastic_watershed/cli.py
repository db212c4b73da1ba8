"""The `stochastic-watershed` command. Everything heavy is imported inside a command, so that help is instant."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from .core.feedback import InputError, describe

if TYPE_CHECKING:
    from .workflow.reading import Reading
    from .workflow.recipe import Recipe

app = typer.Typer(
    help="Segment 2D and 3D microscopy images by hierarchical and stochastic watershed.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

BAD_FILES, BAD_USAGE = 1, 2
_YOUNG_OBJECTS = 10_000

Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Image files, OME-Zarr images or folders of them.")]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for the results.")]
Preset = Annotated[
    str | None, Option(metavar="NAME", help="nuclei, stained-nuclei, cells, bright-membranes, dark-membranes or edges.")
]
RecipeFile = Annotated[Path | None, Option(metavar="FILE", help="A saved recipe, in place of a preset.")]
Channel = Annotated[str | None, Option(metavar="C", help="A channel's name, its index from 0, or 'all'.")]
ChannelFiles = Annotated[
    str | None, Option(metavar="_D,_F", help="Files whose names differ only in these tokens are one image's channels.")
]
Pairs = Annotated[list[str] | None, Option(metavar="NAME=C", help="The files' channel for a name in the recipe.")]
MarkerFiles = Annotated[
    Path | None, Option(metavar="PATH", help="A label image or table of points, or a folder with one per image.")
]
Axes = Annotated[str | None, Option(metavar="TCZYX", help="The role of each axis, in place of the file's.")]
Spacing = Annotated[str | None, Option(metavar="Z,Y,X", help="The pixel size, in place of the file's.")]
Series = Annotated[int | None, Option(min=0, metavar="N", help="Only this image of a file that holds several, from 0.")]
Memory = Annotated[str | None, Option(metavar="SIZE", help="The memory budget, such as 2GB.  [default: what is free]")]
Overlay = Annotated[bool, Option("--overlay", help="Also write a picture with the contours.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing results.")]


@app.command()
def demo(
    output: Annotated[Path | None, Option("--output", "-o", metavar="DIR", help="Write files; open no window.")] = None,
) -> None:
    """Open napari on a segmented sample."""
    with _plain_errors():
        if output is None:
            return _open_window()
        from . import io
        from .workflow import samples
        from .workflow.recipe import Recipe

        image = samples.nuclei_2d()
        with _terminal().working():
            labels = Recipe.preset("nuclei").run(image.data, spacing=image.spacing)
        io.write_labels(output / "demo_labels.tif", labels, image)
        io.write_overlay(output / "demo_overlay.png", image, labels)
        return typer.echo(f"Found {len(set(labels.flat) - {0})} nuclei. The labels and a picture are in {output}.")


@app.command()
def segment(
    inputs: Inputs,
    output: Output,
    preset: Preset = None,
    recipe: RecipeFile = None,
    fast: Annotated[bool, Option("--fast", help="The preset with filters in place of the network.")] = False,
    regions: Annotated[int | None, Option(min=1, metavar="K", help="Cut into this many regions.")] = None,
    markers: MarkerFiles = None,
    channel: Channel = None,
    channel_files: ChannelFiles = None,
    nuclei: Annotated[str | None, Option(metavar="C", help="Grow one cell from each nucleus of this channel.")] = None,
    expand: Annotated[float | None, Option(metavar="LENGTH", help="Cells are the nuclei, expanded this far.")] = None,
    spots: Annotated[str | None, Option(metavar="C", help="Count this channel's spots in each object.")] = None,
    positive: Annotated[str | None, Option(metavar="RULE", help='Count as positive, as in "mean_DAB>0.02".')] = None,
    drop: Annotated[list[str] | None, Option(metavar="RULE", help='Drop objects, as in "area<20".')] = None,
    pair: Pairs = None,
    axes: Axes = None,
    spacing: Spacing = None,
    series: Series = None,
    strength: Annotated[bool, Option("--strength", help="Also write the strength map.")] = False,
    table: Annotated[bool, Option("--table", help="Also write the tables and the report.")] = False,
    overlay: Overlay = False,
    overwrite: Overwrite = False,
    memory: Memory = None,
    chunks: Annotated[int | None, Option(min=1, metavar="SIDE", help="Run in blocks of this side.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run in blocks on this dask cluster.")] = None,
) -> None:
    """Segment images with a preset or a recipe."""
    with _plain_errors():
        from .blocks import Blocks
        from .core.selection import Rule
        from .core.sources import input_names

        chosen = _compartments(_recipe(preset, recipe, channel, fast), nuclei, expand, spots)
        rules = (*chosen.keep.drop, *map(Rule.from_text, drop or ()))
        chosen = chosen.replace(
            keep=chosen.keep.replace(drop=rules), positive=Rule.from_text(positive) if positive else chosen.positive
        )
        if markers is not None and not input_names(chosen):
            chosen = chosen.replace(markers={"kind": "input", "name": "markers"}, level={"kind": "markers"})
        if regions is not None:
            chosen = chosen.replace(level={"kind": "regions", "count": regions})
        reading = _reading(axes, spacing, series, channel, pair, channel_files)
        extras = {"strength": strength, "table": table, "overlay": overlay}
        blocks = Blocks(memory=_bytes(memory), side=chunks, scheduler=scheduler)
        _run(inputs, output, chosen, extras, reading=reading, markers=markers, overwrite=overwrite, blocks=blocks)


@app.command()
def colors(
    inputs: Inputs,
    output: Output,
    classes: Annotated[str | None, Option(metavar="N", help="The number of color classes, or 'auto'.")] = None,
    recipe: Annotated[Path | None, Option(metavar="FILE", help="Saved settings, which other options replace.")] = None,
    method: Annotated[Literal["robust", "paper"] | None, Option(help="'paper' is the method as printed.")] = None,
    space: Annotated[Literal["rgb", "lab", "hed"] | None, Option(help="'rgb' takes any channels as they are.")] = None,
    alpha: Annotated[float | None, Option(metavar="A", help="A fixed weight of edges against color, 0 to 1.")] = None,
    sigma: Annotated[float | None, Option(metavar="LENGTH", help="The smoothing under which seeds are found.")] = None,
    names: Annotated[str | None, Option(metavar="A,B", help="The classes' names, from dark to light.")] = None,
    markers: MarkerFiles = None,
    channel_files: ChannelFiles = None,
    axes: Axes = None,
    spacing: Spacing = None,
    series: Series = None,
    table: Annotated[bool, Option("--table", help="Also write each class's color and share.")] = False,
    overlay: Overlay = False,
    overwrite: Overwrite = False,
    memory: Memory = None,
) -> None:
    """Divide images into color classes, numbered from dark to light."""
    with _plain_errors():
        from .blocks import Blocks
        from .workflow.recipe import ColorRecipe

        if classes is None and recipe is None:
            raise InputError("Give --classes with a number or auto, or --recipe FILE.")
        given: dict[str, Any] = {"classes": classes, "method": method, "space": space, "alpha": alpha, "sigma": sigma}
        given |= {"names": names and [name.strip() for name in names.split(",")]}
        chosen = ColorRecipe() if recipe is None else ColorRecipe.load(recipe)
        chosen = chosen.replace(**{name: value for name, value in given.items() if value is not None})
        if markers is not None and chosen.markers is None:
            chosen = chosen.replace(markers={"kind": "input", "name": "markers"})
        reading, blocks = _reading(axes, spacing, series, tokens=channel_files), Blocks(memory=_bytes(memory))
        extras = {"table": table, "overlay": overlay}
        _run(inputs, output, chosen, extras, reading=reading, markers=markers, overwrite=overwrite, blocks=blocks)


@app.command()
def fit(
    images: Annotated[Path, Argument(metavar="IMAGES_DIR", help="The example images.")],
    labels: Annotated[Path, Argument(metavar="LABELS_DIR", help="Their label images, named NAME or NAME_labels.")],
    output: Annotated[Path, Option("--output", "-o", metavar="RECIPE_FILE", help="Where to save the recipe.")],
    preset: Preset = None,
    recipe: RecipeFile = None,
    channel: Channel = None,
    axes: Axes = None,
    spacing: Spacing = None,
    partial: Annotated[
        bool | None, Option("--partial/--complete", help="Whether only some objects are labeled.  [default: judged]")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Teach a recipe by labeled examples. No preset or channel need be named."""
    with _plain_errors():
        if output.is_dir():
            raise InputError(f"{output} is a folder. Give a file name, such as {output / 'recipe.toml'}.")
        if output.exists() and not overwrite:
            raise InputError(f"{output} exists. Choose another name, or replace it with --overwrite.")
        from . import io
        from .workflow.fitting import fit_examples, read_examples
        from .workflow.units import unit_of, with_unit

        start = None if preset is None and recipe is None else _recipe(preset, recipe, channel)
        if start is None and channel is not None:
            raise InputError("Teaching uses all channels. Leave out --channel, or add the --preset that it is for.")
        reading = _reading(axes, spacing, None, channel)
        with _terminal().working():
            first = reading.open(io.list_images(images)[0])
            unit = (start and start.unit) or unit_of(first)
            examples = read_examples(images, labels, axes=axes, spacing=reading.spacing, unit=unit)
            result = fit_examples(examples, start, partial=partial)
        with_unit(result.recipe, unit).save(output)
        typer.echo(f"{result}\nThe recipe is in {output}.")


def _open_window() -> None:
    way_on = "or add --output DIR to write the result to files."
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"} & os.environ.keys():
        raise InputError(f"There is no screen to open napari on. Run this on a desktop, {way_on}")
    try:
        from .plugin.demo import open_demo
    except ImportError as error:
        raise InputError(f"napari cannot open: {error}. Install this package's `pyqt` extra, {way_on}") from error
    open_demo()


def _run(inputs: list[Path], output: Path, recipe: Any, extras: dict[str, bool], **options: Any) -> None:
    from .workflow.batch import Batch

    terminal = _terminal()
    with terminal.working():
        batch = Batch(inputs, output, recipe, extras=[kind for kind, wanted in extras.items() if wanted], **options)
        terminal.expect(len(batch.images))
        outcomes = batch.run(terminal.show, processes=True)
    terminal.summarize(outcomes)
    if any(outcome.status == "failed" for outcome in outcomes):
        raise typer.Exit(BAD_FILES)


def _terminal() -> Any:
    from .terminal import Terminal

    return Terminal()


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {describe(error)}", file=sys.stderr)
        raise typer.Exit(BAD_USAGE) from None


def _recipe(preset: str | None, path: Path | None, channel: str | None, fast: bool = False) -> "Recipe":
    from .workflow.recipe import PRESETS, Recipe

    if (preset is None) == (path is None):
        raise InputError(f"Give either --recipe FILE or --preset NAME, where NAME is one of {', '.join(PRESETS)}.")
    if fast and path is not None:
        raise InputError("--fast chooses between a preset's two forms, and a recipe has its own. Leave it out.")
    recipe = Recipe.preset(str(preset), fast=fast) if path is None else Recipe.load(path)
    if not isinstance(recipe, Recipe):
        raise InputError(f"{path} is a recipe for color classes. Give it to the `colors` command.")
    return recipe if channel is None else recipe.replace(channel=None if channel == "all" else _channel(channel))


def _compartments(recipe: "Recipe", nuclei: str | None, expand: float | None, spots: str | None) -> "Recipe":
    from .workflow.recipe import expanding, with_nuclei

    if nuclei is not None:
        recipe = with_nuclei(recipe, _channel(nuclei))
    if expand is not None:
        recipe = expanding(recipe, expand)
    return recipe if spots is None else recipe.replace(spots={**dict(recipe.spots or {}), "channel": _channel(spots)})


def _channel(text: str) -> int | str:
    return int(text) if text.strip().isdecimal() else text.strip()


def _reading(
    axes: str | None,
    spacing: str | None,
    series: int | None,
    channel: str | None = None,
    pair: list[str] | None = None,
    tokens: str | None = None,
) -> "Reading":
    from .io.channel_files import split_tokens
    from .workflow.reading import Reading

    pairs = [text.rpartition("=") for text in pair or ()]
    if not all(name and own for name, _, own in pairs):
        raise InputError("--pair takes a name in the recipe and the files' channel for it, such as --pair DAPI=0.")
    named = tuple((name, _channel(own)) for name, _, own in pairs)
    return Reading(
        axes,
        _numbers(spacing),
        series,
        pairs=named,
        all_channels=channel == "all",
        channel_files=split_tokens(tokens or ""),
    )


def _numbers(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.replace(",", " ").replace("x", " ").split()]
    except ValueError:
        raise InputError(f"--spacing is {text!r}. Give numbers with commas between them, such as 2,0.5,0.5.") from None


def _bytes(text: str | None) -> int | None:
    if text is None:
        return None
    from pydantic import ByteSize, TypeAdapter, ValidationError

    with_unit = text.upper() + "B" * text.upper().endswith(tuple("KMGT"))
    try:
        if size := TypeAdapter(ByteSize).validate_python(with_unit):
            return int(size)
    except ValidationError:
        pass
    raise InputError(f"--memory is {text!r}. Give a size with its unit, such as 2GB or 500MB.")


def main() -> None:
    """Numba loads many objects that live to the end. Searching them for garbage would slow a short run by a fifth."""
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)
    app()
