"""The examples, read and checked: all that is learned from and scored on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, zip_longest

import numpy as np

from ...core.context import Context
from ...core.feedback import InputError, notify, report
from ...core.tiles.fields import box_corner
from ...core.tiles.grid import Array
from ..pipeline import Pipeline
from ..recipe import Recipe
from .examples import Example
from .survey import Survey
from .truths import Truth
from .windows import Window, checksum, context_of, plan_windows, spread_values

#: Learning looks at a few thousand objects at most, so no more is read: windows, and pixels in all.
_MOST_WINDOWS, _MOST_PIXELS = 64, {2: 1 << 23, 3: 1 << 25}
_MOST_PEOPLE, _LEAST_OBJECTS = 8, 2
#: In pixels. Smaller labels are clicks, and show no outline.
_LEAST_SIZE = 2.5
#: An example has a size of its own if that is so many octaves from all examples', plus the second over the root of its
#: number of objects.
_OWN_SIZE = 0.2, 1.0
#: Two labelings of one image contradict each other if they agree on less than this share of their objects' pixels.
_LEAST_AGREEMENT = 0.1


@dataclass(eq=False)
class Piece:
    """A window with its pixels and its labels."""

    window: Window
    #: A checksum of the whole image.
    image: int
    pipeline: Pipeline
    context: Context
    #: One for each person.
    truths: list[Truth]
    #: The typical diameter in its example.
    size: float = 0.0

    def positions(self, pixels: Array) -> Array:
        """From (n, 3) pixels of the window to flat positions in the image."""
        in_image = ((pixels + 0.5) / self.window.zooms).astype(int) + box_corner(self.window.box)
        return np.ravel_multi_index(tuple(in_image.T), self.window.example.grid.extent)

    def pixels(self, positions: Array) -> Array:
        """The reverse, for those that are in the window."""
        grid, window = self.window.example.grid, self.window
        pixels = np.transpose(np.unravel_index(positions[positions < grid.size], grid.extent)) - box_corner(window.box)
        pixels = np.floor((pixels + 0.5) * window.zooms).astype(int)
        return pixels[np.all((pixels >= 0) & (pixels < window.extent), axis=1)]


def read_pieces(examples: Sequence[Example], recipe: Recipe, partial: bool | None) -> list[Piece]:
    """In the order of the examples. `recipe` gives the mask."""
    pieces, values = list[Piece](), dict[Example, Array]()
    windows = _chosen_windows(examples)
    for number, window in enumerate(windows, 1):
        example, pipeline = window.example, window.pipeline()
        if example not in values:
            values[example] = spread_values(example)
        context = context_of(window, pipeline, recipe, values[example][: len(pipeline.channels)])
        fields = example.label_fields()[:_MOST_PEOPLE]
        truths = [Truth.read(window, field, pipeline.grid, context.specimen, partial) for field in fields]
        if truths[0].known.any():
            pieces.append(Piece(window, checksum(values[example]), pipeline, context, truths))
        report(number / len(windows))
    _check(pieces)
    size = typical(pieces)[0]
    for example in values:
        own = [piece for piece in pieces if piece.window.example is example]
        count = sum(piece.truths[0].count for piece in own)
        own_size = typical(own)[0] if count else size
        is_other = abs(np.log2(own_size / size)) > _OWN_SIZE[0] + _OWN_SIZE[1] / max(count, 1) ** 0.5
        for piece in own:
            piece.size = own_size if is_other else size
            piece.truths = [truth.with_lines_filled(piece.size) for truth in piece.truths]
            report(1.0)
    return pieces


def typical(pieces: Sequence[Piece]) -> tuple[float, float]:
    """The objects' diameter and thickness. They count by their diameter, since specks would outnumber the rest."""
    shapes = np.concatenate([truth.shapes for piece in pieces for truth in piece.truths])
    size, thickness = np.quantile(shapes, 0.5, axis=0, weights=shapes[:, 0], method="inverted_cdf").tolist()
    return size, thickness


def object_count(pieces: Sequence[Piece]) -> int:
    return sum(piece.truths[0].count for piece in pieces)


def objects_only(pieces: Sequence[Piece]) -> list[Piece]:
    return [replace(piece, truths=[truth.objects_only() for truth in piece.truths]) for piece in pieces]


def _chosen_windows(examples: Sequence[Example]) -> list[Window]:
    """If there are too many, the examples take turns."""
    plans = [plan_windows(example, Survey.of(example), _MOST_WINDOWS) for example in examples]
    if (empty := [example.name for example, plan in zip(examples, plans, strict=True) if not plan]) and any(plans):
        notify(f"Skipped {', '.join(empty)}: no object is labeled.")
    shuffled = [plans[at] for at in np.random.default_rng(0).permutation(len(plans))]
    turns = [window for turn in zip_longest(*shuffled) for window in turn if window]
    shares = np.cumsum([np.prod(window.extent) / _MOST_PIXELS[window.example.grid.ndim] for window in turns])
    chosen = set(turns[: min(int(np.searchsorted(shares, 1, "right")), _MOST_WINDOWS)])
    if len(chosen) < len(turns):
        notify("There are more labels than one teaching can use, so it takes a sample from all over them.")
    return [window for plan in plans for window in plan if window in chosen]


def _check(pieces: list[Piece]) -> None:
    if (count := object_count(pieces)) < _LEAST_OBJECTS:
        found = "is only one labeled object" if count else "is no labeled object"
        raise InputError(f"There {found} to learn from. Label, draw or correct at least two, and better ten.")
    if len({piece.pipeline.grid.ndim for piece in pieces}) > 1:
        raise InputError("Some examples are planes and some are stacks. Teach a recipe for each sort.")
    size, step = typical(pieces)[0], min(piece.pipeline.grid.finest_step for piece in pieces)
    if size < _LEAST_SIZE * step:
        raise InputError("The labeled objects are single dots, which show no outline. Label each object's whole area.")
    for first, second in _twins(pieces):
        both = first.truths[0].known & second.truths[0].known
        a, b = (piece.truths[0].labels[both] > 0 for piece in (first, second))
        is_sure = not (first.truths[0].is_assumed or second.truths[0].is_assumed) or a.sum() + b.sum() > both.sum() / 2
        if is_sure and np.count_nonzero(a & b) < _LEAST_AGREEMENT * np.count_nonzero(a | b):
            raise InputError(
                f"The labels contradict each other: {first.window.example.name} and {second.window.example.name} are "
                "the same image, but the objects of one are background in the other. Remove or correct one of them."
            )


def _twins(pieces: list[Piece]) -> Iterator[tuple[Piece, Piece]]:
    for first, second in combinations(pieces, 2):
        a, b = first.window, second.window
        if (first.image, a.box, a.extent) == (second.image, b.box, b.extent):
            yield first, second
