import csv
import errno
import os
import pickle
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from yaozarrs import v04

from napari_stochastic_watershed import InputError
from napari_stochastic_watershed.core.tiles.lazy import LazyArray
from napari_stochastic_watershed.io import (
    Image,
    list_images,
    read_image,
    read_provenance,
    tiff_writer,
    write_labels,
    write_overlay,
    write_strength,
    write_table,
    zarr_writer,
)

NAMES = ["a.tif", "a.ome.zarr"]


def like(shape, axes, **calibration):
    return Image(np.broadcast_to(0, shape), axes, **calibration)


class Ramp(LazyArray):
    """Each value is the sum of its coordinates. Reading from plane `fail_at` on raises `error`."""

    def __init__(self, shape, chunks, fail_at=np.inf, error=None):
        self.shape, self.chunks, self.dtype, self.fail_at, self.error = shape, chunks, np.dtype("int32"), fail_at, error

    def read(self, box):
        if box[0].stop > self.fail_at:
            raise self.error
        return sum(axis.astype("int32") for axis in np.ogrid[box])


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=25)
@given(axes=st.sampled_from(["yx", "zyx", "tyx", "tzyx", "tzcyx", "yxc"]), data=st.data())
def test_labels_keep_values_axes_and_calibration(tmp_path, name, axes, data):
    shape = [data.draw(st.integers(1, 4)) for _ in axes]
    ndim = sum(axis in "zyx" for axis in axes)
    calibration = {"spacing": (2.5, 0.094, 0.125)[-ndim:], "origin": (5, -1, 0.5)[-ndim:], "unit": "µm"}
    image = like(shape, axes, **calibration, time_step=0.5, time_unit="min")
    labels = np.arange(np.prod(image.labels_shape)).reshape(image.labels_shape) + 70_000
    write_labels(tmp_path / name, labels, image, provenance="12\nµ=%20")
    back = read_image(tmp_path / name)
    np.testing.assert_array_equal(back.data, labels.astype("uint32"), strict=True)
    assert (back.axes, back.unit, read_provenance(tmp_path / name)) == (image.labels_axes, "µm", "12\nµ=%20")
    assert back.spacing + back.origin == pytest.approx(image.spacing + image.origin)
    assert (back.time_step, back.time_unit) == ((0.5, "min") if "t" in axes else (None, None))
    plain = tifffile.imread(tmp_path / name) if name == "a.tif" else zarr.open(str(tmp_path / name))["0"][:]
    np.testing.assert_array_equal(plain, back.data, strict=True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_trailing_axis_of_length_one_is_kept_and_the_page_is_the_plane(tmp_path):
    labels = np.arange(20).reshape(4, 5, 1)
    write_labels(tmp_path / "a.tif", labels, like(labels.shape, "yxz", spacing=(1, 2, 3)))
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.tif"), labels)
    assert (tifffile.imread(tmp_path / "a.tif", key=0).shape, read_image(tmp_path / "a.tif").spacing) == (
        (4, 5),
        (1, 2, 3),
    )


@pytest.mark.parametrize("name", NAMES)
def test_frames_stream_and_time_comes_first(tmp_path, name):
    strength = np.random.default_rng(0).random((3, 2, 4, 5), "float32")
    image = like(strength.shape, "ztyx")
    for source in (strength, (strength[:, time] for time in range(2))):
        write_strength(tmp_path / name, source, image)
        back = read_image(tmp_path / name)
        assert (back.axes, back.spacing, read_provenance(tmp_path / name)) == ("tzyx", None, None)
        np.testing.assert_array_equal(back.data, strength.swapaxes(0, 1), strict=True)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([np.ones((2, 3), int)], "1 of"),
        ([np.ones((2, 3), int)] * 3, "Result 3"),
        ([np.ones((3, 2), int)] * 2, "shape"),
        ([np.full((2, 3), -1)] * 2, "integers from 0"),
        ([np.full((2, 3), 2**32)] * 2, "integers from 0"),
    ],
)
def test_results_that_do_not_fit_leave_nothing(tmp_path, name, frames, message):
    with pytest.raises(InputError, match=message):
        write_labels(tmp_path / name, frames, like((2, 2, 3), "tyx"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("shape", "chunks"), [((190, 200, 210), (32, 100, 105)), ((2700, 3000), (500, 500))])
def test_a_lazy_result_is_never_held_whole(tmp_path, monkeypatch, name, shape, chunks):
    monkeypatch.setattr(tiff_writer, "SLAB_BYTES", 1 << 21)
    monkeypatch.setattr(zarr_writer, "CHUNK_SIDES", {2: 400, 3: 50})
    source = Ramp(shape, chunks)
    tracemalloc.start()
    write_labels(tmp_path / name, source, like(shape, "zyx"[-len(shape) :]), map_blocks=map)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < source.size * 4 / 2
    assert np.array_equal(read_image(tmp_path / name).data, source)


def test_tiny_source_chunks_do_not_become_tiny_files(tmp_path):
    write_labels(tmp_path / "a.zarr", Ramp((3, 200, 200), (1, 1, 1)), like((3, 200, 200), "zyx"))
    assert read_image(tmp_path / "a.zarr").data.chunks == (3, 128, 128)


def test_a_task_that_cannot_see_the_output_writes_nothing(tmp_path):
    late = []

    def lose_blocks(task, boxes):
        late.append((task, boxes[0]))
        return []

    with pytest.raises(RuntimeError, match="every block"):
        write_labels(tmp_path / "a.zarr", np.ones((4, 4), int), like((4, 4), "yx"), map_blocks=lose_blocks)
    task, box = late[0]
    with pytest.raises(InputError, match="all workers share"):
        task(box)
    assert not list(tmp_path.iterdir())


def test_pyramid_from_tasks_that_are_pickled_shuffled_and_repeated(tmp_path, monkeypatch):
    monkeypatch.setattr(zarr_writer, "CHUNK_SIDES", {3: 4})

    def map_blocks(task, boxes):
        copy = pickle.loads(pickle.dumps(task))
        copy(boxes[-1])
        return map(copy, reversed(boxes))

    values = np.random.default_rng(0).integers(0, 99, (3, 11, 13))
    image = like(values.shape, "zyx", spacing=(2, 1, 1))
    write_labels(tmp_path / "l.zarr", values, image, block=(2, 6, 8), map_blocks=map_blocks)
    write_strength(tmp_path / "s.zarr", values, image, map_blocks=map_blocks)
    multiscale = v04.Image.model_validate(zarr.open(str(tmp_path / "l.zarr")).attrs.asdict()).multiscales[0]
    assert len(multiscale.datasets) == 3
    for level, (z, y, x) in enumerate([(1, 1, 1), (1, 2, 2), (2, 4, 4)]):
        labels, strength = (read_image(tmp_path / name, level=level) for name in ("l.zarr", "s.zarr"))
        assert (labels.spacing, labels.origin) == ((2 * z, y, x), None)
        np.testing.assert_array_equal(labels.data, values[::z, ::y, ::x])
        cells = np.ndindex(strength.shape)
        greatest = [values[k * z :, j * y :, i * x :][:z, :y, :x].max() for k, j, i in cells]
        assert np.ravel(strength.data).tolist() == greatest


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failed_write_keeps_the_former_result(tmp_path, monkeypatch, name, error):
    monkeypatch.setattr(tiff_writer, "SLAB_BYTES", 256)
    image = like((6, 8, 8), "zyx")
    write_labels(tmp_path / name, np.ones(image.shape, int), image, provenance="first")
    with pytest.raises(type(error)):
        write_labels(
            tmp_path / name, Ramp(image.shape, (1, 8, 8), 4, error), image, provenance="second", map_blocks=map
        )
    assert (list(tmp_path.iterdir()), read_provenance(tmp_path / name)) == ([tmp_path / name], "first")


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
@pytest.mark.parametrize("name", NAMES)
def test_a_disk_that_takes_no_more_leaves_nothing(tmp_path, name):
    import resource

    noise = np.random.default_rng(0).integers(0, 2**31, (200, 200))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match=name):
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
        try:
            write_labels(tmp_path / name, noise, like(noise.shape, "yx"))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_what_a_killed_run_leaves_is_no_image_and_is_cleared(tmp_path):
    code = f"""
import os, napari_stochastic_watershed.io as io
with io.atomic({str(tmp_path / "a.tif")!r}) as draft:
    draft.write_bytes(b"half")
    os.kill(os.getpid(), {int(signal.SIGTERM)})
"""
    subprocess.run([sys.executable, "-c", code], check=False)
    assert len(list(tmp_path.iterdir())) == 1
    with pytest.raises(InputError, match="no images"):
        list_images(tmp_path)
    write_labels(tmp_path / "a.tif", np.ones((2, 2), int), like((2, 2), "yx"))
    assert list(tmp_path.iterdir()) == [tmp_path / "a.tif"]


def test_foreign_or_missing_files_have_no_provenance(tmp_path):
    (tmp_path / "junk.tif").write_text("junk")
    tifffile.imwrite(tmp_path / "other.tif", np.ones((2, 2)))
    assert [read_provenance(tmp_path / name) for name in ("junk.tif", "other.tif", *NAMES)] == [None] * 4


def test_text_in_a_table_stays_text(tmp_path):
    columns = {
        "label": np.array([1, 70000]),
        "=µ": np.array([-0.1, np.nan], "float32"),
        "file": [" @SUM(1)", 'a,"b"\nc'],
    }
    write_table(tmp_path / "t.csv", columns)
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["label", "'=µ", "file"],
            ["1", "-0.1", "' @SUM(1)"],
            ["70000", "", 'a,"b"\nc'],
        ]


def test_overlay_outlines_objects_on_the_middle_plane(tmp_path):
    data = np.zeros((2, 3, 2, 8, 9))
    data[1, 1, 1, 2:6, 2:6], data[1, 1, 1, 0, 0] = 5, np.nan
    labels = np.zeros((3, 8, 9), int)
    labels[1, 2:6, 2:6] = 1
    write_overlay(tmp_path / "o.png", Image(data, "tzcyx"), labels, time=1, channel=1)
    picture = np.asarray(PIL.Image.open(tmp_path / "o.png"))
    outline = labels[1] > 0
    outline[3:5, 3:5] = False
    np.testing.assert_array_equal(np.ptp(picture, axis=2) > 0, outline)
    assert (picture[3, 3].tolist(), picture[0, 0].tolist()) == ([255] * 3, [0] * 3)


def test_overlay_keeps_colors_and_thins_huge_planes(tmp_path):
    def overlay(image, labels):
        write_overlay(tmp_path / "o.png", image, labels)
        return np.asarray(PIL.Image.open(tmp_path / "o.png"))

    rgb = np.random.default_rng(0).integers(0, 255, (4, 5, 3), "uint8")
    np.testing.assert_array_equal(overlay(Image(rgb, "yxc", rgb=True), np.ones((4, 5), int)), rgb)
    wide = Ramp((30, 9000), (30, 9000))
    assert overlay(Image(wide, "yx"), wide).shape == (10, 3000, 3)
