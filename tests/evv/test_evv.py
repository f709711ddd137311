import json
import shutil
import subprocess
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from scipy import stats

from benchmarks.harness import peer_environment
from benchmarks.mpas_ensembles import STREAM, quasi_uniform_mesh, write_pair
from seatrial import InputError
from seatrial.evv import main, rules

TEMPERATURE = "timeClimatology_avg_activeTracers_temperature"


def ocean_case(folder, shift, members=20):
    return write_pair(folder, quasi_uniform_mesh(150, 6), members=members, shift=shift)


def atmosphere_case(folder, shift, members=10, months=13, name="eam_{:04}.h0.{}.nc"):
    """float32 means near 280 K with a spread of 1e-4 K, so that rounding makes ties."""
    rng = np.random.default_rng(0)
    for side, prefix, offset in (("base", "", 0), ("run", "CASE.", shift)):
        (folder / side).mkdir()
        for member in range(1, members + 1):
            for month in range(months):
                date = f"{1 + month // 12:04}-{month % 12 + 1:02}"
                path = folder / side / (prefix + name.format(member, date))
                with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET") as file:
                    for dim, size in {"time": None, "lev": 3, "ncol": 40}.items():
                        file.createDimension(dim, size)
                    spin_up = 50 * (month == 0 and side == "run")  # the last twelve months leave it out
                    warm = 280 + 4e-3 * (rng.normal(size=(1, 3, 40)) + offset + spin_up)
                    file.createVariable("T", "f4", ("time", "lev", "ncol"))[:] = warm
                    for variable in ("PS", "U10", "NOT_IN_THE_SET"):
                        values = rng.normal(size=(1, 40)) + 9 * (variable[0] == "N" and side == "run")
                        file.createVariable(variable, "f4", ("time", "ncol"))[:] = values
    settings = {"module": "evv4esm.extensions.ks", "ninst": members, "component": "eam", "var-set": "default"}
    settings |= {"test-case": "Test", "ref-case": "Baseline"}
    settings |= {"test-dir": str(folder / "run"), "ref-dir": str(folder / "base")}
    (folder / "evv.json").write_text(json.dumps({"MVK": settings}))
    return folder / "evv.json"


def edit(configuration, **changes):
    ((name, settings),) = json.loads(configuration.read_text()).items()
    settings |= {key.replace("_", "-"): value for key, value in changes.items()}
    configuration.write_text(json.dumps({name: settings}))


def table(folder):
    data = json.loads((folder / "index.json").read_text())["Page"]["elements"][0]["Table"]["data"]
    return {key: value for key, (value,) in data.items()}


def test_main_reports_a_failure_in_the_index_and_does_not_raise(tmp_path):
    configuration = ocean_case(tmp_path, shift=8)
    edit(configuration, module="/nowhere/evv4esm/extensions/kso.py")
    assert main(["-e", str(configuration), "-o", str(tmp_path / "out")]) is None
    assert table(tmp_path / "out") == {
        "Test status": "fail",
        "Variables analyzed": 5,
        "Rejecting": 1,
        "Critical value": 0,
        "Ensembles": "statistically different",
    }
    assert "FAIL" in (tmp_path / "out" / "index.html").read_text()


def test_exit_status_and_critical_value(cli, tmp_path):
    configuration = ocean_case(tmp_path, shift=8)
    assert cli("evv", "-e", configuration).status == 1
    edit(configuration, critical="1")
    allowed = cli("evv", "-e", configuration)
    assert (allowed.status, allowed.out[:4]) == (0, "PASS")


@pytest.mark.parametrize("shift", [0, 2.8, 8])
def test_evv_rule_counts_as_scipy_does(cli, tmp_path, shift):
    counts = cli("evv", "-e", ocean_case(tmp_path, shift), "--rule", "evv", "--json").json["tests"]["MVKO"][
        "evv"
    ]
    sides = []
    for side in ("control", "test"):
        members = []
        for path in (tmp_path / side).glob(f"*{STREAM}*"):
            with netCDF4.Dataset(path) as file:
                members.append(np.ravel(file[TEMPERATURE][:]).astype(float))
        sides.append(np.array(members))
    p_values = stats.ks_2samp(*sides).pvalue
    assert counts[TEMPERATURE]["tests"] == 900
    assert counts[TEMPERATURE]["rejected"] == (p_values <= 0.05).sum()
    assert (
        counts[TEMPERATURE]["rejected_fdr"]
        == (stats.false_discovery_control(p_values, method="by") <= 0.05).sum()
    )


@pytest.mark.parametrize("rule", ["permutation", "evv"])
def test_a_blow_up_fails_under_either_rule(cli, tmp_path, rule):
    configuration = ocean_case(tmp_path, shift=0)
    edit(configuration, critical=3, seatrial_rule=rule)
    with netCDF4.Dataset(next((tmp_path / "test").glob(f"*0004.{STREAM}*")), "a") as file:
        file[TEMPERATURE][0, 5, 0] = np.nan
    outcome = cli("evv", "-e", configuration)
    assert (outcome.status, outcome.out[:4]) == (1, "FAIL")


@pytest.mark.parametrize("rule", ["permutation", "evv"])
@pytest.mark.parametrize(("shift", "rejecting"), [(0, 0), (0.2, 1)])
def test_mvk_takes_the_sets_variables_over_the_last_year(cli, tmp_path, rule, shift, rejecting):
    result = cli("evv", "-e", atmosphere_case(tmp_path, shift), "--rule", rule, "--json").json["tests"]["MVK"]
    assert set(result["comparison"]["variables"]) == {"T", "PS", "U10"}
    assert (result["rejecting"], result["verdict"]) == (rejecting, "fail" if rejecting else "pass")


@pytest.mark.parametrize("format", ["NETCDF3_64BIT_OFFSET", "NETCDF4"])
@pytest.mark.parametrize("missing", [0, 7])
def test_global_means_have_the_bits_that_evv_gets_from_netcdf4(tmp_path, format, missing):
    paths = [tmp_path / f"{month}.nc" for month in range(3)]
    for month, path in enumerate(paths):
        with netCDF4.Dataset(path, "w", format=format) as file:
            for dim, size in {"time": None, "lev": 5, "ncol": 3000}.items():
                file.createDimension(dim, size)
            values = np.random.default_rng(month).normal(280, 1, (2, 5, 3000))
            values[..., :missing] = -999
            file.createVariable("T", "f4", ("time", "lev", "ncol"), fill_value=-999)[:] = values
    monthly = []
    for path in paths:
        with netCDF4.Dataset(path) as file:
            monthly.append(file["T"][0].mean())
    (ours,) = rules._annual_means([paths], ["T"])["T"]
    assert ours.tobytes() == np.mean(monthly).tobytes()


def test_eamxx_file_names(cli, tmp_path):
    configuration = atmosphere_case(
        tmp_path, 0, months=2, name="scream_{:04}.h.AVERAGE.nmonths_x1.{}-01-00000.nc"
    )
    edit(configuration, component="scream", hist_name="h")
    comparison = cli("evv", "-e", configuration, "--json").json["tests"]["MVK"]["comparison"]
    assert comparison["members"] == {"control": 10, "test": 10}
    assert comparison["at_fault"][0] == "T"  # two months include the spin-up


@pytest.mark.usefixtures("blank_figures")
def test_each_of_several_tests_gets_its_table(tmp_path):
    ocean, atmosphere = ocean_case(tmp_path / "ocean", shift=8), atmosphere_case(tmp_path, 0)
    main(["-e", ocean, atmosphere, "-o", tmp_path / "out", "-p", "0"])
    tables = [
        one["Table"] for one in json.loads((tmp_path / "out/index.json").read_text())["Page"]["elements"]
    ]
    assert [one["index"] + one["data"]["Test status"] for one in tables] == [
        ["MVKO", "fail"],
        ["MVK", "pass"],
    ]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"module": "extensions/tsc.py"}, "Only MVKO"),
        ({"ninst": 7}, "instance 7"),
        ({"alpha": "five"}, "alpha in test MVKO"),
        ({"var_set": "land"}, "default, seaice"),
        ({"hist_name": "h0"}, "no file is named"),
        ({"test_dir": "nowhere"}, "no such folder"),
    ],
)
def test_bad_configuration_has_no_answer(cli, tmp_path, changes, cause):
    configuration = ocean_case(tmp_path, shift=0, members=6)
    edit(configuration, **changes)
    outcome = cli("evv", "-e", configuration, "-o", tmp_path / "out")
    assert outcome.status == 2
    assert cause in outcome.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("mistake", [("-e", "absent.json"), ("--seed", "x")])
@pytest.mark.usefixtures("blank_figures")
def test_no_answer_leaves_no_earlier_index(tmp_path, mistake):
    arguments = ["-e", ocean_case(tmp_path, shift=0, members=6), "-o", tmp_path / "out"]
    main(arguments)
    with pytest.raises((InputError, SystemExit)):
        main([*arguments, *mistake])
    assert not (tmp_path / "out/index.json").exists()
    assert "NO ANSWER" in (tmp_path / "out/index.html").read_text()
    main(arguments)
    assert (tmp_path / "out/index.json").exists()


def test_only_the_last_climatology_counts_and_every_instance_must_reach_it(cli, tmp_path):
    configuration = ocean_case(tmp_path, shift=0, members=6)
    alone = cli("evv", "-e", configuration, "--json").json["tests"]["MVKO"]["comparison"]["variables"]
    last = sorted(tmp_path.glob(f"*/*{STREAM}*"))
    for path in last:
        shutil.copy(last[0], str(path).replace("0002-12-01", "0001-12-01"))
    assert cli("evv", "-e", configuration, "--json").json["tests"]["MVKO"]["comparison"]["variables"] == alone
    last[-1].unlink()
    with pytest.raises(InputError, match="instance 6 has no file for 0002-12-01"):
        main(["-e", str(configuration), "-o", str(tmp_path / "out")])


def real_evv(configuration: Path, name):
    """Its index, and its table of details with one row a variable."""
    out = configuration.parent / "real"
    evv = peer_environment("evv", "evv4esm==0.6.2") / "evv"
    subprocess.run([evv, "-e", configuration, "-o", out], check=True, capture_output=True, cwd=out.parent)
    page = json.loads((out / "validation" / f"{name}.json").read_text())["Page"]
    details = page["elements"][1]["Tabs"]["elements_dict"]["Details"][0]["Table"]
    rows = enumerate(details["index"])
    return table(out), {
        name: {key: values[row] for key, values in details["data"].items()} for row, name in rows
    }


@pytest.mark.slow
@pytest.mark.parametrize("shift", [0, 2.5, 2.8, 8])  # at 2.8, a single cell survives FDR
def test_mvko_equals_the_real_evv(cli, tmp_path, shift):
    configuration = ocean_case(tmp_path, shift)
    index, details = real_evv(configuration, "MVKO")
    ours = cli("evv", "-e", configuration, "-o", tmp_path / "ours", "--rule", "evv", "--json").json
    assert table(tmp_path / "ours") == index
    assert {
        name: [one["rejected"], one["rejected_fdr"]] for name, one in ours["tests"]["MVKO"]["evv"].items()
    } == {
        name: [row[f"{when}-Correction N < 0.05"] for when in ("Pre", "Post")]
        for name, row in details.items()
    }


@pytest.mark.slow
@pytest.mark.parametrize("shift", [0, 0.02, 0.03, 0.2])
def test_mvk_equals_the_real_evv(cli, tmp_path, shift):
    configuration = atmosphere_case(tmp_path, shift)
    index, details = real_evv(configuration, "MVK")
    ours = cli("evv", "-e", configuration, "-o", tmp_path / "ours", "--rule", "evv", "--json").json
    assert table(tmp_path / "ours").items() <= index.items()
    # EVV prints no raw p-value for float32. It counts those that reject, and correcting keeps their order.
    ranked = sorted(details, key=lambda name: float(details[name]["K-S test p-val cor"]))
    rejected = ranked[: index["Uncorrected Rejections"]]
    assert {name: (one["rejected"], one["rejects"]) for name, one in ours["tests"]["MVK"]["evv"].items()} == {
        name: (name in rejected, row["h0"] == "reject") for name, row in details.items()
    }
