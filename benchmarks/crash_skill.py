"""How good the crash predictions are: ``python -m benchmarks.crash_skill [PART ...]``."""

from __future__ import annotations

import argparse
import logging
import warnings

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import seatrial
from benchmarks.crash_tables import OCEAN, POP2, REAL, crashed
from seatrial import ocean

TABLES = ("pop2", "jules", "jules-crashes", "ocean")
REPEATS = 5
STOCK: dict[str, BaseEstimator] = {
    "logistic": LogisticRegression(),
    "sparse logistic": LogisticRegression(solver="liblinear", l1_ratio=1),
    "SVC": SVC(),
    "MLP": MLPClassifier(solver="lbfgs", random_state=0),
    "random forest": ensemble.RandomForestClassifier(300, random_state=0),
    "extra trees": ensemble.ExtraTreesClassifier(300, random_state=0),
    "gradient boosting": ensemble.GradientBoostingClassifier(random_state=0),
    "histogram boosting": ensemble.HistGradientBoostingClassifier(random_state=0),
}


def against_stock(name: str) -> None:
    x, failed = REAL[name]()
    areas, briers = [], []
    for train, test in RepeatedStratifiedKFold(n_splits=5, n_repeats=REPEATS, random_state=0).split(
        x, failed
    ):
        scores = {
            method: seatrial.fit_crashes(x.iloc[train], failed[train], method=method).predict(x.iloc[test])[
                "p_fail"
            ]
            for method in ("auto", "paper")
        }
        briers.append({method: brier_score_loss(failed[test], p) for method, p in scores.items()})
        for label, learner in STOCK.items():
            fit = make_pipeline(StandardScaler(), clone(learner)).fit(x.iloc[train], failed[train])
            scores[label] = (
                fit.decision_function(x.iloc[test])
                if label == "SVC"
                else fit.predict_proba(x.iloc[test])[:, 1]
            )
        areas.append({label: roc_auc_score(failed[test], score) for label, score in scores.items()})
    folds, brier = pd.DataFrame(areas), pd.DataFrame(briers).mean()
    best = folds[list(STOCK)].mean().idxmax()
    lead = folds["auto"] - folds[best]
    mean = folds.mean()
    print(f"{name}: AUC auto {mean['auto']:.3f}, paper {mean['paper']:.3f}, {best} {mean[best]:.3f}")
    print(f"  lead {lead.mean():+.3f} ± {lead.sem():.3f}")
    print(f"  Brier auto {brier['auto']:.4f}, paper {brier['paper']:.4f}", flush=True)


def advice(seeds: int = 10) -> None:
    """Learned on POP2's studies 1 and 2, and tried on study 3."""
    rows = []
    for seed in range(seeds):
        found = seatrial.analyze_crashes(POP2, "outcome == 0", holdout="Study == 3", rng=seed).to_dict()
        screen, box = found["advice"]["screening"]["holdout"], found["advice"]["safe_ranges"]
        rows.append((found["holdout"]["auc"], *screen.values(), box["share"], box["holdout"]["failures"]))
    print(pd.DataFrame(rows, columns=["AUC", "runs kept", "crashes kept", "box", "crashes in it"]).round(3))


def claims_skill(seed: int) -> bool:
    x, failed = REAL["pop2"]()
    return seatrial.analyze_crashes(x, np.random.default_rng(seed).permutation(failed)).has_skill


def boundary_models(
    seed: int, start: int = 100, step: int = 25, runs: int = 150
) -> dict[str, seatrial.CrashModel]:
    """A small hypercube followed by batches aimed at the boundary, and a hypercube of twice the size."""
    design = ocean.design(start, rng=[seed, 1])
    failed = crashed(design)
    while failed.sum() < 8 or len(design) < runs:
        if failed.sum() < 8:
            batch = ocean.design(step, rng=[seed, len(design)])
        else:
            batch = seatrial.fit_crashes(design, failed, space=OCEAN).next_runs(
                step, aim="boundary", rng=seed
            )
        design = pd.concat([design, batch[OCEAN.names]], ignore_index=True)
        failed = np.append(failed, crashed(batch))
    hypercube = ocean.design(2 * len(design), rng=[seed, 2])
    return {
        "boundary": seatrial.fit_crashes(design, failed, space=OCEAN),
        "hypercube of twice the runs": seatrial.fit_crashes(hypercube, crashed(hypercube), space=OCEAN),
    }


def boundary(seeds: int = 10) -> None:
    test = ocean.design(2000, rng=100)
    failed = crashed(test)
    areas = pd.DataFrame(
        {
            name: roc_auc_score(failed, model.predict(test)["p_fail"])
            for name, model in boundary_models(seed).items()
        }
        for seed in range(seeds)
    )
    print(areas.agg(["mean", "sem"]).round(4))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*TABLES, "advice", "shuffles", "boundary"])
    warnings.simplefilter("ignore")
    logging.disable()
    for part in parser.parse_args().parts:
        if part == "shuffles":
            print(f"skill claimed in {sum(map(claims_skill, range(100)))} of 100 shuffles")
        elif part == "advice":
            advice()
        elif part == "boundary":
            boundary()
        else:
            against_stock(part)
