"""Real and made tables of runs, each as its parameters and a flag for every failed run."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import DATA
from seatrial import ocean
from seatrial.api.demo import ocean_space
from seatrial.runtime.cores import thread_map
from seatrial.tables.reader import read_table

Labelled = tuple[pd.DataFrame, np.ndarray]

OCEAN = ocean_space()
POP2 = DATA / "pop2" / "pop_failures.dat"
crashed = partial(ocean.crashed, mapper=thread_map)


def _pop2() -> Labelled:
    table = read_table(POP2)
    return table.iloc[:, 2:-1], table["outcome"].to_numpy() == 0


def _jules(*statuses: str) -> Labelled:
    table = read_table(DATA / "jules" / "jules.csv")
    return table.iloc[:, :-2], table["status"].isin(statuses).to_numpy()


def _ocean() -> Labelled:
    """In unit coordinates, so that the stock classifiers get its log scales too."""
    runs = ocean.design(400, rng=0)
    return pd.DataFrame(OCEAN.to_unit(runs), columns=OCEAN.names), crashed(runs)


def _bisicles() -> Labelled:
    table = pd.read_csv(DATA / "bisicles" / "bisicles.csv")
    return table.drop(columns="slc"), table["slc"].isna().to_numpy()


def _modflow() -> Labelled:
    design, outputs = (
        pd.read_csv(DATA / "modflow" / f"{name}.csv", index_col=0, dtype={"real_name": str})
        for name in ("parameters", "observations")
    )
    return design.loc[:, design.nunique() > 1], ~design.index.isin(outputs.index)


def _gcam() -> Labelled:
    table = pd.read_csv(DATA / "gcam" / "runs.csv.gz").sample(4000, random_state=0)
    return "level " + table.iloc[:, :9].astype(str), table["forcing_2100"].isna().to_numpy()


# The higher the score, the sooner a run fails.
SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "product": lambda x: x[0] * np.sqrt(x[1]) / (0.2 + x[2]),
    "corners": lambda x: np.max([x[:2].min(0), (1 - x[2:5]).min(0) + 0.12, x[5] - 0.25], axis=0),
    "ball": lambda x: -((x[:3] - 0.4) ** 2).sum(0),
    "wave": lambda x: np.sin(9 * x[0]) + 2 * x[1] * x[2],
    "checkers": lambda x: (x[0] - 0.5) * (x[1] - 0.5),
    "diffuse": lambda x: 0.8 ** np.arange(len(x)) @ x,
}


def made(shape: str, seed: int = 0, runs: int = 300, flipped: float = 0.02) -> Labelled:
    """Twelve parameters. The highest 15% of the scores fail, and then some outcomes are flipped."""
    rng = np.random.default_rng(seed)
    x = rng.random((12, runs))
    score = SHAPES[shape](x)
    failed = (score > np.quantile(score, 0.85)) ^ (rng.random(runs) < flipped)
    return pd.DataFrame(x.T).add_prefix("x"), failed


REAL: dict[str, Callable[[], Labelled]] = {
    "pop2": _pop2,
    "jules": partial(_jules, "CRASHED", "LOWCARBON"),
    "jules-crashes": partial(_jules, "CRASHED"),
    "ocean": _ocean,
    "bisicles": _bisicles,
    "modflow": _modflow,
    "gcam": _gcam,
}
