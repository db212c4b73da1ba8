"""What Windows and macOS are documented to do, simulated."""

import errno
import io
import os
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.blocks import scratch
from napari_stochastic_watershed.io import Image, atomic, find_markers, write_labels, write_table
from napari_stochastic_watershed.terminal import Terminal
from napari_stochastic_watershed.workflow import side_by_side
from napari_stochastic_watershed.workflow.batch import Batch, Outcome
from napari_stochastic_watershed.workflow.destinations import destinations

EDGES = sw.Recipe.preset("edges")
PIXELS = np.random.default_rng(0).integers(0, 255, (24, 24), np.uint8)
COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "été") for form in ("NFC", "NFD"))


@pytest.fixture
def held(monkeypatch):
    """From the name of a file that another program holds open, to the number of changes that Windows will refuse."""
    refusals = {}

    def refusing(change):
        def attempt(*paths):
            for name in (Path(path).name for path in paths):
                if refusals.get(name):
                    refusals[name] -= 1
                    raise PermissionError(errno.EACCES, "The process cannot access the file")
            return change(*paths)

        return attempt

    for name in "replace", "rename", "unlink":
        monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))
    monkeypatch.setattr(sys.modules[atomic.__module__], "_WAITS", (0, 0, 0))
    monkeypatch.setattr(scratch, "_WAITS", (0, 0, 0))
    return refusals


def run(source, output, recipe=EDGES, **options):
    (outcome,) = Batch([source], output, recipe, **options).run()
    return outcome


def test_a_virus_scanner_is_waited_for_and_excel_is_named(tmp_path, held):
    held["t.csv"] = 2
    write_table(tmp_path / "t.csv", {"first": [1]})
    held["t.csv"] = 99
    with pytest.raises(sw.InputError, match=r"t\.csv is open in another program"):
        write_table(tmp_path / "t.csv", {"second": [1]})
    assert ["first" in path.read_text("utf-8") for path in tmp_path.iterdir()] == [True]


def test_a_table_open_in_excel_never_passes_for_that_of_new_labels(tmp_path, held):
    tifffile.imwrite(source := tmp_path / "a.tif", PIXELS)
    out, three = tmp_path / "out", EDGES.replace(level={"kind": "regions", "count": 3})
    run(source, out, extras=["table"])
    held["a_objects.csv"] = 99
    assert "open in another program" in run(source, out, three, extras=["table"], overwrite=True).message
    np.testing.assert_array_equal(tifffile.imread(out / "a_labels.tif"), EDGES.run(PIXELS))
    held.clear()
    assert run(source, out, three, extras=["table"], overwrite=True).status == "done"
    assert len((out / "a_objects.csv").read_text("utf-8").splitlines()) == 4


def test_a_block_is_saved_under_a_virus_scanner_and_again_while_it_is_mapped(tmp_path, held):
    folder, values, box = scratch.Folder(tmp_path), PIXELS[None], (slice(0, 1), slice(0, 24), slice(0, 24))
    for held["0"] in 2, 99:
        folder.save(0, values)
    folder.load(0, box, box, out := np.zeros_like(values))
    np.testing.assert_array_equal(out, values)


def test_a_path_too_long_for_windows_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules[atomic.__module__], "sys", SimpleNamespace(platform="win32"))
    with pytest.raises(sw.InputError, match="too long for Windows"), atomic(tmp_path / "a.zarr") as draft:
        raise FileNotFoundError(errno.ENOENT, "No such file or directory", str(draft / ("0" * 200)))


def test_redirected_output_takes_any_name(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    with (terminal := Terminal()).working():
        terminal.show(Outcome(Path("TGF-β.tif"), "done", Path("TGF-β_labels.tif"), "3 regions"))
    assert written.getvalue().strip() == rb"TGF-\u03b2_labels.tif: 3 regions"


def test_windows_gets_at_most_61_processes(monkeypatch):
    def pool(workers, context, start, arguments):
        assert workers == 61
        monkeypatch.setattr(side_by_side, "_work_of_this_process", arguments[0], raising=False)
        return ThreadPoolExecutor(1)

    monkeypatch.setattr(side_by_side, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(side_by_side, "ProcessPoolExecutor", pool)
    with sw.using_threads(128):
        assert list(side_by_side.side_by_side(abs, range(100), processes=True)) == list(range(100))


def test_names_that_macos_takes_for_one(tmp_path):
    images = [tmp_path / "day1" / f"{COMPOSED}.tif", tmp_path / "day2" / f"{DECOMPOSED.upper()}.tif"]
    assert [place.name[:4] for place in destinations(images, tmp_path)] == ["day1", "day2"]
    (tmp_path / f"{DECOMPOSED}.csv").touch()
    assert find_markers(tmp_path, images[0]).suffix == ".csv"


def test_an_input_is_not_replaced_under_another_spelling(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS)
    tifffile.imwrite(markers := tmp_path / "A_LABELS.TIF", PIXELS // 250)
    if not (tmp_path / "a_labels.tif").exists():
        os.link(markers, tmp_path / "a_labels.tif")
    seeded = EDGES.replace(markers={"kind": "input", "name": "markers"})
    assert "replace an input" in run(tmp_path / "a.tif", tmp_path, seeded, markers=markers, overwrite=True).message


def test_looking_into_a_zarr_does_not_make_it_another_image(tmp_path):
    write_labels(source := tmp_path / "a.zarr", PIXELS, Image(PIXELS, "yx"))
    assert run(source, tmp_path / "out").status == "done"
    for name in ".DS_Store", "0/._0", "0/Thumbs.db", "desktop.ini":
        (source / name).write_text("clutter")
    assert run(source, tmp_path / "out").status == "skipped"
