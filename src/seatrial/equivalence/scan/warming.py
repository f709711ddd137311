"""After installation, the scan's kernels are compiled side by side, and before any workers need them.

Each step of the scan is run on a tiny block. A step that is missing here is still compiled when it is used.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from seatrial.equivalence.cell_tests.cucconi import cucconi_null
from seatrial.equivalence.cell_tests.ks import ks_p_values
from seatrial.equivalence.cell_tests.ranks import rank_statistics
from seatrial.equivalence.scan.blocks import planes_of
from seatrial.equivalence.scan.cell_differences import Sides, compare_sides, describe_block
from seatrial.equivalence.scan.cell_ranges import CellRanges, measure_ranges
from seatrial.equivalence.scan.levels import area_sums
from seatrial.equivalence.scan.member_checks import check_members
from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.round_off import RoundOff
from seatrial.equivalence.scan.scores import Wanted, add_scores, score_means
from seatrial.equivalence.scan.step_shifts import step_shifts
from seatrial.equivalence.scan.time_views import sum_up_steps
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.fields.ensemble import Columns, Ensemble, Field
from seatrial.fields.reading.kernels import add_records, mark
from seatrial.fields.reading.records import time_mean
from seatrial.runtime.jit import compile_side_by_side

_SIDE, _CELLS = 2, 2


def _steps(
    means: set[Any], planes: set[Any], control: int, test: int, *, allows: bool
) -> Iterator[Callable[[], object]]:
    """For time means and planes of these types. The longest come first."""
    members, cells = 2 * _SIDE, np.arange(_CELLS, dtype=np.uint32)
    rows, labellings = np.arange(members), Labellings(_SIDE, _SIDE, np.array([[2, 3], [1, 3]], np.uint32))
    field = Field("", ("cell",), (_CELLS,), np.dtype(float), Columns(("cell",), (_CELLS,)))
    places, round_off = Regions.of(field, members).locate(0, _CELLS), RoundOff.of(float)
    values = {
        dtype: np.arange(members * _CELLS, dtype=dtype).reshape(members, -1) for dtype in means | planes
    }

    allowed = np.ones(_CELLS if allows else 0)

    def found(dtype: Any) -> CellRanges:
        present, ignored = np.full(_CELLS, members, np.int32), np.zeros(_CELLS, dtype)
        return CellRanges(values[dtype], present, _CELLS, cells, cells, ignored, 0, 0, round_off, allowed)

    def score(dtype: Any) -> None:
        peaks, grams = np.zeros((1, 1, 0), np.int16), np.zeros((1, 0, members), np.int64)
        wanted = Wanted(peaks, grams, np.zeros((1, 1, 1, members), np.int32), np.zeros((1, 1, 1, 2)))
        add_scores(values[dtype], rows, found(dtype), places.region, labellings, wanted)

    def score_all() -> None:
        """Together, as they share their callees."""
        for dtype in values:
            score(dtype)
        score_means(values[next(iter(means))].T, labellings)

    yield score_all
    yield from (partial(rank_statistics, values[dtype], rows, cells, _SIDE) for dtype in means)
    yield partial(cucconi_null, control, test)
    yield from (partial(sum_up_steps, values[dtype][:, None], rows, 1) for dtype in planes)
    yield from (partial(measure_ranges, one, rows, _SIDE, round_off) for one in values.values())
    yield from (partial(time_mean, values[dtype][:, None], np.ones(1)) for dtype in planes)
    yield from (partial(area_sums, values[dtype], rows, found(dtype), places) for dtype in means)
    yield from (partial(compare_sides, one, _SIDE) for one in values.values())
    sides = Sides(*np.ones((3, _CELLS)))
    yield partial(describe_block, sides, members, found(next(iter(means))), cells, places)
    yield from (partial(check_members, values[dtype][:, None], 0) for dtype in planes or means)
    yield from (
        partial(add_records, values[dtype], np.ones(members), np.zeros((3, _CELLS))) for dtype in planes
    )
    yield from (partial(mark, np.zeros(1, dtype), np.zeros(9, dtype)) for dtype in planes or means)
    yield partial(ks_p_values, np.ones(1, np.int32), control, test)
    yield partial(step_shifts, [sides], _CELLS, _SIDE, members)


def compile_scan(ensembles: Sequence[Ensemble], labellings: Labellings) -> None:
    means, planes = set(), set()
    for name, field in ensembles[0].fields.items():
        if planes_of(field):
            planes.add(np.result_type(*(one.history_dtype(name) for one in ensembles)))
            means.add(np.dtype(np.float64))
        else:
            means.add(np.result_type(*(one.dtype(name) for one in ensembles)))
    allows = any(field.allowance.largest for field in ensembles[0].fields.values())
    if means:
        compile_side_by_side(_steps(means, planes, labellings.control, labellings.test, allows=allows))
