"""Reading a study file."""

from __future__ import annotations

import os
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from seatrial.errors import InputError, blaming, listing
from seatrial.runtime.output import StrPath
from seatrial.space.designs import Rng
from seatrial.space.parameters import Parameter, Space, Value, default_scale
from seatrial.space.rules import Rules
from seatrial.study.spec.constraints import check_rules, study_rules
from seatrial.study.spec.schema import ParametersFile, ParameterTable, RunTable, StudyFile, TomlTable
from seatrial.study.spec.seeds import as_seed

RESERVED_COLUMNS = ("run", "study", "variant", "status", "reason")
MAX_FILE_BYTES = 5_000_000


@dataclass(frozen=True)
class Study:
    tables: StudyFile
    space: Space  # the parameters that have a range or choices
    defaults: Mapping[str, Value]
    path: Path | None  # None for a study that was described in Python

    @cached_property
    def home(self) -> Path:
        """The folder from which the study's relative paths start."""
        return Path.cwd() if self.path is None else self.path.absolute().parent

    def locate(self, name: str) -> Path:
        return self.home / os.path.expanduser(name)  # noqa: PTH111 (leaves an unknown ~name as it is)

    def rules(self, varied: Collection[str], constraints: Sequence[str] = ()) -> Rules:
        """The study's rules and these constraints, where all that is not ``varied`` has its default."""
        every = [*self.tables.constraints, *constraints]
        return study_rules(self.tables.parameters, every, self.defaults).within(varied, {})

    def error(self, cause: str, remedy: str = "") -> InputError:
        return InputError(cause, remedy, self.path)


def load_study(path: StrPath, *, seed: Rng = None) -> Study:
    return build_study(read_toml(path), Path(path), seed=seed)


def load_space(path: StrPath) -> Space:
    """The parameters of a study file that have a range or choices, under the rules of its last design."""
    content = read_toml(path)
    tables = checked(
        ParametersFile, {k: content[k] for k in ("parameters", "constraints") if k in content}, path
    )
    designs = content.get("design")
    last = designs[-1] if isinstance(designs, list) and designs else designs
    own = checked(
        ParametersFile, {"constraints": last.get("constraints", [])} if isinstance(last, dict) else {}, path
    )
    space = _space(tables.parameters, [*tables.constraints, *own.constraints], path)
    if not space:
        raise InputError("no parameter has a range", "Add [parameters.NAME] with low and high.", path)
    return space


def build_study(content: Mapping[str, Any], path: Path | None, *, seed: Rng = None) -> Study:
    """``seed`` replaces the file's own; several designs take it and the numbers after it."""
    tables = checked(StudyFile, dict(content), path)
    if seed is not None:
        first = as_seed(seed)
        designs = [table.model_copy(update={"seed": first + i}) for i, table in enumerate(tables.design)]
        ensemble = tables.ensemble and tables.ensemble.model_copy(update={"seed": first})
        tables = tables.model_copy(update={"design": designs, "ensemble": ensemble})
    _check_names(tables, path)
    every = [*tables.constraints, *(text for table in tables.design for text in table.constraints)]
    return Study(tables, _space(tables.parameters, every, path), _defaults(tables.parameters), path)


def with_run_settings(study: Study, **settings: Any) -> Study:
    """The study with other values in ``[run]``; None keeps the file's."""
    given = {key: value for key, value in settings.items() if value is not None}
    checked(RunTable, given, None)
    run = study.tables.run.model_copy(update=given)
    return replace(study, tables=study.tables.model_copy(update={"run": run}))


def typed(table: ParameterTable, value: Any) -> Any:
    """A number as the parameter's own type, so that a namelist gets ``3`` or ``3.0`` as it expects."""
    if type(value) not in (int, float):
        return value
    if table.type == "integer" and value % 1 == 0:
        return int(value)
    is_real = table.type == "real" or table.low is not None or isinstance(table.default, float)
    return float(value) if is_real else value


def read_toml(path: StrPath) -> dict[str, Any]:
    file = Path(path)
    if not file.is_file():
        cause = "this is a folder, not a study file" if file.is_dir() else "no such file"
        raise InputError(cause, "Give a study file in TOML.", path)
    if file.stat().st_size > MAX_FILE_BYTES:
        raise InputError("this is too large for a study file (over 5 MB)", "Give the TOML file.", path)
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text, which TOML requires", "Save it as UTF-8.", path) from None
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else text.strip().rpartition("\n")[2]
        remedy = "Write numbers as 0.5 or 5e-1, and text in straight quotes: 'single' keeps backslashes."
        raise InputError(f"this is not valid TOML: {error} in {line!a:.100}", remedy, path) from None


def checked[Checked: TomlTable](
    schema: type[Checked], given: dict[str, Any], path: StrPath | None
) -> Checked:
    try:
        return schema.model_validate(given)
    except ValidationError as errors:
        error = errors.errors()[0]
    where = ".".join(part for part in error["loc"] if isinstance(part, str) and "[" not in part)
    if error["type"] == "missing":
        problem = "is missing"
    elif error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    else:
        problem = f"should{error['msg'].partition('should')[2]}, not {error['input']!r:.60}"
    cause, _, remedy = problem.partition(". ")
    raise InputError(f"{where or 'the study'} {cause}", remedy, path)


def _check_names(tables: StudyFile, path: Path | None) -> None:
    settings = [s for name, table in tables.parameters.items() for s in table.settings if s != name]
    names = [*tables.parameters, *settings, *tables.metrics]
    if taken := [name for name in names if name in RESERVED_COLUMNS]:
        raise InputError(
            f"runs.csv has a column of its own called {taken[0]!r}", "Choose another name.", path
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        cause = f"{listing(repeated)} names more than one parameter, setting or metric"
        raise InputError(cause, "Give each a name of its own.", path)


def _parameter(name: str, table: ParameterTable) -> Parameter:
    default = typed(table, table.default)
    if table.low is None or table.high is None:
        choices = tuple(table.choices or ())
        return Parameter(name, "categorical", choices=choices, default=default, group=table.group)
    scale = table.scale or default_scale(table.low, table.high)
    return Parameter(
        name, table.type or "real", table.low, table.high, scale, (), default, table.group, table.units
    )


def _defaults(tables: Mapping[str, ParameterTable]) -> dict[str, Value]:
    return {name: typed(table, table.default) for name, table in tables.items() if table.default is not None}


def _space(tables: Mapping[str, ParameterTable], constraints: Sequence[str], path: StrPath | None) -> Space:
    with blaming(path):
        parameters = tuple(_parameter(name, t) for name, t in tables.items() if not t.is_constant)
        space = Space(parameters, study_rules(tables, constraints, _defaults(tables)))
        check_rules(space)
    return replace(space, rules=space.rules.within(space.names, {}))
