"""``seatrial calibrate`` with 500 trials, beside one EVV comparison of the same fields."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import SEATRIAL, Row, command_cost, peer_environment, speedup
from benchmarks.mpas_ensembles import quasi_uniform_mesh, write_ensemble, write_pair


def measure(size: str, scratch: Path) -> Iterator[Row]:
    trials = 500 if size == "full" else 50
    surface = quasi_uniform_mesh(levels=0)
    write_pair(scratch / "pair", surface)
    write_ensemble(scratch / "pool", surface, members=150)
    ours = command_cost([SEATRIAL, "calibrate", scratch / "pool", "--trials", trials], repeats=2)
    evv = peer_environment("evv", "evv4esm==0.6.2") / "evv"
    peer = command_cost([evv, "-e", scratch / "pair" / "evv.json", "-o", scratch / "evv"], repeats=2)
    what = f"`calibrate`, {trials} trials on 150 members of five surface fields, against one `evv` comparison"
    yield speedup(what, ours.seconds, peer.seconds, 1)
