"""Reading Leica's LIF files with liffile."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from liffile import LifFile

from ...core.tiles.fields import Box
from ...core.tiles.grid import Array
from ..further_axes import POSITION, position_count, roles
from ..reading import Choice, damaged, from_planes, on_disk
from ..stored import Stored

_WAVELENGTHS = ("λ", "Λ")
_ROLES = dict.fromkeys((*_WAVELENGTHS, "C0", "C1"), "c")


def read(choice: Choice) -> Stored:
    with LifFile(choice.path) as file:
        # Raw photon counts are no image; the pictures made from them are listed too.
        images = [(at, image) for at, image in enumerate(file.images) if not image.is_flim]
        axes = [roles(image.dims, _ROLES, POSITION) for _, image in images]
        counts = [position_count(own, image.shape) for own, (_, image) in zip(axes, images, strict=True)]
        index, image = images[chosen := choice.image_among(counts)]
        if image.memory_block.offset + image.nbytes > choice.path.stat().st_size:
            raise damaged(choice.path, "some of its pixels are missing")
        chunks = (1,) * _outer(image) + image.shape[_outer(image) :]
        read_box = partial(_read_box, choice.path.absolute(), index)
        stored = Stored(choice.path, on_disk(choice.path, read_box, image.shape, image.dtype, chunks), axes[chosen])
        stored.rgb = image.sizes.get("S") == 3
        for letter, unit, factor in ("X", "µm", 1e6), ("Y", "µm", 1e6), ("Z", "µm", 1e6), ("T", "s", 1):
            if len(places := image.coords.get(letter, ())) > 1:
                stored.calibrate(letter.lower(), np.diff(places)[0] * factor, unit)
        for letter in set(_WAVELENGTHS) & image.coords.keys():
            stored.names_along[image.dims.index(letter)] = [f"{meters * 1e9:.4g} nm" for meters in image.coords[letter]]
        channels = image.xml_element.iterfind("Data/Image/ImageDescription/Channels/ChannelDescription")
        stored.name_channels([channel.get("LUTName", "") for channel in channels])
    return stored


def _outer(image: Any) -> int:
    """The number of axes that count what liffile reads at once."""
    return max(0, image.ndim - 2 - ("S" in image.dims))


def _read_box(path: Path, index: int, box: Box) -> Array:
    def plane(place: tuple[int, ...]) -> Array:
        return image.frame(**dict(zip(image.dims, place, strict=False)))[box[len(place) :]]

    with LifFile(path) as file:
        image: Any = file.images[index]
        return from_planes(box, _outer(image), image.dtype, plane)
