import io
import json
import zipfile
from pathlib import Path

import dask.array
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_stochastic_watershed.core.feedback import InputError, collecting_notices
from napari_stochastic_watershed.core.levels import Regions
from napari_stochastic_watershed.core.points import Markers
from napari_stochastic_watershed.core.reliefs.membranes import BrightMembranes
from napari_stochastic_watershed.core.sources import Input
from napari_stochastic_watershed.io.record import Image
from napari_stochastic_watershed.workflow import saved_work
from napari_stochastic_watershed.workflow.corrections import Corrector, correct
from napari_stochastic_watershed.workflow.pipeline import Pipeline
from napari_stochastic_watershed.workflow.recipe import Recipe
from napari_stochastic_watershed.workflow.saved_work import FrameWork, ImageInfo, SavedWork, fingerprint

VERSION_1 = Path(__file__).parents[1] / "released" / "work" / "python.watershed"
MASK = "../mask <b>é"


def time_lapse():
    """Two frames of 3 × 4 square cells with walls of different heights."""
    t, y, x = np.ogrid[:2, :24, :32]
    walls = np.maximum(abs(y % 8 - 3.5), abs(x % 8 - 3.5)) * (20 + (y // 8 * 5 + x // 8 * 3 + t) % 7)
    return Image(walls.astype(np.uint8), "tyx", spacing=(0.5, 0.5), unit="µm")


def corrector_for(inputs, time):
    frame = time_lapse().frame(time)
    return Corrector(Pipeline(frame.array, spacing=frame.spacing, inputs=inputs))


def some_work():
    shared = {MASK: np.broadcast_to(np.arange(32) < 24, (24, 32))}
    recipe = Recipe(
        relief=BrightMembranes(), mask=Input(name=MASK), markers=Input(name="points"), level=Regions(count=9)
    )
    clicks = [("merge", [(4, 4), (4, 12)]), ("split", [(18, 18), (22, 22)]), ("delete", [(12, 4)]), ("lock", [(4, 20)])]
    frames = {}
    for time in range(2):
        own = {"points": Markers([(12, 12 + 8 * time)], [70])}
        corrector = corrector_for(shared | own, time)
        scene = corrector.show(recipe)
        for tool, points in clicks[time:]:
            scene = corrector.show(recipe, correct(scene, tool, points))
        frames[time] = FrameWork.of(scene, inputs=own)
    return SavedWork(ImageInfo.of(time_lapse(), name="cells", level=1), recipe, frames, shared, {"time": 1})


def restored(work, time=0):
    return work.restore(corrector_for(work.inputs_at(time), time), time)


def members():
    with zipfile.ZipFile(VERSION_1) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def written(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return path


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def index_with(**changes):
    return {"work.json": json.dumps(json.loads(members()["work.json"]) | changes)}


def opens_or_says_why(path):
    try:
        work = SavedWork.load(path)
        with collecting_notices():
            for time in {0, 1} & set(work.frames):
                labels = work.frames[time].labels
                assert labels is None or np.array_equal(restored(work, time).labels(), labels)
    except InputError as error:
        assert len(str(error)) > 20


def test_reopening_gives_the_same_work(tmp_path):
    work = some_work()
    work.save(tmp_path / "a.watershed")
    again = SavedWork.load(tmp_path / "a.watershed")
    assert (again.image, again.recipe, again.view) == (work.image, work.recipe, {"time": 1})
    for time in range(2):
        scene = restored(again, time)
        np.testing.assert_array_equal(scene.labels(), work.frames[time].labels)
        assert (scene.recipe, len(scene.corrections)) == (work.recipe, 4 - time)
        coarser = work.recipe.replace(level=Regions(count=3))
        np.testing.assert_array_equal(
            *(scene.corrector.show(coarser, each.frames[time].corrections).labels() for each in (work, again))
        )


def test_a_version_1_file_always_opens_with_its_labels():
    work = SavedWork.load(VERSION_1)
    labels = work.frames[0].labels
    assert labels[4, 4] == labels[4, 12] != labels[18, 18] != labels[22, 22]
    assert (labels[12, 4], labels[12, 12], labels[12, 28]) == (0, 70, 0)
    assert (work.image.axes, work.image.spacing, work.image.level) == ("tyx", (0.5, 0.5), 1)
    assert work.image.difference(time_lapse().data) is None
    with collecting_notices():
        np.testing.assert_array_equal(restored(work).labels(), labels)


def test_other_estimates_in_a_later_release_change_nothing(monkeypatch):
    work = some_work()
    monkeypatch.setattr(BrightMembranes, "object_size", lambda *_: 3.0)
    scene = restored(work)
    assert scene.recipe == work.frames[0].resolved
    np.testing.assert_array_equal(scene.labels(), work.frames[0].labels)


def test_another_algorithm_in_a_later_release_changes_nothing_until_undone(monkeypatch):
    work = some_work()
    monkeypatch.setattr(
        BrightMembranes, "compute", lambda _, context: context.intensity.gray(inverted=True).smoothed(1.0)
    )
    with collecting_notices() as notices:
        scene = restored(work)
    np.testing.assert_array_equal(scene.labels(), work.frames[0].labels)
    assert "locked as they were" in notices[-1]
    assert np.any(scene.corrector.show(scene.recipe, scene.corrections.undo()).labels() != work.frames[0].labels)


def test_another_image_is_told_apart():
    info, data = ImageInfo.of(time_lapse(), name="cells"), time_lapse().data
    assert info.difference(dask.array.from_array(np.asfortranarray(data), 5)) is None
    assert "shape (24, 32)" in info.difference(data[0])
    data[1, 2, 3] += 1
    assert "'cells' of the same shape, but this image has other pixel values" in info.difference(data)
    assert fingerprint(data.astype(">u2")) == fingerprint(data.astype("<u2"))
    with pytest.raises(InputError, match="spatial shape"):
        some_work().restore(Corrector(Pipeline(data[0, :9])))


def test_a_huge_image_is_sampled():
    huge = np.broadcast_to(np.uint8(1), (10**5,) * 3)
    assert fingerprint(huge) != fingerprint(np.broadcast_to(np.uint8(2), huge.shape))


def test_a_failed_save_leaves_the_former_file(tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    path = tmp_path / "a.watershed"
    path.write_bytes(b"former")
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match="No space"):
        some_work().save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"former"]


def test_an_oversized_file_is_neither_written_nor_read(tmp_path, monkeypatch):
    monkeypatch.setattr(saved_work, "_LARGEST_ARRAYS", 1000)
    for act in lambda: SavedWork.load(VERSION_1), lambda: some_work().save(tmp_path / "a"):
        with pytest.raises(InputError, match="the limits are"):
            act()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (lambda: index_with(version=3, novelty=1), "`version` 3, newer"),
        (lambda: index_with(version="1"), "`version` is"),
        (lambda: index_with(recipe="version = 1\nlevle = 3"), "`levle` is not a setting"),
        (lambda: {"work.json": "[" * 10**5}, "damaged"),
        (lambda: {"work.json": " " * 2**26}, "64 MiB of settings"),
        (lambda: {"0/runs.npy": npy(np.array([{}]))}, "not a plain array"),
        (lambda: {"0/labels.npy": npy(np.zeros(9)).replace(b"(9,), }" + b" " * 12, b"(9999999999999,), }")}, "damaged"),
        (lambda: {"0/labels.npy": npy(np.zeros((2, 2), np.int32))}, "labels do not fit"),
        (lambda: {"0/runs.npy": npy(np.load(VERSION_1)["0/runs"] + [0, 32])}, "outside the image"),
        (lambda: {"0/runs.npy": npy(np.load(VERSION_1)["0/runs"] * [0, 1])}, "overlap"),
    ],
)
def test_bad_files_get_their_cause(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        SavedWork.load(written(tmp_path / "bad", members() | changes()))


def test_missing_and_foreign_files(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        SavedWork.load(tmp_path / "none")
    for path in Path(__file__), written(tmp_path / "other.zip", {"a": "b"}):
        with pytest.raises(InputError, match="not saved work"):
            SavedWork.load(path)


def damaged(data, rng):
    data = bytearray(data)
    for at in rng.integers(0, len(data), rng.integers(1, 4)):
        data[at] = rng.choice([rng.integers(256), rng.choice(list(b'\0\xff-019[{",e'))])
    return bytes(data[: rng.integers(len(data))] if rng.random() < 0.1 else data)


def with_odd_value(values, rng):
    if isinstance(values, dict | list) and values and rng.random() < 0.85:
        key = list(values)[rng.integers(len(values))] if isinstance(values, dict) else rng.integers(len(values))
        values[key] = with_odd_value(values[key], rng)
        return values
    odd = [None, -1, 0, 1, 2**31, 10**30, 1e308, float("nan"), "", "tyx", "TYX", [], {}, [1], True, "\ud800"]
    return odd[rng.integers(len(odd))]


def fuzz_once(path, seed):
    rng, contents = np.random.default_rng(seed), members()
    name = str(rng.choice(list(contents)))
    if seed % 4 == 0:
        path.write_bytes(damaged(VERSION_1.read_bytes(), rng))
    elif seed % 4 == 1:
        written(path, contents | {name: damaged(contents[name], rng)})
    elif seed % 4 == 2 or name == "work.json":
        written(path, contents | {"work.json": json.dumps(with_odd_value(json.loads(contents["work.json"]), rng))})
    else:
        array = np.load(VERSION_1)[name]
        odd = rng.choice([-1, 0, 1, 2, 31, 767, 2**31 - 1, 2**63 - 1])
        array.reshape(-1)[rng.integers(max(array.size, 1)) :][:1] = odd.astype(array.dtype)
        written(path, contents | {name: npy(array)})
    opens_or_says_why(path)


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_damaged_files_open_rightly_or_say_why(tmp_path, seed):
    fuzz_once(tmp_path / "fuzzed", seed)
