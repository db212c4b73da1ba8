import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from napari_stochastic_watershed import InputError, Notice
from napari_stochastic_watershed.core.feedback import collecting_notices
from napari_stochastic_watershed.core.tiles.lazy import LazyArray
from napari_stochastic_watershed.io import Image, find_markers, read_markers, write_labels


def like(shape, axes, **calibration):
    return Image(np.broadcast_to(0, shape), axes, **calibration)


PLANE, STACK, MOVIE = like((2000, 2000), "yx"), like((5, 50, 60), "zyx"), like((5, 50, 60), "tyx")
CALIBRATED = like((100, 100), "yx", spacing=(0.2, 0.2), unit="µm")


@pytest.fixture
def points(tmp_path):
    def read(text, image=PLANE, time=0):
        (tmp_path / "m.csv").write_bytes(text.encode())
        markers = read_markers(tmp_path / "m.csv", image).at(time)
        return markers.points.tolist(), markers.labels.tolist()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "index,axis-0,axis-1,label\n0.0,3.25,20.0,7.0\n1.0,1400.5,8,-1.0\n",
        "\ufeffIndex;Axis-0;AXIS-1;Label\r\n0;3,25;20;7\r\n;;;\r\n1;1.400,5;8;background\r\n\r\n",
        'sep=,\nMy points, day 2\n\nlabel , axis-1 , axis-0,\n7, 20, "3,25",\n-1, 8, "1,400.5",',
        "axis-0\taxis-1\tlabel\r3.25\t2e1\t7\raxis-0\taxis-1\tlabel\r# more\r1 400.5\t8\t−1",
        "index,axis-0,axis-1,label\n#1,3.25,20,7\n#DIV/0!,1400.5,8,-1\nTotal,1403.75,28,6\n",
        " ,Area,X,Y,Label\n1,9,20.5,3.75,7\n2,9,8.5,1401,-1\n",
        " ,Area,X,Y,Label\n1,0,20,3.25,7\n2,0,8,1400.5,-1\n",
        "X Y positions\nXM   YM  label\n20.5 3.75 7\n8.5 1401 -1\n",
    ],
)
def test_one_table_saved_in_many_ways(points, text):
    assert points(text) == ([[3.25, 20], [1400.5, 8]], [7, -1])


def test_fijis_titles_and_summary_are_no_markers(points):
    summary = "".join(f"3,{name},5.5,5.5\n" for name in ("Mean", "SD", "Min", "Max"))
    assert points(" ,Label,X,Y\n1,cells.tif,7,3\n2,cells.tif,8,4\n" + summary) == ([[3, 7], [4, 8]], [1, 2])


def test_rows_with_empty_cells_are_skipped_with_a_notice(points):
    with pytest.warns(Notice, match=r"1 row.*line\(s\) 3"):
        assert points(" ;Mean;X;Y\n1;;7;3\n2;5;;\n3;5;8;4\n")[0] == [[3, 7], [4, 8]]


@pytest.mark.parametrize(
    ("text", "image", "time", "expected"),
    [
        ("X,Y,Slice\n7,3,2", STACK, 0, [[1, 3, 7]]),
        ("X,Y,Slice\n7,3,2\n8,4,1", MOVIE, 1, [[3, 7]]),
        ("X,Y,Slice\n7,3,2", MOVIE, 0, []),
        ("X,Y,Ch,Slice,Frame\n7,3,1,4,2\n1,1,1,1,1", like((2, 4, 2, 9, 9), "tzcyx"), 1, [[3, 3, 7]]),
        ("t,z,y,x\n1,3,3,7", like((2, 4, 9, 9), "tzyx"), 1, [[3, 3, 7]]),
        ("axis-0,axis-1,axis-2,sigma\n2.0,3,7,10\n0,1,1,10", MOVIE, 2, [[3, 7]]),
        ("axis-0,axis-1,axis-2\n1,3,7", like((2, 9, 9), "cyx"), 0, [[3, 7]]),
        ("axis-0,axis-1\n3,7", like((1, 1, 9, 9), "tzyx"), 0, [[0, 3, 7]]),
        ("axis-0,axis-1\n3,7", CALIBRATED, 0, [[3, 7]]),
        ("Area,X,Y\n1,1.500,0.700", CALIBRATED, 0, [[3, 7]]),
        (" ,X,Y\n1,1.400,0.600", CALIBRATED, 0, [[3, 7]]),
        ("X,Y\n70,30", CALIBRATED, 0, [[30, 70]]),
        (" ,X,Y\n1,7,3", like((99, 99), "yx", spacing=(1.3, 1.3), unit="µm"), 0, [[3, 7]]),
        ("x,y\n7.25,3.5", PLANE, 0, [[3.5, 7.25]]),
        ("X (px),Y\n7,3", CALIBRATED, 0, [[3, 7]]),
        ("X [nm],Y [nm]\n1400,600", CALIBRATED, 0, [[3, 7]]),
        ("X,Y\n11.4,0.6", like((9, 9), "yx", spacing=(0.2, 0.2), origin=(0, 10), unit="µm"), 0, [[3, 7]]),
    ],
)
def test_positions_in_stacks_and_calibrated_images(points, text, image, time, expected):
    np.testing.assert_allclose(points(text, image, time)[0], expected)


@pytest.mark.parametrize(
    ("text", "image", "message"),
    [
        ("index,shape-type,vertex-index,axis-0,axis-1\n0,polygon,0,1,2", PLANE, "shapes, not points"),
        ("7,3\n8,4", PLANE, "no header"),
        ("X,Y\n", PLANE, "no point"),
        ("X,Y\n1,2\n\n3,four", PLANE, "line 4: y is 'four'"),
        ("X,Y\n1,2\n3,1e999", PLANE, "line 3"),
        ("X,Y\n1,5,2,5", PLANE, "line 2: there are 4 cells"),
        ('X,Y,note\n1,2,"open\n3,4,', PLANE, "line 2: a quotation mark"),
        ("X;Y\n865;3\n1.289;4", PLANE, "line 3.*thousands"),
        ("X;Y\n1,865;3\n1,289;4", PLANE, "line 2.*thousands"),
        ("X,Y\n1.5,1e308", CALIBRATED, "line 2.*no usable number"),
        ("X,Y,x\n1,2,3", PLANE, "several columns"),
        ("axis-0,axis-2\n1,2", PLANE, "each axis once"),
        ("axis-0,axis-1\n1,2", STACK, "2 coordinates"),
        ("X,Y\n1,2", STACK, "no Slice"),
        ("X,Y\n1,2", MOVIE, "no Frame"),
        ("X,Y,Slice\n1,2,3", PLANE, "several planes"),
        ("X,Y,Frame\n1,2,0", MOVIE, "counts from 1"),
        ("X,Y\n7,3", CALIBRATED, r"'X \(px\)' or 'X \(µm\)'"),
        ("X,Y\n7.5,3", like((2000, 2000), "yx", spacing=(2, 2)), "may be in pixels"),
        *[
            (text, like((99, 99), "yx", spacing=(1.3, 1.3), unit="µm"), "may be in pixels")
            for text in (
                "x,y,label\n7.5,3.1,1",
                "X,Y\n7,3",
                ",X,Y\n0,7.5,3.1",
                "area,x,y\n9,7.5,3.1",
                '"",x,y\n1,7.5,3',
            )
        ],
        ("X (um),Y\n7,3", PLANE, "--spacing"),
        *[
            (f"X,Y,label\n1,2,1\n3,4,{label}", PLANE, "line 3: the label")
            for label in ("0", "1.5", "-2", "", "a", "1e12")
        ],
    ],
)
def test_tables_that_cannot_be_used_say_why(points, text, image, message):
    with pytest.raises(InputError, match=message):
        points(text, image)


CELLS = st.sampled_from(
    ["", "1", "2", "0", "-1", "2.5", "2,5", "1,234", "1e308", "-1e308", "nan", "inf", '"', "#", "é", "\0"]
)
HEADINGS = st.sampled_from(["X", "Y", "Z", "X (nm)", "Slice", "Frame", "t", "Area", "label", "axis-2", " ", "("])


@given(
    st.sampled_from([["X", "Y"], ["axis-0", "axis-1"], []]),
    st.lists(HEADINGS, max_size=3),
    st.sampled_from(",;\t "),
    st.sampled_from([PLANE, STACK, MOVIE, CALIBRATED]),
    st.data(),
)
def test_any_table_gives_points_or_an_input_error(points, start, more, separator, image, data):
    width = len(start + more)
    rows = data.draw(
        st.lists(st.lists(CELLS, min_size=width, max_size=width) | st.lists(st.text(max_size=3)), max_size=3)
    )
    try:
        with collecting_notices():
            coordinates, labels = points("\n".join(map(separator.join, [start + more, *rows])), image)
    except InputError as error:
        assert "m.csv" in str(error)
    else:
        assert len(coordinates) == len(labels)
        assert np.isfinite(coordinates).all()
        assert all(label == -1 or label > 0 for label in labels)


def test_label_images_keep_labels_and_masks_become_boolean(tmp_path):
    labels = np.array([[0, 2, 0], [-1, 0, 70000]])
    tifffile.imwrite(tmp_path / "m.tif", labels.astype("float32"))
    markers = read_markers(tmp_path / "m.tif", like((1, 2, 3, 2), "zyxc")).at()
    np.testing.assert_array_equal(markers, labels[None].astype("int32"), strict=True)
    PIL.Image.fromarray(np.uint8(labels > 0) * 255).convert("P").save(tmp_path / "m.png")
    np.testing.assert_array_equal(read_markers(tmp_path / "m.png", like((2, 3), "yx")).at(), labels > 0, strict=True)
    picture = PIL.Image.fromarray(np.array([[0, 1, 2]], "uint8"))
    picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    picture.save(tmp_path / "m.png")
    assert read_markers(tmp_path / "m.png", like((1, 3), "yx")).at().tolist() == [[0, 1, 2]]


def test_label_images_by_time_point(tmp_path):
    labels = np.arange(2 * 2 * 4 * 5).reshape(2, 2, 4, 5)
    image = like(labels.shape, "ztyx")
    tifffile.imwrite(tmp_path / "m.tif", labels, photometric="minisblack")
    np.testing.assert_array_equal(read_markers(tmp_path / "m.tif", image).at(1), labels[:, 1])
    write_labels(tmp_path / "m.zarr", labels, image)
    lazy = read_markers(tmp_path / "m.zarr", image).at(1)
    assert isinstance(lazy, LazyArray)
    np.testing.assert_array_equal(lazy[:, 1:], labels[:, 1, 1:])


@pytest.mark.parametrize(
    ("values", "message"),
    [([[0.5, 1]], "not a label"), ([[-2, 1]], "not a label"), ([[np.nan, 1]], "not a label"), ([[1, 2, 3]], "shape")],
)
def test_images_that_are_no_markers(tmp_path, values, message):
    tifffile.imwrite(tmp_path / "m.tif", np.array(values))
    with pytest.raises(InputError, match=message):
        read_markers(tmp_path / "m.tif", like((1, 2), "yx")).at()


def test_a_folder_is_paired_by_stem(tmp_path):
    for name in ("a.tif", "a-markers.png", "B.CSV", "c.tif.csv", "d.csv", "d_markers.tif", "e1.csv"):
        (tmp_path / name).touch()
    found = [find_markers(tmp_path, image).name for image in (tmp_path / "a.tif", "b.ome.zarr", "c.tif")]
    assert found == ["a-markers.png", "B.CSV", "c.tif.csv"]
    assert find_markers(tmp_path / "d.csv", "e.tif") == tmp_path / "d.csv"
    for image, message in (("d.tif", "several"), ("e.tif", "no markers for e")):
        with pytest.raises(InputError, match=message):
            find_markers(tmp_path, image)
