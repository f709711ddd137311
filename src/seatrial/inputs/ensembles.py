"""Whatever a user calls an ensemble, opened and checked."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seatrial.errors import InputError, listing
from seatrial.fields.assembly import assemble
from seatrial.fields.discovery.file_names import parse_name
from seatrial.fields.discovery.files import expand, files_in, holds_fields
from seatrial.fields.discovery.folder import files_inventory
from seatrial.fields.formats.arrays import from_xarray
from seatrial.fields.formats.container import Container
from seatrial.fields.formats.opening import is_output, is_zarr, open_container
from seatrial.fields.inventory import Inventory
from seatrial.fields.reading.stored_ensemble import StoredEnsemble
from seatrial.fields.selection import Selection
from seatrial.fields.stocktaking import container_inventory, datasets_inventory
from seatrial.inputs.member_table import agree_on_columns, table_file_inventory, table_inventory
from seatrial.inputs.study_table import held_study
from seatrial.runtime.output import StrPath
from seatrial.store.baseline import read_baseline
from seatrial.study.ledger.folder import StudyFolder, is_study_folder, read_study_folder
from seatrial.study.ledger.provenance import read_provenance
from seatrial.study.ledger.records import ANSWERS, CRASHED, SUCCEEDED

if TYPE_CHECKING:
    import pandas as pd
    import xarray

type EnsembleLike = StrPath | Sequence[StrPath] | xarray.Dataset | xarray.DataArray | pd.DataFrame
# An input that is found, but not yet read: a baseline among the others may still set the selection.
type _Pending = Callable[[Selection], Inventory]

_FORMS = "Give a folder, a quoted glob, a file with a member dimension, a table or a baseline."


def open_ensembles(
    sources: Sequence[EnsembleLike], selection: Selection | None = None
) -> list[StoredEnsemble]:
    """Ensembles with the same fields, grids, units and period, and their cells in the same order.

    A study whose runs all crashed comes back with ``crashed`` and no members, unless it is the first.
    """
    labels = ["control", *(["test"] if len(sources) == 2 else (f"test {n}" for n in range(1, len(sources))))]
    return open_stored(sources, selection or Selection(), labels)


def open_stored(
    sources: Sequence[EnsembleLike], selection: Selection, labels: Sequence[str]
) -> list[StoredEnsemble]:
    """``labels`` name the sources that have no path."""
    found = [_find(source, label, selection) for source, label in zip(sources, labels, strict=True)]
    for baseline in found:
        if isinstance(baseline, Inventory):
            selection = _inheriting(selection, baseline)
    inventories = [item if isinstance(item, Inventory) else item(selection) for item in found]
    agree_on_columns(inventories)
    if not inventories[0].members:
        cause = f"every member crashed ({listing(dict.fromkeys(inventories[0].crashed.values()), 2)})"
        raise InputError(cause, "See `seatrial status`, and rerun the study.", inventories[0].name)
    ensembles = assemble([inventory for inventory in inventories if inventory.members], selection)
    for index, inventory in enumerate(inventories):
        if not inventory.members:
            ensembles.insert(index, ensembles[0].without_members(inventory.name, inventory.crashed))
    return ensembles


def _inheriting(selection: Selection, baseline: Inventory) -> Selection:
    """The choices that a baseline was made with, wherever the user makes none."""
    made_with = baseline.made_with or Selection()
    choices = {
        name: getattr(selection, name) or getattr(made_with, name)
        for name in ("period", "stream", "levels", "region")
    }
    fields = tuple(name for name, entry in baseline.entries.items() if entry.is_field)
    variables = selection.variables or (fields if made_with.variables else None)
    return replace(selection, variables=variables, **choices)


def _whole(container: Container, selection: Selection) -> Inventory | _Pending:
    return read_baseline(container, selection) or (lambda final: container_inventory(container, final))


def _find(source: Any, label: str, selection: Selection) -> Inventory | _Pending:
    if isinstance(source, str | os.PathLike):
        held_study(source)  # refuses a result with several variants
        return _find_path(os.fspath(source), selection)
    if hasattr(source, "coords"):
        return _whole(from_xarray(source, label), selection)
    if hasattr(source, "columns"):
        return lambda final: table_inventory(source, label, final)
    items = list(source) if hasattr(source, "__iter__") and not hasattr(source, "keys") else []
    if items and all(hasattr(item, "coords") for item in items):
        return lambda final: datasets_inventory(
            label, [from_xarray(item, f"{label}[{n}]") for n, item in enumerate(items)], final
        )
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        remedy = "Give a path, a list of paths, an xarray Dataset with a member dimension, or a DataFrame."
        raise InputError(f"{label} is empty, or no ensemble ({type(source).__name__})", remedy)
    if len(items) == 1:
        return _find_path(os.fspath(items[0]), selection)
    name, files = (
        f"{os.fspath(items[0])} and {len(items) - 1} more",
        files_in(Path(p).expanduser() for p in items),
    )
    return lambda final: files_inventory(name, files, replace(final, allow_missing=True))


def _find_path(name: str, selection: Selection) -> Inventory | _Pending:
    path = Path(name).expanduser()
    if not name or not path.exists():
        matches = expand(str(path)) if glob.has_magic(name) else []
        if not matches:
            raise InputError(
                "no file matches" if glob.has_magic(name) else "no such file or folder", _FORMS, name
            )
        if len(matches) == 1:
            return _find_path(str(matches[0]), selection)
        # Whoever writes [1-5] or ? picks members on purpose.
        is_pick = any(sign in name for sign in "[?")
        return lambda final: files_inventory(
            name, files_in(matches), replace(final, allow_missing=final.allow_missing or is_pick)
        )
    if is_study_folder(path):
        return lambda final: _study_inventory(name, read_study_folder(path), final)
    if path.is_dir() and not is_zarr(path):
        files = files_in([path])
        history = list(islice((file for file in files if parse_name(file, path).is_history), 2))
        if len(history) == 1 and (saved := read_baseline(open_container(history[0]), selection)):
            return saved
        return lambda final: files_inventory(name, files, final, path)
    if holds_fields(path):
        return _whole(open_container(path), selection)
    return lambda final: table_file_inventory(path, name, final)


def _succeeded_inventory(name: str, study: StudyFolder, selection: Selection) -> Inventory:
    done = {run.folder.name: run for run in study.runs if run.status == SUCCEEDED}
    if not done:
        return Inventory(name, (), {}, {}, [])
    outputs = [path for run in done.values() for path in run.outputs if is_output(path)]
    files = outputs if outputs and not selection.stream else files_in(run.folder for run in done.values())
    metrics = list(dict.fromkeys(metric for outcome in study.outcomes for metric in outcome.metrics))
    if metrics and not outputs and not any(parse_name(file, file.parent).is_history for file in files):
        table = study.table.loc[study.table["status"] == SUCCEEDED, metrics].set_axis(list(done))
        return table_inventory(table.rename_axis("run"), name, selection)
    return files_inventory(name, files, selection, run_folders=list(done))


def _study_inventory(name: str, study: StudyFolder, selection: Selection) -> Inventory:
    crashed = {run.folder.name: run.reason for run in study.runs if run.status == CRASHED}
    unfinished = listing(
        f"{run.folder.name} ({run.status})" for run in study.runs if run.status not in ANSWERS
    )
    # A crash already decides the matter, whatever the other runs will do.
    if (
        unfinished
        and not crashed
        and not (selection.allow_missing and any(r.status == SUCCEEDED for r in study.runs))
    ):
        remedy = "Finish it with `seatrial run`, or go on without them with --allow-missing."
        raise InputError(f"the study has unfinished members: {unfinished}", remedy, name)
    inventory = _succeeded_inventory(name, study, selection)
    inventory.crashed |= crashed
    if provenance := read_provenance(study):
        numbers = {name: provenance.numbers[name] for name in inventory.members if name in provenance.numbers}
        inventory.provenance = replace(provenance, numbers=numbers)
    if unfinished:
        inventory.notes.append(f"{name}: left out, since they are unfinished: {unfinished}.")
    if study.mixture:
        inventory.notes.append(f"{name}: {study.mixture}.")
    if study.manifest.space:
        inventory.notes.append(f"{name}: these runs differ in their parameters, and not by round-off alone.")
    return inventory
