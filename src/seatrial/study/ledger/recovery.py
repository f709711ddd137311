"""What a study folder still knows of runs that its journal lacks, as after a purge or a partial copy."""

from __future__ import annotations

import csv
import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from seatrial.errors import InputError
from seatrial.study.ledger.journal import TABLE, Ledger, Manifest
from seatrial.study.ledger.lease import read_lease
from seatrial.study.ledger.records import ANSWERS, STATUSES, Order, Outcome, run_ranges

_RESTORE = "Restore ledger/ from a copy, or choose another --out."


def run_stamp(plan: Mapping[str, list[Any]], designs: Sequence[Mapping[str, Any]], run: int) -> str:
    """Tells a run from one of another design that has the same number."""
    values = {name: column[run - 1] for name, column in plan.items()}
    text = json.dumps([run, values, designs[values["study"] - 1]["seed"]], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Recovered:
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    orders: list[Order] = field(default_factory=list)  # enough of each to watch a run that may be under way


def recover(
    ledger: Ledger,
    manifest: Manifest,
    plan: Mapping[str, list[Any]],
    known: Mapping[int, Outcome],
    flying: Collection[int],
) -> Recovered:
    """From the leases in the runs' own folders."""
    found = Recovered()
    for run in ledger.runs_with_folders():
        last = known.get(run)
        if run > manifest.runs or run in flying or (last and last.status in ANSWERS):
            continue
        lease = read_lease(folder := ledger.run_folder(run))
        if not lease or lease.stamp != run_stamp(plan, manifest.designs, run):
            continue
        if lease.answer:
            found.outcomes[run] = lease.answer
        elif not lease.outcome and not (last and last.token == lease.token):
            order = Order(run, lease.token, str(folder), [], scheduler=lease.scheduler, worker=lease.holder)
            found.orders.append(order)
    return found


def _tabled_statuses(ledger: Ledger) -> dict[int, str]:
    """None of them, if the table is gone or has been saved in another form."""
    with (
        suppress(OSError, LookupError, TypeError, ValueError, csv.Error),
        (ledger.folder / TABLE).open(newline="", encoding="utf-8-sig") as file,
    ):
        return {int(row["run"]): row["status"] for row in csv.DictReader(file) if row["status"] in STATUSES}
    return {}


def forgotten_runs(ledger: Ledger, runs: int, known: Collection[int]) -> list[int]:
    """Those of which nothing is on record, although they have finished or may have."""
    unknown = [run for run in range(1, runs + 1) if run not in known]
    tabled = _tabled_statuses(ledger) if unknown else {}
    begun = set(ledger.runs_with_folders())
    return [
        run
        for run in unknown
        if (
            tabled[run] in ANSWERS
            if run in tabled
            else run in begun and not read_lease(ledger.run_folder(run))
        )
    ]


def refusal_to_forget(ledger: Ledger, runs: Sequence[int], chosen: Sequence[int] = ()) -> InputError:
    """``chosen`` are those that --rerun names already."""
    again = run_ranges({*runs, *chosen})
    cause = f"the ledger has lost {len(runs)} runs that were made here, as after a purge or a partial copy"
    remedy = f'Nothing was changed. {_RESTORE} To make them again, run with --rerun "{again}".'
    return InputError(cause, remedy, ledger.folder)


def can_rebuild(ledger: Ledger, manifest: Manifest, plan: Mapping[str, list[Any]]) -> bool:
    """Whether the leases show that each run so far was made by this plan."""
    if len(plan["study"]) < manifest.runs or max(plan["study"]) > len(manifest.designs):
        return False
    made = {
        *ledger.runs_with_folders(),
        *(run for run, o in ledger.outcomes().items() if o.status in ANSWERS),
    }
    leases = {run: read_lease(ledger.run_folder(run)) for run in made if run <= manifest.runs}
    return all(lease and lease.stamp == run_stamp(plan, manifest.designs, n) for n, lease in leases.items())


def refusal_without_plan(ledger: Ledger, *, is_rebuildable: bool) -> InputError:
    cause = "this study's ledger is missing or incomplete, as after a purge or a partial copy"
    way_out = " To rebuild it from the runs' own folders, add --keep-results." * is_rebuildable
    return InputError(cause, f"Nothing was changed. {_RESTORE}{way_out}", ledger.folder)
