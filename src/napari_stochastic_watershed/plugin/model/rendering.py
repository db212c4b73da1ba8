"""On the worker thread: from a frame of a series to arrays that are ready to show."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, cast

import numpy as np
from skimage.draw import circle_perimeter

from ...core.feedback import notify, stage
from ...core.hierarchy.cuts import Cut
from ...core.tiles.fields import Field, UserField
from ...core.tiles.grid import Array
from ...core.tiles.reductions import look_up
from ...core.tiles.threads import map_slices
from ...workflow.classes import ClassScene
from ...workflow.corrections.scene import Scene
from ...workflow.series import Series
from ..layers.colors import Palette, neighbors_at_any_level, touching_basins
from ..layers.image import LayerImage
from ..layers.pyramids import Overview, lazy_pyramid

_NARROW = np.iinfo(np.uint16).max


@dataclass(frozen=True, eq=False)
class Rendering:
    source: LayerImage
    series: Series
    frame: int
    scene: Any
    objects: int
    #: What each kind of layer shows, and the new contents of those that do not show it already.
    fields: dict[str, Field]
    layers: dict[str, Any]
    colormap: Any


def render(
    source: LayerImage,
    series: Series,
    frame: int,
    extras: set[str],
    shown: Mapping[str, Field],
    palette: Palette | None,
) -> Rendering:
    """Without a palette, it is for a frame out of view."""
    import_module("pandas")  # napari's first labels layer would, and freeze the window meanwhile
    scene = series.scene(frame, keep=palette is not None)
    fields, ids = _fields(scene, extras), scene.ids()
    layers = {kind: _layer(source, frame, scene, own) for kind, own in fields.items() if own is not shown.get(kind)}
    if palette is not None:
        _color(scene, palette, int(ids.max(initial=0)))
        if len(ids) == 0:
            notify("No objects were found. Check what the image shows, and the object size.")
    return Rendering(source, series, frame, scene, len(ids), fields, layers, palette and palette.colormap())


def _fields(scene: Scene | ClassScene, extras: set[str]) -> dict[str, Field]:
    fields, pipeline = {"labels": scene.cut}, scene.pipeline
    if isinstance(scene, ClassScene):
        return fields | {kind: UserField(getattr(scene.result, kind), pipeline.grid) for kind in sorted(extras)}
    if scene.resolved.has_nuclei:
        fields |= {"cells": scene.objects.cells} if scene.resolved.expand else {"nuclei": scene.results()["nuclei"]}
    if (spots := scene.resolved.spots) is not None:
        key = scene.hierarchy.partition, spots
        fields["spots"] = pipeline.cache.get("spot rings", key, lambda: _rings(scene, float(spots.size)))
    if "strength" in extras:
        fields["strength"] = pipeline.cache.get("strength", (scene.hierarchy,), scene.hierarchy.lazy_strength_map)
    return fields


def _rings(scene: Scene, size: float) -> Field:
    """Around the spots that lie in any region, in their planes."""
    grid, basins, spots = scene.grid, scene.hierarchy.partition.labels, cast(Array, scene.objects.spots)
    spots = spots[(scene.objects.cells if scene.resolved.expand else basins).take(spots) > 0]
    ring = np.zeros((3, len((own := circle_perimeter(0, 0, max(2, round(size / grid.finest_step))))[0])), int)
    ring[[1 if grid.ndim == 3 else 0, 2]] = own
    pixels = np.array(np.unravel_index(spots, grid.extent))[:, :, None] + ring[:, None]
    positions = np.unique(np.ravel_multi_index(tuple(pixels), grid.extent, "clip"))
    return Cut(basins, np.zeros_like(scene.cut.table), (positions, np.ones(len(positions), np.int32)))


@stage("Drawing")
def _layer(source: LayerImage, frame: int, scene: Scene | ClassScene, values: Field) -> Any:
    space, cache = scene.pipeline.space, scene.pipeline.cache
    if space.in_blocks:
        stored = values.basins if isinstance(values, Cut) else values
        overview = cache.get("overviews", (stored,), lambda: Overview(source, space, stored), keep=3)
        return lazy_pyramid(source, frame, space.grid, values, overview)
    if not isinstance(values, Cut):
        return np.array(space.result(values), copy=isinstance(scene, ClassScene) or None)
    # napari draws 16-bit labels several times as fast as wider ones.
    out = np.empty(
        values.extent, np.uint16 if max(values.table.max(), scene.ids().max(initial=0)) <= _NARROW else np.int32
    )
    space.map(lambda tile: values.read_into(space.tiles[tile], out[space.tiles[tile]]))
    return out.reshape(space.grid.shape)


def _color(scene: Scene | ClassScene, palette: Palette, largest: int) -> None:
    """A moving level changes no color: they suit all levels, and change only with corrections and markers."""
    if isinstance(scene, ClassScene):
        return palette.tell_apart(np.empty((0, 2), np.int64), max(largest, 1))
    hierarchy, cache, edits = scene.hierarchy, scene.pipeline.cache, scene.corrections.edits

    def for_all_levels() -> Array:
        touching = touching_basins(hierarchy)
        palette.tell_apart(neighbors_at_any_level(hierarchy, touching), max(hierarchy.max_regions, 1))
        return touching

    def across_borders(batch: slice) -> Array:
        pairs = look_up(scene.cut.table, touching[batch])
        return pairs.compress(pairs[:, 0] != pairs[:, 1], axis=0)

    def for_this_cut() -> Palette:
        apart = scene.cut.take(np.array(edits.reviewed, np.int64).reshape(-1)).reshape(-1, 2)
        palette.tell_apart(np.vstack([*map_slices(across_borders, len(touching)), apart]), largest)
        return palette

    with stage("Choosing colors"):
        touching = cache.get("touching basins", (hierarchy, palette), for_all_levels, keep=4)
    if scene.recipe.markers is not None or edits.marks:
        cache.get("colors", (hierarchy, edits.marks, scene.resolved.markers), lambda: [for_this_cut()])
    return None
