"""Reading Zeiss's CZI files with the maker's own library, which also stitches a scene's tiles."""

from functools import partial
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw.czi import open_czi

from ...core.feedback import notify
from ...core.tiles.fields import Box
from ...core.tiles.grid import Array
from ..further_axes import POSITION, position_count, roles
from ..reading import Choice, from_planes, on_disk
from ..stored import Stored

_DTYPES = {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4", "Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"}
_CHUNK_SIDE = 1024


class _Scene(NamedTuple):
    path: str
    number: int | None
    corner: tuple[int, int]
    outer_axes: list[str]
    detectors: int
    dtype: np.dtype[Any]


def read(choice: Choice) -> Stored:
    path = str(choice.path.absolute())
    with open_czi(path) as file:
        lengths = {letter: stop - start for letter, (start, stop) in file.total_bounding_box.items()}
        scenes = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
        kinds, metadata = list(file.pixel_types.values()), ElementTree.fromstring(file.raw_metadata)
    if unknown := set(kinds) - _DTYPES.keys():
        raise NotImplementedError(f"its pixels are {min(unknown)}")
    # Block, view, illumination and rotation come before the usual axes.
    outer = {letter: lengths[letter] for letter in "BVIRTCZ" if lengths.get(letter, 1) > 1}
    rgb, dtype = any(kind.startswith("Bgr") for kind in kinds), np.result_type(*map(_DTYPES.__getitem__, kinds))
    axes = roles(list(outer), default=POSITION)
    number, area = sorted(scenes.items())[choice.image_among([position_count(axes, [*outer.values()])] * len(scenes))]
    if (detectors := lengths.get("H", 1)) > 1:
        dtype = np.promote_types(dtype, np.uint32) if dtype.kind == "u" else dtype
        notify(
            f"{choice.path.name} has {detectors} raw Airyscan detectors or illumination phases, which are summed. "
            "For their full resolution, process the image in ZEN first."
        )
    scene = _Scene(path, number, (area.x, area.y), list(outer), detectors, dtype)
    shape = (*outer.values(), area.h, area.w) + (3,) * rgb
    chunks = (1,) * len(outer) + tuple(min(length, _CHUNK_SIDE) for length in shape[len(outer) :])
    pixels = on_disk(choice.path, partial(_read_box, scene), shape, dtype, chunks)
    stored = Stored(choice.path, pixels, axes + "yx" + "c" * rgb, rgb)
    for axis in "xyz":
        meters = metadata.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis.upper()}']/Value")
        stored.calibrate(axis, float(meters or 0) * 1e6, "µm")
    dimensions = "Metadata/Information/Image/Dimensions"
    stored.calibrate("t", metadata.findtext(f"{dimensions}/T/Positions/Interval/Increment") or None, "s")
    stored.name_channels([channel.get("Name", "") for channel in metadata.iterfind(f"{dimensions}/Channels/Channel")])
    return stored


def _read_box(scene: _Scene, box: Box) -> Array:
    rows, columns, *colors = box[len(scene.outer_axes) :]
    left, top = scene.corner[0] + columns.start, scene.corner[1] + rows.start
    area = left, top, columns.stop - columns.start, rows.stop - rows.start

    def plane(place: tuple[int, ...]) -> Array:
        at = dict(zip(scene.outer_axes, place, strict=True))
        parts = [file.read(area, at | {"H": detector}, scene.number) for detector in range(scene.detectors)]
        values = np.sum(parts, axis=0, dtype=scene.dtype)
        # Blue is stored first. A gray channel beside colored ones stands for all three.
        return np.broadcast_to(values, (*values.shape[:2], 3))[..., ::-1][..., colors[0]] if colors else values[..., 0]

    with open_czi(scene.path) as file:
        return from_planes(box, len(scene.outer_axes), scene.dtype, plane)
