"""Makers' formats on their real readers. No library writes LIF or ND2, so the least such files are built here."""

import math
import pickle
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import mrc
import numpy as np
import psutil
import pytest
from pylibCZIrw import czi

from napari_stochastic_watershed import InputError, Notice
from napari_stochastic_watershed.io import read_image
from napari_stochastic_watershed.io.images import open_stored


def noise(*shape, dtype="uint16"):
    return np.random.default_rng(0).integers(1, np.iinfo(dtype).max, shape, dtype)


def assert_holds(image, expected, folder):
    """Whole and in boxes, from several threads and after pickling, with no file left open."""
    np.testing.assert_array_equal(image.data, expected)
    copy, rows = pickle.loads(pickle.dumps(image.data)), [*range(len(expected))] * 5
    with ThreadPoolExecutor(6) as pool:
        np.testing.assert_array_equal(list(pool.map(lambda row: copy[row, ..., 1:], rows)), expected[rows][..., 1:])
    assert not [file for file in psutil.Process().open_files() if str(folder) in file.path]


@contextmanager
def czi_file(path, **metadata):
    with czi.create_czi(str(path)) as file:
        yield file
        file.write_metadata(**metadata)


def test_czi_stack(tmp_path):
    array, path = noise(2, 2, 3, 5, 6), tmp_path / "TGF-β.CZI"
    with czi_file(path, channel_names={0: "DAPI", 1: "GFP"}, scale_x=25e-8, scale_y=5e-7, scale_z=2e-6) as file:
        for index in np.ndindex(2, 2, 3):
            file.write(array[index], plane=dict(zip("TCZ", index, strict=True)))
    image = read_image(path)
    assert (image.axes, image.unit, image.channel_names) == ("tczyx", "µm", ("DAPI", "GFP"))
    assert image.spacing == pytest.approx((2, 0.5, 0.25))
    assert_holds(image, array, tmp_path)


def test_czi_in_color_without_a_pixel_size(tmp_path):
    array = noise(5, 6, 3, dtype="uint8")
    with czi_file(tmp_path / "a.czi") as file:
        file.write(array[..., ::-1])
    image = read_image(tmp_path / "a.czi")
    assert (image.axes, image.rgb, image.spacing) == ("yxc", True, None)
    assert_holds(image, array, tmp_path)


def test_czi_with_several_colored_channels(tmp_path):
    array = noise(2, 5, 6, 3, dtype="uint8")
    with czi_file(tmp_path / "a.czi", channel_names={0: "Bright", 1: "Pol", 2: "DAPI"}) as file:
        for channel, plane in enumerate([*array[..., ::-1], array[0, ..., 0]]):
            file.write(plane, plane={"C": channel})
    with pytest.warns(Notice, match="3 channels of 3 colors"):
        image = read_image(tmp_path / "a.czi")
    assert (image.axes, image.rgb, image.channel_names[2:4]) == ("cyx", False, ("Bright blue", "Pol red"))
    assert_holds(image, np.stack([*np.moveaxis(array, -1, 1).reshape(6, 5, 6), *[array[0, ..., 0]] * 3]), tmp_path)


def test_czi_scenes_are_series_and_their_tiles_are_stitched(tmp_path):
    array = noise(2, 5, 12)
    with czi_file(tmp_path / "a.czi") as file:
        for scene, left in np.ndindex(2, 2):
            file.write(array[scene, :, 6 * left :][:, :6], location=(6 * left - 40, 100 * scene), scene=scene)
    with pytest.warns(Notice, match="2 images"):
        assert open_stored(tmp_path / "a.czi").series_count == 2
    assert_holds(read_image(tmp_path / "a.czi", series=1), array[1], tmp_path)


def test_airyscan_detectors_are_summed(tmp_path):
    array, path = noise(4, 5, 6), tmp_path / "a.czi"
    with czi_file(path) as file:
        for detector, plane in enumerate(array):
            file.write(plane, plane={"Z": detector})
    path.write_bytes(path.read_bytes().replace(b"Z\0\0\0", b"H\0\0\0"))  # The writer knows no H.
    with pytest.warns(Notice, match="4 raw Airyscan detectors"):
        image = read_image(path)
    assert image.axes == "yx"
    assert_holds(image, array.sum(0), tmp_path)


LEICA_AXES = {"x": 1, "y": 2, "z": 3, "t": 4, "λ": 5, "m": 10}


def write_lif(path, *images):
    """Each image is (axes, array, the step of each axis that has one)."""
    elements, blocks = "", b""
    for number, (axes, array, steps) in enumerate(images):
        dimensions = "".join(
            f'<DimensionDescription DimID="{LEICA_AXES[axis]}" NumberOfElements="{length}" Unit="m" BitInc="0" '
            f'Origin="{5e-7 * (axis == "λ")}" Length="{steps.get(axis, 0) * (length - 1)}" BytesInc="{stride}"/>'
            for axis, length, stride in zip(axes, array.shape, array.strides, strict=True)
            if axis != "c"
        )
        starts = np.arange(array.shape[axes.index("c")]) * array.strides[axes.index("c")] if "c" in axes else [0]
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" NameOfMeasuredQuantity="" Min="0" '
            f'Max="1" Unit="" LUTName="{name}" IsLUTInverted="0" BytesInc="{start}" BitInc="0"/>'
            for name, start in zip(("Green", "Red"), starts, strict=False)
        )
        elements += (
            f'<Element Name="{number}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
            f"<Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{array.nbytes}" MemoryBlockID="{number}"/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 0x70, 16, 0x2A, array.nbytes, 0x2A, 1)
        blocks += str(number).encode("utf-16-le") + array.tobytes()
    xml = f'<LMSDataContainerHeader Version="2"><Element Name="a"><Children>{elements}</Children></Element>'
    xml += "</LMSDataContainerHeader>"
    path.write_bytes(struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le") + blocks)
    return path


def test_lif_tiles_are_series_and_wavelengths_are_channels(tmp_path):
    tiles, sweep, both = noise(2, 4, 3, 2, 5, 6), noise(3, 5, 6), noise(3, 2, 5, 6)
    steps = {"t": 8, "z": -6e-6, "y": 4e-6, "x": 4e-6, "λ": 1e-8}
    path = write_lif(tmp_path / "a.lif", ("tmzcyx", tiles, steps), ("λyx", sweep, steps), ("λcyx", both, steps))
    assert open_stored(path, series=0).series_count == 6
    image = read_image(path, series=2)
    assert (image.axes, image.channel_names, image.time_step) == ("tzcyx", ("Green", "Red"), 8)
    assert image.spacing == pytest.approx((6, 4, 4))
    assert_holds(image, tiles[:, 2], tmp_path)
    image = read_image(path, series=4)
    assert (image.axes, image.channel_names) == ("cyx", ("500 nm", "510 nm", "520 nm"))
    assert_holds(image, sweep, tmp_path)
    with pytest.warns(Notice, match="'500 nm Green' to '520 nm Red'"):
        assert_holds(read_image(path, series=5), both.reshape(6, 5, 6), tmp_path)


def nikon_xml(name, value):
    if isinstance(value, dict):
        return f'<{name} runtype="CLxListVariant">{"".join(nikon_xml(*item) for item in value.items())}</{name}>'
    kind = {bool: "bool", int: "lx_uint32", float: "double", str: "CLxStringW"}[type(value)]
    return f'<{name} runtype="{kind}" value="{str(value).lower() if kind == "bool" else value}"/>'


def write_nd2(path, array, loops, names, *, calibrated=True, stop=None):
    """The array's axes are those of the loops, then y, x and the components of all channels."""
    *counts, height, width, components = array.shape
    frames = array.reshape(math.prod(counts), -1)[:stop]
    experiment = {}
    for (kind, parameters), count in reversed(list(zip(loops, counts, strict=True))):
        inner = {"ppNextLevelEx": {"i0": experiment}} if experiment else {}
        experiment = {"eType": kind, "uLoopPars": {"uiCount": count, **parameters}, **inner}
    sizes = {"uiWidth": width, "uiHeight": height, "uiComp": components, "uiWidthBytes": 2 * width * components}
    plane = {"uiCompCount": components // len(names), "pFluorescentProbe": {"m_sName": "dye"}}
    planes = {f"a{n}": {"sDescription": name, **plane} for n, name in enumerate(names)}
    described = {
        "ImageAttributesLV!": {**sizes, "uiBpcInMemory": 16, "uiBpcSignificant": 16, "uiSequenceCount": len(frames)},
        "ImageMetadataSeqLV|0!": {
            "bCalibrated": calibrated,
            "dCalibration": 0.325,
            "sPicturePlanes": {"uiCount": len(names), "sPlaneNew": planes},
        },
        **({"ImageMetadataLV!": experiment} if loops else {}),
    }
    chunks = {name: f"<variant>{nikon_xml('no_name', value)}</variant>".encode() for name, value in described.items()}
    chunks |= {f"ImageDataSeq|{number}!": bytes(8) + frame.tobytes() for number, frame in enumerate(frames)}

    def chunk(name, data, room=4072):
        return struct.pack("<IIQ", 0x0ABECEDA, room, len(data)) + name.encode().ljust(room, b"\0") + data

    content, index = chunk("ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"), 32), b""
    for name, data in chunks.items():
        index += name.encode() + struct.pack("<QQ", len(content), len(data))
        content += chunk(name, data)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(content))
    path.write_bytes(content + chunk("ND2 FILEMAP SIGNATURE NAME 0001!", index))
    return path


TIME_LOOP = 1, {"dStart": 0.0, "dPeriod": 0.0, "dDuration": 9.0, "dAvgPeriodDiff": 500.16}
POSITION_LOOP = 2, {"Points": {f"i{n}": {"dPosX": 1.0, "dPosY": 1.0, "dPosZ": 1.0, "dPFSOffset": 0.0} for n in (0, 1)}}


def test_nd2_movie_at_two_positions(tmp_path):
    array = noise(3, 2, 5, 6, 2)
    path = write_nd2(tmp_path / "a.nd2", array, [TIME_LOOP, POSITION_LOOP], ["DAPI", "GFP"])
    assert open_stored(path, series=0).series_count == 2
    image = read_image(path, series=1)
    assert (image.axes, image.spacing, image.channel_names) == ("tcyx", (0.325, 0.325), ("DAPI", "GFP"))
    assert (image.time_step, image.time_unit) == (pytest.approx(0.50016), "s")
    assert_holds(image, np.moveaxis(array[:, 1], -1, 1), tmp_path)


def test_nd2_in_color_without_a_pixel_size(tmp_path):
    array = noise(5, 6, 3)
    image = read_image(write_nd2(tmp_path / "a.nd2", array[..., ::-1], [], ["Color"], calibrated=False))
    assert (image.axes, image.rgb, image.spacing) == ("yxc", True, None)
    assert_holds(image, array, tmp_path)


def test_nd2_that_was_stopped_early_says_so(tmp_path):
    with pytest.warns(Notice, match="after 2 of 3 planes"):
        read_image(write_nd2(tmp_path / "a.nd2", noise(3, 5, 6, 1), [TIME_LOOP], ["GFP"], stop=2))


@pytest.mark.parametrize("suffix", ["czi", "lif", "nd2"])
def test_a_cut_off_file_is_refused_unless_nothing_is_lost(tmp_path, suffix):
    array, path = noise(3, 20, 20), tmp_path / f"a.{suffix}"
    if suffix == "czi":
        with czi_file(path) as file:
            for time, plane in enumerate(array):
                file.write(plane, plane={"T": time})
    elif suffix == "lif":
        write_lif(path, ("tyx", array, {}))
    else:
        write_nd2(path, array[..., None], [TIME_LOOP], ["GFP"])
    whole = path.read_bytes()
    for length in range(0, len(whole), len(whole) // 20):
        path.write_bytes(whole[:length])
        try:
            np.testing.assert_array_equal(np.asarray(read_image(path).data), array)
        except InputError as error:
            assert "incomplete or damaged" in str(error)


def test_further_makers_go_through_bioio(tmp_path):
    array = noise(3, 5, 6)
    mrc.save(array, str(tmp_path / "a.dv"), zAxisOrder="z", metadata={"dx": 0.25, "dy": 0.5, "dz": 2})
    image = read_image(tmp_path / "a.dv")
    assert (image.axes, image.spacing) == ("zyx", (2, 0.5, 0.25))
    assert_holds(image, array, tmp_path)


@pytest.mark.parametrize(("name", "package"), [("a.nd2", "nd2"), ("a.dv", "bioio")])
def test_the_hint_for_a_missing_reader_suits_every_shell(tmp_path, monkeypatch, name, package):
    (tmp_path / name).touch()
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, "napari_stochastic_watershed.io.readers.nikon", raising=False)
    with pytest.raises(InputError, match=r'pip install "napari-stochastic-watershed\[bioio\]"'):
        read_image(tmp_path / name)
