"""Files whose names differ only in a token, and which are the channels of one image."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os.path import commonprefix
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.feedback import InputError, notify
from ..core.tiles.fields import Box
from ..core.tiles.grid import Array
from .images import folded, stem
from .lazy import Lazy, Stack, take
from .record import Image

_SEPARATORS = " _-."


class ImageFiles(NamedTuple):
    """One image: a file, or one for each token."""

    #: What it is called: for several files, their path less the token.
    name: Path
    files: tuple[Path, ...]
    #: The tokens that have no file.
    missing: tuple[str, ...] = ()


def token_name(token: str) -> str:
    """The name of its channel."""
    return token.strip(_SEPARATORS)


def split_tokens(text: str) -> tuple[str, ...]:
    tokens = tuple(token.strip() for token in text.split(",") if token.strip())
    names = {folded(token_name(token)) for token in tokens}
    if len(tokens) == 1 or len(names - {""}) < len(tokens):
        raise InputError(
            f"{text!r} does not tell channels apart. Give what differs in the files' names, as in _D,_F,_R."
        )
    return tokens


def group_files(paths: Sequence[Path], tokens: Sequence[str]) -> list[ImageFiles]:
    """A token may occur in other places too, as `_F` in `a_Field1_D`, so each file goes where it completes the most."""
    if not tokens:
        return [ImageFiles(path, (path,)) for path in paths]
    readings = {path: _readings(path, tokens) for path in paths}
    offers, groups = defaultdict(set), defaultdict[tuple[str, ...], dict[int, Path]](dict)
    for *_, key, token, _ in (reading for own in readings.values() for reading in own):
        offers[key].add(token)
    names: dict[tuple[str, ...], Path] = {}
    for path, own in readings.items():
        if own:
            *_, key, token, name = max(own, key=lambda reading: (len(offers[reading[3]]), *reading[:3]))
            key = (*key, path.name) if token in groups[key] else key
            groups[key][token], names[key] = path, names.get(key, name)
    if not groups:
        raise InputError(f"No file's name holds any of {', '.join(tokens)}. The first is called {paths[0].name}.")
    if others := [path.name for path, own in readings.items() if not own]:
        notify(f"{len(others)} file(s), such as {others[0]}, hold none of {', '.join(tokens)}, and are passed over.")
    return [
        ImageFiles(
            names[key],
            tuple(map(own.__getitem__, sorted(own))),
            tuple(token for at, token in enumerate(tokens) if at not in own),
        )
        for key, own in groups.items()
    ]


def _readings(path: Path, tokens: Sequence[str]) -> list[tuple[bool, int, int, tuple[str, ...], int, Path]]:
    """For each place of a token: whether its case is exact, where it ends, its length, the group, it, and the image."""
    name, found = stem(path), list[Any]()
    ending = path.name[len(name) :]
    for at, token in enumerate(tokens):
        for match in re.finditer(re.escape(token), name, re.IGNORECASE):
            before, after = name[: match.start()], name[match.end() :]
            key = str(path.parent), folded(before), folded(after), folded(ending)
            image = path.with_name(((before + after).strip(_SEPARATORS) or "image") + ending)
            found.append((match[0] == token, match.end(), len(token), key, at, image))
    return found


def differing_tokens(names: Sequence[str]) -> tuple[str, ...]:
    """What tells the names of one image's files apart, widened to whole words. None if they share too little."""
    start = len(commonprefix(list(names)))  # noqa: RUF071
    stop = len(commonprefix([name[start:][::-1] for name in names]))  # noqa: RUF071
    cores, before = [name[start : len(name) - stop] for name in names], names[0][:start]
    # "d" belongs to "d0" and "d1", and "_w" to "_w1" and "_w2"; "FP" belongs to "GFP" and "RFP".
    word = r"[ _.-][^\W\d_]*$" + r"|[^\W\d_]{1,2}$" * all(core.isdigit() for core in cores)
    start = found.start() if (found := re.search(word, before)) else start
    after = re.match(r"[^\W\d_]*", names[0][len(names[0]) - stop :])
    stop -= after.end() if after else 0
    tokens = tuple(name[start : len(name) - stop] for name in names)
    is_clear = start + stop > 0 and len({folded(token_name(token)) for token in tokens} - {""}) == len(names) > 1
    return tokens if is_clear and not any("," in token for token in tokens) else ()


def merged(images: Sequence[Image], files: Sequence[Path], tokens: Sequence[str]) -> Image:
    """One image with a channel for each. A channel that was saved in false color counts by its brightest primary."""
    first, parts = images[0], []
    for image, file in zip(images, files, strict=True):
        if (image.labels_axes, image.labels_shape) != (first.labels_axes, first.labels_shape):
            raise InputError(
                f"{file.name} has another shape than {files[0].name}, so they are no channels of one image."
            )
        if image.channel_count > 1 and not image.rgb:
            raise InputError(
                f"{file.name} has {image.channel_count} channels of its own. Run it without channel files."
            )
        own = partial(
            _brightest,
            [take(image.data, image.axes.index("c"), at) for at in range(image.channel_count)]
            if "c" in image.axes
            else [],
        )
        parts.append(
            Lazy(own, image.labels_shape, image.data.dtype, image.labels_shape) if "c" in image.axes else image.data
        )
    calibrated = next((image for image in images if image.spacing), first)
    data = Stack(parts.__getitem__, len(parts), np.result_type(*(part.dtype for part in parts)))
    return replace(
        calibrated, data=data, axes="c" + first.labels_axes, rgb=False, channel_names=tuple(map(token_name, tokens))
    )


def _brightest(colors: list[Any], box: Box) -> Array:
    return np.maximum.reduce([np.asarray(color[box]) for color in colors])
