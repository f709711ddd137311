"""What the sides can say of a field besides its time mean: its steps in time, and how its runs ended."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from seatrial.errors import InputError, listing
from seatrial.fields.ensemble import Field, History
from seatrial.fields.reading.records import FieldRecords
from seatrial.fields.time.calendars import date_text
from seatrial.fields.time.history import history_of
from seatrial.fields.variables.sides import Side


def _own_history(side: Side) -> History | None:
    stream = side.entry.stream
    if side.inventory.made_with:
        return side.entry.history[0] if side.entry.history else None
    if stream.period.is_unknown or (stream.batches[0].time_dim and not side.has_time):
        return None
    return history_of(stream.timeline, side.records().weights, stream.period.first_record)


def common_history(sides: Sequence[Side]) -> History | None:
    """Where all sides have the same records. A dated side names the times."""
    histories = [history for history in map(_own_history, sides) if history is not None]
    if len(histories) < len(sides) or len({h.edges[-1] - h.edges[0] for h in histories}) > 1:
        return None
    dated = (h for h, side in zip(histories, sides, strict=True) if side.entry.stream.period.calendar)
    return next(dated, histories[0])


def history_records(side: Side, records: FieldRecords, history: History) -> FieldRecords:
    if side.entry.history:
        return replace(side.entry.history[1], dims=records.dims, shape=records.shape)
    return replace(records, edges=tuple(edge - history.edges[0] for edge in history.edges))


def ending_of(side: Side, records: FieldRecords) -> FieldRecords | None:
    endings = side.entry.stream.endings
    stored = (batch.records[0].container.variables.get(records.name) for batch in endings)
    has_it = all(variable and side.sizes.items() <= variable.sizes.items() for variable in stored)
    return replace(records, batches=endings, weights=np.ones(1)) if endings and has_it else None


def mean_only_doubts(matched: Mapping[str, Sequence[Side]], fields: Mapping[str, Field]) -> list[str]:
    """Where some side has records that could not be used one by one."""
    blind = [
        key
        for key, field in fields.items()
        if field.history is None and any(s.has_time and len(s.stream.weights) > 1 for s in matched[key])
    ]
    if not blind:
        return []
    has_old = any(side.inventory.made_with and not side.entry.history for side in matched[blind[0]])
    cause = "the baseline gives time means only" if has_old else "the sides share time means only"
    which = "" if len(blind) == len(fields) else f" of {listing(blind, 3)}"
    return [f"{cause}, so the seasonal cycle, variability and single records{which} were not compared"]


def refuse_shorter_runs(matched: Mapping[str, Sequence[Side]]) -> None:
    """Runs that stop early may have died, however well they did until then."""
    for first, *others in matched.values():
        own = first.entry.stream.period
        for side in others:
            period = side.entry.stream.period
            if own.run_end is None or period.run_end is None or not (own.calendar and period.calendar):
                continue
            # A stamp may stand anywhere within the record that it dates.
            record = max((one.end - one.start) / one.records for one in (own, period))
            slack = record if bool(own.instants) != bool(period.instants) else max(own.slack, period.slack)
            if period.run_end < own.run_end - slack:
                end, later = (date_text(own.calendar, time) for time in (period.run_end, own.run_end))
                cause = f"these runs stopped at {end}, but those of {first.inventory.name} go on to {later}"
                remedy = "Finish them. If they were meant to stop there, choose the period with --period."
                raise InputError(cause, remedy, side.inventory.name)
