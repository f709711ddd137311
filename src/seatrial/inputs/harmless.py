"""``--tolerance`` and ``--accept``, with what a baseline has stored, as an allowance for each field."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from seatrial.equivalence.yardstick import measure_harmless
from seatrial.errors import InputError, listing
from seatrial.fields.ensemble import NO_ALLOWANCE, Allowance
from seatrial.fields.provenance import Harmless
from seatrial.fields.reading.stored_ensemble import StoredEnsemble
from seatrial.fields.selection import Selection
from seatrial.fields.variables.catalog import named
from seatrial.inputs.account import refuse_crashed
from seatrial.inputs.ensembles import EnsembleLike, open_stored

type Tolerance = float | str | Mapping[str, float] | Sequence[float | str]
type Accepted = EnsembleLike | Sequence[EnsembleLike]

_ALL = "*"


def parse_tolerance(tolerance: Tolerance | None) -> list[tuple[str, float]]:
    """From the general to the particular, so that the last one to name a field holds."""
    entries: list[tuple[str, Any]] = []
    if isinstance(tolerance, Mapping):
        entries = list(tolerance.items())
    elif tolerance is not None:
        given = (
            tolerance if isinstance(tolerance, Iterable) and not isinstance(tolerance, str) else [tolerance]
        )
        parts = (str(item).rpartition("=") for item in given)
        entries = [(name.strip() or _ALL, share) for name, _, share in parts]
    shares = [(name, _share(share)) for name, share in entries]
    return sorted(shares, key=lambda entry: (entry[0] != _ALL, not set(entry[0]) & set("*?[")))


def _share(given: Any) -> float:
    try:
        share = float(given)
    except TypeError, ValueError:
        share = -1.0
    if not 0 <= share < 1:
        remedy = (
            "Give a share of the field's size from 0 to below 1, such as 1e-6, or NAME=1e-6 for one field."
        )
        raise InputError(f"a tolerance cannot be {given!r}", remedy)
    return share


def _listed(accept: Accepted | None) -> list[Any]:
    """Each item of a list is an ensemble; an ensemble that is a list of files goes in a list of its own."""
    if accept is None:
        return []
    is_one = isinstance(accept, str | os.PathLike) or hasattr(accept, "coords") or hasattr(accept, "columns")
    return [accept] if is_one else list(accept)  # type: ignore[arg-type]


def _wider(one: Allowance, other: Allowance) -> Allowance:
    steps = max(len(one.steps), len(other.steps))
    return Allowance(
        max(one.mean, other.mean), tuple(map(max, one.of_planes(steps), other.of_planes(steps), strict=True))
    )


def measure_accepted(control: EnsembleLike, accept: Accepted | None, selection: Selection) -> Harmless:
    names, measured = [], dict[str, Allowance]()
    for number, source in enumerate(_listed(accept), 1):
        sides = open_stored([control, source], selection, ["control", f"sound build {number}"])
        for side in sides:
            refuse_crashed(side)
        names.append(sides[1].name)
        for name, allowance in measure_harmless(*sides).items():
            measured[name] = _wider(allowance, measured.get(name, NO_ALLOWANCE))
    return Harmless((), names, measured)


def with_harmless(
    control: StoredEnsemble, tolerance: Sequence[tuple[str, float]] = (), accepted: Harmless | None = None
) -> StoredEnsemble:
    """A tolerance replaces all that a baseline has stored for the fields that it names. Builds add up."""
    stored, accepted = control.harmless, accepted or Harmless()
    known = [*control.fields, *control.constants, *control.left_out]
    for pattern, _ in tolerance:
        if not named(pattern, known):
            cause = f"--tolerance names {pattern!r}, which is no field"
            raise InputError(cause, f"The fields are {listing(control.fields, 20)}.", control.name)
    replaced = {name for pattern, _ in tolerance for name in named(pattern, stored.measured)}
    measured = {name: allowance for name, allowance in stored.measured.items() if name not in replaced}
    still_counted = stored.accepted if measured or not replaced else ()
    for name, allowance in accepted.measured.items():
        measured[name] = _wider(allowance, measured.get(name, NO_ALLOWANCE))
    harmless = Harmless(
        [*stored.tolerance, *tolerance], list(dict.fromkeys([*still_counted, *accepted.accepted])), measured
    )
    shares = {name: share for pattern, share in harmless.tolerance for name in named(pattern, control.fields)}
    fields = dict(control.fields)
    for name, field in control.fields.items():
        own = measured.get(name, NO_ALLOWANCE)
        if not (own.largest or shares.get(name)):
            continue
        if field.history is None or len(field.history) != len(own.steps):
            own = Allowance(own.mean)
        size = control.size_of(name, 0).root_mean_square
        allowance = _wider(own, Allowance(shares.get(name, 0.0) * size))
        fields[name] = replace(field, allowance=allowance._replace(size=size))
    return replace(control, fields=fields, harmless=harmless, accepted=harmless.accepted)
