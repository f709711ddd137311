"""Timing and reporting that all benchmarks share."""

from __future__ import annotations

import argparse
import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

SEATRIAL = str(Path(sys.executable).with_name("seatrial"))
TIMED_OUT = 124  # the exit status of `timeout`
ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("SEATRIAL_TEST_DATA", ROOT.parent / "shared" / "data"))


@dataclass(frozen=True)
class Row:
    what: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float  # of the largest process, or with ``weigh`` of all together
    serial_share: float  # of the processor time, that of the first thread


def speedup(what: str, ours: float, peer: float, target: float) -> Row:
    ratio = peer / ours
    return Row(what, f"{ours:.3g} s", f"{peer:.3g} s", f"{ratio:.1f}x", f">= {target:g}x", ratio >= target)


def at_most(what: str, value: float, limit: float, unit: str) -> Row:
    return Row(what, f"{value:.3g} {unit}", target=f"<= {limit:g} {unit}", met=value <= limit)


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def command_cost(
    command: Sequence[object], repeats: int = 1, env: Mapping[str, str] | None = None, *, weigh: bool = False
) -> Cost:
    """The fastest of several runs. To ``weigh`` all of a command's processes slows it a little."""
    costs = []
    for _ in range(repeats):
        # A small launcher, because a child inherits the peak memory of the process that forks it.
        launcher = [sys.executable, "-S", str(Path(__file__).with_name("launcher.py")), str(int(weigh))]
        report = subprocess.run(
            [*launcher, *map(str, command)], capture_output=True, text=True, env={**os.environ, **(env or {})}
        )
        seconds, kilobytes, serial_share, status = report.stdout.split()
        if int(status) not in (0, 1, TIMED_OUT):
            raise RuntimeError(f"{command} ended with status {status}:\n{report.stderr}")
        costs.append(Cost(float(seconds), float(kilobytes) / 1000, float(serial_share)))
    return min(costs, key=lambda cost: cost.seconds)


def peer_environment(name: str, *requirements: str) -> Path:
    """The ``bin`` folder of a peer's own environment, installed on first use."""
    folder = ROOT / ".peers" / name
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # two test workers may ask at once
        if not (folder / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([folder / "bin" / "pip", "install", "--quiet", *requirements], check=True)
            (folder / "installed").touch()
    return folder / "bin"


def run_parts(description: str, functions: Sequence[Callable[..., None]]) -> None:
    """A command line for measurements that each take a number of trials."""
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--trials", type=int, help="in place of each part's own number")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no part is called {', '.join(unknown)}; choose from {', '.join(parts)}")
    for name in options.parts or parts:
        print(f"\n## {name}: {parts[name].__doc__}\n", flush=True)
        parts[name](*([options.trials] if options.trials else []))
