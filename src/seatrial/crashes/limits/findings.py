"""The limits that are worth printing, and how well they do on runs that their search never saw."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.limits.learning import planned_search
from seatrial.crashes.limits.rules import Columns, Rule, breaks_any, take, worst_margin
from seatrial.crashes.limits.skill import Calls, LimitSkill
from seatrial.crashes.limits.spelling import Fortran, Python
from seatrial.crashes.skill.rules import ThresholdPolicy
from seatrial.runtime.processes import process_map
from seatrial.space.designs import latin_hypercube
from seatrial.space.expressions import avoiding
from seatrial.space.parameters import Space

_POINTS = 20_000  # a share of the space is then good to half a per cent


@dataclass(frozen=True)
class Outcome:
    failed: Flags
    committee: Floats  # its probability of failure, from models that did not train on the run


@dataclass(frozen=True)
class LimitRuns:
    values: Columns  # each parameter's, in the user's units
    failed: Flags
    committee: Floats
    groups: Indices | None = None  # runs with one number are replicates


@dataclass(frozen=True)
class Beyond:
    """The runs that break a limit, and the failures of any kind among them."""

    runs: int
    failures: int

    @classmethod
    def of(cls, rule: Rule, runs: LimitRuns) -> Beyond:
        holds = rule.holds(runs.values)
        return cls(int(holds.sum()), int(runs.failed[holds].sum()))


@dataclass(frozen=True)
class Limit:
    """One mechanism of failure, as a short rule in the units of the table.

    Attributes
    ----------
    expression : str
        True where runs fail.
    constraint : str
        Its opposite, for a study's ``constraints``.
    python, fortran : str
        The expression in those languages.
    variables : dict
        By language, the variable for each parameter whose name is none.
    parameters : tuple of str
        Those that it uses.
    mode : str or None
        The failure mode that it was learned from; None for all failures together.
    share : float
        The share of the space that it keeps.
    training, holdout
        The ``runs`` that break it, and the ``failures`` among them.
    folds_agreeing : int
        In how many folds the search found a rule with the same parameters.
    skill
        In cross-validation, of all the limits of its mode together.

    Examples
    --------
    >>> import numpy as np, pandas as pd, seatrial
    >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["dt", "wind", "albedo"])
    >>> seatrial.analyze_crashes(runs, runs["dt"] > runs["wind"]).to_dict()["limits"][0]["constraint"]
    'not (dt > wind)'
    """

    expression: str
    constraint: str
    python: str
    fortran: str
    variables: dict[str, dict[str, str]]
    parameters: tuple[str, ...]
    mode: str | None
    share: float
    training: Beyond
    holdout: Beyond | None
    folds_agreeing: int
    skill: LimitSkill


@dataclass(frozen=True)
class Together:
    """All the limits against all the failures."""

    share: float
    folds: int
    cross_validated: LimitSkill
    holdout: LimitSkill | None
    modes_without_limit: tuple[str, ...]


@dataclass(frozen=True)
class LimitFindings:
    limits: tuple[Limit, ...] = ()
    rules: tuple[Rule, ...] = ()
    together: Together | None = None
    searched: bool = False

    def fails(self, values: Columns) -> Flags:
        """The runs that break any limit."""
        return breaks_any(self.rules, {name: np.asarray(values[name]) for name in values})

    def plain_data(self) -> dict[str, Any]:
        return {
            "limits": [asdict(limit) | {"parameters": list(limit.parameters)} for limit in self.limits],
            "limits_together": asdict(self.together) if self.together else None,
        }


@dataclass(frozen=True)
class _Explanation:
    """The rules for one kind of failure, and what each fold's own rules made of its runs."""

    mode: str | None
    rules: Sequence[Rule]
    by_fold: Sequence[Sequence[Rule]]
    unseen: Calls
    skill: LimitSkill


def find_limits(
    space: Space,
    runs: LimitRuns,
    folds: Indices,
    policy: ThresholdPolicy,
    rng: np.random.Generator,
    *,
    modes: Mapping[str, Outcome | None] | None = None,
    holdout: LimitRuns | None = None,
    anywhere: Columns | None = None,
) -> LimitFindings:
    """Each mode gets limits of its own; without modes, or if none has any, all failures are taken as one.

    A mode that the committee cannot predict is None. ``anywhere`` are runs spread over the space, by
    default a Latin hypercube.
    """

    def explain(outcomes: Mapping[Any, Outcome | None]) -> list[_Explanation]:
        tried = (
            _explain(space, runs, mode, one, folds, policy, rng) for mode, one in outcomes.items() if one
        )
        return [explanation for explanation in tried if explanation]

    found = explain(modes or {}) or explain({None: Outcome(runs.failed, runs.committee)})
    if not found:
        return LimitFindings(searched=True)
    rules = tuple(rule for explanation in found for rule in explanation.rules)
    if anywhere is None:
        used = Space(tuple(dict.fromkeys(parameter for rule in rules for parameter in rule.parameters)))
        anywhere = used.columns_from_unit(latin_hypercube(_POINTS, len(used), rng=rng))
    unseen = Calls(
        np.any([each.unseen.excluded for each in found], axis=0),
        np.stack([each.unseen.margin for each in found]).max(axis=0),
    )
    explained = [each.mode for each in found]
    together = Together(
        float(1 - breaks_any(rules, anywhere).mean()),
        len(found[0].by_fold),
        LimitSkill.of(unseen, runs.failed, runs.committee),
        LimitSkill.of(_calls(rules, holdout.values), holdout.failed, holdout.committee) if holdout else None,
        () if None in explained else tuple(mode for mode in modes or {} if mode not in explained),
    )
    limits = tuple(
        _limit(rule, each, space, runs, holdout, anywhere) for each in found for rule in each.rules
    )
    return LimitFindings(limits, rules, together, searched=True)


def _calls(rules: Sequence[Rule], values: Columns) -> Calls:
    return Calls(breaks_any(rules, values), worst_margin(rules, values))


def _explain(
    space: Space,
    runs: LimitRuns,
    mode: str | None,
    outcome: Outcome,
    folds: Indices,
    policy: ThresholdPolicy,
    rng: np.random.Generator,
) -> _Explanation | None:
    def search_in(rows: Flags) -> Callable[[], list[Rule]]:
        groups = None if runs.groups is None else runs.groups[rows]
        return planned_search(space, take(runs.values, rows), outcome.failed[rows], policy, rng, groups)

    # A run that died of something else might have died of this too, so it is no evidence either way.
    known = outcome.failed | ~runs.failed
    values, failed, committee = take(runs.values, known), outcome.failed[known], outcome.committee[known]
    searches, unspent = [search_in(known)], rng.bit_generator.state
    each_fold = folds == np.unique(folds)[:, None]
    searches += [search_in(known & ~tested) for tested in each_fold]
    with closing(process_map(operator.call, searches)) as found:
        whole = next(found)
        # The folds vouch for the search. This catches the one search that went astray, and saves time.
        if not LimitSkill.of(_calls(whole, values), failed, committee).comes_near_committee:
            rng.bit_generator.state = unspent  # searches that are called off use no random numbers
            return None
        by_fold = list(found)
    excluded, margin = np.zeros(len(folds), bool), np.zeros(len(folds))
    for tested, rules in zip(each_fold, by_fold, strict=True):
        calls = _calls(rules, take(runs.values, tested))
        excluded[tested], margin[tested] = calls.excluded, calls.margin
    skill = LimitSkill.of(Calls(excluded[known], margin[known]), failed, committee)
    if not skill.comes_near_committee:
        return None
    return _Explanation(mode, whole, by_fold, Calls(excluded, margin), skill)


def _limit(
    rule: Rule,
    explanation: _Explanation,
    space: Space,
    runs: LimitRuns,
    holdout: LimitRuns | None,
    anywhere: Columns,
) -> Limit:
    names = tuple(parameter.name for parameter in rule.parameters)
    languages = {"python": Python(space.names), "fortran": Fortran(space.names)}
    return Limit(
        expression=rule.text(),
        constraint=avoiding(rule.text()),
        python=rule.text(languages["python"]),
        fortran=rule.text(languages["fortran"]),
        variables={
            title: {name: code.variables[name] for name in names if code.variables[name] != name}
            for title, code in languages.items()
        },
        parameters=names,
        mode=explanation.mode,
        share=float(1 - rule.holds(anywhere).mean()),
        training=Beyond.of(rule, runs),
        holdout=Beyond.of(rule, holdout) if holdout else None,
        folds_agreeing=sum(
            any(set(other.parameters) == set(rule.parameters) for other in rules)
            for rules in explanation.by_fold
        ),
        skill=explanation.skill,
    )
