from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

from napari_stochastic_watershed import InputError, Notice
from napari_stochastic_watershed.core.tiles.lazy import LazyArray
from napari_stochastic_watershed.io import Image
from napari_stochastic_watershed.io.lazy import take
from napari_stochastic_watershed.io.stored import Stored


class Counted(LazyArray):
    def __init__(self, array):
        self.array, self.shape, self.dtype, self.chunks, self.reads = array, array.shape, array.dtype, array.shape, 0

    def read(self, box):
        self.reads += 1
        return self.array[box]


@given(array_shapes(max_dims=4), st.data())
def test_lazy_arrays_index_as_numpy_does(shape, data):
    array = np.arange(np.prod(shape)).reshape(shape)
    key = data.draw(basic_indices(shape))
    np.testing.assert_array_equal(Counted(array)[key], array[key], strict=True)


@pytest.mark.parametrize("wrap", [np.asarray, Counted, da.from_array])
def test_a_frame_has_no_time_or_alpha_and_reads_nothing(wrap):
    array = np.arange(5 * 2 * 6 * 4).reshape(5, 2, 6, 4)
    data = wrap(array)
    image = Image(data, "YTXC", spacing=(2, 3), rgb=True)
    frame = image.frame(1)
    assert (image.frame_count, image.labels_axes, image.labels_shape) == (2, "ytx", (5, 2, 6))
    assert (frame.spacing, frame.channel_axis, getattr(data, "reads", 0)) == ((2, 3), 2, 0)
    np.testing.assert_array_equal(frame.array, array[:, 1, :, :3])


@pytest.mark.parametrize(
    ("shape", "axes", "labels"),
    [((8, 8, 3), "yxc", (8, 8)), ((8, 8, 3), "zyx", (8, 8, 3)), ((1, 1, 8, 8), "czyx", (1, 8, 8))],
)
def test_axes_alone_decide_the_labels_shape(shape, axes, labels):
    assert Image(np.zeros(shape), axes).labels_shape == labels


@given(st.none() | st.integers(-4, 3) | st.slices(4).filter(lambda pick: range(4)[pick]), st.data())
def test_a_part_of_a_lazy_array_is_as_numpy_s(pick, data):
    array = np.arange(24).reshape(2, 4, 3)
    key = data.draw(basic_indices(array[:, pick].shape))
    np.testing.assert_array_equal(take(Counted(array), 1, pick)[key], array[:, pick][key], strict=True)


def test_calibration_follows_the_axes_that_stay_spatial():
    calibration = {"steps": {"y": 0.5, "x": 0.25}, "origins": {"y": 2, "x": 3}}
    stored = Stored(Path("a.tif"), np.zeros((3, 4, 5)), "tyx", **calibration)
    image = stored.image("cxy")
    assert (image.spacing, image.origin, image.channel_count) == ((0.5, 0.25), (2, 3), 3)
    with pytest.warns(Notice, match="no spacing"):
        assert stored.image("zyx").spacing == (0.25, 0.5, 0.25)
    assert stored.image("zyx", 2).spacing == (2, 2, 2)
    assert Stored(Path("a.tif"), np.zeros((1, 4, 5)), "zyx").image(spacing=(2, 3)).spacing[1:] == (2, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"axes": "yx"}, r"2 axes, but the image has 3, with shape \(3, 4, 5\)"),
        ({"axes": "qyx"}, "unknown letter 'q'"),
        ({"axes": "yyx"}, "repeat"),
        ({"spacing": (1, 2)}, "2 numbers"),
        ({"spacing": (1, 0, 1)}, "positive"),
    ],
)
def test_bad_overrides_are_named(change, message):
    with pytest.raises(InputError, match=message):
        Stored(Path("a.tif"), np.zeros((3, 4, 5)), "zyx").image(**change)


def test_channels_go_by_number_or_name():
    image = Image(np.zeros((2, 4, 5)), "cyx", channel_names=("DAPI", "GFP"))
    assert [image.channels.find(channel) for channel in (1, 0, "gfp")] == [1, 0, 1]
    with pytest.raises(InputError, match=r"0 \(DAPI\), 1 \(GFP\)"):
        image.channels.find(2)
