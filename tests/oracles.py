"""Random small scenes, and slow, literal definitions to compare with."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from hypothesis import strategies as st
from scipy import ndimage

import napari_stochastic_watershed as sw


@dataclass
class Scene:
    relief: np.ndarray
    mask: np.ndarray
    connectivity: int
    seed: int

    def build(self, **options):
        return sw.build_hierarchy(self.relief, mask=self.mask, connectivity=self.connectivity, **options)

    @property
    def structure(self):
        return ndimage.generate_binary_structure(self.relief.ndim, self.connectivity)

    def markers(self, count=5):
        rng = np.random.default_rng(self.seed)
        markers = np.zeros(self.relief.shape, int)
        markers.flat[rng.integers(0, markers.size, count)] = rng.choice([-1, 1, 2, 3, 40], count)
        return markers * self.mask


@st.composite
def scenes(draw, levels=(2, 4, 12, 10**6), largest=(16, 7)):
    """2D and 3D reliefs with ties, plateaus and masks."""
    ndim = draw(st.sampled_from([2, 3]))
    seed = draw(st.integers(0, 2**30))
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, largest[ndim - 2] + 1, ndim))
    relief = ndimage.gaussian_filter(rng.random(shape), draw(st.sampled_from([0, 0, 1])))
    relief = np.floor((relief - relief.min()) / (np.ptp(relief) + 1e-9) * draw(st.sampled_from(levels)))
    mask = rng.random(shape) < draw(st.sampled_from([1.0, 0.9, 0.6]))
    mask.flat[0] = True
    return Scene(relief.astype(np.float32), mask, draw(st.integers(1, ndim)), seed)


def neighbors(scene, pixel):
    for move in product((-1, 0, 1), repeat=len(pixel)):
        other = tuple(np.add(pixel, move))
        inside = all(0 <= at < length for at, length in zip(other, scene.relief.shape, strict=True))
        if inside and 0 < np.abs(move).sum() <= scene.connectivity and scene.mask[other]:
            yield other


def literal_basins(scene):
    relief, pixels = scene.relief, [tuple(pixel) for pixel in np.argwhere(scene.mask)]
    near = {pixel: list(neighbors(scene, pixel)) for pixel in pixels}
    lowest = {pixel: min([pixel, *near[pixel]], key=relief.__getitem__) for pixel in pixels}
    follows = {pixel: to for pixel, to in lowest.items() if to != pixel}
    while reached := {
        pixel: ways[0]
        for pixel in pixels
        if pixel not in follows and (ways := [q for q in near[pixel] if q in follows and relief[q] == relief[pixel]])
    }:
        follows |= reached
    minima = scene.mask.copy()
    for pixel in follows:
        minima[pixel] = False
    basins = ndimage.label(minima, scene.structure)[0]
    for pixel in pixels:
        end = pixel
        while end in follows:
            end = follows[end]
        basins[pixel] = basins[end]
    return basins


def literal_borders(scene, basins):
    """For each pair of adjacent basins, the higher value of each pixel pair across their border."""
    borders, low = {}, scene.relief[scene.mask].min()
    for pixel in map(tuple, np.argwhere(scene.mask)):
        for other in neighbors(scene, pixel):
            if basins[pixel] < basins[other]:
                height = float(max(scene.relief[pixel], scene.relief[other])) - float(low)
                borders.setdefault((int(basins[pixel]), int(basins[other])), []).append(height)
    return borders


def sides(hierarchy):
    """For each edge in order, the two regions that it joins, as boolean images."""
    regions = hierarchy.basins.copy()
    owner = np.arange(regions.max() + 1)
    for a, b in hierarchy.edges:
        yield owner[regions] == owner[a], owner[regions] == owner[b]
        owner[owner == owner[b]] = owner[a]


def by_edge(hierarchy, values=None):
    values = hierarchy.weights if values is None else values
    return {tuple(sorted(edge)): value for edge, value in zip(hierarchy.edges.tolist(), values, strict=True)}


def merge_levels(count, weighted_edges):
    """The least, over all paths between two basins, of the largest weight on the path."""
    levels = np.full((count + 1, count + 1), np.inf)
    np.fill_diagonal(levels, 0)
    for (a, b), weight in weighted_edges.items():
        levels[a, b] = levels[b, a] = min(weight, levels[a, b])
    for via in range(count + 1):
        levels = np.minimum(levels, np.maximum(levels[:, via, None], levels[via]))
    return levels


def levels_of(hierarchy):
    return merge_levels(hierarchy.basins.max(), by_edge(hierarchy))


def refines(fine, coarse):
    return len(set(zip(fine.flat, coarse.flat, strict=True))) == len(np.unique(fine))


def same_partition(first, second):
    return refines(first, second) and refines(second, first)
