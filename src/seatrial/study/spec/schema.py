"""The tables and keys of a study file."""

from __future__ import annotations

import re
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from seatrial.errors import listing

MAX_RUNS = 1_000_000
MAX_PARAMETERS = 1_000
MAX_VALUES = 20_000_000  # runs times parameters
MAX_VARIANTS = 200
MAX_JOBS = 10_000

_WHERE_CONSTRAINTS_GO = "Put the line under [design], or above the first table."
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES = {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", value):
        days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if amount := re.fullmatch(r"(\d+\.?\d*) ?(s|m|min|h|d)", value):
        return float(amount[1]) * _SECONDS[amount[2]]
    raise ValueError('should be seconds, or a time such as "90m", "2h" or "01:30:00"')


def _bytes(value: Any) -> int:
    if amount := re.fullmatch(r"(\d+\.?\d*) ?([KMGT])I?B?", str(value).upper()):
        return int(float(amount[1]) * _BYTES[amount[2]])
    raise ValueError('should be a size with its unit, such as "500M" or "4G"')


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _arguments(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError('should be a list of arguments, such as ["./model", "--nu", "{{ nu }}"]')
    return [_text(item) for item in value] if isinstance(value, list) else value


def _text(value: Any) -> Any:
    return repr(value) if type(value) in (int, float) else value


def _line(value: Any) -> Any:
    if isinstance(value, str) and not value.isprintable():
        raise ValueError("should be one line of plain text")
    return _text(value)


def _directives(given: Any) -> Any:
    values = [value for each in given.values() for value in listed(each)] if isinstance(given, dict) else [{}]
    if not all(isinstance(_line(value), str | bool) for value in values):
        raise ValueError('should be a table such as { qos = "debug", no-requeue = true }')
    return given


def _plain_value(value: Any) -> Any:
    if not isinstance(value, bool | int | float | str):
        raise ValueError("should be a number, a string, true or false")
    return value


TomlValue = Annotated[bool | int | float | str, BeforeValidator(_plain_value)]
TomlNames = Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(listed)]
Arguments = Annotated[list[str], BeforeValidator(_arguments)]
Word = Annotated[str, BeforeValidator(_text)]
Line = Annotated[str, BeforeValidator(_line)]
Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0, le=1e9)]
Count = Annotated[int, Field(ge=1, le=MAX_RUNS)]
TomlSeed = Annotated[int, Field(ge=0)]
# Each name in the run's folder, and the file that it comes from; a list keeps the files' own names.
Files = Annotated[dict[str, str] | list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class TomlTable(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("should be a table")
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                close = get_close_matches(key.lower(), known, 1)
                hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {listing(known, 30)}."
                if key == "constraints":  # a line that is added at the end lands in the last table
                    hint = _WHERE_CONSTRAINTS_GO
                raise ValueError(f"has no key {key!r}. {hint}")
        return given


class ParameterTable(TomlTable):
    type: Literal["real", "integer", "categorical"] | None = None
    low: float | None = None
    high: float | None = None
    scale: Literal["linear", "log"] | None = None
    choices: Annotated[list[TomlValue], Field(min_length=1)] | None = None
    default: TomlValue | None = None
    group: str = ""
    units: str = ""
    settings: TomlNames = []
    description: str = ""
    expression: str | None = None

    @property
    def is_constant(self) -> bool:
        """Or derived: either way, a design does not draw it."""
        return self.low is None and self.choices is None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.expression is not None:
            if (self.low, self.high, self.scale, self.choices, self.default) != (None,) * 5:
                raise ValueError(
                    "is derived, so it takes no range, choices or default. Bound it in constraints."
                )
        elif self.choices is not None:
            if (self.low, self.high, self.scale) != (None,) * 3 or self.type not in (None, "categorical"):
                raise ValueError("has choices, so it takes no low, high, scale or numeric type")
            if self.default is not None and self.default not in self.choices:
                raise ValueError(f"has the default {self.default!r}, which is none of its choices")
        elif self.type == "categorical":
            raise ValueError("is categorical, so it needs choices")
        elif self.low is None or self.high is None:
            if (self.low, self.high) != (None, None) or self.default is None:
                raise ValueError("needs both low and high, or choices, or only a default")
        elif self.low >= self.high:
            raise ValueError(f"needs low < high, not {self.low:g} and {self.high:g}")
        elif self.type == "integer" and any(x % 1 or abs(x) > 2**52 for x in (self.low, self.high)):
            raise ValueError("is an integer, so low and high must be whole numbers within 2^52")
        elif self.default is not None:
            if isinstance(self.default, str | bool) or not self.low <= self.default <= self.high:
                raise ValueError(f"has the default {self.default!r}, which is not between low and high")
            if self.type == "integer" and self.default % 1:
                raise ValueError("is an integer, so its default must be a whole number")
        return self


class DesignTable(TomlTable):
    runs: Count | None = None
    seed: TomlSeed = 0
    method: Literal["lhs", "sobol"] = "lhs"
    vary: TomlNames | None = None
    include_default: bool = False
    table: str | None = None
    constraints: TomlNames = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.runs is None) == (self.table is None):
            raise ValueError("needs either runs (how many to sample) or table (a file of runs)")
        return self


class EnsembleTable(TomlTable):
    members: Count
    seed: TomlSeed = 0
    file: str | None = None
    variables: TomlNames = []
    amplitude: Annotated[float, Field(gt=0, lt=1)] = 1e-14
    records: Count | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.file is None) != (not self.variables):
            raise ValueError("needs both file and variables, or neither if the model uses {{ seed }}")
        return self


class SweepTable(TomlTable):
    parameter: str
    values: Annotated[list[TomlValue], Field(min_length=1, max_length=MAX_VARIANTS)]


class ModelTable(TomlTable):
    command: Annotated[Arguments, Field(min_length=1)]
    build: Annotated[Arguments, Field(min_length=1)] | None = None
    stdin: str | None = None
    timeout: Seconds | None = None
    outputs: TomlNames = []
    error_patterns: TomlNames = []
    templates: Files = []
    copies: Files = Field([], alias="copy")
    links: Files = Field([], alias="link")
    environment: dict[str, Word] = {}


class MetricTable(TomlTable):
    file: str = "stdout.log"
    pattern: str | None = None
    variable: str | None = None
    key: str | None = None
    reduce: Literal["last", "first", "mean", "min", "max", "absmax", "sum"] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if [self.pattern, self.variable, self.key].count(None) != 2:
            raise ValueError("needs one of pattern (text), variable (NetCDF) or key (JSON)")
        if self.variable is not None and "file" not in self.model_fields_set:
            raise ValueError("needs the NetCDF file that holds the variable")
        try:
            if re.compile(self.pattern or "").groups > 1:
                raise ValueError("has a pattern with several groups. Keep one, around the number.")
        except re.error as error:
            raise ValueError(f"has a pattern that is no regular expression ({error})") from None
        return self


class RunTable(TomlTable):
    scheduler: Literal["local", "slurm", "pbs"] = "local"
    jobs: Annotated[int, Field(ge=1, le=MAX_JOBS)] | None = None
    nodes: Count = 1
    ranks: Count = 1
    cores_per_rank: Count | None = None
    gpus_per_rank: Count | None = None
    memory: Annotated[int, BeforeValidator(_bytes)] | None = None
    walltime: Seconds | None = None
    queue: Line | None = None
    account: Line | None = None
    directives: Annotated[dict[Line, bool | Line | list[Line]], BeforeValidator(_directives)] = {}
    launcher: Arguments | None = None
    retries: Annotated[int, Field(ge=0, le=100)] = 2
    stop_after: Annotated[int, Field(ge=0)] = 10
    crash_on: Annotated[list[Literal["out_of_time", "out_of_memory"]], BeforeValidator(listed)] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.ranks % self.nodes:
            raise ValueError("needs ranks, which counts all nodes together, to be a multiple of nodes")
        return self


class ParametersFile(TomlTable):
    parameters: Annotated[dict[str, ParameterTable], Field(max_length=MAX_PARAMETERS)] = {}
    constraints: TomlNames = []

    @model_validator(mode="before")
    @classmethod
    def _refuse_misplaced_constraints(cls, given: Any) -> Any:
        """These tables take any name, so a line that was added to one would pass for something else."""
        tables = {"parameters": given.get("parameters"), "metrics": given.get("metrics")}
        for name, table in tables.items():
            if isinstance(table, dict) and isinstance(table.get("constraints"), list | str):
                raise ValueError(f"has constraints under [{name}]. {_WHERE_CONSTRAINTS_GO}")
        return given


class StudyFile(ParametersFile):
    design: Annotated[list[DesignTable], BeforeValidator(listed)] = []
    ensemble: EnsembleTable | None = None
    variants: Annotated[dict[str, dict[str, TomlValue]], Field(max_length=MAX_VARIANTS)] = {}
    sweep: SweepTable | None = None
    model: ModelTable | None = None
    metrics: dict[str, MetricTable] = {}
    run: RunTable = Field(default_factory=RunTable)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.design) == (self.ensemble is not None):
            raise ValueError("needs either [design] (sampled parameters) or [ensemble] (perturbed members)")
        if self.ensemble is None and (self.variants or self.sweep):
            raise ValueError("has [variants] or [sweep], which go with [ensemble] and not with [design]")
        return self
