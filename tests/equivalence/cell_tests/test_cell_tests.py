"""The tests of single cells, against SciPy, a published table and brute force."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from seatrial.equivalence.cell_tests.cucconi import cucconi_null, exact_tail, saddlepoint_tail
from seatrial.equivalence.cell_tests.fdr import Tally
from seatrial.equivalence.cell_tests.results import permutation_test, rank_tests
from seatrial.equivalence.scan.cell_ranges import measure_ranges
from seatrial.equivalence.scan.round_off import RoundOff
from seatrial.equivalence.verdict.labellings import Labellings


def cell_results(values, control, up_to=math.inf):
    """(statistic, p) by test, for (member, cell) values."""
    values = np.ascontiguousarray(values)
    rows = np.arange(len(values))
    found = measure_ranges(values, rows, 1, RoundOff.of(values.dtype))
    return {name: one.on_grid(found) for name, one in rank_tests(values, rows, found, control, up_to).items()}


def every_group(members, size):
    groups = np.array(list(itertools.combinations(range(members), size)))
    chosen = np.zeros((len(groups), members), bool)
    np.put_along_axis(chosen, groups, True, axis=1)
    return chosen


def cucconi_by_definition(cell, chosen):
    """From squared ranks and squared contrary ranks, with the moments of all the labellings given."""
    ranks = stats.rankdata(cell)
    sums = chosen @ np.column_stack([ranks**2, (cell.size + 1 - ranks) ** 2])
    sums -= sums.mean(axis=0)
    precision = np.linalg.pinv(sums.T @ sums / len(sums), rcond=1e-10)
    return np.einsum("ij,jk,ik->i", sums, precision, sums) / 2


def tail_shares(statistics):
    ordered = np.sort(statistics)
    return 1 - np.searchsorted(ordered, statistics * (1 - 1e-9) - 1e-10) / statistics.size


def arranged(cell, chosen):
    """The cell under each labelling, as (member, labelling) with the chosen members last."""
    return cell[np.argsort(chosen, axis=1, kind="stable")].T


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("control", "test"), [(5, 5), (7, 12), (30, 30), (197, 3), (40, 1), (64, 65)])
@pytest.mark.parametrize("decimals", [0, 9])
@pytest.mark.filterwarnings("ignore:ks_2samp")
def test_ks_agrees_with_scipy(control, test, decimals, dtype):
    values = np.random.default_rng(0).normal(size=(control + test, 70)) * 2
    values[control:] += np.linspace(0, 8, 70)
    values = values.round(decimals).astype(dtype)
    distance, p_values = cell_results(values, control)["ks"]
    expected = stats.ks_2samp(*np.split(values.astype(float), [control]), method="exact")
    np.testing.assert_allclose(distance, expected.statistic, atol=1e-12)
    np.testing.assert_allclose(p_values, expected.pvalue, rtol=1e-6)


def test_cucconi_agrees_with_the_reference_table(data):
    for row in pd.read_csv(data / "cucconi_exact.csv").itertuples():
        p_value = cucconi_null(row.n, row.m).p_values(np.array([float(row.statistic)]))[0]
        assert p_value == pytest.approx(row.p_at_least, rel=0.002)


@pytest.mark.parametrize(("control", "test"), [(5, 5), (4, 9), (8, 7), (12, 2)])
@pytest.mark.parametrize("distinct", [2, 3, 6, 1000])
def test_cucconi_is_exact_on_small_samples_under_any_ties(control, test, distinct):
    rng = np.random.default_rng(distinct)
    cell = np.append([0.0, 1.0], rng.integers(distinct, size=control + test - 2))
    chosen = every_group(cell.size, test)
    expected = cucconi_by_definition(cell, chosen)
    statistic, p_values = cell_results(arranged(cell, chosen), control)["cucconi"]
    np.testing.assert_allclose(statistic, expected, rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(p_values, tail_shares(expected), rtol=2e-3)


@pytest.mark.parametrize(("control", "test"), [(25, 3), (3, 20), (7, 6)])
def test_a_count_that_stops_above_alpha_rejects_the_same_cells(control, test):
    values = (2 * np.random.default_rng(0).normal(size=(control + test, 2000))).round()
    whole, short = (cell_results(values, control, up_to)["cucconi"][1] for up_to in (math.inf, 0.05))
    np.testing.assert_array_equal(short.clip(max=0.0500001), whole.clip(max=0.0500001))
    assert (whole <= 0.05).any()
    assert (short < whole).any()


@pytest.mark.parametrize(("control", "test"), [(9, 9), (14, 5), (30, 3), (3, 36)])
def test_no_tie_makes_a_p_value_too_small(control, test):
    rng = np.random.default_rng(control)
    chosen = every_group(control + test, test)
    for cell in rng.normal(size=(2, control + test)):
        for tied in (
            np.maximum(cell, 0),
            np.maximum(cell, -1),
            cell.round(1),
            (2 * cell).round(),
            np.exp(cell).round(),
        ):
            results = cell_results(arranged(tied, chosen), control)
            assert (results["cucconi"][1] >= 0.998 * tail_shares(cucconi_by_definition(tied, chosen))).all()
            assert (results["ks"][1] >= 0.998 * tail_shares(results["ks"][0])).all()


@pytest.mark.parametrize(("control", "test"), [(30, 30), (50, 10)])
def test_sea_ice_in_five_members_gets_its_hypergeometric_p_value(control, test):
    cell = np.zeros((60, 1))
    cell[-5:] = 1
    law = stats.hypergeom(60, test, 5)
    expected = law.pmf(5) + (law.pmf(0) if control == test else 0)
    assert cell_results(cell, control)["cucconi"][1][0] == pytest.approx(expected, rel=1e-3)


def test_the_saddlepoint_null_is_close_to_the_count():
    step = 30 / 2**18
    exact = exact_tail(28, 30, step)[::512]
    ratio = saddlepoint_tail(28, 30, np.arange(512) * 512 * step) / exact
    assert np.abs(ratio[exact > 1e-9] - 1).max() < 0.06


def test_large_samples_give_uniform_p_values():
    p_values = cell_results(np.random.default_rng(0).normal(size=(230, 20_000)), 130)["cucconi"][1]
    assert stats.kstest(p_values, "uniform").pvalue > 1e-3


def test_the_permutation_test_agrees_with_scipy():
    values = np.random.default_rng(0).normal(size=(10, 6)) + np.arange(10)[:, None] / 5
    found = measure_ranges(values, np.arange(10), 1, RoundOff.of(values.dtype))
    ours = permutation_test(values, found, Labellings.draw(6, 4, 999, np.random.default_rng(0))).p_values
    expected = stats.permutation_test(
        (values[:6], values[6:]), lambda a, b, axis: abs(a.mean(axis) - b.mean(axis)), alternative="greater"
    )
    np.testing.assert_allclose(ours, expected.pvalue)


@given(st.integers(3, 20), st.integers(3, 20), st.integers(0, 3), st.integers(-200, 200), st.integers(0, 999))
def test_swapping_reordering_and_rescaling_change_no_cell_statistic(control, test, decimals, exponent, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(control + test, 20)).round(decimals)
    before, after = values[:control], values[control:]
    expected = cell_results(values, control)
    for changed, size in (
        (np.vstack([after, before]), test),
        (np.vstack([rng.permutation(before), rng.permutation(after)]), control),
        (values * -(2.0**exponent), control),
    ):
        for name, results in cell_results(changed, size).items():
            np.testing.assert_allclose(results, expected[name], rtol=1e-3, atol=1e-9)


@given(st.integers(1, 400), st.floats(0.5, 6), st.sampled_from(["bh", "by"]), st.integers(0, 999))
def test_fdr_on_counts_agrees_with_scipy(cells, skew, method, seed):
    p_values = np.random.default_rng(seed).random(cells).round(3) ** skew
    tally = Tally.of(p_values[: cells // 3], 0.05) + Tally.of(p_values[cells // 3 :], 0.05, ones=4)
    adjusted = stats.false_discovery_control(np.append(p_values, np.ones(4)), method=method)
    assert tally.rejected(0.05) == (p_values <= 0.05).sum()
    assert (
        (adjusted < 0.05 - 1e-12).sum() <= tally.rejected_fdr(0.05, method) <= (adjusted < 0.05 + 1e-12).sum()
    )


@pytest.mark.parametrize(("control", "test"), [(5, 5), (3, 9), (7, 7), (30, 30), (197, 3)])
def test_labellings_are_distinct_and_start_with_the_true_one(control, test):
    drawn = Labellings.draw(control, test, 999, np.random.default_rng(0))
    assert drawn.permutations == min(math.comb(control + test, test), 999)
    assert len(np.unique(drawn.groups, axis=0)) == len(drawn)
    assert (
        len(set(np.sign(drawn.contrasts[0, :control])))
        == len(set(np.sign(drawn.contrasts[0, control:])))
        == 1
    )
