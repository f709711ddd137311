"""The decision rules of EVV 0.6.2, for continuity with a test's history."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.cell_tests.fdr import Tally
from seatrial.equivalence.findings import ComparisonFindings
from seatrial.errors import InputError
from seatrial.evv.configuration import EvvTest
from seatrial.evv.index import Count
from seatrial.fields.boxes import whole
from seatrial.fields.formats.container import Container
from seatrial.fields.formats.opening import open_container

_COLUMNS = "ncol"


def by_cells(findings: ComparisonFindings, test: EvvTest) -> list[Count]:
    """MVKO: KS in each position and Benjamini-Yekutieli in each field, the sea floor counting as p = 1."""
    counts = []
    for found in findings.fields:
        tally = found.tests["ks"].tally
        tally += Tally.of(np.empty(0), test.alpha, ones=found.field.size - tally.cells)
        surviving = tally.rejected_fdr(test.alpha, "by")
        counts.append(
            Count(
                found.field.name,
                tally.cells,
                tally.rejected(test.alpha),
                surviving,
                surviving > test.critical,
            )
        )
    return counts


def _first_record_mean(file: Container, name: str) -> Any:
    """Summed as NumPy sums the masked array that EVV reads, since the last bit counts."""
    variable = file.variables[name]
    stored = file.read(name, (slice(0, 1), *whole(variable.shape[1:])))[0]
    values = variable.encoding.decode(stored).astype(np.result_type(stored.dtype, np.float32))
    return np.ma.masked_where(np.isnan(values), values).mean()


def _annual_means(instances: Sequence[Sequence[Path]], names: Sequence[str]) -> dict[str, NDArray[Any]]:
    """Unweighted, and rounded in the files' own precision: that makes ties, which decide EVV's p-values."""
    monthly: dict[str, list[Any]] = {}
    file = None
    for path in (path for files in instances for path in files):
        file = open_container(path, like=file)
        for name in names:
            dims = file.variables[name].dims if name in file.variables else ()
            if len(dims) > 1 and _COLUMNS in dims:
                monthly.setdefault(name, []).append(_first_record_mean(file, name))
    with warnings.catch_warnings(action="ignore"):  # a field that is all missing becomes NaN
        return {
            name: np.array(means).reshape(len(instances), -1).mean(axis=1) for name, means in monthly.items()
        }


def by_global_means(
    control: Sequence[Sequence[Path]], changed: Sequence[Sequence[Path]], names: Sequence[str], test: EvvTest
) -> list[Count]:
    """MVK: KS on each variable's annual global mean, and Benjamini-Hochberg over the variables."""
    from scipy.stats import false_discovery_control, ks_2samp

    if test.use_test != "K-S" or test.uncorrected is not None:
        raise InputError("EVV's rule is offered for K-S with FDR only", "Remove use-test and uncorrected.")
    before, after = _annual_means(control, names), _annual_means(changed, names)
    shared = [name for name in before if name in after]
    if not shared:
        remedy = "Use the default rule, which takes any grid."
        raise InputError(f"no variable has the dimension {_COLUMNS}, which EVV needs", remedy, test.test_dir)
    p_values = np.nan_to_num([ks_2samp(before[name], after[name]).pvalue for name in shared], nan=1.0)
    surviving = false_discovery_control(p_values) <= test.alpha
    return [
        Count(name, 1, int(p_value < test.alpha), int(survives), bool(survives))
        for name, p_value, survives in zip(shared, p_values, surviving, strict=True)
    ]
