"""The power and the false alarms in docs/ensemble-size.md, as rows of Markdown tables.

python -m benchmarks.sensitivity [PART ...] [--trials N]
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import xarray as xr

import seatrial
from benchmarks import made_fields, pycect
from benchmarks.harness import DATA, run_parts
from seatrial import ocean
from seatrial.equivalence.options import VerdictOptions
from seatrial.equivalence.planning.trials import draw_members, run_trials
from seatrial.inputs.ensembles import open_ensembles
from seatrial.runtime.cores import one_blas_thread, thread_map
from seatrial.runtime.processes import process_map

DRAWS = 300  # for a power
SPLITS = 1000  # for a rate of false alarms
COUNTS = [5, 10, 15, 20, 30]
TURBULENT_CHANGES = ("drag_6", "drag_12", "seamount")
POOLS = ("qg", "mpasa", "veros", "speedy/round_off", "speedy/three_steps", "speedy/two_weeks")


def _row(name: str, shares: Iterable[float], digits: int = 0) -> None:
    print(f"| {name} |", " | ".join(f"{share:.{digits}%}" for share in shares), "|", flush=True)


def _load(name: str) -> xr.Dataset:
    return xr.load_dataset(DATA / f"{name}.nc", decode_times=False)


def _repeated[Outcome](trial: Callable[[np.random.Generator], Outcome], trials: int) -> list[Outcome]:
    """On all cores, each with random numbers of its own."""
    return list(process_map(trial, np.random.default_rng(0).spawn(trials), alone_for=0.01))


def _curve(name: str, control: object, test: object, trials: int, **options: object) -> None:
    (curve,) = seatrial.power(control, test, trials=trials, **{"members": COUNTS, **options}).curves
    for rule in ("permutation", "ks_by", "ks_fdr"):
        _row(f"{name} | {rule}", (rate.rate for rate in curve.rates[rule]))


def _doubled_spread() -> tuple[xr.Dataset, xr.Dataset]:
    pool = _load("qg/control")
    return pool.isel(member=slice(60)), 2 * pool.isel(member=slice(60, None)) - pool.mean("member")


@cache
def _ocean_months() -> tuple[xr.Dataset, xr.Dataset]:
    """Year 3 of the control, and of the bug."""
    control = ocean.ensemble(120, series=True, rng=1, mapper=process_map)
    bug = ocean.ensemble(60, variant="bug", series=True, rng=2, mapper=process_map)
    return control.isel(time=slice(-12, None)), bug.isel(time=slice(-12, None))


def _ocean_means() -> list[xr.Dataset]:
    return [months.mean("time", keep_attrs=True) for months in _ocean_months()]


def turbulence(trials: int = DRAWS) -> None:
    """Power at 5, 10, 15, 20 and 30 members a side"""
    for change in TURBULENT_CHANGES:
        _curve(change, DATA / "qg/control.nc", DATA / f"qg/{change}.nc", trials)


def few_members(trials: int = DRAWS) -> None:
    """Power at the sizes named"""
    for name in ("bug", "fixed"):
        files = DATA / "mpasa/control.nc", DATA / f"mpasa/{name}.nc"
        _curve(f"MPAS-A {name}, 5 + 5", *files, trials, members=5)
        _curve(f"MPAS-A {name}, 197 + 3", *files, trials, members=3, control_members=197)
    _curve("MPAS-A fixed, 30 + 30", *files, trials, members=30)
    _curve("doubled spread, 10 + 10", *_doubled_spread(), trials, members=10)


def built_in_ocean(trials: int = DRAWS) -> None:
    """Power at 5, 10, 15, 20 and 30 members a side"""
    _curve("ocean bug", *_ocean_means(), trials)


def months(trials: int = DRAWS) -> None:
    """Power at 5, 10, 15, 20 and 30 members a side, with twelve months in place of their mean"""
    rng, pool = np.random.default_rng(0), _load("qg/control")
    control = made_fields.in_months(pool, pool, rng)
    for change in TURBULENT_CHANGES:
        _curve(change, control, made_fields.in_months(_load(f"qg/{change}"), pool, rng), trials)
    sides = (made_fields.in_months(side, pool, rng) for side in _doubled_spread())
    _curve("doubled spread, 10 + 10", *sides, trials, members=10)
    _curve("ocean bug", *_ocean_months(), trials)


def seasons(trials: int = DRAWS) -> None:
    """Power at 15 + 15 for changes that leave the annual mean as it is"""
    changes = {
        "no change": {},
        "a seasonal cycle of 5 sd, 20% weaker": {"cycle": 4},
        "50% more month-to-month variability": {"variability": 1.5},
    }

    def fails(change: dict[str, float], rng: np.random.Generator) -> bool:
        return not seatrial.compare(
            made_fields.seasonal(15, rng), made_fields.seasonal(15, rng, **change), rng=rng
        )

    for name, change in changes.items():
        _row(name, [np.mean(_repeated(partial(fails, change), trials))], 1)


def against_pycect(trials: int = SPLITS) -> None:
    """Rejections by seatrial at p <= 0.005 and by PyCECT's rule, with 197 + 3 MPAS-Atmosphere members"""
    rng, pool = np.random.default_rng(0), _load("mpasa/control")
    values, options = pool.to_dataarray().values.T, VerdictOptions(alpha=0.005)
    for size in (0, 0.5, 1):
        draws = draw_members([len(values)], 197, 3, trials, options, rng)
        signs = rng.choice([-1, 1], (trials, 1, values.shape[1]))
        moved = values[[draw.rows[197:] for draw in draws]] + size * signs * values.std(axis=0, ddof=1)
        theirs = [pycect.fails(values[draw.rows[:197]], own) for draw, own in zip(draws, moved, strict=True)]
        # A second pool holds each draw's own three moved members.
        tests = xr.Dataset(
            {name: ("member", own.ravel()) for name, own in zip(pool, moved.transpose(2, 0, 1), strict=True)}
        )
        draws = [
            replace(draw, rows=np.append(draw.rows[:197], len(values) + 3 * at + np.arange(3)))
            for at, draw in enumerate(draws)
        ]
        ours = run_trials(open_ensembles([pool, tests]), draws, options, thread_map).p_values <= options.alpha
        _row(f"every field moved by {size} sd" if size else "no change", np.mean([ours, theirs], axis=1), 1)


def false_alarms(trials: int = SPLITS) -> None:
    """By `calibrate`: the default verdict, EVV's rule, KS with FDR, and Cucconi with FDR"""
    pools = {name: DATA / name / "control.nc" for name in POOLS} | {"ocean": _ocean_means()[0]}
    for name, pool in pools.items():
        rates = seatrial.calibrate(pool, trials=trials).calibration.rates
        _row(name, (rates[rule].rate for rule in ("permutation", "ks_by", "ks_fdr", "cucconi_fdr")), 1)


def _split(pool: xr.Dataset, rng: np.random.Generator) -> str:
    size = min(30, pool.sizes["member"] // 2)
    halves = rng.permutation(pool.sizes["member"])[: 2 * size].reshape(2, size)
    try:
        return "pass" if seatrial.compare(*(pool.isel(member=half) for half in halves), rng=rng) else "fail"
    except seatrial.InputError:
        return "no answer"


def _splits(name: str, pool: xr.Dataset, trials: int) -> None:
    verdicts = _repeated(partial(_split, pool), trials)
    _row(name, (verdicts.count(verdict) / trials for verdict in ("fail", "no answer")), 1)


def real_splits(trials: int = SPLITS) -> None:
    """By `compare` itself, on random halves of up to 30 members: failures, and no answer"""
    for name in POOLS:
        _splits(name, _load(f"{name}/control"), trials)


def awkward_splits(trials: int = SPLITS) -> None:
    """By `compare` itself, on 15 + 15 made-up members: failures, and no answer"""
    for name, pool in made_fields.awkward_pools(30, np.random.default_rng(0)).items():
        _splits(name, pool, trials)


if __name__ == "__main__":
    of_power = (turbulence, few_members, built_in_ocean, months, seasons, against_pycect)
    with one_blas_thread():
        run_parts(__doc__, [*of_power, false_alarms, real_splits, awkward_splits])
