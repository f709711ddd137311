"""A Python function as the model.

It lives in a process beside the worker, which imports and compiles once and serves run after run. So a
segmentation fault or a hang costs one run, like any other crash.
"""

from __future__ import annotations

import json
import math
import numbers
import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from seatrial.study.ledger.records import CRASHED, STDERR, STDOUT, SUCCEEDED, Order, Outcome
from seatrial.study.worker.judge import judge
from seatrial.study.worker.processes import MARKER

OUTPUT = "output.nc"


class FunctionHost:
    """The worker's end."""

    def __init__(self, order: Order) -> None:
        self.marker = order.token
        self._reply: dict[str, Any] = {}
        self._process = subprocess.Popen(
            order.command,
            env={**os.environ, **order.environment, MARKER: order.token},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.pid = self._process.pid
        if problem := self._read().get("problem", "its process died"):
            self._process.wait()
            raise ValueError(f"the function does not load in a new process ({problem})")

    def _read(self) -> dict[str, Any]:
        assert self._process.stdout is not None
        return json.loads(self._process.stdout.readline() or "{}")

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, order: Order) -> None:
        assert self._process.stdin is not None
        self._process.stdin.write(json.dumps([order.folder, order.call]).encode() + b"\n")
        self._process.stdin.flush()

    def wait(self) -> int:
        self._reply = self._read()
        return self._reply["status"] if self._reply else self._process.wait() or 2

    def judge(self, order: Order, exit_status: int | None, error_line: str) -> Outcome:
        """As for a command, and with what the function returned."""
        outcome = judge(replace(order, outputs=self._reply.get("outputs", [])), exit_status, error_line)
        if outcome.status == SUCCEEDED and (names := self._reply["not_finite"]):
            outcome = replace(outcome, status=CRASHED, reason=f"blow-up in {names[0]}: it holds NaN or Inf")
        return replace(outcome, metrics=self._reply.get("numbers", {}))


def _describe(returned: Any, folder: Path, taken: Mapping[str, Any]) -> dict[str, Any]:
    reply: dict[str, Any] = {"status": 0, "numbers": {}, "not_finite": [], "outputs": []}
    if hasattr(returned, "to_netcdf"):
        dataset = (
            returned if hasattr(returned, "data_vars") else returned.to_dataset(name=returned.name or "value")
        )
        dataset.to_netcdf(folder / OUTPUT)
        return reply | {"outputs": [OUTPUT]}
    if hasattr(returned, "_asdict"):
        returned = returned._asdict()
    elif isinstance(returned, tuple):
        returned = {f"value_{index}": value for index, value in enumerate(returned)}
    for key, value in (returned if hasattr(returned, "items") else {"value": returned}).items():
        name = f"{key}_returned" if key in taken or key in ("run", "study", "status", "reason") else str(key)
        value = value.item() if getattr(value, "ndim", None) == 0 else value
        if isinstance(value, numbers.Real):
            is_finite = math.isfinite(value)
            reply["numbers"][name] = float(value) if is_finite else None
        else:
            is_finite = value is None or _is_finite(value)
        if not is_finite:
            reply["not_finite"].append(name)
    return reply


def _is_finite(value: Any) -> bool:
    import numpy as np

    if hasattr(value, "coords"):
        from seatrial.fields.formats.arrays import from_xarray
        from seatrial.fields.health import find_blow_up

        return find_blow_up(from_xarray(value, "the returned value")) is None
    try:
        return bool(np.ma.filled(np.isfinite(value).all(), True))
    except TypeError, ValueError:  # not numbers
        return True


def _call(function: Callable[..., Any], folder: Path, arguments: dict[str, Any]) -> dict[str, Any]:
    for descriptor, name in ((1, STDOUT), (2, STDERR)):
        with (folder / name).open("wb") as stream:
            os.dup2(stream.fileno(), descriptor)
    try:
        return _describe(function(**arguments), folder, arguments)
    except BaseException:  # sys.exit too: the function did not return
        traceback.print_exc()
        return {"status": 1}
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


def load_function(path: Path) -> Callable[..., Any]:
    with path.open("rb") as file:
        sys.path[:] = pickle.load(file)
        return pickle.load(file)


def main() -> None:
    # The function gets standard streams of its own, so that it cannot disturb these two.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    try:
        function = load_function(Path(sys.argv[1]))
    except Exception as error:
        print(json.dumps({"problem": repr(error)}), file=replies)
        return
    print(json.dumps({"problem": ""}), file=replies)
    for line in requests:
        folder, arguments = json.loads(line)
        print(json.dumps(_call(function, Path(folder), arguments)), file=replies)


if __name__ == "__main__":
    main()
