"""Numbers, ranges and terms as the crash reports write them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from seatrial.crashes.sensitivity.causes import Causes
from seatrial.crashes.sensitivity.expansion import Term
from seatrial.errors import listing

RULES = {"mean": "μ", "sum": "μ + σ", "snr": "μ / σ"}
_DIRECTIONS = {
    "raises": "high values",
    "lowers": "low values",
    "interacts": "only with others",
}


def percent(share: float) -> str:
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share:.1%}".replace(".0%", "%") if share < 0.0995 else f"{share:.0%}"


def number(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def range_text(limits: Mapping[str, Any]) -> str:
    if limits.get("choices"):
        return listing(limits["choices"], 12)
    low, high = limits["low"], limits["high"]
    if isinstance(low, float) and 0 < high - low < 0.01 * abs(high):
        return f"{low:.10g} to {high:.10g}"
    return f"{number(low)} to {number(high)}"


def risky_side(causes: Causes, name: str) -> str:
    effect = causes.effects.get(name)
    if effect is None:
        return ""
    if effect.direction in _DIRECTIONS:
        return _DIRECTIONS[effect.direction]
    if effect.direction == "choice":
        return listing([first for first, _ in effect.risky], 6)
    if len(effect.risky) == 2 and (effect.risky[0][0], effect.risky[1][1]) == (
        effect.values[0],
        effect.values[-1],
    ):
        return "both ends"
    near = "near " * isinstance(effect.values[0], float)
    return listing(
        near + number(low) if low == high else range_text({"low": low, "high": high})
        for low, high in effect.risky
    )


def term_name(term: Term, names: Sequence[str], *, plain: bool) -> str:
    if plain:
        factors = [names[axis] + ("", "²", "³")[power - 1] for axis, power in term]
    else:
        factors = [f"P{'₁₂₃'[degree - 1]}({names[axis]})" for axis, degree in term]
    return " · ".join(factors) or "constant"
