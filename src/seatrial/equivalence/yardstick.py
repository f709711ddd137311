"""How large a shift is harmless, going by a build that is known to be sound."""

from __future__ import annotations

import numpy as np

from seatrial.equivalence.comparison import compare_ensembles
from seatrial.equivalence.findings import FieldFindings
from seatrial.equivalence.options import VerdictOptions
from seatrial.equivalence.verdict.labellings import can_reach, fewest_members
from seatrial.equivalence.verdict.usable_members import with_allowances
from seatrial.errors import InputError, listing
from seatrial.fields.ensemble import Allowance, Ensemble

# Another sound build errs by about as much, but in other places.
MARGIN = 3
# Looser than a verdict, so that a build which nearly fails does not fail with its next members.
_LEVEL = 0.1
_MOST_ROUNDS = 8


def measure_harmless(control: Ensemble, accepted: Ensemble) -> dict[str, Allowance]:
    """Allowances under which the accepted build passes. A field in which it passes anyway gets none.

    Each record has its own, since a late one's shift would hide a bug that is clear in an early one.
    """
    sizes = len(control.members), len(accepted.members)
    if not can_reach(*sizes, _LEVEL):
        remedy = f"Give at least {fewest_members(_LEVEL, sizes[0])} members to --accept."
        raise InputError("too few members to tell a build's shift from chance", remedy, accepted.name)
    allowances: dict[str, Allowance] = {}
    for _ in range(_MOST_ROUNDS):
        allowing = with_allowances(control, allowances)
        findings = compare_ensembles(
            allowing, accepted, VerdictOptions(alpha=_LEVEL), np.random.default_rng(0)
        )
        for blow_up in findings.blow_ups:
            cause = (
                f"member {blow_up.member} of an accepted build blew up: {blow_up.field} has {blow_up.cause}"
            )
            raise InputError(cause, "Give only sound runs to --accept.", accepted.name)
        if findings.passed:
            return allowances
        at_fault = [found for found in findings.fields if found.at_fault]
        allowances |= {found.field.name: _widened(found) for found in at_fault}
    cause = f"no allowance for shifts lets this build pass in {listing(f.field.name for f in at_fault)}"
    raise InputError(cause, "See how it differs, with `seatrial compare`.", accepted.name)


def _widened(found: FieldFindings) -> Allowance:
    """By the margin on its shifts; and if that was too little, twofold, or up to the shifts' errors."""
    field, before = found.field, found.field.allowance
    steps = len(found.shifts) - 1
    so_far = np.array([*before.of_planes(steps), before.mean])
    wider = np.maximum(2 * so_far, MARGIN * found.shifts)
    if before.largest or not wider.any():
        wider = np.maximum(wider, found.shift_errors)
    if not steps or field.history is None:
        return Allowance(float(wider[-1]))
    mean = max(wider[-1], np.average(wider[:-1], weights=field.history.weights))
    return Allowance(float(mean), tuple(wider[:-1].tolist()))
