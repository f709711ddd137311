"""A baseline: one NetCDF-4 file with all that a comparison needs of each member.

Version 1. The global attribute ``seatrial_contents`` is JSON with the members, the model's attributes and the
choices that the file was made with. Each field's time means have ``seatrial_field``: JSON with its original
name, stored type, kind of mask, period and, if it was packed or quantized, the rounding.
Where its files were packed in different steps, ``spare_rounding`` may say by how much the finest was finer.

Version 2 has no kinds of mask, and adds:

- In the contents, ``left_out`` (the variables that are no fields) and ``times`` (by period: its instants or
  length, the end of the runs, and the steps of its history).
- For a field with several records, a variable (member, plane, ...) whose ``seatrial_history`` names it.
- Variables with ``seatrial_constant``, which are the same in every member and are stored once.
- In the contents, where they are known: ``provenance`` (the study's seed, perturbation, model and so on), and
  ``harmless`` (the tolerance, the accepted builds, and each field's allowance as measured on those).
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from seatrial import __version__
from seatrial.equivalence.scan.sharing import Sharing, share_out
from seatrial.errors import InputError
from seatrial.fields.conventions import BASELINE_FIELD, WET_LEVELS
from seatrial.fields.ensemble import Allowance, Coordinate, Ensemble, Field, History, LeftOut, Rounding
from seatrial.fields.formats.container import Container, Variable
from seatrial.fields.inventory import Entry, Inventory, Stream
from seatrial.fields.provenance import Harmless, Provenance
from seatrial.fields.reading.records import Batch, FieldRecords, time_mean
from seatrial.fields.reading.stored_ensemble import Constant, StoredEnsemble
from seatrial.fields.selection import Selection
from seatrial.fields.stored_names import MEMBER
from seatrial.fields.time.calendars import month_start
from seatrial.fields.time.period import Period, weights_of
from seatrial.fields.time.timeline import COUNTED, Record, Timeline
from seatrial.fields.variables.kinds import Kind
from seatrial.fields.writer import GridFile, ReservedArray, reserved_arrays
from seatrial.runtime.processes import brief_or_forked
from seatrial.store.names import StoredNames

FILE_NAME = "baseline.nc"
FORMAT = "seatrial baseline"
VERSION = 2

_CONSTANT, _HISTORY = "seatrial_constant", "seatrial_history"
_KEPT_CHOICES = ("variables", "period", "stream", "levels", "region")
_PROVENANCE = StoredNames(
    Provenance,
    seed="seed",
    variant="variant",
    numbers="numbers",
    highest="highest",
    perturbation="perturbation",
    parameters="parameters",
    model="model",
    files="files",
    facts="facts",
)


def provenance_record(provenance: Provenance | None) -> dict[str, Any] | None:
    return None if provenance is None else _PROVENANCE.record(provenance)


def _harmless_record(harmless: Harmless) -> dict[str, Any]:
    measured = {name: {"mean": one.mean, "steps": one.steps} for name, one in harmless.measured.items()}
    return {"tolerance": list(harmless.tolerance), "accepted": list(harmless.accepted), "measured": measured}


def _harmless(record: dict[str, Any] | None) -> Harmless:
    if record is None:
        return Harmless()
    measured = {name: Allowance(one["mean"], tuple(one["steps"])) for name, one in record["measured"].items()}
    return Harmless([(name, share) for name, share in record["tolerance"]], record["accepted"], measured)


def _period_facts(period: Period) -> dict[str, Any]:
    return {
        "label": period.label,
        "records": period.records,
        "start": period.start,
        "end": period.end,
        "slack": period.slack,
        "calendar": period.calendar,
        "units": period.units,
        "first_instant": next(iter(period.instants), None),
    }


def _period(facts: dict[str, Any], times: dict[str, Any]) -> Period:
    calendar, start, first = facts["calendar"], facts["start"], facts["first_instant"]
    more, weights = times.get(facts["label"], {}), None
    if calendar and month_start(calendar, start, facts["records"]) == facts["end"]:
        weights = weights_of(np.diff([month_start(calendar, start, k) for k in range(facts["records"] + 1)]))
    return Period(
        label=facts["label"],
        records=facts["records"],
        start=start,
        end=facts["end"],
        slack=facts["slack"],
        calendar=calendar,
        units=facts["units"],
        instants=tuple(more.get("instants", () if first is None else [first])),
        length=more.get("length"),
        run_end=more.get("run_end"),
        weights=weights,
    )


def _attributes(marker: str, field: Field, period: Period) -> dict[str, str]:
    facts = {
        "name": field.name,
        "stored_dtype": field.stored_dtype.name,
        **({"has_history": True} if field.history is not None else {}),
        **({"rounding": [field.rounding.relative, field.rounding.absolute]} if any(field.rounding) else {}),
        **({"spare_rounding": field.rounding.spare} if field.rounding.spare else {}),
        "period": _period_facts(period),
    }
    return {marker: json.dumps(facts), **({"units": field.units} if field.units else {})}


def _write_constant(file: GridFile, constant: Constant) -> None:
    field, records = constant.field, constant.records
    name = f"{field.name}_constant"  # not the model's own, which a search for the mesh would find
    file.define(name, field, records.dtype, _attributes(_CONSTANT, field, constant.period))
    start = 0
    for _, values in records.flat_parts(0):
        file.write(name, field, start, values.astype(records.dtype, copy=False))
        start += values.size


def _write_floors(file: GridFile, ensemble: StoredEnsemble) -> None:
    """The other side of a comparison may have no mesh of its own."""
    for key, field in ensemble.fields.items():
        extent = ensemble.extents[key]
        name = None if field.level_axis is None else WET_LEVELS.get(field.dims[field.level_axis])
        if name and extent is not None and extent.floor is not None:
            floor = extent.floor.reshape(field.columns.shape).astype(np.float64)
            file.add_coordinate(Coordinate(name, field.columns.dims, floor, {}))


def _times(ensemble: StoredEnsemble) -> dict[str, dict[str, Any]]:
    times: dict[str, dict[str, Any]] = {}
    for key, period in ensemble.periods.items():
        known = {"instants": period.instants, "length": period.length, "run_end": period.run_end}
        own = times.setdefault(period.label, known)
        if (history := ensemble.fields[key].history) is not None:
            own["steps"] = {
                "weights": history.weights.tolist(),
                "times": list(history.times),
                "starts": history.starts.tolist(),
                "edges": list(history.edges),
            }
    return times


def _history_name(ensemble: Ensemble, key: str) -> str:
    name = f"{key}_history"
    while name in ensemble.fields:
        name += "_"
    return name


@dataclass(frozen=True)
class _Copier:
    """Fills the room that was made for each field's means and history."""

    ensemble: StoredEnsemble
    arrays: Mapping[str, ReservedArray]
    sharing: Sharing

    def __call__(self, task: tuple[str, range]) -> None:
        (key, starts), ensemble = task, self.sharing.reader(self.ensemble)
        for start in starts:
            self._copy(ensemble, key, start, min(starts.step, ensemble.fields[key].size - start))

    def _copy(self, ensemble: Ensemble, key: str, start: int, cells: int) -> None:
        members, history = len(ensemble.members), ensemble.fields[key].history
        if history is not None and len(history) > 1:
            planes = np.empty((members, history.planes, cells), ensemble.history_dtype(key))
            ensemble.read_history(key, start, planes)
            self.arrays[_history_name(ensemble, key)].write(start, planes)
            means = time_mean(planes, history.weights)
        else:
            means = np.empty((members, cells), ensemble.dtype(key))
            ensemble.read(key, start, means)
        for member in np.flatnonzero(np.fmax.reduce(means, axis=1) == np.inf)[:1]:
            cause = f"member {ensemble.members[member]} blew up: {key} has an Inf or an undeclared NaN"
            raise InputError(cause, "Rerun that member, or leave it out.", ensemble.name)
        self.arrays[key].write(start, means)


def _as_stored(ensemble: StoredEnsemble) -> dict[str, Field]:
    """The means would no longer show that a field was float32 before it was widened."""
    wide = [key for key, field in ensemble.fields.items() if field.stored_dtype.itemsize > 4]
    are_single = brief_or_forked(lambda key: ensemble.size_of(key, 0).is_single, wide)
    single = {
        key: replace(ensemble.fields[key], stored_dtype=np.dtype(np.float32))
        for key in compress(wide, list(are_single))
    }
    return {**ensemble.fields, **single}


def write_baseline(path: Path, ensemble: StoredEnsemble) -> None:
    contents = {
        "members": list(ensemble.members),
        "attributes": dict(ensemble.attributes),
        "source": ensemble.name,
        "description": ensemble.description,
        "notes": list(ensemble.notes),
        "selection": {choice: getattr(ensemble.selection, choice) for choice in _KEPT_CHOICES},
        "left_out": {name: [reason, bool(differs)] for name, (reason, differs) in ensemble.left_out.items()},
        "times": _times(ensemble),
        "provenance": provenance_record(ensemble.provenance),
        "harmless": _harmless_record(ensemble.harmless),
    }
    attributes = {
        "seatrial_format": FORMAT,
        "seatrial_format_version": VERSION,
        "seatrial_version": __version__,
        "seatrial_contents": json.dumps(contents),
    }
    sharing, mapper = share_out([ensemble])
    fields = _as_stored(ensemble)
    with GridFile(path, ensemble, attributes, complete=True, keep_groups=True) as file:
        for key, field in fields.items():
            facts = _attributes(BASELINE_FIELD, field, ensemble.periods[key])
            file.define(key, key, ensemble.dtype(key), facts, by_member=True)
        for key, records in ensemble.histories.items():
            marks = {_HISTORY: json.dumps(key)}
            file.define(
                _history_name(ensemble, key), key, records.dtype, marks, by_member=True, planes=records.planes
            )
        _write_floors(file, ensemble)
        for constant in ensemble.constants.values():
            _write_constant(file, constant)
        owners = {key: key for key in fields} | {
            _history_name(ensemble, key): key for key in ensemble.histories
        }
        stored = {name: file.reserve(name) for name in owners}
    arrays = reserved_arrays(path, {stored[name]: fields[key].size for name, key in owners.items()})
    copier = _Copier(ensemble, {name: arrays[stored[name]] for name in owners}, sharing)
    list(mapper(copier, [(key, run) for key, runs in sharing.runs.items() for run in runs]))


def _history(container: Container, variable: Variable, steps: dict[str, Any]) -> tuple[History, FieldRecords]:
    """Each stored plane is read as a record. A history of one step is the mean's own variable."""
    history = History(np.array(steps["weights"]), steps["times"], np.array(steps["starts"]), steps["edges"])
    planes = history.planes
    if planes > 1 and variable.shape[1] != planes:
        raise ValueError("its history was changed")
    records = tuple(Record(container, plane) for plane in range(planes))
    batch = Batch(records, variable.shape[0], MEMBER, variable.dims[1] if planes > 1 else None)
    dtype, edges = np.dtype(variable.dtype.str[1:]), tuple(range(planes + 1))
    return history, FieldRecords(variable.name, (), (), (batch,), np.ones(planes), dtype, edges=edges)


def _inventory(container: Container, contents: dict[str, Any]) -> Inventory:
    members, records = tuple(contents["members"]), (Record(container, 0),)
    batch, timeline = (
        Batch(records, len(members), MEMBER, None),
        Timeline(records, np.ones(1), np.ones(1), units=COUNTED),
    )
    label = f"the baseline of {contents['source']}"
    streams: dict[Period, Stream] = {}
    entries, times, variables = {}, contents.get("times", {}), container.variables.values()
    histories = {json.loads(v.text(_HISTORY)): v for v in variables if _HISTORY in v.attributes}
    for variable in variables:
        is_field = BASELINE_FIELD in variable.attributes
        if not (is_field or _CONSTANT in variable.attributes):
            continue
        facts = json.loads(variable.text(BASELINE_FIELD if is_field else _CONSTANT))
        period, history = _period(facts["period"], times), None
        stream = streams.setdefault(period, Stream(label, members, (batch,), np.ones(1), period, timeline))
        if is_field and variable.sizes[MEMBER] != len(members):
            raise ValueError("its members were changed")
        # xarray's copy of a baseline may have been cut down to the means.
        if facts.get("has_history") and (period.records == 1 or facts["name"] in histories):
            history = _history(
                container, histories.get(facts["name"], variable), times[period.label]["steps"]
            )
        entries[facts["name"]] = Entry(
            stream,
            variable,
            Kind.FIELD if is_field else Kind.CONSTANT,
            np.dtype(facts["stored_dtype"]),
            Rounding(*facts.get("rounding", ()))._replace(spare=facts.get("spare_rounding", 0.0)),
            skips_gaps=facts.get("mask", "varying") == "varying",
            history=history,
        )
    paths = [container.path] if container.path else []
    made_with = Selection(**contents["selection"])
    return Inventory(
        container.label,
        members,
        entries,
        contents["attributes"],
        paths,
        contents["notes"],
        left_out={name: LeftOut(*entry) for name, entry in contents.get("left_out", {}).items()},
        made_with=made_with,
        provenance=_PROVENANCE.build(contents["provenance"]) if contents.get("provenance") else None,
        harmless=_harmless(contents.get("harmless")),
        lacks_account="left_out" not in contents,
    )


def read_baseline(container: Container, selection: Selection) -> Inventory | None:
    """None if the file is no baseline."""
    attributes = container.attributes()
    if attributes.get("seatrial_format") != FORMAT:
        return None
    try:
        if (version := int(attributes["seatrial_format_version"])) > VERSION:
            cause = f"this baseline has format version {version}, and this seatrial reads up to {VERSION}"
            raise InputError(cause, "Upgrade seatrial.", container.label)
        inventory = _inventory(container, json.loads(attributes["seatrial_contents"]))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        cause = f"this baseline is damaged or was edited ({error})"
        raise InputError(cause, "Make it again with `seatrial baseline`.", container.label) from error
    for period in {entry.stream.period for entry in inventory.entries.values()}:
        had_choice = period.records > 1 or (inventory.made_with and inventory.made_with.period == "last")
        if inventory.lacks_account and " as %" in period.units and had_choice:
            cause = "this baseline misread its times, and may hold the wrong records"
            raise InputError(cause, "Make it again with `seatrial baseline`.", container.label)
        if selection.period not in (
            None,
            inventory.made_with and inventory.made_with.period,
        ) and not period.is_called(selection.text("period")):
            cause = f"this baseline holds the mean of {period.label}, not of the period {selection.period}"
            raise InputError(
                cause, "Leave out --period, or make a baseline for that period.", container.label
            )
    return inventory
