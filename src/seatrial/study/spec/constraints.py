"""A study's constraints and derived parameters: read from its file, and held against runs that were given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from seatrial.errors import InputError, listing
from seatrial.space.parameters import Space
from seatrial.space.rules import Rules
from seatrial.space.values import Value, choice_label
from seatrial.study.spec.schema import ParameterTable

_ROUNDING = 1e-4  # what a table that was saved with few digits may be off by


def study_rules(
    tables: Mapping[str, ParameterTable], constraints: Sequence[str], fixed: Mapping[str, Value]
) -> Rules:
    derived = {name: table.expression for name, table in tables.items() if table.expression is not None}
    integers = tuple(name for name in derived if tables[name].type == "integer")
    return Rules(tuple(dict.fromkeys(constraints)), derived, integers, fixed)


def check_rules(space: Space) -> None:
    """A slip in a name or a choice is refused before any design is drawn."""
    rules = space.rules
    rules.allows(space.columns_from_unit(np.full((1, len(space)), 0.5)))
    for expression in (*rules.conditions, *rules.formulas.values()):
        for name, word in expression.compared_words():
            choices = space[name].choices if name in space else ()
            if choices and choice_label(word) not in map(choice_label, choices):
                raise expression.error(
                    f"compares {name} with {word!r}", f"Its choices are {listing(choices)}."
                )


def derived_values(rules: Rules, runs: Mapping[str, list[Any]], called: str) -> dict[str, list[Any]]:
    """The derived parameters of runs that must meet the rules. ``called`` names a run; {} is its number."""
    if not rules:
        return {}
    columns = {name: np.array(values, object) for name, values in runs.items()}
    if not (met := rules.met(columns)).all():
        row, which = np.argwhere(~met.T)[0]
        broken = int((~met.all(axis=0)).sum())
        raise rules.conditions[which].error(
            f"is broken by {called.replace('{}', str(row + 1))}"
            + f" ({broken} runs break one)" * (broken > 1),
            "Change or remove those runs, or give the constraint to the other designs only.",
        )
    derived = rules.derive(columns)
    for name in derived.keys() & runs.keys():
        if not (agree := np.isclose(runs[name], derived[name], rtol=_ROUNDING, atol=0)).all():
            row = int(agree.argmin())
            raise InputError(
                f"{called.replace('{}', str(row + 1))} has {name} = {runs[name][row]}, "
                f"but {rules.derived[name]!r} is {derived[name][row]}",
                "Leave the column out: it is derived.",
            )
    return {name: values.tolist() for name, values in derived.items()}
