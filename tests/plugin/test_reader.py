"""napari opens through the plugin what the command reads."""

import dask.array
import h5py
import npe2
import numpy as np
import pytest
import tifffile

from napari_stochastic_watershed import io
from napari_stochastic_watershed.io.images import IMAGE_SUFFIXES
from napari_stochastic_watershed.io.readers import tiff_pixels
from napari_stochastic_watershed.plugin.layers.image import LayerImage
from napari_stochastic_watershed.plugin.model.channels import first_choice

PLUGIN = "napari-stochastic-watershed"
PIXELS = np.random.default_rng(0).integers(0, 999, (2, 3, 2, 20, 30), np.uint16)


@pytest.fixture(autouse=True)
def _discovered():
    npe2.PluginManager.instance().discover()


@pytest.mark.parametrize("is_large", [False, True])
def test_the_dock_gets_the_image_that_the_command_reads(model, tmp_path, monkeypatch, is_large):
    monkeypatch.setattr(tiff_pixels, "EAGER_BYTES", 0 if is_large else 1 << 20)
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2, "TimeIncrement": 30}
    metadata = {"axes": "TZCYX", "Channel": {"Name": ["DAPI", "actin"]}, **sizes}
    tifffile.imwrite(path := tmp_path / "a.ome.tif", PIXELS, metadata=metadata, compression="zlib")
    layers = model.open(path, plugin=PLUGIN)
    assert [(layer.name, isinstance(layer.data, dask.array.Array)) for layer in layers] == [
        ("DAPI", is_large),
        ("actin", is_large),
    ]
    shown, read = LayerImage(first_choice(layers[1], model)).image, io.read_image(path)
    for fact in "spacing", "unit", "channel_names", "time_step":
        assert getattr(shown, fact) == getattr(read, fact)
    assert np.array_equal(np.asarray(shown.data), PIXELS.swapaxes(1, 2))


def test_a_pyramid_opens_as_one(model, tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(np.zeros((64, 64, 3), np.uint8), subifds=1, tile=(16, 16))
        file.write(np.zeros((32, 32, 3), np.uint8), subfiletype=1, tile=(16, 16))
    (layer,) = model.open(tmp_path / "a.ome.tif", plugin=PLUGIN)
    assert (layer.rgb, layer.level_shapes[:, 0].tolist()) == (True, [64, 32])


def test_an_axis_that_the_file_does_not_name_is_asked_for(model, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["raw"] = PIXELS[0, :, 0]
    (layer,) = model.open(tmp_path / "a.h5", plugin=PLUGIN)
    assert first_choice(layer, model).roles == "?yx"


def test_the_manifest_offers_every_suffix_that_the_command_reads():
    reader = npe2.PluginManifest.from_distribution(PLUGIN).contributions.readers[0]
    assert {pattern[1:] for pattern in reader.filename_patterns} == {*IMAGE_SUFFIXES, ".zarr"}
