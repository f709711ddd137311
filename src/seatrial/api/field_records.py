"""A field's findings as a row of a table, and as JSON."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from seatrial.equivalence.findings import FieldFindings


def rounded(value: Any) -> Any:
    """Six digits of an effect size: the rest depends on the order in which blocks were added."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


def field_row(found: FieldFindings) -> dict[str, Any]:
    change = found.change
    return {
        "p_value": found.p_value,
        "at_fault": found.at_fault,
        "units": found.field.units,
        "difference": change.global_mean.difference,
        "deviations": change.global_mean.deviations,
        "spread_ratio": change.spread_ratio,
        "relative_shift": found.relative_shift,
        "detectable": found.detectable.global_mean if found.detectable else np.nan,
        "cells": found.cells,
        "constant_cells": found.constant_cells,
        "round_off_cells": found.round_off_cells,
        **{
            f"{name}_{count}": getattr(test, count)
            for name, test in found.tests.items()
            for count in ("rejected", "rejected_fdr")
        },
        "evidence": found.evidence,
    }


def field_dict(found: FieldFindings) -> dict[str, Any]:
    change = found.change
    described = {
        "global_mean": {
            "difference": change.global_mean.difference,
            "deviations": change.global_mean.deviations,
        },
        "spread_ratio": change.spread_ratio,
        **{scale: list(map(asdict, getattr(change, scale))) for scale in ("levels", "regions", "cells")},
    }
    return {
        "cells": found.cells,
        "p_value": found.p_value,
        **{
            name: {"rejected": one.rejected, "rejected_fdr": one.rejected_fdr}
            for name, one in found.tests.items()
        },
        "units": found.field.units,
        "constant_cells": found.constant_cells,
        "round_off_cells": found.round_off_cells,
        "near_round_off": found.near_round_off,
        "has_gaps": found.has_gaps,
        "evidence": found.evidence,
        "relative_shift": rounded(found.relative_shift),
        "change": rounded(described),
        "detectable": found.detectable and rounded(asdict(found.detectable)),
    }
