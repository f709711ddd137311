import numpy as np
import pytest
from climates import of_members
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from seatrial import InputError
from seatrial.equivalence.sequential.stopping import StoppingRule, decide
from seatrial.equivalence.verdict.usable_members import with_members
from seatrial.inputs.ensembles import open_ensembles

RULE = StoppingRule.plan(30, 12, 0.005)


def decided(control, test, rule=RULE, **options):
    """The decision, and the sizes that were asked for."""
    before, after = open_ensembles([of_members(t=control), of_members(t=test)])
    asked = []

    def supply(members):
        asked.append(members)
        return before, with_members(after, range(members))

    return decide(supply, rule, **options), asked


def members(seed, count=42, cells=50):
    values = 280 + np.random.default_rng(seed).normal(size=(count, cells))
    return values[:-12], values[-12:]


@given(st.integers(2, 1000), st.integers(1, 60), st.sampled_from([0.2, 0.05, 0.005, 1e-3, 1e-4]))
def test_the_looks_share_out_alpha_or_the_refusal_names_a_size_that_works(baseline, most, alpha):
    try:
        rule = StoppingRule.plan(baseline, most, alpha)
    except InputError as error:
        if "at least" not in error.remedy:
            return
        least = int(error.remedy.split("at least ")[1].split()[0])
        with pytest.raises(InputError):
            StoppingRule.plan(least - 1, most, alpha)
        rule = StoppingRule.plan(least, most, alpha)
    assert 0 < sum(look.level for look in rule.looks) <= alpha * (1 + 1e-5)
    assert rule.looks[-1].members == most and rule.looks[-1].level


def test_a_twin_within_round_off_passes_alone_and_one_beyond_it_in_one_cell_does_not():
    control, test = members(0)
    test[0] = control[0]
    decision, asked = decided(control, test)
    assert decision.findings.identical and asked == [1]
    test[0] *= 1 + 1e-14
    decision, asked = decided(control, test)
    assert decision.findings.passed and not decision.findings.identical and asked == [1]
    for odd in (control[0, 7] * (1 + 1e-10), np.nan):
        test[0, 7] = odd
        assert not decided(control, test)[0].twin.are_alike


def test_a_glaring_bug_takes_only_the_runs_that_prove_it_and_other_batches_fill_the_cores():
    control, test = members(0)
    decision, asked = decided(control, test + 50, capacity=64)
    assert not decision.findings.passed and asked == [1, 3]
    assert decision.p_value <= 0.005
    assert [decided(control, test, capacity=cores)[1][:2] for cores in (1, 2, 4, 64)] == [
        [1, 2],
        [1, 3],
        [1, 5],
        [1, 12],
    ]


def test_a_blow_up_in_the_twin_fails_at_once():
    control, test = members(0)
    test[0, 3] = 1e30
    decision, asked = decided(control, test)
    assert decision.findings.blow_ups and decision.p_value == 0 and asked == [1]


@pytest.mark.slow
def test_false_alarms_over_all_looks_are_within_alpha_and_a_pass_is_cheap():
    rule = StoppingRule.plan(30, 12, 0.1)
    decisions = [decided(*members(seed, cells=5), rule)[0] for seed in range(150)]
    failures = sum(not one.findings.passed for one in decisions)
    assert stats.binom.ppf(0.001, 150, 0.08) <= failures <= stats.binom.ppf(0.999, 150, 0.1)
    assert all((one.p_value <= 0.1) != one.findings.passed for one in decisions)
    assert np.mean([one.members for one in decisions]) < 5


def test_the_shift_that_a_pass_names_would_have_been_found():
    passes = [decided(*members(seed))[0].findings for seed in range(5)]
    shift = 280 * np.median([one.fields[0].detectable.relative for one in passes if one.passed])
    found = [
        not decided(control, test + shift)[0].findings.passed for control, test in map(members, range(5, 25))
    ]
    assert sum(found) >= 14


def test_an_event_in_two_runs_that_the_baseline_lacks_does_not_decide_but_one_in_most_does():
    for seed in range(4):
        control, test = members(seed)
        test[:2, :3] += 15
        assert decided(control, test)[0].findings.passed
    test[2:9, :3] += 15
    assert not decided(control, test)[0].findings.passed


def test_a_stray_run_hides_no_change_in_the_others():
    control, test = members(0)
    test[1, :3] += 15
    assert not decided(control, test + 0.8)[0].findings.passed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "draws", "failures"), [("drag", 30, [30]), ("reorder", 60, range(4)), ("O2", 60, range(4))]
)
def test_speedy_is_decided_from_a_few_runs_of_three_steps(data, build, draws, failures):
    control, test = open_ensembles([data / f"speedy/three_steps/{name}.nc" for name in ("control", build)])
    rng = np.random.default_rng(0)
    made = [
        decide(lambda members, rows=rows: (control, with_members(test, rows[:members].tolist())), RULE)
        for rows in (rng.permutation(30) for _ in range(draws))
    ]
    assert sum(not one.findings.passed for one in made) in failures
    assert np.mean([one.members - 1 for one in made]) <= 3
