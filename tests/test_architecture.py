"""Imports run one way."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1] / "src" / "napari_stochastic_watershed"
LOWER = {
    "core": set(),
    "io": {"core"},
    "blocks": {"core"},
    "workflow": {"core", "io", "blocks"},
    "plugin": {"core", "io", "blocks", "workflow"},
    "terminal": {"core", "workflow"},
    "cli": {"core", "io", "blocks", "workflow", "terminal", "plugin"},
}
GUI = {"napari", "npe2", "qtpy", "magicgui", "superqt"}
FILES = {"pathlib", "tifffile", "zarr", "PIL", "dask"}
MODULES = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.rglob("*.py")}


def imports(module):
    """Our own modules by their name within the package, with a leading dot; others by their top-level name."""
    package = ".".join([ROOT.name, *module.split(".")[:-1]])
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = (
                resolve_name("." * node.level + (node.module or ""), package) + "." if hasattr(node, "level") else ""
            )
            for name in (origin + alias.name for alias in node.names):
                yield name.removeprefix(ROOT.name) if name.startswith(ROOT.name) else name.split(".")[0]


@pytest.mark.parametrize("layer", LOWER)
def test_layer_imports_only_lower_layers(layer):
    used = {name for module in MODULES if module.split(".")[0] == layer for name in imports(module)}
    assert {name.split(".")[1] for name in used if name.startswith(".")} <= LOWER[layer] | {layer}
    assert layer == "plugin" or not used & GUI
    assert layer != "core" or not used & FILES
    assert not used & {"PyQt5", "PyQt6", "PySide6", "pickle"}


def test_every_module_belongs_to_a_layer():
    assert {module.split(".")[0] for module in MODULES} == {*LOWER, "__init__"}


def test_modules_import_no_cycle_even_inside_functions():
    def owner(name):
        parts = name[1:].split(".")
        names = (".".join([*parts[:end], *last]) for end in range(len(parts), 0, -1) for last in ([], ["__init__"]))
        return next(filter(MODULES.__contains__, names))

    graph = {module: {owner(name) for name in imports(module) if name.startswith(".")} for module in MODULES}
    assert "workflow.batch" in graph["cli"]  # which it imports only inside functions
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)
