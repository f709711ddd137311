"""The committee of 100 support vector machines of Lucas et al. (2013)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import get_args

import numpy as np
from scipy.special import expit

from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.committees.predictor import Sample, Training, Votes
from seatrial.crashes.data.folds import FOLDS, assign_folds
from seatrial.crashes.learners.logistic import fit_logistic, with_intercept
from seatrial.crashes.learners.svm import SvmKernel, SvmSettings, fit_svm
from seatrial.crashes.skill.ranking import auc
from seatrial.runtime.cores import thread_map

MEMBERS = 100  # as published
MAX_RUNS = 8_000  # the kernel matrix then takes half a gigabyte
# Half decades around the published C = 3 and gamma = 0.1.
_PENALTIES = (0.3, 1.0, 3.0, 10.0, 30.0)
_GAMMAS = (0.01, 0.03, 0.1, 0.3, 1.0)
_TUNING_ROUNDS = 4  # of five folds each: enough to rank the settings, at a fifth of a committee's splits


@dataclass(frozen=True)
class SvmCommittee:
    """All members draw on one set of support vectors, so one kernel matrix serves them all."""

    settings: SvmSettings
    support: Floats
    coefficients: Floats  # (member, support vector), with Platt's slope folded in
    offsets: Floats

    def members(self, x: Floats) -> Floats:
        return expit(self.coefficients @ self.settings.matrix(self.support, x) + self.offsets[:, None])

    def mean(self, x: Floats) -> Floats:
        return self.members(x).mean(axis=0)

    def mean_and_members(self, x: Floats) -> Floats:
        members = self.members(x)
        return np.vstack([members.mean(axis=0), members])

    def member(self, index: int, x: Floats) -> Floats:
        return self.members(x)[index]


def candidates(
    kernel: SvmKernel | None, penalty: float | None, gamma: float | None, *, tune: bool
) -> list[SvmSettings]:
    """The settings to try. What is not given is tuned, or else as published."""
    published = SvmSettings()
    kernels = [kernel] if kernel else get_args(SvmKernel) if tune else [published.kernel]
    penalties = [penalty] if penalty else _PENALTIES if tune else [published.penalty]
    gammas = [gamma] if gamma else _GAMMAS if tune else [published.gamma]
    return [
        SvmSettings(name, cost, width)
        for name in kernels
        for width, cost in product(gammas[:1] if name == "linear" else gammas, penalties)
    ]


def _held_out(sample: Sample, rounds: int, rng: np.random.Generator) -> Flags:
    """(member, run): the fifth that each member leaves out. Every run is left out equally often."""
    splits = [assign_folds(sample.failed, sample.settings, FOLDS, rng) for _ in range(rounds)]
    return np.array([fold == one for fold in splits for one in range(FOLDS)])


def _pooled_auc(failed: Flags, scores: Floats, held_out: Flags) -> float:
    return auc(np.broadcast_to(failed, held_out.shape)[held_out], scores[held_out])


def _decisions(gram: Floats, failed: Flags, rows: Indices, tested: Flags, penalty: float) -> Floats:
    return fit_svm(gram, failed, rows[~tested], penalty).decision(gram, rows[tested])


def _tuning_scores(sample: Sample, options: Sequence[SvmSettings], rng: np.random.Generator) -> list[float]:
    held_out, rows = _held_out(sample, _TUNING_ROUNDS, rng), np.arange(len(sample.x))

    def score(settings: SvmSettings) -> float:
        gram, decisions = settings.matrix(sample.x, sample.x), np.zeros(held_out.shape)
        for decision, tested in zip(decisions, held_out, strict=True):
            decision[tested] = _decisions(gram, sample.failed, rows, tested, settings.penalty)
        return _pooled_auc(sample.failed, decisions, held_out)

    return list(thread_map(score, options))


def _platt(decisions: Floats, failed: Flags) -> Floats:
    """Slope and intercept of Platt's (1999) sigmoid, with his softened targets."""
    target = np.where(failed, (failed.sum() + 1) / (failed.sum() + 2), 1 / ((~failed).sum() + 2))
    return fit_logistic(with_intercept(decisions[:, None]), target, np.full(2, 1e-6), tolerance=1e-4)


def _train(sample: Sample, settings: SvmSettings, rng: np.random.Generator) -> Training:
    gram, failed = settings.matrix(sample.x, sample.x), sample.failed
    held_out = _held_out(sample, MEMBERS // FOLDS, rng)
    generators = rng.spawn(MEMBERS)

    def member(index: int) -> Floats:
        rows = np.flatnonzero(~held_out[index])
        fold = assign_folds(failed[rows], sample.settings[rows], FOLDS, generators[index])
        decisions = np.empty(len(rows))
        for one in range(FOLDS):
            decisions[fold == one] = _decisions(gram, failed, rows, fold == one, settings.penalty)
        slope, intercept = _platt(decisions, failed[rows])
        machine = fit_svm(gram, failed, rows, settings.penalty)
        weights = np.zeros(len(failed) + 1)
        weights[machine.support], weights[-1] = (
            slope * machine.coefficients,
            slope * machine.offset + intercept,
        )
        return weights

    weights = np.array(list(thread_map(member, range(MEMBERS))))
    used = weights[:, :-1].any(axis=0)
    committee = SvmCommittee(settings, sample.x[used], weights[:, :-1][:, used], weights[:, -1].copy())
    p = expit(weights[:, :-1] @ gram + weights[:, -1:])
    unseen = Votes(p.mean(axis=0, where=held_out), p.std(axis=0, where=held_out))
    summary = {**asdict(settings), "pooled_auc": _pooled_auc(failed, p, held_out)}
    return Training(committee, unseen, summary, held_out[:FOLDS].argmax(axis=0))


def train_paper(
    sample: Sample, options: Sequence[SvmSettings], rng: np.random.Generator, *, nested: bool
) -> Training:
    """The option with the best pooled hold-out AUC wins; ``nested`` repeats that choice in each fold."""
    if len(options) == 1:
        return _train(sample, options[0], rng)
    scores = _tuning_scores(sample, options, rng)
    whole = _train(sample, options[int(np.argmax(scores))], rng)
    tuning = [
        {**asdict(settings), "pooled_auc": score} for settings, score in zip(options, scores, strict=True)
    ]
    unseen = whole.unseen
    if nested:
        rows = np.empty((1 + MEMBERS, len(sample.x)))
        for tested in whole.folds == np.arange(FOLDS)[:, None]:
            committee = train_paper(sample.take(~tested), options, rng, nested=False).committee
            rows[:, tested] = committee.mean_and_members(sample.x[tested])
        unseen = Votes.of(rows)
    return Training(whole.committee, unseen, {**whole.summary, "tuning": tuning}, whole.folds)
