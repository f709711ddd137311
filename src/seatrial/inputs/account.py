"""What the ensemble workflows share: their inputs, as a result remembers and reports them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seatrial.errors import InputError, listing
from seatrial.fields.ensemble import Ensemble, LeftOut
from seatrial.space.designs import Rng


@dataclass(frozen=True)
class InputAccount:
    described: Mapping[str, str]  # by role, such as "control"
    notes: Sequence[str]
    paths: Sequence[Path]
    seed: int | None
    left_out: Mapping[str, LeftOut]

    @classmethod
    def of(cls, ensembles: Mapping[str, Ensemble], rng: Rng) -> InputAccount:
        return cls(
            {
                role: f"{one.name}: {one.description}".removeprefix(f"{role}: " * (not one.paths))
                for role, one in ensembles.items()
            },
            list(dict.fromkeys(note for one in ensembles.values() for note in one.notes)),
            [path for one in ensembles.values() for path in one.paths],
            int(rng) if isinstance(rng, int | np.integer) else None,
            _left_out(ensembles.values()),
        )

    @property
    def not_compared(self) -> dict[str, str]:
        return {name: left_out.reason for name, left_out in self.left_out.items()}

    @property
    def may_differ(self) -> list[str]:
        """Those of ``not_compared`` that differ between members or sides, or were not looked at."""
        return [name for name, left_out in self.left_out.items() if left_out.differs]

    def to_dict(self) -> dict[str, object]:
        return {
            "seed": self.seed,
            "inputs": dict(self.described),
            "notes": list(self.notes),
            "not_compared": self.not_compared,
            "may_differ": self.may_differ,
        }


def _left_out(ensembles: Iterable[Ensemble]) -> dict[str, LeftOut]:
    """Where the ensembles disagree on a variable, the entry that says it differs stands."""
    entries = (entry for one in ensembles for entry in one.left_out.items())
    return dict(sorted(entries, key=lambda entry: entry[1].differs))


def refuse_crashed(ensemble: Ensemble) -> None:
    if ensemble.crashed:
        crashes = listing(f"{member} ({reason})" for member, reason in ensemble.crashed.items())
        raise InputError(f"members crashed: {crashes}", "Find the cause, and run them again.", ensemble.name)


def differing_attributes(control: Ensemble, test: Ensemble) -> dict[str, tuple[str | None, str | None]]:
    """Each side's value. A side that has no attributes at all, such as a table, differs in none."""
    if not (control.attributes and test.attributes):
        return {}
    names = sorted(
        {*control.attributes, *test.attributes}, key=lambda name: (not name.startswith("config_"), name)
    )
    pairs = {name: (control.attributes.get(name), test.attributes.get(name)) for name in names}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
