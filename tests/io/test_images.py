import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import PIL.Image
import psutil
import pytest
import tifffile
import zarr
from hypothesis import given
from hypothesis.extra.numpy import basic_indices

from napari_stochastic_watershed import InputError, Notice
from napari_stochastic_watershed.core.feedback import collecting_notices
from napari_stochastic_watershed.core.tiles.lazy import LazyArray
from napari_stochastic_watershed.io import list_images, read_image, stem
from napari_stochastic_watershed.io.readers import tiff_pixels

pytestmark = pytest.mark.filterwarnings("ignore:.*unnamed planes")


def noise(*shape, dtype="uint16"):
    return np.random.default_rng(0).integers(1, np.iinfo(dtype).max, shape, dtype)


def write_tiff(path, array, **options):
    tifffile.imwrite(path, array, **{"photometric": "minisblack"} | options)
    return path


STORAGE = {
    "plain": {"metadata": None},
    "shaped": {},
    "shaped-zlib": {"compression": "zlib", "rowsperstrip": 3},
    "plain-lzw": {"compression": "lzw", "predictor": True, "metadata": None},
    "imagej-big-endian": {"imagej": True, "byteorder": ">", "metadata": {"axes": "ZYX"}},
    "imagej-one-header": {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}},
    "imagej-zlib": {"imagej": True, "compression": "zlib", "byteorder": ">", "metadata": {"axes": "ZYX"}},
    "ome": {"ome": True, "metadata": {"axes": "TYX"}},
    "ome-tiles": {"ome": True, "tile": (16, 16), "compression": "zstd", "bigtiff": True, "metadata": {"axes": "CYX"}},
    "raw-tiles": {"tile": (16, 16)},
    "volumetric": {"tile": (2, 16, 16), "volumetric": True, "compression": "zlib"},
    "planar": {"planarconfig": "separate", "compression": "zlib", "rowsperstrip": 4},
    "interleaved": {"planarconfig": "contig", "compression": "zlib", "rowsperstrip": 2},
}


@pytest.mark.parametrize("storage", STORAGE)
def test_any_box_of_a_large_tiff_is_right_also_after_pickling(tmp_path, monkeypatch, storage):
    monkeypatch.setattr(tiff_pixels, "EAGER_BYTES", 0)
    array = noise(5, 19, 35)
    data = read_image(write_tiff(tmp_path / "a.tif", array, **STORAGE[storage])).data
    pickled = pickle.dumps(data)
    assert isinstance(data, LazyArray)
    assert len(pickled) < 1000
    copy = pickle.loads(pickled)

    @given(basic_indices(array.shape))
    def check(key):
        np.testing.assert_array_equal(copy[key], array[key], strict=True)

    check()
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(data.__getitem__, [*range(5)] * 4)), [*array] * 4)
    process = psutil.Process()
    held = process.open_files() + getattr(process, "memory_maps", list)()
    assert not [file.path for file in held if str(tmp_path) in file.path]


@pytest.mark.parametrize("storage", STORAGE)
def test_a_cut_off_tiff_is_refused_unless_nothing_is_lost(tmp_path, storage):
    array = noise(5, 6, 7)
    path = write_tiff(tmp_path / "a.tif", array, **STORAGE[storage])
    whole, axes = path.read_bytes(), read_image(path).axes
    for length in range(0, len(whole), len(whole) // 120):
        path.write_bytes(whole[:length])
        try:
            image = read_image(path)
        except InputError as error:
            assert "a.tif is incomplete or damaged" in str(error)
        else:
            assert image.axes == axes, length
            np.testing.assert_array_equal(image.data, array, err_msg=f"cut at {length}")


def test_a_lazy_tiff_reads_only_its_box_and_reports_damage_there(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff_pixels, "EAGER_BYTES", 0)
    array = noise(2, 32, 32)
    path = write_tiff(tmp_path / "a.tif", array, compression="zlib", tile=(16, 16))
    with tifffile.TiffFile(path) as file:
        last_tile = file.pages[1].dataoffsets[-1]
    with path.open("r+b") as file:
        file.seek(last_tile + 50)
        file.write(bytes(20))
    data = read_image(path).data
    np.testing.assert_array_equal(data[:, :16], array[:, :16])
    with pytest.raises(InputError, match="damaged"):
        data[1]
    write_tiff(path, array)
    with pytest.raises(InputError, match="changed"):
        data[0]


def test_imagej_hyperstack(tmp_path):
    metadata = {"axes": "TZCYX", "unit": "\\u00B5m", "spacing": 400, "zunit": "nm", "finterval": 2.5, "xorigin": -8}
    path = write_tiff(tmp_path / "a.tif", noise(2, 4, 3, 5, 6), imagej=True, resolution=(4, 2), metadata=metadata)
    image = read_image(path)
    assert (image.axes, image.rgb, image.unit, image.time_step, image.time_unit) == ("tzcyx", False, "µm", 2.5, "s")
    assert (image.spacing, image.origin) == ((0.4, 0.5, 0.25), (0, 0, 2))
    swapped = read_image(path, axes="ZTCYX")
    assert (swapped.frame_count, swapped.spacing) == (4, (0.4, 0.5, 0.25))
    assert read_image(path, spacing=(3, 2, 1)).spacing == (3, 2, 1)


def test_imagej_leaves_out_a_depth_of_one(tmp_path):
    def stack(unit, resolution):
        metadata = {"axes": "ZYX", "unit": unit}
        return write_tiff(
            tmp_path / "a.tif", noise(2, 5, 6), imagej=True, resolution=(resolution,) * 2, metadata=metadata
        )

    assert read_image(stack("micron", 4)).spacing == (1, 0.25, 0.25)
    assert read_image(stack("inch", 72)).spacing is None
    with pytest.warns(Notice, match="no spacing along z"):
        assert read_image(stack("cm", 10000)).spacing == (1e-4,) * 3


@pytest.mark.parametrize(
    ("dots", "unit", "spacing"), [(72, "inch", None), (20000, "centimeter", (0.5, 0.5)), (1, "none", None)]
)
def test_print_resolution_is_no_calibration(tmp_path, dots, unit, spacing):
    path = write_tiff(tmp_path / "a.tif", noise(5, 6), resolution=(dots, dots), resolutionunit=unit)
    assert read_image(path).spacing == spacing


def test_ome_tiff_with_series_and_levels(tmp_path):
    path, array = tmp_path / "a.ome.tif", noise(2, 8, 12)
    metadata = {"axes": "CYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 250, "PhysicalSizeYUnit": "nm"}
    with tifffile.TiffWriter(path) as file:
        file.write(noise(4, 4))
        file.write(array, subifds=1, metadata=metadata | {"Channel": {"Name": ["DAPI", "GFP"]}})
        file.write(array[:, ::2, ::2], subfiletype=1)
    with pytest.warns(Notice, match="2 images"):
        assert read_image(path).shape == (4, 4)
    image = read_image(path, series=1, level=1)
    assert (image.axes, image.spacing, image.channel_names) == ("cyx", (0.5, 1), ("DAPI", "GFP"))
    np.testing.assert_array_equal(image.data, array[:, ::2, ::2])
    with pytest.raises(InputError, match="no level 2"):
        read_image(path, series=1, level=2)


def test_ome_tiff_in_several_files_needs_them_all(tmp_path):
    planes, sizes = noise(2, 5, 6), 'SizeX="6" SizeY="5" SizeZ="2" SizeC="1" SizeT="1"'
    data = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="1"><UUID FileName="{z}.ome.tif">u{z}</UUID></TiffData>' for z in (0, 1)
    )
    pixels = f'<Pixels DimensionOrder="XYZCT" Type="uint16" {sizes}>{data}</Pixels>'
    for z, plane in enumerate(planes):
        xml = f'<?xml version="1.0"?><OME xmlns="ome" UUID="u{z}"><Image>{pixels}</Image></OME>'
        write_tiff(tmp_path / f"{z}.ome.tif", plane, description=xml, metadata=None)
    np.testing.assert_array_equal(read_image(tmp_path / "0.ome.tif").data, planes)
    (tmp_path / "1.ome.tif").unlink()
    with pytest.raises(InputError, match="1 of its 2 planes"):
        read_image(tmp_path / "0.ome.tif")


@pytest.mark.parametrize(
    ("shape", "axes"), [((3, 8, 8), "zyx"), ((8, 8, 3), "zyx"), ((1, 8, 8), "zyx"), ((1, 5, 8, 8), "tzyx")]
)
def test_a_lone_unnamed_axis_is_z(tmp_path, shape, axes):
    with collecting_notices() as notices:
        image = read_image(write_tiff(tmp_path / "a.tif", noise(*shape)))
    assert ["read as z" in notice for notice in notices] == [True] * (shape[-3] > 1)
    assert (image.axes, image.labels_shape, image.spacing) == (axes, shape, None)


@pytest.mark.parametrize(
    ("shape", "options", "axes"),
    [((2, 5, 8, 8), {}, "czyx"), ((4, 8, 8), {"photometric": "rgb", "planarconfig": 2}, "zyx")],
)
def test_ambiguous_axes_are_asked_for(tmp_path, shape, options, axes):
    path = write_tiff(tmp_path / "a.tif", noise(*shape), **options)
    with pytest.raises(InputError, match="--axes"):
        read_image(path)
    assert read_image(path, axes=axes).shape == shape


def test_appended_planes_are_a_stack(tmp_path):
    for plane in noise(3, 5, 6):
        write_tiff(tmp_path / "a.tif", plane, append=True)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").data, noise(3, 5, 6))


def test_a_stray_zeiss_tag_and_a_palette_change_no_value(tmp_path):
    array = noise(5, 6, dtype="uint8")
    tag = (34412, "B", 512, b"\x4c\x49\x00\x04\x00\x02\x00\x00" + bytes(504), True)
    path = write_tiff(tmp_path / "a.tif", array, photometric="palette", colormap=noise(3, 256), extratags=[tag])
    np.testing.assert_array_equal(read_image(path).data, array)


@pytest.mark.parametrize(("name", "dtype"), [("a.png", "uint8"), ("a.PNG", "uint16"), ("a.tif", "uint8")])
@pytest.mark.parametrize("samples", [3, 4])
def test_color_keeps_its_depth(tmp_path, name, dtype, samples):
    array = noise(5, 6, samples, dtype=dtype)
    array[..., 3:] = np.iinfo(dtype).max
    imagecodecs.imwrite(tmp_path / name, array) if "tif" not in name else write_tiff(
        tmp_path / name, array, photometric="rgb"
    )
    image = read_image(tmp_path / name)
    assert (image.axes, image.rgb, image.spacing) == ("yxc", True, None)
    np.testing.assert_array_equal(image.data, array[..., :3], strict=True)


def test_jpeg_compressed_tiff(tmp_path):
    path = write_tiff(
        tmp_path / "a.tif", noise(40, 40, 3, dtype="uint8"), photometric="rgb", compression="jpeg", tile=(16, 16)
    )
    assert read_image(path).rgb
    np.testing.assert_array_equal(read_image(path).data, tifffile.imread(path))


@pytest.mark.parametrize(
    ("palette", "expected"),
    [
        ([(0, value, 0) for value in range(256)], [[0, 1]]),
        ([(200, 200, 200), (7, 7, 7)], [[200, 7]]),
        ([(9, 0, 0), (0, 0, 200)], [[[9, 0, 0], [0, 0, 200]]]),
    ],
)
def test_a_png_palette_is_a_look_up_table_or_the_colors(tmp_path, palette, expected):
    picture = PIL.Image.fromarray(np.array([[0, 1]], np.uint8))
    picture.putpalette(np.ravel(palette).tolist())
    picture.save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png").data.tolist() == expected


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_cut_off_pictures_are_refused(tmp_path, name):
    path = tmp_path / name
    PIL.Image.fromarray(noise(40, 50, dtype="uint8")).save(path)
    assert read_image(path).shape == (40, 50)
    whole = path.read_bytes()
    for length in range(0, len(whole) - 20, 97):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="damaged"):
            read_image(path)


def write_zarr(path, array, version, **options):
    group = zarr.create_group(str(path), zarr_format=2 if version == "0.4" else 3)
    datasets = []
    for level in (0, 1):
        group.create_array(f"s{level}", data=array[..., :: level + 1, :: level + 1], chunks=(1, 32, 32), **options)
        scale = {"type": "scale", "scale": [1, level + 1, level + 1]}
        shift = {"type": "translation", "translation": [0, 10, 20]}
        datasets.append({"path": f"s{level}", "coordinateTransformations": [scale, shift]})
    axes = [{"name": "c", "type": "channel"}] + [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    multiscale = {
        "axes": axes,
        "datasets": datasets,
        "coordinateTransformations": [{"type": "scale", "scale": [1, 2, 3]}],
    }
    metadata = {"multiscales": [multiscale], "omero": {"channels": [{"label": "DAPI"}, {"label": "GFP"}]}}
    group.attrs.update(metadata if version == "0.4" else {"ome": metadata | {"version": version}})
    return path


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr_at_a_level(tmp_path, version):
    array = noise(2, 40, 50)
    image = read_image(write_zarr(tmp_path / "a.ome.zarr", array, version), level=1)
    assert (image.axes, image.spacing, image.origin, image.unit) == ("cyx", (4, 6), (20, 60), "nm")
    assert image.channel_names == ("DAPI", "GFP")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(image.data))[1, 3:], array[1, 6::2, ::2])


@pytest.mark.filterwarnings("ignore:.*axis unit")
def test_ome_zarr_as_fiji_exports_it(tmp_path):
    path = write_zarr(tmp_path / "a.ome.zarr", noise(2, 4, 4), "0.4")
    attributes = json.loads((path / ".zattrs").read_text().replace("nanometer", "pixel"))
    attributes["multiscales"][0]["coordinateTransformations"] = []
    (path / ".zattrs").write_text(json.dumps(attributes))
    assert (read_image(path).spacing, read_image(path, level=1).spacing) == (None, (2, 2))


@pytest.mark.parametrize(
    ("version", "compressor"),
    [
        ("0.4", None),
        ("0.4", {"id": "gzip"}),
        ("0.4", {"id": "blosc", "cname": "lz4"}),
        ("0.5", {"name": "zstd", "configuration": {}}),
        ("0.5", {"name": "blosc", "configuration": {"cname": "zstd"}}),
    ],
)
@pytest.mark.parametrize("top", [4, 65535])
def test_a_cut_off_chunk_is_refused(tmp_path, version, compressor, top):
    path = write_zarr(tmp_path / "a.zarr", noise(2, 32, 32) % top, version, compressors=compressor)
    chunk = path / "s0" / ("0.0.0" if version == "0.4" else "c/0/0/0")
    whole = chunk.read_bytes()
    for length in (0, 10, len(whole) // 2, len(whole) - 1):
        chunk.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"a\.zarr is incomplete or damaged"):
            read_image(path).data[0]


def test_zarrs_that_are_no_usable_image(tmp_path):
    with pytest.raises(InputError, match=r"OME-Zarr 0\.9"):
        read_image(write_zarr(tmp_path / "new.zarr", noise(2, 4, 4), "0.9"))
    zarr.create_group(str(tmp_path / "plate.zarr"), attributes={"ome": {"plate": {}}})
    with pytest.raises(InputError, match="plate"):
        read_image(tmp_path / "plate.zarr")
    (tmp_path / "empty.zarr").mkdir()
    with pytest.raises(InputError, match="incomplete"):
        read_image(tmp_path / "empty.zarr")


def test_listing_a_folder(tmp_path):
    for name in ("b10.TIF", "b2.ome.tiff", "c [1].v2.Png", "._b10.TIF", "notes.txt"):
        (tmp_path / name).touch()
    for name in ("a.OME.zarr", "inner", "folder.tif"):
        (tmp_path / name).mkdir()
    assert list(map(stem, list_images([tmp_path, tmp_path / "b10.TIF"]))) == ["a", "b2", "b10", "c [1].v2"]
    assert list_images(tmp_path / "a.OME.zarr") == [tmp_path / "a.OME.zarr"]
    for name, message in (("inner", "no images"), ("absent", "does not exist")):
        with pytest.raises(InputError, match=message):
            list_images(tmp_path / name)


def test_reading_a_tiff_loads_no_heavy_library(tmp_path):
    path = write_tiff(tmp_path / "a.tif", noise(5, 6))
    code = f"import sys, napari_stochastic_watershed.io as io; io.read_image({str(path)!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"zarr", "dask", "yaozarrs", "scipy", "pandas", "numba", "h5py", "skimage.segmentation"} & set(loaded)
