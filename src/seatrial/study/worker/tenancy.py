"""A worker's hold on a run's folder, which no two attempts share."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import shutil
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from seatrial.study.ledger import liveness
from seatrial.study.ledger.lease import (
    LEASE,
    Lease,
    clear_away,
    folders_beside,
    last_sign_of_life,
    read_lease,
    set_aside,
    write_lease,
)
from seatrial.study.ledger.records import HEARTBEAT_SECONDS, ORDER, SILENT_SECONDS, Order, Outcome
from seatrial.study.worker.processes import end_tree


class Tenancy:
    def __init__(self, order: Order, holder: str) -> None:
        self.order = order  # for the folder in which the model is to work
        self.inherited: Outcome | None = None  # from an attempt that has finished the run already
        self._home = Path(order.folder)
        folder = hashlib.sha256(os.fsencode(order.folder)).hexdigest()[:16]
        self._lease = Lease(order.token, holder, liveness.place(), order.stamp, order.scheduler, folder, 0)
        self._is_held = False
        self._lock = threading.Lock()  # the heartbeat has a thread of its own

    def take(self, now: float) -> bool:
        """False while another attempt shows signs of life. ``now`` is by the file system's clock."""
        found = read_lease(self._home)
        # Later than the lease that it replaces, even where the nodes' clocks disagree.
        self._lease = replace(self._lease, since=max(now, found.since + 1 if found else 0))
        if found and found.answer and found.stamp == self._lease.stamp:
            self.inherited = found.answer
            return True
        exists, silence = os.path.lexists(self._home), now - last_sign_of_life(self._home)
        if found and not found.outcome:
            if not found.is_abandoned:
                return silence > SILENT_SECONDS and self._work_beside()
            end_tree(found.token)
        elif exists and not found and silence < 2 * HEARTBEAT_SECONDS:
            return False  # a holder whose lease has been removed writes it again
        if found.is_contested if found else exists and self.order.scheduler != "local":
            return self._work_beside()
        if exists:
            clear_away(self._home)
        self._is_held = self._make(self._home)
        return self._is_held

    def _make(self, folder: Path) -> bool:
        """The folder appears with its lease in it, and of two workers only one can put it there."""
        draft = folder.with_name(f".{folder.name}.{os.urandom(4).hex()}")
        draft.mkdir(parents=True)
        try:
            write_lease(draft, self._lease)
            draft.rename(folder)
        except OSError as error:
            shutil.rmtree(draft, ignore_errors=True)
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
                return False
            raise
        return True

    def _work_beside(self) -> bool:
        """A silent attempt may yet wake and write by its full path, so this one gets another path."""
        self._lease = replace(self._lease, is_contested=True)
        write_lease(self._home, self._lease)
        self._is_held = True
        folder = self._home.with_name(f"{self._home.name}.{os.urandom(4).hex()}")
        old, new = (json.dumps(str(path))[1:-1] for path in (self._home, folder))
        self.order = ORDER.build(json.loads(json.dumps(ORDER.record(self.order)).replace(old, new)))
        return self._make(folder)

    def is_superseded(self) -> bool:
        """Only by a later attempt in this very folder: a model may copy in another run's lease."""
        found = read_lease(self._home) if self._is_held else None
        return found is not None and found.folder == self._lease.folder and found.since > self._lease.since

    def beat(self) -> None:
        with self._lock, suppress(OSError):
            if self._is_held and not self.is_superseded():
                if read_lease(self._home) == self._lease:
                    os.utime(self._home / LEASE)
                else:
                    write_lease(self._home, self._lease)

    def end(self, outcome: Outcome, *, is_void: bool = False) -> None:
        """Leave the outcome in the folder, and the folder under the run's name."""
        with self._lock:
            if not self._is_held:
                return
            self._is_held, folder = False, Path(self.order.folder)
            with suppress(OSError):  # on a full disk, the ledger still gets it
                write_lease(folder, replace(self._lease, outcome=outcome, is_void=is_void))
            if folder != self._home and folder.exists():  # or a later attempt has set it aside
                for silent in (self._home, *folders_beside(self._home)):
                    if silent != folder and silent.exists():
                        set_aside(silent)
                folder.rename(self._home)
