"""From a study's designs or ensemble to the values of each run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from seatrial.errors import blaming, listing
from seatrial.space.constrained import constrained_hypercube, constrained_sobol
from seatrial.space.designs import extend_latin_hypercube, latin_hypercube, sobol
from seatrial.space.parameters import Parameter, Space, Value
from seatrial.store.rules import rules_record
from seatrial.study.spec.constraints import derived_values
from seatrial.study.spec.file import RESERVED_COLUMNS, Study, typed
from seatrial.study.spec.imported import imported_runs
from seatrial.study.spec.schema import MAX_RUNS, MAX_VALUES, DesignTable, EnsembleTable
from seatrial.study.spec.seeds import Identity

Columns = dict[str, list[Any]]


@dataclass(frozen=True)
class RunPlan:
    """The runs of one study folder."""

    columns: Columns  # ``study`` (which design, from 1), then the parameters
    designs: list[dict[str, Any]]  # all that fixes each design's values, but not its size
    space: Space
    variant: str = ""

    @property
    def runs(self) -> int:
        return len(self.columns["study"])

    def values(self, run: int) -> dict[str, Any]:
        return {name: column[run - 1] for name, column in self.columns.items()}

    def identity(self, run: int) -> Identity:
        return Identity.of(self.designs[self.columns["study"][run - 1] - 1], self.variant, run)

    def of_members(self, members: int, **design: Any) -> RunPlan:
        """The same variant of an ensemble, with another size and other seeds."""
        columns = {name: values[:1] * members for name, values in self.columns.items()}
        return RunPlan(columns, [self.designs[0] | design], self.space, self.variant)


def plan_runs(study: Study) -> list[RunPlan]:
    """One plan for a design, and one for each variant of an ensemble."""
    with blaming(study.path):
        ensemble = study.tables.ensemble
        return [_plan_designs(study)] if ensemble is None else _plan_ensemble(study, ensemble)


def _plan_designs(study: Study) -> RunPlan:
    _check_size(study, sum(table.runs or 0 for table in study.tables.design))
    columns: Columns = {name: [] for name in ("study", *study.tables.parameters)}
    designs: list[dict[str, Any]] = []
    varied: set[str] = set()
    for number, table in enumerate(study.tables.design, 1):
        if table.table is not None:
            given, identity = imported_runs(study, table.table), {"method": "table", "seed": table.seed}
            identity |= rules_record(
                study.rules(given.keys() - study.space.rules.derived.keys(), table.constraints)
            )
        else:
            given, identity = _sample(study, table), _identity(study, table)
            if identity in designs:
                raise study.error(
                    "two designs have one seed, so they repeat each other", "Give each its own."
                )
        _append(columns, study, number, given, table.runs or len(next(iter(given.values()))), table)
        designs.append(identity)
        varied |= set(given)
    _check_size(study, len(columns["study"]))
    return RunPlan(columns, designs, Space(tuple(p for p in study.space if p.name in varied)))


def continue_plan(study: Study, wanted: RunPlan, earlier: Columns) -> RunPlan | None:
    """The ``earlier`` runs as they are, then those that ``wanted`` adds. None if it drops or alters any."""
    columns = {name: list(values) for name, values in earlier.items()}
    if set(columns) != set(wanted.columns):
        return None
    for number, design in enumerate(wanted.designs, 1):
        old, new = _rows_of(earlier, number), _rows_of(wanted.columns, number)
        have, want = len(old["study"]), len(new["study"])
        if have > want or (design["method"] == "table" and any(old[n] != new[n][:have] for n in old)):
            return None
        added = {name: values[have:] for name, values in new.items()}
        if design["method"] == "lhs" and 0 < have < want and design["parameters"]:
            space = design_space(study, study.tables.design[number - 1])
            sampled = space.to_unit(old)[int(design["include_default"]) :]
            rng = design["seed"] * MAX_RUNS + have
            unit = extend_latin_hypercube(sampled, want - have, rng=rng)
            drawn = _as_lists(space, constrained_hypercube(space, unit, rng=rng))
            added |= drawn | derived_values(space.rules, drawn, "a run")
        for name, values in added.items():
            columns[name] += values
    return RunPlan(
        {name: columns[name] for name in wanted.columns}, wanted.designs, wanted.space, wanted.variant
    )


def _rows_of(columns: Columns, number: int) -> Columns:
    rows = [row for row, study in enumerate(columns["study"]) if study == number]
    return {name: [values[row] for row in rows] for name, values in columns.items()}


def _check_size(study: Study, runs: int) -> None:
    if runs > MAX_RUNS or runs * len(study.tables.parameters) > MAX_VALUES:
        cause = f"{runs:,} runs are past the limit of {MAX_RUNS:,} runs and {MAX_VALUES:,} values"
        raise study.error(cause, "Split the study.")


def design_space(study: Study, table: DesignTable) -> Space:
    known = {*study.space.names, *(parameter.group for parameter in study.space)} - {""}
    if unknown := [name for name in table.vary or () if name not in known]:
        cause = f"design.vary names {listing(unknown)}, which is no group and no parameter with a range"
        raise study.error(cause, f"Choose from {listing(sorted(known), 30)}.")
    varied = [p for p in study.space if table.vary is None or p.name in table.vary or p.group in table.vary]
    return Space(tuple(varied), study.rules([p.name for p in varied], table.constraints))


def _as_lists(space: Space, unit: Any) -> Columns:
    return {name: values.tolist() for name, values in space.columns_from_unit(unit).items()}


def _sample(study: Study, table: DesignTable) -> Columns:
    space = design_space(study, table)
    runs, seed = table.runs or 0, table.seed
    if not space:
        return {}
    if table.method == "lhs":
        unit = constrained_hypercube(space, latin_hypercube(runs, len(space), rng=seed), rng=seed)
    elif space.rules.constraints:
        unit = constrained_sobol(space, runs, rng=seed)
    else:
        unit = sobol(runs, len(space), rng=seed)
    return _as_lists(space, unit)


def _axis(parameter: Parameter) -> list[Any]:
    return [parameter.kind, parameter.low, parameter.high, parameter.scale, *parameter.choices]


def _identity(study: Study, table: DesignTable) -> dict[str, Any]:
    space = design_space(study, table)
    return {
        **table.model_dump(by_alias=True, include={"method", "seed", "include_default"}),
        "parameters": {parameter.name: _axis(parameter) for parameter in space},
        "defaults": {n: v for n, v in study.defaults.items() if table.include_default or n not in space},
        **rules_record(space.rules),
    }


def _default(study: Study, name: str, why: str) -> Value:
    if name not in study.defaults:
        raise study.error(f"{name} has no value in {why}", f"Give [parameters.{name}] a default.")
    return study.defaults[name]


def _append(
    columns: Columns, study: Study, number: int, given: Columns, runs: int, table: DesignTable
) -> None:
    rules = study.rules(study.tables.parameters.keys() - study.space.rules.derived.keys(), table.constraints)
    drawn = [name for name in study.tables.parameters if name not in rules.derived]
    parts = {}
    if table.include_default:
        parts["the default run"] = {name: [_default(study, name, "the default run")] for name in drawn}
    where = f"design {number}"
    held = {name: [_default(study, name, where)] * runs for name in drawn if name not in given}
    parts[f"run {{}} of {table.table or where}"] = given | held
    columns["study"] += [number] * (runs + table.include_default)
    for called, part in parts.items():
        for name, values in (part | derived_values(rules, part, called)).items():
            columns[name] += values


def _variants(study: Study) -> dict[str, dict[str, Value]]:
    variants, sweep = dict(study.tables.variants), study.tables.sweep
    if sweep is not None:
        variants = variants or {"control": {}}
        for value in sweep.values:
            name = re.sub(r"[^\w.+-]+", "_", f"{sweep.parameter}_{value}")
            if name in variants:
                raise study.error(f"the sweep would make the variant {name} twice", "List each value once.")
            variants[name] = {sweep.parameter: value}
    folders = ["ledger", "study.json", "runs.csv", *(name.casefold() for name in variants)]
    for name in variants:
        if not re.fullmatch(r"\w[\w.+-]{0,99}", name) or folders.count(name.casefold()) > 1:
            remedy = "Use letters, digits and _.+-, and a name that no other file there has."
            raise study.error(f"the variant {name!r} cannot be a folder's name", remedy)
    return variants or {"": {}}


def _plan_ensemble(study: Study, ensemble: EnsembleTable) -> list[RunPlan]:
    variants, declared = _variants(study), study.tables.parameters
    names = dict.fromkeys([*declared, *(name for changes in variants.values() for name in changes)])
    names.pop("members", None)
    if taken := [name for name in names if name in RESERVED_COLUMNS or name in study.tables.metrics]:
        raise study.error(f"runs.csv has another column called {taken[0]!r}", "Choose another name.")
    plans: list[RunPlan] = []
    for variant, changes in variants.items():
        members = changes.get("members", ensemble.members)
        if type(members) is not int or members < 1:
            raise study.error(f"variants.{variant}.members should be a whole number above 0")
        _check_size(study, members + sum(plan.runs for plan in plans))
        where = f"the variant {variant}" if variant else "the ensemble"
        derived = [name for name in study.space.rules.derived if name not in changes]
        values = {
            n: changes[n] if n in changes else _default(study, n, where) for n in names if n not in derived
        }
        values |= {name: typed(table, values[name]) for name, table in declared.items() if name in values}
        given = {name: [value] for name, value in values.items()}
        values |= {
            name: value for name, (value,) in derived_values(study.rules(values), given, where).items()
        }
        columns: Columns = {name: [value] * members for name, value in {"study": 1, **values}.items()}
        identity = {"method": "ensemble", "seed": ensemble.seed, "parameters": values}
        plans.append(RunPlan(columns, [identity], Space(()), variant))
    return plans


def joint_columns(plans: Sequence[RunPlan]) -> Columns:
    """The runs of all variants as one table, as ``runs.csv`` will begin."""
    columns: Columns = {}
    for plan in plans:
        own = {"variant": [plan.variant] * plan.runs} if plan.variant else {}
        for name, values in {**own, "run": range(1, plan.runs + 1), **plan.columns}.items():
            if name != "study" or len(plan.designs) > 1:
                columns.setdefault(name, []).extend(values)
    return columns
