"""Every example runs: in the manual, in the released manual, and in the docstrings."""

import doctest
import importlib
import re
import shlex
from pathlib import Path

import pytest

from napari_stochastic_watershed.core.steps.chain import Step

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RELEASED = sorted((ROOT / "tests" / "released" / "manual").glob("*.txt"))
SOURCES = [path for path in sorted((ROOT / "src").rglob("*.py")) if ">>> " in path.read_text("utf-8")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES + RELEASED if blocks(page, language)], ids=lambda page: page.name
    )


@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Step, "kinds", dict(Step.kinds))
    names = {}
    for block in (block for block in blocks(page, "python") if "viewer." not in block):
        exec(compile(block, page.name, "exec"), names)


@pages_with("toml")
def test_recipe_examples_load(page):
    from napari_stochastic_watershed import Recipe

    for block in blocks(page, "toml"):
        Recipe.from_toml(block)


@pages_with("console")
def test_command_examples_run(page, tmp_path, monkeypatch):
    from skimage import data
    from tifffile import imwrite
    from typer.testing import CliRunner

    from napari_stochastic_watershed import Recipe, io
    from napari_stochastic_watershed.cli import app
    from napari_stochastic_watershed.workflow import samples

    monkeypatch.chdir(tmp_path)
    nuclei = samples.nuclei_2d().data[:200, :200]
    for folder, image in {
        "images": nuclei,
        "labels": Recipe.preset("nuclei").run(nuclei),
        "slides": data.astronaut(),
    }.items():
        (tmp_path / folder).mkdir()
        imwrite(f"{folder}/a.tif", image)
    dna, actin, foci = samples.cultured_cells().data[:, :160, :160]
    for path, image in {
        "fields/a_D": dna,
        "fields/a_F": actin,
        "fields/a_S": foci,
        "plates/a": samples.colony_plate().data,
        "dab/a": samples.dab_tissue().data[:160, :160],
        "sheets/a": samples.cells_2d().data[0, :160, :160],
    }.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        imwrite(f"{path}.tif", image)
    for recipe in blocks(page, "toml"):
        (tmp_path / "plate.toml").write_text(recipe)
    (tmp_path / "points.csv").write_text("X,Y\n20,20\n90,90\n")
    volume = samples.nuclei_3d().data[:20, :64, :64]
    io.write_labels("embryo.ome.zarr", volume, io.Image(volume, "zyx"))
    for line in "".join(blocks(page, "console")).splitlines():
        prompt, program, *arguments = shlex.split(line)
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert (prompt, program, result.exit_code) == ("$", "stochastic-watershed", 0), result.output


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.name)
def test_docstring_examples_run(path):
    module = importlib.import_module(
        ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    )
    failed, attempted = doctest.testmod(module)
    assert attempted > failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
