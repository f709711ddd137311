"""A run that is judged by itself gets the verdict that ``compare`` gives it beside sound runs."""

import numpy as np
import pytest
import xarray as xr
from climates import climate

import seatrial
from seatrial.fields.health import find_blow_up, find_flaw

RECORD, ROW, COLUMN = np.ogrid[:12, :8, :12]
MEMBERS = 5


def everywhere(values, _):
    return values


def land(values, _):
    return np.where(COLUMN < 4, np.nan, values)


def tides(values, rng):
    return np.where(rng.normal(2, 1, values.shape) + 2 * np.sin(2 * RECORD) > COLUMN, np.nan, values)


def ice(cover):
    return lambda values, _: np.where(np.array(cover)[:, None, None] > COLUMN, values, np.nan)


def put(value, where):
    return lambda values: np.where(where, value, values)


SOUND = {
    "plain": everywhere,
    "land": land,
    "tides": tides,
    "seasonal ice": ice([8, 9, 9, 7, 4, 1, 0, 0, 1, 3, 5, 7]),
    "ice that is gone at the end": ice([5, 7, 9, 10, 10, 9, 7, 5, 3, 1, 0, 0]),
    "ice that only retreats": ice([11, 10, 9, 8, 7, 6, 5, 4, 3, 3, 2, 2]),
    "no flux at the start": lambda values, _: np.where(RECORD == 0, np.nan, values),
    "every third record": lambda values, _: np.where(RECORD % 3 == 1, values, np.nan),
    "rare gaps": lambda values, rng: np.where(rng.random(values.shape) < 0.01, np.nan, values),
    "large units": lambda values, _: values * 1e22,
    "spin-up": lambda values, _: values * 1e13 * (RECORD + 1e-12),
    "a marker of land": lambda values, _: np.where(COLUMN < 4, 1e20, values),
}
AFTER_THE_FIRST = put(np.nan, RECORD > 0)
BROKEN = {
    "NaN after the first record": (everywhere, AFTER_THE_FIRST),
    "the same beside land": (land, AFTER_THE_FIRST),
    "the last record": (land, put(np.nan, RECORD == 11)),
    "one record": (land, put(np.nan, RECORD == 5)),
    "half the grid": (land, put(np.nan, (RECORD > 5) & (ROW < 4))),
    "spreading": (everywhere, put(np.nan, abs(ROW - 4) + abs(COLUMN - 6) < RECORD - 5)),
    "spreading beside land": (land, put(np.nan, abs(ROW - 4) + abs(COLUMN - 6) < RECORD)),
    "tides that end": (tides, put(np.nan, RECORD > 8)),
    "every record": (everywhere, put(np.nan, RECORD >= 0)),
}
BROKEN_FLOATS = {
    "one Inf": (tides, put(-np.inf, (RECORD == 3) & (ROW == 2) & (COLUMN == 11))),
    "absurd at the end": (land, put(3e12, (RECORD > 9) & (COLUMN == 7))),
    "absurd after the first record": (land, put(1e30, (RECORD > 0) & (COLUMN == 7))),
    "runaway": (everywhere, lambda values: values * 100.0**RECORD),
    "never written": (land, put(9.969209968386869e36, RECORD > 7)),
}


def one_file(run, folder, **encoding):
    run.to_netcdf(folder / "h.nc", encoding={"tas": encoding})


def in_a_group(run, folder):
    xr.DataTree.from_dict({"air": run}).to_netcdf(folder / "h.nc")


def a_file_a_record(run, folder):
    for record in range(12):
        run.isel(time=[record]).to_netcdf(folder / f"h.{record + 1}.nc", format="NETCDF3_64BIT")


FORMS = {
    "xarray": one_file,
    "fill value": lambda run, folder: one_file(run, folder, _FillValue=-999.0),
    "packed": lambda run, folder: one_file(
        run, folder, dtype="i2", scale_factor=0.01, add_offset=280.0, _FillValue=-32768
    ),
    "group": in_a_group,
    "files": a_file_a_record,
    "zarr": lambda run, folder: run.to_zarr(folder / "h.zarr", consolidated=False),
}


def verdicts(tmp_path, form, mask, damage=None):
    """Whether the first test member has blown up: by itself, and for ``compare``."""
    for seed, side in enumerate(("control", "test")):
        runs, rng = climate(seed, MEMBERS), np.random.default_rng(seed)
        for member in range(MEMBERS):
            run = runs.isel(member=member)
            values = mask(run.tas.values, rng)
            values = damage(values) if damage and (side, member) == ("test", 0) else values
            (folder := tmp_path / side / f"run{member}").mkdir(parents=True)
            FORMS[form](run.assign(tas=run.tas.copy(data=values)), folder)
    compared = seatrial.compare(tmp_path / "control", tmp_path / "test").findings.blow_ups
    return bool(find_flaw(list((tmp_path / "test/run0").iterdir()))), bool(compared)


@pytest.mark.parametrize("name", SOUND)
def test_sound_output(tmp_path, name):
    assert verdicts(tmp_path, "xarray", SOUND[name]) == (False, False)


@pytest.mark.parametrize("name", BROKEN | BROKEN_FLOATS)
def test_broken_output(tmp_path, name):
    assert verdicts(tmp_path, "xarray", *(BROKEN | BROKEN_FLOATS)[name]) == (True, True)


@pytest.mark.parametrize("form", list(FORMS)[1:])
@pytest.mark.parametrize("name", [None, "the same beside land", "spreading"])
def test_every_form_of_output(tmp_path, form, name):
    case = BROKEN[name] if name else [SOUND["seasonal ice"]]
    assert verdicts(tmp_path, form, *case) == (bool(name), bool(name))


def test_the_reason_names_the_first_file_and_record(tmp_path):
    run = climate(0).isel(member=0)
    a_file_a_record(run.where(run.time < run.time[9]), tmp_path)
    flaw = find_flaw(list(tmp_path.iterdir()))
    assert flaw == ("tas has no data at all, from record 10", tmp_path / "h.10.nc")


def test_a_piece_of_the_grid_may_be_all_land(tmp_path):
    run = climate(0).isel(member=0)
    for piece in range(3):
        run.where(run.lon < 200).isel(lon=slice(4 * piece, 4 * piece + 4)).to_netcdf(
            tmp_path / f"h_{piece}.nc"
        )
    assert find_flaw(list(tmp_path.iterdir())) is None


def test_ice_may_melt_away_above_a_sea_that_stays(tmp_path):
    run = climate(0).isel(member=0)
    run.assign(ice=run.tas.where(ROW + 0 * COLUMN < 7 - RECORD)).to_netcdf(tmp_path / "h.nc")
    assert find_blow_up(tmp_path / "h.nc") is None


def test_a_file_without_records(tmp_path):
    climate(0).isel(member=0, time=slice(0)).to_netcdf(tmp_path / "h.nc", unlimited_dims=["time"])
    assert find_blow_up(tmp_path / "h.nc") == "no field holds any data"


def test_a_mean_of_nothing_but_fill_values(tmp_path):
    one_file(climate(0).isel(member=0).mean("time") * np.nan, tmp_path, _FillValue=-999.0)
    assert find_blow_up(tmp_path / "h.nc") == "no field holds any data"


def test_what_compare_leaves_out_is_no_blow_up(tmp_path):
    run = climate(0).isel(member=0)
    run = run.assign(depth=run.tas[0].where(run.lon > 90).drop_vars("time"), time_limit=np.inf)
    run.to_netcdf(tmp_path / "h.nc", encoding={"depth": {"_FillValue": None}})
    assert find_blow_up(tmp_path / "h.nc") is None


def test_no_real_output_is_a_crash(data):
    files = sorted(data.rglob("*.nc"))
    assert files
    assert {path.name: cause for path in files if (cause := find_blow_up(path))} == {}
    assert find_flaw(sorted((data / "mpaso").iterdir())) is None


@pytest.mark.parametrize(
    "wrap", [lambda run: run, lambda run: run.tas, lambda run: {"mean": 1, "tas": run.tas}]
)
def test_what_a_function_returns_is_judged_alike(wrap):
    run = climate(0).isel(member=0)
    beside_land = run.where(run.lon > 90)
    outputs = {
        "land": beside_land,
        "dies": beside_land.where(run.time == run.time[0]),
        "undated": xr.Dataset({"tas": ("step", [1.0, 2.0, np.nan, np.nan])}),
    }
    table = seatrial.sweep(lambda case: wrap(outputs[case]), {"case": list(outputs)}, runs=3, jobs=1).table
    assert dict(zip(table.case, table.status, strict=True)) == {
        "land": "succeeded",
        "dies": "crashed",
        "undated": "crashed",
    }
