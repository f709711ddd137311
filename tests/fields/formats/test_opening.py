import os
import subprocess
import sys
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from model_output import write
from numpy.testing import assert_array_equal

from seatrial import InputError
from seatrial.fields.formats.hdf5 import netcdf4, plain
from seatrial.fields.formats.opening import format_of, looks_like_output, open_container

FORMS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"]


@pytest.mark.parametrize("form", FORMS)
def test_netcdf_is_known_under_any_name(tmp_path, form):
    path = write(tmp_path / "history.csv", {"T": ("x", [1.0])}, form=form)
    assert format_of(path) == "netcdf"


@pytest.mark.parametrize("block", [512, 1024, 65536])
@pytest.mark.parametrize("storage", [{}, {"chunks": (2,)}, {"compression": "gzip"}])
def test_hdf5_may_follow_a_user_block(tmp_path, block, storage):
    with h5py.File(tmp_path / "out", "w", userblock_size=block) as file:
        file.create_dataset("T", data=np.arange(5.0), **storage)
    assert format_of(tmp_path / "out") == "netcdf"
    assert_array_equal(open_container(tmp_path / "out").load("T"), np.arange(5))


def test_a_header_may_be_put_before_a_finished_file(tmp_path):
    path = write(tmp_path / "a.nc", {"T": ("x", [1.0, 2])}, form="NETCDF4")
    path.write_bytes(b"made by us".ljust(1024) + path.read_bytes())
    assert_array_equal(open_container(path).span("T", 0, 2), [1, 2])


@pytest.mark.parametrize("bulletin", [b"", b"\x01\r\r\n123\r\r\nHTXA50 ECMF 010000\r\r\n"])
@pytest.mark.parametrize("edition", [b"\0\0\x40\x01", b"\0\0\0\x02"])
def test_grib_is_named(tmp_path, bulletin, edition):
    path = tmp_path / "forecast.nc"
    path.write_bytes(bulletin + b"GRIB" + edition + bytes(52) + b"7777")
    assert format_of(path) == "grib"
    with pytest.raises(InputError, match=r"GRIB.*Convert it to NetCDF"):
        open_container(path)


def test_other_things_have_no_format(tmp_path):
    xr.Dataset({"T": ("x", [1.0])}).to_zarr(tmp_path / "store", consolidated=False)
    assert format_of(tmp_path / "store") == "zarr"
    with tarfile.open(tmp_path / "runs.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
        archive.add(write(tmp_path / "a.nc", {"T": ("x", [1.0])}, form="NETCDF4"), "a.nc")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "empty").touch()
    (tmp_path / "table").write_text("GRIB_code,CDF\n1,2\n")
    for name in ("runs.tar", "pipe", "empty", "table", "absent", "."):
        assert format_of(tmp_path / name) is None
    with pytest.raises(InputError, match="pipe or a device"):
        open_container(tmp_path / "pipe")


def test_names_that_claim_to_be_output():
    assert all(looks_like_output(Path(name)) for name in ("a.nc", "A.NC4", "a.cdf", "a.nc.0001", "a.zarr"))
    assert not any(looks_like_output(Path(name)) for name in ("a.nc.md5", "a.ncl", "sync", "a.nc/log", "a.1"))


def test_a_worker_tells_formats_without_numpy():
    code = "import sys, seatrial.study.worker.judge; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("settings", [3, 300])
def test_one_global_attribute(tmp_path, form, settings):
    attributes = {f"config_{n}": "tile" for n in range(settings)}
    attributes |= {"DOMAIN_number": np.int32(3), "size": [4.0, 5.0], "grid": "C48"}
    container = open_container(write(tmp_path / "a.nc", {"T": ("time x", [[1.0]])}, attributes, form))
    assert (container.attribute("DOMAIN_number"), container.attribute("grid")) == (3, "C48")
    assert container.attribute("size").tolist() == [4, 5]
    assert container.attribute("tile") is container.attribute("DOMAIN") is None
    assert container.attributes().keys() == attributes.keys()
    assert container.unlimited == {"time"}


def test_times_and_markers_need_no_second_opening(tmp_path, monkeypatch):
    variables = {
        "Times": ("Time text", np.full((2, 19), b"0", "S1")),
        "XTIME": ("Time", [0.0, 60]),
        "when": ("Time", [1.0, 2], {"units": "days since 2000-01-01", "climatology": "seasons"}),
        "seasons": ("Time two", [[0.0, 1], [1, 2]]),
        "x": ("x", [1.0, 2, 3]),
        "T": ("Time x", np.ones((2, 3)), {"coordinates": "XTIME"}),
    }
    container = open_container(write(tmp_path / "a.nc", variables, {"GRID_ID": 2}, "NETCDF4"))
    for module, name in ((netcdf4, "mapped"), (plain, "opened")):
        monkeypatch.delattr(module, name)
    assert (container.attribute("GRID_ID"), container.attribute("tile")) == (2, None)
    for name in variables.keys() - {"T"}:
        assert_array_equal(container.load(name), variables[name][1])
