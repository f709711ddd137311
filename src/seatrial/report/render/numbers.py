"""Figures as people read them."""

from __future__ import annotations

import math


def p_text(p_value: float) -> str:
    return f"{p_value:.3g}"


def signed(value: float, units: str = "", digits: int = 3) -> str:
    return "-" if math.isnan(value) else f"{value:+.{digits}g} {units}".strip()


def deviations(value: float) -> str:
    if math.isnan(value):
        return "-"
    if math.isinf(value):
        return "no spread"
    return f"{value:+.1f} sd" if 0.1 <= abs(value) < 1e4 else f"{value:+z.2g} sd"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
