"""How well planted limits come back: ``python -m benchmarks.crash_limits [PART ...]``."""

from __future__ import annotations

import argparse
import logging
from itertools import product

import numpy as np
import pandas as pd

import seatrial
from benchmarks.crash_tables import POP2
from seatrial import Space
from seatrial.crashes.data.columns.scales import infer_parameter
from seatrial.crashes.limits.learning import planned_search
from seatrial.crashes.limits.rules import Inequality
from seatrial.crashes.skill.rules import ThresholdPolicy

RUNS, PARAMETERS = 500, 10
LAWS = ((1, -1), (1, 0.5, -1), (1, 1, -2), (1, 0.7, -1.3), (1, -0.35), (1, 2, -1, 0.5), (1, 0.6, -1.7, 0.8))
# The share of outcomes that are flipped, and the scatter of the limit in standard deviations of the law.
NOISES = {"clean": (0, 0), "2% flipped": (0.02, 0), "blurred": (0, 0.15)}


def ratio_error(law: tuple[float, ...], sampling: str, noise: str, seed: int) -> float:
    """The worst relative error of any two exponents' ratio; infinite if no rule is a law of just those terms.

    Each range spans a factor of 4 to 100, and 10% to 35% of the runs are beyond the limit.
    """
    rng = np.random.default_rng([seed, LAWS.index(law)])
    lows, factors = 10 ** rng.uniform(-4, 4, PARAMETERS), 4 * 25 ** rng.random(PARAMETERS)
    unit = rng.random((RUNS, PARAMETERS))
    values = lows * (factors**unit if sampling == "log" else 1 + (factors - 1) * unit)
    runs, (flipped, scatter) = pd.DataFrame(values).add_prefix("x"), NOISES[noise]
    score = np.log(values[:, : len(law)]) @ law
    score += scatter * score.std() * rng.normal(size=RUNS)
    failed = (score > np.quantile(score, rng.uniform(0.65, 0.9))) ^ (rng.random(RUNS) < flipped)
    space = Space(tuple(infer_parameter(runs[name]) for name in runs))
    columns = {name: runs[name].to_numpy() for name in runs}
    rules = planned_search(space, columns, failed, ThresholdPolicy(), rng)()
    match [condition for rule in rules for condition in rule.conditions]:
        case [Inequality(is_power_law=True) as found] if {p.name for p in found.parameters} == set(
            runs.columns[: len(law)]
        ):
            exponents = dict(zip((p.name for p in found.parameters), found.weights, strict=True))
            scales = np.array([exponents[name] for name in runs.columns[: len(law)]]) / law
            return float(np.abs(scales[:, None] / scales - 1).max())
    return np.inf


def power_laws(seeds: int = 20) -> None:
    cases = list(product(LAWS, ("linear", "log"), NOISES, range(seeds)))
    table = pd.DataFrame(cases, columns=["law", "sampling", "noise", "seed"])
    table["error"] = [ratio_error(*case) for case in cases]
    table["within 15%"], table["right terms"] = table["error"] <= 0.15, table["error"] < np.inf
    table["law"] = table["law"].astype(str)
    for share in ("within 15%", "right terms"):
        print(share, table.pivot_table(share, "law", ["noise", "sampling"], margins=True).round(2), sep="\n")


def pop2(seeds: int = 10) -> None:
    """Learned on studies 1 and 2, and tried on study 3."""
    for seed in range(seeds):
        found = seatrial.analyze_crashes(POP2, "outcome == 0", holdout="Study == 3", rng=seed).to_dict()
        print([limit["expression"] for limit in found["limits"]], found["limits_together"], flush=True)


if __name__ == "__main__":
    parts = {"power-laws": power_laws, "pop2": pop2}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    logging.disable()
    for part in parser.parse_args().parts:
        parts[part]()
