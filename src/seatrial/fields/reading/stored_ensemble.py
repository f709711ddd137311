"""The ensemble that stands behind every kind of input."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from operator import call
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.boxes import Box, box_shape, boxes_of_span
from seatrial.fields.ensemble import Ensemble, Field, FieldSize, LeftOut
from seatrial.fields.provenance import Harmless, Provenance
from seatrial.fields.reading.bands import Bands, band_at, member_groups
from seatrial.fields.reading.condensing import condensed, worth_condensing
from seatrial.fields.reading.records import FieldRecords, Floats
from seatrial.fields.reading.sizes import field_size
from seatrial.fields.selection import Selection
from seatrial.fields.time.period import Period
from seatrial.fields.time.timeline import Timeline
from seatrial.printable import printable
from seatrial.runtime.processes import brief_or_forked


@dataclass(frozen=True, eq=False)
class Extent:
    """The positions of a field that count: above the sea floor, and within the levels and the region."""

    floor: NDArray[np.int32] | None  # each column's count of wet levels
    region: NDArray[np.bool_] | None  # by column
    levels: NDArray[np.bool_]

    def within(self, field: Field, box: Box) -> NDArray[np.bool_]:
        """Flat, in the C order of ``box``."""
        axis = field.level_axis
        level: NDArray[np.int32] = np.zeros((), np.int32)
        if axis is not None:
            level = np.arange(box[axis].start, box[axis].stop, dtype=np.int32)
            level = level.reshape([-1 if a == axis else 1 for a in range(len(box))])
        kept = self.levels[level]
        columns = tuple(slice(None) if a == axis else side for a, side in enumerate(box))
        shape = [1 if a == axis else length for a, length in enumerate(field.shape)]
        if self.region is not None:
            kept = kept & self.region.reshape(shape)[columns]
        if self.floor is not None:
            kept = kept & (level < self.floor.reshape(shape)[columns])
        return np.broadcast_to(kept, box_shape(box)).flatten()


@dataclass(frozen=True, eq=False)
class Constant:
    """A variable that is the same in every member. Another ensemble may yet differ in it."""

    field: Field
    records: FieldRecords
    period: Period


@dataclass(eq=False, repr=False, kw_only=True)
class StoredEnsemble(Ensemble):
    name: str
    members: Sequence[str]
    fields: Mapping[str, Field]
    attributes: Mapping[str, str]
    description: str
    notes: Sequence[str]
    paths: Sequence[Path]
    left_out: Mapping[str, LeftOut] = field(default_factory=dict)
    crashed: Mapping[str, str] = field(default_factory=dict)
    selection: Selection
    records: Mapping[str, FieldRecords]
    extents: Mapping[str, Extent | None]
    periods: Mapping[str, Period]
    timelines: Mapping[str, Timeline]
    histories: Mapping[str, FieldRecords] = field(default_factory=dict)
    endings: Mapping[str, FieldRecords] = field(default_factory=dict)
    doubts: Sequence[str] = ()
    constants: Mapping[str, Constant] = field(default_factory=dict)
    provenance: Provenance | None = None
    harmless: Harmless = field(default_factory=Harmless)  # which ``with_harmless`` turns into allowances
    accepted: Sequence[str] = ()
    _bands: Bands = field(default_factory=Bands)
    _condensed: dict[FieldRecords, Floats] = field(default_factory=dict)
    _sizes: dict[tuple[str, int], FieldSize] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return printable(f"<ensemble {self.name}: {self.description}>")

    def __getstate__(self) -> dict[str, Any]:
        """A worker only reads and scans."""
        return {**self.__dict__, "attributes": {}, "paths": (), "constants": {}, "provenance": None}

    def without_members(self, name: str, crashed: Mapping[str, str]) -> StoredEnsemble:
        """An ensemble of the same fields, of which no run came to its end."""
        records = {key: replace(records, batches=()) for key, records in self.records.items()}
        empty: dict[str, Any] = {
            "members": (),
            "attributes": {},
            "notes": (),
            "paths": (),
            "records": records,
            "endings": {},
            "provenance": None,
        }
        return replace(self, name=name, crashed=crashed, description="every member crashed", **empty)

    def band_size(self, field: str) -> int:
        records = self.histories.get(field, self.records[field])
        return 1 if records.has_cheap_spans else math.prod(box_shape(band_at(records, 0)))

    def condense(self) -> None:
        chosen = worth_condensing({**self.records, **self.histories})
        chosen = {name: records for name, records in chosen.items() if records not in self._condensed}
        groups = {name: member_groups(records) for name, records in chosen.items()}
        tasks: list[Callable[[], Any]] = []
        for name, records in chosen.items():
            tasks += [
                partial(self.size_of, name, 0),
                *(partial(condensed, records, one) for one in groups[name]),
            ]
        with closing(brief_or_forked(call, tasks)) as results:
            for name, records in chosen.items():
                self._sizes[name, 0] = next(results)
                self._condensed[records] = np.concatenate(list(islice(results, len(groups[name]))))

    def apart(self) -> StoredEnsemble:
        alone = replace(self, _bands=Bands())
        alone._sizes = self._sizes
        return alone

    def for_first_member(self) -> StoredEnsemble:
        def first(served: Mapping[str, FieldRecords]) -> dict[str, FieldRecords]:
            return {n: replace(r, batches=(replace(r.batches[0], count=1),)) for n, r in served.items()}

        records, histories, endings = map(first, (self.records, self.histories, self.endings))
        return replace(self, members=self.members[:1], records=records, histories=histories, endings=endings)

    def at_step(self, field: str, step: int) -> StoredEnsemble:
        whole = self.histories[field]
        part = slice(*whole.edges[step : step + 2])
        batches = tuple(replace(batch, records=batch.records[part]) for batch in whole.batches)
        records = replace(whole, batches=batches, weights=whole.weights[part], edges=())
        return replace(self, records={field: records}, histories={}, _bands=Bands())

    def dtype(self, field: str) -> np.dtype[Any]:
        return self.records[field].dtype

    def history_dtype(self, field: str) -> np.dtype[Any]:
        return self.histories[field].dtype

    def size_of(self, field: str, member: int) -> FieldSize:
        if (field, member) not in self._sizes:
            extent = self.extents[field]
            kept = partial(extent.within, self.fields[field]) if extent else None
            self._sizes[field, member] = field_size(self.records[field], member, kept)
        return self._sizes[field, member]

    def read(self, field: str, start: int, out: Floats) -> None:
        self._read(field, self.records[field], start, out[:, None])

    def read_history(self, field: str, start: int, out: Floats) -> None:
        self._read(field, self.histories[field], start, out)

    def has_ending(self, field: str) -> bool:
        return field in self.endings

    def read_ending(self, field: str, start: int, out: Floats) -> None:
        self._read(field, self.endings[field], start, out[:, None])

    def _read(self, field: str, records: FieldRecords, start: int, out: Floats) -> None:
        from seatrial.fields.reading.kernels import blank

        extent, kept = self.extents[field], None
        if extent is not None:
            boxes = boxes_of_span(records.shape, start, start + out.shape[2])
            kept = np.concatenate([extent.within(self.fields[field], box) for box in boxes])
            if not kept.any():
                out[:] = np.nan
                return
        if records in self._condensed:
            out[:] = self._condensed[records][..., start : start + out.shape[2]]
        elif records.has_cheap_spans:
            records.read_spans(start, out)
        else:
            self._bands.read(records, start, out)
        if kept is not None and not kept.all():
            blank(out.reshape(-1, out.shape[2]), kept)
