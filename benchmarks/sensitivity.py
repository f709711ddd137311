"""The power curves and false-alarm rates in docs/ensemble-size.md: python -m benchmarks.sensitivity"""

from __future__ import annotations

import sys

import xarray as xr

import seatrial
from benchmarks.harness import DATA
from seatrial import ocean
from seatrial.runtime.cores import thread_map

TRIALS = 300
COUNTS = [5, 10, 15, 20, 30]


def _curve(name: str, control: object, test: object, **options: object) -> None:
    (curve,) = seatrial.power(control, test, trials=TRIALS, **{"members": COUNTS, **options}).curves
    for rule in ("permutation", "ks_by", "ks_fdr"):
        print(
            f"| {name} | {rule} |",
            " | ".join(f"{rate.rate:.0%}" for rate in curve.rates[rule]),
            "|",
            flush=True,
        )


def turbulence() -> None:
    for change in ("drag_6", "drag_12", "seamount"):
        _curve(change, DATA / "qg/control.nc", DATA / f"qg/{change}.nc")


def few_members() -> None:
    for name in ("bug", "fixed"):
        files = DATA / "mpasa/control.nc", DATA / f"mpasa/{name}.nc"
        _curve(f"MPAS-A {name}, 5 + 5", *files, members=5)
        _curve(f"MPAS-A {name}, 197 + 3", *files, members=3, control_members=197)
    _curve("MPAS-A fixed, 30 + 30", *files, members=30)
    pool = xr.load_dataset(DATA / "qg/control.nc")
    doubled = 2 * pool.isel(member=slice(60, None)) - pool.mean("member")
    _curve("doubled spread, 10 + 10", pool.isel(member=slice(60)), doubled, members=10)


def built_in_ocean() -> None:
    control = ocean.ensemble(120, rng=1, mapper=thread_map)
    _curve("ocean bug", control, ocean.ensemble(60, variant="bug", rng=2, mapper=thread_map))
    _false_alarms("ocean", control)


def _false_alarms(name: str, pool: object) -> None:
    rates = seatrial.calibrate(pool, trials=1000).calibration.rates
    rules = ("permutation", "ks_by", "ks_fdr", "cucconi_fdr")
    print(f"| {name} |", " | ".join(f"{rates[rule].rate:.1%}" for rule in rules), "|", flush=True)


def false_alarms() -> None:
    for model in ("qg", "mpasa", "veros"):
        _false_alarms(model, DATA / model / "control.nc")


if __name__ == "__main__":
    for part in (turbulence, few_members, built_in_ocean, false_alarms):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
