"""Ensembles that allow no answer, and ensembles without some of their members."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from seatrial.equivalence.findings import BlowUp, WildMember
from seatrial.equivalence.options import VerdictOptions
from seatrial.equivalence.scan.blocks import Values
from seatrial.equivalence.verdict.labellings import check_design
from seatrial.errors import InputError, listing
from seatrial.fields.ensemble import NO_ALLOWANCE, Allowance, Ensemble, Field, FieldSize


def check_sizes(control: Ensemble, test: Ensemble, options: VerdictOptions, why: str = "") -> None:
    """Whoever gives many files and is told of one member needs to know what they were taken for."""
    try:
        check_design(len(control.members), len(test.members), options)
    except InputError as error:
        if why:
            raise InputError(
                error.cause + why, "Look for stale files, and for members with one seed."
            ) from None
        lone = next((one for one in (control, test) if len(one.members) == 1), None)
        if lone is None:
            raise
        remedy = error.remedy + " If each file is a member, say --files-are members." * (len(lone.paths) > 1)
        raise InputError(f"{error.cause}: {lone.name} holds one run ({lone.description})", remedy) from None


def refuse_blow_ups(ensemble: Ensemble, blow_ups: Sequence[BlowUp]) -> None:
    """Wild members are not refused: their values are possible."""
    if blow_ups := [found for found in blow_ups if not isinstance(found, WildMember)]:
        first = blow_ups[0]
        others = sorted({blow_up.member for blow_up in blow_ups} - {first.member})
        raise InputError(
            f"member {first.member} blew up: {first.field} has {first.cause}"
            + (f" (so did {listing(others)})" if others else ""),
            "Rerun it or leave it out; if that value marks land, declare it as the _FillValue.",
            ensemble.name,
        )


def check_varied(ensemble: Ensemble, groups: Sequence[Sequence[int]], indices: range) -> None:
    if len(indices) < 2 or not any(set(indices) <= set(group) for group in groups):
        return
    cause = f"all {len(indices)} members are identical in every field"
    if coarse := dict.fromkeys(filter(None, map(_coarse_storage, ensemble.fields.values()))):
        raise InputError(
            f"{cause}, but the output is {' or '.join(coarse)}, which hides a perturbation that is small",
            "Run longer, perturb more, or write the output in double precision without packing. "
            "If they are still identical, check that each member read its own perturbed input.",
            ensemble.name,
        )
    raise InputError(
        f"{cause}, so the perturbation did nothing",
        "Check that each member read its own perturbed input, and that the run was long enough.",
        ensemble.name,
    )


def _coarse_storage(field: Field) -> str:
    """What rounds a field more than double precision does, if anything."""
    if any(field.rounding):
        return "packed"
    return (
        field.stored_dtype.name if field.stored_dtype.kind == "f" and field.stored_dtype.itemsize < 8 else ""
    )


class _Subset(Ensemble):
    def __init__(self, whole: Ensemble, rows: list[int]) -> None:
        self._whole, self._rows = whole, rows
        self.name, self.fields, self.description = whole.name, whole.fields, whole.description
        self.members, self.paths = [whole.members[row] for row in rows], whole.paths
        self.doubts, self.accepted, self.crashed = whole.doubts, whole.accepted, whole.crashed

    def band_size(self, field: str) -> int:
        return self._whole.band_size(field)

    def condense(self) -> None:
        self._whole.condense()

    def apart(self) -> Ensemble:
        alone = copy(self)
        alone._whole = self._whole.apart()
        return alone

    def at_step(self, field: str, step: int) -> Ensemble:
        return _Subset(self._whole.at_step(field, step), self._rows)

    def dtype(self, field: str) -> np.dtype[Any]:
        return self._whole.dtype(field)

    def history_dtype(self, field: str) -> np.dtype[Any]:
        return self._whole.history_dtype(field)

    def size_of(self, field: str, member: int) -> FieldSize:
        return self._whole.size_of(field, self._rows[member])

    def has_ending(self, field: str) -> bool:
        return self._whole.has_ending(field)

    def read(self, field: str, start: int, out: Values) -> None:
        self._pick(self._whole.read, field, start, out)

    def read_history(self, field: str, start: int, out: Values) -> None:
        self._pick(self._whole.read_history, field, start, out)

    def read_ending(self, field: str, start: int, out: Values) -> None:
        self._pick(self._whole.read_ending, field, start, out)

    def _pick(self, read: Callable[[str, int, Values], None], field: str, start: int, out: Values) -> None:
        whole = np.empty((len(self._whole.members), *out.shape[1:]), out.dtype)
        read(field, start, whole)
        whole.take(self._rows, axis=0, out=out, mode="clip")  # which needs no further copy


def with_members(ensemble: Ensemble, rows: Sequence[int]) -> Ensemble:
    return _Subset(ensemble, list(rows))


def with_allowances(ensemble: Ensemble, allowances: Mapping[str, Allowance]) -> Ensemble:
    allowing = copy(ensemble)
    allowing.fields = {
        name: replace(field, allowance=allowances.get(name, NO_ALLOWANCE))
        for name, field in ensemble.fields.items()
    }
    return allowing


def without_members(ensemble: Ensemble, dropped: Collection[int]) -> Ensemble:
    rows = [row for row in range(len(ensemble.members)) if row not in dropped]
    return ensemble if len(rows) == len(ensemble.members) else with_members(ensemble, rows)


def without_copies(control: Ensemble, test: Ensemble, dropped: Sequence[int]) -> tuple[Ensemble, Ensemble]:
    return without_members(control, dropped), without_members(
        test, [i - len(control.members) for i in dropped]
    )
