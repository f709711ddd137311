"""What an ensemble may know beside its values: how it was made, and what its owners count as harmless."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from seatrial.fields.ensemble import Allowance

MIXED = "mixed"  # the fact that says which members come from another build


@dataclass(frozen=True)
class Provenance:
    """Of members that a study made. A member's perturbation follows from seed, variant and number."""

    seed: int
    variant: str
    numbers: Mapping[str, int]  # by member
    highest: int  # number that the study has used or planned
    perturbation: Mapping[str, Any]  # the variables and amplitude, as far as the study sets them
    parameters: Mapping[str, Any]
    model: Mapping[str, Any]  # the study's [model] table
    files: Mapping[str, str]  # digests of the program and its inputs
    facts: Mapping[str, str]  # such as the date, the platform and the commit

    def doubts(self) -> list[str]:
        """Members of several builds lie far apart, and a change can hide between them."""
        return [f"an ensemble is of more than one build ({self.facts[MIXED]})"] if MIXED in self.facts else []

    def shared_with(self, other: Provenance) -> int:
        """How many members have the perturbation of one of the other's."""
        if (self.seed, self.variant, self.perturbation) != (other.seed, other.variant, other.perturbation):
            return 0
        return len(set(self.numbers.values()) & set(other.numbers.values()))


@dataclass(frozen=True)
class Harmless:
    tolerance: Sequence[tuple[str, float]] = ()  # names or patterns, and shares of a field's size
    accepted: Sequence[str] = ()  # sound builds
    measured: Mapping[str, Allowance] = field(default_factory=dict)  # on those, by field
