"""A run's own folder says which attempt holds it, and how that ended.

So all that guards a run lies with its files, and outlasts a lost ledger and a queue that lies. A worker
waits while the holder shows signs of life, takes over a finished result, and deletes only what the lease
shows to be abandoned.
"""

from __future__ import annotations

import json
import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from seatrial.runtime.output import replace_file
from seatrial.store.names import StoredNames
from seatrial.study.ledger.records import ANSWERS, OUTCOME, Outcome

LEASE = ".seatrial-run.json"
EARLIER = "earlier"

_FUTURE_SECONDS = 86400  # a copied file can bear any date


@dataclass(frozen=True)
class Lease:
    token: str
    holder: str  # the worker
    place: str  # where the holder's process id means something
    stamp: str  # of the run's values
    scheduler: str
    folder: str  # a digest of its path
    since: float  # by the file system's clock
    outcome: Outcome | None = None  # once the model has ended
    is_void: bool = False  # the outcome does not count, and the run is to be made again
    is_contested: bool = False  # an earlier attempt has had this path, and was never seen to end

    @property
    def answer(self) -> Outcome | None:
        return self.outcome if self.outcome and self.outcome.status in ANSWERS and not self.is_void else None

    @property
    def is_abandoned(self) -> bool:
        """Whether the attempt is known to have ended before its model did."""
        if self.outcome:
            return self.outcome.status not in ANSWERS
        return self.is_holder_alive() is False

    def is_holder_alive(self) -> bool | None:
        """None where that cannot be seen from here."""
        from seatrial.study.ledger import liveness

        return liveness.is_alive_at(self.place, self.holder)


# The strings are format 2 of the study folder.
_NAMES = StoredNames(
    Lease,
    token="token",
    holder="holder",
    place="place",
    stamp="stamp",
    scheduler="scheduler",
    folder="folder",
    since="since",
    outcome="outcome",
    is_void="void",
    is_contested="contested",
)


def read_lease(folder: Path) -> Lease | None:
    try:
        record = json.loads((folder / LEASE).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    return _NAMES.build(record | {"outcome": record["outcome"] and OUTCOME.build(record["outcome"])})


def write_lease(folder: Path, lease: Lease) -> None:
    record = _NAMES.record(lease) | {"outcome": lease.outcome and OUTCOME.record(lease.outcome)}
    replace_file(folder / LEASE, json.dumps(record).encode())


def void_lease(folder: Path) -> None:
    """Or the next attempt would take over a result that has been overruled."""
    if (lease := read_lease(folder)) and lease.answer:
        write_lease(folder, replace(lease, is_void=True))


def changed_at(path: Path) -> float:
    """0 for a file that is not there. NFS gives a file's true time only once it is opened."""
    with suppress(OSError), path.open("rb") as file:
        return os.fstat(file.fileno()).st_mtime
    return 0.0


def folders_beside(folder: Path) -> list[Path]:
    """Those of attempts that could not have the run's own."""
    return sorted(folder.parent.glob(f"{folder.name}.*"))


def last_sign_of_life(folder: Path) -> float:
    """When the worker last touched its lease, or the model wrote. By the file system's clock."""
    times, limit = [changed_at(folder / LEASE)], time.time() + _FUTURE_SECONDS
    lease = read_lease(folder)
    may_be_beside = lease.is_contested if lease else folder.exists()
    for place in [folder, *(folders_beside(folder) if may_be_beside else ())]:
        with suppress(OSError), os.scandir(place) as entries:
            times.append(place.stat().st_mtime)
            for entry in entries:
                with suppress(OSError):
                    times.append(entry.stat(follow_symlinks=False).st_mtime)
    return max((when for when in times if when < limit), default=0.0)


def clear_away(folder: Path) -> None:
    """Delete an abandoned attempt's folder. Any other moves to ``earlier``, beside the folder of runs."""
    if (lease := read_lease(folder)) and lease.is_abandoned and not folder.is_symlink():
        # Renamed first: half a folder, without its lease, would be kept for good.
        doomed = folder.with_name(f".{folder.name}.deleted")
        shutil.rmtree(doomed, ignore_errors=True)
        shutil.rmtree(folder.rename(doomed), ignore_errors=True)
    else:
        set_aside(folder)


def set_aside(folder: Path) -> None:
    earlier = folder.parent.with_name(EARLIER)
    earlier.mkdir(exist_ok=True)
    names = (earlier / f"{folder.name}.{number}" for number in count(1))
    shutil.move(folder, next(name for name in names if not os.path.lexists(name)))
