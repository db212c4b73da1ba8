"""From a folder to its one table and its report."""

import csv
import html.parser
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from plugin.scenes import CENTERS, balls, disks
from typer.testing import CliRunner

from napari_stochastic_watershed import io
from napari_stochastic_watershed.cli import app
from napari_stochastic_watershed.io.channel_files import differing_tokens, group_files


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()


def run(options="--preset nuclei", code=0, command="segment"):
    result = CliRunner().invoke(app, f"{command} in --output out --table {options}".split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def rows(name):
    return list(csv.DictReader(Path("out", name).read_text("utf-8-sig").splitlines()))


def test_channel_files_are_one_image_and_an_incomplete_group_is_reported():
    for name in "a_Field1", "b_Field1":
        tifffile.imwrite(f"in/{name}_D.tif", balls((84, 116), CENTERS[3:], 6))
        tifffile.imwrite(f"in/{name}_f.TIF", balls((84, 116), CENTERS[3:], 16))
    tifffile.imwrite("in/c_D.tif", disks())
    output = run("--preset cells --channel-files _D,_F --channel F --nuclei D", code=1)
    assert "c_D.tif has no partner with _F" in output
    cells, nuclei = (tifffile.imread(f"out/a_Field1_{kind}.tif") for kind in ("labels", "nuclei"))
    assert np.array_equal(cells[nuclei > 0], nuclei[nuclei > 0])
    assert [(row["image"], row["objects"], row["status"]) for row in rows("images.csv")] == [
        ("a_Field1", "3", "done"),
        ("b_Field1", "3", "done"),
        ("c", "", "failed"),
    ]
    assert all(float(row["nucleus_mean_D"]) > 2 * float(row["cytoplasm_mean_D"]) for row in rows("objects.csv"))


@pytest.mark.parametrize(
    ("names", "tokens"),
    [
        (["A01_D03f00d0", "A01_D03f00d1", "A01_D03f00d2"], ("d0", "d1", "d2")),
        (["a_GFP", "a_RFP"], ("_GFP", "_RFP")),
        (["a_w1_s3", "a_w2_s3"], ("_w1", "_w2")),
        (["C1-cells", "C2-cells"], ("C1", "C2")),
        (["nuclei", "actin"], ()),
    ],
)
def test_the_tokens_are_found_from_one_image_s_files(names, tokens):
    assert differing_tokens(names) == tokens


@given(st.sets(st.text("dD01_", min_size=1, max_size=5).map(lambda name: f"x{name.lower()}"), min_size=1, max_size=4))
def test_a_token_elsewhere_in_a_name_confuses_nothing(names):
    groups = group_files([Path(f"{name}d{at}.tif") for name in names for at in range(2)], ("d0", "d1"))
    assert sorted([path.stem for path in own.files] for own in groups) == sorted(
        [f"{name}d0", f"{name}d1"] for name in names
    )


def test_expanded_nuclei_positives_and_dropped_objects():
    tifffile.imwrite("in/a.tif", disks())
    run("--preset cells --expand 3 --positive centroid_x>60 --drop centroid_y>40")
    (image,), cells = rows("images.csv"), rows("objects.csv")
    assert (image["objects"], image["positives"]) == ("3", "1")
    assert float(image["area"]) == np.count_nonzero(tifffile.imread("out/a_labels.tif"))
    alone = next(row for row in cells if row["positive"] == "1")
    assert float(alone["diameter"]) == pytest.approx(2 * np.sqrt(float(alone["nucleus_area"]) / np.pi) + 6, abs=1)


def test_one_table_in_one_unit_with_all_columns():
    for name, size, unit, channels in ("a", 0.5, "µm", ["dna", "gfp"]), ("b", 500, "nm", ["dna", "=rfp"]):
        sizes = {f"PhysicalSize{axis}{key}": value for axis in "XY" for key, value in (("", size), ("Unit", unit))}
        tifffile.imwrite(
            f"in/{name}.ome.tif", [disks()] * 2, metadata={"axes": "CYX", "Channel": {"Name": channels}, **sizes}
        )
    run("--preset nuclei --channel dna")
    table, images = rows("objects.csv"), rows("images.csv")
    assert {row["unit"] for row in table + images} == {"µm"}
    for first, second in [*zip(table[:6], table[6:], strict=True)]:
        for name in "area", "perimeter", "centroid_x", "mean_dna":
            assert float(first[name]) == pytest.approx(float(second[name]))
        assert (first["mean_=rfp"], second["mean_gfp"], second["label"]) == ("", "", first["label"])
    assert float(images[0]["area"]) == pytest.approx(float(images[1]["area"]))


def test_the_tables_are_whole_after_a_resume_and_an_edited_one_stays():
    for name in "abc":
        tifffile.imwrite(f"in/{name}.tif", disks())
    Path("in/d.tif").write_text("not yet copied")
    run(code=1)
    Path("out/.summaries/a.zip").write_bytes(b"cut short")
    Path("out/b_labels.tif").unlink()
    for kind in "objects.csv", "recipe.toml":
        Path(f"out/b_{kind}").unlink()
    tifffile.imwrite("in/d.tif", disks(CENTERS[:2]))
    Path("out/images.csv").write_text("my notes")
    assert "images_new.csv" in run()
    assert [row["file"] for row in rows("objects.csv")] == [
        f"{name}.tif" for name in "a" * 6 + "b" * 6 + "c" * 6 + "dd"
    ]
    assert Path("out/images.csv").read_text() == "my notes"
    assert {row["status"] for row in rows("images_new.csv")} == {"done"}


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.names, self.sources = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.names += [data] * (self.tags[-1:] == ["b"])


def test_the_report_shows_the_odd_images_first_and_keeps_names_as_text():
    for seed in range(6):
        tifffile.imwrite(f"in/{seed}.tif", balls((84, 116), CENTERS, 11, seed))
    tifffile.imwrite("in/=x&amp;'.tif", disks(CENTERS[:1]))
    Path("in/broken.tif").write_text("<script>")
    run(code=1)
    page = Page(Path("out/report.html").read_text("utf-8"))
    assert page.names[:2] == ["broken", "=x&amp;'"]
    assert "script" not in page.tags
    assert [source[:23] for source in page.sources] == ["data:image/jpeg;base64,"] * 7
    assert "'=x&amp;'.tif" in {row["file"] for row in rows("objects.csv")}


def test_named_color_classes_get_the_same_tables():
    for name, width in ("a", 10), ("b", 30):
        tifffile.imwrite(f"in/{name}.tif", np.where(np.indices((20, 40, 3))[1] < width, 30, 220).astype(np.uint8))
    run("--classes 2 --names tissue,glass", command="colors")
    assert [(row["name"], float(row["area"])) for row in rows("classes.csv")] == [
        ("tissue", 200),
        ("glass", 600),
        ("tissue", 600),
        ("glass", 200),
    ]
    assert [float(row["share_tissue"]) for row in rows("images.csv")] == [0.25, 0.75]


@given(st.lists(st.floats(width=64), min_size=1, max_size=5))
def test_numbers_are_written_exactly(values):
    io.write_table("out/t.csv", {"a": values, "b": range(len(values))})
    np.testing.assert_array_equal([float(row["a"] or "nan") for row in rows("t.csv")], values)
