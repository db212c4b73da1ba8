import dask.array as da
import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile

from napari_stochastic_watershed import InputError
from napari_stochastic_watershed.io import Image, read_image, read_markers
from napari_stochastic_watershed.io.readers import tiff_pixels

OPAQUE = np.indices((5, 6))[1] < 4


def pixels(colors, dtype):
    values = np.random.default_rng(0).integers(2, 200, (5, 6, colors), dtype)
    return np.dstack([values, (OPAQUE * np.iinfo(dtype).max).astype(dtype)])


@pytest.mark.parametrize("kind", ["png", "tif", "lazy tif"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("colors", [1, 3])
def test_alpha_is_kept_apart(tmp_path, monkeypatch, kind, dtype, colors):
    array, path = pixels(colors, dtype), tmp_path / f"a.{kind[-3:]}"
    monkeypatch.setattr(tiff_pixels, "EAGER_BYTES", 0 if "lazy" in kind else 1000)
    if kind == "png":
        imagecodecs.imwrite(path, array)
    else:
        tifffile.imwrite(path, array, photometric="rgb" if colors == 3 else "minisblack", extrasamples=["unassalpha"])
    image = read_image(path)
    assert (image.axes, image.rgb) == (("yxc", True) if colors == 3 else ("yx", False))
    np.testing.assert_array_equal(image.data, array[..., :-1].squeeze())
    np.testing.assert_array_equal(image.alpha, array[..., -1])


@pytest.mark.parametrize("mode", ["P", "L"])
def test_a_transparent_value_or_palette_entry(tmp_path, mode):
    picture = PIL.Image.fromarray(OPAQUE.astype("uint8"))
    if mode == "P":
        picture.putpalette([9, 0, 0, 0, 0, 200])
    picture.save(tmp_path / "a.png", transparency=0)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png").alpha, OPAQUE * 255)
    np.testing.assert_array_equal(read_markers(tmp_path / "a.png", Image(OPAQUE, "yx")).at(), OPAQUE)


def test_a_fourth_channel_that_tifffile_calls_alpha_stays_a_channel(tmp_path):
    array = pixels(4, "uint16")[..., :4]
    tifffile.imwrite(tmp_path / "a.tif", array, photometric="rgb")
    image = read_image(tmp_path / "a.tif")
    assert (image.shape, image.rgb, image.alpha) == ((5, 6, 4), False, None)


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_alpha_follows_frames_and_planes(wrap):
    array = np.arange(2 * 4 * 3 * 5 * 6).reshape(2, 4, 3, 5, 6)
    image = Image(wrap(array), "tczyx", rgb=True)
    assert (image.channel_count, image.alpha.shape) == (3, image.labels_shape)
    np.testing.assert_array_equal(image.at("t", 1).at("z", 2).alpha, array[1, 3, 2])
    assert Image(array, "tczyx").alpha is None
    with pytest.raises(InputError, match="alpha has shape"):
        Image(array, "tczyx", alpha=OPAQUE)
