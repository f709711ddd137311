"""Hands out a study's runs, records what comes back, and knows when to stop."""

from __future__ import annotations

import logging
import re
import signal
import time
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from seatrial.errors import InputError, listing
from seatrial.runtime.cores import usable_cores
from seatrial.runtime.termination import handling
from seatrial.study.launch.backend import DEFAULT_JOBS, Backend, Flight
from seatrial.study.launch.local import LocalBackend
from seatrial.study.launch.open_folder import OpenFolder, RunOptions, check_ledger
from seatrial.study.launch.progress import ShowProgress, progress
from seatrial.study.launch.recipes.recipe import Recipe
from seatrial.study.launch.rerun import chosen_runs
from seatrial.study.ledger.folder import StudyFolder, is_study_folder, read_variants, write_tables
from seatrial.study.ledger.journal import MANIFEST, TABLE, Ledger, Manifest
from seatrial.study.ledger.liveness import locked
from seatrial.study.ledger.provenance import current_facts, record_provenance
from seatrial.study.ledger.records import (
    ANSWERS,
    CHANGED,
    DISK_FULL,
    LOST,
    MISHAPS,
    PENDING,
    RUNNING,
    SUCCEEDED,
    Outcome,
    metric_keys,
)
from seatrial.study.spec.plan import RunPlan, plan_runs
from seatrial.study.spec.schema import RunTable

log = logging.getLogger("seatrial")

_TICK_SECONDS = 0.1
_GRACE_SECONDS = 1.0  # after Ctrl-C, for runs that are about to end anyway
_CANCEL_SECONDS = 20.0
# What to do about a model that has changed under its runs.
_UNDO_OR_KEEP = (
    "The runs before it are kept. Undo the change, or choose another --out. "
    "If the change cannot alter a result, add --keep-results."
)
_START_ANEW = "Run the same command again, and leave the model's files alone until it ends."


def conduct(recipe: Recipe, out: Path, options: RunOptions, plans: Sequence[RunPlan] = ()) -> None:
    """Make the runs that ``out`` still lacks. Raises where some of them could not be made.

    Whoever gives ``plans`` in place of the study's own has built and checked them.
    """
    is_prepared, plans = bool(plans), plans or plan_runs(recipe.study)
    recipe.limits()
    out = out.absolute()
    variants = [plan.variant for plan in plans if plan.variant]
    if options.variant is not None:
        if options.variant not in variants:
            remedy = f"Choose from {listing(variants, 20)}." if variants else "Drop --variant."
            raise recipe.study.error(f"no variant is called {options.variant!r}", remedy)
        plans = [plan for plan in plans if plan.variant == options.variant]
        variants = [name for name in variants if name == options.variant or is_study_folder(out / name)]
    folders = [out, *(out / variant for variant in variants)]
    for folder in folders:
        _check_folder(folder, has_variants=folder == out and bool(variants))
    for plan in plans:
        check_ledger(out / plan.variant, plan, options)
    builds = recipe.has_build and not (is_prepared or options.reread)
    if not (is_prepared or builds):
        recipe.check(plans)
    with ExitStack() as stack:
        controller = Controller(recipe, out, options, _START_ANEW if is_prepared else _UNDO_OR_KEEP)
        stack.callback(controller.close)
        for folder in folders:
            Ledger(folder).files.mkdir(parents=True, exist_ok=True)
            controller.locks.append(stack.enter_context(locked(Ledger(folder).files)))
        if builds:  # under the lock, so as not to replace the program of runs that are under way
            recipe.build(plans, Ledger(out).files)
            recipe.check(plans)
        controller.open(plans)
        if variants:
            Ledger(out).save(Manifest(variants=variants))
        controller.run()


def _local_capacity(settings: RunTable) -> int:
    return settings.jobs or max(usable_cores() // (settings.ranks * (settings.cores_per_rank or 1)), 1)


def capacity_of(settings: RunTable) -> int:
    """How many runs are in flight at a time."""
    return _local_capacity(settings) if settings.scheduler == "local" else settings.jobs or DEFAULT_JOBS


def _check_folder(folder: Path, *, has_variants: bool) -> None:
    if is_study_folder(folder):
        if bool(Ledger(folder).manifest().variants) != has_variants:
            cause = f"this folder holds another study, {'without' if has_variants else 'with'} variants"
            raise InputError(cause, "Choose another --out.", folder)
    elif folder.is_file():
        raise InputError("this is a file, not a folder", "Choose another --out.", folder)
    elif Ledger(folder).has_journal() or Ledger(folder).has_leases():
        remedy = "Nothing was changed. Restore it from a copy, or choose another --out."
        raise InputError(f"this study's {MANIFEST} is missing or damaged", remedy, folder)
    elif taken := [name for name in (MANIFEST, TABLE, "runs") if (folder / name).exists()]:
        cause = f"this is no study folder, and the study would replace its {taken[0]}"
        raise InputError(cause, "Choose another --out.", folder)


class Controller:
    def __init__(self, recipe: Recipe, out: Path, options: RunOptions, after_change: str) -> None:
        self.locks: list[Path] = []
        self._after_change = after_change
        self._recipe, self._out, self._options = recipe, out, options
        self._settings = recipe.study.tables.run
        self._backends: dict[str, Backend] = {}
        self._backend(self._settings.scheduler)
        self._folders: list[OpenFolder] = []
        self._flights: dict[Flight, OpenFolder] = {}
        self._cancelled: set[Flight] = set()
        self._due: deque[tuple[OpenFolder, int]] = deque()
        self._attempts: Counter[tuple[OpenFolder, int]] = Counter()
        self._problems: list[InputError] = []
        self._interrupted = self._is_stopped = False
        self._all_variants: dict[str, StudyFolder] = {}  # for the table, where only one is made now
        self._tabled: list[int] = []
        self._next_table = self._next_report = 0.0

    def _backend(self, scheduler: str) -> Backend:
        if scheduler not in self._backends:
            settings = self._settings
            if scheduler == "local":
                self._backends[scheduler] = LocalBackend(_local_capacity(settings))
            else:
                from seatrial.study.launch.batch.backend import BatchBackend

                self._backends[scheduler] = BatchBackend(
                    scheduler, settings, Ledger(self._out).files, lambda: self._interrupted
                )
        return self._backends[scheduler]

    def close(self) -> None:
        for backend in self._backends.values():
            backend.close()

    def open(self, plans: Sequence[RunPlan]) -> None:
        """Take over from an earlier controller, and bring the folders in line with the study."""
        self._folders = [OpenFolder.open(self._out / plan.variant, plan) for plan in plans]
        for folder in self._folders:
            for order in folder.orders_in_flight():
                flight = Flight(folder.ledger, replace(order, limits=order.limits or self._recipe.limits()))
                self._backend(order.scheduler).adopt(flight)
                self._flights[flight] = folder
        self._collect(0)
        if self._flights:
            log.info(f"Picked up {len(self._flights)} runs that are still under way.")
        if self._options.rerun:
            chosen = chosen_runs([folder.snapshot() for folder in self._folders], self._options.rerun)
            again = sum(folder.reopen(runs) for folder, runs in zip(self._folders, chosen, strict=True))
            log.info(f"{again} runs are to be made again." if again else "No finished run is of that kind.")
        revisions = [folder.revise(self._recipe, self._options) for folder in self._folders]
        for folder, revision in zip(self._folders, revisions, strict=True):
            folder.apply(revision, self._options)
        if fresh := [f for f in self._folders if self._recipe.study.tables.ensemble and not f.has(*ANSWERS)]:
            facts = current_facts(self._recipe.study.home)
            for folder in fresh:
                record_provenance(folder.ledger, folder.plan.variant, facts)
        limits = self._recipe.limits()
        due = [
            (folder, run)
            for folder in self._folders
            for run in range(1, folder.plan.runs + 1)
            if folder.is_due(run, limits)
        ]
        # Variants advance together, so that a study that is cut short can still be compared.
        due.sort(key=lambda entry: entry[1])
        self._due = deque(due[: 0 if self._options.reread else self._options.limit])
        for folder in self._folders:
            if not self._options.reread and not folder.has(*MISHAPS):
                self._halt_if_hopeless(folder)

    def run(self) -> None:
        if self._options.variant is not None:
            self._all_variants = read_variants(self._out)
        total = sum(folder.plan.runs for folder in self._folders)
        with handling((signal.SIGINT, signal.SIGTERM), self._on_signal), progress(total) as report:
            try:
                while (self._due or self._flights) and not (self._interrupted or self._options.reread):
                    self._dispatch()
                    self._show(report)
                    for flight, folder in self._collect(_TICK_SECONDS):
                        self._react(flight, folder)
                if self._interrupted:
                    self._wind_down()
            except Exception:
                with suppress(OSError):
                    self._write_tables()
                raise
            self._write_tables()
        if self._interrupted:
            raise KeyboardInterrupt
        if self._problems:
            raise self._problems[0]
        self._raise_for_mishaps()

    def _on_signal(self, *_: object) -> None:
        """Only a flag, so that Ctrl-C and SIGTERM never land between two steps of the ledger."""
        self._interrupted = True

    def _dispatch(self) -> None:
        backend = self._backend(self._settings.scheduler)
        while self._due and len(self._flights) < backend.capacity and not self._interrupted:
            folder, run = self._due[0]
            order = self._recipe.order(folder.plan, run, folder.ledger.run_folder(run))
            tolerated = list(order.digests) if self._options.keep_results else order.tolerated
            flight = Flight(
                folder.ledger, replace(order, tolerated=tolerated, edition=len(folder.manifest.edits))
            )
            if not backend.start(flight):
                return
            self._due.popleft()
            self._flights[flight] = folder
            self._attempts[folder, run] += 1
            folder.flying.add(run)
            if flight.outcome:  # refused, as the next ones would be
                return

    def _collect(self, seconds: float) -> list[tuple[Flight, OpenFolder]]:
        """Record the flights that have ended."""
        schedulers = {flight.order.scheduler for flight in self._flights}
        if not schedulers:
            time.sleep(seconds)  # the queue takes no job just now
        ended = []
        for scheduler in schedulers:
            for flight in self._backends[scheduler].wait(seconds / len(schedulers)):
                assert flight.outcome is not None
                folder, order = self._flights.pop(flight), flight.order
                outcome = replace(flight.outcome, token=order.token)
                if order.edition < len(folder.manifest.edits):  # the change has been accepted since
                    outcome = replace(folder.withheld(outcome) or outcome, token=order.token)
                outcome = outcome.filed(metric_keys(order.metrics))
                outcome = folder.with_metrics(outcome, metric_keys(folder.manifest.metrics))
                is_pending = flight.was_never_taken or (flight in self._cancelled and outcome.status == LOST)
                if not is_pending:
                    folder.record([outcome])
                folder.ledger.withdraw(order)
                folder.flying.discard(order.run)
                ended.append((flight, folder))
        return ended

    def _react(self, flight: Flight, folder: OpenFolder) -> None:
        outcome, run = flight.outcome, flight.order.run
        assert outcome is not None
        if outcome.reason == DISK_FULL:
            remedy = "Free some space; then the same command resumes the study."
            self._stop(InputError(DISK_FULL, remedy, self._out))
        elif outcome.cause == CHANGED and flight.order.edition == len(folder.manifest.edits):
            self._stop(InputError(f"stopped, because {outcome.reason}", self._after_change, self._out))
        if folder.manifest.halted or self._is_stopped:
            return
        self._attempts[folder, run] -= flight.was_never_taken
        if outcome.status in MISHAPS and self._attempts[folder, run] <= self._settings.retries:
            self._due.appendleft((folder, run))
        elif run <= self._settings.stop_after:
            self._halt_if_hopeless(folder)

    def _stop(self, problem: InputError) -> None:
        """Start no more runs. Those in flight may finish."""
        if not self._is_stopped:
            self._problems.insert(0, problem)
        self._is_stopped = True
        self._due.clear()

    def _halt_if_hopeless(self, folder: OpenFolder) -> None:
        """The first runs by number, not the first to end: crashes end sooner than successes do."""
        first = range(1, self._settings.stop_after + 1)
        if not first or self._options.keep_going:
            return
        outcomes = [
            folder.outcomes[run] for run in first if run in folder.outcomes and run not in folder.flying
        ]
        if (
            len(outcomes) < len(first)
            or len({(o.status, o.cause) for o in outcomes}) > 1
            or folder.has(SUCCEEDED)
        ):
            return
        waiting = [run for owner, run in self._due if owner is folder]
        if not (waiting or folder.flying) or any(run in first for run in waiting):
            return
        folder.halt()
        self._due = deque(entry for entry in self._due if entry[0] is not folder)
        self._cancel([flight for flight, owner in self._flights.items() if owner is folder])
        self._problems.append(_hopeless(folder, outcomes))

    def _cancel(self, flights: list[Flight]) -> None:
        self._cancelled.update(flights)
        for scheduler, backend in self._backends.items():
            backend.cancel([flight for flight in flights if flight.order.scheduler == scheduler])

    def _wind_down(self) -> None:
        """End the local runs. Batch jobs stay in the queue."""

        def local() -> list[Flight]:
            return [flight for flight in self._flights if flight.order.scheduler == "local"]

        for seconds in (_GRACE_SECONDS, _CANCEL_SECONDS):
            deadline = time.monotonic() + seconds
            while local() and time.monotonic() < deadline:
                self._collect(_TICK_SECONDS)
            self._cancel(local())
        if self._flights:
            log.info(f"These jobs stay in the queue: {' '.join(f.order.job for f in self._flights)}")

    def _show(self, report: ShowProgress) -> None:
        """Each view is refreshed often, but never for more than a small share of the time."""
        if (started := time.monotonic()) >= self._next_report:
            if not all(lock.exists() for lock in self.locks):
                remedy = "Run the same command again when no other seatrial uses the folder."
                raise InputError("this study's lock has been taken or removed", remedy, self._out)
            report(sum(map(_counts, self._folders), Counter()))
            self._next_report = started + max(2 * _TICK_SECONDS, 100 * (time.monotonic() - started))
        if (started := time.monotonic()) >= self._next_table and self._progress() != self._tabled:
            spent = time.process_time()
            self._write_tables()
            is_first = not self._next_table  # that one has imported pandas
            self._next_table = time.monotonic() + max(
                1, 0 if is_first else 50 * (time.process_time() - spent)
            )

    def _progress(self) -> list[int]:
        return [self._attempts.total(), len(self._flights)]

    def _write_tables(self) -> None:
        self._tabled = self._progress()
        own = {folder.plan.variant: folder.snapshot() for folder in self._folders}
        write_tables(self._out, self._all_variants | own)

    def _raise_for_mishaps(self) -> None:
        failed = [
            (folder, o)
            for folder, run in self._attempts
            if (o := folder.outcomes.get(run)) and o.status in MISHAPS
        ]
        if failed:
            folder, outcome = failed[0]
            cause = f"{len(failed)} runs could not be made. Run {outcome.run}: {outcome.reason}"
            remedy = "They do not count as crashes. The same command tries them again."
            raise InputError(cause, remedy, folder.ledger.folder)


def _counts(folder: OpenFolder) -> Counter[str]:
    counts = Counter(o.status for run, o in folder.outcomes.items() if run not in folder.flying)
    counts[RUNNING] = len(folder.flying)
    counts[PENDING] = folder.plan.runs - counts.total()
    return counts


def _hopeless(folder: OpenFolder, outcomes: list[Outcome]) -> InputError:
    example = outcomes[0]
    cause = f"stopped, because the first {len(outcomes)} runs all died alike ({example.reason})"
    remedy = "Mend the cause, and run the same command again."
    if re.search("No such file|not found|[Cc]annot open", example.tail):
        remedy += (
            " Each run has a folder of its own: list the files that it needs in model.copy or model.link."
        )
    if example.status not in MISHAPS:
        logs = folder.ledger.run_folder(example.run)
        remedy += f" The logs are in {logs}. If this is expected, add --keep-going."
    return InputError(cause, remedy, folder.ledger.folder)
