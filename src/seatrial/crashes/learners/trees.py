"""Forests and boosted trees, for sharp and irregular boundaries."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit

from seatrial.crashes.arrays import Flags, Floats, Indices, base_log_odds, bounded_logit, log_loss
from seatrial.crashes.data.folds import FOLDS, assign_folds
from seatrial.crashes.learners.tree_loops import BINS, Growth, count_below, grow, walk

_LARGE = 3000  # runs; from here on, fewer and deeper trees do as well
_RUNS_IN_A_BIN, _FEWEST_BINS = 4, 64  # finer cuts than the runs can place would only cost time

_FOREST_TREES, _FOREST_TREES_IF_LARGE = 160, 32
_FOREST_DEPTH = 20  # seldom reached: the leaves' sizes stop a tree
# Leaves of a few runs, or shrunk ones, rank rare failures better than pure leaves do.
_LIGHTEST_LEAF, _EXTRA_RIDGE = 3, 2.0
_MOST_LEAVES = 4000  # bounds a saved model's size
# Features tried at a node: more than the customary root of their number, since few of them matter.
_FOREST_TRIES_PER_ROOT = 1.5
_EXTRA_TRIED_SHARE, _EXTRA_MOST_TRIES = 0.6, 16
_BASE_RATE_VOTES = 0.05  # this share of the votes keeps the log-odds finite where no tree sees a failure

_BAGS = 3  # with few runs, one left-out fold is too noisy to say when to stop
_FEWEST_ROUNDS, _MOST_ROUNDS, _PATIENCE = 10, 300, 20
_RATE = 0.15
_BOOSTED_DEPTH, _BOOSTED_DEPTH_IF_LARGE = 4, 6  # a mechanism seldom has more conditions
# Against overfitting: the runs that a tree sees, a leaf's least curvature, its ridge, and a cut's least gain.
_BOOSTED_SAMPLE, _BOOSTED_LIGHTEST, _BOOSTED_RIDGE, _BOOSTED_GAIN = 0.8, 0.3, 1.0, 0.5

Grown = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class _Bins:
    codes: np.ndarray  # (feature, run)
    edges: Floats  # (feature, bin): the upper edge of each bin

    @classmethod
    def of(cls, x: Floats) -> _Bins:
        bins = int(np.clip(len(x) // _RUNS_IN_A_BIN, _FEWEST_BINS, BINS))
        codes, edges = np.empty(x.T.shape, np.uint8), np.full((x.shape[1], bins), np.inf)
        for feature, column in enumerate(x.T):
            values = np.unique(column)
            between = (values[1:] + values[:-1]) / 2
            if len(between) >= bins:
                between = between[np.arange(1, bins) * len(between) // bins]
            edges[feature, : len(between)] = between
            codes[feature] = np.searchsorted(between, column)
        return cls(codes, edges)


@dataclass(frozen=True)
class Trees:
    roots: np.ndarray
    feature: np.ndarray
    child: np.ndarray
    cut: Floats
    value: Floats
    base: float

    @classmethod
    def _joined(cls, trees: list[Grown], bins: _Bins, scale: float, base: float) -> Self:
        sizes = [len(links) for links, _ in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        links, numbers = (np.concatenate(part) for part in zip(*trees, strict=True))
        feature = links[:, 0].astype(np.uint32)
        cut = bins.edges[feature, np.minimum(numbers[:, 0], bins.edges.shape[1] - 1).astype(np.intp)]
        child = (links[:, 1] + np.repeat(roots, sizes)).astype(np.uint32)
        return cls(roots.astype(np.uint32), feature, child, cut, scale * numbers[:, 1], base)

    @cached_property
    def _ranked_cuts(self) -> tuple[Floats, Indices, np.ndarray]:
        """Each feature's distinct cuts in order, where they start, and each node's rank among them."""
        inner = np.flatnonzero(self.child != np.arange(len(self.child)))
        # Complex numbers sort by their real part first.
        keys = self.feature[inner].astype(complex)
        keys.imag = self.cut[inner]
        distinct, place = np.unique(keys, return_inverse=True)
        starts = np.searchsorted(distinct.real, np.arange(int(self.feature.max(initial=0)) + 2))
        ranks = np.zeros(len(self.child), np.min_scalar_type(np.diff(starts).max()))
        ranks[inner] = place - starts[self.feature[inner]]
        return distinct.imag.copy(), starts, ranks

    def _sum(self, x: Floats) -> Floats:
        cuts, starts, ranks = self._ranked_cuts
        codes = count_below(x, cuts, starts, ranks.dtype)
        return self.base + walk(codes, self.roots, self.feature, self.child, ranks, self.value)

    def is_sound(self, features: int) -> bool:
        """Whether every walk ends, and stays within the arrays: the compiled loop does not check."""
        nodes = np.arange(len(self.child))
        if not len(nodes) == len(self.feature) == len(self.cut) == len(self.value):
            return False
        inner = (nodes < self.child) & (self.child < len(nodes) - 1)
        ends = np.where(self.child == nodes, self.cut == np.inf, inner)
        return bool(ends.all() and (self.feature < features).all() and (self.roots < len(nodes)).all())


class Forest(Trees):
    """A random forest (Breiman 2001), for sharp limits on single parameters."""

    at_random: ClassVar[bool] = False

    @classmethod
    def fit(cls, x: Floats, failed: Flags, rng: np.random.Generator) -> Self:
        bins, (runs, features) = _Bins.of(x), x.shape
        count = _FOREST_TREES if runs < _LARGE else _FOREST_TREES_IF_LARGE
        lightest = float(max(1 if cls.at_random else _LIGHTEST_LEAF, runs // _MOST_LEAVES))
        if cls.at_random:
            # A flag has only one cut, so trying many of them would make all the trees alike.
            graded = np.count_nonzero(bins.codes.max(axis=1) > 1)
            tries = max(np.sqrt(features), min(_EXTRA_TRIED_SHARE * graded, _EXTRA_MOST_TRIES))
            rule = Growth(
                depth=_FOREST_DEPTH, tries=round(tries), lightest=lightest, ridge=_EXTRA_RIDGE, at_random=True
            )
        else:
            tries = _FOREST_TRIES_PER_ROOT * np.sqrt(features)
            rule = Growth(depth=_FOREST_DEPTH, tries=round(tries), lightest=lightest)
        trees = []
        for seed in rng.integers(2**31, size=count).tolist():
            weight = np.ones(runs) if cls.at_random else np.asarray(rng.poisson(1.0, runs), np.float64)
            trees.append(grow(bins.codes, np.flatnonzero(weight), weight * failed, weight, rule, seed))
        return cls._joined(
            trees, bins, (1 - _BASE_RATE_VOTES) / count, _BASE_RATE_VOTES * float(failed.mean())
        )

    def log_odds(self, x: Floats) -> Floats:
        return bounded_logit(self._sum(x))


class ExtraTrees(Forest):
    """Extremely randomised trees (Geurts et al. 2006), for slanting and curved limits."""

    at_random = True


class BoostedTrees(Trees):
    @classmethod
    def fit(cls, x: Floats, failed: Flags, rng: np.random.Generator) -> BoostedTrees:
        """Newton boosting in a few bags, stopped where their left-out runs are best predicted."""
        bins, (runs, features) = _Bins.of(x), x.shape
        bags = _BAGS if runs < _LARGE else 1
        left_out = assign_folds(failed, np.arange(runs), FOLDS, rng) == np.arange(bags)[:, None]
        base = base_log_odds(failed)
        log_odds = np.full((bags, runs), base)
        root = np.zeros(1, np.uint32)
        rule = Growth(
            depth=_BOOSTED_DEPTH if runs < _LARGE else _BOOSTED_DEPTH_IF_LARGE,
            tries=max(2, math.ceil(features / 2)),
            lightest=_BOOSTED_LIGHTEST,
            ridge=_BOOSTED_RIDGE,
            gain=_BOOSTED_GAIN,
        )
        trees: list[Grown] = []
        losses: list[float] = []
        while len(losses) < _MOST_ROUNDS and (not losses or len(losses) - np.argmin(losses) < _PATIENCE):
            p = expit(log_odds)
            slope, weight = failed - p, p * (1 - p) + 1e-9
            drawn = ~left_out & (rng.random(p.shape) < _BOOSTED_SAMPLE)
            for bag, seed in enumerate(rng.integers(2**31, size=bags).tolist()):
                links, numbers = grow(
                    bins.codes, np.flatnonzero(drawn[bag]), slope[bag], weight[bag], rule, seed
                )
                trees.append((links, numbers))
                feature, child = links.T[:2].astype(np.uint32, "C")
                cut = np.minimum(numbers[:, 0], BINS - 1).astype(np.uint8)
                log_odds[bag] += _RATE * walk(bins.codes, root, feature, child, cut, numbers[:, 1].copy())
            losses.append(float(log_loss(log_odds, failed)[left_out].sum()))
        rounds = max(int(np.argmin(losses)) + 1, _FEWEST_ROUNDS)
        return cls._joined(trees[: rounds * bags], bins, _RATE / bags, base)

    def log_odds(self, x: Floats) -> Floats:
        return self._sum(x)
