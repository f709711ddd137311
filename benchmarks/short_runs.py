"""The cost, power and false alarms of `check` in docs/check.md, as rows of Markdown tables.

python -m benchmarks.short_runs [PART ...] [--trials N]
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cache, partial

import numpy as np
import xarray as xr

import seatrial
from benchmarks import probtest, pycect
from benchmarks.harness import DATA, run_parts
from benchmarks.replay import replay
from seatrial import ocean
from seatrial.equivalence.sequential.stopping import ALPHA, MAX_MEMBERS, Decision, StoppingRule, decide
from seatrial.equivalence.verdict.usable_members import with_members
from seatrial.inputs.ensembles import open_ensembles
from seatrial.inputs.harmless import parse_tolerance, with_harmless
from seatrial.ocean.history import as_dataset

BASELINE = 100
RUNS = 3  # that PyCECT takes, and the most that we may
AMPLITUDE = 1e-5  # buries single precision's rounding
SIZES = 1e-7 * 2 ** (np.arange(40) / 2)
POWER = 0.9
STRIPS = 8  # of each field, as PyCECT needs more variables than this ocean has


def _replays(name: str, files: Sequence[str], baseline: int, trials: int, capacity: int) -> None:
    pools = open_ensembles([DATA / f"{file}.nc" for file in files])
    rule, rng = StoppingRule.plan(baseline, MAX_MEMBERS, ALPHA), np.random.default_rng(0)
    made = [replay(pools, rule, rng, capacity) for _ in range(trials)]
    failed, runs = sum(not one.findings.passed for one in made), np.mean([one.members for one in made])
    print(f"| {name} | {capacity} | {failed} of {trials} ({failed / trials:.2%}) | {runs:.2f} |", flush=True)


def three_steps(trials: int = 500) -> None:
    """SPEEDY against a baseline of 30: runs at a time, failures, and mean runs with the twin"""
    for build in ("drag", "reorder", "O2", "fastmath"):
        _replays(build, [f"speedy/three_steps/{name}" for name in ("control", build)], 30, trials, 2)


def plateau(trials: int = 2000) -> None:
    """Turbulence against a baseline of 100: runs at a time, failures, and mean runs with the twin"""
    _replays("unchanged", ["qg/control"], BASELINE, trials, 1)


def turbulence(trials: int = 300) -> None:
    """The same for changes, and the power of a fixed number of runs"""
    for change in ("drag_12", "drag_6"):
        _replays(change, ["qg/control", f"qg/{change}"], BASELINE, trials, 1)
        files, counts = (DATA / "qg/control.nc", DATA / f"qg/{change}.nc"), [2, 3, 5, 8]
        sizes = {"members": counts, "control_members": BASELINE}
        (curve,) = seatrial.power(*files, trials=trials, alpha=ALPHA, permutations=3999, **sizes).curves
        rates = (
            f"{count}: {rate.rate:.0%}"
            for count, rate in zip(counts, curve.rates["permutation"], strict=True)
        )
        print(f"| {change}, fixed |", ", ".join(rates), "|", flush=True)


@cache
def _month(parameters: ocean.Parameters, seed: int | None) -> np.ndarray:
    """(field, y, x). Without a seed, the run is unperturbed."""
    run = ocean.simulate(parameters, perturbation=0 if seed is None else AMPLITUDE, records=1, rng=seed or 0)
    return np.concatenate(list(run.values()))


def _dataset(runs: Sequence[np.ndarray]) -> xr.Dataset:
    return as_dataset(
        dict(zip(("ssh", "u", "v", "temperature"), np.swapaxes(runs, 0, 1), strict=True)), None, {}
    )


def _runs(parameters: ocean.Parameters, seeds: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """A baseline, and a test whose first run is the twin of the baseline's first."""
    test = [seeds[0], *seeds[BASELINE : BASELINE + RUNS - 1]]
    return [_month(ocean.Parameters(), seed) for seed in seeds[:BASELINE]], [
        _month(parameters, s) for s in test
    ]


def _ours(parameters: ocean.Parameters, seeds: np.ndarray, tolerance: float | None = None) -> bool:
    control, test = open_ensembles(list(map(_dataset, _runs(parameters, seeds))))
    control = with_harmless(control, parse_tolerance(tolerance))
    decision: Decision = decide(
        lambda members: (control, with_members(test, range(members))),
        StoppingRule.plan(BASELINE, RUNS, ALPHA),
    )
    return not decision.findings.passed


def _pycect(
    parameters: ocean.Parameters, seeds: np.ndarray, strips: int, sigmas: float = pycect.SIGMAS
) -> bool:
    def means(runs: list[np.ndarray]) -> np.ndarray:
        return np.nanmean(np.reshape(runs, (len(runs), 4 * strips, -1)), axis=2)

    test = [_month(parameters, seed) for seed in seeds[BASELINE : BASELINE + RUNS]]
    return pycect.fails(means(_runs(parameters, seeds)[0]), means(test), sigmas)


def _probtest(parameters: ocean.Parameters, seeds: np.ndarray) -> bool:
    members = np.array([_month(ocean.Parameters(), seed) for seed in seeds[: probtest.MEMBERS]])
    return probtest.fails(_month(ocean.Parameters(), None), members, _month(parameters, None))


Rule = Callable[[ocean.Parameters, np.ndarray], bool]
RULES: dict[str, Rule] = {
    "seatrial": _ours,
    "seatrial, --tolerance 1e-6": lambda *draw: _ours(*draw, 1e-6),
    "PyCECT, 4 global means": lambda *draw: _pycect(*draw, 1),
    f"PyCECT, {4 * STRIPS} means of strips": lambda *draw: _pycect(*draw, STRIPS),
    "probtest": _probtest,
}


def _share(rule: Rule, parameters: ocean.Parameters, trials: int) -> float:
    """Every rule gets the same draws."""
    rng = np.random.default_rng(0)
    return float(np.mean([rule(parameters, rng.permutation(3 * BASELINE)) for _ in range(trials)]))


def _smallest(rule: Rule, name: str, trials: int) -> str:
    """By bisection, the least relative change of a parameter that fails nine times in ten."""
    low, high, usual = -1, len(SIZES), getattr(ocean.Parameters(), name)
    while high - low > 1:
        middle = (low + high) // 2
        changed = replace(ocean.Parameters(), **{name: usual * (1 + SIZES[middle])})
        low, high = (low, middle) if _share(rule, changed, trials) >= POWER else (middle, high)
    return f"{SIZES[high]:.1e}" if high < len(SIZES) else f"over {SIZES[-1]:.0e}"


def peers(trials: int = 1000) -> None:
    """False alarms unchanged and in single precision; least change found in wind, viscosity and depth"""
    single = ocean.Parameters(
        **{name: float(np.float32(x)) for name, x in asdict(ocean.Parameters()).items()}
    )
    wider = (partial(_pycect, strips=STRIPS, sigmas=sigmas) for sigmas in np.arange(2, 5, 0.1).round(1))
    held = next(rule for rule in wider if _share(rule, single, trials) <= ALPHA)
    for name, rule in (RULES | {f"PyCECT, strips at {held.keywords['sigmas']} sd": held}).items():
        alarms = (f"{_share(rule, build, trials):.1%}" for build in (ocean.Parameters(), single))
        found = (_smallest(rule, parameter, trials // 25) for parameter in ("wind", "viscosity", "depth"))
        print(f"| {name} |", " | ".join([*alarms, *found]), "|", flush=True)


if __name__ == "__main__":
    run_parts(__doc__, [three_steps, plateau, turbulence, peers])
