"""Each member's distance from a reference run, record by record."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.planning.growth import Array, Curves, EnsembleGrowth, find_plateau
from seatrial.errors import InputError, listing
from seatrial.fields.reading.series import Window, pairs, windows
from seatrial.fields.reading.stored_ensemble import StoredEnsemble
from seatrial.fields.time.calendars import DAY
from seatrial.runtime.cores import thread_map
from seatrial.runtime.jit import kernel

_DISTANCE, _SHARED_CELLS, _LONE_CELLS = range(3)


@kernel
def _add_distances(
    values: NDArray[np.floating[Any]],
    reference: NDArray[np.floating[Any]],
    kept: NDArray[np.bool_],
    sums: Array,
) -> None:
    """Add each member's L1 distance, its cells with data on both sides, and those with data on only one."""
    for member in range(len(values)):
        row, distance, shared, lone = values[member], 0.0, 0, 0
        for i in range(row.size):
            own, theirs = np.float64(row[i]), np.float64(reference[i])
            has_own, has_theirs = kept[i] & (own == own), kept[i] & (theirs == theirs)
            distance += abs(own - theirs) if has_own & has_theirs else 0.0
            shared += has_own & has_theirs
            lone += has_own ^ has_theirs
        sums[member, _DISTANCE] += distance
        sums[member, _SHARED_CELLS] += shared
        sums[member, _LONE_CELLS] += lone


@dataclass(frozen=True, eq=False)
class _Sums:
    members: Array  # (record, member, the three sums of ``_add_distances``)
    magnitude: Array  # the reference run's L1 norm in each record


@dataclass(frozen=True, eq=False)
class Measurement:
    """An ensemble, and the run that it is measured against."""

    ensemble: StoredEnsemble
    reference: StoredEnsemble
    member: int  # of ``reference``, which may be ``ensemble`` itself

    def _zeros(self, records: int) -> _Sums:
        return _Sums(np.zeros((records, len(self.ensemble.members), 3)), np.zeros(records))

    def _window_sums(self, window: Window) -> _Sums:
        sums = self._zeros(window.records.stop - window.records.start)
        for pair in pairs(self.ensemble, window, self.reference, self.member):
            record = pair.record - window.records.start
            _add_distances(pair.values, pair.reference, pair.kept, sums.members[record, pair.rows])
            if pair.rows.start == 0:
                sums.magnitude[record] += np.nansum(np.abs(pair.reference[pair.kept]), dtype=np.float64)
        return sums

    def _refuse_blow_ups(self, name: str, sums: _Sums, dates: Sequence[str]) -> None:
        is_bad = ~np.isfinite(sums.members[..., _DISTANCE])
        if self.ensemble.fields[name].mask == "fixed":
            is_bad |= sums.members[..., _LONE_CELLS] > 0
        for record, member in np.argwhere(is_bad)[:1]:
            # A bad reference spoils every distance but, at most, its own.
            are_all_bad = is_bad[record].sum() > max(1, is_bad.shape[1] - 2)
            is_reference = are_all_bad or not np.isfinite(sums.magnitude[record])
            who = "the reference run" if is_reference else f"member {self.ensemble.members[member]}"
            cause = f"{who} blew up: {name} has an Inf, a NaN or a missing value at {dates[record]}"
            raise InputError(cause, "Leave it out, or stop earlier with --period.", self.ensemble.name)

    def _curves(self, name: str, sums: _Sums, rows: Sequence[int]) -> Curves:
        field, line = self.ensemble.fields[name], self.ensemble.timelines[name]
        dates = [line.moment(time) for time in line.starts.tolist()]
        self._refuse_blow_ups(name, sums, dates)
        times = (line.starts - line.starts[0]) / DAY if line.calendar else line.starts
        distances = sums.members[:, rows, _DISTANCE].T
        precision = float(np.finfo(field.stored_dtype).eps)
        return Curves(
            units=field.units,
            cells=int(sums.members[..., _SHARED_CELLS].max()),
            times=times,
            time_units="days" if line.calendar else line.units,
            dates=dates,
            distances=distances,
            plateau=find_plateau(times, np.median(distances, axis=0), float(sums.magnitude.max()), precision),
        )

    def run(self) -> EnsembleGrowth:
        ensemble, is_own = self.ensemble, self.reference is self.ensemble
        rows = [row for row in range(len(ensemble.members)) if not (is_own and row == self.member)]
        if not rows:
            raise InputError(
                "there is only one run here", "Give more members, or --reference.", ensemble.name
            )
        counts = {name: len(records.weights) for name, records in ensemble.records.items()}
        totals = {name: self._zeros(count) for name, count in counts.items() if count > 1}
        if not totals:
            remedy = "Give output with many records in time; a baseline or a time mean has only one."
            raise InputError("growth needs a time series, and there is one record", remedy, ensemble.name)
        if any(len(self.reference.records[name].weights) != counts[name] for name in totals):
            remedy = "Give a run with the ensemble's own output times."
            raise InputError("the reference run has other records", remedy, self.reference.name)
        tasks, same = itertools.tee(window for name in totals for window in windows(ensemble, name))
        for window, sums in zip(same, thread_map(self._window_sums, tasks), strict=True):
            totals[window.field].members[window.records] += sums.members
            totals[window.field].magnitude[window.records] += sums.magnitude
        crashes = [f"Left out, since they crashed: {listing(ensemble.crashed)}."] if ensemble.crashed else []
        return EnsembleGrowth(
            name=ensemble.name,
            description=ensemble.description,
            notes=[*ensemble.notes, *crashes],
            not_compared={name: left_out.reason for name, left_out in ensemble.left_out.items()}
            | {name: "it has one record" for name in counts if name not in totals},
            reference=f"member {ensemble.members[self.member]}" if is_own else self.reference.name,
            members=[ensemble.members[row] for row in rows],
            variables={name: self._curves(name, sums, rows) for name, sums in totals.items()},
        )
