"""What each learner adds to the committee: ``python -m benchmarks.crash_learners``.

The learners are trained once, and only the blend is fitted again without each of them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.crash_tables import REAL, SHAPES, Labelled, made
from seatrial import Space
from seatrial.crashes.committees import mixed
from seatrial.crashes.committees.stacking import Blend
from seatrial.crashes.data.columns.scales import infer_parameter
from seatrial.crashes.data.features import FeatureMap
from seatrial.crashes.data.folds import FOLDS, assign_folds

REPEATS = 4
MADE = ((120, 0, 6), (300, 0.02, 4), (4000, 0.002, 1))  # runs, the share of wrong labels, and tables
Trial = tuple[np.ndarray, np.ndarray, np.ndarray]  # outcomes, folds, and out-of-fold log-odds by learner


def out_of_fold(table: Labelled, seed: int) -> Trial:
    runs, failed = table
    space = Space(tuple(infer_parameter(runs[name]) for name in runs))
    unit, rng = space.to_unit(runs), np.random.default_rng(seed)
    x = FeatureMap.fit(space, unit).features(unit)
    z, fold = (x - x.mean(axis=0)) / x.std(axis=0), assign_folds(failed, np.arange(len(x)), FOLDS, rng)
    log_odds = np.empty((len(x), len(mixed.LEARNERS)))
    for tested in fold == np.arange(FOLDS)[:, None]:
        learners = [kind.fit(z[~tested], failed[~tested], rng) for kind in mixed.LEARNERS.values()]
        log_odds[tested] = mixed._opinions(learners, z[tested])
    return failed, fold, log_odds


def trials() -> Iterator[tuple[str, list[Trial]]]:
    for name, load in REAL.items():
        table = load()
        yield name, [out_of_fold(table, seed) for seed in range(REPEATS)]
    for shape in SHAPES:
        for runs, flipped, repeats in MADE:
            yield f"{shape} {runs}", [out_of_fold(made(shape, s, runs, flipped), s) for s in range(repeats)]


def scores(trial: Trial, without: Sequence[str]) -> tuple[float, float]:
    failed, fold, log_odds = trial
    kept, p = ~np.isin(list(mixed.LEARNERS), without), np.empty(len(failed))
    for tested in fold == np.arange(FOLDS)[:, None]:
        blend = Blend.fit(log_odds[~tested][:, kept], failed[~tested], mixed._PRIOR[kept])
        p[tested] = blend.probability(log_odds[tested][:, kept])
    return roc_auc_score(failed, p), log_loss(failed, p)


def report(tables: dict[str, list[Trial]], removals: Sequence[Sequence[str]]) -> None:
    areas, losses = {}, {}
    for name, repeats in tables.items():
        whole = np.mean([scores(trial, []) for trial in repeats], axis=0)
        less = {
            " + ".join(without): np.mean([scores(trial, without) for trial in repeats], axis=0)
            for without in removals
        }
        areas[name] = {"all": whole[0]} | {key: area - whole[0] for key, (area, _) in less.items()}
        losses[name] = {key: 100 * (loss / whole[1] - 1) for key, (_, loss) in less.items()}
    print("AUC, and its change without each learner", pd.DataFrame(areas).T.round(3).to_string(), sep="\n")
    print("Change of the log loss, %", pd.DataFrame(losses).T.round(1).to_string(), sep="\n")


if __name__ == "__main__":
    report(dict(trials()), [[name] for name in mixed.LEARNERS])
