"""The layouts of models that seatrial has no rule for, from the command line to the verdict."""

import numpy as np
import pytest
from model_output import cf_time, noise, write

import seatrial
from seatrial import InputError

SIDES = ("control", "test")
MEMBERS = range(1, 7)


def verdict(folder, **options):
    return seatrial.compare(folder / "control", folder / "test", **options)


def write_tiles(folder, name):
    for side, label in enumerate(SIDES):
        for n in MEMBERS:
            for tile in range(1, 7):
                values = 280 + 8 * noise((1, 6, 6), tile) + 0.1 * noise((1, 6, 6), side, n, tile)
                variables = {
                    **cf_time([0]),
                    "i": ("i", np.arange(1.0, 7)),
                    "j": ("j", np.arange(1.0, 7)),
                    "t": ("time j i", values + (side and tile == 3)),
                }
                write(folder / label / name.format(n=n, tile=tile), variables)


@pytest.mark.parametrize(
    "name", ["mem{n:03}.air.tile{tile}.nc", "mem{n}/air.tile{tile}.nc", "face{tile}/{n}.nc"]
)
def test_a_change_in_one_tile_is_placed_there(tmp_path, name):
    write_tiles(tmp_path, name)
    for sources in ([tmp_path / side for side in SIDES], [f"{tmp_path / side}/**/*.nc" for side in SIDES]):
        result = seatrial.compare(*sources)
        change = result.variables["t"].change
        assert (result.at_fault, result.to_dict()["members"]) == (["t"], {"control": 6, "test": 6})
        assert change.regions[0].where.startswith("tile 3,") and change.cells[0].where.startswith("tile 3,")
        assert change.regions[0].difference == pytest.approx(1, abs=0.1)
    one = "tile3" if "tile{" in name else "face3"
    assert verdict(tmp_path, stream=one).variables["t"].cells == 36


@pytest.mark.parametrize("name", ["m{n}.air.part{tile}.nc", "m{n}/air_{tile}.nc", "air_{tile}_{n}.nc"])
def test_unmarked_tiles_are_a_question_whose_answer_works(tmp_path, name):
    write_tiles(tmp_path, name)
    for sources in ([tmp_path / side for side in SIDES], [f"{tmp_path / side}/**/*.nc" for side in SIDES]):
        with pytest.raises(InputError, match='files_are="pieces"'):
            seatrial.compare(*sources)
        result = seatrial.compare(*sources, files_are="pieces")
        assert result.to_dict()["members"] == {"control": 6, "test": 6}
        assert result.variables["t"].change.regions[0].where.startswith("tile 3,")


def write_one_run(folder, *, places, marks, warmer=0.0, seed=0):
    for piece in range(16):
        lat, lon = np.meshgrid(
            -80 + 40 * (piece // 4) + 4.0 * np.arange(10), 90 * (piece % 4) + 9.0 * np.arange(10)
        )
        sst = 28 * np.cos(np.radians(lat)) ** 2 + warmer + 0.1 * noise((1, 10, 10), seed, piece)
        variables = {"sst": ("time y x", sst)} | (
            {"nav_lat": ("y x", lat), "nav_lon": ("y x", lon)} if places else {}
        )
        write(folder / f"sea_{piece:04}.nc", variables, {"DOMAIN_number": piece} if marks else {})


@pytest.mark.parametrize(("places", "marks"), [(True, True), (True, False), (False, True), (False, False)])
def test_the_pieces_of_one_run_are_never_an_ensemble(tmp_path, cli, places, marks):
    write_one_run(tmp_path / "a", places=places, marks=marks)
    write_one_run(tmp_path / "b", places=places, marks=marks, warmer=2, seed=1)
    outcome = cli("compare", tmp_path / "a", tmp_path / "b")
    assert outcome.status == 2
    assert ("joined from 16 pieces" if places or marks else "far more than runs of one model") in outcome.err


def test_one_run_in_pieces_can_be_tested_against_a_baseline(tmp_path):
    for n in range(25):
        write_one_run(tmp_path / "control" / f"run{n}", places=True, marks=True, seed=n)
    write_one_run(tmp_path / "test", places=True, marks=True, warmer=2, seed=99)
    result = seatrial.compare(seatrial.baseline(tmp_path / "control", tmp_path / "saved"), tmp_path / "test")
    assert (result.at_fault, result.to_dict()["members"]) == (["sst"], {"control": 25, "test": 1})


@pytest.mark.parametrize("sign", ["offset", "time", "pairs"])
def test_members_that_no_model_could_give_are_a_question(tmp_path, sign):
    for side, label in enumerate(SIDES):
        for n in MEMBERS:
            own = 10.0 * n + noise((8, 8)) if sign == "offset" else 8 * noise((8, 8), n)
            values = own + 0.1 * noise((1 + (sign == "time"), 8, 8), side, n)
            write(
                tmp_path / label / f"out{n + 10 * side * (sign != 'pairs')}.nc", {"t": ("time y x", values)}
            )
    with pytest.raises(InputError, match="far more than runs of one model"):
        verdict(tmp_path)
    assert verdict(tmp_path, files_are="members").to_dict()["members"]["test"] == 6


@pytest.mark.parametrize("name", ["qg/control.nc", "speedy/two_weeks/control.nc", "veros/control.nc"])
def test_real_members_raise_no_question(data, tmp_path, name):
    import xarray as xr

    pool = xr.load_dataset(data / name, decode_times=False)
    for n in range(16):
        (tmp_path / SIDES[n // 8]).mkdir(exist_ok=True)
        pool.isel(member=n).to_netcdf(tmp_path / SIDES[n // 8] / f"out{n % 8}.nc")
    plain = seatrial.compare(pool.isel(member=slice(8)), pool.isel(member=slice(8, 16)))
    assert verdict(tmp_path).p_value == plain.p_value


@pytest.mark.parametrize("name", ["state.0000000000.t{piece:03}.nc", "ocean_month.nc.{piece:04}"])
def test_processors_pieces_are_one_grid(tmp_path, name):
    for side, label in enumerate(SIDES):
        for n in MEMBERS:
            for piece in (0, 1):
                variables = {
                    "T": ("T", [0.0, 3600.0], {"units": "s"}),
                    "X": ("X", 5 * piece + np.arange(5.0)),
                    "Eta": ("T Y X", noise((2, 5, 5), side, n, piece) + 9 * side * piece),
                }
                write(tmp_path / label / f"run{n}" / name.format(piece=piece), variables)
    assert verdict(tmp_path).variables["Eta"].field.shape == (5, 10)
    assert verdict(tmp_path).cells["Eta_ks"].sel(X=slice(5, 9)).min() == 1
    (tmp_path / "test" / "run4" / name.format(piece=1)).unlink()
    with pytest.raises(InputError, match="member run4 is missing a piece"):
        verdict(tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "r{n}/run.pa1{month}.nc",
        "exp{n}/output{index:03}/1900{number:02}01.ocean.nc",
        "m{n}/job{job}.nc",
        "{month}{n}",
        "m{n}/{more}out.nc",
    ],
)
def test_a_runs_files_join_whatever_they_are_called(tmp_path, name):
    for side, label in enumerate(SIDES):
        for n in MEMBERS:
            for index, month in enumerate(["jan", "feb", "mar"]):
                marks = {"index": index, "number": index + 1, "job": 7919 * (3 * n + index) % 1009}
                path = tmp_path / label / name.format(n=n, month=month, more="again/" * index, **marks)
                write(path, {**cf_time([index]), "t": ("time x", noise((1, 20), side, n, index))})
    described = verdict(tmp_path).to_dict()["inputs"]["test"]
    assert "6 members" in described and "0001-01 to 0001-03 (3 records" in described


def test_a_segment_may_repeat_a_month_of_the_one_before(tmp_path):
    for side, label in enumerate(SIDES):
        for n in MEMBERS:
            for segment, month in [(1, 0), (1, 1), (1, 2), (2, 2), (2, 3), (2, 4)]:
                values = noise((1, 20), side, n, month) + 99 * (side and (segment, month) == (1, 2))
                write(
                    tmp_path / label / f"m{n}/leg{segment}/{month}.nc",
                    {**cf_time([month]), "t": ("time x", values)},
                )
    result = verdict(tmp_path)
    assert abs(result.variables["t"].change.global_mean.difference) < 1
    assert "repeated" in result.notes[0]


def write_wrf(path, hours, *seed, shift=0.0, south=30.0, step=1.0):
    hours, dims = np.array(hours), "Time south_north west_east"
    _, lat, lon = np.meshgrid(hours, south + step * np.arange(6), 10 + step * np.arange(6), indexing="ij")
    stamps = [list(f"2020-02-{28 + hour // 24}_{hour % 24:02}:00:00") for hour in hours]
    variables = {
        "Times": ("Time DateStrLen", np.array(stamps, "S1")),
        "XTIME": ("Time", np.float32(60 * hours), {"units": "minutes since 2020-02-28 00:00:00"}),
        "XLAT": (dims, lat, {"units": "degree_north"}),
        "XLONG": (dims, lon, {"units": "degree_east"}),
        "T2": (dims, 285 + shift + 0.2 * noise(lat.shape, *seed), {"coordinates": "XLONG XLAT XTIME"}),
    }
    write(path, variables)


@pytest.mark.parametrize(
    ("name", "outer", "inner"), [("wrfout_{}_2020-02-28_00:00:00", "d01", "d02"), ("{}.nc", "coarse", "fine")]
)
def test_nests_are_separate_fields(tmp_path, name, outer, inner):
    for side, label in enumerate(SIDES):
        for n in MEMBERS:
            folder = tmp_path / label / f"m{n}"
            write_wrf(folder / name.format(outer), [0, 6], side, n, 1)
            write_wrf(folder / name.format(inner), [0, 6], side, n, 2, shift=2.0 * side, south=32, step=1 / 3)
            write_wrf(folder / "wrfrst_d01_2020-02-28_06:00:00", [6], side, n, 3)
    result = verdict(tmp_path)
    assert (set(result.variables), result.at_fault[0]) == ({f"{outer}/T2", f"{inner}/T2"}, f"{inner}/T2")
    assert result.variables[f"{inner}/T2"].change.global_mean.difference == pytest.approx(2, abs=0.1)
    alone = verdict(tmp_path, stream=outer)
    assert abs(alone.variables["T2"].change.global_mean.difference) < 0.1
    assert inner in alone.document().answer


def test_wrf_is_dated_by_its_text(tmp_path):
    for n in MEMBERS:
        write_wrf(tmp_path / f"control/m{n}/wrfout_a", range(0, 42, 6), n)
        write_wrf(tmp_path / f"later/m{n}/wrfout_a", range(6, 48, 6), n, 1)
        write_wrf(tmp_path / f"test/m{n}/wrfout_a", range(0, 24, 6), n, 2)
        write_wrf(tmp_path / f"test/m{n}/wrfout_b", range(18, 42, 6), n, 3)
    with pytest.raises(InputError, match="periods differ"):
        seatrial.compare(tmp_path / "control", tmp_path / "later")
    result = verdict(tmp_path)
    assert "2020-02-28 to 2020-02-29 12:00:00 (7 records" in result.to_dict()["inputs"]["test"]
    assert "repeated" in result.notes[0]
    seatrial.compare(tmp_path / "control", tmp_path / "later", period="2020-02-28T06:2020-02-29T12")


def test_days_and_months_of_one_field_are_two_fields(tmp_path):
    days = {"time": ("time", np.arange(59) + 0.5, {"units": "days since 0001-01-01", "calendar": "noleap"})}
    for side, label in enumerate(SIDES):
        for n in MEMBERS:
            write(
                tmp_path / label / f"m{n}/daily.nc", {**days, "t": ("time x", noise((59, 9), side, n) + side)}
            )
            write(
                tmp_path / label / f"m{n}/monthly.nc",
                {**cf_time([0, 1]), "t": ("time x", noise((2, 9), n, side))},
            )
    result = verdict(tmp_path)
    assert (set(result.variables), result.at_fault[0]) == ({"daily/t", "monthly/t"}, "daily/t")


def test_runs_that_began_at_other_times_are_not_one_run(tmp_path):
    for n in range(3):
        write(tmp_path / f"m{n}.nc", {**cf_time(range(n, 12)), "t": ("time x", noise((12 - n, 4), n))})
    with pytest.raises(InputError, match="mostly overlap"):
        seatrial.baseline(tmp_path, tmp_path / "out")
    saved = seatrial.baseline(tmp_path, tmp_path / "out", files_are="members", period="0001-03:0001-12")
    assert len(saved.members) == 3


@pytest.mark.parametrize("form", ["", "/*.grib", "/m1.grib"])
def test_grib_is_named(tmp_path, cli, form):
    for n in MEMBERS:
        (tmp_path / f"m{n}.grib").write_bytes(b"GRIB\0\0\xd4\x01" + bytes(range(128, 256)) + b"7777")
    outcome = cli("compare", f"{tmp_path}{form}", f"{tmp_path}{form}")
    assert (outcome.status, "this is GRIB" in outcome.err) == (2, True)


@pytest.mark.parametrize("odd_members", [[3], MEMBERS])
def test_rounded_coordinates_pass_and_others_are_measured(tmp_path, odd_members):
    exact = np.array([-67.123456, -22.374544, 22.374544, 67.123456])

    def compared(odd):
        for side, label in enumerate(SIDES):
            for n in MEMBERS:
                lat = ("lat", odd if side and n in odd_members else exact, {"units": "degrees"})
                write(tmp_path / label / f"r{n}.nc", {"lat": lat, "t": ("lat lon", noise((4, 5), side, n))})
        return verdict(tmp_path)

    assert "differs by up to 0.00046 degrees" in compared(exact.round(3)).notes[0]
    with pytest.raises(InputError, match=r"differs by up to 2\.5 degrees"):
        compared(exact + 2.5)
