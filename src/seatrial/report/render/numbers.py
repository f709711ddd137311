"""Figures as people read them."""

from __future__ import annotations

import math


def p_text(p_value: float) -> str:
    return f"{p_value:.3g}"


def signed(value: float, units: str = "", digits: int = 3) -> str:
    return "-" if math.isnan(value) else f"{value:+.{digits}g} {units}".strip()


def deviations(value: float) -> str:
    if math.isinf(value):  # the members agree to within the rounding of their scores
        return f"beyond {math.copysign(1000, value):+.0f} sd"
    return "-" if math.isnan(value) else f"{value:+z.1f} sd" if abs(value) < 1e4 else f"{value:+.2g} sd"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
