"""Each member's distance from a reference run, record by record."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.planning.growth import Array, Curves, EnsembleGrowth, confirmed, find_plateau
from seatrial.errors import InputError, listing
from seatrial.fields.reading.series import Window, pairs, windows
from seatrial.fields.reading.stored_ensemble import StoredEnsemble
from seatrial.fields.time.calendars import DAY
from seatrial.runtime.jit import kernel
from seatrial.runtime.processes import brief_or_forked

_DISTANCE, _SHARED_CELLS, _OWN_CELLS = range(3)
_SAMPLED_MEMBERS = 3
_SAMPLED_VALUES = 1 << 16  # of one run: records x cells
_FEWEST_SAMPLED_CELLS = 64
_GOLDEN = (5**0.5 - 1) / 2  # its multiples fall evenly, and in step with no row or level of a grid
_FEW_CELLS = 10  # so many can all be gaps by chance


@kernel
def _add_distances(
    values: NDArray[np.floating[Any]],
    reference: NDArray[np.floating[Any]],
    kept: NDArray[np.bool_],
    sums: Array,
    first: int,
) -> None:
    """Add each member's L1 distance, its cells with data on both sides, and those with data of its own.

    ``first`` is the first member's row in ``sums``.
    """
    for record in range(values.shape[0]):
        for member in range(values.shape[1]):
            row, run, distance, shared, present = values[record, member], reference[record], 0.0, 0, 0
            for i in range(row.size):
                own, theirs = np.float64(row[i]), np.float64(run[i])
                has_own, has_theirs = kept[i] & (own == own), kept[i] & (theirs == theirs)
                distance += abs(own - theirs) if has_own & (has_theirs | (own == np.inf)) else 0.0
                shared += has_own & has_theirs
                present += has_own
            sums[record, first + member, _DISTANCE] += distance
            sums[record, first + member, _SHARED_CELLS] += shared
            sums[record, first + member, _OWN_CELLS] += present


@dataclass(frozen=True, eq=False)
class _Sums:
    members: Array  # (record, member, the three sums of ``_add_distances``)
    magnitude: Array  # the reference run's L1 norm in each record
    reference_cells: Array  # with data, in each record
    # By first record, the windows' (run, record, cell) values at some cells; the reference run is first.
    samples: dict[int, list[Array]]

    def add(self, records: slice, part: _Sums) -> None:
        self.members[records] += part.members
        self.magnitude[records] += part.magnitude
        self.reference_cells[records] += part.reference_cells
        self.samples.setdefault(records.start, []).extend(part.samples[0])

    @property
    def sample(self) -> Array:
        return np.concatenate([np.concatenate(parts, axis=2) for parts in self.samples.values()], axis=1)


def _lost(cells: Array) -> NDArray[np.bool_]:
    """Where a run has lost the whole field, from the (record, run) numbers of cells with data.

    Sea ice may melt away in every run, but a field that was always whole does not vanish for good.
    """
    is_empty = cells == 0
    for_good = np.logical_and.accumulate(is_empty[::-1])[::-1]
    was_whole = ((cells == cells.max()) | for_good).all(axis=0) & cells.any()
    return (is_empty & (cells.max(axis=1, keepdims=True) > _FEW_CELLS)) | (for_good & was_whole)


@dataclass(frozen=True, eq=False)
class Measurement:
    """An ensemble, and the run that it is measured against."""

    ensemble: StoredEnsemble
    reference: StoredEnsemble
    member: int  # of ``reference``, which may be ``ensemble`` itself

    @property
    def _rows(self) -> list[int]:
        """The members that are measured."""
        is_own = self.reference is self.ensemble
        return [row for row in range(len(self.ensemble.members)) if not (is_own and row == self.member)]

    def _zeros(self, records: int) -> _Sums:
        members = np.zeros((records, len(self.ensemble.members), 3))
        return _Sums(members, np.zeros(records), np.zeros(records), {})

    def _sampled_cells(self, name: str, kept: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Some of one box's cells: its share of the field's sample."""
        wanted = max(_SAMPLED_VALUES // len(self.ensemble.records[name].weights), _FEWEST_SAMPLED_CELLS)
        count = math.ceil(wanted * kept.size / self.ensemble.fields[name].size)
        cells = np.flatnonzero(kept)
        if count >= cells.size:
            return cells
        return cells[(np.arange(count) * _GOLDEN % 1 * cells.size).astype(np.intp)]

    def _window_sums(self, window: Window) -> _Sums:
        records, sampled = window.records.stop - window.records.start, self._rows[:_SAMPLED_MEMBERS]
        sums = self._zeros(records)
        samples = sums.samples[0] = []
        for pair in pairs(self.ensemble, window, self.reference, self.member):
            own = pair.records
            _add_distances(pair.values, pair.reference, pair.kept, sums.members[own], pair.rows.start)
            if pair.rows.start == 0:
                if own.start == 0:  # of another box
                    cells = self._sampled_cells(window.field, pair.kept)
                    samples.append(np.empty((1 + len(sampled), records, cells.size)))
                reference = pair.reference.compress(pair.kept, axis=1)
                sums.magnitude[own] += np.nansum(np.abs(reference), axis=1, dtype=np.float64)
                sums.reference_cells[own] += np.count_nonzero(reference == reference, axis=1)
                samples[-1][0, own] = pair.reference[:, cells]
            for run, row in enumerate(sampled, 1):
                if pair.rows.start <= row < pair.rows.stop:
                    samples[-1][run, own] = pair.values[:, row - pair.rows.start, cells]
        return sums

    def _refuse_blow_ups(self, name: str, sums: _Sums, dates: Sequence[str]) -> None:
        # The reference comes first, since its blow-up spoils every distance.
        runs = ["the reference run", *(f"member {member}" for member in self.ensemble.members)]
        is_infinite = ~np.isfinite(np.column_stack([sums.magnitude, sums.members[..., _DISTANCE]]))
        is_lost = _lost(np.column_stack([sums.reference_cells, sums.members[..., _OWN_CELLS]]))
        for record, run in np.argwhere(is_infinite | is_lost)[:1]:
            what = "is wholly missing" if is_lost[record, run] else "has an Inf or a NaN"
            cause = f"{runs[run]} blew up: {name} {what} at {dates[record]}"
            raise InputError(cause, "Leave it out, or stop earlier with --period.", self.ensemble.name)

    def _curves(self, name: str, sums: _Sums) -> Curves:
        field, line = self.ensemble.fields[name], self.ensemble.timelines[name]
        dates = [line.moment(time) for time in line.starts.tolist()]
        self._refuse_blow_ups(name, sums, dates)
        times = (line.starts - line.starts[0]) / DAY if line.calendar else line.starts
        distances = sums.members[:, self._rows, _DISTANCE].T
        precision = float(np.finfo(field.stored_dtype).eps)
        shape = find_plateau(times, np.median(distances, axis=0), float(sums.magnitude.max()), precision)
        return Curves(
            units=field.units,
            cells=int(sums.members[..., _SHARED_CELLS].max()),
            times=times,
            time_units="days" if line.calendar else line.units,
            dates=dates,
            distances=distances,
            plateau=confirmed(shape, sums.sample, times if line.calendar else None),
        )

    def _all_curves(self, counts: Mapping[str, int]) -> dict[str, Curves]:
        """``counts`` has each field's records. A field of one window needs no sums to travel."""
        cut = {name: list(windows(self.ensemble, name)) for name in counts}
        totals = {name: self._zeros(counts[name]) for name in counts if len(cut[name]) > 1}
        tasks = [window for name in totals for window in cut[name]]
        for window, sums in zip(tasks, brief_or_forked(self._window_sums, tasks), strict=True):
            totals[window.field].add(window.records, sums)

        def curves(name: str) -> Curves:
            return self._curves(name, totals[name] if name in totals else self._window_sums(cut[name][0]))

        return dict(zip(counts, brief_or_forked(curves, counts), strict=True))

    def run(self) -> EnsembleGrowth:
        ensemble, is_own, rows = self.ensemble, self.reference is self.ensemble, self._rows
        if not rows:
            raise InputError(
                "there is only one run here", "Give more members, or --reference.", ensemble.name
            )
        counts = {name: len(records.weights) for name, records in ensemble.records.items()}
        series = [name for name, count in counts.items() if count > 1]
        if not series:
            remedy = "Give output with many records in time; a baseline or a time mean has only one."
            raise InputError("growth needs a time series, and there is one record", remedy, ensemble.name)
        if any(len(self.reference.records[name].weights) != counts[name] for name in series):
            remedy = "Give a run with the ensemble's own output times."
            raise InputError("the reference run has other records", remedy, self.reference.name)
        curves = self._all_curves({name: counts[name] for name in series})
        crashes = [f"Left out, since they crashed: {listing(ensemble.crashed)}."] if ensemble.crashed else []
        single = [name for name in counts if name not in curves]
        return EnsembleGrowth(
            name=ensemble.name,
            description=ensemble.description,
            notes=[*ensemble.notes, *crashes],
            not_compared={name: left_out.reason for name, left_out in ensemble.left_out.items()}
            | dict.fromkeys(single, "it has one record"),
            may_differ=[*(name for name, left_out in ensemble.left_out.items() if left_out.differs), *single],
            reference=f"member {ensemble.members[self.member]}" if is_own else self.reference.name,
            members=[ensemble.members[row] for row in rows],
            variables=curves,
        )
