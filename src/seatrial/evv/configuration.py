"""The configuration that CIME writes for EVV, and the history files that it points to."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from seatrial.equivalence.options import MOST_MEMBERS
from seatrial.errors import InputError, listing
from seatrial.evv.variable_sets import VARIABLE_SETS
from seatrial.runtime.output import StrPath

Rule = Literal["permutation", "evv"]

_MONTHS = 12
_DEFAULTS = {
    "kso": {"component": "mpaso", "hist_name": "hist.am.timeSeriesStatsClimatology"},
    "ks": {"component": "eam", "hist_name": "h0"},
}


class EvvTest(BaseModel):
    """One entry of the configuration. As in EVV, other keys are ignored."""

    model_config = ConfigDict(
        frozen=True, alias_generator=lambda name: name.replace("_", "-"), coerce_numbers_to_str=True
    )

    module: Literal["kso", "ks"]  # MVKO tests each cell, MVK each global mean
    test_dir: Path
    ref_dir: Path
    test_case: str = "Test"
    ref_case: str = "Baseline"
    var_set: str = "default"
    ninst: int = Field(30, ge=1, le=MOST_MEMBERS)
    critical: float = Field(0, ge=0, allow_inf_nan=False)
    alpha: float = Field(0.05, gt=0, lt=1)
    component: str = ""
    hist_name: str = ""
    use_test: str = "K-S"
    uncorrected: Any = None
    rule: Rule = Field("permutation", alias="seatrial-rule")

    @field_validator("module", mode="before")
    @classmethod
    def _last_word(cls, module: object) -> str:
        """A path or a dotted name; only its end matters, so EVV need not be installed."""
        return re.split(r"[./\\]", str(module).removesuffix(".py"))[-1]

    @property
    def is_ocean(self) -> bool:
        return self.module == "kso"

    @property
    def variables(self) -> list[str]:
        sets = VARIABLE_SETS[self.module]
        if self.var_set.lower() not in sets:
            raise InputError(
                f"{self.module} has no var-set {self.var_set!r}", f"Choose from {listing(sets)}."
            )
        return sets[self.var_set.lower()]

    def histories(self) -> tuple[list[list[Path]], list[list[Path]]]:
        """Each instance's files in the baseline and in the test: its last climatology or its last year."""
        control, test = self._dated_files(self.ref_dir), self._dated_files(self.test_dir)
        kept = 1 if self.is_ocean else _MONTHS
        dates = sorted({date for files in (*control, *test) for date in files})[-kept:]
        # EVV takes whatever an instance wrote last, and so compares an unfinished run as if it were whole.
        for folder, instances in ((self.ref_dir, control), (self.test_dir, test)):
            for number, files in enumerate(instances, 1):
                if absent := [date for date in dates if date not in files]:
                    remedy = "Every instance of both cases must reach the same date: finish or rerun it."
                    raise InputError(f"instance {number} has no file for {listing(absent)}", remedy, folder)
        return _on(dates, control), _on(dates, test)

    def _dated_files(self, folder: Path) -> list[dict[str, Path]]:
        if not folder.is_dir():
            raise InputError("no such folder", "Check test-dir and ref-dir in the configuration.", folder)
        component, stream = (getattr(self, key) or value for key, value in _DEFAULTS[self.module].items())
        # EAMxx puts words between the stream and the date.
        name = re.compile(
            rf"(?!\.).*{re.escape(component)}_(\d{{4}})\.{re.escape(stream)}\.(.*\.)?(\d{{4}}[-_\d]*)\.nc"
        )
        matches = [match for path in sorted(folder.iterdir()) if (match := name.fullmatch(path.name))]
        instances: dict[int, dict[str, Path]] = defaultdict(dict)
        for match in [match for match in matches if not match[2]] or matches:
            path = folder / match[0]
            if (first := instances[int(match[1])].setdefault(match[3], path)) != path:
                cause = f"{first.name} and {path.name} are the same instance and date"
                raise InputError(cause, "Keep one case in a folder, or give a longer hist-name.", folder)
        wanted = range(1, self.ninst + 1)
        if absent := [number for number in wanted if number not in instances]:
            cause = f"no file is named *{component}_NNNN.{stream}.DATE.nc for instance {listing(absent)}"
            raise InputError(
                cause, "Check component, hist-name and ninst, and that the run finished.", folder
            )
        return [instances[number] for number in wanted]


def _on(dates: Sequence[str], instances: Sequence[Mapping[str, Path]]) -> list[list[Path]]:
    return [[files[date] for date in dates] for files in instances]


def _entries(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read this ({error.strerror})", "Give EVV's configuration.", path) from error
    except ValueError as error:
        raise InputError(f"this is not JSON ({error})", "Give EVV's configuration.", path) from error
    entries = content.items() if isinstance(content, dict) else ()
    tests = {name: entry for name, entry in entries if isinstance(entry, dict) and name.lower() != "common"}
    if not tests:
        raise InputError(
            "this names no test", 'Its form is {"NAME": {"module": ..., "test-dir": ...}}.', path
        )
    return tests


def read_tests(paths: Sequence[StrPath]) -> dict[str, EvvTest]:
    """Tests by name. A later file changes the settings of a test that an earlier one names."""
    tests: dict[str, EvvTest] = {}
    settings: dict[str, dict[str, Any]] = defaultdict(dict)
    for path in map(Path, paths):
        for name, entry in _entries(path).items():
            settings[name] |= entry
            try:
                tests[name] = EvvTest.model_validate(settings[name])
            except ValidationError as error:
                first = error.errors()[0]
                remedy = (
                    "Only MVKO (kso.py) and MVK (ks.py) are replaced." if first["loc"] == ("module",) else ""
                )
                cause = f"{first['loc'][0]} in test {name}: {first['msg'].lower()}"
                raise InputError(cause, remedy or "Correct that key.", path) from error
    return tests
