"""Assertions for pytest and unittest."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seatrial.api.compare import Comparison
    from seatrial.inputs.ensembles import EnsembleLike

__all__ = ["assert_same_climate"]


def assert_same_climate(control: EnsembleLike, test: EnsembleLike, **options: Any) -> Comparison:
    """Fail, saying what changed and where, unless ``seatrial.compare`` passes the two ensembles.

    ``options`` are those of ``compare``; ``out`` keeps the report whatever the verdict. Input that
    has no answer raises ``InputError``, so it shows as a broken test and not as a changed model.
    """
    __tracebackhide__ = True
    from seatrial.api.compare import compare

    result = compare(control, test, **options)
    if not result.passed:
        report = f"\n\nThe report is in {options['out']}." if options.get("out") else ""
        raise AssertionError(f"{result!r}{report}")
    return result
