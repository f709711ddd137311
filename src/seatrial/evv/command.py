"""A replacement for ``evv4esm.__main__.main``, which CIME calls for E3SM's MVKO and MVK tests."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from datetime import date

from seatrial.api.no_answer import out_among, withdraw


def main(argv: Sequence[str] | None = None) -> None:
    """Run E3SM's MVKO or MVK test in place of EVV, and write ``index.json`` and ``index.html``.

    Parameters
    ----------
    argv : list of str, optional
        EVV's arguments, and ``--rule``, ``--seed`` and ``--overwrite``. By default, those of the process.

    Returns
    -------
    None
        A failed test stands in the index. Only bad input raises.

    Examples
    --------
    >>> from seatrial.evv import main
    >>> main(["-e", "absent.json", "-o", "validation"])
    Traceback (most recent call last):
    seatrial.errors.InputError: absent.json: cannot read this ...
    """
    parser = argparse.ArgumentParser("seatrial.evv", description=__doc__)
    parser.add_argument("-e", "--extensions", nargs="+", action="extend", required=True, metavar="CONFIG")
    parser.add_argument("-o", "--out-dir", "--out", default=f"vv_{date.today()}", metavar="DIR")
    parser.add_argument("--rule", help="permutation (the default), or evv for EVV's own")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-p", "--pool-size", nargs="?", help="ignored; SEATRIAL_THREADS limits the cores")
    parser.add_argument("--overwrite", action="store_true", help="replace files that seatrial did not write")
    words = sys.argv[1:] if argv is None else list(map(str, argv))
    try:
        options = parser.parse_args(words)
    except SystemExit as ending:
        if ending.code and (out := out_among(["evv", *words])):
            withdraw(out, "the arguments were not understood.")
        raise

    from seatrial.evv.validation import validate

    out, overwrite = options.out_dir, options.overwrite
    print(validate(options.extensions, rule=options.rule, rng=options.seed, out=out, overwrite=overwrite))
