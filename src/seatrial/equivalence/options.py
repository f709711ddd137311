"""The choices behind a verdict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from seatrial.errors import InputError, require_choice

Rule = Literal["permutation", "fdr"]
CellTest = Literal["ks", "cucconi", "permutation"]
Correction = Literal["bh", "by"]

MOST_MEMBERS = 1000
MOST_PERMUTATIONS = 99_999


@dataclass(frozen=True, kw_only=True)
class VerdictOptions:
    alpha: float = 0.05
    permutations: int = 999
    rule: Rule = "permutation"
    cell_test: CellTest = "ks"
    fdr: Correction = "bh"

    def __post_init__(self) -> None:
        if not 0 < self.alpha < 1:
            raise InputError(
                f"--alpha is {self.alpha}", "Give a false-alarm rate between 0 and 1, such as 0.05."
            )
        if not 1 <= self.permutations <= MOST_PERMUTATIONS:
            raise InputError(
                f"--permutations {self.permutations} is out of range", f"Give 1 to {MOST_PERMUTATIONS:,}."
            )
        require_choice("--rule", self.rule, Rule)
        require_choice("--cell-test", self.cell_test, CellTest)
        require_choice("--fdr", self.fdr, Correction)
