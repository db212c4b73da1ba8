import csv
import errno
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
from scipy import ndimage
from typer.testing import CliRunner

import napari_stochastic_watershed as sw
from napari_stochastic_watershed import io
from napari_stochastic_watershed.blocks.scratch import Folder
from napari_stochastic_watershed.cli import app
from napari_stochastic_watershed.core.feedback import watching
from napari_stochastic_watershed.core.levels import Regions
from napari_stochastic_watershed.io.images import open_stored
from napari_stochastic_watershed.workflow.batch import Batch

COMMAND = [sys.executable, "-c", "from napari_stochastic_watershed.cli import app; app()"]
EDGES = sw.Recipe.preset("edges")


def texture(shape=(48, 56), seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 2)
    return np.round((noise - noise.min()) / np.ptp(noise) * 255).astype(np.uint8)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    tifffile.imwrite("in/a.tif", texture())
    return tmp_path


def run(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def segment(options="", code=0, source="in"):
    return run(f"segment {source} --output out --preset edges {options}", code)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_demo_writes_labels_and_a_picture(folder):
    run("demo --output out")
    labels = tifffile.imread("out/demo_labels.tif")
    assert len(np.unique(labels)) > 50
    assert PIL.Image.open("out/demo_overlay.png").size == labels.shape


def test_demo_without_a_screen_names_the_way_on(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    for name in "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM":
        monkeypatch.delenv(name, raising=False)
    assert "--output DIR" in run("demo", 2)


def test_help_loads_nothing_heavy():
    script = "import sys, napari_stochastic_watershed.cli; print({'numpy', 'numba', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_command_equals_python_and_its_recipe_repeats_it(folder):
    tifffile.imwrite(
        "in/z.tif",
        texture((9, 30, 30)),
        imagej=True,
        resolution=(2, 2),
        metadata={"axes": "ZYX", "spacing": 2, "unit": "um"},
    )
    PIL.Image.fromarray(np.dstack([texture(seed=seed) for seed in range(3)])).save("in/rgb.png")
    segment("--regions 7 --strength --table --overlay")
    recipe = EDGES.replace(level=Regions(count=7))
    volume = recipe.run(texture((9, 30, 30)), spacing=(2, 0.5, 0.5))
    np.testing.assert_array_equal(tifffile.imread("out/z_labels.tif"), volume)
    assert io.read_image("out/z_labels.tif").spacing == (2, 0.5, 0.5)
    rgb = np.asarray(PIL.Image.open("in/rgb.png"))
    np.testing.assert_array_equal(tifffile.imread("out/rgb_labels.tif"), recipe.run(rgb, channel_axis=-1))
    np.testing.assert_array_equal(
        tifffile.imread("out/a_strength.tif"), sw.Pipeline(texture()).segment(recipe).hierarchy.strength_map()
    )
    with (folder / "out/z_objects.csv").open(encoding="utf-8-sig") as table:
        assert [float(row["volume"]) for row in csv.DictReader(table)] == list(np.bincount(volume.flat)[1:] * 0.5)
    assert "auto" not in (folder / "out/z_recipe.toml").read_text()
    run("segment in/z.tif --output again --recipe out/z_recipe.toml")
    np.testing.assert_array_equal(tifffile.imread("again/z_labels.tif"), volume)


def test_recipe_keeps_its_lengths_on_files_in_other_units(folder):
    for name, step, unit in ("um", 0.5, "µm"), ("nm", 500, "nm"):
        io.write_labels(f"in/{name}.tif", texture(), io.Image(texture(), "yx", spacing=(step, step), unit=unit))
    recipe = sw.Recipe(relief={"kind": "edges", "sigma": 2}, level=Regions(count=20))
    recipe.replace(unit="pixel").save("pixel.toml")
    recipe.replace(unit="um").save("micron.toml")
    run("segment in --output pixel --recipe pixel.toml")
    assert "a.tif failed. The recipe's lengths are in um" in run("segment in -o micron --recipe micron.toml --table", 1)
    for name, step in ("um", 0.5), ("nm", 500):
        np.testing.assert_array_equal(tifffile.imread(f"pixel/{name}_labels.tif"), recipe.run(texture()))
        np.testing.assert_array_equal(tifffile.imread(f"micron/{name}_labels.tif"), recipe.run(texture(), spacing=0.5))
        with (folder / f"micron/{name}_objects.csv").open(encoding="utf-8-sig") as table:
            assert sum(float(row["area"]) for row in csv.DictReader(table)) == pytest.approx(48 * 56 * step**2)


def test_time_points_run_one_by_one(folder):
    movie = np.stack([texture(seed=seed) for seed in range(3)])
    tifffile.imwrite("in/a.tif", movie, imagej=True, metadata={"axes": "TYX"})
    segment("--table --strength")
    np.testing.assert_array_equal(tifffile.imread("out/a_labels.tif"), [EDGES.run(frame) for frame in movie])
    assert (folder / "out/a_objects.csv").read_text("utf-8-sig").splitlines()[-1].startswith("2,")
    np.testing.assert_array_equal(sw.Recipe.load("out/a_recipe.toml").run(movie[2]), EDGES.run(movie[2]))


def test_ambiguous_channel_is_listed_and_can_be_named(folder):
    channels = np.stack([texture(seed=seed) for seed in range(2)])
    tifffile.imwrite("in/a.tif", channels, ome=True, metadata={"axes": "CYX", "Channel": {"Name": ["DAPI", "Actin"]}})
    assert "0 (DAPI), 1 (Actin)" in run("segment in --output out --preset bright-membranes", 1)
    run("segment in --output out --preset bright-membranes --channel actin")
    np.testing.assert_array_equal(
        tifffile.imread("out/a_labels.tif"), sw.Recipe.preset("bright-membranes").run(channels[1])
    )


def test_markers_pair_by_stem(folder):
    tifffile.imwrite("in/b.tif", texture(seed=1))
    (folder / "marks").mkdir()
    (folder / "marks/a.csv").write_text("X,Y\n50,5\n5,40\n900,900\n")
    markers = np.zeros((48, 56), np.uint8)
    markers[3, 3], markers[40, 50] = 4, 9
    tifffile.imwrite("marks/b.tif", markers)
    assert "1 marker outside the image" in segment("--markers marks")
    labels = tifffile.imread("out/a_labels.tif")
    assert (labels[5, 50], labels[40, 5], labels.max()) == (1, 2, 2)
    assert set(tifffile.imread("out/b_labels.tif").flat) == {4, 9}


def test_colors(folder):
    classes = np.repeat([2, 0, 1], 10)[:, None] * np.ones(30, int)
    PIL.Image.fromarray(np.array([(20, 10, 60), (200, 90, 120), (240, 240, 230)], np.uint8)[classes]).save("c.png")
    run("colors c.png --output out --classes 3 --table")
    np.testing.assert_array_equal(tifffile.imread("out/c_labels.tif"), classes + 1)
    assert "or equal to 2" in run("colors c.png --output out --classes 1", 2)
    tifffile.imwrite("large.tif", np.zeros((500, 500), np.uint8))
    assert "cannot run in blocks" in run("colors large.tif --output out --classes 2 --memory 1MB", 1)


def test_channels_of_one_name_each_get_a_column(folder):
    channels = np.stack([texture(seed=seed) for seed in range(2)])
    tifffile.imwrite("in/a.tif", channels, ome=True, metadata={"axes": "CYX", "Channel": {"Name": ["GFP", "GFP"]}})
    run("colors in --output colors --classes 2 --table")
    segment("--table")
    for table in "colors/a_classes.csv", "out/a_objects.csv":
        assert {'"mean_0_GFP"', '"mean_1_GFP"'} < {*(folder / table).read_text("utf-8-sig").split(",")}


def test_fit_saves_a_recipe_that_is_closer_to_the_labels(folder):
    truth = EDGES.replace(level=Regions(count=4)).run(texture())
    (folder / "truth").mkdir()
    tifffile.imwrite("truth/a.tif", truth)
    assert "before" in run("fit in truth --preset edges --output mine.toml")
    assert sw.Recipe.load("mine.toml").run(texture()).max() == 4
    assert "--overwrite" in run("fit in truth --preset edges --output mine.toml", 2)
    tifffile.imwrite("in/b.tif", texture())
    assert "no labels for b.tif" in run("fit in truth --preset edges --output other.toml", 2)


def test_bad_files_are_reported_and_the_rest_go_on(folder):
    (folder / "in/0 [red]cut.tif").write_bytes((folder / "in/a.tif").read_bytes()[:900])
    (folder / "in/1 text.png").write_text("no image")
    output = segment(code=1)
    assert "0 [red]cut.tif failed" in output
    assert "1 done, 2 failed" in output
    assert names(folder / "out") == ["a_labels.tif", "a_recipe.toml"]


def test_rerun_resumes_and_other_results_are_kept(folder):
    segment("--table")
    written = (folder / "out/a_labels.tif").stat().st_mtime_ns
    assert "already done" in segment()
    assert "--overwrite" in segment("--regions 3", 1)
    assert "--overwrite" in segment("--spacing 2,1", 1)
    tifffile.imwrite("in/a.tif", texture(seed=5))
    assert "--overwrite" in segment(code=1)
    assert (folder / "out/a_labels.tif").stat().st_mtime_ns == written
    segment("--regions 3 --overwrite")
    assert tifffile.imread("out/a_labels.tif").max() == 3
    assert names(folder / "out") == [".summaries", "a_labels.tif", "a_recipe.toml", "images.csv", "report.html"]
    assert "a.tif" not in (folder / "out/images.csv").read_text("utf-8")  # the old tables would not match
    segment("--regions 3 --overlay")
    assert (folder / "out/a_overlay.png").exists()


def test_a_rerun_that_adds_an_output_replaces_nothing(folder):
    segment("--table")
    for name in "a_objects.csv", "a_recipe.toml":
        (folder / "out" / name).write_text("edited")
    before = {path: (path.stat().st_ino, path.read_bytes()) for path in (folder / "out").glob("a_*")}
    segment("--table --overlay --strength")
    assert {path: (path.stat().st_ino, path.read_bytes()) for path in before} == before
    assert len(list((folder / "out").glob("a_*"))) == 5


def run_together(monkeypatch, *runs):
    """Each (source, recipe) runs in blocks, and none writes its labels before all have blocks on disk."""
    barrier, write = threading.Barrier(len(runs), timeout=120), io.output_file

    def together(*arguments, **options):
        barrier.wait()
        return write(*arguments, **options)

    def one(source, recipe):
        with sw.using_threads(1):
            return Batch([Path(source)], Path("out"), recipe, blocks=sw.Blocks(side=16)).run()[0]

    monkeypatch.setattr(io, "output_file", together)
    with ThreadPoolExecutor(len(runs)) as pool:
        return list(pool.map(one, *zip(*runs, strict=True)))


@pytest.mark.parametrize("sources", [("in/a.tif", "b.zarr"), ("in/a.tif", "in/a.tif"), ("b.zarr", "b.zarr")])
def test_two_runs_into_one_folder_both_succeed(folder, monkeypatch, sources):
    io.write_labels("b.zarr", texture(), io.Image(texture(), "yx"))
    for outcome in run_together(monkeypatch, *((source, EDGES) for source in sources)):
        assert outcome.status == "done", outcome.message
        np.testing.assert_array_equal(io.read_image(outcome.labels).data, EDGES.run(texture()))
    assert len(names(folder / "out")) == 2 * len(set(sources))


def test_a_result_that_appears_meanwhile_is_not_replaced(folder, monkeypatch):
    def after_another_run(*arguments, write=io.output_file, **options):
        monkeypatch.setattr(io, "output_file", write)
        Batch([Path("in")], Path("out"), EDGES.replace(level=Regions(count=3))).run()
        return write(*arguments, **options)

    monkeypatch.setattr(io, "output_file", after_another_run)
    assert "--overwrite" in segment(code=1)
    assert tifffile.imread("out/a_labels.tif").max() == 3


def test_every_image_in_a_file_is_run(folder):
    with tifffile.TiffWriter("in/a.tif", ome=True) as file:
        file.write(texture())
        file.write(np.stack([texture()] * 2), metadata={"axes": "CYX"})
        file.write(texture(seed=2))
    recipe, line = sw.Recipe.preset("bright-membranes"), "segment in --preset bright-membranes --output"
    assert "Series 1: The image has the channels" in run(f"{line} out", 1)
    assert names(folder / "out")[::2] == ["a_labels.tif", "a_series2_labels.tif"]
    assert "a_labels.tif to a_series2_labels.tif" in run(f"{line} all --channel 0")
    assert "already done" in run(f"{line} all --channel 0")
    run(f"{line} one --series 2")
    for path in "all/a_series2_labels.tif", "one/a_labels.tif":
        np.testing.assert_array_equal(tifffile.imread(path), recipe.run(texture(seed=2)))
    (folder / "p.csv").write_text("X,Y\n5,5")
    assert "--series" in run(f"{line} marked --markers p.csv", 1)


def test_a_whole_slide_runs_in_blocks(folder, monkeypatch):
    monkeypatch.setattr("napari_stochastic_watershed.io.readers.tiff_pixels.EAGER_BYTES", 0)
    y, x = np.indices((192, 256)) % 64 - 32
    slide = np.where((y**2 + x**2 < 150)[..., None], (90, 60, 150), (235, 200, 220)).astype(np.uint8)
    options = {"description": "Aperio Image Library\n256x192|AppMag = 20|MPP = 0.4990", "metadata": None}
    with tifffile.TiffWriter("s.svs") as file:
        for step, tile in (1, (48, 48)), (8, None), (2, (48, 48)):  # the second is the thumbnail
            file.write(slide[::step, ::step], tile=tile, compression="jpeg", **options)
    assert "images" not in run("segment s.svs --output out --preset stained-nuclei --chunks 100")
    labels = io.read_image("out/s_labels.tif")
    assert (labels.spacing, labels.unit) == (pytest.approx((0.499, 0.499)), "µm")
    assert sorted(labels.data[32::64, 32::64].flat) == list(range(1, 13))
    assert (open_stored(Path("s.svs")).level_count, io.read_image("s.svs", level=1).spacing) == (2, (0.998, 0.998))


def test_own_files_in_the_output_folder_are_safe(folder):
    (folder / "out").mkdir()
    (folder / "out/a_recipe.toml").write_text("mine")
    segment(code=1)
    assert (folder / "out/a_recipe.toml").read_text() == "mine"
    shutil.copy("in/a.tif", "in/a_labels.tif")
    assert "replace an input" in run("segment in --output in --preset edges --overwrite", 1)
    np.testing.assert_array_equal(tifffile.imread("in/a_labels.tif"), texture())


def test_rerun_into_the_input_folder_does_not_segment_results(folder):
    for _ in range(2):
        run("segment in --output in --preset edges --overlay --strength")
    assert names(folder / "in") == ["a.tif", "a_labels.tif", "a_overlay.png", "a_recipe.toml", "a_strength.tif"]


def test_inputs_with_one_stem_do_not_collide(folder):
    PIL.Image.fromarray(texture(seed=1)).save("in/a.png")
    (folder / "day2").mkdir()
    tifffile.imwrite("day2/A.tif", texture(seed=2))
    segment(source="in day2")
    for seed, name in enumerate(["in_a", "a_png", "day2_A"]):
        np.testing.assert_array_equal(tifffile.imread(f"out/{name}_labels.tif"), EDGES.run(texture(seed=seed)))


@pytest.mark.parametrize("options", ["--chunks 16", "--memory 9MB"])
@pytest.mark.parametrize("suffix", ["tif", "ome.zarr"])
def test_blocks_give_the_same_files(folder, options, suffix):
    volume = texture((40, 100, 100) if "memory" in options else (20, 33, 40))
    io.write_labels(f"v.{suffix}", volume, io.Image(volume, "zyx", spacing=(2, 1, 1)))
    common = f"segment v.{suffix} --preset bright-membranes --regions 9 --strength --table --overlay"
    run(f"{common} --output whole")
    stages = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Folder, "save", lambda *args, save=Folder.save: stages.append(save(*args)))
        run(f"{common} --output blocks {options}")
    assert stages
    assert names(folder / "blocks") == names(folder / "whole")
    for kind in ("labels", "strength"):
        whole, blocks = (io.read_image(f"{where}/v_{kind}.{suffix}").data[...] for where in ("whole", "blocks"))
        np.testing.assert_array_equal(blocks, whole)


def test_full_disk_leaves_nothing(folder, monkeypatch):
    def save(self, block, values):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Folder, "save", save)
    assert "No space left" in segment("--chunks 16", 1)
    assert names(folder / "out") == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_output_that_cannot_be_written_whole_leaves_nothing(folder):
    segment()  # fills numba's cache, which the limit would hit as well
    shutil.rmtree("out")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); "
    line = [*COMMAND[:2], limit + COMMAND[2], "segment", "in", "--output", "out", "--preset", "edges"]
    result = subprocess.run(line, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert names(folder / "out") == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_stopped_run_leaves_only_whole_files_and_resumes(folder, how):
    for seed in range(1, 12):
        tifffile.imwrite(f"in/{seed}.tif", texture(seed=seed))
    line = [*COMMAND, "segment", "in", "--output", "out", "--preset", "edges", "--chunks", "16"]
    with subprocess.Popen(line, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)) as process:
        while not list(folder.glob("out/*_recipe.toml")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(getattr(signal, how))
    assert process.returncode != 0
    assert "already done" in segment()
    assert len(names(folder / "out")) == 24
    for seed in range(1, 12):
        np.testing.assert_array_equal(tifffile.imread(f"out/{seed}_labels.tif"), EDGES.run(texture(seed=seed)))


def test_many_files_run_in_processes(folder, monkeypatch):
    monkeypatch.setattr("napari_stochastic_watershed.workflow.batch._MANY", 3)
    for seed in range(1, 5):
        tifffile.imwrite(f"in/{seed}.tif", texture(seed=seed))
    (folder / "in/3.tif").write_text("no image")
    with sw.using_threads(2):
        assert "4 done, 1 failed" in segment(code=1)
    np.testing.assert_array_equal(tifffile.imread("out/4_labels.tif"), EDGES.run(texture(seed=4)))


@pytest.mark.parametrize("files", [1, 3])
def test_watcher_can_cancel_a_batch(folder, files):
    for seed in range(1, files):
        tifffile.imwrite(f"in/{seed}.tif", texture(seed=seed))
    calls = []

    def cancel(stage, fraction):
        calls.append(stage)
        if len(calls) > 1:
            raise LookupError

    with pytest.raises(LookupError), watching(cancel):
        Batch([Path("in")], Path("out"), EDGES).run()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("in", "either --recipe"),
        ("in --preset nucleus", "nuclei, stained-nuclei"),
        ("in --recipe in/a.tif", "a.tif"),
        ("in --recipe mine.toml --fast", "Leave it out"),
        ("missing --preset edges", "does not exist"),
        ("in --preset edges --memory lots", "such as 2GB"),
        ("in --preset edges --spacing a", "such as 2,0.5"),
        ("in --preset edges --markers nowhere", "do not exist"),
    ],
)
def test_bad_usage_is_explained(folder, options, message):
    assert message in run(f"segment {options} --output out", 2)
