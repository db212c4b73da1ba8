import multiprocessing
import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numba
import numpy as np
from distributed import LocalCluster
from scipy import ndimage
from typer.testing import CliRunner

import napari_stochastic_watershed as sw
from napari_stochastic_watershed import io
from napari_stochastic_watershed.blocks.cluster import Cluster
from napari_stochastic_watershed.cli import app
from napari_stochastic_watershed.core.levels import Regions
from napari_stochastic_watershed.core.sources import Input
from napari_stochastic_watershed.core.steps.germs import Germs


def dying(values, flag):
    """An array that kills the first worker to read its second layer of blocks. Local, so that it travels by value."""

    class Dying:
        shape, dtype = values.shape, values.dtype

        def __getitem__(self, index):
            if multiprocessing.parent_process() and index[0].start > 0 and not flag.exists():
                flag.touch()
                os._exit(1)
            return values[index]

    return Dying()


def test_cluster_survives_a_killed_worker(tmp_path):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).random((40, 40, 40)), 2)
    image = np.round((noise - noise.min()) / np.ptp(noise) * 12).astype(np.uint8)
    recipe = sw.Recipe(relief={"kind": "bright-membranes", "sigma": 0}, steps=[Germs(radius=2)])
    recipe = recipe.replace(object_size=10, mask=Input(name="mask"))
    mask = dying(image < 11, tmp_path / "killed")
    expected = recipe.run(image, inputs={"mask": image < 11})
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        blocks = sw.Blocks(side=20, scheduler=cluster.scheduler_address, scratch=tmp_path)
        labels = recipe.run(image, inputs={"mask": mask}, blocks=blocks).compute(scheduler="threads")
    assert (tmp_path / "killed").exists()
    np.testing.assert_array_equal(labels, expected)


def test_command_reads_and_writes_through_the_cluster(tmp_path):
    volume = (ndimage.gaussian_filter(np.random.default_rng(0).random((30, 40, 40)), 1.5) * 255).astype(np.uint8)
    io.write_labels(tmp_path / "v.ome.zarr", volume, io.Image(volume, "zyx"))
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        options = f"--preset bright-membranes --regions 9 --chunks 20 --table --scheduler {cluster.scheduler_address}"
        result = CliRunner().invoke(
            app, ["segment", str(tmp_path / "v.ome.zarr"), "-o", str(tmp_path), *options.split()]
        )
    assert result.exit_code == 0, result.output
    expected = sw.Recipe.preset("bright-membranes").replace(level=Regions(count=9)).run(volume)
    np.testing.assert_array_equal(io.read_image(tmp_path / "v_labels.ome.zarr").data[...], expected)


def test_threads_do_not_pickle_one_kernel_at_once(monkeypatch):
    def slowly(uuid4=uuid.uuid4):
        time.sleep(0.05)
        return uuid4()

    monkeypatch.setattr("numba.core.dispatcher.uuid", SimpleNamespace(uuid4=slowly))
    kernel = numba.njit(lambda: 0)
    options = {"n_workers": 1, "processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, ThreadPoolExecutor(3) as pool:
        clusters = [Cluster(cluster.scheduler_address) for _ in range(3)]
        assert list(pool.map(lambda own: own.map(lambda item: kernel and item, [7]), clusters)) == [[7]] * 3
        for each in clusters:
            each.client.close()
