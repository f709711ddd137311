"""Runs on this machine's cores."""

from __future__ import annotations

import json
import selectors
import socket
import subprocess
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import psutil

from seatrial.study.launch.backend import WORKER, Flight
from seatrial.study.ledger.liveness import identity, local_process
from seatrial.study.ledger.records import DISK_FULL, DONE, LOST, Outcome
from seatrial.study.worker.judge import DISK_FULL_WORDS
from seatrial.study.worker.processes import end_tree

_ADOPTED_POLL_SECONDS = 0.02


class _Worker:
    """A worker process in a session of its own, so that it outlives whatever ends the controller."""

    def __init__(self) -> None:
        self.channel, theirs = socket.socketpair()
        with theirs:
            end = theirs.fileno()
            self.process = subprocess.Popen(WORKER, stdin=end, stdout=end, stderr=end, start_new_session=True)
        self.identity = identity(self.process.pid)
        self.flight: Flight | None = None
        self.said = b""


class LocalBackend:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._workers: list[_Worker] = []
        self._adopted: list[Flight] = []
        self._selector = selectors.DefaultSelector()

    def start(self, flight: Flight) -> bool:
        worker = next((worker for worker in self._workers if worker.flight is None), None)
        if worker is None:
            worker = _Worker()
            self._workers.append(worker)
            self._selector.register(worker.channel, selectors.EVENT_READ, worker)
        flight.order = replace(flight.order, worker=worker.identity)
        path = flight.ledger.issue(flight.order)
        worker.flight = flight
        with suppress(ConnectionError):  # it has died, as ``wait`` will find
            worker.channel.sendall(json.dumps([str(path), flight.order.token]).encode() + b"\n")
        return True

    def adopt(self, flight: Flight) -> None:
        self._adopted.append(flight)

    def wait(self, seconds: float) -> list[Flight]:
        ended = [flight for flight in self._adopted if self._has_ended(flight)]
        self._adopted = [flight for flight in self._adopted if flight not in ended]
        if ended or self._adopted:
            seconds = min(seconds, _ADOPTED_POLL_SECONDS)
        for key, _ in self._selector.select(seconds):
            if flight := self._listen(key.data):
                ended.append(flight)
        return ended

    def _listen(self, worker: _Worker) -> Flight | None:
        heard = b""
        with suppress(ConnectionError):
            heard = worker.channel.recv(4096)
        worker.said = (worker.said + heard.replace(DONE, b""))[-4096:]
        if not heard:
            self._dismiss(worker)
        elif DONE not in heard:
            return None
        flight, worker.flight = worker.flight, None
        if flight is not None:
            said = worker.said.decode(errors="replace")
            flight.outcome = flight.reported() or flight.left_behind() or _abandoned(flight, said)
        return flight

    @staticmethod
    def _has_ended(flight: Flight) -> bool:
        # Life first, since a worker reports and then leaves.
        is_at_work = flight.ledger.is_at_work(flight.order)
        flight.outcome = flight.reported() or flight.left_behind()
        if not (flight.outcome or is_at_work):
            flight.outcome = _abandoned(flight, "")
        return flight.outcome is not None

    def cancel(self, flights: Collection[Flight]) -> None:
        for flight in flights:
            with suppress(psutil.Error):
                if process := local_process(flight.order.worker):
                    process.terminate()

    def _dismiss(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        self._selector.unregister(worker.channel)
        worker.channel.close()
        if worker.flight is None:
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(1)

    def close(self) -> None:
        """Idle workers leave at once, and busy ones when their run has ended."""
        for worker in self._workers:
            with suppress(OSError):
                worker.channel.shutdown(socket.SHUT_WR)
        for worker in list(self._workers):
            self._dismiss(worker)
        self._selector.close()


def _abandoned(flight: Flight, last_words: str) -> Outcome:
    end_tree(flight.order.token)  # or the model would write on, into the next attempt's folder
    detail = last_words.strip().rpartition("\n")[2]
    reason = DISK_FULL if DISK_FULL_WORDS.search(detail) else f"its worker died{detail and ': '}{detail}"
    return Outcome(flight.order.run, LOST, reason, tail=last_words)
