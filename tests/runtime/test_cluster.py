"""The same answers from a Dask cluster of local processes."""

import pickle
import threading
import time

import numpy as np
import psutil
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from model_output import opened

import seatrial
from seatrial.equivalence.scan import blocks, sharing
from seatrial.fields.formats.hdf5 import filters


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster, Client(cluster) as connected:
        yield connected


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 60_000)
    for seed, name in enumerate(("control.nc", "test.nc")):
        values = np.random.default_rng(seed).normal(size=(12, 4, 6000)) + 0.005 * seed
        xr.Dataset({"f": (("member", "z", "cell"), values)}).to_netcdf(tmp_path / name)
    return tmp_path / "control.nc", tmp_path / "test.nc"


@pytest.mark.slow
def test_a_cluster_gives_the_same_results(client, files, cli):
    address = client.scheduler.address
    assert (
        cli("compare", *files, "--json", "--scheduler", address).json == cli("compare", *files, "--json").json
    )
    options = {"trials": 3, "levels": 0}
    assert (
        seatrial.calibrate(files[0], scheduler=client, **options).to_json()
        == seatrial.calibrate(files[0], **options).to_json()
    )


@pytest.mark.slow
def test_each_compressed_chunk_is_unpacked_about_once(client, tmp_path, monkeypatch):
    def count_unpacking():
        decompress, filters.unpacked = filters.CODECS[1], []
        filters.CODECS[1] = lambda *given: filters.unpacked.append(1) or decompress(*given)

    # Blocks far smaller than a chunk, and not in step with them.
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 900_000)
    members, levels = 12, 20
    for seed, name in enumerate(("control.nc", "test.nc")):
        values = np.random.default_rng(seed).normal(size=(members, levels, 23_000)).astype("f4")
        encoding = {"f": {"zlib": True, "complevel": 1, "chunksizes": (1, 1, 23_000)}}
        xr.Dataset({"f": (("member", "z", "cell"), values)}).to_netcdf(tmp_path / name, encoding=encoding)
    client.run(count_unpacking)
    seatrial.compare(tmp_path / "control.nc", tmp_path / "test.nc", scheduler=client, permutations=99)
    counts = client.run(lambda: len(filters.unpacked)).values()
    sides = opened(tmp_path / "control.nc", tmp_path / "test.nc")
    assert len(sharing.share_out(sides)[0].runs["f"]) > 1
    assert 1 <= sum(counts) / (2 * members * levels) < 1.15


@pytest.mark.slow
def test_a_worker_killed_midway_changes_nothing(client, files):
    def tasks_done(dask_worker):
        return dask_worker.state.executed_count

    address, process = next(iter(client.run(lambda: psutil.Process().pid).items()))
    before = client.run(tasks_done)[address]
    finished, killed_midway = threading.Event(), threading.Event()

    def kill():
        while client.run(tasks_done)[address] < before + 5 and not finished.is_set():
            time.sleep(0.005)
        if not finished.is_set():
            psutil.Process(process).kill()
            killed_midway.set()

    killer = threading.Thread(target=kill)
    killer.start()
    try:
        result = seatrial.compare(*files, scheduler=client)
    finally:
        finished.set()
        killer.join()
    assert killed_midway.is_set()
    assert pickle.loads(pickle.dumps(result)).to_json() == seatrial.compare(*files).to_json()
