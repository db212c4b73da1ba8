"""The titles of settings. One that is not listed gets its own name; tooltips are the recipe's descriptions."""

from typing import NamedTuple


class Words(NamedTuple):
    title: str
    #: 1 for a length, and 3 for an area or volume.
    dimension: int = 0
    #: What an empty box means.
    unset: str = "none"
    tip: str = ""


PRESETS = {
    "nuclei": "Bright nuclei or spots",
    "stained-nuclei": "Dark, stained nuclei",
    "bright-membranes": "Cells, bright membranes",
    "dark-membranes": "Cells, dark membranes",
    "edges": "Regions with edges",
}

#: By name, or by "kind.name" where a name means several things.
_SETTINGS = {
    "object_size": Words(
        "Object size", 1, tip="The diameter of a typical object. Leave it empty to have it estimated."
    ),
    "channel": Words("Channel", unset="all"),
    "connectivity": Words("Neighbors"),
    "dissimilarity": Words("Borders by", unset="as the first chain"),
    "sigma": Words("Smoothing", 1),
    "dark": Words("Dark objects"),
    "stain": Words("Nuclear stain only"),
    "equalize": Words("Even out the brightness"),
    "threshold.level": Words("Threshold"),
    "color-class.index": Words("Class"),
    "channel.index": Words("Channel"),
    "input.name": Words("Layer", tip="A layer of the image's shape."),
    "germs.count": Words("Germs", unset="by size"),
    "germs.object_size": Words("Or one per", 1, "diameter, or auto"),
    "germs.contrast": Words("Contrast", unset="typical"),
    "measure": Words("Fall by"),
    "radius": Words("Radius", 1),
    "footprint": Words("Footprint", tip="In place of a radius: the germs' shape, such as [[0,1,0],[1,1,1],[0,1,0]]."),
    "prior": Words("Prior", unset="even"),
    "attribute": Words("Rank by"),
    "minimum-size.size": Words("Size", 3),
    "how": Words("Keep the"),
    "min_size": Words("Min. size", 3),
    "max_size": Words("Max. size", 3, "any size"),
    "at_edge": Words("Keep those at the image's edge"),
}

_VALUES: dict[str, dict[object, str]] = {
    "connectivity": {1: "Faces", 2: "Faces and edges", 3: "Faces, edges and corners"},
    "dissimilarity": {"pass": "Lowest pass", "mean": "Mean", "average": "Average linkage", "color": "Color"},
    "kind": {
        "input": "A layer",
        "channel": "A channel",
        "recipe": "Another recipe",
        "germs": "Random germs",
        "combine": "Min or max with a chain",
        "objects": "Touching objects",
    },
}


def words(kind: str | None, name: str, description: str | None = None) -> Words:
    known = _SETTINGS.get(f"{kind}.{name}") or _SETTINGS.get(name) or Words(value_title("", name))
    return known._replace(tip=known.tip or description or "")


def value_title(name: str, value: object) -> str:
    return _VALUES.get(name, {}).get(value) or str(value).replace("_", " ").replace("-", " ").capitalize()
