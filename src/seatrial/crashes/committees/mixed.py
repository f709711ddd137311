"""The default committee: several kinds of learner, stacked on out-of-fold loss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from seatrial.crashes.arrays import Floats, Indices, log_loss
from seatrial.crashes.committees.predictor import Sample, Training, Votes
from seatrial.crashes.committees.stacking import Blend
from seatrial.crashes.data.folds import FOLDS, assign_folds
from seatrial.crashes.learners.gaussian_process import GaussianProcess
from seatrial.crashes.learners.limits import SharpLimits
from seatrial.crashes.learners.logistic import SparseLogistic
from seatrial.crashes.learners.trees import BoostedTrees, ExtraTrees, Forest
from seatrial.crashes.skill.ranking import auc
from seatrial.runtime.processes import process_map

Learner = SparseLogistic | SharpLimits | GaussianProcess | Forest | BoostedTrees

LEARNERS: dict[str, type[Learner]] = {
    "sparse logistic": SparseLogistic,
    "sharp limits": SharpLimits,
    "Gaussian process": GaussianProcess,
    "random forest": Forest,
    "extra trees": ExtraTrees,
    "boosted trees": BoostedTrees,
}
# Where the evidence is thin the forest leads: it assumes least, and is never very sure.
_PRIOR = np.array([{"random forest": 0.7, "extra trees": 0.2}.get(name, 0.1) for name in LEARNERS])
_SURE = 6.0  # log-odds beyond this are damped, so that one sure mistake cannot rule out a learner
_LEAST_SCALE = 0.02  # so that standardising does not blow up a feature that hardly varies


def _opinions(learners: Sequence[Learner], z: Floats) -> Floats:
    return _SURE * np.arcsinh(np.column_stack([learner.log_odds(z) for learner in learners]) / _SURE)


@dataclass(frozen=True)
class Stack:
    learners: tuple[Learner, ...]
    blend: Blend

    def probability(self, z: Floats) -> Floats:
        return self.blend.probability(_opinions(self.learners, z))


@dataclass(frozen=True)
class MixedCommittee:
    centre: Floats
    scale: Floats
    stacks: tuple[Stack, ...]  # the first has seen every run; each of the others has missed one fold

    def mean(self, x: Floats) -> Floats:
        return self.stacks[0].probability((x - self.centre) / self.scale)

    def mean_and_members(self, x: Floats) -> Floats:
        z = (x - self.centre) / self.scale
        return np.stack([stack.probability(z) for stack in self.stacks])

    def member(self, index: int, x: Floats) -> Floats:
        return self.stacks[1 + index].probability((x - self.centre) / self.scale)


@cache
def _load_loops() -> None:
    """By a tiny fit before the fork. Otherwise every worker would load them, and at first compile them."""
    x = np.linspace(0, 1, 40).reshape(-1, 2)
    for kind in (GaussianProcess, BoostedTrees):
        kind.fit(x, x[:, 0] > 0.5, np.random.default_rng(0)).log_odds(x)


def train_mixed(sample: Sample, rng: np.random.Generator, *, nested: bool) -> Training:
    """With ``nested``, not even the weights behind a run's own prediction have seen its outcome.

    Leaving out folds i and j serves as an inner fold of both, so nesting takes 10 more fits and not 20.
    """
    centre, scale = sample.x.mean(axis=0), np.maximum(sample.x.std(axis=0), _LEAST_SCALE)
    z, failed = (sample.x - centre) / scale, sample.failed
    fold = assign_folds(failed, sample.settings, FOLDS, rng)
    omissions = [left for size in range(3 if nested else 2) for left in combinations(range(FOLDS), size)]
    seed = int(rng.integers(2**63))

    def fit(task: int) -> tuple[tuple[Learner, ...], Floats]:
        left_out = np.isin(fold, omissions[task])
        generator = np.random.default_rng([seed, task])
        learners = tuple(kind.fit(z[~left_out], failed[~left_out], generator) for kind in LEARNERS.values())
        opinions = np.full((len(z), len(LEARNERS)), np.nan)
        for rows in np.array_split(np.flatnonzero(left_out), 1 + len(z) // 4096):
            opinions[rows] = _opinions(learners, z[rows]) if len(rows) else 0
        return learners if len(omissions[task]) < 2 else (), opinions

    _load_loops()
    fits = dict(zip(omissions, process_map(fit, range(len(omissions))), strict=True))
    opinions = {left: result[1] for left, result in fits.items()}
    outer = np.choose(fold[:, None], [opinions[(one,)] for one in range(FOLDS)])
    stacks = [Stack(fits[()][0], Blend.fit(outer, failed, _PRIOR))]
    stacks += [
        Stack(fits[(one,)][0], Blend.fit(outer[fold != one], failed[fold != one], _PRIOR))
        for one in range(FOLDS)
    ]
    if nested:
        unseen = _nested_votes(sample, fold, opinions)
    else:
        mean = np.choose(fold, [stack.blend.probability(outer) for stack in stacks[1:]])
        unseen = Votes(mean, np.zeros(len(z)))
    shares = stacks[0].blend.influence
    summary = {
        name: {"weight": share, "auc": auc(failed, column), "log_loss": log_loss(column, failed).mean()}
        for name, share, column in zip(LEARNERS, shares, outer.T, strict=True)
    }
    return Training(MixedCommittee(centre, scale, tuple(stacks)), unseen, {"learners": summary}, fold)


def _nested_votes(sample: Sample, fold: Indices, opinions: dict[tuple[int, ...], Floats]) -> Votes:
    rows = np.empty((FOLDS, len(fold)))
    for one in range(FOLDS):
        tested = fold == one
        pairs = [opinions[tuple(sorted({one, other}))] for other in range(FOLDS)]
        inner = np.choose(fold[:, None], pairs)
        blend = Blend.fit(inner[~tested], sample.failed[~tested], _PRIOR)
        ordered = [pairs[one], *pairs[:one], *pairs[one + 1 :]]
        rows[:, tested] = [blend.probability(opinion[tested]) for opinion in ordered]
    return Votes.of(rows)
