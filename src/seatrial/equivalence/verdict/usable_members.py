"""Ensembles that allow no answer, and members that must not count twice."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import BlowUp, FieldFindings
from seatrial.errors import InputError, listing
from seatrial.fields.ensemble import Ensemble

_TELLING_CELLS = 20


def refuse_blow_ups(ensemble: Ensemble, blow_ups: Sequence[BlowUp]) -> None:
    if blow_ups:
        first = blow_ups[0]
        others = sorted({blow_up.member for blow_up in blow_ups} - {first.member})
        raise InputError(
            f"member {first.member} blew up: {first.field} has {first.cause}"
            + (f" (so did {listing(others)})" if others else ""),
            "Rerun it or leave it out; if that value marks land, declare it as the _FillValue.",
            ensemble.name,
        )


def check_varied(ensemble: Ensemble, groups: Sequence[Sequence[int]], indices: range) -> None:
    if len(indices) > 1 and any(set(indices) <= set(group) for group in groups):
        raise InputError(
            f"all {len(indices)} members are identical in every field, so the perturbation did nothing",
            "Check that each member read its own perturbed input, and that the run was long enough.",
            ensemble.name,
        )


def copies(groups: Sequence[Sequence[int]], control: int, fields: Sequence[FieldFindings]) -> list[int]:
    """Members that repeat an earlier one of their own ensemble. Counting them would raise false alarms.

    With a few rounded numbers a member, or with fields that are mostly zero, members agree by chance.
    """
    largest = max(map(len, groups))
    varying = sum(field.cells - field.constant_cells for field in fields)
    if varying < _TELLING_CELLS or 2 * largest > sum(map(len, groups)):
        return []
    sides = (
        [i for i in group if (i < control) == is_control] for group in groups for is_control in (True, False)
    )
    return sorted(index for side in sides for index in side[1:])


class _Subset(Ensemble):
    def __init__(self, whole: Ensemble, rows: list[int]) -> None:
        self._whole, self._rows = whole, rows
        self.name, self.fields = whole.name, whole.fields
        self.members = [whole.members[row] for row in rows]

    def dtype(self, field: str) -> np.dtype[Any]:
        return self._whole.dtype(field)

    def read(self, field: str, start: int, out: NDArray[np.floating[Any]]) -> None:
        whole = np.empty((len(self._whole.members), out.shape[1]), out.dtype)
        self._whole.read(field, start, whole)
        out[:] = whole[self._rows]


def without_members(ensemble: Ensemble, dropped: Collection[int]) -> Ensemble:
    rows = [row for row in range(len(ensemble.members)) if row not in dropped]
    return ensemble if len(rows) == len(ensemble.members) else _Subset(ensemble, rows)


def without_copies(control: Ensemble, test: Ensemble, dropped: Sequence[int]) -> tuple[Ensemble, Ensemble]:
    return without_members(control, dropped), without_members(
        test, [i - len(control.members) for i in dropped]
    )
