"""The analysis of Lucas et al. (2013) scripted on scikit-learn: ``python -m benchmarks.crash_peer TABLE``."""

from __future__ import annotations

import sys
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import qmc
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.svm import SVC


def train(x: np.ndarray, failed: np.ndarray) -> tuple[list[CalibratedClassifierCV], float]:
    """The 100 members, and their pooled hold-out AUC."""
    members, outcomes, scores = [], [], []
    for rows, held_out in StratifiedShuffleSplit(100, test_size=0.2, random_state=0).split(x, failed):
        members.append(CalibratedClassifierCV(SVC(C=3, gamma=0.1), ensemble=False).fit(x[rows], failed[rows]))
        outcomes.append(failed[held_out])
        scores.append(members[-1].predict_proba(x[held_out])[:, 1])
    return members, roc_auc_score(np.concatenate(outcomes), np.concatenate(scores))


def votes(members: list[CalibratedClassifierCV], x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    each = np.array([member.predict_proba(x)[:, 1] for member in members])
    return each.mean(axis=0), each.std(axis=0)


def main_indices(members: list[CalibratedClassifierCV], dimensions: int) -> np.ndarray:
    unit = qmc.LatinHypercube(dimensions, rng=0).random(10_000)
    linear = np.sqrt(3) * (2 * unit - 1)
    pairs = [linear[:, i] * linear[:, j] for i, j in combinations(range(dimensions), 2)]
    basis = np.column_stack([linear, np.sqrt(5) * (6 * unit**2 - 6 * unit + 1), *pairs, np.ones(len(unit))])
    variances = np.linalg.lstsq(basis, np.log10(votes(members, unit)[0]))[0][:-1] ** 2
    return variances[: 2 * dimensions].reshape(2, -1).sum(axis=0) / variances.sum()


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1], sep=r"\s+")
    parameters = table.iloc[:, 2:-1]
    committee, pooled_auc = train(parameters.to_numpy(), table["outcome"].to_numpy() == 0)
    print(pooled_auc, pd.Series(main_indices(committee, parameters.shape[1]), parameters.columns).nlargest(4))
