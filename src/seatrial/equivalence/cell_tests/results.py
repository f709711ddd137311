"""The tests of single cells."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.cell_tests.fdr import Tally
from seatrial.equivalence.cell_tests.ks import ks_p_values
from seatrial.equivalence.cell_tests.ranks import rank_statistics
from seatrial.equivalence.cell_tests.ties import cucconi_p_values
from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.cell_ranges import CellRanges
from seatrial.equivalence.verdict.labellings import Labellings

_CHUNK = 1 << 18  # labellings x cells
_SAME_DIFFERENCE = 1e-12  # of a cell's range: closer ones differ by their rounding alone


@dataclass(frozen=True)
class CellResults:
    """One test in the cells of a block that vary. Its constant cells have statistic 0 and p = 1."""

    statistic: Floats
    p_values: Floats

    def tally(self, found: CellRanges, alpha: float) -> Tally:
        return Tally.of(self.p_values, alpha, found.cells - found.varying.size)

    def on_grid(self, found: CellRanges) -> tuple[Floats, Floats]:
        """The statistic and the p-value at every position, NaN where there is no cell."""
        statistic = np.where(found.present > 0, 0.0, np.nan)
        p_values = statistic + 1
        statistic[found.varying], p_values[found.varying] = self.statistic, self.p_values
        return statistic, p_values


def rank_tests(
    values: NDArray[np.floating[Any]],
    rows: NDArray[np.intp],
    found: CellRanges,
    control: int,
    up_to: float = math.inf,
) -> dict[str, CellResults]:
    """Above ``up_to``, a p-value says only that it is so large."""
    test = rows.size - control
    ranks = rank_statistics(values, rows, found.varying, control)
    return {
        "ks": CellResults(ranks.ks / (control * test), ks_p_values(ranks.ks, control, test)),
        "cucconi": CellResults(ranks.cucconi, cucconi_p_values(ranks, control, test, up_to)),
    }


def permutation_test(
    values: NDArray[np.floating[Any]], found: CellRanges, labellings: Labellings
) -> CellResults:
    """The difference of means in each cell, over the pooled range, against the verdict's labellings."""
    statistic, p_values = np.empty((2, found.varying.size))
    width = max(_CHUNK // len(labellings), 16)
    for start in range(0, found.varying.size, width):
        part = slice(start, start + width)
        cells = found.varying[part]
        low, high = found.extremes[::3, cells]
        anomalies = (values[:, cells] - low) / np.where(high > low, high - low, 1).astype(np.float64)
        anomalies[np.isnan(anomalies)] = -1
        sides = np.split(anomalies, [labellings.control])
        statistic[part] = sides[1].mean(axis=0) - sides[0].mean(axis=0)
        differences = labellings.exact_contrasts @ anomalies
        np.abs(differences, out=differences)
        p_values[part] = np.count_nonzero(differences >= differences[0] - _SAME_DIFFERENCE, axis=0) / len(
            labellings
        )
    return CellResults(statistic, p_values)
