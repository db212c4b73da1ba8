"""Files in the manner of Micro-Manager, SCIFIO, Bio-Formats, slide scanners, ilastik, PlantSeg and IMOD."""

import json
import shutil
import struct

import h5py
import mrcfile
import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr

from napari_stochastic_watershed import InputError, Notice
from napari_stochastic_watershed.io import Image, list_images, read_image, stem, write_labels
from napari_stochastic_watershed.io.images import open_stored
from napari_stochastic_watershed.io.readers import tiff_pixels


def noise(*shape, dtype="uint16"):
    return np.random.default_rng(0).integers(1, np.iinfo(dtype).max, shape, dtype)


def write_tiff(path, array, **options):
    tifffile.imwrite(path, array, **{"photometric": "minisblack", "metadata": None} | options)
    return path


@pytest.fixture(params=["at once", "lazily"])
def any_size(request, monkeypatch):
    if request.param == "lazily":
        monkeypatch.setattr(tiff_pixels, "EAGER_BYTES", 0)


STACK = "images=2\nslices=2\n"
SCIFIO = f"SCIFIO=0.43.3\naxes=X,Y,Z\nscales=0.15,0.15,0.235\nunits=micrometer,micrometer,micrometer\n{STACK}"


@pytest.mark.parametrize(
    ("description", "resolution", "unit", "spacing"),
    [
        (f"ImageJ=1.49h\n{STACK}unit=um\nspacing=2", 20000, "centimeter", (2, 0.5, 0.5)),
        (f"ImageJ=1.49h\n{STACK}unit=um\nspacing=-2", 2, "none", (2, 0.5, 0.5)),
        (f"ImageJ=1.49h\n{STACK}unit=um\nspacing=2", 2, "inch", (2, 0.5, 0.5)),
        (f"{SCIFIO}unit=micrometer", 66666.664, "centimeter", (0.235, 0.15, 0.15)),
    ],
)
def test_pixel_size_where_the_description_and_the_tags_name_units(tmp_path, description, resolution, unit, spacing):
    options = {"description": description, "resolution": (resolution,) * 2, "resolutionunit": unit}
    image = read_image(write_tiff(tmp_path / "a.tif", noise(2, 5, 6), **options))
    assert (image.spacing, image.unit) == (pytest.approx(spacing), "µm")


@pytest.mark.parametrize(("dots", "spacing"), [(250, (40, 40)), (118.11, None), (28, None), (1, None)])
def test_coarse_pixels_in_centimeters_count_unless_they_are_for_print(tmp_path, dots, spacing):
    path = write_tiff(tmp_path / "a.tif", noise(5, 6), resolution=(dots, dots), resolutionunit="centimeter")
    assert read_image(path).spacing == spacing


def test_negative_z_step_in_ome_tiff(tmp_path):
    metadata = {"axes": "ZYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": -2}
    assert read_image(write_tiff(tmp_path / "a.ome.tif", noise(2, 5, 6), metadata=metadata)).spacing == (2, 0.5, 0.5)


@pytest.mark.parametrize("letter", "RM")
def test_positions_and_tiles_are_series(tmp_path, any_size, letter):
    array = noise(4, 2, 5, 6)
    path = write_tiff(tmp_path / "a.tif", array, metadata={"axes": f"T{letter}YX"})
    with pytest.warns(Notice, match="2 images"):
        assert open_stored(path).series_count == 2
    image = read_image(path, series=1)
    assert image.axes == "tyx"
    np.testing.assert_array_equal(image.data, array[:, 1])
    with pytest.raises(InputError, match="no series 2"):
        read_image(path, series=2)


def test_lsm_channel_names(tmp_path):
    array, path = noise(3, 5, 6), tmp_path / "a.lsm"
    info = np.zeros((), tifffile.TIFF.CZ_LSMINFO)
    sizes = {"DimensionX": 6, "DimensionY": 5, "DimensionZ": 1, "DimensionChannels": 3, "DimensionTime": 1}
    steps = {"VoxelSizeX": 5e-7, "VoxelSizeY": 5e-7, "OffsetChannelColors": 5000}
    for key, value in {"MagicNumber": 0x0400494C, "StructureSize": info.nbytes, **sizes, **steps}.items():
        info[key] = value
    with tifffile.TiffWriter(path) as file:
        options = {"photometric": "minisblack", "planarconfig": "separate", "metadata": None}
        file.write(array, extratags=[(34412, "B", info.nbytes, info.tobytes(), True)], **options)
        file.write(array[:, :2, :2], subfiletype=1, **options)
    names = b"".join(struct.pack("<I", len(name)) + name for name in (b"DAPI\0", b"GFP\0", b"T\0"))
    colors = struct.pack("<6I", 36 + len(names), 3, 3, 24, 36, 0) + bytes(12) + names
    path.write_bytes(path.read_bytes().ljust(5000, b"\0") + colors)
    image = read_image(path)
    assert (image.axes, image.channel_names, image.spacing) == ("cyx", ("DAPI", "GFP", "T"), (0.5, 0.5))


@pytest.mark.parametrize("holder", ["each", "0.ome.tif", "1.ome.tif", "all.companion.ome"])
def test_an_ome_tiff_in_several_files_is_one_image(tmp_path, any_size, holder):
    planes, sizes = noise(3, 5, 6), 'SizeX="6" SizeY="5" SizeZ="3" SizeC="1" SizeT="1"'
    names = [f"{z}.ome.tif" for z in range(3)]
    data = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="1"><UUID FileName="{name}">{name}</UUID></TiffData>'
        for z, name in enumerate(names)
    )
    whole = f'<Image><Pixels DimensionOrder="XYZCT" Type="uint16" {sizes}>{data}</Pixels></Image>'

    def xml(name):
        content = whole if holder in ("each", name) else f'<BinaryOnly MetadataFile="{holder}"/>'
        return f'<?xml version="1.0"?><OME xmlns="ome" UUID="{name}">{content}</OME>'

    (tmp_path / "all.companion.ome").write_text(xml("all.companion.ome"))
    for name, plane in zip(names, planes, strict=True):
        write_tiff(tmp_path / name, plane, description=xml(name), compression="zlib")
    assert list_images(tmp_path) == list_images(tmp_path / name for name in names) == [tmp_path / names[0]]
    for name in names:
        data = read_image(tmp_path / name).data
        np.testing.assert_array_equal([data[...], [data[z] for z in range(3)]], [planes] * 2)
    shutil.copy(tmp_path / names[0], tmp_path / "0 copy.ome.tif")
    assert len(list_images(tmp_path)) == 2
    (tmp_path / (names[1] if holder == "each" else holder)).unlink()
    with pytest.raises(InputError, match=r"2 of its 3 planes|Put that file beside it"):
        read_image(tmp_path / names[2])


def test_four_samples_that_bio_formats_counts_as_images(tmp_path):
    array, description = noise(5, 6, 4), "ImageJ=\nhyperstack=true\nimages=4\nchannels=4\nslices=1\nframes=1"
    image = read_image(write_tiff(tmp_path / "a.tif", array, planarconfig="contig", description=description))
    assert (image.axes, image.rgb, image.alpha) == ("yxc", False, None)
    np.testing.assert_array_equal(image.data, array)


def test_an_empty_tile_is_no_damage(tmp_path, any_size):
    array = noise(32, 32)
    array[:16, 16:] = 0
    tiles = [array[:16, :16], None, array[16:, :16], array[16:, 16:]]
    path = write_tiff(tmp_path / "a.tif", iter(tiles), shape=array.shape, dtype=array.dtype, tile=(16, 16))
    np.testing.assert_array_equal(read_image(path).data[1:], array[1:])


def test_qptiff_has_named_channels_and_no_thumbnail(tmp_path):
    array = noise(2, 32, 32)
    with tifffile.TiffWriter(tmp_path / "a.qptiff") as file:
        for plane, name in (array[0], "DAPI"), (array[1], "CD8"), (array[0, :8, :8], "Thumbnail"):
            description = f"<PerkinElmer-QPI-ImageDescription><Name>{name}</Name></PerkinElmer-QPI-ImageDescription>"
            options = {"resolution": (20000, 20000), "resolutionunit": "centimeter", "metadata": None}
            file.write(plane, software="PerkinElmer-QPI", description=description, **options)
    image = read_image(tmp_path / "a.qptiff")
    assert (image.axes, image.channel_names, image.spacing) == ("cyx", ("DAPI", "CD8"), (0.5, 0.5))


def test_ndpi(tmp_path, any_size):
    array, path = noise(16, 24, 3, dtype="uint8"), tmp_path / "a.ndpi"
    tags = [(271, "s", 0, "Hamamatsu", True), (65420, "I", 1, 1, True), (65421, "f", 1, 20.0, True)]
    options = {"resolution": (20000, 20000), "resolutionunit": "centimeter", "extratags": tags}
    classic = write_tiff(path, array, photometric="rgb", compression="jpeg", **options).read_bytes()
    expected, count = tifffile.imread(path, is_ndpi=False), int.from_bytes(classic[8:10], "little")
    # NDPI's offsets have 8 bytes, whose upper halves follow the table of tags.
    table = classic[8 : 10 + 12 * count] + bytes(8 + 4 * count)
    path.write_bytes(classic[:4] + struct.pack("<Q", len(classic)) + classic[12:] + table)
    image = read_image(path)
    assert (image.rgb, image.spacing) == (True, (0.5, 0.5))
    np.testing.assert_array_equal(image.data[2:], expected[2:])


@pytest.mark.parametrize("mode", ["1", "L", "RGB"])
def test_bmp(tmp_path, mode):
    picture = PIL.Image.fromarray(noise(5, 6, 3, dtype="uint8")).convert(mode)
    picture.save(tmp_path / "a.bmp")
    np.testing.assert_array_equal(read_image(tmp_path / "a.bmp").data, np.asarray(picture))
    (tmp_path / "a.bmp").write_bytes((tmp_path / "a.bmp").read_bytes()[:-9])
    with pytest.raises(InputError, match="incomplete"):
        read_image(tmp_path / "a.bmp")


def test_hdf5_of_ilastik(tmp_path):
    array = noise(3, 5, 6, 2)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        tags = {"axes": [{"key": key, "resolution": 0} for key in "tyxc"]}
        file.create_dataset("volume/exported_data", data=array, compression="gzip").attrs["axistags"] = json.dumps(tags)
    image = read_image(tmp_path / "a.h5")
    assert (image.axes, image.spacing) == ("tyxc", None)
    np.testing.assert_array_equal(image.data[1:, 2], array[1:, 2])


def test_hdf5_of_plantseg(tmp_path):
    array = noise(2, 3, 5, 6)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, data in {"label": array[0] // 9, "predictions": array, "raw": array[1], "note": "text"}.items():
            file.create_dataset(name, data=data).attrs["element_size_um"] = 0.235, 0.15, 0.125
    with pytest.warns(Notice, match="2 images"):
        image = read_image(tmp_path / "a.h5")
    assert (image.axes, image.spacing, image.unit) == ("zyx", (0.235, 0.15, 0.125), "µm")
    np.testing.assert_array_equal(image.data, array[1])
    assert read_image(tmp_path / "a.h5", series=1).axes == "czyx"
    np.testing.assert_array_equal(open_stored(tmp_path / "a.h5", labels=True).data, array[0] // 9)


def test_mrc(tmp_path):
    array, path = noise(3, 5, 6, dtype="uint8"), tmp_path / "a.mrc"
    mrcfile.write(path, array.view("int8"), voxel_size=(13.1, 13.1, 26.2))
    image = read_image(path)
    assert (image.axes, image.spacing, image.unit) == ("zyx", (26.2, 13.1, 13.1), "Å")
    np.testing.assert_array_equal(image.data[1:], array.view("int8")[1:], strict=True)
    whole = path.read_bytes()
    path.write_bytes(whole[:152] + b"IMOD" + whole[156:208] + bytes(4) + whole[212:])  # an old one: no MAP, unsigned
    np.testing.assert_array_equal(read_image(path).data[...], array, strict=True)
    path.write_bytes(whole[:-1])
    with pytest.raises(InputError, match="incomplete"):
        read_image(path)


@pytest.mark.parametrize(
    ("units", "scale", "spacing"),
    [
        (("micrometer", "nanometer", "nanometer"), (2, 500, 500), (2000, 500, 500)),
        (("picometer", "micrometer", "nanometer"), (2e6, 0.5, 500), (2000, 500, 500)),
        (("micrometer", "nanometer", "nanometer"), (-2, 500, 500), (2000, 500, 500)),
        (("nanometer", None, None), (2000, 500, 500), (2000, 500, 500)),
    ],
)
def test_mixed_units_in_a_zarr(tmp_path, units, scale, spacing):
    axes = [{"name": name, "type": "space", "unit": unit} for name, unit in zip("zyx", units, strict=True)]
    datasets = [{"path": "0", "coordinateTransformations": [{"type": "scale", "scale": scale}]}]
    attributes = {"multiscales": [{"axes": axes, "datasets": datasets}]}
    zarr.create_group(tmp_path / "a.zarr", zarr_format=2, attributes=attributes).create_array("0", data=noise(2, 5, 6))
    image = read_image(tmp_path / "a.zarr")
    assert (image.spacing, image.unit) == (pytest.approx(spacing), "nm")


def test_our_labels_are_an_image_of_their_own_and_an_empty_group_is_a_plain_folder(tmp_path):
    write_labels(tmp_path / "a.ome.zarr", noise(5, 6), Image(noise(5, 6), "yx"))
    assert "image-label" not in zarr.open_group(tmp_path / "a.ome.zarr").attrs
    (tmp_path / "zarr.json").write_text('{"attributes": {}, "zarr_format": 3, "node_type": "group"}')
    assert list_images(tmp_path) == [tmp_path / "a.ome.zarr"]


def test_a_plate_stands_for_its_fields_which_are_named_by_their_wells(tmp_path):
    wells = [{"path": "A/1"}, {"path": "B/2"}]
    plate = zarr.create_group(tmp_path / "p.ome.zarr", zarr_format=2, attributes={"plate": {"wells": wells}})
    for well in wells:
        plate.create_group(well["path"], attributes={"well": {"images": [{"path": "0"}]}})
        write_labels(tmp_path / "field.zarr", noise(5, 6), Image(noise(5, 6), "yx"))
        (tmp_path / "field.zarr").rename(tmp_path / "p.ome.zarr" / well["path"] / "0")
    fields = list_images(tmp_path)
    assert list(map(stem, fields)) == ["p_A_1_0", "p_B_2_0"]
    assert read_image(fields[1]).shape == (5, 6)
