"""The table of objects, for a layer's features and for CSV files."""

from collections.abc import Iterable

import numpy as np

from ...core.grid import Array
from ...core.measure import measure_objects
from ...workflow.corrections import Scene
from ..layers.source import Frame, Source

_FRAME_COLUMNS = {"t": "time", "p": "plane"}


def object_table(source: Source, frame: Frame, scene: Scene) -> dict[str, Array]:
    """Lengths are in the layer's unit, and centroids in its world."""
    pipeline = scene.pipeline
    names = source.channel_names if len(source.channel_names) > 1 else ("intensity",)
    axes = [source.axes[axis] for axis in source.space_axes]
    channels = dict(zip(names, pipeline.channels, strict=True))
    table = measure_objects(pipeline.space, scene.cut, channels=channels, hierarchy=scene.hierarchy, axes="".join(axes))
    centroids = np.stack([table[f"centroid_{axis}"] for axis in axes], axis=1) / source.spacing
    units = [source.placement.units[source.space_axes[-1]]] * len(source.shape)
    world = source.placement.to_world(source.in_result(frame, centroids), units)[:, source.space_axes]
    table |= {f"centroid_{axis}": column for axis, column in zip(axes, world.T, strict=True)}
    roles = [_FRAME_COLUMNS[source.axes[axis]] for axis in source.frame_axes]
    titles = [role if roles.count(role) == 1 else f"{role}_{number}" for number, role in enumerate(roles)]
    return {title: np.full(len(world), index) for title, index in zip(titles, frame, strict=True)} | table


def joined(tables: Iterable[dict[str, Array]]) -> dict[str, Array]:
    parts = list(tables)
    return {name: np.concatenate([table[name] for table in parts]) for name in parts[0]}
