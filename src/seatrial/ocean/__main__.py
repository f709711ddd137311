"""Run the built-in ocean for three years, and write the monthly means of the last."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from seatrial.ocean.history import settings, write_history
from seatrial.ocean.model import (
    AVERAGED_RECORDS,
    DEFAULTS,
    PERTURBATION,
    RANGES,
    RECORDS,
    VARIANTS,
    BlowUpError,
    Parameters,
    simulate,
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m seatrial.ocean", description=__doc__)
    for name, plausible in RANGES.items():
        parser.add_argument(
            *dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"]),
            type=float,
            default=getattr(DEFAULTS, name),
            metavar="X",
            help=f"{plausible.low:g} to {plausible.high:g} {plausible.units}; default %(default)g",
        )
    parser.add_argument("--variant", choices=VARIANTS, default="reference")
    parser.add_argument("--seed", type=int, default=0, help="of the first state's perturbation")
    parser.add_argument(
        "--perturbation", type=float, default=PERTURBATION, metavar="X", help="its relative size"
    )
    parser.add_argument("--records", type=int, metavar="N", help="run for N months, and write them all")
    parser.add_argument("--series", action="store_true", help="write all three years")
    parser.add_argument("--out", type=Path, default=Path("history.nc"), metavar="FILE")
    return parser


def main(argv: list[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(argv)
    if options.seed < 0:
        parser.error("--seed must not be negative")
    if options.records is not None and options.records < 1:
        parser.error("--records must be at least 1")
    months = options.records or RECORDS
    parameters = Parameters(**{name: getattr(options, name) for name in RANGES})
    try:
        fields = simulate(
            parameters,
            variant=options.variant,
            perturbation=options.perturbation,
            records=months,
            rng=options.seed,
        )
        records = range(0 if options.series or options.records else months - AVERAGED_RECORDS, months)
        kept = {name: values[records.start :] for name, values in fields.items()}
        options.out.parent.mkdir(parents=True, exist_ok=True)
        write_history(options.out, kept, records, settings(parameters, options.variant))
    except (BlowUpError, OSError) as error:
        sys.exit(f"ERROR: {error}")


if __name__ == "__main__":
    main()
