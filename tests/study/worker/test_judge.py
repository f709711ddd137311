import numpy as np
import pytest
import xarray as xr

from seatrial.study.ledger.records import Order
from seatrial.study.worker.judge import judge


def verdict(folder, exit_status=0, *, stderr="", **fields):
    (folder / "stderr.log").write_text(stderr)
    return judge(Order(1, "token", str(folder), ["model"], **fields), exit_status).status


@pytest.mark.parametrize(
    ("pattern", "line", "status"),
    [
        ("ERROR", "relative error 1e-9", "succeeded"),
        ("(?i)error", "relative error 1e-9", "crashed"),
        ("^FATAL", "step 1\nFATAL: negative depth", "crashed"),
        ("^FATAL", "nothing FATAL", "succeeded"),
        ("*** ABORT", " *** ABORT ***", "crashed"),
        ("ERROR (solver)", "ERROR (solver): no convergence", "crashed"),
        ("[ERROR]", "END OF RUN", "succeeded"),
        ("[ERROR]", "[ERROR] negative depth", "crashed"),
        ("[Ee]rror|NaN", "Error", "crashed"),
        ("ERROR|", "all is well", "succeeded"),
    ],
)
def test_error_patterns_match_as_they_were_meant(tmp_path, pattern, line, status):
    assert verdict(tmp_path, stderr=line, error_patterns=[pattern]) == status


@pytest.mark.parametrize(("value", "status"), [(1.0, "succeeded"), (np.nan, "crashed"), (np.inf, "crashed")])
def test_numpy_outputs(tmp_path, value, status):
    np.save(tmp_path / "a.npy", [0, value])
    np.savez(tmp_path / "a.npz", n=[1], t=[0, value])
    assert verdict(tmp_path, outputs=["a.npy"]) == verdict(tmp_path, outputs=["a.npz"]) == status


@pytest.mark.parametrize("name", ["wrfout_d01", "ocean.NC.0001", "store"])
@pytest.mark.parametrize(("value", "status"), [(1.0, "succeeded"), (np.inf, "crashed")])
def test_output_in_a_folder_is_known_by_its_content(tmp_path, name, value, status):
    (tmp_path / "out/day1").mkdir(parents=True)
    (tmp_path / "out/day1/notes").write_text("nan")
    tree = xr.DataTree.from_dict({"ocean": xr.Dataset({"t": ("x", [0, value])})})
    if name == "store":
        tree.to_zarr(tmp_path / "out/day1" / name, consolidated=False)
    else:
        tree.to_netcdf(tmp_path / "out/day1" / name)
    assert verdict(tmp_path, outputs=["out"]) == status


@pytest.mark.parametrize(
    ("exit_status", "stderr", "status"),
    [
        (1, "srun: error: Unable to create step for job 7: Memory required by task", "not_launched"),
        (127, "./a: error while loading shared libraries: libnetcdf.so.19", "not_launched"),
        (1, "srun: error: Node failure on nid0012", "lost"),
        (1, "write: No space left on device", "lost"),
        (1, "srun: error: nid0012: task 3: Out Of Memory", "out_of_memory"),
        (139, "srun: error: nid0012: task 3: Segmentation fault", "crashed"),
        (1, "root not found", "crashed"),
    ],
)
def test_faults_that_are_not_the_models(tmp_path, exit_status, stderr, status):
    assert verdict(tmp_path, exit_status, stderr=stderr) == status


@pytest.mark.parametrize(("ocean", "status"), [(1.0, "succeeded"), (np.nan, "crashed")])
def test_xarrays_nan_is_land_unless_nothing_else_is_left(tmp_path, ocean, status):
    xr.Dataset({"t": ("x", [np.nan, ocean])}).to_netcdf(tmp_path / "h.nc")
    assert verdict(tmp_path, outputs=["h.nc"]) == status
