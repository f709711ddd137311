"""Tolerances, accepted builds and twins, through `compare`."""

import numpy as np
import pytest
import xarray as xr
from climates import answer, climate, of_members

import seatrial
from seatrial import InputError


def noisy(seed, members, noise, shift=0.0, cells=(400, 8)):
    """A field of size one."""
    return 1 + shift + noise * np.random.default_rng(seed).normal(size=(members, *cells))


def ensembles(noise, shift, sizes=(15, 15)):
    return of_members(t=noisy(1, sizes[0], noise)), of_members(t=noisy(2, sizes[1], noise, shift))


@pytest.mark.parametrize("sizes", [(15, 15), (60, 3)])
@pytest.mark.parametrize("noise", [1e-9, 3e-5, 1e-4, 4e-4, 1e-3])
def test_a_shift_is_ignored_below_the_tolerance_and_found_above_it_whatever_the_spread(noise, sizes):
    assert not seatrial.compare(*ensembles(noise, 0.9e-4, sizes), alpha=0.01)
    assert seatrial.compare(*ensembles(noise, 0.9e-4, sizes), alpha=0.01, tolerance=1e-4)
    assert not seatrial.compare(*ensembles(noise, 2.5e-4, sizes), alpha=0.01, tolerance=1e-4)


def test_shifts_within_the_tolerance_raise_no_more_false_alarms_than_alpha():
    rng, failures = np.random.default_rng(0), 0
    for _ in range(60):
        noise, pattern = 10 ** rng.uniform(-4.7, -3), rng.uniform(-1, 1, (60, 1)) ** rng.choice([0, 1])
        sizes = rng.choice([(10, 10), (40, 3)])
        control, test = (noisy(rng, size, noise, cells=(60, 4)) for size in sizes)
        sides = of_members(t=control), of_members(t=test + 0.99e-4 * pattern)
        failures += not seatrial.compare(*sides, tolerance=1e-4, rng=rng)
    assert failures <= 8  # the 99.7th percentile at 5%


def test_the_tolerance_holds_in_each_record_and_hides_no_larger_change():
    control, test = climate(1), climate(2)
    test["tas"][:, 3] += 1.0
    assert not seatrial.compare(control, test)
    assert seatrial.compare(control, test, tolerance=1.05 / 280)
    test["tas"][:, 3, 2, 2] += 8
    assert seatrial.compare(control, test, tolerance=1.05 / 280).onset.record == 3
    assert not seatrial.compare(
        of_members(t=noisy(1, 15, 1e-3)), of_members(t=noisy(2, 15, 2e-3)), tolerance=1e-4
    )


def test_a_tolerance_excuses_no_gap_and_is_not_upset_by_a_stray_member():
    control, test = noisy(1, 15, 1e-4, cells=(300,)), noisy(2, 15, 1e-4, 0.5e-4, cells=(300,))
    control[3] += 1e-2
    assert seatrial.compare(of_members(t=control), of_members(t=test), tolerance=1e-4)
    test[:, 5] = np.nan
    sides = of_members(t=control), of_members(t=test)
    for side in sides:
        side["t"].encoding["_FillValue"] = -999.0
    assert not seatrial.compare(*sides, tolerance=0.5)


def two_fields(seed, u=0.0, t=0.0, members=10):
    return of_members(
        u=noisy(seed, members, 1e-9, u, (50,)), t=300 * noisy(seed + 100, members, 1e-9, t, (50,))
    )


def test_each_field_can_have_its_own_tolerance_and_the_output_shows_it(cli, tmp_path):
    control, test = two_fields(1), two_fields(2, u=1e-4, t=1e-6)
    assert seatrial.compare(control, test, tolerance=1e-5).at_fault == ["u"]
    assert seatrial.compare(control, test, tolerance={"u": 1e-3}).at_fault == ["t"]
    assert seatrial.compare(control, test, tolerance={"t": 0, "*": 1e-3}).at_fault == ["t"]
    control.to_netcdf(tmp_path / "a.nc"), test.to_netcdf(tmp_path / "b.nc")
    command = [
        "compare",
        tmp_path / "a.nc",
        tmp_path / "b.nc",
        "--tolerance",
        "U=1e-3",
        "--tolerance",
        "1e-5",
    ]
    assert cli(*command, "--json").json["tolerance"] == {"u": 1e-3, "t": 1e-5}
    assert "Ignored: shifts up to 0.001 of u, 1e-05 of t" in cli(*command).out.splitlines()[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tolerance": -1}, "cannot be"),
        ({"tolerance": 5}, "cannot be"),
        ({"tolerance": "nan"}, "cannot be"),
        ({"tolerance": "u=1%"}, "cannot be"),
        ({"tolerance": {"v": 1e-3}}, "no field"),
        ({"tolerance": 1e-3, "rule": "fdr"}, "published rule"),
        ({"accept": two_fields(3).where(lambda d: d.member != 2, np.inf)}, "accepted build blew up"),
    ],
)
def test_a_wrong_tolerance_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        seatrial.compare(two_fields(1), two_fields(2), **options)


def test_an_accepted_build_is_the_yardstick_only_where_it_differs():
    control, sound = two_fields(1), two_fields(2, u=1e-6, members=1)
    passed = seatrial.compare(control, two_fields(3, u=-2e-6), accept=sound)
    assert passed.passed and passed.tolerance["u"] == pytest.approx(3e-6, rel=0.02)
    assert passed.tolerance.get("t", 0) < 1e-8  # at most its noise, where that looked like a shift
    assert "with sound build 1 accepted" in answer(passed)
    assert seatrial.compare(control, two_fields(3, u=1e-5), accept=sound).at_fault == ["u"]
    assert seatrial.compare(control, two_fields(3, t=1e-7), accept=sound).at_fault == ["t"]
    assert seatrial.compare(control, two_fields(3, u=1e-6, t=1e-7), accept=[sound, two_fields(4, t=1e-7)])


def test_a_late_record_of_an_accepted_build_does_not_excuse_an_early_one():
    control, sound, test = climate(1), climate(2), climate(3)
    sound["tas"][:, 11] += 50
    test["tas"][:, 11] += 80
    assert seatrial.compare(control, test, accept=sound)
    test["tas"][:, 0] += 20
    assert seatrial.compare(control, test, accept=sound).onset.record == 0


def test_a_baseline_keeps_what_is_harmless_until_a_tolerance_replaces_it(tmp_path):
    options = {"tolerance": {"t": 1e-5}, "accept": two_fields(2, u=1e-6)}
    saved, test = seatrial.baseline(two_fields(1), tmp_path, **options), two_fields(3, u=1e-6, t=1e-6)
    assert "Ignored: shifts up to" in answer(saved)
    result = seatrial.compare(saved, test)
    assert result.passed
    assert result.tolerance == pytest.approx(seatrial.compare(two_fields(1), test, **options).tolerance)
    assert seatrial.compare(saved, test, tolerance={"u": 0}).at_fault == ["u"]
    assert sorted(seatrial.compare(saved, test, tolerance=0).at_fault) == ["t", "u"]
    assert not seatrial.compare(test, saved)
    (curve,) = seatrial.power(saved, test, members=5, trials=4).curves
    assert curve.rates["permutation"][0].rate == 0


@pytest.mark.parametrize("folder", ["round_off", "two_weeks"])
@pytest.mark.slow
def test_with_half_of_fastmath_accepted_speedy_gets_the_known_answers(data, folder):
    builds = {path.stem: path for path in (data / "speedy" / folder).glob("*.nc")}
    fastmath = xr.load_dataset(builds["fastmath"], decode_times=False)
    half = fastmath.sizes["member"] // 2
    builds["fastmath"], accepted = (fastmath.isel(member=part) for part in (slice(half, None), slice(half)))
    control = builds.pop("control")
    verdicts = {
        name: seatrial.compare(control, test, accept=accepted).passed for name, test in builds.items()
    }
    assert verdicts == {"fastmath": True, "reorder": True, "drag": False, "stale": False}


def twins(seed, members=16, test=16, shift=0.0, drift=1e-3):
    """Shift and drift are in standard deviations between members."""
    rng = np.random.default_rng(seed)
    control = 280 + rng.normal(size=(members, 300))
    change = shift * rng.choice([-1, 1], 300) + drift * rng.normal(size=(test, 300))
    return of_members(t=control), of_members(t=(control[:test] + change)[rng.permutation(test)])


def test_twins_that_differ_by_round_off_pass_for_certain():
    result = seatrial.compare(*twins(0, drift=1e-13))
    assert result.passed and not result.doubts
    assert "twins" in answer(result) and "round-off only" in answer(result)
    assert len(result.to_dict()["twins"]) == 16


@pytest.mark.slow
def test_twins_hide_no_change_that_independent_members_would_show():
    found = [seatrial.compare(*twins(seed, 40, 40, shift=0.25, drift=0.6)) for seed in range(10)]
    assert all(result.findings.twins.are_parted for result in found)
    assert sum(not result for result in found) >= 9
    assert "twins of control members" in repr(found[0])


def test_unchanged_twins_fail_no_more_often_than_alpha():
    assert sum(not seatrial.compare(*twins(seed, 20, 8, drift=0.3)) for seed in range(40)) <= 6


def test_too_few_twins_to_part_can_fail_but_pass_with_a_doubt():
    assert not seatrial.compare(*twins(0, 5, 5, shift=5))
    assert "twins" in seatrial.compare(*twins(0, 5, 5)).doubts[0]
    published = seatrial.compare(*twins(0), rule="fdr")
    assert len(published.findings.test_members) == 16 and "twins" in published.doubts[0]


@pytest.mark.parametrize("cells", [1, 2, 40])
def test_independent_members_are_not_taken_for_twins(cells):
    rng = np.random.default_rng(0)
    for _ in range(15):
        sides = (of_members(t=rng.standard_t(2, (size, cells))) for size in rng.choice([(5, 5), (40, 2)]))
        assert seatrial.compare(*sides).findings.twins is None


def test_a_sum_that_should_be_zero_has_the_error_of_the_few_large_cells():
    def flow(seed, error):
        values = 1e-14 * noisy(seed, 10, 1e-3, cells=(200,)) * np.linspace(-1, 1, 200)
        values[:, :20] *= 1e8
        values[:, -1] = error
        return of_members(w=values)

    assert seatrial.compare(flow(1, 0), flow(2, 2e-22))
    assert not seatrial.compare(flow(1, 0), flow(2, 2e-19))


def test_a_pass_says_where_the_test_has_lost_precision_or_a_constant_field():
    control, test = (
        of_members(t=noisy(1, 10, 3e-7, cells=(80,))),
        of_members(t=noisy(2, 10, 3e-7, cells=(80,))),
    )
    assert not seatrial.compare(control, test).doubts
    assert "less precisely" in seatrial.compare(control, test.astype("f4")).doubts[0]
    assert "Not compared: depth" in answer(
        seatrial.compare(control.assign(depth=("x", np.sin(np.arange(80)))), test)
    )
