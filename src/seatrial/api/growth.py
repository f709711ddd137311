"""``growth``: has round-off had time to spread through the ensemble?"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from seatrial.api.result import Result
from seatrial.equivalence.planning.growth import Array, Curves, EnsembleGrowth, add_distances, find_plateau
from seatrial.errors import InputError, listing
from seatrial.fields.reading.series import Window, pairs, windows
from seatrial.fields.reading.stored_ensemble import StoredEnsemble
from seatrial.fields.selection import FileRole, Levels, Names, PeriodLike, Region, Selection
from seatrial.fields.time.calendars import DAY
from seatrial.inputs.ensembles import EnsembleLike, open_stored
from seatrial.report.comparison.growth import growth_document
from seatrial.report.render.document import Document
from seatrial.runtime.cores import thread_map
from seatrial.runtime.output import StrPath


@dataclass(frozen=True, eq=False, repr=False)
class Growth(Result):
    ensembles: Sequence[EnsembleGrowth]
    _paths: Sequence[Path]

    @property
    def levels_off(self) -> bool:
        """Whether every ensemble has reached its plateau."""
        return all(ensemble.levels_off for ensemble in self.ensembles)

    def to_dict(self) -> dict[str, Any]:
        return {"levels_off": self.levels_off, "ensembles": [_ensemble_dict(e) for e in self.ensembles]}

    def document(self) -> Document:
        return growth_document(self.ensembles)

    def _input_paths(self) -> Iterable[Path]:
        return self._paths


def _curves_dict(curves: Curves) -> dict[str, Any]:
    plateau = curves.plateau
    return {
        "state": plateau.state,
        "levels_off": plateau.onset is not None,
        "plateau_time": None if plateau.onset is None else curves.times[plateau.onset],
        "plateau_date": None if plateau.onset is None else curves.dates[plateau.onset],
        "plateau_distance": plateau.level,
        "doubling_time": plateau.doubling_time,
        "units": curves.units,
        "cells": curves.cells,
        "time_units": curves.time_units,
        "times": curves.times,
        "dates": curves.dates,
        "median": curves.median,
        "distances": curves.distances,
    }


def _ensemble_dict(ensemble: EnsembleGrowth) -> dict[str, Any]:
    return {
        "name": ensemble.name,
        "description": ensemble.description,
        "notes": ensemble.notes,
        "reference": ensemble.reference,
        "members": ensemble.members,
        "levels_off": ensemble.levels_off,
        "plateau_time": ensemble.plateau_time,
        "plateau_date": ensemble.plateau_date,
        "variables": {name: _curves_dict(curves) for name, curves in ensemble.variables.items()},
    }


@dataclass(frozen=True, eq=False)
class _Sums:
    members: Array  # (record, member, the three sums of ``add_distances``)
    magnitude: Array  # the reference run's L1 norm in each record


@dataclass(frozen=True, eq=False)
class _Measurement:
    """An ensemble, and the run that it is measured against."""

    ensemble: StoredEnsemble
    reference: StoredEnsemble
    member: int

    def _zeros(self, records: int) -> _Sums:
        return _Sums(np.zeros((records, len(self.ensemble.members), 3)), np.zeros(records))

    def _window_sums(self, window: Window) -> _Sums:
        sums = self._zeros(window.records.stop - window.records.start)
        for pair in pairs(self.ensemble, window, self.reference, self.member):
            record = pair.record - window.records.start
            add_distances(pair.values, pair.reference, pair.kept, sums.members[record, pair.rows])
            if pair.rows.start == 0:
                sums.magnitude[record] += np.nansum(np.abs(pair.reference[pair.kept]), dtype=np.float64)
        return sums

    def _refuse_blow_ups(self, name: str, sums: _Sums, dates: Sequence[str]) -> None:
        is_bad = ~np.isfinite(sums.members[..., 0])
        if self.ensemble.fields[name].mask == "fixed":
            is_bad |= sums.members[..., 2] > 0
        for record, member in np.argwhere(is_bad)[:1]:
            is_reference = not np.isfinite(sums.magnitude[record]) or is_bad[record].sum() > max(
                1, is_bad.shape[1] - 2
            )
            who = "the reference run" if is_reference else f"member {self.ensemble.members[member]}"
            cause = f"{who} blew up: {name} has an Inf, a NaN or a missing value at {dates[record]}"
            raise InputError(cause, "Leave it out, or stop earlier with --period.", self.ensemble.name)

    def _curves(self, name: str, sums: _Sums, rows: Sequence[int]) -> Curves:
        field, line = self.ensemble.fields[name], self.ensemble.timelines[name]
        dates = [line.moment(time) for time in line.starts.tolist()]
        self._refuse_blow_ups(name, sums, dates)
        times = (line.starts - line.starts[0]) / DAY if line.calendar else line.starts
        distances = sums.members[:, rows, 0].T
        precision = float(np.finfo(field.stored_dtype).eps)
        return Curves(
            units=field.units,
            cells=int(sums.members[..., 1].max()),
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
            reference=f"member {ensemble.members[self.member]}" if is_own else self.reference.name,
            members=[ensemble.members[row] for row in rows],
            variables={name: self._curves(name, sums, rows) for name, sums in totals.items()},
        )


def _measurement(
    source: EnsembleLike, label: str, reference: EnsembleLike | int | None, selection: Selection
) -> _Measurement:
    is_text = isinstance(reference, str | int)
    if reference is None or is_text:
        (ensemble,) = open_stored([source], selection, [label])
        names = [name.lstrip("0") for name in ensemble.members]
        if reference is None or str(reference).lstrip("0") in names:
            return _Measurement(
                ensemble, ensemble, 0 if reference is None else names.index(str(reference).lstrip("0"))
            )
        if isinstance(reference, int) or not ("*" in str(reference) or Path(str(reference)).exists()):
            remedy = f"Give a run's file or folder, or one of {listing(ensemble.members)}."
            raise InputError(f"the reference {reference} is no member and no file", remedy, ensemble.name)
    assert not isinstance(reference, int) and reference is not None
    ensemble, other = open_stored([source, reference], selection, [label, "reference"])
    if len(other.members) > 1:
        cause = f"the reference has {len(other.members)} members"
        raise InputError(cause, "Give the file or folder of one run.", other.name)
    files = [
        {record.container.path for record in b.records} for b in next(iter(ensemble.records.values())).batches
    ]
    own = {record.container.path for record in next(iter(other.records.values())).batches[0].records}
    if None not in own and own in files:
        return _Measurement(ensemble, ensemble, files.index(own))
    return _Measurement(ensemble, other, 0)


def growth(
    *ensembles: EnsembleLike,
    variables: Names | None = None,
    reference: EnsembleLike | int | None = None,
    period: PeriodLike | None = None,
    stream: Names | None = None,
    levels: Levels | None = None,
    region: Region | None = None,
    mesh: StrPath | None = None,
    member_dim: str | None = None,
    files_are: FileRole | None = None,
    header_row: int | None = None,
    allow_missing: bool = False,
) -> Growth:
    """Each member's L1 distance from a reference run over time, and whether and when it levels off.

    ``reference`` is a member's name, or one run of its own; by default each ensemble's first member.
    The default period is all there is.
    """
    if (
        len(ensembles) == 1
        and isinstance(ensembles[0], list | tuple)
        and any(hasattr(e, "coords") for e in ensembles[0])
    ):
        ensembles = tuple(ensembles[0])
    if not ensembles:
        raise InputError("no ensemble was given", "Give at least one.")
    selection = Selection(
        variables=variables,
        period="all" if period in (None, "") else period,
        stream=stream,
        levels=levels,
        region=region,
        mesh=mesh,
        member_dim=member_dim,
        files_are=files_are,
        header_row=header_row,
        allow_missing=allow_missing,
    )
    measurements = [
        _measurement(source, f"ensemble {number}", reference, selection)
        for number, source in enumerate(ensembles, 1)
    ]
    paths = [path for m in measurements for path in (*m.ensemble.paths, *m.reference.paths)]
    return Growth([measurement.run() for measurement in measurements], paths)
