"""Changes that no field shows by itself."""

import numpy as np
import pytest
from climates import of_members
from scipy import stats

import seatrial


def water(seed, leak, shape=(15, 200)):
    """Rain is evaporation and runoff, but for a little."""
    rng = np.random.default_rng(seed)
    evaporation, runoff, wind = 5 + rng.normal(size=(3, *shape))
    rain = evaporation + runoff + rng.normal(leak, 0.001, shape)
    return of_members(wind=wind, rain=rain, evaporation=evaporation, runoff=runoff)


@pytest.mark.parametrize("shape", [(15, 200), (15,)])
def test_a_broken_budget_fails_and_names_its_terms(shape):
    result = seatrial.compare(water(1, 0, shape), water(2, 0.02, shape), alpha=0.01)
    assert set(result.at_fault) == {"rain", "evaporation", "runoff"}
    assert "relation" in result.variables[result.at_fault[0]].evidence


def test_a_leak_in_one_region_that_another_makes_up_for_fails():
    leak = np.where(np.arange(200) < 100, 0.02, -0.02)
    assert not seatrial.compare(water(1, 0), water(2, leak), alpha=0.01)


def test_a_budget_that_moves_by_round_off_passes():
    def exact(side, error):
        return side.assign(rain=(side["evaporation"] + side["runoff"]) * (1 + error))

    control, test = exact(water(1, 0), 0), water(2, 0)
    assert seatrial.compare(control, exact(test, 4e-16)).p_value == pytest.approx(
        seatrial.compare(control, exact(test, 0)).p_value, abs=0.01
    )


@pytest.mark.slow
def test_many_small_shifts_are_found_together():
    def found(seed):
        values = np.random.default_rng(seed).normal(size=(60, 63))
        values[:, 60:] += np.resize([1, -1], 60)[:, None] * 1.2
        sides = (
            of_members(**{f"f{k}": row for k, row in enumerate(part)}) for part in np.hsplit(values, [60])
        )
        return not seatrial.compare(*sides, alpha=0.01)

    assert sum(map(found, range(10))) >= 9


@pytest.mark.slow
def test_the_verdict_is_uniform_on_related_fields():
    found = seatrial.calibrate(water(0, 0, (40, 32)), members=5, trials=400).calibration
    assert stats.kstest(found.p_values, "uniform").pvalue > 1e-3
