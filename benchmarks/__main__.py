"""Run the benchmarks and print one Markdown table each."""

import argparse
import importlib
import tempfile
from pathlib import Path

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; all by default")
parser.add_argument("--size", choices=["small", "full"], default="full")
options = parser.parse_args()

for name in options.names or NAMES:
    print(f"\n## {name}\n\n| Measure | seatrial | Peer | Ratio | Target | Met |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for row in importlib.import_module(f"benchmarks.bench_{name}").measure(options.size, Path(scratch)):
            met = {True: "yes", False: "**no**", None: ""}[row.met]
            print(
                f"| {row.what} | {row.ours} | {row.peer} | {row.ratio} | {row.target} | {met} |", flush=True
            )
