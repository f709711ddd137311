"""Constraints and derived parameters as a study folder keeps them, among the keys of each design."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from seatrial.space.rules import Rules


def rules_record(rules: Rules) -> dict[str, Any]:
    """What is empty is left out, so that a study without rules is stored as it was before there were any."""
    record = {
        "constraints": list(rules.constraints),
        "derived": dict(rules.derived),
        "rounded": list(rules.integers),
        "fixed": dict(rules.fixed),
    }
    return {key: value for key, value in record.items() if value}


def rules_from_record(record: Mapping[str, Any]) -> Rules:
    return Rules(
        tuple(record.get("constraints", ())),
        record.get("derived", {}),
        tuple(record.get("rounded", ())),
        record.get("fixed", {}),
    )
