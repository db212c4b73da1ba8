"""From layers to arrays and back, without a window."""

import dask.array
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from napari.layers import Image, Labels
from skimage.segmentation import find_boundaries

import napari_stochastic_watershed as sw
from napari_stochastic_watershed.plugin.layers.colors import Palette, neighbors_at_any_level, touching_basins
from napari_stochastic_watershed.plugin.layers.image import LayerChoice, LayerImage
from napari_stochastic_watershed.plugin.layers.inputs import LayerInput, PointLabels
from napari_stochastic_watershed.plugin.layers.outlines import Outlines
from napari_stochastic_watershed.plugin.layers.roles import guess_roles
from napari_stochastic_watershed.plugin.model.channels import first_choice
from napari_stochastic_watershed.plugin.model.levels import Levels

SKEWED = {
    "scale": (2, 0.5),
    "translate": (7, -3),
    "rotate": 25,
    "shear": [0.3],
    "affine": [[0.9, 0.2, 11], [-0.1, 1.2, 5], [0, 0, 1]],
    "units": ("µm", "µm"),
}


def read(layer, roles, **options):
    return LayerImage(LayerChoice(layer, roles, (layer,), **options))


def result_layer(source):
    return Labels(np.zeros(source.shape, np.uint8), **source.placement.properties())


def marker_pixels(model, layer, source, frame=0):
    return LayerInput(model, layer, source).points(frame).points


def test_a_point_in_the_world_lands_on_its_pixel(model):
    image = model.add_image(np.zeros((9, 9)), scale=(2, 2), translate=(100, 100))
    assert marker_pixels(model, model.add_points([(114, 106)]), read(image, "yx")).tolist() == [[7, 3]]


def test_points_follow_any_transform_of_either_layer(model):
    image, pixels = model.add_image(np.zeros((9, 9)), **SKEWED), np.array([(1, 2), (8, 0), (4, 4), (0, 7), (3, 3)])
    points = model.add_points(ndim=2, scale=(3, 1), rotate=-40, translate=(1, 2), units=("µm", "µm"))
    points.data = [points.world_to_data(image.data_to_world(pixel)) for pixel in pixels]
    np.testing.assert_allclose(marker_pixels(model, points, read(image, "yx")), pixels, atol=1e-9)


def test_points_in_other_units_land_where_they_are_drawn(model):
    image = model.add_image(np.zeros((99, 99)), units=("µm", "µm"))
    points = model.add_points([(50_000, 20_000)], units=("nm", "nm"))
    np.testing.assert_allclose(marker_pixels(model, points, read(image, "yx")), [(50, 20)])
    model.add_image(np.zeros((2, 2)))  # one layer in pixels, and napari converts nothing
    np.testing.assert_allclose(marker_pixels(model, points, read(image, "yx")), [(50_000, 20_000)])


def test_markers_belong_to_their_time_point(model):
    source = read(model.add_image(np.zeros((3, 9, 9)), scale=(10, 1, 1)), "tyx")
    points = model.add_points([(0, 1, 1), (20, 2, 2), (20, 3, 3)])
    assert [len(marker_pixels(model, points, source, time)) for time in range(3)] == [1, 0, 2]
    assert marker_pixels(model, model.add_points([(4, 5)]), source, 2).tolist() == [[4, 5]]


def test_flat_points_on_a_volume_are_refused(model):
    source = read(model.add_image(np.zeros((3, 9, 9))), "zyx")
    with pytest.raises(sw.InputError, match="has 2 axes, and the image 3"):
        marker_pixels(model, model.add_points([(4, 5)]), source)


def test_labels_of_points_stay_as_others_come_and_go(model):
    points, labels = model.add_points([(0, 0), (1, 1), (2, 2)]), PointLabels()
    assert labels.of(points).tolist() == [1, 2, 3]
    points.data = [(0, 0), (2, 2)]
    assert labels.of(points).tolist() == [1, 3]
    points.data = [(5, 5), (2, 2)]
    assert labels.of(points).tolist() == [1, 3]
    points.add((7, 7))
    assert labels.of(points).tolist() == [1, 3, 4]
    points.features = {"label": [3.0, np.nan, -1.0]}
    assert labels.of(points).tolist() == [3, 5, -1]


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("box", [None, (slice(2, 6), slice(1, 5))])
def test_results_overlay_the_image(level, box):
    image = Image([np.zeros((16, 16)), np.zeros((8, 8))], multiscale=True, **SKEWED)
    source = read(image, "yx", level=level, box=box)
    result, corner = result_layer(source), np.array((2, 1) if box else (0, 0))
    assert source.shape == ((4, 4) if box else (16 >> level,) * 2)
    assert result.units == image.units
    for pixel in (0, 0), (3, 1):
        finest = (corner + pixel) * 2**level + level / 2
        np.testing.assert_allclose(result.data_to_world(pixel), image.data_to_world(finest))


@pytest.mark.parametrize(
    ("shape", "options", "roles", "labels"),
    [
        ((8, 8, 3), {"rgb": True}, "yx", (8, 8)),
        ((8, 8, 4), {"rgb": True}, "yx", (8, 8)),
        ((8, 8, 3), {"rgb": False}, "zyx", (8, 8, 3)),
        ((2, 8, 8), {}, "cyx", (8, 8)),
        ((1, 8, 8), {}, "zyx", (1, 8, 8)),
        ((5, 2, 8, 8), {}, "zcyx", (5, 1, 8, 8)),
    ],
)
def test_roles_decide_the_shape_of_labels(shape, options, roles, labels):
    source = read(Image(np.zeros(shape), **options), roles)
    assert source.shape == labels
    assert source.image.spatial_shape == source.spatial_shape
    assert source.image.channel_count == len(source.channel_names)


def test_labels_show_in_every_channel_and_the_right_plane(model):
    source = read(model.add_image(np.zeros((5, 4, 8, 8))), "zcyx")
    labels = model.add_layer(result_layer(source))
    labels.data[3] = 7
    for plane, channel in (3, 0), (3, 3), (2, 3):
        model.dims.current_step = plane, channel, 0, 0
        assert labels.get_value((plane, channel, 4, 4), world=True) == 7 * (plane == 3)


@pytest.mark.parametrize(
    ("shape", "options", "roles"),
    [
        ((9, 9), {}, "yx"),
        ((3, 9, 9), {}, "?yx"),
        ((40, 9, 9), {"scale": (4, 1, 1)}, "?yx"),
        ((40, 9, 9), {"scale": (4, 1, 1), "units": ("µm",) * 3}, "zyx"),
        ((40, 9, 9), {"units": ("s", "µm", "µm")}, "tyx"),
        ((1, 9, 9), {}, "zyx"),
        ((6, 2, 9, 9), {"axis_labels": ("Time", "C", "Y", "X")}, "tcyx"),
        ((6, 5, 9, 9), {"scale": (2, 2, 1, 1), "units": ("µm",) * 4}, "??yx"),
    ],
)
def test_only_labels_and_units_tell_the_roles(shape, options, roles):
    assert guess_roles(Image(np.zeros(shape), **options)) == roles


def test_spacing_is_in_one_unit():
    image = Image(np.zeros((4, 4, 4)), scale=(2, 100, -100), units=("µm", "nm", "nm"))
    source = read(image, "zyx")
    assert (source.image.spacing, source.image.unit) == ((2000, 100, 100), "nm")


@pytest.mark.parametrize("wrap", [np.asarray, np.flip, dask.array.from_array])
def test_channels_are_the_layers_that_napari_blends_into_one_picture(model, wrap):
    data = wrap(np.random.default_rng(0).random((3, 9, 9)))
    channels = model.add_image(data, channel_axis=0)
    first, second = model.add_image(data[0]), model.add_image(data[1])
    assert [first_choice(layer, model).channels for layer in channels] == [tuple(channels)] * 3
    assert [first_choice(layer, model).channels for layer in (first, second)] == [(first,), (second,)]


@given(st.integers(0, 2**32), st.sampled_from([(12, 9), (2, 12, 9)]))
def test_a_mask_counts_where_it_is_shown(seed, shape):
    from napari.components import ViewerModel

    rng, model = np.random.default_rng(seed), ViewerModel()
    source = read(model.add_image(np.zeros((2, 7, 8)), scale=(1, 2, 1.5)), rng.choice(["tyx", "zyx"]))
    scale, shift = (rng.uniform(0.7, 3, 2), rng.uniform(-4, 4, 2)) if seed % 3 else ((2, 1.5), (-2, 3 * (seed % 2)))
    lead = len(shape) - 2
    mask = model.add_labels(rng.integers(1, 99, shape), scale=[1] * lead + [*scale], translate=[0] * lead + [*shift])
    shown = np.zeros(source.shape, int)
    for pixel in np.ndindex(source.shape):
        at = np.floor(np.add(mask.world_to_data(np.multiply(pixel, (1, 2, 1.5))[-mask.ndim :]), 0.5)).astype(int)
        shown[pixel] = mask.data[tuple(at)] if np.all((at >= 0) & (at < shape)) else 0
    frames = [LayerInput(model, mask, source)(frame) for frame in range(source.frame_count)]
    assert np.array_equal(np.reshape(frames, source.shape), shown)


def test_only_the_frame_of_a_lazy_layer_is_read():
    planes = []

    def plane(block, block_id=None):
        planes.append(block_id[0])
        return block + block_id[0]

    data = dask.array.zeros((9, 8, 8), chunks=(1, 8, 8)).map_blocks(plane, meta=np.empty((0, 0, 0)))
    source = read(Image(data, contrast_limits=(0, 9)), "tyx")
    planes.clear()
    assert (np.asarray(source.image.at("t", 5).data) == 5).all()
    assert planes == [5]


@given(st.integers(0, 2**32), st.sampled_from([(24, 24), (7, 8, 9)]))
def test_neighbors_differ_in_color_at_every_level(seed, shape):
    hierarchy = sw.build_hierarchy(np.random.default_rng(seed).random(shape)).reevaluate(sw.Germs(count=20))
    palette = Palette()
    palette.tell_apart(neighbors_at_any_level(hierarchy, touching_basins(hierarchy)), hierarchy.max_regions)
    for regions in 5, 17, 30, hierarchy.max_regions:
        labels = hierarchy.cut(regions=regions)
        colors = palette.colormap().map(labels)
        for axis in range(labels.ndim):
            assert np.array_equal(np.diff(labels, axis=axis) != 0, np.diff(colors, axis=axis).any(axis=-1))


def test_contours_are_whole_at_every_zoom():
    labels = np.kron(np.arange(1, 17).reshape(4, 4), np.ones((300, 300), np.uint16))
    pyramid = Outlines(labels).pyramid(read(Image(labels), "yx"))
    assert len(pyramid) == 4
    for number, level in enumerate(pyramid):
        lines, thinned = np.asarray(level) > 0, labels[:: 2**number, :: 2**number]
        assert lines.all(axis=0).sum() == lines.all(axis=1).sum() == 3
        assert not (lines & ~find_boundaries(thinned)).any()
        assert np.array_equal(level[75:120, 38:99], np.asarray(level)[75:120, 38:99])


def test_a_round_strength_gives_the_wanted_count():
    hierarchy = sw.build_hierarchy(np.random.default_rng(0).random((30, 30))).reevaluate(sw.Germs(count=5))
    levels, counts = Levels(hierarchy, by_count=True), range(1, hierarchy.max_regions + 1)
    reached = [hierarchy.regions_at(levels.strength(count)) for count in counts]
    assert reached == [hierarchy.regions_at(hierarchy.strength_at(count)) for count in counts]
    assert reached[:30] == list(counts[:30])
    assert [levels.regions(levels.share(count)) for count in counts] == list(counts)
