"""However the work is shared out, the answer is the same."""

import os

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import seatrial
from benchmarks.model_files import Output
from seatrial.equivalence.scan import blocks, sharing
from seatrial.fields.reading import bands
from seatrial.runtime import processes

SHAPES = {
    "monthly": Output(members=4, files=3, variables=3, layered=1, columns=300),
    "hourly": Output(members=4, files=2, records=150, variables=2, layered=0, columns=40),
}


@pytest.fixture(scope="module", params=SHAPES)
def sides(request, tmp_path_factory):
    return SHAPES[request.param].write_pair(tmp_path_factory.mktemp("runs"))


def answers(sides, out):
    compared = seatrial.compare(*sides, permutations=99)
    seatrial.baseline(sides[0], out=out)
    (saved,) = out.glob("*.nc")
    texts = compared.to_json(), seatrial.growth(sides[0]).to_json()
    return texts, compared.cells, xr.load_dataset(saved)


@pytest.mark.parametrize("way", ["processes", "threads", "threads that share bands"])
def test_results_do_not_depend_on_the_cores(sides, tmp_path, monkeypatch, way):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 100_000)
    if way == "threads that share bands":
        monkeypatch.setattr(sharing, "_JOINT_BYTES", 0)
        monkeypatch.setattr(bands, "MEMORY_BYTES", 0)
    monkeypatch.setenv("SEATRIAL_THREADS", "1")
    texts, *datasets = answers(sides, tmp_path / "one")

    forks, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: forks.append(1) or fork())
    monkeypatch.setenv("SEATRIAL_THREADS", "3")
    monkeypatch.setattr(processes, "_WORTH_A_FORK", 0)
    monkeypatch.setattr(processes, "can_fork", lambda: way == "processes")
    shared_texts, *shared = answers(sides, tmp_path / "three")
    assert bool(forks) == (way == "processes")
    assert shared_texts == texts
    for one, other in zip(shared, datasets, strict=True):
        xr.testing.assert_equal(one, other)


def test_a_baseline_holds_each_members_mean(sides, tmp_path):
    seatrial.baseline(sides[0], out=tmp_path)
    saved = xr.load_dataset(next(tmp_path.glob("*.nc")))
    for member in range(4):
        files = [xr.load_dataset(path, decode_times=False) for path in sides[0].glob(f"*_000{member + 1}.*")]
        run = xr.concat([file[["V000", "time_bnds"]] for file in files], "time")
        lengths = np.diff(run.time_bnds.values)[:, 0]
        assert_allclose(saved.V000[member], np.average(run.V000, axis=0, weights=lengths), rtol=1e-12)


def test_a_field_may_be_named_like_anothers_history(tmp_path):
    values = np.random.default_rng(0).normal(size=(2, 5, 3, 20))
    runs = xr.Dataset(
        {"T": (("member", "time", "x"), values[0]), "T_history": (("member", "time", "x"), values[1])}
    )
    seatrial.baseline(runs, out=tmp_path)
    assert seatrial.compare(tmp_path, runs).findings.identical
    assert_array_equal(sorted(seatrial.compare(tmp_path, runs).variables), ["T", "T_history"])
