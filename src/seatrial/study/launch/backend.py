"""What the controller asks of a place where runs are made."""

from __future__ import annotations

import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from seatrial.study.ledger.journal import Ledger
from seatrial.study.ledger.lease import read_lease
from seatrial.study.ledger.records import Order, Outcome

# -P: a user's own random.py or signal.py in the current folder must not shadow Python's.
WORKER = [sys.executable, "-P", "-m", "seatrial.study.worker"]
DEFAULT_JOBS = 50  # in a queue at a time


@dataclass(eq=False)
class Flight:
    """One attempt at a run, from its order to its outcome."""

    ledger: Ledger
    order: Order
    outcome: Outcome | None = None
    was_never_taken: bool = False  # by a queue that did not say so at once; that uses up no retry

    def reported(self) -> Outcome | None:
        return self.ledger.reported(self.order)

    def left_behind(self) -> Outcome | None:
        """The outcome in the run's own folder, where the report is missing."""
        lease = read_lease(self.ledger.run_folder(self.order.run))
        return lease.outcome if lease and lease.token == self.order.token and not lease.is_void else None


class Backend(Protocol):
    capacity: int

    def start(self, flight: Flight) -> bool:
        """Issue the order and set it going. False if there is no room for it now."""

    def adopt(self, flight: Flight) -> None:
        """Watch an order that an earlier controller issued."""

    def wait(self, seconds: float) -> list[Flight]:
        """Flights that have ended, with their outcomes; at most about ``seconds`` pass."""

    def cancel(self, flights: Collection[Flight]) -> None:
        """Make them end soon. They still come back from ``wait``."""

    def close(self) -> None: ...
