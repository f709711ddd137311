"""Whether the advice holds on known functions: ``python -m benchmarks.crash_advice [--set final]``.

Each analysis draws a function, 100 to 500 runs, 3 to 20 idle parameters, mixed scales, and label noise.
The true risk is known everywhere, so the safe ranges, the drivers and the repairs can all be judged.
"""

from __future__ import annotations

import argparse
import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

import seatrial
from seatrial.space.designs import latin_hypercube

# Runs fail where a score is high. Each takes points of the unit cube, and uses so many of its first axes.
Scores = dict[str, tuple[int, Callable[..., np.ndarray]]]
SETS: dict[str, Scores] = {
    # The thresholds in seatrial were chosen on these, ...
    "tuning": {
        "threshold": (1, lambda a: a),
        "product": (2, lambda a, b: a * b),
        "plane": (4, lambda a, b, c, d: a + 0.8 * b - 0.6 * c + 0.4 * d),
        "either": (2, np.maximum),
        "corner": (3, lambda a, b, c: np.minimum.reduce([a, b, 1 - c])),
        "band": (1, lambda a: -abs(a - 0.45)),
        "ball": (2, lambda a, b: -np.hypot(a - 0.6, b - 0.4)),
        "two mechanisms": (4, lambda a, b, c, d: np.maximum(a + b, 1 + c - d)),
    },
    # ... and never on these.
    "final": {
        "ratio": (2, lambda a, b: (a + 0.1) / (b + 0.2)),
        "Courant": (3, lambda a, b, c: (0.2 + a) * np.sqrt(0.1 + b) / (0.5 + c)),
        "both ends": (2, lambda a, b: abs(a - 0.55) + 0.2 * b),
        "saddle": (2, lambda a, b: (a - 0.5) * (b - 0.4)),
        "wave": (2, lambda a, b: b + 0.25 * np.sin(7 * a)),
        "three ways": (3, lambda a, b, c: np.maximum.reduce([a, 0.97 - b, c - 0.02])),
        "shell": (3, lambda a, b, c: a**2 + b**2 + c**2),
        "switch": (3, lambda a, b, c: np.where(a > 0.5, b, 0.9 - c)),
        "five": (5, lambda a, b, c, d, e: 2 * a - 1.5 * b + c + d * e),
        "cliff": (1, lambda a: -a),
    },
}
FIRST_SEEDS = {"tuning": 0, "final": 10_000}
REPAIRS = 10


@dataclass(frozen=True)
class Truth:
    active: int
    score: Callable[..., np.ndarray]
    is_log: np.ndarray
    edge: float
    blur: float  # of the edge
    flipped: float  # the chance that a run ends the other way

    @property
    def names(self) -> list[str]:
        return [f"p{axis}" for axis in range(len(self.is_log))]

    def table(self, unit: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(np.where(self.is_log, 10 ** (3 * unit - 4), 5 + 2 * unit), columns=self.names)

    def risk(self, table: pd.DataFrame) -> np.ndarray:
        values = table[self.names].to_numpy(float)
        unit = np.where(self.is_log, (np.log10(values) + 4) / 3, (values - 5) / 2)
        beyond = (1 + np.tanh((self.score(*unit.T[: self.active]) - self.edge) / self.blur)) / 2
        return self.flipped + (1 - 2 * self.flipped) * beyond


def draw_truth(active: int, score: Callable[..., np.ndarray], rng: np.random.Generator) -> Truth:
    scores = score(*rng.random((active, 10_000)))
    return Truth(
        active,
        score,
        is_log=rng.random(active + rng.choice([3, 4, 6, 8, 12, 20])) < 0.3,
        edge=float(np.quantile(scores, 1 - rng.uniform(0.1, 0.35))),
        blur=scores.std() * rng.choice([1e-6, 0.1, 0.4]),
        flipped=rng.choice([0.01, 0.02, 0.03, 0.05, 0.1]),
    )


def trial(scores: Scores, seed: int) -> dict[str, object]:
    rng, name = np.random.default_rng(seed), list(scores)[seed % len(scores)]
    truth = draw_truth(*scores[name], rng)
    runs = truth.table(latin_hypercube(rng.choice([100, 150, 200, 300, 500]), len(truth.names), rng=rng))
    failed = rng.random(len(runs)) < truth.risk(runs)
    row: dict[str, object] = {"function": name, "runs": len(runs), "noise": truth.flipped}
    try:
        found = seatrial.analyze_crashes(runs, failed, parameters=truth.names, rng=seed)
    except seatrial.InputError:
        return row
    causes = set(truth.names[: truth.active])
    row |= {
        "skill": found.has_skill,
        "idle driver": bool(set(found.drivers) - causes),
        "causes named": len(causes & set(found.drivers)) / len(causes),
    }
    anywhere = truth.table(rng.random((50_000, len(truth.names))))
    if box := found.safe_ranges:
        within = [anywhere[name].between(kept["low"], kept["high"]) for name, kept in box.ranges.items()]
        risk = truth.risk(anywhere)[np.all([np.ones(len(anywhere), bool), *within], axis=0)].mean()
        row |= {"true risk": risk, "risk": box.risk, "bound": box.risk_bound, "share": box.share}
    if found.has_skill:
        repaired = seatrial.predict(found.model, anywhere[: 4 * REPAIRS], changes=REPAIRS).repaired
        row["risk after repair"] = truth.risk(repaired).mean() if len(repaired) else np.nan
    return row


def summarise(rows: pd.DataFrame) -> None:
    boxes = rows.dropna(subset="bound")
    print(f"{len(rows)} analyses: {rows['skill'].isna().sum()} refused, {rows['skill'].sum()} with skill")
    print(f"risk_bound held in {(boxes['true risk'] <= boxes['bound']).sum()} of {len(boxes)} with ranges")
    print(f"an idle parameter was called a driver in {rows['idle driver'].sum()}")
    means = ["causes named", "share", "risk", "true risk", "bound", "noise", "risk after repair"]
    print(rows.astype(dict.fromkeys(means, float)).groupby("runs")[means].mean().round(3).to_string())
    print(rows[means].astype(float).mean().round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, default="final")
    parser.add_argument("--analyses", type=int, default=100)
    options = parser.parse_args()
    logging.disable()
    seeds = FIRST_SEEDS[options.set] + np.arange(options.analyses)
    summarise(pd.DataFrame([trial(SETS[options.set], int(seed)) for seed in seeds]))
