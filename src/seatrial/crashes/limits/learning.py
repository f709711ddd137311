"""From runs and their outcomes to printed rules: all that the cross-validation has to repeat."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit, logit

from seatrial.crashes.arrays import Flags, Floats, Indices, bounded_logit
from seatrial.crashes.learners.sampling import balanced_sample
from seatrial.crashes.limits.bounds import place_bounds
from seatrial.crashes.limits.rounding import round_weights
from seatrial.crashes.limits.rules import Columns, Rule
from seatrial.crashes.limits.search import Search
from seatrial.crashes.limits.soft import soft_probability
from seatrial.crashes.limits.terms import Terms
from seatrial.crashes.skill.rules import ThresholdPolicy
from seatrial.space.parameters import Space

_DEFAULT_COST_RATIO = 10.0  # twice the screen's: a limit is written down, and then trusted unseen
_MOST_RUNS = 2000  # for the search, which more would hardly change; the bounds are placed on all


def planned_search(
    space: Space,
    columns: Columns,
    failed: Flags,
    policy: ThresholdPolicy,
    rng: np.random.Generator,
    groups: Indices | None = None,
) -> Callable[[], list[Rule]]:
    """The search for rules, with its random numbers drawn, so that it can run in any process and at any time.

    Runs with one number in ``groups`` are replicates.
    """
    if failed.all() or not failed.any():
        return list
    worth, independent = _independent(failed, np.arange(len(failed)) if groups is None else groups, rng)
    if not 0 < failed[independent].mean() < 1:
        return list
    sample = independent[balanced_sample(failed[independent], _MOST_RUNS, rng)]
    return partial(_search, space, columns, failed, policy, worth, independent, sample)


def _search(
    space: Space,
    columns: Columns,
    failed: Flags,
    policy: ThresholdPolicy,
    worth: Floats,
    independent: Indices,
    sample: Indices,
) -> list[Rule]:
    terms = Terms.of(space, columns)
    if not terms.terms:
        return []
    search = Search(terms.take(sample), failed[sample])
    fit, drafts = round_weights(search, search.best())
    # A sample that favours one outcome multiplies all odds by one factor.
    shift = logit(failed[independent].mean()) - logit(failed[sample].mean())
    p = expit(bounded_logit(soft_probability(fit, terms.x)) + shift)
    level = _level(policy, failed, p, expit(fit.background + shift))
    starts = [[edge.margin(terms.x) + shift > logit(level) for edge in each.edges] for each in fit.mechanisms]
    # Outcomes alone would put a blurred edge wherever a few failures lie; the fit alone blurs a sharp one.
    return place_bounds(drafts, starts, columns, worth * ((p + failed) / 2 - level))


def _independent(failed: Flags, groups: Indices, rng: np.random.Generator) -> tuple[Floats, Indices]:
    """What each run is worth as evidence, and as many runs of each group as it is worth.

    Otherwise the replicates of one unlucky setting would pay for a rule of their own.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    failures = np.bincount(group, failed)
    disagreement = failures @ (sizes - failures) / max(int(sizes @ (sizes - 1)), 1)
    correlation = max(1 - float(disagreement / failed.var()), 0.0)
    worth = 1 / (1 + (sizes - 1) * correlation)
    order = np.lexsort((rng.random(len(group)), group))
    place = np.arange(len(group)) - (sizes.cumsum() - sizes)[group[order]]
    return worth[group], order[place < np.round(sizes * worth)[group[order]]]


def _level(policy: ThresholdPolicy, failed: Flags, p: Floats, background: float) -> float:
    """The risk that is not worth taking, on top of that which strikes anywhere."""
    if policy.catch is not None:
        return policy.on_scores(failed, p)
    level = background + (1 - background) / (1 + (policy.cost_ratio or _DEFAULT_COST_RATIO))
    # Unless the user has set the cost, a mechanism that seldom strikes is still worth naming.
    return level if policy.cost_ratio else min(level, (background + p.max()) / 2)
