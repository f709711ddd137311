"""All that a run leaves in its folder: other streams, restarts, empty files and strays."""

import gzip

import numpy as np
import pytest
from model_output import cf_time, means, noise, opened, write
from numpy.testing import assert_allclose, assert_array_equal

from seatrial import InputError

MEMBERS = range(1, 5)


def hours(*values):
    return {"time": ("time", np.array(values, float), {"units": "hours since 2000-01-01"})}


def field(records, *seed, dims="time y x", **attributes):
    return dims, noise((records, 3, 4), *seed), attributes


def write_runs(folder, files):
    """``files`` gives one member's, as names and variables."""
    for n in MEMBERS:
        for name, variables in files(n).items():
            write(folder / f"m{n}" / name, variables)
    return folder


def history(n):
    return {"sea.nc": {**cf_time([0, 1]), "sst": field(2, n)}}


@pytest.mark.parametrize("name", ["air_hi_res.nc", "out_grid.nc", "ic_test.nc", "restart1/air.nc"])
def test_a_series_is_history_whatever_its_name_suggests(tmp_path, name):
    write_runs(tmp_path, lambda n: history(n) | {name: {**cf_time([0, 1]), "t": field(2, n, 1)}})
    assert opened(tmp_path).fields.keys() == opened(tmp_path / "m2").fields.keys() == {"sst", "t"}


def test_forcing_is_history_only_if_the_members_differ_in_it(tmp_path):
    for folder, spread in (("same", 0), ("own", 1)):
        write_runs(
            tmp_path / folder,
            lambda n, spread=spread: history(n) | {"forcing.nc": {**hours(0, 6), "t": field(2, n * spread)}},
        )
    assert opened(tmp_path / "same").fields.keys() == {"sst"}
    assert opened(tmp_path / "own").fields.keys() == {"sst", "t"}


def test_states_and_copies_are_listed_and_not_read(tmp_path):
    def files(n):
        states = {f"{where}/soil.nc": {"w": field(1, n)} for where in ("INPUT", "restart000", "restart001")}
        segments = {f"output00{k}/sea.nc": {**cf_time([k]), "sst": field(1, n, k)} for k in (0, 1)}
        return states | segments | {f"output00{k}/layers.nc": {"density": ("z", [1.0, 2])} for k in (0, 1)}

    ensemble = opened(write_runs(tmp_path, files))
    assert (list(ensemble.fields), ensemble.members) == (["sst"], ("m1", "m2", "m3", "m4"))
    assert {"soil.nc", "layers.nc"} <= ensemble.left_out.keys()


def test_a_run_may_go_on_in_a_folder_called_restart(tmp_path):
    folders = ["first", "restart1"]
    write_runs(tmp_path, lambda n: {f"{folders[k]}/o.nc": {**hours(k), "t": field(1, n, k)} for k in (0, 1)})
    assert "2 records" in opened(tmp_path).description


TWO_STREAMS = {
    "methods": lambda n: [{**cf_time([0]), "t": field(1, n, k, cell_methods=f"time: {k}")} for k in (0, 1)],
    "dimensions": lambda n: [{**hours(0), "t": field(1, n, k, dims=f"time z{k} x")} for k in (0, 1)],
    "intervals": lambda n: [{**hours(0, 1 + k, 2 + 2 * k), "t": field(3, n, k)} for k in (0, 1)],
    "final state": lambda n: [{**hours(0, 1), "t": field(2, n, 0)}, {**hours(1), "t": field(1, n, 1)}],
    "day and month": lambda n: [
        {**cf_time([0]), "time_bnds": ("time nbnd", [[0.0, end]]), "t": field(1, n, k)}
        for k, end in enumerate([1, 31])
    ],
}


@pytest.mark.parametrize("kind", TWO_STREAMS)
def test_streams_that_differ_in_their_content_are_separate_fields(tmp_path, kind):
    write_runs(tmp_path, lambda n: dict(zip(["a.nc", "b.nc"], TWO_STREAMS[kind](n), strict=True)))
    for k, name in enumerate(["a/t", "b/t"]):
        expected = [TWO_STREAMS[kind](n)[k]["t"][1].mean(axis=0) for n in MEMBERS]
        assert_allclose(means(opened(tmp_path), name), expected, atol=1e-15)
        assert_allclose(means(opened(tmp_path / "m1"), name), expected[:1], atol=1e-15)


@pytest.mark.parametrize("count", ["DOMAIN_number_total", "NumFilesInSet"])
def test_a_file_that_was_joined_from_pieces_is_whole(tmp_path, count):
    for n in MEMBERS:
        write(tmp_path / f"m{n}.nc", history(n)["sea.nc"], {count: 16})
    assert len(opened(tmp_path).members) == 4


def test_files_without_records_are_left_out_only_if_all_runs_have_them(tmp_path):
    empty = {**hours(), "t": field(0)}
    write_runs(
        tmp_path, lambda n: {"o1.nc": {**hours(1), "t": field(1, n)}, "o2.nc": empty, "buoys.nc": empty}
    )
    assert_array_equal(means(opened(tmp_path), "t"), [noise((3, 4), n) for n in MEMBERS])
    write(tmp_path / "m4" / "o1.nc", empty)
    with pytest.raises(InputError, match="no records"):
        opened(tmp_path)


def test_an_adaptive_step_does_not_make_members_one_run(tmp_path):
    write_runs(tmp_path, lambda n: {f"o{k}.nc": {**hours(k + n / 500), "t": field(1, n, k)} for k in (1, 2)})
    assert len(opened(tmp_path).members) == 4


@pytest.mark.parametrize("times", [["20000101", "20000102"], ["jan", "feb"]])
def test_undated_files_follow_the_dates_in_their_names(tmp_path, times):
    for n in MEMBERS:
        for k, time in enumerate(times):
            write(tmp_path / f"m{n}_{time}.nc", {"t": ("x", [10.0 * n + 2 * k])})
    assert means(opened(tmp_path), "t").ravel().tolist() == [11, 21, 31, 41]


def test_a_second_number_is_a_question_even_where_the_files_look_alike(tmp_path):
    for n in MEMBERS:
        for part in (1, 2, 3):
            write(tmp_path / f"mem{n}_part_{part}.nc", {**hours(0), "t": field(1, n, part)})
    for source in (tmp_path, str(tmp_path / "*.nc")):
        with pytest.raises(InputError, match="part1, part2, part3"):
            opened(source)
        assert [len(opened(source, files_are=are).members) for are in ("pieces", "members")] == [4, 12]
        assert_array_equal(means(opened(source, stream="part2"), "t")[0], noise((3, 4), 1, 2))


def test_files_that_cannot_be_read_are_named(tmp_path):
    for n in MEMBERS:
        write(tmp_path / f"out{n}", history(n)["sea.nc"])
    (tmp_path / "air.nc.gz").write_bytes(gzip.compress((tmp_path / "out1").read_bytes()))
    (tmp_path / "ozone.nc").symlink_to(tmp_path / "gone")
    assert "not read: air.nc.gz, ozone.nc" in opened(tmp_path).description
    with pytest.raises(InputError, match="Unpack"):
        opened(tmp_path / "air.nc.gz")
    (tmp_path / "out4").write_bytes(b"")
    with pytest.raises(InputError, match="out4: the file is empty"):
        opened(tmp_path)


def test_a_file_a_level_is_one_field(tmp_path):
    def level(n, p):
        return {"p": ("p", [float(p)], {"units": "hPa"}), "t": field(1, n, p, dims="p y x")}

    write_runs(tmp_path, lambda n: {f"t{p}.nc": level(n, p) for p in (500, 850)})
    assert opened(tmp_path).fields["t"].shape == (2, 3, 4)
